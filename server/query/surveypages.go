package query

import (
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
	"gridiron/server/summary"
)

func labelOf(job *state.Job) summary.Label {
	return summary.Label{ID: job.ID, Name: string(job.Name), Owner: job.Owner.Name}
}

func summarize(c *core.Core, job *state.Job, waits []wait) summary.Job {
	line := summary.Job{
		Label: labelOf(job), Submitted: job.Submitted, Array: job.Array(), Queue: queueOf(c, job), Slots: reslist.FewestSlots(job.SchedSpec.Parallelism),
		Tasks: job.All.Len(), Running: len(job.Runs), Waiting: job.Waiting.Len(),
	}
	for _, run := range job.Runs {
		line.Queue, line.Slots, line.Reason = run.First().Queue, sched.Slots(run.Allocation), reasonOfRun(c, run)
		break
	}
	if len(waits) > 0 {
		line.TaskLimit = taskLimit(c, job, waits[0])
	}
	if len(waits) > 0 && line.TaskLimit == 0 {
		line.Reason = waits[0].reason
	}
	return line
}

// taskLimit gives how many of a job's tasks may run at once, if that is what some of them wait for, and else 0.
func taskLimit(c *core.Core, job *state.Job, w wait) int {
	if limit, reached := c.State.Concurrency(job); reached && w.reason == explain.Quota {
		return limit
	}
	return 0
}

func reasonOfRun(c *core.Core, run *state.Run) explain.Reason {
	if c.Runs.Suspended(run) {
		return explain.Suspended
	}
	return explain.Running
}

// JobFilter picks a job by its label, and by how many of its tasks run and wait.
type JobFilter func(job summary.Label, running, waiting int) bool

// Jobs lists the jobs that the viewer sees and the filter takes, from a number on and up to a count.
func (s Survey) Jobs(viewer auth.Viewer, takes JobFilter, from id.Job, most int) (list []summary.Job, err error) {
	explainer := sched.NewExplainer(explainBudget)
	err = s.jobs(from, func(c *core.Core, job *state.Job) (int, bool) {
		if viewer.Sees(job.Owner.Name) && takes(labelOf(job), len(job.Runs), job.Waiting.Len()) {
			list = append(list, summarize(c, job, waitsOf(c, job, explainer)))
		}
		return 0, len(list) < most
	})
	return list, err
}

// Starts has when waiting jobs are expected to start, as far as that can be told.
type Starts struct {
	Times     map[id.Job]time.Time
	survey    Survey
	estimator *sched.StartEstimator
	// reasons spares the searches for a job whose like has been asked about.
	reasons map[sched.Class]pb.StartEstimate_Unforeseen
}

// Unforeseen says why a job that waits for room or for its start time is not among the Times.
func (s *Starts) Unforeseen(job id.Job) (reason pb.StartEstimate_Unforeseen, err error) {
	err = s.survey(func(c *core.Core) {
		class := c.Dispatcher.Scheduler.Backlog.ClassOf(job)
		reason = s.reasons[class]
		if reason == pb.StartEstimate_UNFORESEEN_UNSPECIFIED {
			reason = s.estimator.Unforeseen(job)
		}
		if class != (sched.Class{}) && reason != pb.StartEstimate_UNFORESEEN_TOO_FAR {
			s.reasons[class] = reason
		}
	})
	return reason, err
}

// Starts works the expected starts out, in as many turns as that takes.
func (s Survey) Starts() (*Starts, error) {
	var estimator *sched.StartEstimator
	if err := s(func(c *core.Core) { estimator = c.Dispatcher.Scheduler.NewStartEstimator(c.Dispatcher) }); err != nil {
		return nil, err
	}
	for more := true; more; {
		if err := s(func(*core.Core) { more = estimator.Advance(turnWork, 0) }); err != nil {
			return nil, err
		}
	}
	return &Starts{estimator.Starts, s, estimator, map[sched.Class]pb.StartEstimate_Unforeseen{}}, nil
}

// Host is one host of a Snapshot, as it is now.
func (s Survey) Host(name string) (host summary.Host, found bool, err error) {
	err = s(func(c *core.Core) {
		if configured := c.State.Config().Hosts[name]; configured != nil {
			count := &summary.Snapshot{}
			countHost(c, count, configured)
			host, found = count.Hosts[0], true
		}
	})
	return host, found, err
}
