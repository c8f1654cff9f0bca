package submit

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

func setArray(r *request, value string) error {
	if strings.Contains(value, ":") {
		return pbs.BadArray.With("-t takes no step, but -J does")
	}
	return setSteppedArray(r, value)
}

func setSteppedArray(r *request, value string) error {
	members, limit, limited := strings.Cut(value, "%")
	r.Spec.Tasks, r.Spec.TaskConcurrency = nil, 0
	for piece := range strings.SplitSeq(members, ",") {
		tasks, ok := parseRange(strings.TrimSpace(piece))
		if !ok {
			return pbs.BadArray.With(fmt.Sprintf("%.60q is not a number, or a range that counts up", piece))
		}
		r.Spec.Tasks = append(r.Spec.Tasks, tasks)
	}
	if limited {
		return setSlotLimit(r, "%"+limit)
	}
	return nil
}

func parseRange(text string) (*pb.Range, bool) {
	span, step, stepped := strings.Cut(text, ":")
	first, last, spans := strings.Cut(span, "-")
	if !spans {
		last = first
	}
	if !stepped {
		step = "1"
	}
	low, lowErr := strconv.ParseUint(first, 10, 31)
	high, highErr := strconv.ParseUint(last, 10, 31)
	stride, strideErr := strconv.ParseUint(step, 10, 31)
	return &pb.Range{First: uint32(low), Last: uint32(high), Step: uint32(stride)}, cmp.Or(lowErr, highErr, strideErr) == nil && low <= high && stride > 0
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
