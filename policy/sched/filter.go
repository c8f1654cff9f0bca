package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/calendar"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// objection is why a job cannot use a queue instance, or the cluster. The zero value is no objection.
type objection struct {
	kind   pb.Obstacle_Kind
	reason string
}

func (o objection) stands() bool { return o != objection{} }

func (o objection) Error() string { return o.reason }

func objectIf(applies bool, kind pb.Obstacle_Kind, reason string) objection {
	if !applies {
		return objection{}
	}
	return objection{kind, reason}
}

var (
	notRequested = objection{pb.Obstacle_KIND_QUEUE, "the job asks for other queues"}
	noFreeSlot   = objection{pb.Obstacle_KIND_SLOTS, "it has no free slot"}
)

// againstOwner marks an objection that another user's job would not meet.
func (s *search) againstOwner(o objection) objection {
	s.perUser = true
	return o
}

// filter tests all that concerns one instance alone, apart from how much of it is free.
func (s *search) filter(at location) objection {
	for _, filter := range queueFilters {
		if objected := filter(s, at); objected.stands() && !s.waived[objected] {
			return objected
		}
	}
	return objection{}
}

// whenLive skips a filter in the ideal scenario, since what it objects to can pass.
func whenLive(filter func(*search, location) objection) func(*search, location) objection {
	return func(s *search, at location) objection {
		if s.ideal {
			return objection{}
		}
		return filter(s, at)
	}
}

func endsWithinOwnReservation(s *search) objection {
	own := s.cluster.Reservations.ByID[s.request.reservation()]
	overruns := own != nil && s.cluster.Now.Add(s.request.TimeLimit()).After(own.End.AsTime())
	return objectIf(overruns, pb.Obstacle_KIND_RESERVED, "its advance reservation ends before its time limit would be up")
}

func clusterHasRoom(s *search) objection {
	global := s.roomOn(s.cluster.Config.GlobalHost)
	if global.withScript < FewestSlots(s.request.spec) {
		return s.notes.scarcity(s, "the cluster as a whole", global.scarce, location{})
	}
	s.limit = min(s.limit, global.withScript)
	return objection{}
}

func environmentAdmitsOwner(s *search) objection {
	if e := s.environment; e != nil && !e.Access.AllowsUser(s.request.user) {
		return objection{pb.Obstacle_KIND_ACCESS, fmt.Sprintf("the user lists of parallel environment %q keep the job's owner out", e.Name)}
	}
	return objection{}
}

func environmentHasRoom(s *search) objection {
	e := s.environment
	if e == nil {
		return objection{}
	}
	left, fewest := e.Slots-int(s.used(level{environment: e.Name}, config.Slots)), FewestSlots(s.request.spec)
	if left < fewest {
		return objection{pb.Obstacle_KIND_SLOTS,
			fmt.Sprintf("parallel environment %q has %d of its %d slots free, and the job needs %d", e.Name, max(left, 0), e.Slots, fewest)}
	}
	s.limit = min(s.limit, left)
	return objection{}
}

func queueIsRequested(s *search, at location) objection {
	if !s.request.takesSlaves(at.instance) && !s.request.takesScript(at.instance) {
		return notRequested
	}
	return objection{}
}

func queueTakesJobClass(s *search, at location) objection {
	switch class := s.request.spec.Class; {
	case s.request.user == nil || s.request.reserving || at.instance.TakesClass(class):
		return objection{}
	case class == "":
		return objection{pb.Obstacle_KIND_QUEUE, "its jc_list takes no job without a class"}
	default:
		return objection{pb.Obstacle_KIND_QUEUE, fmt.Sprintf("its jc_list lacks %q", class)}
	}
}

func queueTakesJobType(s *search, at location) objection {
	reason, spec := "", s.request.spec
	switch {
	case s.environment != nil && !slices.Contains(at.instance.Environments, s.environment.Name):
		reason = fmt.Sprintf("its pe_list lacks %q", s.environment.Name)
	case spec.Checkpointing != nil && !slices.Contains(at.instance.Checkpoints, spec.Checkpointing.Environment):
		reason = fmt.Sprintf("its ckpt_list lacks %q", spec.Checkpointing.Environment)
	case spec.Session != nil && !at.instance.Interactive:
		reason = "it takes no interactive jobs"
	case spec.Session == nil && s.environment == nil && spec.Checkpointing == nil && !at.instance.Batch:
		reason = "it takes no serial batch jobs"
	}
	return objectIf(reason != "", pb.Obstacle_KIND_QUEUE, reason)
}

func hostHasProperties(s *search, at location) objection {
	for _, wanted := range [...][]string{s.request.spec.Parallelism.GetProperties(), at.instance.ClusterQueue.Features} {
		if !at.host.HasProperties(wanted) {
			return objection{pb.Obstacle_KIND_RESOURCE, "its host lacks the property " + strings.Join(wanted, " or ")}
		}
	}
	return objection{}
}

