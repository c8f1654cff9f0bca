package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// namedPlaces is how many of an obstacle's places are given by name.
const namedPlaces = 5

// explain repeats a search that has failed, and keeps its objections.
func (s *search) explain(sc *scenario) []*pb.Obstacle {
	n := &notes{map[objection]*pb.Obstacle{}}
	s.notes, s.filtered = n, map[objection]bool{}
	defer func() { s.notes = nil }()
	if s.fit(sc) != nil {
		return nil
	}
	if len(n.obstacles) > 1 {
		delete(n.obstacles, notRequested) // the owner knows
	}
	if len(n.obstacles) == 0 {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_QUEUE, Reason: "no queue has an execution host"}}
	}
	var obstacles []*pb.Obstacle
	for _, o := range n.obstacles {
		slices.Sort(o.Places)
		places := slices.Compact(o.Places)
		o.Places, o.PlaceCount = places[:min(len(places), namedPlaces)], o.PlaceCount+uint32(len(places))
		obstacles = append(obstacles, o)
	}
	slices.SortFunc(obstacles, func(a, b *pb.Obstacle) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason))
	})
	return obstacles
}

// notes collects a search's objections where they arise. A nil *notes collects nothing.
type notes struct{ obstacles map[objection]*pb.Obstacle }

func (n *notes) obstacle(o objection) *pb.Obstacle {
	if n.obstacles[o] == nil {
		n.obstacles[o] = &pb.Obstacle{Kind: o.kind, Reason: o.reason}
	}
	return n.obstacles[o]
}

// add takes no instance for an objection that concerns the whole job.
func (n *notes) add(instance *config.Instance, o objection) {
	if n == nil {
		return
	}
	if obstacle := n.obstacle(o); instance != nil {
		obstacle.Places = append(obstacle.Places, instance.String())
	}
}

// addFullHosts covers the hosts without a free slot, which a search does not look at.
// It asks them for a reason that comes before the lack of slots: all of them or, where there are many, a sample.
func (n *notes) addFullHosts(s *search) {
	index := &s.cluster.index
	free, hosts, unasked, stride := index.usual().byName, index.all(), len(s.cluster.Config.Instances), 1
	for _, listed := range free {
		unasked -= len(listed.host.Instances)
	}
	if full := len(hosts) - len(free); full > quickBudget {
		stride = full / hostSample
	}
	for i := 0; i < len(hosts); i += stride {
		if _, seen := free[hosts[i].host.Name]; !seen {
			s.judgeHost(hosts[i].host)
			unasked -= len(hosts[i].host.Instances)
		}
	}
	if unasked > 0 {
		n.obstacle(noFreeSlot).PlaceCount = uint32(unasked)
	}
}

// whyFull says why an instance that passes the filters has no room.
func (n *notes) whyFull(s *search, scarce string, at location) objection {
	switch {
	case scarce == reslist.ExclusiveUse:
		return objection{pb.Obstacle_KIND_SLOTS, "its host is in use, and one of the two jobs must have it to itself"}
	case scarce == freeCoresToBind:
		return objection{pb.Obstacle_KIND_RESOURCE, "its host has too few free cores for the job's binding"}
	case s.request.reservation() != 0:
		return objection{pb.Obstacle_KIND_RESOURCE, "the job's advance reservation has too little of " + scarce + " left there"}
	case scarce != config.Slots:
		return n.scarcity(s, "it", scarce, at)
	case s.used(queueTier(at.instance).at, config.Slots) > float64(s.cluster.Runs.SlotsIn(at.instance.InstanceName)):
		return objection{pb.Obstacle_KIND_RESERVED, "its free slots are in an advance reservation before the job would end"}
	}
	return noFreeSlot
}

// scarcity objects that too little of a consumable is left at a location.
func (n *notes) scarcity(s *search, subject, name string, at location) objection {
	if n == nil {
		return objection{kind: pb.Obstacle_KIND_RESOURCE}
	}
	definition := s.cluster.Config.Resources[name]
	if name == config.HostMemory {
		return objection{pb.Obstacle_KIND_RESOURCE, memoryShortage(s, at.host)}
	} else if definition == nil {
		return objection{pb.Obstacle_KIND_RESOURCE, subject + " could never give that many slots"}
	}
	offer, _ := s.offer(definition, at)
	o := objection{pb.Obstacle_KIND_RESOURCE, fmt.Sprintf("%s has too little %s left (%s)", subject, name, offer)}
	if lost := s.cluster.LostGPUs(at.host); definition.IsGPU && lost != nil && !s.ideal {
		o.reason += ", and has lost " + counted(len(lost), "GPU")
	} else if s.idsLeft(cmp.Or(at.host, s.cluster.Config.GlobalHost), definition) < offer.Number {
		o.reason = fmt.Sprintf("%s has too little %s left that no other job has a part of", subject, name)
		if s.request.choosesIDs {
			o.reason = fmt.Sprintf("%s has too little %s left of the kind that the job asks for", subject, name)
		}
		return o
	}
	n.obstacle(o).Offer = offer.Message()
	return o
}

