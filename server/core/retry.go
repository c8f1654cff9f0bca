package core

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Failures gathers, from a job's endings in their order, the tasks whose last was not a success.
type Failures struct {
	// Lost is the sequence number up to which endings cannot be relied on.
	Lost uint64
	// began says of each task that failed in a run whether its command had started.
	began     map[id.Task]bool
	succeeded []id.Task
	withdrawn []*pb.Range
}

// Add takes the next ending.
func (f *Failures) Add(ending *pb.AccountingRecord) {
	task := id.Task(ending.Task)
	if !ending.Array {
		task = 1
	}
	switch {
	case ending.Launch != "" || ending.Disposition != pb.Disposition_DISPOSITION_DONE:
	case ending.Unstarted != nil:
		f.withdrawn = append(f.withdrawn, ending.Unstarted...)
		maps.DeleteFunc(f.began, func(task id.Task, _ bool) bool { return taskset.Contains(ending.Unstarted, uint32(task)) })
	case state.Succeeded(ending.Verdict):
		if delete(f.began, task); f.withdrawn != nil {
			f.succeeded = append(f.succeeded, task)
		}
	default:
		if f.began == nil {
			f.began = map[id.Task]bool{}
		}
		f.began[task] = ending.Started != nil
	}
}

// of gives those among some of a job's tasks, and how many of them had begun.
func (f *Failures) of(all, among taskset.Set) (failed taskset.Set, ran uint32, err error) {
	failed, err = all.Select(f.withdrawn)
	failed = failed.Minus(all.Only(f.succeeded...)).Union(all.Only(slices.Collect(maps.Keys(f.began))...)).Intersect(among)
	for task, began := range f.began {
		if began && failed.Has(task) {
			ran++
		}
	}
	return failed, ran, err
}

// Retriable finds a job that the caller may run again.
func (c *Core) Retriable(caller Caller, number id.Job) (*state.Job, error) {
	switch job := c.knownTo(c.Viewer(caller), number); {
	case number == 0 || number > c.LastJob:
		return nil, noSuchJob(uint64(number))
	case job == nil:
		return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND,
			"job %d cannot be retried: it has completed, was deleted before it ran, ended over a week ago, or is private to another user", number)
	case !caller.controls(job):
		return nil, c.notOwner(caller, job)
	case job.Outline.Session != nil:
		return nil, invalid("job %d is interactive", number)
	default:
		return job, nil
	}
}

// Retry makes a job's failed tasks, and those in the error state, wait again under the same number.
func (c *Core) Retry(caller Caller, subject Subject, failures *Failures, history History) (*pb.RetryResponse, error) {
	job, err := c.Retriable(caller, subject.Job)
	if err != nil {
		return nil, err
	}
	if job.LastEnding != nil && job.LastEnding.Sequence <= failures.Lost {
		return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d cannot be retried: the accounting has lost which of its tasks failed", job.ID)
	}
	all, err := state.TasksOf(job.Outline)
	if err != nil {
		return nil, pastLimit("%v", err)
	}
	picked := all
	if subject.Single {
		if picked = all.Only(subject.Task); picked.Empty() || !job.Array() {
			return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d has no task %d", job.ID, subject.Task)
		}
	}
	tasks, ran, err := failures.of(all, picked.Minus(job.Left()))
	if err != nil {
		return nil, pastLimit("%v", err)
	}
	if !tasks.Empty() {
		if err := c.revive(job, tasks, ran, history); err != nil {
			return nil, err
		}
	}
	if parked := job.Failed.Intersect(picked); !parked.Empty() {
		tasks = tasks.Union(parked)
		c.record(&pb.Record{Decision: &pb.Record_ErrorsCleared{ErrorsCleared: &pb.ErrorsCleared{Job: uint64(job.ID), Tasks: parked.Ranges()}}})
	}
	return &pb.RetryResponse{Tasks: tasks.Ranges(), Array: job.Array()}, nil
}

// revive checks again all that may have changed since the job left.
func (c *Core) revive(job *state.Job, tasks taskset.Set, ran uint32, history History) error {
	terms := job.Terms()
	terms.Pending = nil
	if err := c.checkHistory(nil, &pb.JobSpec{Dependencies: job.Pending}, history); err != nil {
		return err
	}
	for _, d := range job.Pending {
		s, _ := c.standingOf(subjectOf(d), history)
		if met, possible := s.judge(d); !possible {
			return badDependency(d, "did not %s as this one needs, so retry that first", eventVerbs[d.Event])
		} else if !met {
			terms.Pending = append(terms.Pending, d)
		}
	}
	if c.reaches(state.WaitsOf(terms).Predecessors(), job.ID) {
		return invalid("job %d would wait for itself: that is a dependency cycle", job.ID)
	}
	terms.Spec = proto.CloneOf(terms.Spec)
	if err := c.readmit(job, terms.Spec, tasks.Len()); err != nil {
		return err
	}
	if err := c.makeRoom(job, terms, Enclosures{}); err != nil {
		return err
	}
	c.unsettled, c.mayRoute = true, true
	c.record(&pb.Record{Decision: &pb.Record_Retried{Retried: &pb.Retried{Job: uint64(job.ID), Tasks: tasks.Ranges(), Ran: ran, Definition: terms}}})
	return nil
}

// readmit holds failed tasks to the rules that a new job would meet, and leaves them in the queue that their job is in.
func (c *Core) readmit(job *state.Job, spec *pb.JobSpec, tasks int) error {
	again := applicant{Job: job, spec: spec, tasks: tasks}
	if err := c.checkClusterRules(again); err != nil {
		return err
	}
	if asked := proto.CloneOf(spec.QueueRequest); asked != nil {
		queue := c.Site().Admission(asked.Queue)
		if queue == nil || queue.Routes != (len(spec.Hard.GetQueues()) == 0) {
			return refuse(pb.Problem_KIND_NOT_FOUND, pb.Problem_RULE_UNKNOWN_QUEUE, asked.Queue, "its queue %q has gone", asked.Queue)
		}
		if err := c.enter(again, queue, nil, 1); err != nil {
			return err
		}
		// A bound that has been set since becomes the limit of a job that has none.
		spec.QueueRequest = asked
		if err := c.derive(spec, job.Spec()); err != nil {
			return err
		}
	}
	if err := c.checkNames(job.Owner, spec); err != nil {
		return err
	}
	request, err := sched.NewRequest(c.Site(), job.Owner, spec)
	if err != nil {
		return invalid("%v", err)
	}
	if spec.QueueRequest == nil {
		err = c.enterAny(again, request)
	} else {
		err = c.checkExtraWishes(spec, request)
	}
	return cmp.Or(err, c.checkWithinReservation(job.Owner, spec, request))
}