func hostIsAllowed(s *search, at location) objection {
	named := s.only == nil || slices.ContainsFunc(s.only, func(name string) bool { return pattern.HostMatches(name, at.host.Name) })
	return objectIf(!named || s.except[at.host.Name], pb.Obstacle_KIND_QUEUE, "it is not on the hosts that were named")
}

func accessListsAdmit(s *search, at location) objection {
	for _, access := range [...]*config.Access{&at.instance.Access, &at.host.Access, &s.cluster.Config.GlobalHost.Access} {
		if !access.AllowsUser(s.request.user) {
			return objection{pb.Obstacle_KIND_ACCESS, "its user lists keep the job's owner out"}
		}
		if !access.AllowsProject(s.request.spec.Project) {
			return objection{pb.Obstacle_KIND_ACCESS, "its project lists keep the job out"}
		}
	}
	return objection{}
}

// lacks objects to a location that does not offer what a role asks for, or that forces a resource on it.
func (s *search) lacks(role *Request, at location) objection {
	for _, request := range role.hard.resources {
		sc := s.scenario
		if isConsumed(request) {
			sc = &scenario{cluster: s.cluster, ideal: s.ideal} // compare with the whole capacity: what is left is a matter of room
		}
		if reason := sc.unmet(request, at); reason != "" {
			return objection{pb.Obstacle_KIND_RESOURCE, reason}
		}
	}
	for _, guard := range role.guards {
		if _, asked := role.hard.find(guard.Name); asked || guard.Requestable != resource.Forced {
			continue
		}
		if _, found := s.offer(guard, at); found {
			return objection{pb.Obstacle_KIND_RESOURCE, "it takes only jobs that ask for " + guard.Name}
		}
	}
	return objection{}
}

func queueEndsJobInTime(s *search, at location) objection {
	return objectIf(s.longest > 0 && queueTimeLimit(at.instance) > s.longest, pb.Obstacle_KIND_RESERVED, "the job could run into an advance reservation there")
}

func queueIsOpen(s *search, at location) objection {
	reason := s.cluster.State(at.instance).closed(cmp.Or(s.from, s.cluster.Now), s.supposesUp(at.host.Name))
	return objectIf(reason != "", pb.Obstacle_KIND_UNAVAILABLE, reason)
}

// unheard stands for a host that has never reported.
var unheard = new(Condition)

func hostWorksForOwner(s *search, at location) objection {
	owner := s.request.user.GetName()
	if exclusion, excluded := cmp.Or(s.cluster.Hosts[at.host.Name], unheard).Excluded[owner]; excluded {
		return s.againstOwner(objection{pb.Obstacle_KIND_UNAVAILABLE, "its host is set aside for the job's owner: " + exclusion.Reason})
	}
	if suspect := s.cluster.Queues[at.instance.InstanceName].GetSuspect(); suspect != nil && suspect.Owner == owner {
		return s.againstOwner(objection{pb.Obstacle_KIND_UNAVAILABLE, "it is in the error state"})
	}
	return objection{}
}

func queueIsStarted(s *search, at location) objection {
	reason := s.cluster.State(at.instance).Stopped()
	return objectIf(reason != "" && !s.forced && !s.request.reserving, pb.Obstacle_KIND_UNAVAILABLE, reason)
}

func calendarStaysOpen(s *search, at location) objection {
	if at.instance.Calendar == nil {
		return objection{}
	}
	from, limit := cmp.Or(s.from, s.cluster.Now), s.request.timeLimitIn(at.instance)
	closes := limit > 0 && at.instance.Calendar.At(from) == calendar.Open && !at.instance.Calendar.OpenThroughout(from, from.Add(limit))
	return objectIf(closes, pb.Obstacle_KIND_UNAVAILABLE, "its calendar closes it before the job's time limit is up")
}

func picks(cfg *config.Cluster, patterns []config.QueuePattern, instance *config.Instance) bool {
	return slices.ContainsFunc(patterns, func(p config.QueuePattern) bool { return cfg.Matches(p, instance.InstanceName) })
}

// allows reports whether the list of queues lets a job use the instance.
func (w requirements) allows(cfg *config.Cluster, instance *config.Instance) bool {
	return len(w.queues) == 0 || picks(cfg, w.queues, instance)
}

// queueAdmitsJob holds a job to the rules of each queue that it would use. A job with single_queue has met them at its admission, and runs in no other.
func queueAdmitsJob(s *search, at location) objection {
	r, queue, spec := s.request, at.instance.ClusterQueue, s.request.spec
	switch {
	case spec.SingleQueue && !r.hard.allows(s.cluster.Config, at.instance): // such as a queue that the job names for its script alone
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
