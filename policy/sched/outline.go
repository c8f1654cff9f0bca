package sched

import "gridiron/proto/pb"

// These are three ever smaller parts of a spec.

// Outline is all that decides whether, when and where a job may start. This package reads no other field.
func Outline(s *pb.JobSpec) *pb.JobSpec {
	return &pb.JobSpec{
		Tasks: s.Tasks, TaskConcurrency: s.TaskConcurrency, NotBefore: s.NotBefore, Session: s.Session, Rerunnable: s.Rerunnable,
		Hard: s.Hard, Soft: s.Soft, MasterQueues: s.MasterQueues, Parallelism: s.Parallelism, QueueRequest: s.QueueRequest, Limits: s.Limits,
		Reservation: s.Reservation, Checkpointing: s.Checkpointing, CoreBinding: s.CoreBinding, SubmitHost: s.SubmitHost, CountedIn: s.CountedIn,
		Project: s.Project, Priority: s.Priority, Preference: s.Preference, Share: s.Share, OverrideTickets: s.OverrideTickets, Deadline: s.Deadline,
	}
}

// shapeOf gives the part that its placement and its turn depend on.
func shapeOf(spec *pb.JobSpec) *pb.JobSpec {
	asked := rankOf(spec)
	asked.Hard, asked.Soft, asked.MasterQueues, asked.Parallelism = spec.Hard, spec.Soft, spec.MasterQueues, spec.Parallelism
	asked.Session, asked.Reservation, asked.Checkpointing, asked.CoreBinding = spec.Session, spec.Reservation, spec.Checkpointing, spec.CoreBinding
	asked.SubmitHost, asked.CountedIn = spec.SubmitHost, spec.CountedIn
	if spec.QueueRequest != nil {
		asked.QueueRequest = &pb.QueueRequest{Queue: spec.QueueRequest.Queue}
	} else if asked.Rerunnable = spec.Rerunnable; len(spec.Tasks) > 0 {
		asked.Tasks = oneSlot // only that it is an array counts
	}
	return asked
}

// rankOf gives that for its turn alone.
func rankOf(spec *pb.JobSpec) *pb.JobSpec {
	return &pb.JobSpec{
		Project: spec.Project, Priority: spec.Priority, Share: spec.Share, OverrideTickets: spec.OverrideTickets, Deadline: spec.Deadline,
		Preference: spec.Preference,
	}
}
