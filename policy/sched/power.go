package sched

import (
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Power is what the site's programs have last done to a host.
func (c *Cluster) Power(host string) pb.Power { return c.HostStates[host].GetPower() }

// canWake reports whether a host is not up, but will be for a job that needs it.
func (c *Cluster) canWake(host string) bool {
	power := c.Power(host)
	return (power == pb.Power_POWER_OFF || power == pb.Power_POWER_STARTING) && c.Config.Hosts[host].PowerManaged
}

var powerReasons = map[pb.Power]string{
	pb.Power_POWER_OFF: "its host is powered off", pb.Power_POWER_STARTING: "its host is being started", pb.Power_POWER_FAILED: "its host did not come up when it was started",
}

// PowerPlan names the hosts to start, and those that have been idle for long enough to stop.
type PowerPlan struct {
	Start, Stop []string
	// Next is when the next idle host is due to stop, or zero.
	Next time.Time
}

// PlanPower finds the hosts that the waiting jobs need, by running a pass on a clone in which every host that can be started is up.
// Hosts that are up score best, and then those that are starting, so no host is started while another would do.
func (s *Scheduler) PlanPower() (plan PowerPlan) {
	c, anyOff := s.cluster, false
	for _, host := range c.Config.PowerHosts {
		anyOff = anyOff || c.Power(host.Name) == pb.Power_POWER_OFF
		due, idle := s.stopsAt(host)
		switch {
		case !idle:
		case !due.After(c.Now):
			plan.Stop = append(plan.Stop, host.Name)
		case plan.Next.IsZero() || due.Before(plan.Next):
			plan.Next = due
		}
	}
	c.Work += len(c.Config.PowerHosts)
	if !anyOff && plan.Stop == nil {
		return plan
	}
	needed := s.neededHosts()
	plan.Stop = slices.DeleteFunc(plan.Stop, func(host string) bool { return needed[host] || s.reservedOn(host) })
	plan.Start = slices.DeleteFunc(slices.Sorted(maps.Keys(needed)), func(host string) bool { return c.Power(host) != pb.Power_POWER_OFF })
	return plan
}

// stopsAt gives the time at which a host will have been idle for its power_idle_time. A closed host is left as it is, for whoever works on it.
func (s *Scheduler) stopsAt(host *config.Host) (due time.Time, idle bool) {
	c := s.cluster
	if c.Power(host.Name) != pb.Power_POWER_UNSPECIFIED || c.Runs.SlotsOn(host.Name) > 0 || host.Settings.PowerIdleTime == 0 || c.Closure(host) != nil {
		delete(s.idleSince, host.Name)
		return due, false
	}
	if since, known := s.idleSince[host.Name]; !known || since.After(c.Now) {
		s.idleSince[host.Name] = c.Now
	}
	return s.idleSince[host.Name].Add(host.Settings.PowerIdleTime), true
}

// forgetUnmanagedHosts keeps a host that returns to the power_hosts from counting as idle all the while.
func (s *Scheduler) forgetUnmanagedHosts() {
	maps.DeleteFunc(s.idleSince, func(name string, _ time.Time) bool {
		host := s.cluster.Config.Hosts[name]
		return host == nil || !host.PowerManaged
	})
}

// reservedOn reports whether an advance reservation holds slots on a host. Its jobs must find the host up.
func (s *Scheduler) reservedOn(host string) bool {
	for _, r := range s.cluster.Reservations.ByID {
		if SlotsOn(r.Allocation, host) > 0 {
			return true
		}
	}
	return false
}

// neededHosts are those on which a job would start now, and those that are up and kept for a job.
func (s *Scheduler) neededHosts() map[string]bool {
	needed := map[string]bool{}
	if s.Backlog.Len() == 0 {
		return needed
	}
	c, started, run := s.cluster.clone(), map[id.Job]int{}, firstEstimatedRun
	c.supposesPower, c.HostStates = true, maps.Clone(c.HostStates)
	ahead := s.cloneOn(c, func(job id.Job) int { return s.ready(job) - started[job] })
	for start := range ahead.Schedule() {
		for _, share := range start.Allocation.Shares {
			needed[share.Host] = true
			if c.Power(share.Host) == pb.Power_POWER_OFF {
				c.HostStates[share.Host] = &pb.HostState{Host: share.Host, Power: pb.Power_POWER_STARTING, Windows: c.HostStates[share.Host].Windows}
			}
		}
		run++
		c.Charge(run, start)
		started[start.Job]++
		if ahead.ready(start.Job) <= 0 {
			ahead.Backlog.Remove(start.Job)
		}
	}
	for _, r := range ahead.Outlook().reservations {
		for _, share := range r.allocation.Shares {
			if c.Power(share.Host) == pb.Power_POWER_UNSPECIFIED && r.scope == everything {
				needed[share.Host] = true
			}
		}
	}
	s.cluster.Work += c.Work + len(s.Backlog.classes) + len(c.Runs.holdings) + len(c.Config.Hosts)
	return needed
}
