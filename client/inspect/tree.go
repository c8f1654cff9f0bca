// Package inspect presents the processes of a running job, and merges their stacks into trees.
package inspect

import (
	"cmp"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// Member is a process, and where it runs.
type Member struct {
	Host string
	*pb.Process
}

// Node is a function in the stacks of some processes, which all reached it through the same calls.
// A root stands for a program, and has its name.
type Node struct {
	Function, Library string
	Members           []Member
	// Lines groups the members by their line in the function, where that is known.
	Lines []*Group
	// Calls are the functions that this one has called, those with the fewest members first.
	Calls []*Node

	calledAt string
}

// Group is processes that have one thing in common: a FILE:LINE, or a reason for having no stack.
type Group struct {
	Key     string
	Members []Member
}

// Stacks is the merged stacks of one run.
type Stacks struct {
	Hosts []*pb.Inspection
	// Programs has the main threads, and Threads the others.
	Programs, Threads []*Node
	// Unread groups the processes that have no stack by the reason.
	Unread []*Group
	Ranks  int
	// Rankless names the hosts that have no rank, in a run that has some.
	Rankless []string
}

// Detail turns off the ways in which Merge simplifies the stacks.
type Detail struct {
	// Full keeps every frame, and Launchers the processes that are not ranks.
	Full, Launchers bool
}

// Runs groups a job's inspections by task. They must be sorted by it.
func Runs(all []*pb.Inspection) (runs [][]*pb.Inspection) {
	for i, host := range all {
		if i == 0 || host.Task != all[i-1].Task {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], host)
	}
	return runs
}

// Merge merges the stacks from all the hosts of one run.
func Merge(hosts []*pb.Inspection, detail Detail) *Stacks {
	s := &Stacks{Hosts: hosts}
	for _, host := range hosts {
		ranks := len(render.Filter(host.Processes, func(p *pb.Process) bool { return p.Rank != nil }))
		s.Ranks += ranks
		if ranks == 0 && host.Problem == "" {
			s.Rankless = append(s.Rankless, host.Host)
		}
	}
	s.Rankless = render.If(s.Ranks > 0, s.Rankless)
	for _, host := range hosts {
		for _, process := range host.Processes {
			if process.Rank != nil || s.Ranks == 0 || detail.Launchers {
				s.add(Member{host.Host, process}, detail)
			}
		}
	}
	sortNodes(s.Programs)
	sortNodes(s.Threads)
	return s
}

func (s *Stacks) add(member Member, detail Detail) {
	if member.Problem != "" {
		s.Unread = addToGroup(s.Unread, member.Problem, member)
	}
	roots := &s.Programs
	for _, stack := range member.Stacks {
		frames := outermostFirst(stack)
		if !detail.Full {
			frames = fold(frames)
		}
		node, calledAt := enter(roots, &pb.Frame{Function: string(member.Program)}, "", member), ""
		for _, frame := range frames {
			node, calledAt = enter(&node.Calls, frame, calledAt, member), frame.Source
		}
		roots = &s.Threads
	}
}

// enter adds a member to the node for a frame. A frame with a function's name is matched without its library,
// since gdb and eu-stack do not agree on libraries.
func enter(siblings *[]*Node, frame *pb.Frame, calledAt string, member Member) *Node {
	node := render.Find(*siblings, func(n *Node) bool {
		return n.Function == frame.Function && n.calledAt == calledAt && (n.Function != "" || n.Library == frame.Library)
	})
	if node == nil {
		node = &Node{Function: frame.Function, Library: frame.Library, calledAt: calledAt}
		*siblings = append(*siblings, node)
	}
	node.Members = addMember(node.Members, member)
	if frame.Source != "" {
		node.Lines = addToGroup(node.Lines, frame.Source, member)
	}
	return node
}

func addToGroup(groups []*Group, key string, member Member) []*Group {
	if group := render.Find(groups, func(g *Group) bool { return g.Key == key }); group != nil {
		group.Members = addMember(group.Members, member)
		return groups
	}
	return append(groups, &Group{key, []Member{member}})
}

