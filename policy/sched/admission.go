package sched

import (
	"fmt"

	"gridiron/policy/requisition"
	"gridiron/policy/site"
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
func runCaps(b *site.Bounds, queue string, user *pb.User) (caps []runCap) {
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
func (s *search) capped(b *site.Bounds, queue string) objection {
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

// unadmitted holds a job that has no requisition, and so was let into no queue, to what this one would ask of any.
func (r *Request) unadmitted(a *site.Admission, o outlook) objection {
	if a == nil || r.spec.Requisition != nil || r.user == nil {
		return objection{}
	}
	amounts := requisition.Amounts{requisition.Procct: uint64(FewestSlots(r.spec))}
	if limit := r.TimeLimit(); limit > 0 {
		amounts[requisition.Walltime] = uint64(limit.Seconds())
	}
	if memory, asked := r.hard.find("h_vmem"); asked {
		amounts[requisition.Memory] = uint64(min(memory.Number*float64(amounts[requisition.Procct]), 1<<62))
	}
	for _, least := range a.Least {
		amounts[least.Name] += 0 // a queue for long or large jobs takes only those that say they are
	}
	switch outside := amounts.Within(a.Least, a.Most); {
	case a.RouteOnly:
		return objection{pb.Obstacle_KIND_QUEUE, "it takes only jobs that a routing queue sends"}
	case !a.Users.Admits("", r.user.Name) || !a.AdmitsGroup(r.user, r.user.Group) || a.Hosts.Enforced:
		return objection{pb.Obstacle_KIND_ACCESS, "its access lists keep the job out"}
	case a.Bars(r.spec) != "":
		return objection{pb.Obstacle_KIND_QUEUE, "it takes no jobs of the type " + a.Bars(r.spec)}
	case outside != nil:
		return objection{pb.Obstacle_KIND_RESOURCE, "there a job's " + outside.Error()}
	case !a.Enabled && !o.ideal:
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "it accepts no new jobs"}
	}
	return objection{}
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
