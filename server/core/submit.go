package core

import (
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/site"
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
		if c.out.Blobs == nil {
			c.out.Blobs = map[state.Digest][]byte{}
		}
		c.out.Blobs[state.Digest(blob.digest)] = blob.content
	}
	return blob.digest
}

// Submit queues a job. It takes over the request's spec.
func (c *Core) Submit(caller Caller, request *pb.SubmitRequest, script, environment Blob) (*pb.SubmitResponse, error) {
	if number, repeated := c.Receipt(request.RequestId); repeated {
		return &pb.SubmitResponse{Job: uint64(number)}, nil
	}
	if err := c.checkSubmission(caller, request, script); err != nil {
		return nil, err
	}
	if err := c.checkPrivileges(caller, &pb.JobSpec{}, request.Spec); err != nil {
		return nil, err
	}
	if changes := site.AutoUser(c.Config, caller.User.Name, c.now()); c.Site().Settings.AutoUser && changes != nil {
		c.configured(changes)
	}
	if user := c.Site().Users[caller.User.Name]; user != nil && request.Spec.Project == "" {
		request.Spec.Project = user.DefaultProject
	}
	vetted, err := c.vet(&state.Job{Owner: caller.User}, request.Spec, request.Check)
	if err != nil || vetted.terms == nil {
		return &pb.SubmitResponse{}, err
	}

	number := c.LastJob + 1
	vetted.terms.Environment = c.keep(environment)
	c.record(&pb.Record{Decision: &pb.Record_Submitted{Submitted: &pb.Submitted{
		Job: uint64(number), RequestId: request.RequestId, Owner: caller.User, Host: caller.Host,
		Script: c.keep(script), Terms: vetted.terms, Holds: request.Holds,
	}}})
	response := &pb.SubmitResponse{Job: uint64(number), Never: vetted.never, Warnings: vetted.warnings}
	if request.Immediate {
		c.Schedule()
		if job := c.Job(number); !job.Waiting.Empty() {
			c.delete(job, job.Left, "it could not start at once", false)
			response.Dropped = true
		}
	}
	return response, nil
}

// checkSubmission applies the rules that hold for a new job alone.
func (c *Core) checkSubmission(caller Caller, request *pb.SubmitRequest, script Blob) error {
	s, user := c.Site(), caller.User
	switch owned := c.Owned[user.Name]; {
	case len(request.RequestId) != 16 || request.Spec == nil:
		return invalid("a submission needs a spec and a request id of 16 bytes")
	case !s.SubmitHosts[caller.Host]:
		return denied("host %q is not a submit host", caller.Host)
	case !caller.trusted:
		return denied("root and system users submit only from admin hosts, and %q is not one", caller.Host)
	case user.Uid < s.Settings.MinUID || user.Gid < s.Settings.MinGID:
		return denied("the uid or gid of %q is below min_uid %d or min_gid %d", user.Name, s.Settings.MinUID, s.Settings.MinGID)
	case !s.Settings.Access.AdmitsUser(user) || s.Settings.RequireUser && s.Users[user.Name] == nil:
		return denied("user %q has no access to this cluster", user.Name)
	case request.Spec.Priority > 0 && !caller.Operator:
		return denied("positive submission priority requires operator privileges")
	case (request.Spec.Command.GetKind() == pb.Command_KIND_SCRIPT) != (script.digest != nil):
		return invalid("job rejected: no script in your request")
	case s.Settings.MaxJobs > 0 && c.Jobs.Len() >= s.Settings.MaxJobs:
		return pastLimit("job rejected: only %d jobs are allowed per cluster (max_jobs)", s.Settings.MaxJobs)
	case s.Settings.MaxUserJobs > 0 && owned != nil && owned.Len() >= s.Settings.MaxUserJobs:
		return pastLimit("job rejected: only %d jobs are allowed per user (max_u_jobs)", s.Settings.MaxUserJobs)
	}
	tasks, err := state.TasksOf(request.Spec)
	if err != nil {
		return invalid("job rejected: %v", err)
	}
	if most := s.Settings.MaxArrayTasks; most > 0 && tasks.Len() > most {
		return pastLimit("job rejected: you tried to submit a job with more than %d tasks (max_aj_tasks)", most)
	}
	if err := checkHolds(request.Holds); err != nil {
		return err
	}
	if result := caller.mayHold(request.Holds); result != pb.Outcome_RESULT_DONE {
		return denied("%q must be operator or manager to set that hold", user.Name)
	}
	return nil
}

