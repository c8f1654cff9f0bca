package state

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// This file keeps a run's deadline, which moves when its limit is changed or its clock stops.

// ClockStopped reports whether the run is suspended, and that time does not count.
func (r *Run) ClockStopped() bool { return r.Suspensions.GetSince() != nil }

// DeadlineAt is when the run's time is up if its clock runs from now on, or nil without a limit.
func (r *Run) DeadlineAt(now time.Time) *timestamppb.Timestamp {
	if r.Deadline == nil || !r.ClockStopped() {
		return r.Deadline
	}
	return timestamppb.New(r.Deadline.AsTime().Add(r.stoppedFor(now)))
}

func (r *Run) stoppedFor(now time.Time) time.Duration {
	return max(now.Sub(r.Suspensions.Since.AsTime()), 0)
}

func (s *State) runTimeChanged(run *Run, runTime *durationpb.Duration) {
	s.Cluster.Refund(run.ID)
	run.RunTime, run.Deadline = runTime, timestamppb.New(run.Dispatched.AsTime().Add(runTime.AsDuration()+run.Suspensions.GetPast().AsDuration()))
	s.charge(run)
	run.InForce = slices.DeleteFunc(slices.Clone(run.InForce), func(limit *pb.Limit) bool { return limit.Kind == pb.Limit_KIND_RUN_TIME && limit.Hard })
	run.InForce = append(run.InForce, &pb.Limit{Kind: pb.Limit_KIND_RUN_TIME, Name: reslist.Walltime, Hard: true, Value: uint64(runTime.Seconds)})
}

func (s *State) clockChanged(run *Run, stopped bool, at *timestamppb.Timestamp) {
	s.Cluster.Refund(run.ID)
	if past := run.Suspensions.GetPast(); stopped {
		run.Suspensions = &pb.Suspensions{Past: past, Since: at}
	} else if run.ClockStopped() {
		run.Deadline = run.DeadlineAt(at.AsTime())
		run.Suspensions = &pb.Suspensions{Past: durationpb.New(past.AsDuration() + run.stoppedFor(at.AsTime()))}
	}
	s.charge(run)
}