// addMember adds a process once, however many of its threads are in the node.
func addMember(members []Member, member Member) []Member {
	if len(members) > 0 && members[len(members)-1] == member {
		return members
	}
	return append(members, member)
}

func sortNodes(nodes []*Node) {
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(len(a.Members), len(b.Members)) })
	for _, node := range nodes {
		slices.SortStableFunc(node.Lines, func(a, b *Group) int { return cmp.Compare(len(a.Members), len(b.Members)) })
		sortNodes(node.Calls)
	}
}

// Ranks lists the members' MPI ranks, in order.
func Ranks(members []Member) []uint32 {
	ranked := render.Filter(members, func(m Member) bool { return m.Rank != nil })
	return slices.Compact(slices.Sorted(slices.Values(render.Map(ranked, Member.GetRank))))
}

// Hosts lists the hosts that the members are on, in the run's order.
func Hosts(members []Member) []string {
	return slices.Compact(render.Map(members, func(m Member) string { return m.Host }))
}

var (
	// mpiCall matches C's spelling, and the profiling names that Fortran's bindings have.
	mpiCall    = pattern.LazyRegexp(`^(P?MPIX?_[A-Z][a-z0-9_]+|pmpi_[a-z0-9_]+)$`)
	mpiLibrary = pattern.LazyRegexp(`^lib(mpi(ch|fort|cxx|_\w+)?|fmpich|mpichfort|lam)\.so`)
	cLibrary   = pattern.LazyRegexp(`^(lib(c|pthread)[.-]|ld-|\[vdso|linux-vdso)`)
	// cAlias matches the prefixes that glibc adds to the names that programs know.
	cAlias = pattern.LazyRegexp(`^_+(GI_+)?(libc_|new_|IO_)?`)
)

// outermostFirst gives a stack in the order of its calls.
func outermostFirst(stack *pb.Stack) []*pb.Frame {
	frames := slices.Clone(stack.Frames)
	slices.Reverse(frames)
	return frames
}

// fold leaves out what leads up to main, and what goes on inside MPI and the C library.
// Ranks that wait in the same MPI call poll in many places inside it, so their stacks would not merge.
func fold(frames []*pb.Frame) []*pb.Frame {
	if i := slices.IndexFunc(frames, func(f *pb.Frame) bool { return f.Function == "main" }); i >= 0 {
		frames = frames[i:]
	}
	for len(frames) > 1 && (inLibc(frames[0]) || frames[0].Function == "_start" || len(frames) > 2 && frames[0].Function == "" && inLibc(frames[1])) {
		frames = frames[1:]
	}
	if i := slices.IndexFunc(frames, inMPI); i >= 0 {
		name := frames[i].Function
		if mpiCall().MatchString(name) {
			name = strings.TrimLeft(name, "Pp")
		}
		return endWith(frames[:i], &pb.Frame{Function: name, Library: frames[i].Library})
	}
	own := len(frames)
	for own > 0 && inLibc(frames[own-1]) {
		own--
	}
	if own == len(frames) {
		return endWith(frames)
	}
	return endWith(frames[:own], &pb.Frame{Function: cAlias().ReplaceAllString(frames[own].Function, ""), Library: frames[own].Library})
}

// endWith appends the last frames. It also merges consecutive frames that have no name and are in the same library.
func endWith(frames []*pb.Frame, last ...*pb.Frame) []*pb.Frame {
	return slices.CompactFunc(slices.Concat(frames, last), func(a, b *pb.Frame) bool {
		return a.Function == "" && b.Function == "" && a.Library == b.Library
	})
}

func inLibc(f *pb.Frame) bool { return cLibrary().MatchString(f.Library) }

func inMPI(f *pb.Frame) bool {
	return mpiCall().MatchString(f.Function) || mpiLibrary().MatchString(f.Library)
}
