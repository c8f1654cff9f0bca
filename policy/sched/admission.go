package sched

import (
	"fmt"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// runningJobs is the account in which a cap counts runs. No resource has a blank in its name.
const runningJobs = "running jobs"

// runCap is a bound on the runs in a queue or, with no queue, in the cluster.
type runCap struct {
	at      level
	most    int
	setting string
}

// runCaps are counted as quotas are, so that a job which waits for a cap keeps no slots from others.
func runCaps(b *config.Bounds, queue string, user *pb.User) (caps []runCap) {
	if b.MaxRuns > 0 {
		caps = append(caps, runCap{level{quota: "queue " + queue}, b.MaxRuns, "max_running"})
	}
	if b.MaxUserRuns > 0 {
		caps = append(caps, runCap{level{quota: "queue " + queue + " user " + user.GetName()}, b.MaxUserRuns, "max_user_run"})
	}
	return caps
}

func (u usage) countRun(cfg *config.Cluster, h Holding, sign float64) {
	if h.User == nil {
		return
	}
	queue := cfg.Queues[h.Allocation.Shares[0].Queue]
	caps := append(runCaps(&cfg.Server.Bounds, "", h.User), runCaps(&queue.Bounds, queue.Name, h.User)...)
	for _, limit := range caps {
		u.change(account{limit.at, runningJobs}, sign)
	}
}

func belowClusterRunCaps(s *search) objection { return capped(s, &s.cluster.Config.Server.Bounds, "") }

func belowQueueRunCaps(s *search, at location) objection {
	return capped(s, &at.instance.ClusterQueue.Bounds, at.instance.Queue)
}

// capped objects where as many jobs run as may.
func capped(s *search, b *config.Bounds, queue string) objection {
	if s.request.reserving || s.forced {
		return objection{}
	}
	for _, limit := range runCaps(b, queue, s.request.user) {
		if int(s.used(limit.at, runningJobs)) >= limit.most {
			return objection{pb.Obstacle_KIND_QUOTA, fmt.Sprintf("%s is %d, and that many jobs are running", limit.setting, limit.most)}
		}
	}
	return objection{}
}

// queueAdmitsJob holds a job to the rules of each queue that it would use. A job with single_queue has met them at its admission, and runs in no other.
func queueAdmitsJob(s *search, at location) objection {
	r, queue, spec := s.request, at.instance.ClusterQueue, s.request.spec
	switch {
	case spec.SingleQueue && spec.Queue != queue.Name: // such as a queue that the job names for its script alone
		return notRequested
	case spec.SingleQueue || queue.Unrestricted || r.user == nil || s.skipsAdmission:
		return objection{}
	}
	if outside := r.Within(queue.ResourcesMin, queue.ResourcesMax); outside != nil {
		return objection{pb.Obstacle_KIND_RESOURCE, "there a job's " + outside.Error()}
	}
	switch rule, words := queue.Rejects(r.user, spec.SubmitHost, spec); {
	case queue.RouteOnly:
		return objection{pb.Obstacle_KIND_QUEUE, "it takes only jobs that a routing queue sends"}
	case rule == pb.Problem_RULE_KIND_OF_JOB:
		return objection{pb.Obstacle_KIND_QUEUE, "it " + words}
	case words != "":
		return objection{pb.Obstacle_KIND_ACCESS, "its access lists keep the job out"}
	case spec.Queue == queue.Name:
	case spec.Queue != "" && queue.MaxTasks+queue.MaxUserTasks > 0:
		return objection{pb.Obstacle_KIND_QUEUE, "it holds only so many jobs, and this one is counted in queue " + spec.Queue}
	case !queue.Enabled && !s.ideal:
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "it accepts no new jobs"}
	}
	return objection{}
}
