package sched

import (
	"math"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// ranking weighs jobs against those that are there with them.
type ranking struct {
	*Cluster
	// Now is when it was made.
	Now time.Time
	// The functional shares of all active users, projects, departments and jobs.
	shares [4]float64
	leaves map[holder]*branch

	leastUrgency, mostUrgency, mostTickets float64
}

// standing is pb.Standing before it is made relative.
type standing struct {
	resources, waiting, deadline float64
	override, functional, tree   float64
}

func (s standing) urgency() float64 { return s.resources + s.waiting + s.deadline }
func (s standing) tickets() float64 { return s.override + s.functional + s.tree }

func (c *Cluster) newRanking(bands map[bandKey]*band) *ranking {
	k := &ranking{Cluster: c, Now: c.Now, leastUrgency: math.Inf(1), mostUrgency: math.Inf(-1)}
	if policy := &c.Site.Scheduler; policy.FunctionalTickets > 0 || policy.ShareTreeTickets > 0 {
		k.countActive(bands)
	}
	for _, b := range bands {
		_, oldest, _ := b.classes.Min()
		_, youngest, _ := b.classes.Max()
		s := k.standing(b.like, oldest.since())
		k.mostUrgency, k.mostTickets = max(k.mostUrgency, s.urgency()), max(k.mostTickets, s.tickets())
		if youngest != oldest && s.waiting > 0 {
			s = k.standing(b.like, youngest.since())
		}
		k.leastUrgency = min(k.leastUrgency, s.urgency())
	}
	return k
}

// countsTickets reports whether one start can change every score.
func (k *ranking) countsTickets() bool {
	return k.mostTickets > 0 || k.Site.Scheduler.FunctionalTickets > 0 || k.Site.Scheduler.ShareTreeTickets > 0
}

// unmovedBy reports whether the scores of all other bands are the same with this one as without.
func (k *ranking) unmovedBy(b *band) bool {
	s := k.standing(b.like, k.Now)
	return s.tickets() == 0 && k.Site.Scheduler.WaitingWeight == 0 && k.leastUrgency == s.urgency() && k.mostUrgency == s.urgency()
}

func (k *ranking) countActive(bands map[bandKey]*band) {
	active := map[holder]bool{}
	for h := range k.held {
		active[h] = true
	}
	for _, b := range bands {
		k.shares[3] += float64(b.like.spec.Share) * float64(b.jobs)
		for _, h := range b.like.holders {
			active[h] = true
		}
	}
	k.weighActive(active)
}

func (k *ranking) weighActive(active map[holder]bool) {
	for h := range active {
		if category, entitlement := k.entitlement(h); !h.within {
			k.shares[category] += entitlement.FunctionalShares
		}
	}
	if k.Site.ShareTree != nil && k.Site.Scheduler.ShareTreeTickets > 0 {
		k.leaves = k.growTree(active)
	}
}

// entitlement gives what is configured for a holder, and its index in shares.
func (k *ranking) entitlement(h holder) (category int, e config.Entitlement) {
	if user := k.Site.Users[h.user]; user != nil && !h.within {
		return 0, user.Entitlement
	} else if project := k.Site.Projects[h.project]; project != nil && !h.within {
		return 1, project.Entitlement
	} else if department := k.Site.UserSets[h.department]; department != nil {
		return 2, department.Entitlement
	}
	return 0, e
}

// functional gives the tickets that some shares of a category earn.
func (k *ranking) functional(category int, shares float64) float64 {
	policy := &k.Site.Scheduler
	weights := [...]float64{policy.UserWeight, policy.ProjectWeight, policy.DepartmentWeight, policy.JobWeight}
	if shares == 0 || k.shares[category] == 0 || weights[category] == 0 {
		return 0
	}
	return policy.FunctionalTickets * weights[category] / (weights[0] + weights[1] + weights[2] + weights[3]) * shares / k.shares[category]
}

// standing is that of a request's next start. A holder's tickets are divided
// among its slots, so whoever has fewest for their share comes first.
func (k *ranking) standing(r *Request, since time.Time) standing {
	policy := &k.Site.Scheduler
	s := standing{resources: r.urgency, waiting: policy.WaitingWeight * k.Now.Sub(since).Seconds(), override: float64(r.spec.OverrideTickets)}
	if r.spec.Deadline != nil {
		s.deadline = policy.DeadlineWeight / max(1, r.spec.Deadline.AsTime().Sub(k.Now).Seconds())
	}
	s.functional = k.functional(3, float64(r.spec.Share))
	for _, h := range r.holders {
		category, entitlement := k.entitlement(h)
		divide := func(tickets float64, divided bool) float64 {
			if divided && tickets > 0 {
				return tickets / float64(k.held[h].slots+1)
			}
			return tickets
		}
		s.functional += divide(k.functional(category, entitlement.FunctionalShares), policy.DivideFunctional)
		s.override += divide(entitlement.OverrideTickets, policy.DivideOverride)
		if leaf := k.leaves[h]; leaf != nil {
			s.tree = policy.ShareTreeTickets * leaf.fraction / float64(leaf.slots+1)
		}
	}
	return s
}

// started keeps the share tree's count of slots up to date within a pass.
func (k *ranking) started(r *Request, slots int) {
	for _, h := range r.holders {
		if leaf := k.leaves[h]; leaf != nil {
			leaf.slots += slots
		}
	}
}

// relative places a value between two others, or in the middle if they are the same.
func relative(value, least, most float64) float64 {
	if most <= least {
		return 0.5
	}
	return min(max((value-least)/(most-least), 0), 1)
}

// weigh gives the three parts of a score, each from 0 to 1.
func (k *ranking) weigh(r *Request, s standing) (priority, urgency, tickets float64) {
	return relative(float64(r.spec.Priority), -1024, 1024), relative(s.urgency(), k.leastUrgency, k.mostUrgency), relative(s.tickets(), 0, k.mostTickets)
}

// score gives the whole, and the part of it that is not a matter of tickets.
func (k *ranking) score(r *Request, s standing) (whole, own float64) {
	const places = 1e9 // sums over maps differ in their last digits
	policy := &k.Site.Scheduler
	priority, urgency, tickets := k.weigh(r, s)
	own = policy.PriorityWeight*priority + policy.UrgencyWeight*urgency
	own += float64(r.precedence) * (1 + policy.PriorityWeight + policy.UrgencyWeight + policy.TicketWeight)
	return math.Round((own+policy.TicketWeight*tickets)*places) / places, own
}

func (k *ranking) describe(r *Request, since time.Time) *pb.JobPriority {
	s := k.standing(r, since)
	described := &pb.JobPriority{
		ResourceUrgency: s.resources, WaitingUrgency: s.waiting, DeadlineUrgency: s.deadline,
		OverrideTickets: s.override, FunctionalTickets: s.functional, ShareTreeTickets: s.tree,
	}
	described.Score, _ = k.score(r, s)
	described.RelativePriority, described.RelativeUrgency, described.RelativeTickets = k.weigh(r, s)
	return described
}
