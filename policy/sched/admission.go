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

// runCaps are counted as quotas are, so that a job which waits for one keeps no slots from others.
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
	caps := runCaps(&cfg.Server.Bounds, "", h.User)
	if a := cfg.Admissions[h.Allocation.Shares[0].Queue]; a != nil {
		caps = append(caps, runCaps(&a.Bounds, a.Queue, h.User)...)
	}
	for _, limit := range caps {
		u.change(account{limit.at, runningJobs}, sign)
	}
}

func belowClusterRunCaps(s *search) objection { return capped(s, &s.cluster.Config.Server.Bounds, "") }

func belowQueueRunCaps(s *search, at location) objection {
	if a := at.instance.Admission; a != nil {
		return capped(s, &a.Bounds, a.Queue)
	}
	return objection{}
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

// queueAdmitsJob holds a job to what a queue would ask of any. One with a requisition has met that in its own queue, and runs in no other.
func queueAdmitsJob(s *search, at location) objection {
	cfg, r, a, spec := s.cluster.Config, s.request, at.instance.Admission, s.request.spec
	switch {
	case spec.QueueRequest != nil && !r.hard.allows(cfg, at.instance): // such as a queue that it names for its script alone
		return notRequested
	case spec.QueueRequest != nil || r.user == nil || s.skipsAdmission || a == nil && len(cfg.Server.Most) == 0:
		return objection{}
	}
	if outside := r.Within(cfg.Least(a), cfg.Most(a)); outside != nil {
		return objection{pb.Obstacle_KIND_RESOURCE, "there a job's " + outside.Error()}
	}
	switch {
	case a == nil:
	case a.RouteOnly:
		return objection{pb.Obstacle_KIND_QUEUE, "it takes only jobs that a routing queue sends"}
	case !a.Users.Admits(spec.SubmitHost, r.user.Name) || !a.AdmitsGroup(spec.SubmitHost, r.user, r.user.Group) || !a.Hosts.AdmitsHost(spec.SubmitHost):
		return objection{pb.Obstacle_KIND_ACCESS, "its access lists keep the job out"}
	case a.Bars(spec) != "":
		return objection{pb.Obstacle_KIND_QUEUE, "it takes no jobs of the type " + a.Bars(spec)}
	case spec.CountedIn == a.Queue:
	case spec.CountedIn != "" && a.MaxTasks+a.MaxUserTasks > 0:
		return objection{pb.Obstacle_KIND_QUEUE, "it holds only so many jobs, and this one is counted in queue " + spec.CountedIn}
	case !a.Enabled && !s.ideal:
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "it accepts no new jobs"}
	}
	return objection{}
}
