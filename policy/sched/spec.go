package sched

import "gridiron/proto/pb"

// specPart names three nested parts of a job's spec.
type specPart uint8

const (
	// rankPart decides a job's turn.
	rankPart specPart = iota
	// shapePart also decides where the job fits.
	shapePart
	// schedPart also decides whether the job is ready, and the limits of its runs.
	schedPart
)

// extract is the one list of the fields that scheduling reads. A test fails for a field of JobSpec that has not been classified.
func extract(from *pb.JobSpec, part specPart) *pb.JobSpec {
	to := &pb.JobSpec{
		Project: from.Project, Priority: from.Priority, Preference: from.Preference,
		Share: from.Share, OverrideTickets: from.OverrideTickets, Deadline: from.Deadline,
	}
	if part >= shapePart {
		to.Hard, to.Soft, to.MasterQueues, to.Parallelism = from.Hard, from.Soft, from.MasterQueues, from.Parallelism
		to.Session, to.Reservation, to.Checkpointing, to.CoreBinding = from.Session, from.Reservation, from.Checkpointing, from.CoreBinding
		to.SubmitHost, to.CountedIn, to.QueueRequest, to.Rerunnable, to.Tasks = from.SubmitHost, from.CountedIn, from.QueueRequest, from.Rerunnable, from.Tasks
	}
	if part >= schedPart {
		to.TaskConcurrency, to.NotBefore, to.Limits = from.TaskConcurrency, from.NotBefore, from.Limits
	}
	return to
}

// SchedSpec is all that decides whether, when and where a job may start. This package reads no other field.
func SchedSpec(spec *pb.JobSpec) *pb.JobSpec { return extract(spec, schedPart) }

// shapeOf drops the details that make no difference to a search, so that more jobs share a shape.
func shapeOf(spec *pb.JobSpec) *pb.JobSpec {
	shape := extract(spec, shapePart)
	if spec.QueueRequest != nil {
		shape.QueueRequest, shape.Rerunnable, shape.Tasks = &pb.QueueRequest{Queue: spec.QueueRequest.Queue}, nil, nil
	} else if len(spec.Tasks) > 0 {
		shape.Tasks = oneSlot // only that the job is an array counts
	}
	return shape
}
