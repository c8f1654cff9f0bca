package sched

import (
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// rivals tells the runs and the waiting jobs that take what a job waits for from those that only happen to be there.
type rivals struct {
	*Query
	// lacks has the kinds of usage that the job waits for. Where the obstacles name the resources or the quota rules, only those count.
	lacks            scope
	resources, rules []string
	// ownRuns is set for a job that waits for its owner's runs alone, and closed for one that waits for a place to open.
	ownRuns, closed bool
	usable          map[string]bool
	lastWork        int
}

func (q *Query) rivals() *rivals {
	r := &rivals{Query: q, usable: map[string]bool{}, ownRuns: q.cluster.Runs.atUserLimit(q.request.user)}
	unnamed := false
	obstacles := q.Why()
	for _, o := range explain.Binding(obstacles) {
		usage := q.waiverOf(o).usage
		r.lacks, r.closed = r.lacks|usage, r.closed || usage == everything
		if usage == butConsumables {
			r.resources, unnamed = append(r.resources, o.Offer.GetName()), unnamed || o.Offer == nil
		} else if o.Quota != nil {
			r.rules = append(r.rules, o.Quota.Rule)
		}
	}
	if unnamed {
		r.resources = nil
	}
	if obstacles == nil { // it waits for its turn, which may be for anything
		r.lacks = butSlots | butConsumables | butQuotas
	}
	r.lastWork = q.cluster.Work + backgroundBudget
	return r
}

// holdsUp reports whether a run has some of what the job waits for.
func (r *rivals) holdsUp(h Holding) bool {
	if r.ownRuns {
		return h.User.GetName() == r.request.user.GetName()
	}
	return r.lacks&butSlots != 0 && r.takesSlots(h) || r.lacks&butConsumables != 0 && r.takesConsumables(h) || r.lacks&butQuotas != 0 && r.takesQuota(h)
}

// goesFirst is holdsUp for a run that is yet to start. It may also take the slots of a place that is closed now.
func (r *rivals) goesFirst(h Holding) bool {
	return r.holdsUp(h) || r.closed && !r.ownRuns && r.takesSlots(h)
}

// mayGoFirst is goesFirst for a job of which nobody knows where it will run. It says yes once it has spent its work.
func (r *rivals) mayGoFirst(cl *class) bool {
	c := r.cluster
	if c.Work > r.lastWork {
		return true
	}
	other := c.Query(cl.request())
	allocation := other.fit(&scenario{cluster: c, ideal: r.closed}) // a job that waits for a closed place takes no open one
	if allocation == nil {
		return false
	}
	h := other.request.holding(allocation)
	return r.goesFirst(h) || slices.ContainsFunc(c.Config.Instances, func(instance *config.Instance) bool {
		c.Work++
		allocation.Shares = append(allocation.Shares[:0], &pb.Share{Queue: instance.Queue, Host: instance.Host, Slots: 1, Demands: allocation.Shares[0].Demands})
		return r.isUsable(allocation.Shares[0]) && other.Suits(instance) && r.goesFirst(h)
	})
}

func (r *rivals) isUsable(share *pb.Share) bool {
	c := r.cluster
	if _, known := r.usable[share.Host]; !known {
		host := c.Config.Hosts[share.Host]
		r.usable[share.Host] = r.request.fitsOn(host) && slices.ContainsFunc(host.Instances, func(instance *config.Instance) bool {
			return r.Suits(instance) && (r.closed || c.State(instance).Closed(c.Now) == "")
		})
	}
	return r.usable[share.Host]
}

func (r *rivals) takesSlots(h Holding) bool {
	isFull := func(e *config.ParallelEnvironment) bool {
		return e.Slots-int(r.cluster.Runs.used[account{level{environment: e.Name}, config.Slots}]) < FewestSlots(r.request.spec)
	}
	if own := r.request.environments; len(own) == 1 && isFull(own[0]) {
		return h.Allocation.ParallelEnvironment == own[0].Name
	}
	return slices.ContainsFunc(h.Allocation.Shares, r.isUsable)
}

func (r *rivals) takesConsumables(h Holding) bool {
	for name := range amountsHeld(h.Allocation) {
		wanted := slices.Contains(r.resources, name) || r.resources == nil && (r.request.consumes(name).Definition != nil ||
			slices.ContainsFunc(r.request.chunks, func(chunk chunkRequest) bool { return amountOf(chunk.demands, name) > 0 }))
		if _, global := r.cluster.Config.GlobalHost.Values[name]; wanted && (global || slices.ContainsFunc(h.Allocation.Shares, r.isUsable)) {
			return true
		}
	}
	// Cores are taken by runs that ask for no consumable.
	return r.request.binding.GetRequired() && r.takesSlots(h)
}

func (r *rivals) takesQuota(h Holding) bool {
	cfg, own := r.cluster.Config, r.request.holding(new(pb.Allocation))
	if len(r.request.environments) > 0 {
		own.Allocation.ParallelEnvironment = r.request.environments[0].Name
	}
	for _, share := range h.Allocation.Shares {
		for _, b := range buckets(cfg, h, InstanceOf(share)) {
			named := r.rules == nil || slices.Contains(r.rules, b.Label)
			if named && slices.Contains(buckets(cfg, own, InstanceOf(share)), b) && (b.host == "" || r.isUsable(share)) {
				return true
			}
		}
	}
	return cfg.Capped && r.takesCap(h)
}

func (r *rivals) takesCap(h Holding) bool {
	cfg, job := r.cluster.Config, r.request
	wanted := capAmounts(FewestSlots(job.spec), job.fewestHosts(), job.memoryDemand())
	for own := range capsOn(cfg, job.credentials(h.Allocation.Shares[0].Queue)) {
		for other := range capsOn(cfg, h.credentials()) {
			if other == own && own.Hard > 0 && r.cluster.Runs.used[own.account()]+wanted[own.Unit] > own.Hard {
				return true
			}
		}
	}
	return false
}
