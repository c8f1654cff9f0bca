package sched

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/place"
	"gridiron/proto/pb"
)

// namedPlaces is how many of an obstacle's places are given by name.
const namedPlaces = 5

// notes collects a search's objections where they arise. A nil one collects nothing.
type notes struct {
	places map[objection][]string
	// more counts the places that are not listed.
	more map[objection]int
	// details has, for some, the offer or the quota that they are about.
	details map[objection]*pb.Obstacle
}

func (n *notes) add(instance *config.Instance, o objection) {
	if n == nil {
		return
	}
	places := n.places[o]
	if instance != nil {
		places = append(places, instance.String())
	}
	n.places[o] = places
}

// Hosts without a free slot are asked for a reason that comes before that: all of them or, where there are many, a sample.
const (
	manyHosts    = 200
	sampledHosts = 20
)

var noFreeSlot = objection{pb.Obstacle_KIND_SLOTS, "it has no free slot"}

// noteFullHosts covers those that a search does not look at.
func (s *search) noteFullHosts() {
	vacant := s.vacancies[s.request.chunks != nil].byHost
	rest, hosts, stride := len(s.Site.Instances), s.idle(), 1
	for _, r := range vacant {
		rest -= len(r.host.Instances)
	}
	if full := len(hosts) - len(vacant); full > manyHosts {
		stride = full / sampledHosts
	}
	for i := 0; i < len(hosts); i += stride {
		if _, seen := vacant[hosts[i].host.Name]; !seen {
			s.candidate(hosts[i].host, false)
			rest -= len(hosts[i].host.Instances)
		}
	}
	if rest > 0 {
		s.notes.add(nil, noFreeSlot)
		s.notes.more[noFreeSlot] = rest
	}
}

// scarcity objects that too little of a consumable is left at a spot.
func (s *search) scarcity(subject, name string, at spot) objection {
	if s.notes == nil {
		return objection{kind: pb.Obstacle_KIND_RESOURCE}
	}
	if s.Site.Resources[name] == nil {
		return objection{pb.Obstacle_KIND_RESOURCE, subject + " could never give that many slots"}
	}
	offer, _ := s.offer(s.Site.Resources[name], at, s.outlook)
	o := objection{pb.Obstacle_KIND_RESOURCE, fmt.Sprintf("%s has too little %s left (%s)", subject, name, offer)}
	s.notes.details[o] = &pb.Obstacle{Offer: offer.Message()}
	return o
}

// noteOffer adds what is on offer to an objection that a spot does not meet a request.
func (s *search) noteOffer(o objection, at spot) {
	if s.notes == nil {
		return
	}
	for _, request := range s.request.hard.resources {
		if offer, found := s.offer(request.Definition, at, s.outlook); found && request.Name != config.Hostname && o.reason == s.unmet(request, at, s.outlook) {
			s.notes.details[o] = &pb.Obstacle{Offer: offer.Message()}
		}
	}
}

// addShape tells of slots that are free but do not make up what the job asks for.
func (n *notes) addShape(s *search, candidates []candidate, hosts []place.Host) {
	if n == nil || len(hosts) == 0 {
		return
	}
	total, widest, leads := 0, 0, false
	for _, host := range hosts {
		total, widest, leads = total+host.Free, max(widest, host.Free), leads || host.FreeAsFirst > 0
	}
	needs := fmt.Sprintf("the job needs %d slots", FewestSlots(s.request.spec))
	switch e := s.environment; {
	case !leads:
		n.add(nil, objection{pb.Obstacle_KIND_SLOTS, "no place that could run the job's script has room for it"})
		return
	case s.request.chunks != nil:
		n.add(nil, objection{pb.Obstacle_KIND_SLOTS, s.chunkShortage(candidates, hosts)})
		return
	case e == nil:
	case e.Rule.Kind == config.OneHost:
		needs += fmt.Sprintf(" on one host (parallel environment %q)", e.Name)
	case e.Rule.Kind == config.FixedPerHost:
		needs += fmt.Sprintf(", exactly %d on each host (parallel environment %q)", e.Rule.PerHost, e.Name)
	default:
		needs += fmt.Sprintf(" (parallel environment %q)", e.Name)
	}
	n.add(nil, objection{pb.Obstacle_KIND_SLOTS,
		fmt.Sprintf("%s; it can have %d in all, and at most %d on one host", needs, total, widest)})
}

// obstacles gives what keeps a request from fitting, or nil if it fits.
func (c *Cluster) obstacles(r *Request, o outlook) []*pb.Obstacle {
	n := &notes{map[objection][]string{}, map[objection]int{}, map[objection]*pb.Obstacle{}}
	if c.fit(r, o, nil) != nil || c.fit(r, o, n) != nil {
		return nil
	}
	if len(n.places) > 1 {
		delete(n.places, notAskedFor) // the owner knows
	}
	if len(n.places) == 0 {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_QUEUE, Reason: "no queue has an execution host"}}
	}
	var obstacles []*pb.Obstacle
	for objected, places := range n.places {
		slices.Sort(places)
		places = slices.Compact(places)
		obstacles = append(obstacles, &pb.Obstacle{
			Kind: objected.kind, Reason: objected.reason, Places: places[:min(len(places), namedPlaces)], PlaceCount: uint32(len(places) + n.more[objected]),
			Offer: n.details[objected].GetOffer(), Quota: n.details[objected].GetQuota(),
		})
	}
	slices.SortFunc(obstacles, func(a, b *pb.Obstacle) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason))
	})
	return obstacles
}

// Never says why not even an idle cluster with every host up could run the job, or gives nil.
func (c *Cluster) Never(r *Request) []*pb.Obstacle { return c.obstacles(r, outlook{ideal: true}) }

// FitsWithout reports whether an idle cluster could run the job on the hosts that are in reach, but for some.
func (c *Cluster) FitsWithout(r *Request, hosts map[string]bool) bool {
	except := maps.Clone(hosts)
	for name := range c.Site.Hosts {
		if condition := c.Hosts[name]; condition == nil || !condition.Connected {
			except[name] = true
		}
	}
	return c.fit(r, outlook{ideal: true, except: except}, nil) != nil
}

// NotNow says why the job does not fit into what is free, or gives nil.
func (c *Cluster) NotNow(r *Request) []*pb.Obstacle {
	if c.atRunLimit(r.user) {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_CONCURRENCY,
			Reason: fmt.Sprintf("its owner has %d jobs running, which is the limit (maxujobs)", c.Site.Scheduler.MaxUserRuns)}}
	}
	o, _ := c.fitNow(r, nil)
	return c.obstacles(r, o)
}

func (c *Cluster) atRunLimit(user *pb.User) bool {
	limit := c.Site.Scheduler.MaxUserRuns
	return limit > 0 && c.held[holder{user: user.Name}].runs >= limit
}
