package workload

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

// The fields of the Standard Workload Format, counted from 1. An unknown value is -1.
const (
	swfSubmitted     = 2
	swfRunTime       = 4
	swfProcessors    = 5
	swfAskedFor      = 8
	swfRequestedTime = 9
	swfUser          = 12
	swfGroup         = 13
	swfFields        = 18
)

// ReadSWF adds the jobs of a trace in the Standard Workload Format.
func (w *Workload) ReadSWF(path string) error {
	var start int64
	return cli.EachLine(path, func(line string) error {
		data, comment, _ := strings.Cut(line, ";")
		if data == "" {
			// The trace's real date matters to calendars. Any other comment leaves start as it is.
			_, _ = fmt.Sscanf(comment, " UnixStartTime: %d", &start)
			return nil
		}
		words := strings.Fields(data)
		if len(words) != swfFields {
			return fmt.Errorf("a job has %d fields with blanks between, and this line has %d", swfFields, len(words))
		}
		var field [swfFields + 1]int64
		for _, i := range []int{swfSubmitted, swfRunTime, swfProcessors, swfAskedFor, swfRequestedTime, swfUser, swfGroup} {
			number, err := strconv.ParseFloat(words[i-1], 64)
			if err != nil || !(math.Abs(number) <= math.MaxInt32) {
				return fmt.Errorf("field %d is %.40q, which is not a number up to %d", i, words[i-1], math.MaxInt32)
			}
			field[i] = int64(number)
		}
		slots := field[swfAskedFor]
		if slots <= 0 {
			slots = field[swfProcessors]
		}
		if min(slots, field[swfRunTime], field[swfRequestedTime]) <= 0 || field[swfSubmitted] < 0 {
			w.leftOut++
			return nil
		}
		limit, group := time.Duration(field[swfRequestedTime])*time.Second, fmt.Sprint("group", field[swfGroup])
		job := simulate.Job{
			Submitted: time.Unix(start+field[swfSubmitted], 0),
			User:      &pb.User{Name: fmt.Sprint("user", field[swfUser]), Group: group, Groups: []string{group}},
			Spec:      &pb.JobSpec{Hard: limitedTo(limit)},
			Runs:      min(time.Duration(field[swfRunTime])*time.Second, limit),
		}
		if slots > 1 {
			job.Spec.Parallelism = parallel(anyEnvironment, uint32(slots))
		}
		w.jobs = append(w.jobs, job)
		return nil
	})
}
