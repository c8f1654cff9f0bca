package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Jobs takes jobs in and changes them. Package admission says whether it may.
type Jobs struct {
	*Journal
	control      *Control
	dispatcher   *Dispatcher
	runs         *Runs
	deliveries   *Deliveries
	dependencies *dependencies
	retention    *retention
}

// Submit queues a job, as the verification has left it. It takes over the request's spec.
func (j *Jobs) Submit(caller auth.Caller, request *pb.SubmitRequest, inputs admission.Inputs, verified admission.Verification) (*pb.SubmitResponse, error) {
	if receipt, repeated := j.State.Receipts.Find(request.RequestId); repeated {
		j.out.repeated = append(j.out.repeated, receipt.Job)
		return &pb.SubmitResponse{Job: uint64(receipt.Job), Head: j.State.ClusterName(), Dropped: receipt.Dropped}, nil
	}
	caller, err := verified.Rights(j.State, caller, request, inputs.Script)
	if err != nil {
		return nil, err
	}
	if !verified.Needed() { // otherwise the class came before the verifier
		if request, inputs, err = withClass(j.State, caller, request, inputs); err != nil {
			return nil, err
		}
	}
	candidate, err := admission.Submission(j.State, caller, request, inputs)
	if err != nil {
		return nil, err
	}
	j.keepUser(caller.User.Name)
	admitted, err := candidate.Admit(request.Check)
	if admitted == nil || err != nil {
		return &pb.SubmitResponse{}, err
	}

	number := j.State.LastJob + 1
	job := j.add(&pb.Submitted{Job: uint64(number), RequestId: request.RequestId, Owner: caller.User, Host: caller.Host, Holds: request.Holds}, admitted, inputs)
	return &pb.SubmitResponse{
		Job: uint64(number), Head: j.State.ClusterName(), Never: admitted.Never, Dropped: request.Immediate && !j.startAtOnce(job),
		Warnings: append(admitted.Warnings, j.deliveries.unknownHosts(request.Spec.Files, nil)...),
	}, nil
}

// add completes the record of a new job with what admission has made of it.
func (j *Jobs) add(submitted *pb.Submitted, admitted *admission.Admitted, inputs admission.Inputs) *state.Job {
	j.retention.makeRoom(submitted.Owner.Name, admitted.Growth)
	admitted.Definition.Environment = j.store(inputs.Environment)
	submitted.Script, submitted.Definition = j.store(inputs.Script), admitted.Definition
	submitted.Logged = admitted.Definition.Spec.SingleQueue || j.config().Server.LogsAllJobs
	j.record(&pb.Record{Decision: &pb.Record_Submitted{Submitted: submitted}})
	job := j.State.Job(id.Job(submitted.Job))
	j.dependencies.bind(job, nil, admitted.Failed)
	return job
}

// withClass also follows what the class has done to the job's script and variables.
func withClass(s *state.State, caller auth.Caller, request *pb.SubmitRequest, inputs admission.Inputs) (*pb.SubmitRequest, admission.Inputs, error) {
	filled, err := admission.WithClass(s, caller, request)
	if err != nil || filled == request {
		return request, inputs, err
	}
	if filled.Script == nil {
		inputs.Script = admission.Blob{}
	}
	if !proto.Equal(filled.Environment, request.Environment) {
		inputs.Environment, err = admission.EnvironmentBlob(filled.Environment)
	}
	return filled, inputs, err
}

// startAtOnce deletes a job unless all of it can start now, or as soon as the jobs that it has preempted have ended. It reports whether the job stays.
func (j *Jobs) startAtOnce(job *state.Job) bool {
	j.dispatcher.Schedule()
	for j.dispatcher.due && !job.Waiting.Empty() {
		j.dispatcher.Schedule()
	}
	if job.Waiting.Empty() || !job.Array() && j.dispatcher.Scheduler.Awaited(job.ID) != nil {
		return true
	}
	j.control.delete(job, job.Unfinished(), &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Dropped: true, Detail: "it could not start at once"}, unforced)
	return false
}

