package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// An administrator's hook that fails puts its queue instance into the error state, as in Grid Engine.
// But the fault may lie with the job, and no job or user may close the cluster that way:
//
//   - A job that fails a hook on a second host takes the blame, and what it closed is opened again.
//   - An instance in which a third job fails, with no good run between, stays closed: its hook is broken.
//   - Where the jobs are all one user's, in a broken instance or on several hosts, the instances are closed
//     to that user alone. Another user's job then decides, by failing too or by ending well.

// brokenAt is how many culprits in a row show that the fault lies with the hook.
const brokenAt = 3

// hookFailures is what the server remembers of them. Only the queues' states outlast a restart.
type hookFailures struct {
	streaks map[config.InstanceName]streak
	// blamed has the culprits that have taken the blame, each with the tasks that wait in the error state for it.
	blamed map[id.Job]map[culprit]taskset.Set
}

// A culprit is a job, before its command or after it. Once any task of an array has got through
// the hooks before its command, they do not fail for the array as such, and the culprit is one task.
type culprit struct {
	job   id.Job
	task  id.Task
	after bool
}

type hookFailure struct {
	culprit culprit
	owner   string
	at      time.Time
	// excused is set when its culprit has taken the blame.
	excused bool
}

// A streak has the latest failure of each culprit in an instance since its last good run.
type streak []hookFailure

func (s streak) broken() bool { return len(s) >= brokenAt }

// counted gives the failures that keep the instance closed.
func (s streak) counted() streak {
	return slices.DeleteFunc(slices.Clone(s), func(f hookFailure) bool { return f.excused && !s.broken() })
}

func (s streak) index(who culprit) int {
	return slices.IndexFunc(s, func(f hookFailure) bool { return f.culprit == who })
}

func newHookFailures(queues map[config.InstanceName]*pb.QueueState, now time.Time) hookFailures {
	hooks := hookFailures{streaks: map[config.InstanceName]streak{}, blamed: map[id.Job]map[culprit]taskset.Set{}}
	for name, queue := range queues {
		if queue.Error != "" {
			hooks.streaks[name] = streak{{culprit: culprit{job: id.Job(queue.Suspect.GetJob())}, owner: queue.Suspect.GetOwner(), at: now}}
		}
	}
	return hooks
}

// hookFailed reports whether an administrator's hook failed, and not with a status that steers the job.
func hookFailed(verdict *pb.Verdict) bool {
	own := verdict.Step == pb.Step_STEP_OWN_PROLOGUE || verdict.Step == pb.Step_STEP_OWN_EPILOGUE
	return !own && verdict.HookStatus != 0 && steered(verdict.HookStatus, pb.Disposition_DISPOSITION_UNSPECIFIED) == pb.Disposition_DISPOSITION_UNSPECIFIED
}

func (c *Core) culpritOf(run *state.Run) culprit {
	step := run.Verdict.Step
	who := culprit{job: run.Job.ID, after: step == pb.Step_STEP_EPILOG || step == pb.Step_STEP_PARALLEL_STOP}
	if !who.after && run.Job.Array() && c.hasBegun(run.Job) {
		who.task = run.Task
	}
	return who
}

func (c *Core) hasBegun(job *state.Job) bool {
	for _, run := range job.Runs {
		if progress := c.progress[run.ID]; progress != nil && progress.pid != 0 {
			return true
		}
	}
	return job.Tally.GetRan() > 0
}

// judgeHooks closes or opens queue instances by how a run's hooks did, and gives what then becomes of its task.
func (c *Core) judgeHooks(run *state.Run, sequel pb.Disposition) pb.Disposition {
	if !hookFailed(run.Verdict) {
		c.noteGoodRun(run)
		return sequel
	}
	who := c.culpritOf(run)
	parked, blamed := c.hooks.blamed[who.job][who]
	if !blamed {
		c.closeForHook(run, who)
		if !c.excuse(who) {
			c.spareOtherUsers(run.Job.Owner.Name)
			return sequel
		}
	}
	if sequel == pb.Disposition_DISPOSITION_REQUEUED {
		sequel, parked = pb.Disposition_DISPOSITION_PARKED, parked.Union(run.Job.All.Only(run.Task))
	}
	if c.hooks.blamed[who.job] == nil {
		c.hooks.blamed[who.job] = map[culprit]taskset.Set{}
	}
	c.hooks.blamed[who.job][who] = parked
	return sequel
}

