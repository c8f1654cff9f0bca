package query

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
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// A job's page lists so many of its runs, and so many hosts or jobs in one place.
const shownRuns, shownNames = 25, 8

func labelOf(job *state.Job) summary.Label {
	return summary.Label{ID: job.ID, Name: string(job.Name), Owner: job.Owner.Name}
}

func summarize(c *core.Core, job *state.Job, waits []wait) summary.Job {
	line := summary.Job{
		Label: labelOf(job), Submitted: job.Submitted, Array: job.Array(), Queue: queueOf(c, job), Slots: reslist.FewestSlots(job.SchedSpec.Parallelism),
		Running: len(job.Runs), Waiting: job.Waiting.Len(),
	}
	for _, run := range job.Runs {
		line.Queue, line.Slots, line.Reason = run.First().Queue, sched.Slots(run.Allocation), reasonOfRun(c, run)
		break
	}
	if len(waits) > 0 {
		line.Reason = waits[0].reason
	}
	if line.Reason == explain.StartTime {
		line.Start = c.State.EarliestStart(job)
	}
	return line
}

func reasonOfRun(c *core.Core, run *state.Run) explain.Reason {
	if c.Runs.Suspended(run) {
		return explain.Suspended
	}
	return explain.Running
}

// Jobs lists the jobs that the viewer sees, from a number on and up to a count.
func (s Survey) Jobs(viewer auth.Viewer, from id.Job, most int) (list []summary.Job, err error) {
	explainer := sched.NewExplainer(explainBudget)
	err = s.jobs(from, func(c *core.Core, job *state.Job) (int, bool) {
		if viewer.Sees(job.Owner.Name) {
			list = append(list, summarize(c, job, waitsOf(c, job, explainer)))
		}
		return 0, len(list) < most
	})
	return list, err
}

// Starts says when waiting jobs are expected to start, as far as that can be told.
func (s Survey) Starts() (map[id.Job]time.Time, error) {
	var estimator *sched.StartEstimator
	if err := s(func(c *core.Core) { estimator = c.Dispatcher.Scheduler.NewStartEstimator(c.Dispatcher.ReadyTasks) }); err != nil {
		return nil, err
	}
	for more := true; more; {
		if err := s(func(*core.Core) { more = estimator.Advance(turnWork, 0) }); err != nil {
			return nil, err
		}
	}
	return estimator.Starts, nil
}

// Job describes a job, or gives nil if there has been none of that number. Records are its records in the accounting, oldest first.
func (s Survey) Job(number id.Job, records iter.Seq2[*pb.AccountingRecord, error]) (*summary.Detail, error) {
	var detail *summary.Detail
	if err := s(func(c *core.Core) { detail = describe(c, number) }); err != nil {
		return nil, err
	}
	var last *pb.AccountingRecord
	var ended []summary.Run
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		if record.Launch == "" {
			last, ended = record, append(ended, endedRun(record))
		}
	}
	if detail == nil && last == nil {
		return nil, nil
	}
	if detail == nil {
		detail = describeEnded(last)
	}
	slices.Reverse(ended)
	detail.Ended = ended[:min(len(ended), shownRuns)]
	return detail, nil
}

func describe(c *core.Core, number id.Job) *summary.Detail {
	job := c.State.Job(number)
	if job == nil {
		return nil
	}
	detail := &summary.Detail{
		Job: summarize(c, job, waitsOf(c, job, sched.NewExplainer(explainBudget))), Succeeded: int(job.Counts.GetSucceeded()), Failed: int(job.Counts.GetFailed()),
	}
	tasks := slices.Sorted(maps.Keys(job.Runs))
	for _, task := range tasks[:min(len(tasks), shownRuns)] {
		run := job.Runs[task]
		shown := runIn(run.Allocation, task, reasonOfRun(c, run))
		shown.Started = run.Dispatched.AsTime()
		if run.Deadline != nil {
			shown.Until = run.DeadlineAt(c.State.Now()).AsTime()
		}
		silent := silentHosts(c.State, run)
		shown.SilentHosts = silent[:min(len(silent), shownNames)]
		addUsage(&shown, c.Runs.Live(run).Usage())
		detail.Runs = append(detail.Runs, shown)
	}
	after := c.State.Live(job.Predecessors())
	for _, other := range after[:min(len(after), shownNames)] {
		detail.After = append(detail.After, id.Job(other))
	}
	found, never := obstacles(c, job)
	if never && detail.Reason != explain.Error {
		detail.Reason = explain.Never
	}
	amounts, texts := publicRequests(c, job)
	detail.Requested, detail.Obstacles = amounts, publicObstacles(found, texts)
	return detail
}

// publicRequests gives the amounts, but only the names of the requests that are text, which might be anything.
func publicRequests(c *core.Core, job *state.Job) (amounts []*pb.Resource, texts []string) {
	for _, asked := range reslist.PerSlot(job.SchedSpec) {
		if definition := c.State.Config().Resources[asked.Name]; definition != nil && definition.Type.Numeric() {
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
		run.Queue = cmp.Or(run.Queue, share.Queue)
		if len(run.Hosts) == 0 || run.Hosts[len(run.Hosts)-1] != share.Host {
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

func endedRun(record *pb.AccountingRecord) summary.Run {
	run := runIn(jobattr.Allocation(record), id.Task(record.Task), explain.Verdict(record.Verdict))
	run.Until, run.ExitStatus = record.Ended.AsTime(), record.Verdict.GetExitStatus()
	if record.Started != nil {
		run.Started = record.Started.AsTime()
	}
	if len(record.Unstarted) > 0 {
		run.Task = id.Task(record.Unstarted[0].First)
	}
	addUsage(&run, record.Usage)
	return run
}

func describeEnded(last *pb.AccountingRecord) *summary.Detail {
	detail := &summary.Detail{Succeeded: int(last.Counts.GetSucceeded()), Failed: int(last.Counts.GetFailed()), Job: summary.Job{
		Label:     summary.Label{ID: id.Job(last.Job), Name: string(last.Name), Owner: last.Owner},
		Submitted: last.Submitted.AsTime(), Array: last.Array, Queue: cmp.Or(last.Queue, summary.AnyQueue),
		Slots: int(last.Slots), Reason: explain.Verdict(last.Verdict),
	}}
	if detail.Reason == explain.Completed && detail.Failed > 0 {
		detail.Reason = explain.ExitStatus
	}
	return detail
}
