package sched

import (
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// A search objects to every place that it cannot use, but the job may be waiting for only some of those objections to go away.
// To tell which, the search is repeated without each.

// waiver is something for a search to overlook. It has one of its fields.
type waiver struct {
	// usage leaves out some of what runs hold.
	usage        scope
	reservations bool
	// objection is a filter's.
	objection objection
}

var reservationsWaiver = waiver{reservations: true}

// Why is NotNow with the effect of each obstacle. The effects are left out if they would take more than the backgroundBudget to find.
func (q *Query) Why() []*pb.Obstacle { return q.withEffects(q.NotNow()) }

// withEffects takes what NotNow has just given.
func (q *Query) withEffects(obstacles []*pb.Obstacle) []*pb.Obstacle {
	if len(obstacles) == 0 {
		return nil
	} else if len(obstacles) == 1 && (obstacles[0].Kind == pb.Obstacle_KIND_CONCURRENCY || !q.meetsReservation()) {
		obstacles[0].Effect = pb.Obstacle_EFFECT_BINDS
		return obstacles
	}
	t := &trial{Query: q, lastWork: q.cluster.Work + backgroundBudget}
	binding := t.findBinding(obstacles)
	if slices.Contains(binding, reservationsWaiver) && !slices.ContainsFunc(obstacles, func(o *pb.Obstacle) bool { return q.waiverOf(o) == reservationsWaiver }) {
		// A reservation that leaves some slots on each host draws no objection of its own.
		obstacles = append(obstacles, &pb.Obstacle{Kind: pb.Obstacle_KIND_RESERVED, Reason: "an advance reservation takes what it needs before it would end"})
	}
	effects := make([]pb.Obstacle_Effect, len(obstacles))
	for i, o := range obstacles {
		effects[i] = t.effectOf(o, binding)
	}
	if slices.Contains(effects, pb.Obstacle_EFFECT_BINDS) && q.cluster.Work <= t.lastWork {
		for i, o := range obstacles {
			o.Effect = effects[i]
		}
	}
	return obstacles
}

func (q *Query) meetsReservation() bool {
	return q.cluster.Reservations.peaksFor(q.request, q.cluster.Now, q.request.duration()) != nil
}

// waiverOf gives what would take an obstacle of the last explanation away.
func (q *Query) waiverOf(o *pb.Obstacle) waiver {
	objected := objection{o.Kind, o.Reason}
	switch d := q.cluster.Config.Resources[o.Offer.GetName()]; {
	case o.Kind == pb.Obstacle_KIND_QUOTA:
		return waiver{usage: butQuotas}
	case o.Kind == pb.Obstacle_KIND_SLOTS:
		return waiver{usage: butSlots}
	case q.filtered[objected]:
	case o.Kind == pb.Obstacle_KIND_RESERVED:
		return reservationsWaiver
	case o.Kind == pb.Obstacle_KIND_RESOURCE && d != nil && d.Relation == resource.Exclusive:
		return waiver{usage: onlyQuotas}
	case o.Kind == pb.Obstacle_KIND_RESOURCE:
		return waiver{usage: butConsumables}
	}
	return waiver{objection: objected}
}

// lasts reports whether an obstacle stays until the job or the configuration changes. Such a one says where a job may run, and not what it waits for.
func (q *Query) lasts(o *pb.Obstacle) bool {
	switch o.Kind {
	case pb.Obstacle_KIND_QUEUE, pb.Obstacle_KIND_ACCESS:
		return true
	case pb.Obstacle_KIND_QUOTA:
		return o.Quota != nil && (o.Quota.Used == "" || o.Quota.Used == "0")
	case pb.Obstacle_KIND_RESOURCE:
		return q.filtered[objection{o.Kind, o.Reason}] && (o.Offer.GetSource() != pb.Offer_SOURCE_LOAD || static(o.Offer.Name))
	}
	return false
}

// trial repeats a search under waivers.
type trial struct {
	*Query
	lastWork int
	// gathersHosts is set if the job waits for room on several hosts. One more host might then let it start sooner, though not at once.
	gathersHosts bool
}

// findBinding gives the waivers of which any one lets the job start or, if there is none, some that do so together and that are all needed.
func (t *trial) findBinding(obstacles []*pb.Obstacle) []waiver {
	var candidates []waiver
	for _, o := range obstacles {
		if w := t.waiverOf(o); !t.lasts(o) && !slices.Contains(candidates, w) {
			candidates = append(candidates, w)
		}
	}
	include := func(w waiver) {
		if !slices.Contains(candidates, w) {
			candidates = append(candidates, w)
		}
	}
	if t.meetsReservation() {
		include(reservationsWaiver)
	}
	if enough := slices.DeleteFunc(slices.Clone(candidates), func(w waiver) bool { return !t.binds(w) }); len(enough) > 0 {
		return enough
	}
	// A place shows only its first objection, so a shortage may be hidden behind it.
	for _, usage := range [...]scope{butQuotas, butConsumables, butSlots} {
		include(waiver{usage: usage})
	}
	if t.fitWith(candidates...) == nil {
		return nil
	}
	// The ends of runs are sure to come, so do without the other waivers first.
	slices.SortStableFunc(candidates, func(a, b waiver) int { return min(int(a.usage), 1) - min(int(b.usage), 1) })
	for _, w := range slices.Clone(candidates) {
		if fewer := slices.DeleteFunc(slices.Clone(candidates), func(other waiver) bool { return other == w }); t.fitWith(fewer...) != nil {
			candidates = fewer
		}
	}
	t.binds(candidates...)
	return candidates
}

func (t *trial) binds(waivers ...waiver) bool {
	allocation := t.fitWith(waivers...)
	forRoom := slices.ContainsFunc(waivers, func(w waiver) bool { return w.usage == everything || w.usage&butSlots != 0 })
	t.gathersHosts = t.gathersHosts || allocation != nil && forRoom && HostCount(allocation) > 1
	return allocation != nil
}

func (t *trial) effectOf(o *pb.Obstacle, binding []waiver) pb.Obstacle_Effect {
	switch w := t.waiverOf(o); {
	case !t.lasts(o) && slices.Contains(binding, w):
		return pb.Obstacle_EFFECT_BINDS
	case t.gathersHosts, t.lasts(o) && (o.Quota != nil || t.fitWith(w) != nil):
		return pb.Obstacle_EFFECT_UNSPECIFIED
	}
	return pb.Obstacle_EFFECT_NONE
}

// fitWith gives nil once the trial has spent its work.
func (t *trial) fitWith(waivers ...waiver) *pb.Allocation {
	c, r := t.cluster, t.request
	if c.Work > t.lastWork {
		return nil
	}
	sc, overlooked := c.presentFor(r, r.duration()), everything
	sc.waived = map[objection]bool{}
	for _, w := range waivers {
		overlooked, sc.waived[w.objection] = overlooked|w.usage, true
	}
	for i := range sc.views {
		sc.views[i].scope = overlooked
	}
	if slices.Contains(waivers, reservationsWaiver) {
		sc.views = sc.views[:1]
	} else if overlooked != everything {
		sc.views = append(sc.views, reservedViews(c, r)...)
	}
	sc.busy = overlooked&onlyQuotas == 0
	return sc.fit(r)
}

// fitsOn reports whether a host is large enough for a job that must lie on one.
func (r *Request) fitsOn(host *config.Host) bool {
	spans := r.chunks != nil || slices.ContainsFunc(r.choices(), func(e *config.ParallelEnvironment) bool { return e == nil || e.Rule.Kind != config.OneHost })
	return spans || HostSlots(host, host.Instances) >= FewestSlots(r.spec)
}
