package admission

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Alteration applies the rules for who may change what of a job. It takes over the request's spec.
func Alteration(s *state.State, caller auth.Caller, job *state.Job, request *pb.AlterRequest, inputs Inputs) (*Candidate, error) {
	c := &Candidate{
		state: s, reason: Altered, job: job, before: job.Spec(), spec: request.Spec, inputs: inputs,
		unbounded: caller.Manager, lookUp: request.AfterGiven, lookUpTasks: request.AfterTasksGiven,
	}
	if caller.Controls(job) && job.LastRecord != nil {
		return nil, wire.NotFound("job %d has ended", job.ID).Under(pb.Problem_RULE_ENDED, "")
	}
	return c, c.checkAlteration(caller, request)
}

func (c *Candidate) checkAlteration(caller auth.Caller, request *pb.AlterRequest) error {
	if err := c.checkAlterable(caller, request); err != nil {
		return err
	}
	// The rules below must see the request as it will be admitted, however it is written.
	asked, err := respelled(c.state.Config(), reslist.Of(c.spec))
	if err != nil {
		return err
	}
	return cmp.Or(c.checkRunsKept(caller, asked), c.checkVerifierKept(caller, asked), checkPrivileges(c.state, caller, c.before, c.spec), c.checkPredecessors(caller))
}

func (c *Candidate) checkAlterable(caller auth.Caller, request *pb.AlterRequest) error {
	job, before, after := c.job, c.before, c.spec
	switch {
	case !caller.Controls(job):
		return wire.Denied("%q must be at least owner of job %d to change job attributes", caller.User.Name, job.ID)
	case request.Revision != job.Revision:
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "job %d has changed meanwhile", job.ID)
	case after.GetPriority() > before.Priority && !caller.Operator:
		return wire.Denied("%q must be operator to increase job priority", caller.User.Name)
	case !proto.Equal(fixedPart(after), fixedPart(before)):
		return wire.Invalid("the tasks of job %d, and the kind of job it is, cannot be changed", job.ID)
	case caller.SeesInside(job):
	case request.Environment != nil || !proto.Equal(after.Command, before.Command) || !proto.Equal(after.Files, before.Files):
		// An operator could otherwise run anything as anybody.
		return wire.Denied("only its owner or a manager may change what job %d runs or writes", job.ID)
	}
	most := uint32(c.state.Config().Server.MaxSlotLimit)
	if most > 0 && after.TaskConcurrency != before.TaskConcurrency && (after.TaskConcurrency > most || after.TaskConcurrency == 0) {
		return tooManyAtOnce(most)
	}
	return checkDerivedKept(before, after, hasLayout(before), keywordResources(after))
}

// fixedPart gives the fields that say what kind of job it is.
func fixedPart(spec *pb.JobSpec) *pb.JobSpec {
	return &pb.JobSpec{
		Command: &pb.Command{Kind: spec.GetCommand().GetKind()}, Session: spec.GetSession(), Tasks: spec.GetTasks(), SingleQueue: spec.GetSingleQueue(),
		ClockStartsWithCommand: spec.GetClockStartsWithCommand(), HooksGetArguments: spec.GetHooksGetArguments(), NumberedSlots: spec.GetNumberedSlots(),
		GracefulKill: spec.GetGracefulKill(), ListedAfterEnd: spec.GetListedAfterEnd(), RunFollowsChanges: spec.GetRunFollowsChanges(),
		ClockStopsInSuspension: spec.GetClockStopsInSuspension(),
	}
}

// checkDerivedKept refuses a change to what the server works out from a job's queue and keywords, since the next admission would undo it.
// The parallelism is derived if laidOut is set, and so are the plain requests with the fixed names.
func checkDerivedKept(before, after *pb.JobSpec, laidOut bool, fixed []string) error {
	had, has := reslist.Of(before).Plain(), reslist.Of(after).Plain()
	if before.SingleQueue && !slices.Equal(before.Hard.GetQueues(), after.Hard.GetQueues()) || laidOut && !proto.Equal(before.Parallelism, after.Parallelism) ||
		slices.ContainsFunc(fixed, func(name string) bool { return had.Value(name) != has.Value(name) }) {
		return wire.Invalid("the job's queue, slots, run time and memory follow from its nodes, walltime and mem, so change those")
	}
	return nil
}

// keywordResources names the resources that a job asks of a queue instance through its keywords.
func keywordResources(spec *pb.JobSpec) (names []string) {
	for _, entry := range reslist.Of(spec).NotPlain().PerSlot(1) {
		names = append(names, entry.Name)
	}
	return names
}

// FollowingRun gives the run that follows changes to its job's run time, or nil.
func FollowingRun(job *state.Job) *state.Run {
	if job.Array() || len(job.Runs) == 0 || !job.Spec().RunFollowsChanges {
		return nil
	}
	return job.Runs[1]
}

// checkRunsKept refuses what would take a job's runs from under it.
func (c *Candidate) checkRunsKept(caller auth.Caller, asked reslist.List) error {
	job, run := c.job, FollowingRun(c.job)
	if len(job.Runs) > 0 && c.spec.SingleQueue && c.spec.Queue != c.before.Queue {
		return wire.Invalid("job %d runs, so it stays in its queue", job.ID).Under(pb.Problem_RULE_RUNNING, "")
	}
	if run == nil {
		return nil
	}
	had := reslist.Of(c.before)
	before := slices.Concat(had.Shown(), had.Plain())
	after := slices.Concat(slices.Concat(asked, asked.Stated().Lacking(had.Defaults())).Shown(), asked.Plain())
	for _, entry := range slices.Concat(after, before) {
		if name := entry.Name; name != reslist.Walltime && before.Value(name) != after.Value(name) {
			return wire.Invalid("job %d runs, so its %s cannot change", job.ID, name).Under(pb.Problem_RULE_RUNNING, name)
		}
	}
	if caller.Operator || before.Value(reslist.Walltime) == after.Value(reslist.Walltime) {
		return nil
	}
	// A run without a walltime may still have a limit, from an h_rt or from its queue.
	request, err := sched.NewRequest(c.state.Config(), job.Owner, c.before)
	if err != nil {
		return err
	}
	if run.RunTime == nil {
		had = run.Request() // with minwclimit, it may have less than its job asks for
	}
	seconds := after.Amount(reslist.Walltime)
	lifts := func(limit *pb.Limit) bool {
		return limit.Kind == pb.Limit_KIND_RUN_TIME && limit.Hard && seconds > limit.Value
	}
	if seconds == 0 || slices.ContainsFunc(request.Limits(had, run.Allocation, run.First().Host), lifts) {
		return wire.Denied("%q must be operator to give a running job more time", caller.User.Name)
	}
	return nil
}
