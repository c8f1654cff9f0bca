package why

import (
	"fmt"
	"slices"

	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// Dependencies are the other jobs that a task waits for.
type Dependencies struct {
	After []Predecessor
	// Awaited counts the jobs that have yet to name this one with depend=before.
	Awaited uint32
}

// Predecessor is something that another job must do first.
type Predecessor struct {
	*pb.Dependency
	// TaskByTask means that each task waits for its counterpart.
	TaskByTask bool
	// Name and Reason describe the other job. They are empty if it was not fetched.
	Name   string
	Reason explain.Reason
}

func predecessors(job *pb.JobStatus, others []*pb.JobStatus) (list []Predecessor) {
	list = render.Map(job.Pending, func(d *pb.Dependency) Predecessor { return Predecessor{Dependency: d} })
	for i, number := range slices.Concat(job.After, job.AfterTasks) {
		list = append(list, Predecessor{Dependency: &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Job: number}, TaskByTask: i >= len(job.After)})
	}
	for i, p := range list {
		if at := slices.IndexFunc(others, func(other *pb.JobStatus) bool { return other.Id == p.Job }); at >= 0 {
			list[i].Name, list[i].Reason = string(others[at].Name), reasonOf(others[at], p.Task)
		}
	}
	return list
}

// reasonOf sums up a job that another waits for. If some of its tasks run, that matters more than that the rest wait.
func reasonOf(job *pb.JobStatus, task *uint32) explain.Reason {
	groups := liveGroups(job, task, nil)
	switch running := slices.IndexFunc(groups, func(g Group) bool { return g.Run != nil }); {
	case len(groups) == 0:
		return ""
	case running >= 0 && groups[0].Reason != explain.Error:
		return groups[running].Reason
	}
	return groups[0].Reason
}

// stuck reports whether the dependency cannot be met until somebody clears an error.
// If only some tasks of an array are needed, then the array's other tasks may still meet it.
func (p Predecessor) stuck() bool { return p.Reason == explain.Error && p.Count == 0 && !p.TaskByTask }

var eventVerbs = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "start", pb.Dependency_EVENT_SUCCEEDED: "succeed", pb.Dependency_EVENT_FAILED: "fail", pb.Dependency_EVENT_ENDED: "end",
}

func (p Predecessor) condition() string {
	subject := fmt.Sprint("job ", p.Job) + render.If(p.Name != "", " ("+p.Name+")")
	switch {
	case p.TaskByTask:
		subject = "the matching tasks of " + subject
	case p.Task != nil:
		subject = fmt.Sprintf("task %d of %s", *p.Task, subject)
	case p.Count > 0:
		subject = plural(p.Count, "task") + " of " + subject
	}
	return subject + " to " + eventVerbs[p.Event]
}

func (d Dependencies) describeAwaited() string {
	switch {
	case len(d.After) == 0:
		return plural(d.Awaited, "more job") + " to name it with depend=before"
	case len(d.After) == 1:
		return d.After[0].condition()
	}
	return plural(len(d.After), "other job")
}

func (d Dependencies) predecessorLines() (lines []string) {
	for _, p := range d.After {
		line := p.condition() + render.If(p.Reason != "", "; that "+reasonPhrases[p.Reason])
		if p.stuck() {
			lines = slices.Insert(lines, 0, line)
		} else {
			lines = append(lines, line)
		}
	}
	return firstLines(lines)
}

func (d Dependencies) report(rep *reporter) {
	rep.fact("Waits for", append(d.predecessorLines(), render.If(d.Awaited > 0, plural(d.Awaited, "more job")+" to name it"))...)
	at := slices.IndexFunc(d.After, Predecessor.stuck)
	if at < 0 {
		at = slices.IndexFunc(d.After, func(p Predecessor) bool { return p.Reason != "" && p.Reason != explain.Running })
	}
	if at >= 0 {
		rep.advise("`gridiron why %d` explains that job.", d.After[at].Job)
	}
}
