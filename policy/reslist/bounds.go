package reslist

import (
	"math"
	"slices"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Amounts are what a job asks for under the keywords that a queue can bound, in seconds, bytes or counts.
type Amounts map[string]uint64

// Within refuses amounts that lie outside a queue's bounds. What the job does not state passes.
func (a Amounts) Within(least, most List) error {
	for _, side := range [...]struct {
		bounds List
		rule   pb.Problem_Rule
		words  string
		passes func(amount, bound uint64) bool
	}{
		{most, pb.Problem_RULE_ABOVE_MAXIMUM, "at most", func(amount, bound uint64) bool { return amount <= bound }},
		{least, pb.Problem_RULE_BELOW_MINIMUM, "at least", func(amount, bound uint64) bool { return amount >= bound }},
	} {
		for _, entry := range side.bounds {
			bound := Written(entry)
			name := bound.Name
			if name == Nodes {
				name = Nodect
			}
			if amount, stated := a[name]; stated && !side.passes(amount, Bound(bound)) {
				return wire.Refuse(pb.Problem_KIND_LIMIT, "%s must be %s %s", bound.Name, side.words, bound.Value).Under(side.rule, bound.Name)
			}
		}
	}
	return nil
}

// Bound reads a keyword of a queue's bounds. For nodes, that is their number.
func Bound(entry *pb.Resource) uint64 {
	written := Written(entry)
	if written.Name == Nodes {
		chunks, _ := parseNodes(written.Value)
		return HostCount(chunks)
	}
	amount, _ := Lookup(written.Name).Form.Amount(written.Value)
	return amount
}

// Ceilings gives a queue's maximum as the limit of a job that would otherwise slip past it: one with no
// walltime, one that asks for 0, which is no limit, or one that asks for memory under another keyword.
func (l List) Ceilings(most List, layout *Layout) List {
	all := slices.Concat(l, layout.Implied)
	return most.Scoped().Where(func(bound *pb.Resource) bool {
		name := bound.Spelling.Name
		if l.Amount(name) > 0 {
			return false
		}
		return name == Walltime || l.Value(name) != "" || name == Memory && all.exceedsMemory(Bound(bound), FewestSlots(layout.Parallelism))
	}).As(pb.Resource_ORIGIN_DERIVED)
}

// exceedsMemory reports whether the list asks for memory, and yet lets the job use more than that in all.
func (l List) exceedsMemory(total uint64, slots int) bool {
	return l.asksForMemory() && !slices.ContainsFunc(l.Limits(slots), func(limit *pb.Limit) bool {
		return limit.Kind == pb.Limit_KIND_MEMORY && limit.Value <= total
	})
}

// boundedResources says which keywords bound each resource that is asked for without one: as it is, and times the job's slots.
var boundedResources = []struct {
	names, each, total []string
	// zeroIsNone is set where asking for 0 lifts a limit.
	zeroIsNone bool
}{
	{[]string{CPUTime, "s_cpu"}, []string{"pcput"}, []string{"cput"}, true},
	{[]string{UsedMemory, "s_vmem"}, []string{"pmem", "pvmem"}, []string{Memory, "vmem"}, true},
	{[]string{"virtual_free"}, []string{"pmem", "pvmem"}, []string{Memory, "vmem"}, false},
	{[]string{"h_rss", "s_rss"}, []string{"pmem"}, []string{Memory}, true},
	{[]string{"mem_free"}, []string{"pmem"}, []string{Memory}, false},
	{[]string{FileSize, "s_fsize"}, []string{"file"}, nil, false},
}

// AmountsOf gives what plain requests come to with so many slots.
func AmountsOf(requests []resource.Request, slots int) Amounts {
	amounts := Amounts{}
	raise := func(keywords []string, amount float64) {
		for _, keyword := range keywords {
			amounts[keyword] = max(amounts[keyword], uint64(min(amount, 1<<62)))
		}
	}
	for _, asked := range requests {
		for _, bounded := range boundedResources {
			if !slices.Contains(bounded.names, asked.Name) {
				continue
			}
			each, times := asked.Number, float64(slots)
			if each == 0 && bounded.zeroIsNone {
				each = math.Inf(1)
			}
			if asked.Consumption > resource.PerSlot {
				times = 1
			}
			if each > 0 {
				raise(bounded.each, each)
				raise(bounded.total, each*times)
			}
		}
	}
	return amounts
}

// Shapes are the ways to ask for hosts. A job has one.
var Shapes = []string{Nodes, "select", "procs"}

// processorCounts are the ways to ask for processors. Any of them stands in for a default of another.
var processorCounts = append(slices.Clip(Shapes), "ncpus")

// Lacking gives the defaults that apply to a list of keywords. An earlier list of defaults wins.
func (l List) Lacking(defaults ...List) (added List) {
	for _, some := range defaults {
		soFar := slices.Concat(l, added)
		added = append(added, some.Where(func(entry *pb.Resource) bool { return !soFar.covers(entry) })...)
	}
	return added.As(pb.Resource_ORIGIN_DEFAULT)
}

// covers reports whether the list says what a default would, in the same way or another.
func (l List) covers(fallback *pb.Resource) bool {
	stated := func(name string) bool { return l.Value(name) != "" }
	switch name := Written(fallback).Name; {
	case slices.Contains(processorCounts, name):
		return slices.ContainsFunc(processorCounts, stated)
	case fallback.Name == UsedMemory:
		// All the keywords for memory bound the same thing, so a default for one would undercut a request for another.
		return l.asksForMemory()
	default:
		return stated(name)
	}
}

func (l List) asksForMemory() bool {
	_, selected, _ := parseSelection(l.Value("select"))
	return selected > 0 || slices.ContainsFunc(l.Scoped(), func(entry *pb.Resource) bool { return entry.Name == UsedMemory })
}
