package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// A job's page lists so many of its runs, and so many hosts or jobs in one place.
const shownRuns, shownNames = 25, 8

func labelOf(job *state.Job) summary.Label {
	return summary.Label{ID: job.ID, Name: string(job.Name), Owner: job.Owner.Name}
}

func (c *Core) summary(job *state.Job, waits []wait) summary.Job {
	summary := summary.Job{
		Label: labelOf(job), Submitted: job.Submitted, Array: job.Array(), Queue: c.queueOf(job), Slots: sched.FewestSlots(job.Outline),
		Running: len(job.Runs), Waiting: job.Waiting.Len(),
	}
	for _, run := range job.Runs {
		summary.Queue, summary.Slots, summary.Reason = run.First().Queue, sched.Slots(run.Allocation), c.reasonOfRun(run)
		break
	}
	if len(waits) > 0 {
		summary.Reason = waits[0].reason
	}
	if summary.Reason == explain.StartTime {
		summary.Start = c.earliest(job)
	}
	return summary
}

func (c *Core) reasonOfRun(run *state.Run) explain.Reason {
	if c.mustPause(run) {
		return explain.Suspended
	}
	return explain.Running
}

// Jobs lists so many of those that the viewer sees, from a number on.
func (s Survey) Jobs(viewer Viewer, from id.Job, most int) (list []summary.Job, err error) {
	judge := sched.NewExplainer(judgeBudget)
	err = s.jobs(from, func(c *Core, job *state.Job) (int, bool) {
		if viewer.Sees(job.Owner.Name) {
			list = append(list, c.summary(job, c.waits(job, judge)))
		}
		return 0, len(list) < most
	})
	return list, err
}

// Starts says when waiting jobs are expected to start, as far as that is in sight.
func (s Survey) Starts() (map[id.Job]time.Time, error) {
	var sight *sched.StartEstimator
	if err := s(func(c *Core) { sight = c.scheduler.NewStartEstimator(c.readyTasks) }); err != nil {
		return nil, err
	}
	for more := true; more; {
		if err := s(func(*Core) { more = sight.Advance(turnWork, 0) }); err != nil {
			return nil, err
		}
	}
	return sight.Starts, nil
}

// Job describes one, or gives nil if there has been none of that number. Endings are its records in the accounting, oldest first.
func (s Survey) Job(number id.Job, endings iter.Seq2[*pb.AccountingRecord, error]) (*summary.Detail, error) {
	var detail *summary.Detail
	if err := s(func(c *Core) { detail = c.detail(number) }); err != nil {
		return nil, err
	}
	var last *pb.AccountingRecord
	var ended []summary.Run
	for ending, err := range endings {
		if err != nil {
			return nil, err
		}
		if ending.Launch == "" {
			last, ended = ending, append(ended, endedRun(ending))
		}
	}
	if detail == nil && last == nil {
		return nil, nil
	}
	if detail == nil {
		detail = leftWith(last)
	}
	slices.Reverse(ended)
	detail.Ended = ended[:min(len(ended), shownRuns)]
	return detail, nil
}

func (c *Core) detail(number id.Job) *summary.Detail {
	job := c.Job(number)
	if job == nil {
		return nil
	}
	detail := &summary.Detail{
		Job: c.summary(job, c.waits(job, sched.NewExplainer(judgeBudget))), Succeeded: int(job.Tally.GetSucceeded()), Failed: int(job.Tally.GetFailed()),
	}
	tasks := slices.Sorted(maps.Keys(job.Runs))
	for _, task := range tasks[:min(len(tasks), shownRuns)] {
		run := job.Runs[task]
		shown := runIn(run.Allocation, task, c.reasonOfRun(run))
		if shown.Started = run.Dispatched.AsTime(); run.Deadline != nil {
			shown.Until = run.Deadline.AsTime()
		}
		silent := c.silentHosts(run)
		shown.SilentHosts = silent[:min(len(silent), shownNames)]
		if c.progress[run.ID] != nil {
			addUsage(&shown, c.usageOf(run))
		}
		detail.Runs = append(detail.Runs, shown)
	}
	after := c.Live(job.Predecessors())
	for _, other := range after[:min(len(after), shownNames)] {
		detail.After = append(detail.After, id.Job(other))
	}
	obstacles, never := c.obstacles(job)
	if never && detail.Reason != explain.Error {
		detail.Reason = explain.Never
	}
	amounts, texts := c.publicRequests(job)
	detail.Requested, detail.Obstacles = amounts, publicObstacles(obstacles, texts)
	return detail
}

