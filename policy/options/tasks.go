package options

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

// The value of -t, for users and for verifiers.

// ParseTasks reads N, N-M and N-M:STEP, separated by commas.
func ParseTasks(text string) ([]*pb.Range, error) {
	var ranges []*pb.Range
	for piece := range strings.SplitSeq(text, ",") {
		bounds, step, stepped := strings.Cut(piece, ":")
		first, last, spans := strings.Cut(bounds, "-")
		if !spans {
			last = first
		}
		if !stepped {
			step = "1"
		}
		var numbers [3]uint32
		for i, word := range []string{first, last, step} {
			number, err := strconv.ParseUint(word, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%q is not a task range: write N, N-M or N-M:STEP, with numbers below 2147483648", piece)
			}
			numbers[i] = uint32(number)
		}
		r := &pb.Range{First: numbers[0], Last: numbers[1], Step: numbers[2]}
		switch {
		case r.First == 0:
			return nil, errors.New("0 is an invalid task id")
		case r.Step == 0:
			return nil, fmt.Errorf("the step of the task range %s must be at least 1", piece)
		case r.Last < r.First:
			return nil, fmt.Errorf("the task range %s runs backwards", piece)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// parseArray also takes FIRST:LAST, which Kaldi writes.
func parseArray(value string) ([]*pb.Range, error) {
	pieces := strings.Split(value, ",")
	for i, piece := range pieces {
		if !strings.Contains(piece, "-") {
			pieces[i] = strings.Replace(piece, ":", "-", 1)
		}
	}
	return ParseTasks(strings.Join(pieces, ","))
}

// FormatArray writes an array as it was submitted: every range in full, as in 7-7:1.
func FormatArray(ranges []*pb.Range) string {
	return joinWith(ranges, func(r *pb.Range) string { return fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step) })
}

// FormatTasks writes tasks as listings do, where only three or more make a range: 1,3,4,9-17:2.
func FormatTasks(ranges []*pb.Range) string {
	var pieces []string
	for _, r := range ranges {
		switch (r.Last - r.First) / r.Step {
		case 0:
			pieces = append(pieces, fmt.Sprint(r.First))
		case 1:
			pieces = append(pieces, fmt.Sprint(r.First), fmt.Sprint(r.First+r.Step))
		default:
			pieces = append(pieces, FormatArray([]*pb.Range{r}))
		}
	}
	return strings.Join(pieces, ",")
}

// Span gives the lowest and the highest number of ranges, or zeros if there are none.
func Span(ranges []*pb.Range) (low, high uint32) {
	for i, r := range ranges {
		if i == 0 || r.First < low {
			low = r.First
		}
		high = max(high, r.Last)
	}
	return low, high
}

// TaskVariables are the values of the variables that describe a job's array.
func TaskVariables(tasks []*pb.Range) (first, last, step string) {
	if len(tasks) == 0 {
		return "undefined", "undefined", "undefined"
	}
	low, high := Span(tasks)
	return fmt.Sprint(low), fmt.Sprint(high), fmt.Sprint(tasks[0].Step)
}

var taskGroup = &Parameter{[]string{"t_min", "t_max", "t_step"}, tellTasks, correctTasks}

func tellTasks(r *Request, tell func(name, value string)) {
	if len(r.Spec.Tasks) > 0 {
		first, last, step := TaskVariables(r.Spec.Tasks)
		tell("t_min", first)
		tell("t_max", last)
		tell("t_step", step)
	}
}

func correctTasks(r *Request, v Values) error {
	c := counts{Values: v}
	tasks := &pb.Range{First: c.get("t_min", 1), Step: c.get("t_step", 1)}
	tasks.Last = c.get("t_max", tasks.First)
	r.Spec.Tasks = nil
	if v["t_min"]+v["t_max"] != "" {
		r.Spec.Tasks = []*pb.Range{tasks}
	}
	first, last, step := TaskVariables(r.Spec.Tasks)
	variables := map[string]string{"SGE_TASK_FIRST": first, "SGE_TASK_LAST": last, "SGE_TASK_STEPSIZE": step}
	for _, binding := range r.Environment.Identity {
		if value, found := variables[binding.Name]; found {
			binding.Otherwise = []byte(value)
		}
	}
	return c.err
}
