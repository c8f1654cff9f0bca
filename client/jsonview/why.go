package jsonview

import (
	"slices"
	"time"

	"gridiron/client/render"
	"gridiron/client/why"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

type Why struct {
	Job   uint64  `json:"job"`
	Task  *uint32 `json:"task,omitzero"`
	Name  string  `json:"name"`
	Owner string  `json:"owner"`
	Finding
	Advice      []string      `json:"advice"`
	Array       *Array        `json:"array,omitzero"`
	Attempts    []Finding     `json:"earlier_attempts,omitempty"`
	Undelivered []Undelivered `json:"undelivered,omitempty"`
}

// Finding is the state of a task, and its reason.
type Finding struct {
	State   string `json:"state"`
	Reason  string `json:"reason"`
	Summary string `json:"summary"`

	ExpectedStart time.Time     `json:"expected_start,omitzero"`
	Unforeseen    string        `json:"unforeseen,omitzero"`
	Obstacles     []Obstacle    `json:"obstacles,omitempty"`
	Remedies      []string      `json:"remedies,omitempty"`
	Ahead         []uint64      `json:"ahead,omitempty"`
	AheadCount    uint32        `json:"ahead_count,omitzero"`
	InTheWay      []uint64      `json:"in_the_way,omitempty"`
	Holds         []string      `json:"holds,omitempty"`
	WaitsFor      []Predecessor `json:"waits_for,omitempty"`
	NotBefore     time.Time     `json:"not_before,omitzero"`

	*Verdict
	DeletedBy   string    `json:"deleted_by,omitzero"`
	Started     time.Time `json:"started,omitzero"`
	Ended       time.Time `json:"ended,omitzero"`
	Deadline    time.Time `json:"deadline,omitzero"`
	Hosts       []string  `json:"hosts,omitempty"`
	Use         []Use     `json:"use,omitempty"`
	Crashes     []Crash   `json:"crashes,omitempty"`
	UnusedHosts []string  `json:"unused_hosts,omitempty"`
	SilentHosts []string  `json:"silent_hosts,omitempty"`
	Ranks       int       `json:"ranks,omitzero"`
	IdleRanks   []uint32  `json:"idle_ranks,omitempty"`
	IdleSeconds float64   `json:"idle_seconds,omitzero"`
	GPUUsage
}

// Predecessor is something that another job must do first.
type Predecessor struct {
	Job        uint64  `json:"job"`
	Event      string  `json:"event"`
	Task       *uint32 `json:"task,omitzero"`
	Count      uint32  `json:"count,omitzero"`
	TaskByTask bool    `json:"task_by_task,omitzero"`
	Reason     string  `json:"reason,omitzero"`
}

// Use compares what a run has used with what it may use, in seconds or bytes.
type Use struct {
	Kind    string `json:"kind"`
	Used    uint64 `json:"used"`
	Allowed uint64 `json:"allowed,omitzero"`
	Limit   string `json:"limit,omitzero"`
	// Queue is set if the limit is a queue's. Host is set if the figures are those of the one host whose limit ended the run.
	Queue string `json:"queue,omitzero"`
	Host  string `json:"host,omitzero"`
}

// Crash is a process that died by a signal, or an MPI rank or launcher that failed in another way.
type Crash struct {
	Kind       string    `json:"kind"`
	Cleanup    bool      `json:"cleanup"`
	ExitStatus int32     `json:"exit_status,omitzero"`
	Problem    string    `json:"problem,omitzero"`
	Host       string    `json:"host"`
	Program    string    `json:"program"`
	PID        uint32    `json:"pid"`
	Rank       *uint32   `json:"rank,omitzero"`
	Signal     uint32    `json:"signal"`
	SignalName string    `json:"signal_name"`
	Fault      bool      `json:"fault"`
	Time       time.Time `json:"time,omitzero"`
	Core       string    `json:"core,omitzero"`
	CoreNote   string    `json:"core_note,omitzero"`
	Backtrace  []Call    `json:"backtrace,omitempty"`
}

// Call is one frame of a backtrace.
type Call struct {
	Function string `json:"function,omitzero"`
	Library  string `json:"library,omitzero"`
	Source   string `json:"source,omitzero"`
}

// Array sums up the tasks of an array.
type Array struct {
	Waiting   int     `json:"waiting"`
	Running   int     `json:"running"`
	Completed int     `json:"completed"`
	Failed    int     `json:"failed"`
	Unread    int     `json:"unread"`
	Partial   bool    `json:"partial"`
	Groups    []Group `json:"groups"`
}

// Group is tasks in the same state for the same reason. The finding is that of the sample.
type Group struct {
	Tasks  []Range `json:"tasks"`
	Count  int     `json:"count"`
	Sample uint32  `json:"sample"`
	Finding
}

// Undelivered is a file that a node still keeps.
type Undelivered struct {
	Task    uint32 `json:"task"`
	Host    string `json:"host"`
	Path    string `json:"path"`
	KeptOn  string `json:"kept_on"`
	Problem string `json:"problem"`
}

func WhyOf(a *why.Answer, now time.Time) *Why {
	finding := func(f why.Finding) Finding { return findingOf(f, f.Describe(now)) }
	report := a.Report(now)
	view := &Why{
		Job: uint64(a.Job), Task: a.Task, Name: a.Name, Owner: a.Owner,
		Finding: findingOf(a.Finding, report.Headline), Advice: append([]string{}, report.Advice...),
		Attempts: render.Map(a.Attempts, func(e *why.Ended) Finding { return finding(why.Finding{Reason: e.Reason, Ended: e}) }),
	}
	if s := a.Summary; s != nil {
		view.Array = &Array{s.Waiting, s.Running, s.Succeeded, s.Failed, s.Unread, s.Partial, render.Map(s.Groups, func(g why.Group) Group {
			return Group{render.Map(g.Tasks, rangeOf), g.Count, g.Sample, finding(g.Finding)}
		})}
	}
	for _, delivery := range a.Deliveries {
		for _, output := range delivery.Outputs {
			view.Undelivered = append(view.Undelivered, Undelivered{delivery.Task, output.Host, string(output.Path), delivery.Source, output.Problem})
		}
	}
	return view
}

func findingOf(f why.Finding, summary string) Finding {
	view := Finding{Reason: string(f.Reason), Summary: summary, ExpectedStart: f.ExpectedStart().Truncate(time.Second), Crashes: crashesOf(f.Crashes())}
	switch w, r, e := f.Wait, f.Run, f.Ended; {
	case w != nil:
		view.State, view.Obstacles, view.Remedies = "waiting", render.Map(w.Obstacles, obstacleOf), w.Remedies
		view.Holds, view.NotBefore = render.Map(w.Holds, enumWord), w.NotBefore
		view.Ahead, view.AheadCount, view.InTheWay = w.Estimate.GetAhead(), w.Estimate.GetAheadCount(), w.Estimate.GetRunning()
		view.Unforeseen = enumWord(w.Estimate.GetUnforeseen())
		view.WaitsFor = render.Map(w.After, func(p why.Predecessor) Predecessor {
			return Predecessor{p.Job, enumWord(p.Event), p.Task, p.Count, p.TaskByTask, string(p.Reason)}
		})
		if verdict := w.Error.GetVerdict(); verdict != nil {
			view.Verdict = new(verdictOf(verdict))
		}
	case r != nil:
		view.State, view.Started, view.Deadline = "running", timeOf(r.Started), timeOf(r.Deadline)
		view.Hosts, view.Use, view.GPUUsage = r.Hosts(), render.Map(r.Uses, useOf), gpuUsageOf(r.Usage)
		view.UnusedHosts, view.SilentHosts, view.Ranks, view.IdleRanks = r.UnusedHosts, r.SilentHosts, r.Ranks, r.IdleRanks
		view.IdleSeconds = render.If(r.Stalled || r.IdleRanks != nil, r.Idle.Seconds())
	default:
		view.State, view.Started, view.Ended, view.Verdict = "ended", timeOf(e.Started), timeOf(e.Ended), new(verdictOf(e.Verdict))
		view.Hosts, view.Use, view.UnusedHosts = e.Hosts(), render.Map(e.Uses, useOf), e.UnusedHosts
		view.GPUUsage = gpuUsageOf(e.Usage)
		view.DeletedBy = render.If(e.Verdict.GetCause() == pb.Cause_CAUSE_DELETED, e.Verdict.GetRequester())
		if d := e.Verdict.GetDependency(); d != nil {
			view.WaitsFor = []Predecessor{{Job: d.Job, Event: enumWord(d.Event), Task: d.Task, Count: d.Count}}
		}
	}
	return view
}

func useOf(u explain.Use) Use {
	used, limit, host := u.Against()
	return Use{enumWord(u.Kind), used, limit.GetValue(), limit.GetName(), limit.GetQueue(), host}
}

func crashesOf(failures, cleanup []*pb.Crash) []Crash {
	crashes := render.Map(slices.Concat(failures, cleanup), crashOf)
	for i := range cleanup {
		crashes[len(failures)+i].Cleanup = true
	}
	return crashes
}

func crashOf(c *pb.Crash) Crash {
	return Crash{
		render.IfElse(c.Signal != 0, "signal", enumWord(c.Kind)), false, c.ExitStatus, c.Problem,
		c.Host, string(c.Program), c.Pid, c.Rank, c.Signal, render.If(c.Signal != 0, explain.SignalName(c.Signal)), c.Fault, timeOf(c.Time), string(c.Core), c.CoreNote,
		render.Map(c.Backtrace.GetFrames(), func(f *pb.Frame) Call { return Call{f.Function, f.Library, f.Source} }),
	}
}
