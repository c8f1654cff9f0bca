package options

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// The ranges of tasks and of slots that -t and -pe take, for users and for verifiers.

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

// parseArray also takes what Grid Engine lets pass: FIRST:LAST, which Kaldi writes, a range that runs backwards, and a last comma.
// A list whose tasks are evenly spaced becomes one range, which gives the job its $SGE_TASK_STEPSIZE.
func parseArray(value string) ([]*pb.Range, error) {
	pieces := strings.Split(strings.TrimSuffix(value, ","), ",")
	for i, piece := range pieces {
		if !strings.Contains(piece, "-") {
			piece = strings.Replace(piece, ":", "-", 1)
		}
		pieces[i] = piece
		var first, last uint32
		if _, err := fmt.Sscanf(piece, "%d-%d", &first, &last); err == nil && last < first {
			pieces[i] = strings.Replace(piece, fmt.Sprint(first, "-", last), fmt.Sprint(last, "-", first), 1)
		}
	}
	ranges, err := ParseTasks(strings.Join(pieces, ","))
	if len(ranges) > 1 {
		if tasks, err := taskset.New(ranges); err == nil && tasks.Pieces() == 1 {
			return tasks.Ranges(), nil
		}
	}
	return ranges, err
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
	describeTasks(r)
	return c.err
}

// describeTasks brings the variables that describe a job's array up to date.
func describeTasks(r *Request) {
	first, last, step := TaskVariables(r.Spec.Tasks)
	variables := map[string]string{"SGE_TASK_FIRST": first, "SGE_TASK_LAST": last, "SGE_TASK_STEPSIZE": step}
	for _, binding := range r.Environment.Identity {
		if value, found := variables[binding.Name]; found {
			binding.Otherwise = []byte(value)
		}
	}
}

func parseParallelism(value string) (*pb.Parallelism, error) {
	name, slots, _ := strings.Cut(value, " ")
	if name == "" {
		return nil, errEmpty
	}
	name, err := parseText(name)
	parallelism := &pb.Parallelism{Environment: name}
	for piece := range strings.SplitSeq(strings.TrimSuffix(slots, ","), ",") {
		bounds, ok := parseSlots(strings.TrimSpace(piece))
		if !ok {
			return nil, fmt.Errorf("%q is not a slot range: write N, N-M, N- or -M, counting up from 1", piece)
		}
		parallelism.Slots = append(parallelism.Slots, bounds)
	}
	slices.SortStableFunc(parallelism.Slots, func(a, b *pb.Range) int { return cmp.Compare(a.First, b.First) })
	return parallelism, err
}

// parseSlots takes the bounds in either order, and a colon between them too, as Grid Engine does.
func parseSlots(text string) (*pb.Range, bool) {
	low, high, spans := strings.Cut(strings.Replace(text, ":", "-", 1), "-")
	if !spans {
		high = low
	}
	a, lowErr := strconv.ParseInt(cmp.Or(low, "1"), 10, 32)
	b, highErr := strconv.ParseInt(cmp.Or(high, strconv.Itoa(math.MaxInt32)), 10, 32)
	return &pb.Range{First: uint32(min(a, b)), Last: uint32(max(a, b)), Step: 1}, lowErr == nil && highErr == nil && text != "" && min(a, b) > 0
}

// FormatSlots writes slot ranges as listings and the accounting do.
func FormatSlots(ranges []*pb.Range) string {
	return joinWith(ranges, func(r *pb.Range) string {
		switch last := min(r.Last, Unbounded); {
		case last <= r.First:
			return fmt.Sprint(r.First)
		case last == r.First+1:
			return fmt.Sprintf("%d,%d", r.First, last)
		default:
			return fmt.Sprintf("%d-%d", r.First, last) + when(r.Step > 1, fmt.Sprint(":", r.Step))
		}
	})
}

func formatParallelism(p *pb.Parallelism) string {
	if p.GetEnvironment() == "" {
		return ""
	}
	return p.Environment + " " + formatSlots(p.Slots)
}

func formatSlots(ranges []*pb.Range) string {
	return joinWith(ranges, func(slots *pb.Range) string {
		return fmt.Sprint(slots.First) + when(slots.Last != slots.First, "-"+when(slots.Last != math.MaxInt32, fmt.Sprint(slots.Last)))
	})
}

var parallelGroup = &Parameter{[]string{"pe_name", "pe_min", "pe_max"}, tellParallelism, correctParallelism}

// Unbounded is how Grid Engine writes the open end of a slot range.
const Unbounded = 9999999

func tellParallelism(r *Request, tell func(name, value string)) {
	p := r.Spec.Parallelism
	low, high := Span(p.GetSlots())
	for _, chunk := range p.GetChunks() {
		low += chunk.Hosts * chunk.SlotsPerHost
	}
	tell("pe_name", p.GetEnvironment())
	tell("pe_min", formatNumber(low))
	tell("pe_max", formatNumber(min(max(low, high), Unbounded)))
}

func correctParallelism(r *Request, v Values) error {
	if v["pe_name"] == "" {
		if r.Spec.Parallelism.GetEnvironment() == "" {
			return errors.New("slots need a parallel environment")
		}
		r.Spec.Parallelism = nil
		return nil
	}
	c := counts{Values: v}
	low := c.get("pe_min", 1)
	high := c.get("pe_max", low)
	if c.err != nil || low == 0 || high < low {
		return cmp.Or(c.err, fmt.Errorf("%d-%d is not a range of slots", low, high))
	}
	if high >= Unbounded {
		high = math.MaxInt32
	}
	// A list such as 4,8,16 keeps its gaps if its ends stay.
	slots := r.Spec.Parallelism.GetSlots()
	if first, last := Span(slots); first != low || last != high {
		slots = []*pb.Range{{First: low, Last: high, Step: 1}}
	}
	r.Spec.Parallelism = &pb.Parallelism{Environment: v["pe_name"], Slots: slots}
	return nil
}
