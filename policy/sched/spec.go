package sched

import (
	"slices"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// specPart names three nested parts of a job's spec.
type specPart uint8

const (
	// rankPart decides a job's turn.
	rankPart specPart = iota
	// shapePart also decides where the job fits.
	shapePart
	// schedPart also decides whether the job is ready, and how long it is kept.
	schedPart
)

// extract is the one list of the fields that scheduling reads. A test fails for a field of JobSpec that has not been classified.
func extract(from *pb.JobSpec, part specPart) *pb.JobSpec {
	to := &pb.JobSpec{
		Project: from.Project, Priority: from.Priority, Preference: from.Preference,
		Share: from.Share, OverrideTickets: from.OverrideTickets, Deadline: from.Deadline,
		Group: from.Group, Account: from.Account, Qos: from.Qos, Queue: from.Queue,
	}
	if part >= shapePart {
		to.Hard, to.Soft, to.MasterQueues, to.Parallelism = from.Hard, from.Soft, from.MasterQueues, from.Parallelism
		to.Session, to.Reservation, to.Checkpointing, to.CoreBinding = from.Session, from.Reservation, from.Checkpointing, from.CoreBinding
		to.SubmitHost, to.SingleQueue, to.HostReservation, to.MinRunTime = from.SubmitHost, from.SingleQueue, from.HostReservation, from.MinRunTime
		to.Rerunnable, to.Tasks, to.NumberedSlots = from.Rerunnable, from.Tasks, from.NumberedSlots
		to.MasterResources, to.SlaveResources, to.SlaveQueues = from.MasterResources, from.SlaveResources, from.SlaveQueues
		to.AllocationRule, to.MasterSlots, to.TasksStartTogether = from.AllocationRule, from.MasterSlots, from.TasksStartTogether
		to.Class, to.MemoryBinding, to.Reserve = from.Class, from.MemoryBinding, from.Reserve
	}
	if part >= schedPart {
		to.TaskConcurrency, to.NotBefore, to.ListedAfterEnd = from.TaskConcurrency, from.NotBefore, from.ListedAfterEnd
	}
	return to
}

// SchedSpec is all that decides whether, when and where a job may start. This package reads no other field.
//
//nolint:revive // callers hold whole specs too, so a plain Spec would mislead
func SchedSpec(spec *pb.JobSpec) *pb.JobSpec { return extract(spec, schedPart) }

// shapeOf drops the details that make no difference to a search, so that more jobs share a shape.
func shapeOf(spec *pb.JobSpec) *pb.JobSpec {
	shape := extract(spec, shapePart)
	if spec.SingleQueue {
		// The rest of these fields mattered only at the job's admission.
		shape.Hard, shape.Tasks = placed(spec), nil
	} else if len(spec.Tasks) > 0 && !spec.TasksStartTogether {
		shape.Tasks = oneSlot // only that the job is an array counts
	}
	return shape
}

// placed gives the part of a hard request that a search reads. Its resources begin with those of Request.hard, in their order.
func placed(spec *pb.JobSpec) *pb.ResourceRequest {
	exclusive := reslist.Of(spec).Where(func(entry *pb.Resource) bool { return entry.Name == reslist.ExclusiveUse })
	return &pb.ResourceRequest{Queues: spec.Hard.GetQueues(), Resources: slices.Concat(reslist.PerSlot(spec), exclusive)}
}
