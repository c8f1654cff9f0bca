package control

import (
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/proto/pb"
)

func (a *qmodAction) reportQueue(r *reporter, caller *pb.Caller, outcome *pb.QueueOutcome) {
	switch {
	case outcome.Result == pb.QueueOutcome_RESULT_NO_SUCH_QUEUE:
		r.failf(1, `invalid queue "%s"`, outcome.Instance)
	case outcome.Result == pb.QueueOutcome_RESULT_DENIED:
		r.failf(1, `%s - you have no permission to modify queue "%s"`, caller.User.Name, outcome.Instance)
	case a.onQueues == pb.ControlQueuesRequest_ACTION_RESCHEDULE:
		// The queue gets no line, since each of its jobs does.
	case a.force:
		r.printf(`%s@%s forced state change of "%s" (%s)`, caller.User.Name, caller.Host, outcome.Instance, a.state)
	case outcome.Result == pb.QueueOutcome_RESULT_UNCHANGED:
		r.printf(`Queue instance "%s" is already in the specified state: %s`, outcome.Instance, a.state)
	default:
		r.printf(`%s@%s changed state of "%s" (%s)`, caller.User.Name, caller.Host, outcome.Instance, a.state)
	}
}

func (a *qmodAction) reportJobs(r *reporter, caller *pb.Caller, outcomes []*pb.Outcome) {
	acted := slices.ContainsFunc(outcomes, func(outcome *pb.Outcome) bool { return outcome.Result == pb.Outcome_RESULT_DONE })
	for _, outcome := range outcomes {
		switch outcome.Result {
		case pb.Outcome_RESULT_DONE, pb.Outcome_RESULT_UNDER_WAY:
			a.reportDone(r, caller, outcome)
		case pb.Outcome_RESULT_UNCHANGED:
			a.reportUnchanged(r, caller, outcome, acted)
		case pb.Outcome_RESULT_NOT_RUNNING:
			for _, name := range subjects(outcome) {
				r.printf("Modify operation can not be applied on %s in pending/hold state", name)
			}
		case pb.Outcome_RESULT_NOT_RERUNNABLE:
			r.failf(1, "The %s is not restartable", subject(outcome))
		case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK:
			word, _ := a.operandOf(outcome)
			r.failf(1, `invalid queue or job "%s"`, word)
		case pb.Outcome_RESULT_NOT_OWNER, pb.Outcome_RESULT_NEEDS_OPERATOR, pb.Outcome_RESULT_NEEDS_MANAGER:
			r.failf(1, `%s - you have no permission to modify job "%d"`, caller.User.Name, outcome.Job)
		default:
			r.unexpected(outcome)
		}
	}
}

func (a *qmodAction) reportDone(r *reporter, caller *pb.Caller, outcome *pb.Outcome) {
	user := caller.User.Name
	for _, name := range subjects(outcome) {
		switch {
		case a.onJobs == pb.ControlRequest_ACTION_CLEAR_ERROR:
			r.printf("%s@%s cleared error state of %s", user, caller.Host, name)
		case a.onJobs == pb.ControlRequest_ACTION_RESCHEDULE && a.force:
			r.printf("Forced rescheduling of %s on host %s", name, outcome.Host)
		case a.onJobs == pb.ControlRequest_ACTION_RESCHEDULE:
			r.printf("Pushed rescheduling of %s on host %s", name, outcome.Host)
		case a.onJobs == pb.ControlRequest_ACTION_SUSPEND && a.force:
			r.printf("%s - forced suspension of %s", user, name)
		case a.force:
			r.printf("%s@%s forced unsuspension of %s", user, caller.Host, name)
		default:
			r.printf("%s - %s %s", user, a.state, name)
		}
	}
}

func (a *qmodAction) reportUnchanged(r *reporter, caller *pb.Caller, outcome *pb.Outcome, othersChanged bool) {
	name := subject(outcome)
	switch a.onJobs {
	case pb.ControlRequest_ACTION_CLEAR_ERROR:
		// A pattern picks healthy jobs too, so this is a failure only if nothing was cleared.
		r.failf(render.If(!othersChanged, 1), "J%s is not in error state", strings.TrimPrefix(name, "j"))
	case pb.ControlRequest_ACTION_RESCHEDULE:
		r.printf("The %s is already ending. No rescheduling!", name)
	default:
		r.printf("%s - %s is already %s", caller.User.Name, name, a.state)
	}
}
