package options

// Open Cluster Scheduler's options for binding, which count units that a job waits for, and Univa's for memory.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

func unitOptions() []*Option {
	return []*Option{
		unitOption("bamount", "N", "wait for so many units of its own, for each slot or host; 0 for none",
			func(b *pb.CoreBinding) string { return fmt.Sprint(b.Count) }, readAmount),
		unitOption("bunit", "C|T|S", "count cores, threads or sockets",
			func(b *pb.CoreBinding) string { return unitLetters[b.Unit] },
			func(b *pb.CoreBinding, value string) (err error) { b.Unit, err = ParseUnit(value); return err }),
		unitOption("btype", "slot|host", "what -bamount counts for",
			func(b *pb.CoreBinding) string { return when(!b.PerSlot, "host") },
			func(b *pb.CoreBinding, value string) error {
				b.PerSlot = value != "host"
				return oneOf(new(int32), value, "slot", "host")
			}),
		unitOption("binstance", "set|env|pe", "bind the job, or only name its cores",
			func(b *pb.CoreBinding) string { return when(b.Effect != 0, bindingEffects[b.Effect]) },
			func(b *pb.CoreBinding, value string) error { return oneOf(&b.Effect, value, bindingEffects...) }),
		unitOption("bfilter", "TOPOLOGY", "leave alone the sockets and cores in small letters, as in SCcSCC",
			func(b *pb.CoreBinding) string { return b.Filter }, readFilter),
		socketOption("bsort", "take the emptiest sockets first, or the fullest", func(b *pb.CoreBinding) *pb.CoreBinding_Socket { return &b.Sort }),
		socketOption("bstart", "begin at a free socket, or at one in use", func(b *pb.CoreBinding) *pb.CoreBinding_Socket { return &b.Begin }),
		socketOption("bstop", "stop before the next free socket, or one in use", func(b *pb.CoreBinding) *pb.CoreBinding_Socket { return &b.End }),
		unitOption("bstrategy", "packed", "take the units in their order", func(*pb.CoreBinding) string { return "" },
			func(_ *pb.CoreBinding, value string) error { return oneOf(new(int32), value, "packed") }),
		{Name: "-mbind", Value: "cores[:strict]|round_robin|nlocal", For: jobs, Changes: "memory binding", parameter: "mbind",
			Help: "take memory from beside the job's cores, or from all NUMA nodes in turn",
			is:   field(memoryBinding, func(r *Request) *pb.MemoryBinding { return &r.Spec.MemoryBinding })},
	}
}

// unitOption is one field of a required binding. An empty value resets the field.
func unitOption(name, value, help string, write func(*pb.CoreBinding) string, read func(*pb.CoreBinding, string) error) *Option {
	set := func(r *Request, value string) error {
		if !r.Spec.CoreBinding.GetRequired() {
			if value == "" {
				return nil
			}
			r.Spec.CoreBinding = &pb.CoreBinding{Required: true, PerSlot: true, Count: 1}
		}
		if name == "bamount" && value == "" {
			r.Spec.CoreBinding = nil
			return nil
		}
		return read(r.Spec.CoreBinding, value)
	}
	return &Option{Name: "-" + name, Value: value, For: jobs, Help: help, Changes: "binding", parameter: name, is: accessor{read: set, correct: set, write: func(r *Request) string {
		if b := r.Spec.CoreBinding; b.GetRequired() && CheckBinding(b) == nil {
			return write(b)
		}
		return ""
	}}}
}

// socketOption skips the letters of cores and threads: a job gets only cores that are wholly free, so all are alike.
func socketOption(name, help string, at func(*pb.CoreBinding) *pb.CoreBinding_Socket) *Option {
	return unitOption(name, "S|s", help, func(b *pb.CoreBinding) string { return socketLetters[*at(b)] }, func(b *pb.CoreBinding, value string) error {
		return oneOf(at(b), strings.Trim(value, "CcTt"), socketLetters...)
	})
}

// These are in the order of their enums.
var (
	unitLetters    = []string{"", "C", "T", "S"}
	socketLetters  = []string{"", "S", "s"}
	memoryBindings = []string{"", "cores", "cores:strict", "round_robin", "nlocal"}
)

var memoryBinding = &notation[pb.MemoryBinding]{
	parse:  func(value string) (b pb.MemoryBinding, err error) { return b, oneOf(&b, value, memoryBindings...) },
	format: FormatMemoryBinding, wanted: "cores, cores:strict, round_robin or nlocal",
}

// FormatMemoryBinding gives the value of -mbind, or "".
func FormatMemoryBinding(b pb.MemoryBinding) string {
	return memoryBindings[uint(b)%uint(len(memoryBindings))]
}

// oneOf stores the index of a word. An empty value is the first.
func oneOf[E ~int32](into *E, value string, words ...string) error {
	index := slices.Index(words, value)
	if index < 0 && value != "" {
		return fmt.Errorf("write %s", strings.Join(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" }), " or "))
	}
	*into = E(max(index, 0))
	return nil
}

// ParseUnit reads the value of -bunit. A C in front stands for cores that are not the efficiency kind, which no host tells apart.
func ParseUnit(value string) (unit pb.CoreBinding_Unit, _ error) {
	if value == "CT" || value == "CS" {
		value = value[1:]
	}
	if oneOf(&unit, value, unitLetters...) != nil {
		return 0, errors.New("write C, T or S: efficiency cores, caches and NUMA nodes cannot be counted")
	}
	return unit, nil
}

func readAmount(b *pb.CoreBinding, value string) error {
	count, err := strconv.ParseUint(value, 10, 16)
	if err != nil {
		return errors.New("write a whole number from 0 to 65535")
	}
	b.Count = uint32(count)
	return nil
}

func readFilter(b *pb.CoreBinding, value string) error {
	if strings.EqualFold(value, "NONE") {
		value = ""
	}
	if !regexp.MustCompile(`^([NXY]|[Ss]|CT*|c[Tt]*)*$`).MatchString(value) {
		return errors.New("write the host's m_topology, with small letters for whole sockets and cores")
	}
	b.Filter = value
	return nil
}

// CheckBinding refuses a binding that no option gives.
func CheckBinding(b *pb.CoreBinding) error {
	within := func(value int32, words []string) bool { return value >= 0 && int(value) < len(words) }
	if b != nil && (!within(int32(b.Effect), bindingEffects) || !within(int32(b.Unit), unitLetters) || !within(int32(b.Layout), layoutWords) ||
		!within(int32(b.Sort), socketLetters) || !within(int32(b.Begin), socketLetters) || !within(int32(b.End), socketLetters) ||
		b.Required && (b.Stride > 0 || b.Start != nil || b.Cores != nil || b.Layout != 0) || len(b.Filter) > 1<<14) {
		return errors.New("the job's binding is of no known kind")
	}
	return nil
}

// formatUnits writes a required binding as Open Cluster Scheduler does, as in bamount=2,bunit=T.
func formatUnits(b *pb.CoreBinding) string {
	var items []string
	r := &Request{Job: Job{SubmitRequest: &pb.SubmitRequest{Spec: &pb.JobSpec{CoreBinding: b}}}}
	for _, option := range unitOptions() {
		if value := option.is.write(r); value != "" {
			items = append(items, option.parameter+"="+value)
		}
	}
	return strings.Join(items, ",")
}
