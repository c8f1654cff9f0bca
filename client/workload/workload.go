// Package workload reads what a cluster has run as jobs to simulate, and sums up how they fared.
package workload

import (
	"slices"
	"strconv"
	"time"

	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

const timeLimit = "h_rt"

// Workload gathers jobs.
type Workload struct {
	jobs []simulate.Job
	// leftOut counts the records that tell too little to be replayed.
	leftOut int
}

// Jobs returns the jobs in the order of their submission.
func (w *Workload) Jobs() []simulate.Job {
	slices.SortStableFunc(w.jobs, func(a, b simulate.Job) int { return a.Submitted.Compare(b.Submitted) })
	return w.jobs
}

// Flatten keeps of each request what means something on simulate.Uniform: slots, time limit and priority.
func (w *Workload) Flatten() {
	for i, job := range w.jobs {
		flat := &pb.JobSpec{Priority: job.Spec.Priority, Hard: &pb.ResourceRequest{}}
		flat.Hard.Resources = slices.DeleteFunc(job.Spec.Hard.Resources, func(r *pb.Resource) bool { return r.Name != timeLimit })
		if asked := job.Spec.Parallelism; asked != nil {
			flat.Parallelism = parallel("mpi", asked.Slots[0].First)
		}
		w.jobs[i].Spec = flat
	}
}

const anyEnvironment = "*"

func parallel(environment string, slots uint32) *pb.Parallelism {
	return &pb.Parallelism{Environment: environment, Slots: []*pb.Range{{First: slots, Last: slots, Step: 1}}}
}

func limitedTo(limit time.Duration) *pb.ResourceRequest {
	return &pb.ResourceRequest{Resources: []*pb.Resource{{Name: timeLimit, Value: strconv.Itoa(int(limit.Seconds()))}}}
}
