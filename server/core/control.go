package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Control carries out what people ask for jobs and queues: qdel, qhold, qmod and their kin.
type Control struct {
	*Journal
	runs       *Runs
	hosts      *Hosts
	dispatcher *Dispatcher
}

const (
	lastSignal      = 64
	maxRemark       = 1024
	maxOwnKillDelay = 5 * time.Minute
)

// Jobs acts on the jobs that the request selects, each by itself.
func (c *Control) Jobs(caller auth.Caller, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	if err := cmp.Or(checkControl(caller, request), admission.CheckHolds(request.Holds)); err != nil {
		return nil, err
	}
	selections, err := selectJobs(c.State, caller, request)
	if err != nil {
		return nil, err
	}
	response := &pb.ControlResponse{Caller: caller.Caller, Head: c.State.ClusterName()}
	response.ForceDenied = request.Force && request.Action == pb.ControlRequest_ACTION_DELETE && c.forceOf(caller, request) == unforced
	for _, s := range selections {
		for _, outcome := range c.actOnJob(caller, request, s) {
			outcome.Selector = uint32(s.selector)
			response.Outcomes = append(response.Outcomes, outcome)
		}
	}
	return response, nil
}

func checkControl(caller auth.Caller, request *pb.ControlRequest) error {
	switch {
	case pb.ControlRequest_Action_name[int32(request.Action)] == "" || request.Action == pb.ControlRequest_ACTION_UNSPECIFIED:
		return wire.Invalid("an unknown action")
	case request.Action == pb.ControlRequest_ACTION_SIGNAL && (request.Signal == 0 || request.Signal > lastSignal):
		return wire.Invalid("%d is not a signal", request.Signal)
	case request.KillDelay.AsDuration() > maxOwnKillDelay && !caller.Operator:
		// An owner who could put off the kill at will would keep the slots past any time limit.
		return wire.PastLimit("only an operator may put off the kill for more than %s", maxOwnKillDelay)
	case len(request.Remark) > maxRemark:
		return wire.PastLimit("a remark may have at most %d bytes", maxRemark)
	}
	return nil
}

func (c *Control) actOnJob(caller auth.Caller, request *pb.ControlRequest, s selection) []*pb.Outcome {
	// An earlier selection may have ended the job, or forgotten it.
	if s.job == nil || c.State.Known(s.job.ID) == nil || !c.State.Listed(s.job) {
		return []*pb.Outcome{{Result: pb.Outcome_RESULT_NO_SUCH_JOB}}
	}
	s.tasks = s.tasks.Intersect(s.job.Unfinished())
	switch action := request.Action; {
	case !caller.Controls(s.job):
		return s.outcome(pb.Outcome_RESULT_NOT_OWNER, s.tasks)
	case s.job.Finished() && action == pb.ControlRequest_ACTION_DELETE && request.Force && caller.Operator:
		c.forget(s.job.ID)
		return s.outcome(pb.Outcome_RESULT_DONE, s.tasks)
	case s.job.Finished():
		return s.outcome(pb.Outcome_RESULT_ENDED, s.tasks)
	case s.tasks.Empty():
		return s.outcome(pb.Outcome_RESULT_NO_SUCH_TASK, s.tasks)
	case action == pb.ControlRequest_ACTION_DELETE:
		return c.deleteSelection(caller, request, s)
	case action == pb.ControlRequest_ACTION_START:
		return c.forceStart(caller, s, request.Hosts)
	case action == pb.ControlRequest_ACTION_HOLD, action == pb.ControlRequest_ACTION_RELEASE:
		return s.outcome(c.hold(caller, s, request.Holds, action == pb.ControlRequest_ACTION_HOLD), s.tasks)
	case action == pb.ControlRequest_ACTION_CLEAR_ERROR:
		failed := s.tasks.Intersect(s.job.Failed)
		if failed.Empty() {
			return s.outcome(pb.Outcome_RESULT_UNCHANGED, s.tasks)
		}
		c.clearErrors(s.job, failed)
		return s.outcome(pb.Outcome_RESULT_DONE, failed)
	}
	var outcomes []*pb.Outcome
	for _, run := range runsOf(s.job, s.tasks) {
		outcomes = append(outcomes, runOutcome(run, c.actOnRun(caller, request, run)))
	}
	if outcomes == nil {
		return s.outcome(pb.Outcome_RESULT_NOT_RUNNING, s.tasks)
	}
	return outcomes
}

func (c *Control) actOnRun(caller auth.Caller, request *pb.ControlRequest, run *state.Run) pb.Outcome_Result {
	switch {
	case request.Action == pb.ControlRequest_ACTION_RESCHEDULE:
		return c.reschedule(caller, run, request.Force)
	case request.Action != pb.ControlRequest_ACTION_SIGNAL:
		return c.suspend(caller, run, request.Action == pb.ControlRequest_ACTION_SUSPEND)
	case !c.State.Connected(run.First().Host):
		return pb.Outcome_RESULT_HOST_UNREACHABLE
	}
	// Only the first host sends the signal. The others must know that it is no crash when a launcher passes it on.
	for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
		c.send(host, &pb.Order{Run: run.Id, Signal: request.Signal})
	}
	return pb.Outcome_RESULT_DONE
}