func (c *Core) closeForHook(run *state.Run, who culprit) {
	name, failure := sched.InstanceOf(run.First()), hookFailure{culprit: who, owner: run.Job.Owner.Name, at: c.now()}
	failures := c.hooks.streaks[name]
	if i := failures.index(who); i >= 0 {
		failures[i] = failure
	} else if !failures.broken() || failures[len(failures)-1].owner != failure.owner {
		c.hooks.streaks[name] = append(failures, failure)
	}
	queue := c.queueState(name)
	queue.Error = fmt.Sprintf("queue %s marked QERROR as result of job %d's failure at host %s: %s", name.Queue, who.job, name.Host, run.Verdict.Detail)
	c.followStreak(name, queue)
}

// excuse lays the blame on a culprit that has failed on two hosts, and reports whether it did. A broken hook says nothing of the job.
func (c *Core) excuse(who culprit) bool {
	closed := c.instancesWhere(func(_ config.InstanceName, s streak) bool { return !s.broken() && s.counted().index(who) >= 0 })
	if !onSeveralHosts(closed) {
		return false
	}
	for _, name := range closed {
		failures := c.hooks.streaks[name]
		failures[failures.index(who)].excused = true
		c.followStreak(name, c.queueState(name))
	}
	return true
}

// spareOtherUsers opens to others what one user's jobs have closed on several hosts.
func (c *Core) spareOtherUsers(owner string) {
	closed := c.instancesWhere(func(name config.InstanceName, _ streak) bool {
		return c.Cluster.Queues[name].GetSuspect().GetOwner() == owner
	})
	if !onSeveralHosts(closed) {
		return
	}
	for _, name := range closed {
		if queue := c.queueState(name); !queue.Suspect.OwnerOnly {
			queue.Suspect.OwnerOnly = true
			c.setQueueState(queue)
		}
	}
}

func (c *Core) instancesWhere(passes func(config.InstanceName, streak) bool) []config.InstanceName {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(c.hooks.streaks)), func(name config.InstanceName) bool { return !passes(name, c.hooks.streaks[name]) })
	slices.SortFunc(names, func(a, b config.InstanceName) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Host, b.Host))
	})
	return names
}

func onSeveralHosts(instances []config.InstanceName) bool {
	return slices.ContainsFunc(instances, func(name config.InstanceName) bool { return name.Host != instances[0].Host })
}

// followStreak stores a copy of an instance's state, closed to those whom its streak closes it to.
func (c *Core) followStreak(name config.InstanceName, queue *pb.QueueState) {
	failures := c.hooks.streaks[name].counted()
	switch {
	case len(failures) == 0 || queue.Error == "":
		queue.Error, queue.Suspect = "", nil
	case slices.ContainsFunc(failures, func(f hookFailure) bool { return f.owner == "" || f.owner != failures[0].owner }):
		queue.Suspect = nil
	default:
		queue.Suspect = &pb.Suspect{Owner: failures[0].owner, OwnerOnly: failures.broken() || queue.Suspect.GetOwnerOnly()}
		if len(failures) == 1 {
			queue.Suspect.Job = uint64(failures[0].culprit.job)
		}
	}
	if !proto.Equal(queue, c.queueState(name)) {
		c.setQueueState(queue)
	}
}

// noteGoodRun takes a run that got through its hooks as proof against the failures that came before it began.
func (c *Core) noteGoodRun(run *state.Run) {
	if run.Verdict.Cause != pb.Cause_CAUSE_EXITED {
		return
	}
	c.noteBegun(run.Job)
	name := sched.InstanceOf(run.First())
	if failures := c.hooks.streaks[name]; len(failures) > 0 {
		c.hooks.streaks[name] = slices.DeleteFunc(failures, func(f hookFailure) bool { return f.at.Before(run.Dispatched.AsTime()) })
		c.followStreak(name, c.queueState(name))
	}
}

// noteBegun takes a task whose command has begun as proof that the hooks before it do not fail for its job as such.
func (c *Core) noteBegun(job *state.Job) { c.acquit(culprit{job: job.ID}) }

// hookMended takes an administrator's word that the fault lay with an instance's hook.
func (c *Core) hookMended(name config.InstanceName) {
	for _, failure := range c.hooks.streaks[name] {
		c.acquit(failure.culprit)
	}
	delete(c.hooks.streaks, name)
}

// acquit lets the tasks try again that wait in the error state because a culprit took the blame.
func (c *Core) acquit(who culprit) {
	parked, blamed := c.hooks.blamed[who.job][who]
	if !blamed {
		return
	}
	delete(c.hooks.blamed[who.job], who)
	if parked = parked.Intersect(c.Job(who.job).Failed); !parked.Empty() {
		c.record(&pb.Record{Decision: &pb.Record_ErrorsCleared{ErrorsCleared: &pb.ErrorsCleared{Job: uint64(who.job), Tasks: parked.Ranges()}}})
	}
}