// Alter replaces a job's terms. It takes over the request's spec.
func (c *Core) Alter(caller Caller, request *pb.AlterRequest, environment Blob) (*pb.AlterResponse, error) {
	job := c.Job(id.Job(request.Job))
	if job == nil {
		return nil, noSuchJob(request.Job)
	}
	if err := checkAlteration(caller, job, request); err != nil {
		return nil, err
	}
	if err := c.checkPrivileges(caller, job.Spec, request.Spec); err != nil {
		return nil, err
	}
	vetted, err := c.vet(job, request.Spec, request.Check)
	if err != nil || vetted.terms == nil {
		return &pb.AlterResponse{}, err
	}
	terms := vetted.terms
	if terms.Environment = c.keep(environment); terms.Environment == nil {
		terms.Environment = job.Environment
	}
	c.backlog.Remove(job.ID)
	c.unsettled = true
	c.record(&pb.Record{Decision: &pb.Record_Altered{Altered: &pb.Altered{Job: request.Job, Terms: terms}}})
	return &pb.AlterResponse{After: c.Live(terms.After), AfterTasks: c.Live(terms.AfterTasks), Never: vetted.never, Warnings: vetted.warnings}, nil
}

func checkAlteration(caller Caller, job *state.Job, request *pb.AlterRequest) error {
	before, after := job.Spec, request.Spec
	switch {
	case !caller.controls(job):
		return denied("%q must be at least owner of job %d to change job attributes", caller.User.Name, job.ID)
	case request.Revision != job.Revision:
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "job %d has changed meanwhile", job.ID)
	case after.GetPriority() > before.Priority && !caller.Operator:
		return denied("%q must be operator to increase job priority", caller.User.Name)
	case after.GetCommand().GetKind() != before.Command.Kind || !proto.Equal(after.Session, before.Session) ||
		!slices.EqualFunc(after.Tasks, before.Tasks, func(a, b *pb.Range) bool { return proto.Equal(a, b) }):
		return invalid("the tasks of job %d, and the kind of job it is, cannot be changed", job.ID)
	case caller.Manager || caller.owns(job):
		return nil
	case request.Environment != nil || !proto.Equal(after.Command, before.Command) || !proto.Equal(after.Files, before.Files):
		// An operator could otherwise run anything as anybody.
		return denied("only its owner or a manager may change what job %d runs or writes", job.ID)
	}
	return nil
}

// checkPrivileges guards the ways, apart from its priority, in which a job can be put ahead.
func (c *Core) checkPrivileges(caller Caller, before, after *pb.JobSpec) error {
	switch {
	case caller.Operator:
	case after.OverrideTickets > before.OverrideTickets:
		return denied("%q must be operator to give override tickets", caller.User.Name)
	case after.Deadline != nil && !proto.Equal(after.Deadline, before.Deadline) && !c.inSet(site.DeadlineUsers, caller.User):
		return denied("%q must be in the user set %q to give a deadline", caller.User.Name, site.DeadlineUsers)
	}
	return nil
}

type vetted struct {
	// terms is nil after a mere check.
	terms    *pb.Terms
	never    []*pb.Obstacle
	warnings []string
}

// vet checks and tidies a spec for a job, which is blank but for its owner if it is new.
func (c *Core) vet(job *state.Job, spec *pb.JobSpec, check pb.Check) (vetted, error) {
	if err := checkSpec(spec); err != nil {
		return vetted{}, err
	}
	if err := c.checkNames(job.Owner, spec); err != nil {
		return vetted{}, err
	}
	request, err := sched.NewRequest(c.Site(), job.Owner, spec)
	if err != nil {
		return vetted{}, invalid("%v", err)
	}
	if err := c.checkWithinReservation(job.Owner, spec, request); err != nil {
		return vetted{}, err
	}
	v := vetted{terms: &pb.Terms{Spec: spec}, never: c.Cluster.Never(request)}
	if v.warnings, err = c.resolveDependencies(job, v.terms); err != nil {
		return vetted{}, err
	}
	obstacles := v.never
	if check == pb.Check_CHECK_ONLY_NOW {
		obstacles = c.Cluster.NotNow(request)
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
