package core

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/id"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Alter replaces a job's terms. It takes over the request's spec.
func (c *Core) Alter(caller Caller, request *pb.AlterRequest, enclosed Enclosures) (*pb.AlterResponse, error) {
	job := c.knownTo(c.Viewer(caller), id.Job(request.Job))
	if job == nil {
		return nil, noSuchJob(request.Job)
	}
	before := job.Spec()
	if err := c.checkAlteration(caller, job, request); err != nil {
		return nil, err
	}
	if err := c.checkPrivileges(caller, before, request.Spec); err != nil {
		return nil, err
	}
	if err := c.checkPredecessorsVisible(caller, before, request.Spec, enclosed.History); err != nil {
		return nil, err
	}
	if err := c.checkHistory(before, request.Spec, enclosed.History); err != nil {
		return nil, err
	}
	altered := applicant{
		Job: job, spec: request.Spec, tasks: job.Remaining(), unbounded: caller.Manager, afterGiven: request.AfterGiven, afterTasksGiven: request.AfterTasksGiven,
	}
	vetted, err := c.vet(altered, request.Check, enclosed.History)
	if err != nil || vetted.terms == nil {
		return &pb.AlterResponse{}, err
	}
	terms := vetted.terms
	if err := c.makeRoom(job, terms, enclosed); err != nil {
		return nil, err
	}
	if terms.Environment = c.keep(enclosed.Environment); terms.Environment == nil {
		terms.Environment = job.Environment
	}
	c.setTerms(job.ID, terms)
	if run := soleRun(job); run != nil && runTime(job.Outline) != runTime(before) {
		c.record(&pb.Record{Decision: &pb.Record_RunTimeChanged{RunTimeChanged: &pb.RunTimeChanged{Run: run.Id, RunTime: durationpb.New(runTime(job.Outline))}}})
		c.instruct(run)
	}
	c.bindOutcomes(job, before, vetted.failed)
	return &pb.AlterResponse{After: c.Live(terms.After), AfterTasks: c.Live(terms.AfterTasks), Never: vetted.never, Warnings: vetted.warnings}, nil
}

// soleRun gives the run that follows its job's requisition, or nil.
func soleRun(job *state.Job) *state.Run {
	if job.Array() || job.Outline.QueueRequest == nil {
		return nil
	}
	return job.Runs[1]
}

// noEnd is as long as a run can be given.
const noEnd = 60 * 365 * 24 * time.Hour

func runTime(spec *pb.JobSpec) time.Duration {
	for _, limit := range spec.Limits {
		if limit.Kind == pb.Limit_KIND_RUN_TIME {
			return time.Duration(min(limit.Value, uint64(noEnd.Seconds()))) * time.Second
		}
	}
	return noEnd
}

func (c *Core) checkAlteration(caller Caller, job *state.Job, request *pb.AlterRequest) error {
	before, after := job.Spec(), request.Spec
	switch {
	case !caller.controls(job):
		return denied("%q must be at least owner of job %d to change job attributes", caller.User.Name, job.ID)
	case job.LastEnding != nil:
		return refuse(pb.Problem_KIND_NOT_FOUND, pb.Problem_RULE_ENDED, "", "job %d has ended", job.ID)
	case request.Revision != job.Revision:
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "job %d has changed meanwhile", job.ID)
	case after.GetPriority() > before.Priority && !caller.Operator:
		return denied("%q must be operator to increase job priority", caller.User.Name)
	case after.GetCommand().GetKind() != before.Command.Kind || !proto.Equal(after.Session, before.Session) ||
		!slices.EqualFunc(after.Tasks, before.Tasks, func(a, b *pb.Range) bool { return proto.Equal(a, b) }):
		return invalid("the tasks of job %d, and the kind of job it is, cannot be changed", job.ID)
	case caller.Manager || caller.owns(job):
	case request.Environment != nil || !proto.Equal(after.Command, before.Command) || !proto.Equal(after.Files, before.Files):
		// An operator could otherwise run anything as anybody.
		return denied("only its owner or a manager may change what job %d runs or writes", job.ID)
	}
	if most := uint32(c.Site().Server.MaxConcurrency); most > 0 && after.TaskConcurrency != before.TaskConcurrency && (after.TaskConcurrency > most || after.TaskConcurrency == 0) {
		return tooManyAtOnce(most)
	}
	if err := c.checkDerivedKept(before, after); err != nil || before.QueueRequest == nil {
		return err
	}
	return c.checkRequisitionChange(caller, job, after)
}

func (c *Core) checkRequisitionChange(caller Caller, job *state.Job, spec *pb.JobSpec) error {
	if _, err := c.tidyRequisition(spec.QueueRequest); err != nil {
		return err
	}
	before, after := requisition.Of(job.Outline.QueueRequest), requisition.List(spec.QueueRequest.Resources)
	after = slices.Concat(after, after.Lacking(job.Outline.QueueRequest.Defaults))
	switch {
	case len(job.Runs) > 0 && spec.QueueRequest.Queue != job.Outline.QueueRequest.Queue:
		return refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_RUNNING, "", "job %d runs, so it stays in its queue", job.ID)
	case soleRun(job) == nil:
		return nil
	}
	for _, entry := range slices.Concat(after, before) {
		if name := entry.Name; name != requisition.Walltime && before.Value(name) != after.Value(name) {
			return refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_RUNNING, name, "job %d runs, so its %s cannot change", job.ID, name)
		}
	}
	if asked := after.Amount(requisition.Walltime); before.Value(requisition.Walltime) != after.Value(requisition.Walltime) &&
		(asked == 0 || float64(asked) > runTime(job.Outline).Seconds()) && !caller.Operator {
		return denied("%q must be operator to give a running job more time", caller.User.Name)
	}
	return nil
}
