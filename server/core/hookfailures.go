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

// hookFailures is what the server remembers of failed hooks. Only the queues' states outlast a restart.
type hookFailures struct {
	*Journal
	// hasBegun reports whether the command of any of a job's tasks has started.
	hasBegun func(*state.Job) bool
	streaks  map[config.InstanceName]streak
	// blamed has the culprits that have taken the blame, each with the tasks that wait in the error state for it.
	blamed map[id.Job]map[culprit]taskset.Set
}

// A culprit is the job whose hook has failed. The hooks before and after its command count separately. Once any task
// of an array has got through the earlier hooks, the array as a whole cannot be at fault, and the culprit is one task.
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

func newHookFailures(j *Journal, hasBegun func(*state.Job) bool) *hookFailures {
	h := &hookFailures{j, hasBegun, map[config.InstanceName]streak{}, map[id.Job]map[culprit]taskset.Set{}}
	for name, queue := range j.State.Cluster.Queues {
		if queue.Error != "" {
			h.streaks[name] = streak{{culprit: culprit{job: id.Job(queue.Suspect.GetJob())}, owner: queue.Suspect.GetOwner(), at: j.now()}}
		}
	}
	j.onJob = append(j.onJob, func(number id.Job) {
		if len(h.blamed) > 0 && j.State.Job(number) == nil {
			delete(h.blamed, number)
		}
	})
	return h
}

// hookFailed reports whether an administrator's hook failed, and not with a status that steers the job. A node's prologue closes no queue.
func hookFailed(verdict *pb.Verdict) bool {
	exempt := verdict.Step == pb.Step_STEP_OWN_PROLOGUE || verdict.Step == pb.Step_STEP_OWN_EPILOGUE || verdict.Step == pb.Step_STEP_NODE_PROLOGUE
	return !exempt && verdict.HookStatus != 0 && steered(verdict.HookStatus, pb.Disposition_DISPOSITION_UNSPECIFIED) == pb.Disposition_DISPOSITION_UNSPECIFIED
}

func (h *hookFailures) culpritOf(run *state.Run) culprit {
	step := run.Verdict.Step
	who := culprit{job: run.Job.ID, after: step == pb.Step_STEP_EPILOG || step == pb.Step_STEP_PARALLEL_STOP}
	if !who.after && run.Job.Array() && h.hasBegun(run.Job) {
		who.task = run.Task
	}
	return who
}

// judge closes or opens queue instances by how a run's hooks did, and gives what then becomes of its task.
func (h *hookFailures) judge(run *state.Run, disposition pb.Disposition) pb.Disposition {
	if !hookFailed(run.Verdict) {
		h.passed(run)
		return disposition
	}
	who := h.culpritOf(run)
	inError, blamed := h.blamed[who.job][who]
	if !blamed {
		h.closeInstance(run, who)
		if !h.blameJob(who) {
			h.spareOtherUsers(run.Job.Owner.Name)
			return disposition
		}
	}
	if disposition == pb.Disposition_DISPOSITION_REQUEUED {
		disposition, inError = pb.Disposition_DISPOSITION_PARKED, inError.Union(run.Job.All.Only(run.Task))
	}
	if h.blamed[who.job] == nil {
		h.blamed[who.job] = map[culprit]taskset.Set{}
	}
	h.blamed[who.job][who] = inError
	return disposition
}

func (h *hookFailures) closeInstance(run *state.Run, who culprit) {
	name, failure := sched.InstanceOf(run.First()), hookFailure{culprit: who, owner: run.Job.Owner.Name, at: h.now()}
	failures := h.streaks[name]
	if i := failures.index(who); i >= 0 {
		failures[i] = failure
	} else if !failures.broken() || failures[len(failures)-1].owner != failure.owner {
		h.streaks[name] = append(failures, failure)
	}
	queue := queueState(h.State, name)
	queue.Error = fmt.Sprintf("queue %s marked QERROR as result of job %d's failure at host %s: %s", name.Queue, who.job, name.Host, run.Verdict.Detail)
	h.followStreak(name, queue)
}

// blameJob lays the blame on a culprit that has failed on two hosts, and reports whether it did. A broken hook says nothing of the job.
func (h *hookFailures) blameJob(who culprit) bool {
	closed := h.instancesWhere(func(_ config.InstanceName, s streak) bool { return !s.broken() && s.counted().index(who) >= 0 })
	if !onSeveralHosts(closed) {
		return false
	}
	for _, name := range closed {
		failures := h.streaks[name]
		failures[failures.index(who)].excused = true
		h.followStreak(name, queueState(h.State, name))
	}
	return true
}

// spareOtherUsers opens to others what one user's jobs have closed on several hosts.
func (h *hookFailures) spareOtherUsers(owner string) {
	closed := h.instancesWhere(func(name config.InstanceName, _ streak) bool {
		return h.State.Cluster.Queues[name].GetSuspect().GetOwner() == owner
	})
	if !onSeveralHosts(closed) {
		return
	}
	for _, name := range closed {
		if queue := queueState(h.State, name); !queue.Suspect.OwnerOnly {
			queue.Suspect.OwnerOnly = true
			h.setQueueState(queue)
		}
	}
}

func (h *hookFailures) instancesWhere(passes func(config.InstanceName, streak) bool) []config.InstanceName {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(h.streaks)), func(name config.InstanceName) bool { return !passes(name, h.streaks[name]) })
	slices.SortFunc(names, func(a, b config.InstanceName) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Host, b.Host))
	})
	return names
}

func onSeveralHosts(instances []config.InstanceName) bool {
	return slices.ContainsFunc(instances, func(name config.InstanceName) bool { return name.Host != instances[0].Host })
}

// followStreak records whom an instance is closed to after its streak of failures: everybody, one user or nobody.
func (h *hookFailures) followStreak(name config.InstanceName, queue *pb.QueueState) {
	failures := h.streaks[name].counted()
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
	if !proto.Equal(queue, queueState(h.State, name)) {
		h.setQueueState(queue)
	}
}

// passed clears the failures that its instance had before a run began, since that run has got through the same hooks.
func (h *hookFailures) passed(run *state.Run) {
	if run.Verdict.Cause != pb.Cause_CAUSE_EXITED {
		return
	}
	h.commandBegan(run.Job)
	name := sched.InstanceOf(run.First())
	if failures := h.streaks[name]; len(failures) > 0 {
		h.streaks[name] = slices.DeleteFunc(failures, func(f hookFailure) bool { return f.at.Before(run.Dispatched.AsTime()) })
		h.followStreak(name, queueState(h.State, name))
	}
}

// commandBegan clears a job of the blame for the hooks before its command, since one of its tasks has got through them.
func (h *hookFailures) commandBegan(job *state.Job) { h.clearBlame(culprit{job: job.ID}) }

// errorCleared is for an administrator who clears an instance's error. The fault then lay with its hook, and not with the jobs.
func (h *hookFailures) errorCleared(name config.InstanceName) {
	for _, failure := range h.streaks[name] {
		h.clearBlame(failure.culprit)
	}
	delete(h.streaks, name)
}

// clearBlame lets the tasks try again that wait in the error state because a culprit took the blame.
func (h *hookFailures) clearBlame(who culprit) {
	inError, blamed := h.blamed[who.job][who]
	if !blamed {
		return
	}
	delete(h.blamed[who.job], who)
	job := h.State.Job(who.job)
	h.clearErrors(job, inError.Intersect(job.Failed))
}
