package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// These are policy: they hold however small the cluster is.
const (
	// maxSlotReservations is how many jobs that wait for slots are reserved for at once, unless max_reservation says otherwise.
	maxSlotReservations = 4
	// maxProjections is for how many jobs a pass works out a reservation, whether or not it keeps it.
	maxProjections = 16
	// backfillDepth is how far down the order such jobs are looked for. Jobs known to be hopeless do not count.
	backfillDepth = 500
)

// backfill is a pass's reservations. The first job that does not fit, but would once enough runs had ended, is reserved for.
// A later job starts only if it ends before then, or fits beside the reservation. A further job is reserved for if it
// waits for other hosts, if it is starving, or if the earlier reservations wait for runs that have no limit.
type backfill struct {
	cluster *Cluster
	plan    *plan
	// blocked are the jobs that did not fit. They are reserved for only once a later job fits, so a full cluster never pays for that.
	blocked      []candidateJob
	reservations []backfillReservation
	// These count towards the three limits above.
	forSlots, projections, depth int
	// work is what the reservations have cost.
	work int
	// claimed has the hosts of the reservations whose time is known.
	claimed map[string]bool
	// pending is as from Scheduler.pendingChange. Every job must fit beside it, however short.
	pending usage
	// oldPlan is set if the reservations are an earlier pass's, and heldByOldPlan once one of them has held a job back.
	oldPlan, heldByOldPlan bool
}

type backfillReservation struct {
	job id.Job
	*projectedUsage
	// scope is onlyQuotas if nobody outside the job's quotas need make way.
	scope scope
}

// plan caches the reserve stage between passes, in two ways. Each start and end is counted into the projections that it holds.
// A change of the configuration or of an advance reservation drops all of it.
type plan struct {
	// projections spare a stream of submits from working out the same reservation again. A projection is
	// dropped once a run has started or ended, or after a second, since hosts come and go unannounced.
	projections map[id.Job]*projectedUsage
	// reservations are those of a pass that spent more than cheapWork on them. They stand, and no others are made, for keepFor that work.
	// In a large cluster they cost far more than a start, and whose turn it is changes with every run that ends.
	reservations []backfillReservation
	kept         lease
	// owners is exact, and nil until ownersUsage is first called.
	owners usage
}

func (p *plan) expire(now time.Time) {
	if !p.kept.covers(now) {
		p.reservations, p.kept = nil, lease{}
		maps.DeleteFunc(p.projections, func(_ id.Job, projected *projectedUsage) bool { return !projected.fresh.covers(now) })
	}
}

func (p *plan) follow(cfg *config.Cluster, run id.Run, h Holding, sign int) {
	if p.owners != nil && ownersRun(cfg, h) {
		p.owners.add(cfg, h, float64(sign))
	}
	for _, projected := range p.projections {
		projected.follow(cfg, run, h, sign)
	}
}

func (p *plan) projection(c *Cluster, job candidateJob) *projectedUsage {
	if p.projections == nil {
		p.projections = map[id.Job]*projectedUsage{}
	}
	if known := p.projections[job.id]; known == nil || known.class != job.class {
		p.projections[job.id] = project(c, job, p.ownersUsage(c, job))
	}
	return p.projections[job.id]
}

func newBackfill(c *Cluster, p *plan) backfill {
	return backfill{cluster: c, plan: p, claimed: map[string]bool{}, reservations: p.reservations, oldPlan: p.kept.covers(c.Now)}
}

func (b *backfill) mayReserve() bool {
	return !b.oldPlan && b.forSlots < cmp.Or(b.cluster.Config.Scheduler.MaxReservations, maxSlotReservations) && b.projections < maxProjections
}

func (b *backfill) wantsMore() bool { return b.mayReserve() && b.depth < backfillDepth }

// block notes a job that does not fit.
func (b *backfill) block(job candidateJob) {
	if b.wantsMore() {
		b.blocked = append(b.blocked, job)
	}
}

