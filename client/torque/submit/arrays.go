package submit

import (
	"fmt"
	"strconv"
	"strings"

	"gridiron/client/torque/pbs"
	"gridiron/policy/pattern"
)

func setArray(r *request, value string) (err error) {
	members, limit, limited := strings.Cut(value, "%")
	if strings.Contains(members, ":") {
		return pbs.BadArray.With("-t takes no step, but -J does")
	}
	r.Spec.TaskConcurrency = 0
	r.Spec.Tasks, err = pbs.ParseRanges(members)
	if err == nil && limited {
		return setSlotLimit(r, "%"+limit)
	}
	return err
}

var steppedRange = pattern.LazyRegexp(`^(\d+-\d+):([1-9]\d{0,8})(%.*)?$`)

func setSteppedArray(r *request, value string) error {
	parts := steppedRange().FindStringSubmatch(value)
	switch {
	case parts == nil && strings.Contains(value, ":"):
		return pbs.BadArray.With("write FIRST-LAST:STEP, with a step above 0")
	case parts == nil:
		return setArray(r, value)
	}
	err := setArray(r, parts[1]+parts[3])
	if step, _ := strconv.ParseUint(parts[2], 10, 32); err == nil { // nine digits fit
		r.Spec.Tasks[0].Step = uint32(step)
	}
	return err
}

func setSlotLimit(r *request, value string) error {
	number, only := strings.CutPrefix(value, "%")
	limit, err := strconv.ParseUint(number, 10, 31)
	switch {
	case !only:
		return pbs.BadArray.With("an array is altered as a whole, so -t takes only %N")
	case err != nil:
		return pbs.BadArray.With(fmt.Sprintf("%.60q is not a number of members", number))
	}
	r.Spec.TaskConcurrency = uint32(limit)
	return nil
}
