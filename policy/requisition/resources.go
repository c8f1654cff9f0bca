// Package requisition declares the resources that a job asks of its queue as a
// whole, such as walltime=10:00 and nodes=2:ppn=4, and works out what they come to.
package requisition

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// The resources that other packages name.
const (
	Walltime = "walltime"
	Memory   = "mem"
	Nodes    = "nodes"
	// Nodect and Procct count a job's hosts and slots. Queues bound them, and jobs do not ask for them.
	Nodect = "nodect"
	Procct = "procct"
	// NeedNodes ties a queue to hosts, so a job cannot replace it.
	NeedNodes = "neednodes"
)

// Form is how a resource's values are written.
type Form uint8

// Those up to Count are amounts, which a queue can bound.
const (
	Time Form = iota
	Size
	Count
	NodeList
	Selection
	Text
)

// Resource is one that every cluster knows.
type Resource struct {
	Name string
	Form Form
	// Limit is what it sets for the running job, if anything.
	Limit   pb.Limit_Kind
	PerSlot bool
	// Help is empty for one that is kept and shown, and has no effect.
	Help string
}

// Resources is all of them.
var Resources = []Resource{
	{Walltime, Time, pb.Limit_KIND_RUN_TIME, false, "How long the job may run."},
	{"cput", Time, pb.Limit_KIND_CPU_TIME, false, "The processor time of the whole job."},
	{"pcput", Time, pb.Limit_KIND_PROCESS_CPU_TIME, false, "The processor time of each process."},
	{Memory, Size, pb.Limit_KIND_MEMORY, false, "The memory that the whole job really uses."},
	{"vmem", Size, pb.Limit_KIND_MEMORY, false, "The same as mem."},
	{"pmem", Size, pb.Limit_KIND_MEMORY, true, "The memory that it really uses, for each of its processors on a host."},
	{"pvmem", Size, pb.Limit_KIND_MEMORY, true, "The same as pmem."},
	{"file", Size, pb.Limit_KIND_FILE_SIZE, false, "The size of a file."},
	{Name: Nodes, Form: NodeList, Help: "Distinct hosts: N or a name, then :ppn=M, :gpus=G and :PROPERTY. Terms are joined by +."},
	{Name: "procs", Form: Count, Help: "Processors, wherever they are free."},
	{Name: "ncpus", Form: Count, Help: "Processors on one host, where nodes is not given."},
	{Name: "gpus", Form: Count, Help: "GPUs on each host for which nodes gives no number."},
	{Name: "select", Form: Selection, Help: "PBS Pro's chunks: N, then :ncpus, :mpiprocs, :ompthreads, :ngpus, :mem and :host."},
	{Name: "place", Form: Text, Help: "With select: free, scatter or pack, and :excl."},
	{Name: "host", Form: Text, Help: "The first host."},
	{Name: "feature", Form: Text, Help: "Properties that every host must have, joined by colons."},
	{Name: NeedNodes, Form: Text, Help: "The same, as a queue's default."},
	{Name: "naccesspolicy", Form: Text, Help: "With singlejob, no other job uses its hosts."},
	{Name: "nice", Form: Count, Help: "The nice value, from 0 to 19."},
	{Name: "prologue", Form: Text, Help: "The owner's program, to run before the script."},
	{Name: "epilogue", Form: Text, Help: "The owner's program, to run after it."},
	{Name: Nodect, Form: Count, Help: "For a queue's bounds: the number of hosts."},
	{Name: Procct, Form: Count, Help: "For a queue's bounds: the number of processors."},
	{Name: "advres", Form: Text}, {Name: "arch", Form: Text}, {Name: "ddisk", Form: Text}, {Name: "flags", Form: Text},
	{Name: "gres", Form: Text}, {Name: "opsys", Form: Text}, {Name: "other", Form: Text}, {Name: "partition", Form: Text},
	{Name: "qos", Form: Text}, {Name: "signal", Form: Text}, {Name: "software", Form: Text},
}

// Lookup finds a resource, or gives nil.
func Lookup(name string) *Resource {
	if i := slices.IndexFunc(Resources, func(r Resource) bool { return r.Name == name }); i >= 0 {
		return &Resources[i]
	}
	return nil
}

// Tidy checks a value, and spells it as it is shown: 00:10:00, 4gb.
func (r *Resource) Tidy(text string) (string, error) {
	tidy, err := r.Form.tidy(text)
	if err != nil {
		return "", wire.Refuse(pb.Problem_KIND_INVALID, "%s=%.200s: %v", r.Name, text, err).Under(pb.Problem_RULE_BAD_VALUE, r.Name)
	}
	return tidy, nil
}

func (f Form) tidy(text string) (string, error) {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
		return "", errors.New("a value is one word")
	}
	var err error
	switch f {
	case NodeList:
		_, err = parseNodes(text)
	case Selection:
		_, _, err = parseSelection(text)
	case Size:
		_, err = f.Amount(text)
		if text = strings.ToLower(text); !strings.HasSuffix(text, "w") {
			text = strings.TrimSuffix(text, "b") + "b"
		}
	case Time:
		seconds, err := f.Amount(text)
		return Clock(seconds), err
	case Count:
		count, err := f.Amount(text)
		return strconv.FormatUint(count, 10), err
	}
	return text, err
}

// Clock writes seconds as HH:MM:SS.
func Clock(seconds uint64) string {
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

var (
	timeForm = pattern.LazyRegexp(`^(?:(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,9}):)?(\d{1,12})(?:\.\d*)?$`)
	sizeForm = pattern.LazyRegexp(`^(\d+)([kmgtp]?)([bw]?)$`)
)

// Amount reads seconds, bytes or a count.
func (f Form) Amount(text string) (uint64, error) {
	switch f {
	case Time:
		parts := timeForm().FindStringSubmatch(text)
		if parts == nil {
			return 0, errors.New("write a time as [[HH:]MM:]SS")
		}
		total := uint64(0)
		for i, unit := range [...]uint64{24 * 3600, 3600, 60, 1} {
			number, _ := strconv.ParseUint(parts[i+1], 10, 64) // an absent part is 0
			total += number * unit
		}
		return total, nil
	case Size:
		return bytesIn(text)
	}
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("write a whole number")
	}
	return count, nil
}

func bytesIn(text string) (uint64, error) {
	parts := sizeForm().FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, errors.New("write a size as a whole number and b, kb, mb, gb or tb")
	}
	shift := 0
	if parts[2] != "" {
		shift = 10 * (1 + strings.Index("kmgtp", parts[2]))
	}
	if parts[3] == "w" {
		shift += 3
	}
	number, err := strconv.ParseUint(parts[1], 10, 63)
	if err != nil || number > math.MaxInt64>>shift {
		return 0, errors.New("the size is too large")
	}
	return number << shift, nil
}

// WishNames are the resources by which a job without a requisition sets these limits. Memory and CPU time are then for each slot.
var WishNames = map[pb.Limit_Kind]string{
	pb.Limit_KIND_RUN_TIME: "h_rt", pb.Limit_KIND_CPU_TIME: "h_cpu", pb.Limit_KIND_MEMORY: "h_vmem", pb.Limit_KIND_FILE_SIZE: "h_fsize",
}
