package jsv

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// These are the parts of a job that take several parameters.

const (
	// unbounded is the pe_max of a range that has no upper end.
	unbounded = 9999999
	// maxNumbered bounds the count of arguments or cores that a verifier may state.
	maxNumbered = 1 << 18
)

// counts reads parameters that are whole numbers, and keeps the first mistake.
type counts struct {
	values
	err error
}

func (c *counts) get(name string, otherwise uint32) uint32 {
	if c.values[name] == "" {
		return otherwise
	}
	n, err := number[uint32]().parse(c.values[name])
	c.err = cmp.Or(c.err, err)
	return n
}

func (c *counts) length(name string) int {
	n := c.get(name, 0)
	if n > maxNumbered {
		c.err = fmt.Errorf("%s is above the limit of %d", name, maxNumbered)
		return 0
	}
	return int(n)
}

func getArguments(s Submission, tell func(name, value string)) {
	tell("CMDARGS", strconv.Itoa(len(s.Spec.Command.Arguments)))
	for i, word := range s.Spec.Command.Arguments {
		tell(fmt.Sprint("CMDARG", i), string(word))
	}
}

// setArguments also takes those that follow the last, if CMDARGS is left as it was.
func setArguments(s Submission, v values) error {
	c, command := counts{values: v}, s.Spec.Command
	count := c.length("CMDARGS")
	grows := count == len(command.Arguments)
	command.Arguments = nil
	for i := 0; i < count || grows && v[fmt.Sprint("CMDARG", i)] != ""; i++ {
		command.Arguments = append(command.Arguments, []byte(v[fmt.Sprint("CMDARG", i)]))
	}
	return c.err
}

// span is the lowest and the highest number of ranges, of which there is at least one.
func span(ranges []*pb.Range) (low, high uint32) {
	low = ranges[0].First
	for _, r := range ranges {
		low, high = min(low, r.First), max(high, r.Last)
	}
	return low, high
}

func getParallelism(s Submission, tell func(name, value string)) {
	p := s.Spec.Parallelism
	var low, high uint32
	if len(p.GetSlots()) > 0 {
		low, high = span(p.Slots)
	}
	for _, chunk := range p.GetChunks() {
		low += chunk.Hosts * chunk.SlotsPerHost
	}
	tell("pe_name", p.GetEnvironment())
	tell("pe_min", number[uint32]().format(low))
	tell("pe_max", number[uint32]().format(min(max(low, high), unbounded)))
}

func setParallelism(s Submission, v values) error {
	if v["pe_name"] == "" {
		if s.Spec.Parallelism.GetEnvironment() == "" {
			return errors.New("slots need a parallel environment")
		}
		s.Spec.Parallelism = nil
		return nil
	}
	c := counts{values: v}
	low := c.get("pe_min", 1)
	high := c.get("pe_max", low)
	if c.err != nil || low == 0 || high < low {
		return cmp.Or(c.err, fmt.Errorf("%d-%d is not a range of slots", low, high))
	}
	if high >= unbounded {
		high = math.MaxInt32
	}
	// A list such as 4,8,16 keeps its gaps if its ends stay.
	slots := s.Spec.Parallelism.GetSlots()
	if len(slots) == 0 || !spans(slots, low, high) {
		slots = []*pb.Range{{First: low, Last: high, Step: 1}}
	}
	s.Spec.Parallelism = &pb.Parallelism{Environment: v["pe_name"], Slots: slots}
	return nil
}

func spans(ranges []*pb.Range, low, high uint32) bool {
	first, last := span(ranges)
	return first == low && last == high
}

func getTasks(s Submission, tell func(name, value string)) {
	if tasks := s.Spec.Tasks; len(tasks) > 0 {
		low, high := span(tasks)
		tell("t_min", fmt.Sprint(low))
		tell("t_max", fmt.Sprint(high))
		tell("t_step", fmt.Sprint(tasks[0].Step))
	}
}

