package sched

import (
	"fmt"
	"slices"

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
		caps = append(caps, runCap{level{quota: "queue " + queue + " user " + user.Name}, b.MaxUserRuns, "max_user_run"})
	}
	return caps
}

func (c *Cluster) countRun(u usage, h Holding, sign float64) {
	if h.User == nil {
		return
	}
	caps := runCaps(&c.Site.Server.Bounds, "", h.User)
	if a := c.Site.Admissions[h.Allocation.Shares[0].Queue]; a != nil {
		caps = append(caps, runCaps(&a.Bounds, a.Queue, h.User)...)
	}
	for _, limit := range caps {
		u.change(account{limit.at, runningJobs}, sign)
	}
}

// capped objects where as many jobs run as may.
func (s *search) capped(b *config.Bounds, queue string) objection {
	if s.request.reserving || s.outlook.forced {
		return objection{}
	}
	for _, limit := range runCaps(b, queue, s.request.user) {
		if int(s.outlook.used(limit.at, runningJobs)) >= limit.most {
			return objection{pb.Obstacle_KIND_QUOTA, fmt.Sprintf("%s is %d, and that many jobs are running", limit.setting, limit.most)}
		}
	}
	return objection{}
}

// unadmitted holds a job to what a queue would ask of any. One with a requisition has met that in its own queue, and runs in no other.
func (c *Cluster) unadmitted(r *Request, instance *config.Instance, o outlook) objection {
	a, spec := instance.Admission, r.spec
	switch {
	case spec.QueueRequest != nil && !c.wanted(r.hard, instance): // such as a queue that it names for its script alone
		return notAskedFor
	case spec.QueueRequest != nil || r.user == nil || o.unscreened || a == nil && len(c.Site.Server.Most) == 0:
		return objection{}
	}
	if outside := r.Within(c.Site.Least(a), c.Site.Most(a)); outside != nil {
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
	case !a.Enabled && !o.ideal:
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "it accepts no new jobs"}
	}
	return objection{}
}

// QueuesFor lists the queues that a job could run in but for their admissions or, if there is none, those that it asks for.
func (c *Cluster) QueuesFor(r *Request) []string {
	var suiting, asked []string
	for _, instance := range c.Site.Instances {
		if slices.Contains(suiting, instance.Queue) {
			continue
		}
		if c.suits(r, instance, outlook{ideal: true, unscreened: true}) {
			suiting = append(suiting, instance.Queue)
		} else if !slices.Contains(asked, instance.Queue) && c.wanted(r.hard, instance) {
			asked = append(asked, instance.Queue)
		}
	}
	if suiting == nil {
		return asked
	}
	return suiting
}

// Force finds room for a job now, whatever its turn, on any hosts or only on those named.
func (c *Cluster) Force(r *Request, hosts []string) (Holding, []*pb.Obstacle) {
	o := c.outlookFor(r, r.duration(c.Site))
	o.forced, o.only = true, hosts
	h := c.holdingFor(r, c.fit(r, o, nil))
	if h.Allocation == nil {
		return h, c.obstacles(r, o)
	}
	c.assignDevices(r, h.Allocation)
	return h, nil
}
