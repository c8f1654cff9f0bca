package admission

import (
	"bytes"
	"cmp"
	"crypto/sha256"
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
	c.inputs, c.immediate = inputs, request.Immediate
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
	}
	if err := cmp.Or(checkWork(request.Spec, script), CheckHolds(request.Holds)); err != nil {
		return err
	}
	if caller.MayHold(request.Holds) != pb.Outcome_RESULT_DONE {
		return wire.Denied("%q must be operator or manager to set that hold", caller.User.Name)
	}
	return nil
}

// checkWork makes sure that a new job has something to run, and tasks to run it.
func checkWork(spec *pb.JobSpec, script Blob) error {
	if (spec.Command.GetKind() == pb.Command_KIND_SCRIPT) != (script.Digest != nil) {
		return wire.Invalid("job rejected: no script in your request")
	}
	if _, err := state.TasksOf(spec); err != nil {
		return wire.Invalid("job rejected: %v", err)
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

// Inputs are what a request needs besides its spec. They are prepared on other goroutines, so that a large one holds up nobody else.
type Inputs struct {
	Script, Environment Blob
	History             History
}

// Blob is a script or an encoded environment. The zero value is none.
type Blob struct {
	Content, Digest []byte
}

func ScriptBlob(script []byte) (Blob, error) {
	switch {
	case len(script) > wire.MaxScript:
		return Blob{}, wire.PastLimit("the script is larger than the limit of %d MiB", wire.MaxScript>>20)
	case len(script) == 0:
		return Blob{}, nil
	}
	return newBlob(script), nil
}

func EnvironmentBlob(environment *pb.Environment) (Blob, error) {
	if err := checkEnvironment(environment); err != nil {
		return Blob{}, err
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(environment)
	return newBlob(encoded), err
}

func newBlob(content []byte) Blob {
	digest := sha256.Sum256(content)
	return Blob{content, digest[:]}
}

func checkEnvironment(environment *pb.Environment) error {
	if proto.Size(environment) > wire.MaxEnvironment {
		return wire.PastLimit("the job's variables are larger than the limit of %d MiB", wire.MaxEnvironment>>20)
	}
	variables := slices.Clone(environment.GetExported())
	for _, binding := range slices.Concat(environment.GetDefaults(), environment.GetIdentity(), environment.GetPlaceholders()) {
		value := slices.Clone(binding.Otherwise)
		for _, part := range binding.Parts {
			value = append(value, part.Otherwise...)
		}
		variables = append(variables, &pb.Variable{Name: []byte(binding.Name), Value: value})
	}
	for _, v := range variables {
		if len(v.Name) == 0 || bytes.ContainsRune(v.Name, '=') {
			return wire.Invalid("%q is not the name of a variable", v.Name)
		}
		if refusal := checkWord(v.Name, []byte("="), v.Value); refusal != nil {
			return wire.Refuse(refusal.Kind, "variable %q %v", v.Name, refusal)
		}
	}
	return nil
}
