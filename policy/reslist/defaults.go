package reslist

import (
	"slices"

	"gridiron/proto/pb"
)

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