// forceStart starts the first of the selected tasks that is ready.
func (c *Control) forceStart(caller auth.Caller, s selection, hosts []string) []*pb.Outcome {
	ready := c.dispatcher.Startable(s.job).Intersect(s.tasks)
	switch {
	case !caller.Operator:
		return s.outcome(pb.Outcome_RESULT_NEEDS_OPERATOR, s.tasks)
	case ready.Empty():
		return s.outcome(pb.Outcome_RESULT_NOT_READY, s.tasks)
	}
	holding, obstacles := c.State.Cluster.Query(c.runs.Request(s.job)).Force(hosts)
	if obstacles != nil {
		outcomes := s.outcome(pb.Outcome_RESULT_NO_ROOM, s.tasks)
		outcomes[0].Obstacles = obstacles
		return outcomes
	}
	c.runs.start(s.job, ready.First(), holding)
	c.runs.reviewSuspensions(hostsWithSubordinates(c.config(), holding.Allocation)...)
	return []*pb.Outcome{runOutcome(s.job.Runs[ready.First()], pb.Outcome_RESULT_DONE)}
}

func (c *Control) hold(caller auth.Caller, s selection, holds []pb.Hold, held bool) pb.Outcome_Result {
	changing := slices.DeleteFunc(slices.Clone(holds), func(hold pb.Hold) bool {
		if held {
			return s.tasks.Minus(s.job.Held[hold]).Empty()
		}
		return s.tasks.Intersect(s.job.Held[hold]).Empty()
	})
	if len(changing) == 0 {
		return pb.Outcome_RESULT_UNCHANGED
	}
	result := caller.MayHold(changing)
	if result == pb.Outcome_RESULT_DONE {
		c.record(&pb.Record{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{Job: uint64(s.job.ID), Tasks: s.tasks.Ranges(), Holds: changing, Held: held}}})
	}
	return result
}

func (c *Control) suspend(caller auth.Caller, run *state.Run, suspended bool) pb.Outcome_Result {
	if run.Suspended == suspended {
		return pb.Outcome_RESULT_UNCHANGED
	}
	change := &pb.SuspensionChanged{Run: run.Id, Suspended: suspended, ByOwner: suspended && !caller.Operator}
	c.record(&pb.Record{Decision: &pb.Record_SuspensionChanged{SuspensionChanged: change}})
	c.runs.reviewWithNeighbours(run)
	return pb.Outcome_RESULT_DONE
}

func (c *Control) reschedule(caller auth.Caller, run *state.Run, force bool) pb.Outcome_Result {
	switch {
	case run.Verdict != nil:
		return pb.Outcome_RESULT_UNCHANGED
	case run.Job.SchedSpec.Session != nil || !rerunnable(c.config(), run) && !force:
		return pb.Outcome_RESULT_NOT_RERUNNABLE
	}
	c.runs.stop(run, byRequest(caller, pb.Cause_CAUSE_RESCHEDULED, "rescheduled"))
	return pb.Outcome_RESULT_UNDER_WAY
}

// byRequest is the verdict on what a person ends.
func byRequest(caller auth.Caller, cause pb.Cause, verb string) *pb.Verdict {
	return &pb.Verdict{Cause: cause, Requester: caller.Address(), Detail: verb + " by " + caller.Address()}
}

func (c *Control) deleteSelection(caller auth.Caller, request *pb.ControlRequest, s selection) []*pb.Outcome {
	verdict, waiting := byRequest(caller, pb.Cause_CAUSE_DELETED, "deleted"), s.tasks.Intersect(s.job.Waiting)
	verdict.Detail, verdict.KillDelay = verdict.Detail+when(request.Remark != "", ": "+request.Remark), request.KillDelay
	verdict.CanceledStatus = c.config().Server.CanceledStatus
	outcomes := c.delete(s.job, s.tasks, verdict, c.forceOf(caller, request))
	if !waiting.Empty() {
		outcomes = append(outcomes, s.outcome(pb.Outcome_RESULT_DONE, waiting)...)
	}
	return outcomes
}

// force says which hosts a deletion does not wait for.
type force uint8

const (
	unforced force = iota
	// forcedIfAway gives up the hosts that have no link.
	forcedIfAway
	// forced also gives up a host that has been asked before.
	forced
)

// forceOf takes an owner's forced deletion for an ordinary one, unless the site says otherwise: tools pass -f as a matter of course.
func (c *Control) forceOf(caller auth.Caller, request *pb.ControlRequest) force {
	switch params := &c.config().Settings.ServerParams; {
	case request.Force && caller.Operator:
		return forced
	case request.Force && params.OwnersMayForce || params.AlwaysForce:
		return forcedIfAway
	}
	return unforced
}

// delete ends the tasks that wait and stops those that run. It gives the outcomes of the runs.
func (c *Control) delete(job *state.Job, tasks taskset.Set, verdict *pb.Verdict, force force) (outcomes []*pb.Outcome) {
	c.deleteWaiting(job, tasks.Intersect(job.Waiting), verdict)
	for _, run := range runsOf(job, tasks) {
		outcomes = append(outcomes, runOutcome(run, c.deleteRun(run, verdict, force)))
	}
	return outcomes
}

func (c *Control) deleteRun(run *state.Run, verdict *pb.Verdict, force force) pb.Outcome_Result {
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
		case force == forced && again, force != unforced && !c.State.Connected(host):
			c.runs.lose(run, host, "the deletion was forced")
		case c.hosts.Unreachable(host) && c.hosts.silence.canDoWithout(run, host):
			c.runs.lose(run, host, "it was unreachable when the job was deleted")
		}
	}
	switch {
	case len(run.Parts) == 0 || force != unforced && len(run.Parts) < parts:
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

// queueState gives a copy to change.
func queueState(s *state.State, name config.InstanceName) *pb.QueueState {
	queue := &pb.QueueState{Queue: name.Queue, Host: name.Host}
	proto.Merge(queue, s.Cluster.Queues[name])
	return queue
}