// publicRequests gives the amounts, but only the names of the requests that are text, which might be anything.
func (c *Core) publicRequests(job *state.Job) (amounts []*pb.Resource, texts []string) {
	for _, asked := range job.Outline.Hard.GetResources() {
		if definition := c.Site().Resources[asked.Name]; definition != nil && definition.Type.Numeric() {
			amounts = append(amounts, asked)
		} else if definition != nil {
			texts = append(texts, definition.Name)
		}
	}
	return amounts, texts
}

func publicObstacles(obstacles []*pb.Obstacle, texts []string) (public []summary.Obstacle) {
	for _, o := range obstacles[:min(len(obstacles), shownRuns)] {
		clause := o.Reason
		if o.Kind == pb.Obstacle_KIND_UNAVAILABLE {
			clause, _, _ = strings.Cut(clause, ": ") // what follows is a host's own words, with paths
		}
		for _, name := range texts {
			if strings.Contains(clause, " "+name+"=") {
				clause = "it does not offer the " + name + " that the job asks for"
			}
		}
		public = append(public, summary.Obstacle{Clause: clause, Places: o.Places, More: int(o.PlaceCount) - len(o.Places)})
	}
	return public
}

func runIn(allocation *pb.Allocation, task id.Task, reason explain.Reason) summary.Run {
	run := summary.Run{Task: task, Slots: sched.Slots(allocation), Reason: reason}
	for _, share := range allocation.GetShares() {
		if run.Queue = cmp.Or(run.Queue, share.Queue); len(run.Hosts) == 0 || run.Hosts[len(run.Hosts)-1] != share.Host {
			run.Hosts = append(run.Hosts, share.Host)
		}
	}
	run.MoreHosts = max(0, len(run.Hosts)-shownNames)
	run.Hosts = run.Hosts[:len(run.Hosts)-run.MoreHosts]
	return run
}

func addUsage(run *summary.Run, usage *pb.Usage) {
	run.CPU, run.PeakMemory = usage.GetUserTime().AsDuration()+usage.GetSystemTime().AsDuration(), usage.GetPeakMemoryBytes()
}

func endedRun(ending *pb.AccountingRecord) summary.Run {
	run := runIn(jobattr.Allocation(ending), id.Task(ending.Task), explain.Verdict(ending.Verdict))
	if run.Until, run.ExitStatus = ending.Ended.AsTime(), ending.Verdict.GetExitStatus(); ending.Started != nil {
		run.Started = ending.Started.AsTime()
	}
	if len(ending.Unstarted) > 0 {
		run.Task = id.Task(ending.Unstarted[0].First)
	}
	addUsage(&run, ending.Usage)
	return run
}

func leftWith(last *pb.AccountingRecord) *summary.Detail {
	detail := &summary.Detail{Left: true, Succeeded: int(last.Counts.GetSucceeded()), Failed: int(last.Counts.GetFailed()), Job: summary.Job{
		Label:     summary.Label{ID: id.Job(last.Job), Name: string(last.Name), Owner: last.Owner},
		Submitted: last.Submitted.AsTime(), Array: last.Array, Queue: cmp.Or(last.Queue, summary.AnyQueue),
		Slots: int(last.Slots), Reason: explain.Verdict(last.Verdict),
	}}
	if detail.Reason == explain.Completed && detail.Failed > 0 {
		detail.Reason = explain.ExitStatus
	}
	return detail
}
