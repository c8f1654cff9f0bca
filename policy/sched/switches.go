package sched

// Where a site has listed its switches, a job that may span hosts gets as few of them as will do.

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// mostSwitches is how many switches the job may lie on.
func (r *Request) mostSwitches() int {
	if asked, found := r.hard.find(config.Switches); found && asked.Definition == r.config.SwitchCount {
		return int(min(asked.Number, unlimited))
	}
	return unlimited
}

// onOneHost reports whether the job cannot span hosts in an environment, which may be nil.
func (r *Request) onOneHost(e *config.ParallelEnvironment) bool {
	_, hosts := r.widest()
	return hosts == 1 || e != nil && e.Rule.Kind == config.OneHost && r.spec.MasterSlots == 0
}

func (s *search) weighsSwitches() bool {
	return s.cluster.Config.Scheduler.Switches != nil && !s.request.onOneHost(s.environment)
}

// switchOf takes a host that is in no group to have a switch of its own.
func switchOf(host *config.Host) string { return cmp.Or(host.Switch, host.Name) }

// freeSwitch is a switch with the slots that the job could have there.
type freeSwitch struct {
	name  string
	slots int
}

// placeOnSwitches is place on the fewest switches that give the job as many slots as it can have.
func (s *search) placeOnSwitches(candidates []candidateHost) *pb.Allocation {
	anywhere := s.placeWithin(candidates, s.freeSwitches(candidates))
	if anywhere == nil {
		return nil
	}
	notes, most := s.notes, s.request.mostSwitches()
	s.notes = nil
	defer func() { s.notes = notes }()
	// Fewer switches are not worth a soft request, a host that must be started, or a scarce one.
	if found := s.fewestSwitches(noWorseThan(candidates, anywhere), most, Slots(anywhere)); found != nil {
		return found
	}
	switches := s.freeSwitches(candidates)
	found := s.placeWithin(candidates, switches[:min(most, len(switches))])
	if found == nil {
		notes.add(nil, objection{pb.Obstacle_KIND_SLOTS, fmt.Sprintf("the job needs %d slots with switches=%d, and can have at most %d on one switch",
			FewestSlots(s.request.spec), most, switches[0].slots)})
		return nil
	}
	return s.fewestSwitches(candidates, most, Slots(found))
}

// noWorseThan keeps the candidates that miss no more soft requests, and lie in no later tier, than the hosts of an allocation.
func noWorseThan(candidates []candidateHost, allocation *pb.Allocation) []candidateHost {
	used, last := map[string]bool{}, 0
	for _, share := range allocation.Shares {
		used[share.Host] = true
	}
	for i := range candidates {
		if used[candidates[i].host.Name] {
			last = i
		}
	}
	worst := candidates[last]
	for last+1 < len(candidates) && candidates[last+1].queues[0].misses == worst.queues[0].misses && candidates[last+1].keys[0] == worst.keys[0] {
		last++
	}
	return candidates[:last+1]
}

// fewestSwitches takes the emptiest switches. The last is the fullest that will do, which leaves room on the others for wider jobs.
func (s *search) fewestSwitches(candidates []candidateHost, most, slots int) *pb.Allocation {
	switches := s.freeSwitches(candidates)
	most = min(most, len(switches))
	enough := func(some []freeSwitch) bool { return Slots(s.placeWithin(candidates, some)) >= slots }
	last := sort.Search(most, func(i int) bool { return enough(switches[:i+1]) })
	if last == most {
		return nil
	}
	endingWith := func(i int) []freeSwitch { return append(slices.Clip(switches[:last]), switches[i]) }
	fuller := sort.Search(len(switches)-last-1, func(i int) bool { return !enough(endingWith(last + 1 + i)) })
	return s.placeWithin(candidates, endingWith(last+fuller))
}

// freeSwitches lists the candidates' switches, the emptiest first. Of equal ones, that with the best host comes last.
func (s *search) freeSwitches(candidates []candidateHost) (switches []freeSwitch) {
	least, most := s.request.slotsOnAHost(s.environment)
	index := map[string]int{}
	for i := range candidates {
		name := switchOf(candidates[i].host)
		if _, seen := index[name]; !seen {
			index[name], switches = len(switches), append(switches, freeSwitch{name: name})
		}
		if free := candidates[i].capacity().Free; free >= least {
			switches[index[name]].slots += min(free, most)
		}
	}
	slices.Reverse(switches)
	slices.SortStableFunc(switches, func(a, b freeSwitch) int { return b.slots - a.slots })
	return switches
}

func (s *search) placeWithin(candidates []candidateHost, switches []freeSwitch) *pb.Allocation {
	within := map[string]bool{}
	for _, next := range switches {
		within[next.name] = true
	}
	var some []candidateHost
	for _, candidate := range candidates {
		if within[switchOf(candidate.host)] {
			candidate.queues = slices.Clone(candidate.queues) // a quota may ration them
			some = append(some, candidate)
		}
	}
	s.cluster.Work += len(candidates) / hostSample
	return s.place(some)
}

// SwitchCount is how many switches an allocation lies on, or 0 if the site lists none.
func SwitchCount(cfg *config.Cluster, allocation *pb.Allocation) int {
	if cfg.Scheduler.Switches == nil {
		return 0
	}
	names := map[string]bool{}
	for _, share := range allocation.Shares {
		names[switchOf(cfg.Hosts[share.Host])] = true
	}
	return len(names)
}
