package core

import (
	"maps"
	"slices"

	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// byRequest is the verdict on what a person ends.
func byRequest(caller Caller, cause pb.Cause, verb string) *pb.Verdict {
	requester := caller.User.Name + "@" + caller.Host
	return &pb.Verdict{Cause: cause, Requester: requester, Detail: verb + " by " + requester}
}

func (c *Core) deletePick(caller Caller, request *pb.ControlRequest, p pick) []*pb.Outcome {
	verdict, waiting := byRequest(caller, pb.Cause_CAUSE_DELETED, "deleted"), p.tasks.Intersect(p.job.Waiting)
	if request.Remark != "" {
		verdict.Detail += ": " + request.Remark
	}
	verdict.KillDelay = request.KillDelay
	// For anybody else, a forced deletion is an ordinary one: tools pass -f as a matter of course.
	outcomes := c.delete(p.job, p.tasks, verdict, request.Force && caller.Operator)
	if !waiting.Empty() {
		outcomes = append(outcomes, p.outcome(pb.Outcome_RESULT_DONE, waiting)...)
	}
	return outcomes
}

// withdraw ends tasks that wait.
func (c *Core) withdraw(job *state.Job, tasks taskset.Set, verdict *pb.Verdict) {
	if tasks.Empty() {
		return
	}
	effects := c.record(&pb.Record{Decision: &pb.Record_TasksDeleted{TasksDeleted: &pb.TasksDeleted{Job: uint64(job.ID), Tasks: tasks.Ranges(), Verdict: verdict}}})
	c.mailEnding(job, effects.Endings[0])
	c.announceEnding(job, tasks, effects.Endings[0])
}

// delete withdraws the tasks that wait and stops those that run, of which it gives the outcomes.
func (c *Core) delete(job *state.Job, tasks taskset.Set, verdict *pb.Verdict, force bool) []*pb.Outcome {
	c.withdraw(job, tasks.Intersect(job.Waiting), verdict)
	var outcomes []*pb.Outcome
	for _, run := range runsOf(job, tasks) {
		outcomes = append(outcomes, runOutcome(run, c.deleteRun(run, verdict, force)))
	}
	return outcomes
}

func (c *Core) deleteRun(run *state.Run, verdict *pb.Verdict, force bool) pb.Outcome_Result {
	result := pb.Outcome_RESULT_UNDER_WAY
	again := run.Verdict.GetCause() == pb.Cause_CAUSE_DELETED
	if again {
		result = pb.Outcome_RESULT_UNCHANGED
	}
	// Of two kill delays, a host keeps whichever ends first. A person's word gives up a silent host, where the server's own did not.
	stronger := verdict.KillDelay != nil || verdict.Requester != "" && run.Verdict.GetRequester() == ""
	if again && stronger && !run.Verdict.Unacknowledged || !again && !c.endsForGood(run) {
		c.stop(run, verdict)
	}
	parts := len(run.Parts)
	for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
		switch {
		// A host that is in reach gets one chance to end it properly.
		case force && (again || !c.connected(host)):
			c.lose(run, host, "the deletion was forced")
		case c.unreachable(host) && c.canDoWithout(run, host):
			c.lose(run, host, "it was unreachable when the job was deleted")
		}
	}
	if len(run.Parts) == 0 || force && len(run.Parts) < parts {
		return pb.Outcome_RESULT_DONE
	}
	return result
}

// endsForGood reports whether a run is ending already in a way that a deletion would add nothing to.
func (c *Core) endsForGood(run *state.Run) bool {
	_, scriptUnheard := run.Parts[run.First().Host]
	if run.Verdict == nil || scriptUnheard && !c.connected(run.First().Host) {
		return false
	}
	return run.Verdict.Cause != pb.Cause_CAUSE_HOST_LOST && !run.Verdict.Unfit && c.sequel(run) == pb.Disposition_DISPOSITION_DONE
}