func (b *backfill) reserveForBlocked() {
	for ; len(b.blocked) > 0 && b.mayReserve(); b.blocked = b.blocked[1:] {
		job := b.blocked[0]
		if job.spec.Reservation == 0 && (b.insists(job) || len(b.claimed) < len(b.cluster.Config.Hosts)) && b.affords(job.class) {
			b.reserve(job)
		}
	}
}

// insists reports whether a job is reserved for even on hosts that are claimed.
func (b *backfill) insists(job candidateJob) bool {
	return job.starving || job.spec.Reserve && b.cluster.Config.Scheduler.MaxReservations > 0
}

// affords reports whether the planningBudget allows a projection for the class.
//
// To find that a class is hopeless takes a look at every host, so the class remembers it. That verdict stands
// for a minute, unless planning is cheap. Hopeless classes get half of the budget at most, to leave some for the others.
func (b *backfill) affords(cl *class) bool {
	if cl.hopelessAt == 0 {
		return b.work < planningBudget
	}
	return b.work < cheapWork || b.work < planningBudget/2 && !(lease{time.Unix(cl.hopelessAt, 0), time.Minute}).covers(b.cluster.Now)
}

func (b *backfill) reserve(job candidateJob) {
	before := b.cluster.Work
	projected := b.plan.projection(b.cluster, job)
	b.work += b.cluster.Work - before
	switch {
	case job.request != nil && projected.hopeless: // which says nothing of the class's own request
		return
	case projected.hopeless:
		job.hopelessAt = b.cluster.Now.Unix()
		return
	}
	job.hopelessAt = 0
	if job.request == nil {
		job.noteOwners(projected.behindOwners, b.cluster.Now)
	}
	if job.request == nil && job.shutOut(b.cluster.Now) {
		return
	}
	b.projections++
	shares := projected.allocation.GetShares()
	if shares == nil || !b.insists(job) && slices.ContainsFunc(shares, func(share *pb.Share) bool { return b.claimed[share.Host] }) {
		return
	}
	if onlyQuotasBlock(b.cluster, job.asks()) {
		b.reservations = append(b.reservations, backfillReservation{job.id, projected, onlyQuotas})
		return
	}
	b.reservations = append(b.reservations, backfillReservation{job.id, projected, everything})
	b.forSlots++
	for _, share := range shares {
		if !projected.at.IsZero() {
			b.claimed[share.Host] = true
		}
	}
}

// fitAround gives an allocation that delays no reservation: the one that the search has found, another, or nil.
func (b *backfill) fitAround(s *search, job candidateJob, found *pb.Allocation) *pb.Allocation {
	// A job in an advance reservation takes nothing that another job could have.
	if b.reservations == nil && b.pending == nil || s.request.reservation() != 0 {
		return found
	}
	around := *s.scenario
	for _, r := range b.delayedBy(job, s.starts(b.cluster.Now, job.id, found)) {
		around.views = append(around.views, view{b.cluster.Runs.used, r.change, r.scope})
	}
	if b.pending != nil {
		around.views = append(around.views, view{base: b.cluster.Runs.used, change: b.pending})
	}
	if len(around.views) == len(s.views) {
		return found
	}
	found = s.fit(&around)
	b.heldByOldPlan = b.heldByOldPlan || found == nil && b.oldPlan
	return found
}

// delayedBy lists the reservations that some starts of a job must fit beside, since they may not or cannot end before those begin.
func (b *backfill) delayedBy(job candidateJob, starts []Holding) (list []backfillReservation) {
	policy := b.cluster.Config.Scheduler.Backfilling
	mayPass := policy == config.BackfillAll || policy == config.BackfillLimited && job.anonymous.TimeLimit() > 0
	for _, r := range b.reservations {
		if r.job == job.id {
			break
		}
		if r.class.jobs.has(r.job) && (!mayPass || slices.ContainsFunc(starts, r.outlastedBy)) {
			list = append(list, r)
		}
	}
	return list
}