func memoryShortage(s *search, host *config.Host) string {
	memory, t := s.request.definition(config.HostMemory), s.hostTier(host)
	left, _ := t.left(memory, s.views)
	all, _ := t.left(memory, nil)
	if left == all {
		return "its host has too little memory for the job (" + memory.Type.Format(all) + ")"
	}
	return fmt.Sprintf("its host has too little memory left that no other job has asked for (%s of %s)", memory.Type.Format(max(left, 0)), memory.Type.Format(all))
}

// addOffer notes that an objection is a filter's. If that is because a location does not meet a request, it adds what is on offer.
func (n *notes) addOffer(s *search, o objection, at location) {
	if n == nil {
		return
	}
	s.filtered[o] = true
	for _, request := range s.request.hard.resources {
		if offer, found := s.offer(request.Definition, at); found && request.Name != config.Hostname && o.reason == s.unmet(request, at) {
			n.obstacle(o).Offer = offer.Message()
		}
	}
}

// objection is to a job whose candidates do not make up what it asks for. It names the consumables that keep it from free slots.
func (l layout) objection() objection {
	var scarce []string
	for _, host := range l.candidates {
		for _, q := range host.queues {
			scarce = append(scarce, q.scarce)
		}
		if host.withScript < host.slots {
			scarce = append(scarce, host.scarce)
		}
	}
	slices.Sort(scarce)
	scarce = slices.DeleteFunc(slices.Compact(scarce), func(name string) bool { return name == "" || name == config.Slots })
	if len(scarce) > 0 && !l.search.fitsWithout(scarce) {
		scarce = nil // something else is missing too
	}
	if all := slices.Clone(scarce); len(all) > 1 {
		scarce = slices.DeleteFunc(scarce, func(name string) bool {
			return l.search.fitsWithout(slices.DeleteFunc(slices.Clone(all), func(other string) bool { return other == name }))
		})
	}
	if len(scarce) == 0 {
		return objection{pb.Obstacle_KIND_SLOTS, l.shortage()}
	}
	return objection{pb.Obstacle_KIND_RESOURCE, l.shortage() + ", for lack of " + strings.Join(scarce, " and ")}
}

// fitsWithout reports whether the job would fit if it used none of some consumables.
func (s *search) fitsWithout(names []string) bool {
	less := *s.request
	less.consumed = slices.DeleteFunc(slices.Clone(less.consumed), func(request resource.Request) bool { return slices.Contains(names, request.Name) })
	if slices.Contains(names, freeCoresToBind) {
		less.binding = nil
	}
	return (&search{request: &less}).fitTask(s.scenario) != nil
}

// shortage tells of slots that are free but do not make up what the job asks for.
func (l layout) shortage() string {
	total, widest, leads := 0, 0, false
	for _, host := range l.hosts {
		total, widest, leads = total+host.Free, max(widest, host.Free), leads || host.FreeAsFirst > 0
	}
	needs := fmt.Sprintf("the job needs %d slots", FewestSlots(l.search.request.spec))
	switch e := l.search.environment; {
	case !leads && l.search.request.spec.MasterResources != nil:
		return "no place that has room for the job's script offers it " + reslist.List(l.search.request.spec.MasterResources).String()
	case !leads:
		return "no place that could run the job's script has room for it"
	case l.search.request.chunks != nil:
		return l.chunkShortage()
	case e == nil:
	case e.Rule.Kind == config.OneHost:
		needs += fmt.Sprintf(" on one host (parallel environment %q)", e.Name)
	case e.Rule.Kind == config.FixedPerHost:
		needs += fmt.Sprintf(", exactly %d on each host (parallel environment %q)", e.Rule.PerHost, e.Name)
	default:
		needs += fmt.Sprintf(" (parallel environment %q)", e.Name)
	}
	if lead := l.search.request.spec.MasterSlots; lead > 0 {
		needs += fmt.Sprintf(", but exactly %d on its script's host", lead)
	}
	return fmt.Sprintf("%s; it can have %d in all, and at most %d on one host", needs, total, widest)
}
