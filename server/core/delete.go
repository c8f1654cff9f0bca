package core

import (
	"maps"
	"slices"

	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/state"
)

func (c *Control) deleteSelection(caller auth.Caller, request *pb.ControlRequest, s selection) []*pb.Outcome {
	verdict, waiting := byRequest(caller, pb.Cause_CAUSE_DELETED, "deleted"), s.tasks.Intersect(s.job.Waiting)
	verdict.Detail, verdict.KillDelay = verdict.Detail+when(request.Remark != "", ": "+request.Remark), request.KillDelay
	// For anybody but an operator, a forced deletion is an ordinary one: tools pass -f as a matter of course.
	outcomes := c.delete(s.job, s.tasks, verdict, request.Force && caller.Operator)
	if !waiting.Empty() {
		outcomes = append(outcomes, s.outcome(pb.Outcome_RESULT_DONE, waiting)...)
	}
	return outcomes
}

// delete ends the tasks that wait and stops those that run. It gives the outcomes of the runs.
func (c *Control) delete(job *state.Job, tasks taskset.Set, verdict *pb.Verdict, force bool) (outcomes []*pb.Outcome) {
	c.deleteWaiting(job, tasks.Intersect(job.Waiting), verdict)
	for _, run := range runsOf(job, tasks) {
		outcomes = append(outcomes, runOutcome(run, c.deleteRun(run, verdict, force)))
	}
	return outcomes
}

func (c *Control) deleteRun(run *state.Run, verdict *pb.Verdict, force bool) pb.Outcome_Result {
	again := run.Verdict.GetCause() == pb.Cause_CAUSE_DELETED
	// Of two kill delays, a host keeps whichever ends first. A person's word gives up a silent host, where the server's own did not.
	stronger := verdict.KillDelay != nil || verdict.Requester != "" && run.Verdict.GetRequester() == ""
	if again && stronger && !run.Verdict.Unacknowledged || !again && !c.endsForGood(run) {
		c.runs.stop(run, verdict)
	}
	parts := len(run.Parts)
	for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
		switch {
		// A host that is in reach gets one chance to end the run properly.
		case force && (again || !c.State.Connected(host)):
			c.runs.lose(run, host, "the deletion was forced")
		case c.hosts.Unreachable(host) && c.hosts.silence.canDoWithout(run, host):
			c.runs.lose(run, host, "it was unreachable when the job was deleted")
		}
	}
	switch {
	case len(run.Parts) == 0 || force && len(run.Parts) < parts:
		return pb.Outcome_RESULT_DONE
	case again:
		return pb.Outcome_RESULT_UNCHANGED
	}
	return pb.Outcome_RESULT_UNDER_WAY
}

// endsForGood reports whether a run is ending already in a way that a deletion would add nothing to.
func (c *Control) endsForGood(run *state.Run) bool {
	_, scriptUnheard := run.Parts[run.First().Host]
	if run.Verdict == nil || scriptUnheard && !c.State.Connected(run.First().Host) {
		return false
	}
	return run.Verdict.Cause != pb.Cause_CAUSE_HOST_LOST && !run.Verdict.Unfit && dispositionOf(c.config(), run) == pb.Disposition_DISPOSITION_DONE
}
