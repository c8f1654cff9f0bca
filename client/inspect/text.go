package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"gridiron/client/cli"
)

// A line names no more than this of each. JSON has them all.
const (
	mostRanges = 12
	mostHosts  = 4
	mostLines  = 3
)

// Print draws the trees. A chain of calls goes straight down, and only a fork is indented.
func (s *Stacks) Print(to io.Writer, job uint64) {
	processes, answered := 0, 0
	for _, host := range s.Hosts {
		if processes += len(host.Processes); host.Problem == "" || host.Processes != nil {
			answered++
		}
	}
	subject, hosts := count(processes, "process", "processes"), count(len(s.Hosts), "host", "hosts")
	if s.Ranks > 0 {
		subject = count(s.Ranks, "rank", "ranks")
	}
	if answered < len(s.Hosts) {
		hosts = fmt.Sprintf("%d of its %s", answered, hosts)
	}
	cli.Say(to, "Job %s has %s on %s.", Name(job, s.Hosts[0]), subject, hosts)
	if s.Rankless != nil {
		cli.Say(to, "No rank runs on %s.", list(s.Rankless, mostHosts, ", "))
	}
	printTrees(to, s.Programs, "")
	printTrees(to, s.Threads, ", other threads")
	for _, unread := range s.Unread {
		fmt.Fprintln(to)
		cli.Say(to, "No stack of %s: %s.", describe(unread.Members), unread.Problem)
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
	if rest := caller.Innermost(); rest != nil && caller.Calls != nil {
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

// Innermost gives the members that are in none of the node's calls.
func (n *Node) Innermost() (rest []Member) {
	deeper := map[Member]bool{}
	for _, call := range n.Calls {
		for _, member := range call.Members {
			deeper[member] = true
		}
	}
	for _, member := range n.Members {
		if !deeper[member] {
			rest = append(rest, member)
		}
	}
	return rest
}

func (n *Node) label() string {
	name := cmp.Or(n.Function, "??")
	switch {
	case n.Lines == nil && n.Library == "":
		return name
	case n.Lines == nil:
		return name + " in " + n.Library
	case len(n.Lines) == 1:
		return name + " at " + n.Lines[0].Source
	}
	places := make([]string, len(n.Lines))
	for i, line := range n.Lines {
		places[i] = fmt.Sprintf("%s (%s)", line.Source, who(line.Members))
	}
	return name + " at " + list(places, mostLines, ", ")
}

func describe(members []Member) string {
	text := who(members) + " on " + list(Hosts(members), mostHosts, ", ")
	if len(members) == 1 && members[0].Rank != nil {
		text += fmt.Sprint(", pid ", members[0].Pid)
	}
	if !slices.ContainsFunc(members, func(m Member) bool { return m.State != "T" }) {
		text += ", stopped"
	}
	return text
}

func who(members []Member) string {
	ranks := Ranks(members)
	switch {
	case len(members) == 1 && ranks == nil:
		return fmt.Sprint("pid ", members[0].Pid)
	case len(members) == 1:
		return fmt.Sprint("rank ", ranks[0])
	case ranks == nil:
		return count(len(members), "process", "processes")
	}
	text := list(Ranges(ranks), mostRanges, ",")
	if len(ranks) < len(members) {
		// A job may have several worlds, each with ranks from 0.
		return fmt.Sprintf("%d processes, with ranks %s", len(members), text)
	}
	return "ranks " + text
}

// Ranges spells sorted numbers as 0-4, 7 and 9-10.
func Ranges(numbers []uint32) (ranges []string) {
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		text := fmt.Sprint(numbers[0])
		if n > 1 {
			text += fmt.Sprint("-", numbers[n-1])
		}
		ranges, numbers = append(ranges, text), numbers[n:]
	}
	return ranges
}

func list(items []string, most int, separator string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], separator), len(items)-most)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
