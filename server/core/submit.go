package core

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Blob is a script or an encoded environment. The zero value is none.
type Blob struct {
	content, digest []byte
}

// ScriptBlob checks and digests a script. It needs no Core, so a large one holds up nobody else.
func ScriptBlob(script []byte) (Blob, error) {
	switch {
	case len(script) > wire.MaxScript:
		return Blob{}, pastLimit("the script is larger than the limit of %d MiB", wire.MaxScript>>20)
	case len(script) == 0:
		return Blob{}, nil
	}
	return newBlob(script), nil
}

// EnvironmentBlob does the same for an environment.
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

func (c *Core) keep(blob Blob) []byte {
	if blob.digest != nil && !c.HasBlob(state.Digest(blob.digest)) {
		c.NoteBlob(state.Digest(blob.digest), len(blob.content))
		c.out.Blobs = append(c.out.Blobs, &pb.StoreEntry{Key: blob.digest, Value: blob.content})
	}
	return blob.digest
}

// Enclosures are what a request needs that is prepared away from the Core.
type Enclosures struct {
	Script, Environment Blob
	History             History
}

// Submit queues a job. It takes over the request's spec.
func (c *Core) Submit(caller Caller, request *pb.SubmitRequest, enclosed Enclosures) (*pb.SubmitResponse, error) {
	if number, repeated := c.Receipt(request.RequestId); repeated {
		c.out.repeated = append(c.out.repeated, number)
		return &pb.SubmitResponse{Job: uint64(number), Head: c.ClusterName()}, nil
	}
	if err := c.checkSubmission(caller, request, enclosed.Script); err != nil {
		return nil, err
	}
	if err := c.checkPredecessorsVisible(caller, nil, request.Spec, enclosed.History); err != nil {
		return nil, err
	}
	if err := c.checkHistory(nil, request.Spec, enclosed.History); err != nil {
		return nil, err
	}
	if err := c.checkPrivileges(caller, &pb.JobSpec{}, request.Spec); err != nil {
		return nil, err
	}
	newcomer := newApplicant(caller, request.Spec)
	if err := c.checkClusterRules(newcomer); err != nil {
		return nil, err
	}
	c.keepUser(caller.User.Name)
	if user := c.Site().Users[caller.User.Name]; user != nil && request.Spec.Project == "" {
		request.Spec.Project = user.DefaultProject
	}
	vetted, err := c.vet(newcomer, request.Check, enclosed.History)
	if err != nil || vetted.terms == nil {
		return &pb.SubmitResponse{}, err
	}
	if err := c.makeRoom(state.Blank(caller.User, caller.Host), vetted.terms, enclosed); err != nil {
		return nil, err
	}

	number := c.LastJob + 1
	vetted.terms.Environment = c.keep(enclosed.Environment)
	c.record(&pb.Record{Decision: &pb.Record_Submitted{Submitted: &pb.Submitted{
		Job: uint64(number), RequestId: request.RequestId, Owner: caller.User, Host: caller.Host,
		Script: c.keep(enclosed.Script), Definition: vetted.terms, Holds: request.Holds,
	}}})
	job := c.Job(number)
	c.bindOutcomes(job, nil, vetted.failed)
	response := &pb.SubmitResponse{Job: uint64(number), Head: c.ClusterName(), Never: vetted.never, Warnings: vetted.warnings}
	if request.Immediate {
		for c.Schedule(); c.unsettled && !job.Waiting.Empty(); {
			c.Schedule()
		}
		if !job.Waiting.Empty() {
			c.delete(job, job.Left(), &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Detail: "it could not start at once"}, false)
			response.Dropped = true
		}
	}
	return response, nil
}

func newApplicant(caller Caller, spec *pb.JobSpec) applicant {
	tasks, _ := state.TasksOf(spec) // checkSubmission refuses a bad list
	return applicant{Job: state.Blank(caller.User, caller.Host), spec: spec, tasks: tasks.Len()}
}

