package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

var states = map[string]string{"R": "running", "S": "sleeping", "I": "sleeping", "D": "blocked", "T": "stopped", "t": "traced", "Z": "zombie"}

// State turns the kernel's letter for a process's state into a word.
func State(process *pb.Process) string { return cmp.Or(states[process.State], process.State) }

// Name names the job, or the task, that an inspection is of.
func Name(job uint64, of *pb.Inspection) string {
	if of.Array {
		return fmt.Sprintf("%d.%d", job, of.Task)
	}
	return fmt.Sprint(job)
}

// Walk visits one host's processes, children after their parents.
func Walk(processes []*pb.Process, visit func(p *pb.Process, depth int)) {
	const deepest = 16
	listed, children := render.Set(render.Map(processes, (*pb.Process).GetPid)), render.GroupBy(processes, (*pb.Process).GetParent)
	seen := map[*pb.Process]bool{}
	var descend func(*pb.Process, int)
	descend = func(p *pb.Process, depth int) {
		if seen[p] {
			return
		}
		seen[p] = true
		visit(p, min(depth, deepest))
		for _, child := range children[p.Pid] {
			descend(child, depth+1)
		}
	}
	for _, p := range processes {
		if !listed[p.Parent] {
			descend(p, 0)
		}
	}
	for _, p := range processes {
		descend(p, 0) // a reused pid can make a loop
	}
}

// A line of text names at most this many ranges of ranks, hosts and source lines. JSON has them all.
const (
	maxRanges = 12
	maxHosts  = 4
	maxLines  = 3
)

// Print draws the trees. A chain of calls goes straight down, and only a fork is indented.
func (s *Stacks) Print(to io.Writer, job uint64) {
	processes, answered := 0, 0
	for _, host := range s.Hosts {
		processes += len(host.Processes)
		if host.Problem == "" || host.Processes != nil {
			answered++
		}
	}
	subject, hosts := plural(processes, "process", "processes"), plural(len(s.Hosts), "host", "hosts")
	if s.Ranks > 0 {
		subject = plural(s.Ranks, "rank", "ranks")
	}
	if answered < len(s.Hosts) {
		hosts = fmt.Sprintf("%d of its %s", answered, hosts)
	}
	cli.Say(to, "Job %s has %s on %s.", Name(job, s.Hosts[0]), subject, hosts)
	if s.Rankless != nil {
		cli.Say(to, "No rank runs on %s.", list(s.Rankless, maxHosts, ", "))
	}
	printTrees(to, s.Programs, "")
	printTrees(to, s.Threads, ", other threads")
	for _, unread := range s.Unread {
		fmt.Fprintln(to)
		cli.Say(to, "No stack of %s: %s.", describe(unread.Members), unread.Key)
	}
}

func printTrees(to io.Writer, roots []*Node, kind string) {
	for _, root := range roots {
		fmt.Fprintln(to)
		cli.Say(to, "%s%s  [%s]", root.Function, kind, describe(root.Members))
		printCalls(to, root, "  ")
	}
}

func printCalls(to io.Writer, caller *Node, indent string) {
	for len(caller.Calls) == 1 && len(caller.Calls[0].Members) == len(caller.Members) {
		caller = caller.Calls[0]
		cli.Say(to, "%s%s", indent, caller.label())
	}
	if rest := caller.Innermost(); len(rest) > 0 && caller.Calls != nil {
		cli.Say(to, "%s├─ (no further)  [%s]", indent, describe(rest))
	}
	for i, call := range caller.Calls {
		fork, below := "├─ ", "│  "
		if i == len(caller.Calls)-1 {
			fork, below = "└─ ", "   "
		}
		cli.Say(to, "%s%s%s  [%s]", indent, fork, call.label(), describe(call.Members))
		printCalls(to, call, indent+below)
	}
}

// Innermost returns the members whose stacks end at this node.
func (n *Node) Innermost() []Member {
	deeper := render.Set(slices.Concat(render.Map(n.Calls, func(call *Node) []Member { return call.Members })...))
	return render.Filter(n.Members, func(member Member) bool { return !deeper[member] })
}

func (n *Node) label() string {
	name := cmp.Or(n.Function, "??")
	switch {
	case n.Lines == nil && n.Library == "":
		return name
	case n.Lines == nil:
		return name + " in " + n.Library
	case len(n.Lines) == 1:
		return name + " at " + n.Lines[0].Key
	}
	places := render.Map(n.Lines, func(line *Group) string { return line.Key + " (" + describeRanks(line.Members) + ")" })
	return name + " at " + list(places, maxLines, ", ")
}

func describe(members []Member) string {
	text := describeRanks(members) + " on " + list(Hosts(members), maxHosts, ", ")
	if len(members) == 1 && members[0].Rank != nil {
		text += fmt.Sprint(", pid ", members[0].Pid)
	}
	if !slices.ContainsFunc(members, func(m Member) bool { return m.State != "T" }) {
		text += ", stopped"
	}
	return text
}

func describeRanks(members []Member) string {
	ranks := Ranks(members)
	switch {
	case len(members) == 1 && ranks == nil:
		return fmt.Sprint("pid ", members[0].Pid)
	case len(members) == 1:
		return fmt.Sprint("rank ", ranks[0])
	case ranks == nil:
		return plural(len(members), "process", "processes")
	}
	text := list(strings.Split(jobattr.Ranges(ranks), ","), maxRanges, ",")
	if len(ranks) < len(members) {
		// A job may have several worlds, each with ranks from 0.
		return fmt.Sprintf("%d processes, with ranks %s", len(members), text)
	}
	return "ranks " + text
}

func list(items []string, most int, separator string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], separator), len(items)-most)
}

func plural(n int, one, many string) string {
	return fmt.Sprint(n, " ", render.IfElse(n == 1, one, many))
}
