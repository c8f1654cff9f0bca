package core

import (
	"maps"
	"slices"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Failures gathers, from a job's accounting records in their order, the tasks whose last attempt was not a success.
type Failures struct {
	// Lost is the sequence number up to which the records cannot be relied on.
	Lost uint64

	// began says of each task that failed in a run whether its command had started.
	began     map[id.Task]bool
	succeeded []id.Task
	unstarted []*pb.Range
}

func (f *Failures) Add(record *pb.AccountingRecord) {
	task := id.Task(record.Task)
	if !record.Array {
		task = 1
	}
	switch {
	case record.Launch != "" || record.Disposition != pb.Disposition_DISPOSITION_DONE:
	case record.Unstarted != nil:
		f.unstarted = append(f.unstarted, record.Unstarted...)
		maps.DeleteFunc(f.began, func(task id.Task, _ bool) bool { return taskset.Contains(record.Unstarted, uint32(task)) })
	case explain.Succeeded(record.Verdict):
		delete(f.began, task)
		if f.unstarted != nil {
			f.succeeded = append(f.succeeded, task)
		}
	default:
		if f.began == nil {
			f.began = map[id.Task]bool{}
		}
		f.began[task] = record.Started != nil
	}
}

// among gives the failures among some of a job's tasks, and how many of them had begun.
func (f *Failures) among(all, some taskset.Set) (failed taskset.Set, ran uint32, err error) {
	failed, err = all.Select(f.unstarted)
	failed = failed.Minus(all.Only(f.succeeded...)).Union(all.Only(slices.Collect(maps.Keys(f.began))...)).Intersect(some)
	for task, began := range f.began {
		if began && failed.Has(task) {
			ran++
		}
	}
	return failed, ran, err
}

// Retriable finds a job that the caller may run again.
func (j *Jobs) Retriable(caller auth.Caller, number id.Job) (*state.Job, error) {
	viewer := caller.Viewer(j.State)
	switch job := viewer.Known(j.State, number); {
	case number == 0 || number > j.State.LastJob:
		return nil, wire.NoSuchJob(number)
	case job == nil:
		return nil, wire.NotFound("job %d cannot be retried: it has completed, was deleted before it ran, ended over a week ago, or is private to another user", number)
	case !caller.Controls(job):
		return nil, viewer.NotOwner(job)
	case job.SchedSpec.Session != nil:
		return nil, wire.Invalid("job %d is interactive", number)
	default:
		return job, nil
	}
}

// Retry makes a job's failed tasks, and those in the error state, wait again under the same number.
func (j *Jobs) Retry(caller auth.Caller, request *pb.RetryRequest, failures *Failures, history admission.History) (*pb.RetryResponse, error) {
	job, err := j.Retriable(caller, id.Job(request.Job))
	if err != nil {
		return nil, err
	}
	if job.LastRecord != nil && job.LastRecord.Sequence <= failures.Lost {
		return nil, wire.NotFound("job %d cannot be retried: the accounting has lost which of its tasks failed", job.ID)
	}
	picked := job.All
	if request.Task != nil {
		picked = job.All.Only(id.Task(*request.Task))
		if picked.Empty() || !job.Array() {
			return nil, wire.NotFound("job %d has no task %d", job.ID, *request.Task)
		}
	}
	tasks, ran, err := failures.among(job.All, picked.Minus(job.Unfinished()))
	if err != nil {
		return nil, wire.PastLimit("%v", err)
	}
	inError := job.Failed.Intersect(picked)
	response := &pb.RetryResponse{Tasks: tasks.Union(inError).Ranges(), Array: job.Array()}
	if !tasks.Empty() || !inError.Empty() && request.Hard != nil {
		admitted, err := admission.Retry(j.State, caller, job, request, tasks.Len(), history)
		if err != nil {
			return nil, err
		}
		// A job that has left only moves from one part of its owner's storage to the other.
		if job.LastRecord == nil {
			j.retention.makeRoom(job.Owner.Name, admitted.Growth)
		}
		j.record(&pb.Record{Decision: &pb.Record_Retried{Retried: &pb.Retried{Job: uint64(job.ID), Tasks: tasks.Ranges(), Ran: ran, Definition: admitted.Definition}}})
		if request.Hard != nil {
			response.Warnings = admitted.Warnings
		}
	}
	j.clearErrors(job, inError)
	return response, nil
}
