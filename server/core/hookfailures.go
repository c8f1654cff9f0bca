package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/site"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// An administrator's hook that fails puts its queue instance into the error state, as in Grid Engine.
// But the fault may lie with the job, and no job or user may close the cluster that way:
//
//   - A job that fails a hook on a second host takes the blame, and what it closed is opened again.
//   - An instance in which a second job fails, with no good run between, stays closed: the hook is broken.
//   - Where all those jobs are one user's, on one host or on several, the instances are closed to that
//     user alone. Another user's job then decides, by failing too or by ending well.

// hookFailures is what the server remembers of them beyond the queues' states. After a restart it takes one more failure to learn it again.
type hookFailures struct {
	// first has each instance's first failure since its last good run.
	first map[site.InstanceName]hookFailure
	// blamed has the jobs that have taken the blame, and the tasks that wait in the error state for it.
	blamed map[id.Job]taskset.Set
}

type hookFailure struct {
	job   id.Job
	owner string
	at    time.Time
	// repeated is set once another job has failed there too.
	repeated bool
}

func newHookFailures() hookFailures {
	return hookFailures{first: map[site.InstanceName]hookFailure{}, blamed: map[id.Job]taskset.Set{}}
}

// hookFailed reports whether an administrator's hook failed, and not with a status that steers the job.
func hookFailed(verdict *pb.Verdict) bool {
	own := verdict.Step == pb.Step_STEP_OWN_PROLOGUE || verdict.Step == pb.Step_STEP_OWN_EPILOGUE
	return !own && verdict.HookStatus != 0 && steered(verdict.HookStatus, pb.Sequel_SEQUEL_UNSPECIFIED) == pb.Sequel_SEQUEL_UNSPECIFIED
}

// judgeHooks closes or opens queue instances by how a run's hooks did, and gives what then becomes of its task.
func (c *Core) judgeHooks(run *state.Run, sequel pb.Sequel) pb.Sequel {
	if !hookFailed(run.Verdict) {
		c.noteGoodRun(run)
		return sequel
	}
	job, instance := run.Job, sched.InstanceOf(run.First())
	first, failedBefore := c.hooks.first[instance]
	if !failedBefore {
		first = hookFailure{job: job.ID, owner: job.Owner.Name, at: c.now()}
	}
	first.repeated = first.repeated || first.job != job.ID
	c.hooks.first[instance] = first

	closed := c.closedBy(func(s *pb.Suspect) bool { return id.Job(s.Job) == job.ID })
	parked, blamed := c.hooks.blamed[job.ID]
	if first.repeated || !blamed && !onOtherHost(closed, instance.Host) {
		c.closeForHook(run, first)
		return sequel
	}
	for _, name := range closed {
		c.clearQueueError(name)
	}
	if sequel == pb.Sequel_SEQUEL_REQUEUED {
		sequel, parked = pb.Sequel_SEQUEL_PARKED, parked.Union(job.All.Only(run.Task))
	}
	c.hooks.blamed[job.ID] = parked
	return sequel
}

func onOtherHost(instances []site.InstanceName, host string) bool {
	return slices.ContainsFunc(instances, func(name site.InstanceName) bool { return name.Host != host })
}

// closedBy lists the instances in the error state whose suspect passes a test.
func (c *Core) closedBy(passes func(*pb.Suspect) bool) []site.InstanceName {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(c.Cluster.Queues)), func(name site.InstanceName) bool {
		suspect := c.Cluster.Queues[name].Suspect
		return suspect == nil || !passes(suspect)
	})
	slices.SortFunc(names, func(a, b site.InstanceName) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Host, b.Host))
	})
	return names
}

func (c *Core) closeForHook(run *state.Run, first hookFailure) {
	owner, queue := run.Job.Owner.Name, c.queueState(sched.InstanceOf(run.First()))
	othersFailed := first.owner != owner || queue.Error != "" && queue.Suspect.GetOwner() != owner
	queue.Error = fmt.Sprintf("queue %s marked QERROR as result of job %d's failure at host %s: %s", queue.Queue, run.Job.ID, queue.Host, run.Verdict.Detail)
	switch {
	case othersFailed:
		queue.Suspect = nil
	case first.repeated:
		queue.Suspect = &pb.Suspect{Owner: owner, OwnerOnly: true}
	default:
		queue.Suspect = &pb.Suspect{Owner: owner, Job: uint64(run.Job.ID)}
	}
	c.setQueueState(queue)

	closed := c.closedBy(func(s *pb.Suspect) bool { return s.Owner == owner })
	if len(closed) == 0 || !onOtherHost(closed, closed[0].Host) {
		return
	}
	for _, name := range closed {
		if queue := c.queueState(name); !queue.Suspect.OwnerOnly {
			queue.Suspect.OwnerOnly = true
			c.setQueueState(queue)
		}
	}
}

// noteGoodRun takes a run that began after a failure, and got through its hooks, as proof that they work.
func (c *Core) noteGoodRun(run *state.Run) {
	instance := sched.InstanceOf(run.First())
	if run.Verdict.Cause != pb.Cause_CAUSE_EXITED || !run.Dispatched.AsTime().After(c.hooks.first[instance].at) {
		return
	}
	delete(c.hooks.first, instance)
	if suspect := c.Cluster.Queues[instance].GetSuspect(); suspect.GetOwnerOnly() && suspect.Owner != run.Job.Owner.Name {
		c.clearQueueError(instance)
	}
}

func (c *Core) clearQueueError(instance site.InstanceName) {
	queue := c.queueState(instance)
	queue.Error, queue.Suspect = "", nil
	c.setQueueState(queue)
}

// hookMended takes an administrator's word for it. A job that took the blame before the hook turned out to be broken tries again.
func (c *Core) hookMended(instance site.InstanceName) {
	first := c.hooks.first[instance]
	delete(c.hooks.first, instance)
	parked, blamed := c.hooks.blamed[first.job]
	if !blamed || !first.repeated {
		return
	}
	delete(c.hooks.blamed, first.job)
	if parked = parked.Intersect(c.Job(first.job).Failed); !parked.Empty() {
		c.record(&pb.Record{Decision: &pb.Record_ErrorsCleared{ErrorsCleared: &pb.ErrorsCleared{Job: uint64(first.job), Tasks: parked.Ranges()}}})
	}
}