// keepUser applies enforce_user auto. Putting off an object's end is not logged, since any user can have that done.
func (j *Jobs) keepUser(name string) {
	switch changes := config.AutoUser(j.State.Objects, name, j.now()); {
	case changes == nil || !j.config().Settings.AutoUser:
	case changes[0].Old == nil:
		j.configure(changes)
	default:
		j.configureQuietly(changes)
	}
}

// store has a script or an environment written with the next commit, unless that content is there already, and gives its digest.
func (j *Jobs) store(blob admission.Blob) []byte {
	if blob.Digest == nil {
		return nil
	}
	missing := j.State.Blobs.Add(blob.Digest, len(blob.Content))
	if missing {
		j.out.Blobs = append(j.out.Blobs, &pb.StoreEntry{Key: blob.Digest, Value: blob.Content})
	}
	return blob.Digest
}

// Retract deletes a job that has been stored but not acknowledged, since a caller who has given up will submit it again.
// Held is the output of the job's commit, none of which has left yet. Retract takes the job's orders out of it, so that it never starts.
//
// It reports false, and leaves the job, if a repeat of the request has been given its number or another job has come to wait for it.
func (j *Jobs) Retract(number id.Job, held *Output) bool {
	job := j.State.Job(number)
	if job == nil || j.State.IsAwaited(number) || slices.Contains(held.repeated, number) || slices.Contains(j.out.repeated, number) {
		return false
	}
	for _, out := range []*Output{held, &j.out} {
		for host, orders := range out.Orders {
			out.Orders[host] = slices.DeleteFunc(orders, func(order *pb.Order) bool { return id.Job(order.Grant.GetJob()) == number })
		}
	}
	j.control.delete(job, job.Unfinished(), &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Unacknowledged: true, Detail: "its submit broke off before it was acknowledged"}, unforced)
	return true
}

// Alter replaces a job's definition. It takes over the request's spec.
func (j *Jobs) Alter(caller auth.Caller, request *pb.AlterRequest, inputs admission.Inputs) (*pb.AlterResponse, error) {
	job := caller.Viewer(j.State).Known(j.State, id.Job(request.Job))
	if job == nil {
		return nil, wire.NoSuchJob(request.Job)
	}
	err := admission.KeepClass(j.State, caller, job, request)
	if err == nil && request.Environment != nil && request.Spec.GetClass() != job.SchedSpec.Class {
		inputs.Environment, err = admission.EnvironmentBlob(request.Environment)
	}
	if err != nil {
		return nil, err
	}
	candidate, err := admission.Alteration(j.State, caller, job, request, inputs)
	if err != nil {
		return nil, err
	}
	admitted, err := candidate.Admit(request.Check)
	if admitted == nil || err != nil {
		return &pb.AlterResponse{}, err
	}

	before, definition := job.Spec(), admitted.Definition
	j.retention.makeRoom(job.Owner.Name, admitted.Growth)
	if inputs.Environment.Digest != nil {
		definition.Environment = j.store(inputs.Environment)
	}
	j.redefine(job, definition)
	if run := admission.FollowingRun(job); run != nil && runTime(request.Spec) != runTime(before) {
		j.runs.changeRunTime(run, runTime(request.Spec))
	}
	j.dependencies.bind(job, before, admitted.Failed)
	return &pb.AlterResponse{
		After: j.State.Live(definition.After), AfterTasks: j.State.Live(definition.AfterTasks), Never: admitted.Never,
		Warnings: append(admitted.Warnings, j.deliveries.unknownHosts(request.Spec.Files, before.Files)...),
	}, nil
}

// runTime gives the limit that a job's keywords set or, without one, as long as a run can be given.
func runTime(spec *pb.JobSpec) time.Duration {
	const longest = 60 * 365 * 24 * 3600
	return time.Duration(min(cmp.Or(reslist.Of(spec).Limit(reslist.RunTime, 1), longest), longest)) * time.Second
}
