// Package inspect presents what the hosts of a running job have told of it: its processes, and their stacks merged into trees.
package inspect

import (
	"cmp"
	"slices"

	"gridiron/proto/pb"
)

// Member is a process, and where it runs.
type Member struct {
	Host string
	*pb.Process
}

// Node is a function that some processes are in, having been called from one line of the same callers.
// A root stands for a program, and has its name.
type Node struct {
	Function, Library string
	Members           []Member
	// Lines parts the members by where they are in the function, as far as that is known.
	Lines []*Line
	// Calls has the rarest first.
	Calls []*Node

	calledAt string
}

// Line is the members of a node that are at one FILE:LINE.
type Line struct {
	Source  string
	Members []Member
}

// Unread is the processes that have no stack, for one reason.
type Unread struct {
	Problem string
	Members []Member
}

// Stacks is those of one run.
type Stacks struct {
	Hosts []*pb.Inspection
	// Programs has the main threads, and Threads the others.
	Programs, Threads []*Node
	Unread            []*Unread
	Ranks             int
	// Rankless names the hosts that have no rank, in a run that has some.
	Rankless []string
}

// Detail says what a merge keeps that it would otherwise leave out.
type Detail struct {
	// Full keeps every frame, and Launchers the processes that are not ranks.
	Full, Launchers bool
}

// Runs parts a job's inspections, which come sorted, by task.
func Runs(all []*pb.Inspection) (runs [][]*pb.Inspection) {
	for i, host := range all {
		if i == 0 || host.Task != all[i-1].Task {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], host)
	}
	return runs
}

// Merge takes the hosts of one run.
func Merge(hosts []*pb.Inspection, detail Detail) *Stacks {
	s := &Stacks{Hosts: hosts}
	for _, host := range hosts {
		before := s.Ranks
		for _, process := range host.Processes {
			if process.Rank != nil {
				s.Ranks++
			}
		}
		if s.Ranks == before && host.Problem == "" {
			s.Rankless = append(s.Rankless, host.Host)
		}
	}
	if s.Ranks == 0 {
		s.Rankless = nil
	}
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
		unread := find(&s.Unread, &Unread{Problem: member.Problem}, func(u *Unread) bool { return u.Problem == member.Problem })
		unread.Members = append(unread.Members, member)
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

// enter goes by a function's name alone where there is one, since gdb and eu-stack do not agree on libraries.
func enter(siblings *[]*Node, frame *pb.Frame, calledAt string, member Member) *Node {
	node := find(siblings, &Node{Function: frame.Function, Library: frame.Library, calledAt: calledAt}, func(n *Node) bool {
		return n.Function == frame.Function && n.calledAt == calledAt && (n.Function != "" || n.Library == frame.Library)
	})
	node.Members = join(node.Members, member)
	if frame.Source != "" {
		line := find(&node.Lines, &Line{Source: frame.Source}, func(l *Line) bool { return l.Source == frame.Source })
		line.Members = join(line.Members, member)
	}
	return node
}

// find adds fresh to the list if nothing there matches.
func find[Item any](list *[]*Item, fresh *Item, matches func(*Item) bool) *Item {
	if i := slices.IndexFunc(*list, matches); i >= 0 {
		return (*list)[i]
	}
	*list = append(*list, fresh)
	return fresh
}

// join counts a process once, however many of its threads come by.
func join(members []Member, member Member) []Member {
	if len(members) > 0 && members[len(members)-1] == member {
		return members
	}
	return append(members, member)
}

func sortNodes(nodes []*Node) {
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(len(a.Members), len(b.Members)) })
	for _, node := range nodes {
		slices.SortStableFunc(node.Lines, func(a, b *Line) int { return cmp.Compare(len(a.Members), len(b.Members)) })
		sortNodes(node.Calls)
	}
}

// Ranks gives those that the members have, in order.
func Ranks(members []Member) (ranks []uint32) {
	for _, member := range members {
		if member.Rank != nil {
			ranks = append(ranks, *member.Rank)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// Hosts gives those that the members are on, in the run's order.
func Hosts(members []Member) (hosts []string) {
	for _, member := range members {
		hosts = append(hosts, member.Host)
	}
	return slices.Compact(hosts)
}
