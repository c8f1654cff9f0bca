package admission

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Submission applies the rules that hold for the caller and for the cluster as a whole. It takes over the request's spec.
func Submission(s *state.State, caller auth.Caller, request *pb.SubmitRequest, inputs Inputs) (*Candidate, error) {
	if err := checkSubmitter(s, caller, request, inputs.Script); err != nil {
		return nil, err
	}
	c := newCandidate(s, caller, request.Spec)
	c.inputs = inputs
	return c, cmp.Or(c.checkPredecessors(caller), checkPrivileges(s, caller, nil, request.Spec), c.checkClusterRules())
}

func newCandidate(s *state.State, caller auth.Caller, spec *pb.JobSpec) *Candidate {
	tasks, _ := state.TasksOf(spec) // checkSubmitter refuses a bad list
	return &Candidate{state: s, job: state.NewJob(caller.User, caller.Host), spec: spec, tasks: tasks.Len()}
}

func checkSubmitter(s *state.State, caller auth.Caller, request *pb.SubmitRequest, script Blob) error {
	switch {
	case len(request.RequestId) != 16 || request.Spec == nil:
		return wire.Invalid("a submission needs a spec and a request id of 16 bytes")
	case !s.Config().SubmitHosts[caller.Host]:
		return wire.Denied("host %q is not a submit host", caller.Host)
	case !caller.Trusted:
		return wire.Denied("root and system users submit only from admin hosts, and %q is not one", caller.Host)
	case request.Spec.Priority > 0 && !caller.Operator:
		return wire.Denied("positive submission priority requires operator privileges")
	case (request.Spec.Command.GetKind() == pb.Command_KIND_SCRIPT) != (script.Digest != nil):
		return wire.Invalid("job rejected: no script in your request")
	}
	if _, err := state.TasksOf(request.Spec); err != nil {
		return wire.Invalid("job rejected: %v", err)
	}
	if err := CheckHolds(request.Holds); err != nil {
		return err
	}
	if caller.MayHold(request.Holds) != pb.Outcome_RESULT_DONE {
		return wire.Denied("%q must be operator or manager to set that hold", caller.User.Name)
	}
	return nil
}

// CheckHolds refuses a value that is no kind of hold.
func CheckHolds(holds []pb.Hold) error {
	if slices.ContainsFunc(holds, func(hold pb.Hold) bool { return hold < pb.Hold_HOLD_USER || hold > pb.Hold_HOLD_SYSTEM }) {
		return wire.Invalid("an unknown kind of hold")
	}
	return nil
}

// checkPrivileges guards the ways, apart from its priority, in which a job can be put ahead.
func checkPrivileges(s *state.State, caller auth.Caller, before, after *pb.JobSpec) error {
	switch {
	case caller.Operator:
	case after.OverrideTickets > before.GetOverrideTickets():
		return wire.Denied("%q must be operator to give override tickets", caller.User.Name)
	case after.Deadline != nil && !proto.Equal(after.Deadline, before.GetDeadline()) && !auth.InSet(s.Config(), config.DeadlineUsers, caller.User):
		return wire.Denied("%q must be in the user set %q to give a deadline", caller.User.Name, config.DeadlineUsers)
	}
	return nil
}
