package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// objection is why a job cannot use a queue instance. The zero value is none.
type objection struct {
	kind   pb.Obstacle_Kind
	reason string
}

var notAskedFor = objection{pb.Obstacle_KIND_QUEUE, "the job asks for other queues"}

// objection tests all that concerns one instance alone, apart from how much of it is free.
func (c *Cluster) objection(r *Request, environment *config.ParallelEnvironment, s spot, o outlook) objection {
	if reason := wrongType(r, environment, s.instance); reason != "" {
		return objection{pb.Obstacle_KIND_QUEUE, reason}
	}
	if objected := c.unadmitted(r, s.instance, o); objected != (objection{}) {
		return objected
	}
	if wanted := r.spec.Parallelism.GetProperties(); !s.host.Has(wanted) {
		return objection{pb.Obstacle_KIND_RESOURCE, "its host lacks the property " + strings.Join(wanted, " or ")}
	}
	if o.except[s.host.Name] || o.only != nil && !slices.ContainsFunc(o.only, func(name string) bool { return pattern.HostMatches(name, s.host.Name) }) {
		return objection{pb.Obstacle_KIND_QUEUE, "it is not on the hosts that were named"}
	}
	for _, access := range [...]*config.Access{&s.instance.Access, &s.host.Access, &c.Site.GlobalHost.Access} {
		if !access.AdmitsUser(r.user) {
			return objection{pb.Obstacle_KIND_ACCESS, "its user lists keep the job's owner out"}
		}
		if !access.AdmitsProject(r.spec.Project) {
			return objection{pb.Obstacle_KIND_ACCESS, "its project lists keep the job out"}
		}
	}
	return cmp.Or(c.lacking(r, s, o), c.unavailable(r, s, o))
}

func (c *Cluster) lacking(r *Request, s spot, o outlook) objection {
	for _, request := range r.hard.resources {
		seen := o
		if isConsumed(request) {
			seen.views = nil // what is left of it is a matter of room
		}
		if reason := c.unmet(request, s, seen); reason != "" {
			return objection{pb.Obstacle_KIND_RESOURCE, reason}
		}
	}
	for _, guard := range r.guards {
		if _, asked := r.hard.find(guard.Name); asked || guard.Requestable != resource.Forced {
			continue
		}
		if _, found := c.offer(guard, s, o); found {
			return objection{pb.Obstacle_KIND_RESOURCE, "it takes only jobs that ask for " + guard.Name}
		}
	}
	return objection{}
}

func (c *Cluster) unavailable(r *Request, s spot, o outlook) objection {
	if o.longest > 0 && queueLimit(s.instance) > o.longest {
		return objection{pb.Obstacle_KIND_RESERVED, "the job could run into an advance reservation there"}
	}
	if o.ideal {
		return objection{}
	}
	from := cmp.Or(o.from, c.Now)
	if reason := c.Closed(s.instance, from); reason != "" {
		return objection{pb.Obstacle_KIND_UNAVAILABLE, reason}
	}
	if unfit, aside := c.Hosts[s.host.Name].Unfit[r.user.GetName()]; aside {
		c.personal = true
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "its host is set aside for the job's owner: " + unfit.Reason}
	}
	if suspect := c.Queues[s.instance.InstanceName].GetSuspect(); suspect != nil && suspect.Owner == r.user.GetName() {
		c.personal = true
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "it is in the error state"}
	}
	if reason := c.Stopped(s.instance); reason != "" && !o.forced && !r.reserving {
		return objection{pb.Obstacle_KIND_UNAVAILABLE, reason}
	}
	if calendar, limit := s.instance.Calendar, r.TimeLimit(); calendar != nil && limit > 0 && !calendar.OpenThroughout(from, from.Add(limit)) {
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "its calendar closes it before the job's time limit is up"}
	}
	return objection{}
}

func wrongType(r *Request, environment *config.ParallelEnvironment, instance *config.Instance) string {
	switch {
	case environment != nil && !slices.Contains(instance.Environments, environment.Name):
		return fmt.Sprintf("its pe_list lacks %q", environment.Name)
	case r.spec.Checkpointing != nil && !slices.Contains(instance.Checkpoints, r.spec.Checkpointing.Environment):
		return fmt.Sprintf("its ckpt_list lacks %q", r.spec.Checkpointing.Environment)
	case r.spec.Session != nil && !instance.Interactive:
		return "it takes no interactive jobs"
	case r.spec.Session == nil && environment == nil && r.spec.Checkpointing == nil && !instance.Batch:
		return "it takes no serial batch jobs"
	}
	return ""
}

func (c *Cluster) picks(patterns []config.QueuePattern, instance *config.Instance) bool {
	return slices.ContainsFunc(patterns, func(p config.QueuePattern) bool { return c.Site.Picks(p, instance.InstanceName) })
}

// wanted reports whether the job's queue list lets it use the instance.
func (c *Cluster) wanted(w wish, instance *config.Instance) bool {
	return len(w.queues) == 0 || c.picks(w.queues, instance)
}

// misses counts the wishes that a spot does not meet.
func (c *Cluster) misses(w wish, s spot, o outlook) int {
	count := 0
	if !c.wanted(w, s.instance) {
		count++
	}
	for _, request := range w.resources {
		if c.unmet(request, s, o) != "" {
			count++
		}
	}
	return count
}

// Meets reports whether an instance, or without one a host, now has the queue names and resources that a request asks for.
func (c *Cluster) Meets(r *Request, host *config.Host, instance *config.Instance) bool {
	return (instance != nil || len(r.hard.queues) == 0) && c.misses(r.hard, spot{host, instance}, c.present()) == 0
}

// Suits reports whether some part of a job could ever run in an instance.
func (c *Cluster) Suits(r *Request, instance *config.Instance) bool {
	return c.suits(r, instance, outlook{ideal: true})
}

func (c *Cluster) suits(r *Request, instance *config.Instance, o outlook) bool {
	s := spot{c.Site.Hosts[instance.Host], instance}
	return (c.wanted(r.hard, instance) || c.picks(r.masters, instance)) &&
		slices.ContainsFunc(r.choices(), func(environment *config.ParallelEnvironment) bool {
			return c.objection(r, environment, s, o) == objection{}
		})
}

// choices lists the environments to try. A job that needs none has the one choice nil.
func (r *Request) choices() []*config.ParallelEnvironment {
	if r.environments == nil {
		return []*config.ParallelEnvironment{nil}
	}
	return r.environments
}
