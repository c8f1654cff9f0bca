package admission

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/reslist"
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
	if err := c.checkAlterable(caller, request); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkRunsKept(caller), c.checkVerifierKept(caller), checkPrivileges(s, caller, c.before, c.spec), c.checkPredecessors(caller)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Candidate) checkAlterable(caller auth.Caller, request *pb.AlterRequest) error {
	job, before, after := c.job, c.before, c.spec
	switch {
	case !caller.Controls(job):
		return wire.Denied("%q must be at least owner of job %d to change job attributes", caller.User.Name, job.ID)
	case job.LastRecord != nil:
		return wire.NotFound("job %d has ended", job.ID).Under(pb.Problem_RULE_ENDED, "")
	case request.Revision != job.Revision:
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "job %d has changed meanwhile", job.ID)
	case after.GetPriority() > before.Priority && !caller.Operator:
		return wire.Denied("%q must be operator to increase job priority", caller.User.Name)
	case after.GetCommand().GetKind() != before.Command.Kind || !proto.Equal(after.Session, before.Session) ||
		after.SingleQueue != before.SingleQueue || after.RunFollowsChanges != before.RunFollowsChanges ||
		!slices.EqualFunc(after.Tasks, before.Tasks, func(a, b *pb.Range) bool { return proto.Equal(a, b) }):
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
	return checkDerivedKept(before, after)
}

// checkDerivedKept refuses a change to what the server works out from a job's queue and keywords, since the next admission would undo it.
func checkDerivedKept(before, after *pb.JobSpec) error {
	if before.SingleQueue && !slices.Equal(before.Hard.GetQueues(), after.Hard.GetQueues()) ||
		hasLayout(before) && !proto.Equal(before.Parallelism, after.Parallelism) {
		return errDerived
	}
	had, has := reslist.Of(before).Where(reslist.IsPlain), reslist.Of(after).Where(reslist.IsPlain)
	if slices.ContainsFunc(keywordResources(after), func(name string) bool { return had.Value(name) != has.Value(name) }) {
		return errDerived
	}
	return nil
}

// keywordResources names the resources that a job asks of a queue instance through its keywords.
func keywordResources(spec *pb.JobSpec) (names []string) {
	for _, entry := range reslist.Of(spec).Where(func(entry *pb.Resource) bool { return entry.Spelling != nil }).PerSlot(1) {
		names = append(names, entry.Name)
	}
	return names
}

var errDerived = wire.Invalid("the job's queue, slots, run time and memory follow from its nodes, walltime and mem, so change those")

// FollowingRun gives the run that follows changes to its job's run time, or nil.
func FollowingRun(job *state.Job) *state.Run {
	if job.Array() || len(job.Runs) == 0 || !job.Spec().RunFollowsChanges {
		return nil
	}
	return job.Runs[1]
}

// checkRunsKept refuses what would take a job's runs from under it.
func (c *Candidate) checkRunsKept(caller auth.Caller) error {
	job := c.job
	if len(job.Runs) > 0 && c.spec.SingleQueue && c.spec.Queue != c.before.Queue {
		return wire.Invalid("job %d runs, so it stays in its queue", job.ID).Under(pb.Problem_RULE_RUNNING, "")
	}
	if FollowingRun(job) == nil {
		return nil
	}
	stated, err := respelled(c.state.Config(), reslist.Of(c.spec))
	if err != nil {
		return err
	}
	had := reslist.Of(c.before)
	before, after := had.Shown(), slices.Concat(stated, stated.Stated().Lacking(had.Defaults())).Shown()
	for _, entry := range slices.Concat(after, before) {
		if name := entry.Name; name != reslist.Walltime && before.Value(name) != after.Value(name) {
			return wire.Invalid("job %d runs, so its %s cannot change", job.ID, name).Under(pb.Problem_RULE_RUNNING, name)
		}
	}
	asked, allowed := after.Amount(reslist.Walltime), had.Limit(reslist.RunTime, 1)
	longer := asked == 0 || allowed > 0 && asked > allowed
	if longer && before.Value(reslist.Walltime) != after.Value(reslist.Walltime) && !caller.Operator {
		return wire.Denied("%q must be operator to give a running job more time", caller.User.Name)
	}
	return nil
}
