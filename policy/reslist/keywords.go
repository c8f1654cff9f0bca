// Package reslist is the list of resources that a job asks for, and the keywords that may spell its entries.
//
// An entry has a resource, a scope, an origin and a spelling (pb.Resource). A keyword such as mem=4gb is a spelling:
// Translate turns it into h_vmem for the whole job. Keywords such as nodes=2:ppn=4 describe the job's Layout instead.
// A queue's defaults and bounds are written in the same keywords.
package reslist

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

// The keywords that other packages name.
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

// Form is how a keyword's values are written.
type Form uint8

// The forms up to Count are amounts, which a queue can bound.
const (
	Time Form = iota
	Size
	Count
	NodeList
	Selection
	Text
	// An Extension is text that Torque keeps for Maui or Moab to read. A site's own resource of the same name takes its place.
	Extension
)

// Keyword is a name that every cluster knows, whatever resources its administrator has defined.
type Keyword struct {
	Name string
	Form Form
	// Resource is the one that the keyword spells, at Scope. It is empty for a keyword of the layout.
	Resource string
	Scope    pb.Resource_Scope
	// Help is empty for a keyword that is kept and shown, and has no effect.
	Help string
}

// Keywords lists every keyword.
var Keywords = slices.Concat([]Keyword{
	{Walltime, Time, RunTime, pb.Resource_SCOPE_JOB, "How long the job may run."},
	{"cput", Time, CPUTime, pb.Resource_SCOPE_JOB, "The processor time of the whole job."},
	{"pcput", Time, CPUTime, pb.Resource_SCOPE_PROCESS, "The processor time of each process."},
	{Memory, Size, UsedMemory, pb.Resource_SCOPE_JOB, "The memory that the whole job really uses."},
	{"vmem", Size, UsedMemory, pb.Resource_SCOPE_JOB, "The same as mem."},
	{"pmem", Size, UsedMemory, pb.Resource_SCOPE_SLOT, "The memory that it really uses, for each of its processors on a host."},
	{"pvmem", Size, UsedMemory, pb.Resource_SCOPE_SLOT, "The same as pmem."},
	{"file", Size, FileSize, pb.Resource_SCOPE_PROCESS, "The size of a file."},
	{Name: Nodes, Form: NodeList, Help: "Distinct hosts: N or a name, then :ppn=M, :gpus=G and :PROPERTY. Terms are joined by +."},
	{Name: "procs", Form: Count, Help: "Processors, wherever they are free."},
	{Name: "ncpus", Form: Count, Help: "Processors on one host, where nodes is not given."},
	{Name: "gpus", Form: Count, Help: "GPUs on each host for which nodes gives no number."},
	{Name: "select", Form: Selection, Help: "PBS Pro's chunks: N, then :ncpus, :mpiprocs, :ompthreads, :ngpus, :mem and :host."},
	{Name: "place", Form: Text, Help: "With select: free, scatter or pack, and :excl."},
	{Name: "host", Form: Text, Help: "The first host."},
	{Name: "feature", Form: Text, Help: "Properties that every host must have, joined by colons. A|B is either, and !A its absence."},
	{Name: NeedNodes, Form: Text, Help: "The same, as a queue's default."},
	{Name: "naccesspolicy", Form: Text, Help: "With singlejob, no other job uses its hosts, and with singleuser no other user's."},
	{Name: "nice", Form: Count, Help: "The nice value, from 0 to 19."},
	{Name: Signal, Form: Text, Help: "[SIGNAL]@TIME: a signal for the job, so long before its walltime."},
	{Name: "prologue", Form: Text, Help: "The owner's program, to run before the script."},
	{Name: "epilogue", Form: Text, Help: "The owner's program, to run after it."},
	{Name: Nodect, Form: Count, Help: "For a queue's bounds: the number of hosts."},
	{Name: Procct, Form: Count, Help: "For a queue's bounds: the number of processors."},
}, extensions(), unheeded(
	"cpuclock", "ddisk", "deadline", "dmem", "gattr", "geometry", "gmetric", "image", "jgroup", "latency", "loglevel", "maxmem", "mics",
	"minpreempttime", "minprocspeed", "mppdepth", "mppnppn", "mppwidth", "nallocpolicy", "nodesetdelay", "other", "pref", "procs_bitmap", "queuejob",
	"reqattr", "retrycc", "retrycount", "rmtype", "sid", "size", "spriority", "taskdistpolicy", "template", "termtime", "trig", "trl", "var", "wcrequeue",
))

