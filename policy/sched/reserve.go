package sched

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// These bound the jobs that are reserved for at once: those that wait for slots, and all.
const (
	maxSlotPromises = 4
	maxPromises     = 16
)

// planner admits requests in the order of their turns. The first that does not
// fit, but would once enough runs had ended, is reserved for: a later one
// starts only if it ends before then, or fits beside it. Further ones are reserved
// for if that hangs on a run with no limit, or if they wait for other hosts, or are seniors.
type planner struct {
	*Cluster
	// passed are the jobs that did not fit, and are not known to be hopeless.
	// Reserving waits until something behind them fits, so a full cluster never pays for it.
	passed   []passed
	promises []promise
	// tries counts the jobs that a promise was worked out for, and forSlots the promises that hold more than quotas.
	tries, forSlots int
	// settled has the hosts of those whose moment is known.
	settled map[string]bool
}

type passed struct {
	job id.Job
	*Request
	senior bool
}

type promise struct {
	job id.Job
	// future is the usage once the job has started, and moment when that is; zero if nobody knows.
	future usage
	moment time.Time
}

func (p *planner) admit(job id.Job, r *Request, senior bool) (Holding, bool) {
	o, allocation := p.fitNow(r)
	h := p.holdingFor(r, allocation)
	if h.Allocation == nil {
		p.passed = append(p.passed, passed{job, r, senior})
		return h, false
	}
	for ; len(p.passed) > 0 && p.mayPromise(); p.passed = p.passed[1:] {
		p.reserve(p.passed[0])
	}
	// A job in an advance reservation takes nothing that another could have.
	var outlasted []usage
	for _, promise := range p.promises {
		if r.reservation() == 0 && (h.Until.IsZero() || h.Until.After(promise.moment)) {
			outlasted = append(outlasted, promise.future)
		}
	}
	if outlasted != nil {
		o.usages = append(o.usages, outlasted...)
		if h = p.holdingFor(r, p.fit(r, o, nil)); h.Allocation == nil {
			return h, false
		}
	}
	p.assignDevices(r, h.Allocation)
	for _, future := range outlasted {
		p.add(future, h, +1)
	}
	return h, true
}

func (p *planner) mayPromise() bool {
	return p.forSlots < maxSlotPromises && p.tries < maxPromises
}

func (p *planner) holdingFor(r *Request, allocation *pb.Allocation) Holding {
	h := r.holding(allocation)
	if h.Since = p.Now; allocation != nil {
		if duration := cmp.Or(p.runTime(r, allocation), p.Site.Scheduler.DefaultDuration); duration > 0 {
			h.Until = p.Now.Add(duration)
		}
	}
	return h
}

// lasting is what stands in a request's way however many other jobs end: advance reservations.
func (p *planner) lasting(r *Request) []usage {
	var usages []usage
	for _, m := range p.peaksFor(r, r.duration(p.Site)) {
		usages = append(usages, usage{})
		p.addReservations(usages[len(usages)-1], m)
	}
	return usages
}

func (p *planner) reserve(r passed) {
	lasting := p.lasting(r.Request)
	if r.reservation() != 0 || !r.senior && len(p.settled) == len(p.Site.Hosts) || p.fit(r.Request, outlook{usages: lasting}, nil) == nil {
		return
	}
	p.tries++
	runs := p.runsByEnd()
	after := func(ended int) (usage, *pb.Allocation) {
		u := maps.Clone(p.used)
		for _, run := range runs[:ended] {
			p.add(u, p.holdings[run], -1)
		}
		return u, p.fit(r.Request, outlook{usages: append(slices.Clip(lasting), u)}, nil)
	}
	ended := sort.Search(len(runs), func(ended int) bool {
		_, allocation := after(ended)
		return allocation != nil
	})
	if ended == 0 {
		return
	}
	moment := p.holdings[runs[ended-1]].Until
	for !moment.IsZero() && ended < len(runs) && p.holdings[runs[ended]].Until.Equal(moment) {
		ended++
	}
	future, allocation := after(ended)
	if allocation == nil || !r.senior && slices.ContainsFunc(allocation.Shares, func(s *pb.Share) bool { return p.settled[s.Host] }) {
		return
	}
	p.add(future, r.holding(allocation), +1)
	p.promises = append(p.promises, promise{r.job, future, moment})
	if p.onlyQuotasHold(r.Request, lasting) {
		// Nobody outside those quotas need make way.
		maps.DeleteFunc(future, func(a account, _ float64) bool { return a.quota == "" })
		return
	}
	p.forSlots++
	for _, share := range allocation.Shares {
		if !moment.IsZero() {
			p.settled[share.Host] = true
		}
	}
}

func (p *planner) onlyQuotasHold(r *Request, lasting []usage) bool {
	if len(p.Site.Quotas) == 0 && len(p.Site.Admissions) == 0 && p.Site.Server.MaxRuns+p.Site.Server.MaxUserRuns == 0 {
		return false
	}
	rest := maps.Clone(p.used)
	maps.DeleteFunc(rest, func(a account, _ float64) bool { return a.quota != "" })
	return p.fit(r, outlook{usages: append(slices.Clip(lasting), rest)}, nil) != nil
}

// runsByEnd takes runs without a limit to end last, the oldest first.
func (c *Cluster) runsByEnd() []id.Run {
	return slices.SortedFunc(maps.Keys(c.holdings), func(a, b id.Run) int {
		x, y := c.holdings[a].Until, c.holdings[b].Until
		if x.IsZero() != y.IsZero() {
			return y.Compare(x)
		}
		return cmp.Or(x.Compare(y), cmp.Compare(a, b))
	})
}
