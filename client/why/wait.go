package why

import (
	"slices"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Wait is all that keeps a task from starting.
type Wait struct {
	Submitted time.Time
	Spec      *pb.JobSpec
	Slots     uint32

	// Error is why it is in the error state, if it is.
	Error     *pb.TaskError
	Holds     []pb.Hold
	After     []Predecessor
	Awaited   uint32
	NotBefore time.Time

	// Never is set when no state of the cluster would remove the obstacles.
	Never     bool
	Obstacles []*pb.Obstacle
	Remedies  []string
	// Closed holds the queue instances that the obstacles call unavailable.
	Closed   []*pb.QueueStatus
	Estimate *pb.StartEstimate
}

// Predecessor is something that another job must do first.
type Predecessor struct {
	*pb.Dependency
	// TaskByTask means that each task waits for its counterpart.
	TaskByTask bool
	// Name and Reason tell how that job stands. They are empty if it was not looked at.
	Name   string
	Reason explain.Reason
}

// OfWaiting judges tasks that wait alike. Others holds the jobs that they wait for, as far as those are at hand.
func OfWaiting(job *pb.JobStatus, tasks *pb.WaitingTasks, others []*pb.JobStatus) Finding {
	w := &Wait{Submitted: job.Submitted.AsTime(), Spec: job.Spec, Slots: job.Slots, Holds: tasks.Holds, Never: job.Never}
	if tasks.Failed {
		w.Error = errorOf(job, tasks)
	}
	if tasks.WaitsForJobs || tasks.WaitsForTasks {
		w.After, w.Awaited = predecessors(job, others), job.Awaited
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

func predecessors(job *pb.JobStatus, others []*pb.JobStatus) (list []Predecessor) {
	for _, d := range job.Pending {
		list = append(list, Predecessor{Dependency: d})
	}
	for i, number := range slices.Concat(job.After, job.AfterTasks) {
		list = append(list, Predecessor{Dependency: &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Job: number}, TaskByTask: i >= len(job.After)})
	}
	for i, p := range list {
		if at := slices.IndexFunc(others, func(other *pb.JobStatus) bool { return other.Id == p.Job }); at >= 0 {
			list[i].Name, list[i].Reason = string(others[at].Name), standing(others[at], p.Task)
		}
	}
	return list
}

// standing is the reason of a job that another waits for. There, it matters more that some of it runs than that the rest waits.
func standing(job *pb.JobStatus, task *uint32) explain.Reason {
	groups := liveGroups(job, task, nil)
	switch running := slices.IndexFunc(groups, func(g Group) bool { return g.Run != nil }); {
	case len(groups) == 0:
		return ""
	case running >= 0 && groups[0].Reason != explain.Error:
		return groups[running].Reason
	}
	return groups[0].Reason
}

// stuck reports whether it cannot come true until somebody steps in. Where some of an array will do, the rest may still serve.
func (p Predecessor) stuck() bool { return p.Reason == explain.Error && p.Count == 0 && !p.TaskByTask }

// awaited lists the first jobs that a job waits for.
func awaited(job *pb.JobStatus, most int) (jobs []id.Job) {
	for _, p := range predecessors(job, nil) {
		if len(jobs) < most && !slices.Contains(jobs, id.Job(p.Job)) {
			jobs = append(jobs, id.Job(p.Job))
		}
	}
	return jobs
}
