package jsonview

import (
	"gridiron/client/inspect"
	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

type ProcessList struct {
	Job   uint64          `json:"job"`
	Hosts []HostProcesses `json:"hosts"`
}

// HostProcesses is one task on one host.
type HostProcesses struct {
	Task      uint32    `json:"task"`
	Host      string    `json:"host"`
	Problem   string    `json:"problem,omitempty"`
	Processes []Process `json:"processes"`
}

type Process struct {
	PID       uint32   `json:"pid"`
	Parent    uint32   `json:"parent"`
	Program   string   `json:"program"`
	Arguments []string `json:"arguments"`
	Rank      *uint32  `json:"rank,omitempty"`
	State     string   `json:"state"`
	CPU       float64  `json:"cpu"`
	Idle      float64  `json:"idle"`
	Memory    uint64   `json:"memory"`
}

func Processes(job uint64, hosts []*pb.Inspection) ProcessList {
	return ProcessList{job, render.Map(hosts, func(host *pb.Inspection) HostProcesses {
		return HostProcesses{host.Task, host.Host, host.Problem, render.Map(host.Processes, func(p *pb.Process) Process {
			arguments := render.Strings(p.Arguments)
			return Process{p.Pid, p.Parent, string(p.Program), arguments, p.Rank, inspect.State(p), p.Cpu.AsDuration().Seconds(), p.Idle.AsDuration().Seconds(), p.MemoryBytes}
		})}
	})}
}

type StackList struct {
	Job   uint64       `json:"job"`
	Tasks []TaskStacks `json:"tasks"`
}

// TaskStacks is the merged stacks of one task.
type TaskStacks struct {
	Task     uint32         `json:"task"`
	Programs []StackNode    `json:"programs"`
	Threads  []StackNode    `json:"threads,omitempty"`
	Rankless []string       `json:"hosts_without_ranks,omitempty"`
	Problems []StackFailure `json:"problems"`
}

// Members is some of a task's processes.
type Members struct {
	Count int      `json:"count"`
	Ranks string   `json:"ranks,omitempty"`
	Hosts []string `json:"hosts"`
}

// StackNode is a function, and the processes that are in it. At the root of a tree, it is a program.
type StackNode struct {
	Name    string `json:"name"`
	Library string `json:"library,omitempty"`
	Members
	Lines []SourceLine `json:"lines,omitempty"`
	// Processes are those whose stacks end here.
	Processes []Located   `json:"processes,omitempty"`
	Calls     []StackNode `json:"calls"`
}

// SourceLine is the processes that are at one line of a function.
type SourceLine struct {
	Source string `json:"source"`
	Members
}

// Located says where to find a process.
type Located struct {
	Host string  `json:"host"`
	PID  uint32  `json:"pid"`
	Rank *uint32 `json:"rank,omitempty"`
}

// StackFailure is why a host, or one process on it, has no stacks.
type StackFailure struct {
	Host    string  `json:"host"`
	PID     uint32  `json:"pid,omitempty"`
	Rank    *uint32 `json:"rank,omitempty"`
	Problem string  `json:"problem"`
}

// Stacks converts the merged stacks of a job's tasks.
func Stacks(job uint64, runs []*inspect.Stacks) StackList {
	return StackList{job, render.Map(runs, func(s *inspect.Stacks) TaskStacks {
		failed := render.Filter(s.Hosts, func(host *pb.Inspection) bool { return host.Problem != "" })
		problems := render.Map(failed, func(host *pb.Inspection) StackFailure { return StackFailure{Host: host.Host, Problem: host.Problem} })
		for _, unread := range s.Unread {
			for _, m := range unread.Members {
				problems = append(problems, StackFailure{m.Host, m.Pid, m.Rank, unread.Key})
			}
		}
		return TaskStacks{s.Hosts[0].Task, render.Map(s.Programs, nodeOf), render.Map(s.Threads, nodeOf), s.Rankless, problems}
	})}
}

func nodeOf(n *inspect.Node) StackNode {
	lines := render.Map(n.Lines, func(l *inspect.Group) SourceLine { return SourceLine{l.Key, membersOf(l.Members)} })
	innermost := render.Map(n.Innermost(), func(m inspect.Member) Located { return Located{m.Host, m.Pid, m.Rank} })
	return StackNode{n.Function, n.Library, membersOf(n.Members), lines, innermost, render.Map(n.Calls, nodeOf)}
}

func membersOf(members []inspect.Member) Members {
	return Members{len(members), jobattr.Ranges(inspect.Ranks(members)), inspect.Hosts(members)}
}