func setTasks(s Submission, v values) error {
	c := counts{values: v}
	tasks := &pb.Range{First: c.get("t_min", 1), Step: c.get("t_step", 1)}
	tasks.Last = c.get("t_max", tasks.First)
	told := map[string]uint32{"SGE_TASK_FIRST": tasks.First, "SGE_TASK_LAST": tasks.Last, "SGE_TASK_STEPSIZE": tasks.Step}
	array := v["t_min"]+v["t_max"] != ""
	if s.Spec.Tasks = nil; array {
		s.Spec.Tasks = []*pb.Range{tasks}
	}
	for _, binding := range s.Environment.Identity {
		if n, found := told[binding.Name]; found {
			binding.Otherwise = []byte(cmp.Or(when(array, fmt.Sprint(n)), "undefined"))
		}
	}
	return c.err
}

func getCheckpointing(s Submission, tell func(name, value string)) {
	c := s.Spec.Checkpointing
	seconds := c.GetInterval().GetSeconds()
	tell("ckpt", c.GetEnvironment())
	tell("c_occasion", c.GetOccasions())
	tell("c_interval", when(seconds > 0, fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)))
}

func setCheckpointing(s Submission, v values) error {
	if s.Spec.Checkpointing = nil; v["ckpt"] == "" {
		return nil
	}
	c := &pb.Checkpointing{Environment: v["ckpt"]}
	if occasions := v["c_occasion"]; strings.Trim(occasions, "nsmxr") != "" {
		return notA(occasions, "made of n, s, m, x and r")
	} else if occasions != "" {
		c.Occasions = &occasions
	}
	if v["c_interval"] != "" {
		interval, err := resource.Time.Parse(v["c_interval"])
		if err != nil || interval.Number > math.MaxInt32 {
			return notA(v["c_interval"], "a time")
		}
		c.Interval = durationpb.New(time.Duration(interval.Number) * time.Second)
	}
	s.Spec.Checkpointing = c
	return nil
}

// bindingTypes are in the order of pb.CoreBinding_Effect.
var bindingTypes = []string{"set", "env", "pe"}

func getBinding(s Submission, tell func(name, value string)) {
	b := s.Spec.CoreBinding
	if b == nil {
		return
	}
	striding := b.Stride > 1 || b.Stride == 1 && b.Start == nil
	tell("binding_strategy", cmp.Or(when(len(b.Cores) > 0, "explicit"), when(striding, "striding"), "linear"))
	if effect := uint(b.Effect); effect < uint(len(bindingTypes)) {
		tell("binding_type", bindingTypes[effect])
	}
	tell("binding_amount", number[uint32]().format(b.Count))
	tell("binding_step", when(striding, fmt.Sprint(b.Stride)))
	if b.Start != nil {
		tell("binding_socket", fmt.Sprint(b.Start.Socket))
		tell("binding_core", fmt.Sprint(b.Start.Core))
	}
	tell("binding_exp_n", number[uint32]().format(uint32(len(b.Cores))))
	for i, core := range b.Cores {
		tell(fmt.Sprint("binding_exp_socket", i), fmt.Sprint(core.Socket))
		tell(fmt.Sprint("binding_exp_core", i), fmt.Sprint(core.Core))
	}
}

func setBinding(s Submission, v values) error {
	effect := slices.Index(bindingTypes, cmp.Or(v["binding_type"], "set"))
	if effect < 0 {
		return notA(v["binding_type"], "set, env or pe")
	}
	c, b := counts{values: v}, &pb.CoreBinding{Effect: pb.CoreBinding_Effect(effect)}
	core := func(socket, core string) *pb.Core { return &pb.Core{Socket: c.get(socket, 0), Core: c.get(core, 0)} }
	switch strategy, automatic := strings.CutSuffix(v["binding_strategy"], "_automatic"); strategy {
	case "", "no_job_binding":
		b = nil
	case "linear", "striding":
		// Scripts write the largest number for "as many as it has slots".
		b.Count = c.get("binding_amount", 0) % math.MaxInt32
		if !automatic && v["binding_socket"] != "" {
			b.Start, b.Stride = core("binding_socket", "binding_core"), 1
		}
		if strategy == "striding" {
			b.Stride = c.get("binding_step", 1)
		}
	case "explicit":
		for i := range c.length("binding_exp_n") {
			b.Cores = append(b.Cores, core(fmt.Sprint("binding_exp_socket", i), fmt.Sprint("binding_exp_core", i)))
		}
	default:
		return notA(strategy, "linear, striding or explicit")
	}
	s.Spec.CoreBinding = b
	return c.err
}
