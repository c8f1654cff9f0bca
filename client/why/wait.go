package why

import (
	"slices"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Wait is all that keeps a task from starting.
type Wait struct {
	Submitted time.Time
	Spec      *pb.JobSpec
	Slots     uint32

	// Error is set if the task is in the error state.
	Error *pb.TaskError
	Holds []pb.Hold
	Dependencies
	NotBefore time.Time

	// Never is set when no state of the cluster would remove the obstacles.
	Never     bool
	Obstacles []*pb.Obstacle
	Remedies  []string
	// Closed holds the queue instances that the obstacles call unavailable.
	Closed   []*pb.QueueStatus
	Estimate *pb.StartEstimate
}

// OfWaiting explains tasks that wait for the same reasons. Others holds those of the jobs that they wait for which have been fetched.
func OfWaiting(job *pb.JobStatus, tasks *pb.WaitingTasks, others []*pb.JobStatus) Finding {
	w := &Wait{Submitted: job.Submitted.AsTime(), Spec: job.Spec, Slots: job.Slots, Holds: tasks.Holds, Never: job.Never}
	if tasks.Failed {
		w.Error = errorOf(job, tasks)
	}
	if tasks.WaitsForJobs || tasks.WaitsForTasks {
		w.Dependencies = Dependencies{predecessors(job, others), job.Awaited}
	}
	if tasks.WaitsForTime {
		w.NotBefore = job.Spec.NotBefore.AsTime()
	}
	reason := explain.Ineligible(tasks, job.Never, slices.ContainsFunc(w.After, Predecessor.stuck))
	if reason == "" {
		reason, w.Obstacles, w.Estimate = explain.Obstacles(job.Obstacles), job.Obstacles, job.StartEstimate
	}
	if job.Never {
		w.Obstacles, w.Remedies = job.Obstacles, job.Remedies
	}
	return Finding{Reason: reason, Wait: w}
}

func errorOf(job *pb.JobStatus, tasks *pb.WaitingTasks) *pb.TaskError {
	for _, failure := range job.Errors {
		if taskset.Contains(tasks.Tasks, failure.Task) {
			return failure
		}
	}
	return &pb.TaskError{}
}