func unheeded(names ...string) (keywords []Keyword) {
	for _, name := range names {
		keywords = append(keywords, Keyword{Name: name, Form: Extension})
	}
	return keywords
}

// Lookup finds a keyword, or gives nil.
func Lookup(name string) *Keyword {
	if i := slices.IndexFunc(Keywords, func(k Keyword) bool { return k.Name == name }); i >= 0 {
		return &Keywords[i]
	}
	return nil
}

// Spelling finds the first keyword that spells a resource at a scope, or gives nil.
func Spelling(resource string, scope pb.Resource_Scope) *Keyword {
	if i := slices.IndexFunc(Keywords, func(k Keyword) bool { return k.Resource == resource && k.Scope == scope }); i >= 0 && resource != "" {
		return &Keywords[i]
	}
	return nil
}

// Translate makes the entry that NAME=VALUE stands for. A name that is no keyword is one of the site's own resources.
func Translate(name, value string) (*pb.Resource, error) {
	keyword := Lookup(name)
	if keyword == nil {
		return SiteResource(name, value), nil
	}
	value, err := keyword.Tidy(value)
	if err != nil {
		return nil, err
	}
	entry := &pb.Resource{Name: keyword.Resource, Scope: keyword.Scope, Spelling: &pb.Resource{Name: name, Value: value}}
	if keyword.Resource != "" {
		amount, _ := keyword.Form.Amount(value) // Tidy has checked it
		entry.Value = strconv.FormatUint(amount, 10)
	}
	return entry, nil
}

// SiteResource makes the entry for one of the site's own resources that stands among keywords.
func SiteResource(name, value string) *pb.Resource {
	return &pb.Resource{Name: name, Value: value, Spelling: &pb.Resource{Name: name, Value: value}}
}

// Tidy checks a value, and spells it as it is shown: 00:10:00, 4gb.
func (k *Keyword) Tidy(text string) (string, error) {
	if count, mode, _ := strings.Cut(text, ":"); k.Name == "gpus" && gpuModes[strings.ToLower(mode)] {
		text = count
	}
	tidy, err := k.Form.tidy(text)
	if err != nil {
		return "", wire.Refuse(pb.Problem_KIND_INVALID, "%s=%.200s: %v", k.Name, text, err).Under(pb.Problem_RULE_BAD_VALUE, k.Name)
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
		text = strings.ToLower(text)
		if !strings.HasSuffix(text, "w") {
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

// Bytes writes a size exactly, in the largest unit that allows that.
func Bytes(size uint64) string {
	units := []string{"b", "kb", "mb", "gb", "tb"}
	for len(units) > 1 && size > 0 && size%1024 == 0 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprint(size, units[0])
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

// Respell makes an entry that is not plain say the same in both of its forms, since a queue's bounds go by its spelling.
func Respell(entry *pb.Resource) (*pb.Resource, error) {
	switch keyword := Spelling(entry.Name, entry.Scope); {
	case entry.Spelling != nil:
		return Translate(entry.Spelling.Name, entry.Spelling.Value)
	case keyword != nil:
		return Translate(keyword.Name, entry.Value)
	case entry.Name == ExclusiveUse && entry.Scope == pb.Resource_SCOPE_HOST && entry.Value == "true":
		return Exclusive(entry.Origin), nil
	}
	return nil, wire.Refuse(pb.Problem_KIND_INVALID, "%.100q cannot be asked for with %s", entry.Name, entry.Scope).Under(pb.Problem_RULE_BAD_VALUE, entry.Name)
}
