package control

import (
	"slices"
	"strings"

	"gridiron/proto/pb"
)

func (o *order) wordQueue(r *report, caller *pb.Caller, outcome *pb.QueueOutcome) {
	switch {
	case outcome.Result == pb.QueueOutcome_RESULT_NO_SUCH_QUEUE:
		r.refuse(1, `invalid queue "%s"`, outcome.Instance)
	case outcome.Result == pb.QueueOutcome_RESULT_DENIED:
		r.refuse(1, `%s - you have no permission to modify queue "%s"`, caller.User.Name, outcome.Instance)
	case o.onQueues == pb.ControlQueuesRequest_ACTION_RESCHEDULE:
		// Its jobs have their own lines.
	case o.force:
		r.say(`%s@%s forced state change of "%s" (%s)`, caller.User.Name, caller.Host, outcome.Instance, o.state)
	case outcome.Result == pb.QueueOutcome_RESULT_UNCHANGED:
		r.say(`Queue instance "%s" is already in the specified state: %s`, outcome.Instance, o.state)
	default:
		r.say(`%s@%s changed state of "%s" (%s)`, caller.User.Name, caller.Host, outcome.Instance, o.state)
	}
}

func (o *order) wordJobs(r *report, caller *pb.Caller, outcomes []*pb.Outcome) {
	acted := slices.ContainsFunc(outcomes, func(outcome *pb.Outcome) bool { return outcome.Result == pb.Outcome_RESULT_DONE })
	for _, outcome := range outcomes {
		switch outcome.Result {
		case pb.Outcome_RESULT_DONE, pb.Outcome_RESULT_UNDER_WAY:
			o.wordDone(r, caller, outcome)
		case pb.Outcome_RESULT_UNCHANGED:
			o.wordUnchanged(r, caller, outcome, acted)
		case pb.Outcome_RESULT_NOT_RUNNING:
			for _, name := range subjects(outcome) {
				r.say("Modify operation can not be applied on %s in pending/hold state", name)
			}
		case pb.Outcome_RESULT_NOT_RERUNNABLE:
			r.refuse(1, "The %s is not restartable", subject(outcome))
		case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK:
			word, _ := o.named(outcome)
			r.refuse(1, `invalid queue or job "%s"`, word)
		case pb.Outcome_RESULT_NOT_OWNER, pb.Outcome_RESULT_NEEDS_OPERATOR, pb.Outcome_RESULT_NEEDS_MANAGER:
			r.refuse(1, `%s - you have no permission to modify job "%d"`, caller.User.Name, outcome.Job)
		default:
			r.unexpected(outcome)
		}
	}
}

func (o *order) wordDone(r *report, caller *pb.Caller, outcome *pb.Outcome) {
	user := caller.User.Name
	for _, name := range subjects(outcome) {
		switch {
		case o.onJobs == pb.ControlRequest_ACTION_CLEAR_ERROR:
			r.say("%s@%s cleared error state of %s", user, caller.Host, name)
		case o.onJobs == pb.ControlRequest_ACTION_RESCHEDULE && o.force:
			r.say("Forced rescheduling of %s on host %s", name, outcome.Host)
		case o.onJobs == pb.ControlRequest_ACTION_RESCHEDULE:
			r.say("Pushed rescheduling of %s on host %s", name, outcome.Host)
		case o.onJobs == pb.ControlRequest_ACTION_SUSPEND && o.force:
			r.say("%s - forced suspension of %s", user, name)
		case o.force:
			r.say("%s@%s forced unsuspension of %s", user, caller.Host, name)
		default:
			r.say("%s - %s %s", user, o.state, name)
		}
	}
}

func (o *order) wordUnchanged(r *report, caller *pb.Caller, outcome *pb.Outcome, othersChanged bool) {
	name := subject(outcome)
	switch o.onJobs {
	case pb.ControlRequest_ACTION_CLEAR_ERROR:
		// A pattern picks healthy jobs too, so this is a failure only if nothing was cleared.
		status := 1
		if othersChanged {
			status = 0
		}
		r.refuse(status, "J%s is not in error state", strings.TrimPrefix(name, "j"))
	case pb.ControlRequest_ACTION_RESCHEDULE:
		r.say("The %s is already ending. No rescheduling!", name)
	default:
		r.say("%s - %s is already %s", caller.User.Name, name, o.state)
	}
}