// checkSubmission applies the rules that hold for the request itself.
func (c *Core) checkSubmission(caller Caller, request *pb.SubmitRequest, script Blob) error {
	switch {
	case len(request.RequestId) != 16 || request.Spec == nil:
		return invalid("a submission needs a spec and a request id of 16 bytes")
	case !c.Site().SubmitHosts[caller.Host]:
		return denied("host %q is not a submit host", caller.Host)
	case !caller.trusted:
		return denied("root and system users submit only from admin hosts, and %q is not one", caller.Host)
	case request.Spec.Priority > 0 && !caller.Operator:
		return denied("positive submission priority requires operator privileges")
	case (request.Spec.Command.GetKind() == pb.Command_KIND_SCRIPT) != (script.digest != nil):
		return invalid("job rejected: no script in your request")
	}
	if _, err := state.TasksOf(request.Spec); err != nil {
		return invalid("job rejected: %v", err)
	}
	if err := checkHolds(request.Holds); err != nil {
		return err
	}
	if result := caller.mayHold(request.Holds); result != pb.Outcome_RESULT_DONE {
		return denied("%q must be operator or manager to set that hold", caller.User.Name)
	}
	return nil
}

// checkPrivileges guards the ways, apart from its priority, in which a job can be put ahead.
func (c *Core) checkPrivileges(caller Caller, before, after *pb.JobSpec) error {
	switch {
	case caller.Operator:
	case after.OverrideTickets > before.OverrideTickets:
		return denied("%q must be operator to give override tickets", caller.User.Name)
	case after.Deadline != nil && !proto.Equal(after.Deadline, before.Deadline) && !c.inSet(config.DeadlineUsers, caller.User):
		return denied("%q must be in the user set %q to give a deadline", caller.User.Name, config.DeadlineUsers)
	}
	return nil
}

type vetted struct {
	// terms is nil after a mere check.
	terms    *pb.JobDefinition
	never    []*pb.Obstacle
	warnings []string
	// failed is a dependency that can no longer come true.
	failed *pb.Dependency
}

// vet checks and tidies a spec for a job, which is blank but for its owner and host if it is new.
func (c *Core) vet(a applicant, check pb.Check, history History) (v vetted, err error) {
	job, spec := a.Job, a.spec
	if err := cmp.Or(checkSpec(spec), checkOwnTerms(job.Owner, spec)); err != nil {
		return vetted{}, err
	}
	if spec.QueueRequest != nil {
		if v.warnings, err = c.admit(a); err != nil {
			return vetted{}, err
		}
	}
	v.warnings = slices.Concat(v.warnings, c.replaceSynonyms(spec.Hard), c.replaceSynonyms(spec.Soft))
	if err := c.checkNames(job.Owner, spec); err != nil {
		return vetted{}, err
	}
	request, err := sched.NewRequest(c.Site(), job.Owner, spec)
	if err != nil {
		return vetted{}, invalid("%v", err)
	}
	if err := cmp.Or(c.admitWishes(a, request), c.checkWithinReservation(job.Owner, spec, request)); err != nil {
		return vetted{}, err
	}
	v.terms, v.never = &pb.JobDefinition{Spec: spec}, c.Cluster.Query(request).Never()
	warnings, err := c.resolveDependencies(a, v.terms)
	if v.warnings = append(v.warnings, warnings...); err != nil {
		return vetted{}, err
	}
	if v.failed, err = c.resolveOutcomes(job, v.terms, history); err != nil {
		return vetted{}, err
	}
	obstacles := v.never
	if check == pb.Check_CHECK_ONLY_NOW {
		obstacles = c.Cluster.Query(request).NotNow()
	}
	if check != pb.Check_CHECK_UNSPECIFIED && obstacles != nil {
		refusal := wire.Refuse(pb.Problem_KIND_UNSUITABLE, "no suitable queues")
		refusal.Obstacles = obstacles
		return vetted{}, refusal
	}
	if check == pb.Check_CHECK_ONLY || check == pb.Check_CHECK_ONLY_NOW {
		v.terms = nil
	}
	return v, nil
}
