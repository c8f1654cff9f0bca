// Package jobinfo derives facts from the status that the server reports, so that every listing agrees on them.
package jobinfo

import (
	"slices"

	"gridiron/client/render"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// HoldNames names each hold in a sentence.
var HoldNames = map[pb.Hold]string{pb.Hold_HOLD_USER: "a user hold", pb.Hold_HOLD_OPERATOR: "an operator hold", pb.Hold_HOLD_SYSTEM: "a system hold"}

// Held reports whether waiting tasks have a hold or wait for other jobs. Listings show both as held.
func Held(w *pb.WaitingTasks) bool { return len(w.Holds) > 0 || w.WaitsForJobs || w.WaitsForTasks }

// Suspended reports whether a run is suspended, for whatever reason.
func Suspended(run *pb.RunStatus) bool {
	return run.Suspended || run.QueueSuspended || run.ThresholdSuspended
}

func Slots(allocation *pb.Allocation) (slots uint32) {
	for _, share := range allocation.GetShares() {
		slots += share.Slots
	}
	return slots
}

// Predecessors lists, in order, the live jobs that a job waits for.
func Predecessors(j *pb.JobStatus) []uint64 { return related(j.After, j.Pending) }

// Successors lists, in order, the jobs that wait for a job.
func Successors(j *pb.JobStatus) []uint64 { return related(j.Before, j.Dependants) }

func related(jobs []uint64, dependencies []*pb.Dependency) []uint64 {
	return slices.Compact(slices.Sorted(slices.Values(append(render.Map(dependencies, (*pb.Dependency).GetJob), jobs...))))
}

// Stdout returns where standard output ends up, whether it is written there or delivered.
func Stdout(f *pb.Files) []*pb.HostPath { return destinations(f.GetOutput(), f.GetDeliverOutput()) }

func Stderr(f *pb.Files) []*pb.HostPath { return destinations(f.GetError(), f.GetDeliverError()) }

func destinations(direct []*pb.HostPath, delivered *pb.HostPath) []*pb.HostPath {
	return render.IfElse(delivered == nil, direct, []*pb.HostPath{delivered})
}

// Offers picks resources by name or shortcut. Without names it returns them all.
func Offers(offers []*pb.Offer, names []string) []*pb.Offer {
	return render.Filter(offers, func(o *pb.Offer) bool {
		return len(names) == 0 || slices.Contains(names, o.Name) || slices.Contains(names, o.Shortcut)
	})
}

// Tasks returns the tasks that a record is of: the one that ran, or those that were deleted while they waited.
func Tasks(record *pb.AccountingRecord) []*pb.Range {
	return render.IfElse(record.Unstarted != nil, record.Unstarted, []*pb.Range{taskset.Single(record.Task)})
}

// Place is a queue instance, or a part of a run that lies in one.
type Place interface {
	GetQueue() string
	GetHost() string
}

func Instance[P Place](p P) string { return p.GetQueue() + "@" + p.GetHost() }
