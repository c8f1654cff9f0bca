package sched

import (
	"math"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// ranking weighs each job against the others that wait.
type ranking struct {
	cluster *Cluster
	policy  *config.Scheduler
	// at is the time for which jobs are weighed.
	at time.Time
	// shares sums the functional shares of all that is active, by category.
	shares [4]float64
	leaves map[shareholder]*branch
	// use is nil without an FSPOLICY.
	use credentialUse
	// slotsBefore has the slots that a pool is taken to serve before a group's turn, where policy_hierarchy makes the group queue for it.
	slotsBefore map[claim]int

	leastUrgency, mostUrgency, mostTickets float64
}

// The categories of functional shares.
const (
	ofUsers = iota
	ofProjects
	ofDepartments
	ofJobs
)

// factors are the parts of a job's score before they are made relative.
type factors struct {
	resources, waiting, deadline float64
	credentials, fairShare       float64
	override, functional, tree   float64
}

func (f factors) urgency() float64 {
	return f.resources + f.waiting + f.deadline + f.credentials + f.fairShare
}

func (f factors) tickets() float64 { return f.override + f.functional + f.tree }

func newRanking(c *Cluster, groups map[groupKey]*group) *ranking {
	k := &ranking{cluster: c, policy: &c.Config.Scheduler, at: c.Now, use: c.credentialUse(), leastUrgency: math.Inf(1), mostUrgency: math.Inf(-1)}
	if k.countsTickets() {
		k.countActive(groups)
		k.applyHierarchy(groups)
	}
	for _, g := range groups {
		_, oldest, found := g.classes.Min()
		if !found {
			continue
		}
		_, youngest, _ := g.classes.Max()
		f := k.factors(g.sample, oldest.since())
		k.mostUrgency, k.mostTickets = max(k.mostUrgency, f.urgency()), max(k.mostTickets, f.tickets())
		if youngest != oldest && f.waiting > 0 {
			f = k.factors(g.sample, youngest.since())
		}
		k.leastUrgency = min(k.leastUrgency, f.urgency()-k.fairUrgency(g.sample)) // starts wear that part down
	}
	return k
}

// countsTickets reports whether one start can change every score.
func (k *ranking) countsTickets() bool {
	return k.mostTickets > 0 || k.policy.FunctionalTickets > 0 || k.policy.ShareTreeTickets > 0 || k.policy.FairUrgency != nil
}

// unmovedBy reports whether the scores of all other groups are the same with this group as without.
func (k *ranking) unmovedBy(g *group) bool {
	f := k.factors(g.sample, k.at)
	return f.tickets() == 0 && k.policy.WaitingWeight+g.waitingUrgency == 0 && k.leastUrgency == f.urgency() && k.mostUrgency == f.urgency()
}

func (k *ranking) countActive(groups map[groupKey]*group) {
	active := map[shareholder]bool{}
	for h := range k.cluster.Runs.held {
		active[h] = true
	}
	for _, g := range groups {
		k.shares[ofJobs] += float64(g.sample.spec.Share) * float64(g.jobs)
		for _, h := range g.sample.holders {
			if g.jobs > 0 { // an empty group stays until the order is next brought up to date
				active[h] = true
			}
		}
	}
	k.weighActive(active)
}

func (k *ranking) weighActive(active map[shareholder]bool) {
	for h := range active {
		if category, entitlement := k.entitlement(h); !h.inProject {
			k.shares[category] += entitlement.FunctionalShares
		}
	}
	if k.cluster.Config.ShareTree != nil && k.policy.ShareTreeTickets > 0 {
		k.leaves = growTree(k.cluster, active)
	}
}

// entitlement gives what is configured for a shareholder, and its category.
func (k *ranking) entitlement(h shareholder) (category int, e config.Entitlement) {
	if user := k.cluster.Config.Users[h.user]; user != nil && !h.inProject {
		return ofUsers, user.Entitlement
	} else if project := k.cluster.Config.Projects[h.project]; project != nil && !h.inProject {
		return ofProjects, project.Entitlement
	} else if department := k.cluster.Config.UserSets[h.department]; department != nil {
		return ofDepartments, department.Entitlement
	}
	return ofUsers, e
}

// functional gives the tickets that some shares of a category earn.
func (k *ranking) functional(category int, shares float64) float64 {
	weights := [...]float64{k.policy.UserWeight, k.policy.ProjectWeight, k.policy.DepartmentWeight, k.policy.JobWeight}
	if shares == 0 || k.shares[category] == 0 || weights[category] == 0 {
		return 0
	}
	return k.policy.FunctionalTickets * weights[category] / (weights[0] + weights[1] + weights[2] + weights[3]) * shares / k.shares[category]
}

// factors are those of a request's next start. A shareholder's tickets are divided
// among its slots, so whoever has fewest for their share comes first.
func (k *ranking) factors(r *Request, since time.Time) factors {
	f := factors{resources: r.urgency + k.fairUrgency(r), waiting: (k.policy.WaitingWeight + r.waitingUrgency) * k.at.Sub(since).Seconds(), override: float64(r.spec.OverrideTickets)}
	f.credentials, f.fairShare = k.weighCredentials(r)
	if r.spec.Deadline != nil {
		f.deadline = k.policy.DeadlineWeight / max(1, r.spec.Deadline.AsTime().Sub(k.at).Seconds())
	}
	f.functional = k.functional(ofJobs, float64(r.spec.Share))
	for _, h := range r.holders {
		category, entitlement := k.entitlement(h)
		functional, override := k.functional(category, entitlement.FunctionalShares), entitlement.OverrideTickets
		if k.policy.DivideFunctional && functional > 0 {
			functional /= k.divisor(pool{holder: h}, r, k.cluster.Runs.held[h].slots)
		}
		if k.policy.DivideOverride && override > 0 {
			override /= float64(k.cluster.Runs.held[h].slots + 1)
		}
		f.functional, f.override = f.functional+functional, f.override+override
		if leaf := k.leaves[h]; leaf != nil {
			f.tree = k.policy.ShareTreeTickets * leaf.fraction / k.divisor(pool{leaf: leaf}, r, leaf.slots)
		}
	}
	return f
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
func (k *ranking) weigh(r *Request, f factors) (priority, urgency, tickets float64) {
	return relative(float64(r.spec.Priority), -1024, 1024), relative(f.urgency(), k.leastUrgency, k.mostUrgency), relative(f.tickets(), 0, k.mostTickets)
}

// lastPrecedence is for a job at a soft limit. Those exist only with a maui.cfg, and every other job then has 0.
const lastPrecedence = -1

// score gives the whole, and the part of it that is not a matter of tickets.
func (k *ranking) score(r *Request, f factors) (whole, own float64) {
	const places = 1e9 // sums over maps differ in their last digits
	priority, urgency, tickets := k.weigh(r, f)
	own = k.policy.PriorityWeight*priority + k.policy.UrgencyWeight*urgency
	precedence := r.precedence
	if k.cluster.atSoftCap(r) {
		precedence = lastPrecedence
	}
	own += float64(precedence) * (1 + k.policy.PriorityWeight + k.policy.UrgencyWeight + k.policy.TicketWeight)
	return math.Round((own+k.policy.TicketWeight*tickets)*places) / places, own
}

func (k *ranking) describe(r *Request, since time.Time) *pb.JobPriority {
	f := k.factors(r, since)
	described := &pb.JobPriority{
		ResourceUrgency: f.resources + f.credentials + f.fairShare, WaitingUrgency: f.waiting, DeadlineUrgency: f.deadline,
		CredentialUrgency: f.credentials, FairShareUrgency: f.fairShare,
		OverrideTickets: f.override, FunctionalTickets: f.functional, ShareTreeTickets: f.tree,
	}
	described.Score, _ = k.score(r, f)
	described.RelativePriority, described.RelativeUrgency, described.RelativeTickets = k.weigh(r, f)
	return described
}

// recentUse is how much of the cluster a user has had lately: slot-seconds, unless usage_weight_list says otherwise.
func (k *ranking) recentUse(user string) float64 {
	return k.cluster.History.charged(user, k.at, k.policy) + k.cluster.Runs.held[shareholder{user: user}].until(k.at).weighed(&k.policy.Usage)
}

// commitment is how much longer a slot that is held is taken to be held. Without it,
// of two users who have used about the same, one would get every slot that is free.
const commitment = time.Hour

// occupancy is a user's recent use, and what their runs are yet to add. It is in whole seconds, so that the order of a sum cannot decide anything.
func (k *ranking) occupancy(user string) float64 {
	return math.Round(k.recentUse(user)) + math.Round(k.cluster.Runs.held[shareholder{user: user}].rate().weighed(&k.policy.Usage)*commitment.Seconds())
}
