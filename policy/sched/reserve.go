package sched

import (
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// projectedUsage is the cluster as it will be once enough runs have ended for a job, and that job has started.
type projectedUsage struct {
	class *class
	// hopeless is set if the job would not fit even if all runs ended.
	hopeless bool
	// behindOwners is set if it would not fit even if all guests' runs ended.
	behindOwners bool
	// allocation is nil if the job is hopeless, or has no run to wait for. All of it is counted into the change, numbered resources too.
	allocation *pb.Allocation
	// at is when the job starts; zero if nobody knows.
	at time.Time
	// change is what to add to the present usage, and ended has the runs that it takes away.
	change usage
	ended  map[id.Run]bool
	// fresh is for how long a plan may use it again.
	fresh lease
}

func (p *projectedUsage) outlastedBy(h Holding) bool { return h.Until.IsZero() || h.Until.After(p.at) }

// follow keeps the change true as a run starts or ends.
func (p *projectedUsage) follow(cfg *config.Cluster, run id.Run, h Holding, sign int) {
	p.fresh = lease{}
	if sign > 0 && p.allocation != nil && !p.outlastedBy(h) {
		p.ended[run] = true
		p.change.add(cfg, h, -1)
	} else if sign < 0 && p.ended[run] {
		delete(p.ended, run)
		p.change.add(cfg, h, +1)
	}
}

// project finds the fewest runs that must end for a job. Its cost grows with that number, and not with all runs.
// Hosts that can be started count as up, so that a job which needs some of them keeps its slots on the others.
// Owners is as from plan.ownersUsage.
func project(c *Cluster, job candidateJob, owners usage) *projectedUsage {
	r, p := job.asks(), &projectedUsage{class: job.class, change: usage{}, ended: map[id.Run]bool{}, fresh: lease{c.Now, time.Second}}
	reserved := reservedViews(c, r)
	if (&scenario{cluster: c, views: reserved, wakes: true}).fit(r) == nil {
		p.hopeless = true
		return p
	}
	p.behindOwners = owners != nil && (&scenario{cluster: c, views: append(slices.Clip(reserved), view{base: owners}), wakes: true}).fit(r) == nil
	l := &lookahead{request: r, change: p.change, least: 1, ownersStay: owners != nil && !p.behindOwners}
	if r.chunks == nil && r.spec.MasterSlots == 0 && !slices.ContainsFunc(r.choices(), func(e *config.ParallelEnvironment) bool { return e == nil || e.Rule.Kind != config.OneHost }) {
		l.least = FewestSlots(r.spec)
	}
	l.scenario = scenario{cluster: c, views: append(reserved, view{base: c.Runs.used, change: p.change}), busy: true, freed: map[string]bool{}, wakes: true}
	total := c.Runs.byEnd.Len()
	count, _ := leastThat(total, func(count int) bool { return l.fitAfter(count) != nil })
	if count == 0 {
		p.awaitHosts(c, r, l.fitAfter(0))
		return p
	}
	last, _ := c.Runs.byEnd.GetAt(count - 1)
	for p.at = last.until; !p.at.IsZero() && count < total; count++ { // take in the runs that end at the same time
		if next, _ := c.Runs.byEnd.GetAt(count); !next.until.Equal(p.at) {
			break
		}
	}
	p.allocation = l.fitAfter(count)
	if p.allocation != nil {
		p.change.add(c.Config, r.holding(p.allocation), +1)
		for _, run := range l.runs[:count] {
			if l.ends(c.Runs.holdings[run]) {
				p.ended[run] = true
			}
		}
	}
	return p
}

// awaitHosts reserves from now on for a job that waits only for hosts to come up, since they may do so at any moment.
func (p *projectedUsage) awaitHosts(c *Cluster, r *Request, allocation *pb.Allocation) {
	asleep := func(share *pb.Share) bool { return c.canWake(share.Host) }
	// With no slot on a host that is up, there is nothing to keep.
	if shares := allocation.GetShares(); slices.ContainsFunc(shares, asleep) && slices.ContainsFunc(shares, func(share *pb.Share) bool { return !asleep(share) }) {
		p.at, p.allocation = c.Now, allocation
		p.change.add(c.Config, r.holding(allocation), +1)
	}
}

// reservedViews has what stands in a request's way however many runs end: advance reservations.
func reservedViews(c *Cluster, r *Request) (v views) {
	for _, p := range c.Reservations.peaksFor(r, c.Now, r.duration()) {
		v = append(v, view{base: c.Reservations.reservedAt(p, c.Config, nil)})
	}
	return v
}

// onlyQuotasBlock reports whether a job would fit now if no run counted towards a quota or a cap.
func onlyQuotasBlock(c *Cluster, r *Request) bool {
	if len(c.Config.Quotas) == 0 && !c.Config.Capped {
		return false
	}
	return (&scenario{cluster: c, views: append(reservedViews(c, r), view{base: c.Runs.used, scope: butQuotas}), busy: true}).fit(r) != nil
}

// lookahead takes runs out of a scenario in the order of their ends, and puts them back.
type lookahead struct {
	scenario
	request *Request
	change  usage
	// runs are those that have been looked at, and gone is how many of them are taken out.
	runs []id.Run
	gone int
	// least is the fewest free slots that make a host of any use.
	least int
	// ownersStay is set if the job must not count on the ends of the owners' runs.
	ownersStay bool
}

func (l *lookahead) ends(h Holding) bool { return !l.ownersStay || !ownersRun(l.cluster.Config, h) }

// fitAfter finds the allocation once so many runs have ended.
func (l *lookahead) fitAfter(count int) *pb.Allocation {
	for ; l.gone < count; l.gone++ {
		if l.gone == len(l.runs) {
			next, _ := l.cluster.Runs.byEnd.GetAt(l.gone)
			l.runs = append(l.runs, next.run)
		}
		l.count(l.runs[l.gone], -1)
	}
	for ; l.gone > count; l.gone-- {
		l.count(l.runs[l.gone-1], +1)
	}
	return l.fit(l.request)
}

func (l *lookahead) count(run id.Run, sign float64) {
	c, h := l.cluster, l.cluster.Runs.holdings[run]
	if !l.ends(h) {
		return
	}
	l.change.add(c.Config, h, sign)
	for _, share := range h.Allocation.Shares {
		used := c.Runs.SlotsOn(share.Host) + int(l.change[account{level{host: share.Host}, config.Slots}])
		if slotsOf(c.Config.Hosts[share.Host])-used >= l.least {
			l.freed[share.Host] = true
		} else {
			delete(l.freed, share.Host)
		}
	}
	c.Work += len(h.Allocation.Shares)
}
