package sched

import (
	"cmp"
	"slices"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// These bound the jobs that are reserved for at once: those that wait for slots, and all.
const (
	maxSlotPromises = 4
	maxPromises     = 16
	// maxAskers is how far down the line they are looked for. Those known to be hopeless do not count.
	maxAskers = 500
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
	// askers counts the jobs that have not started, and foresight the Work that went into promises.
	askers, foresight int
	// settled has the hosts of those whose moment is known.
	settled map[string]bool
	// bookmarks are of the classes that have fitted.
	bookmarks map[*class]bookmark
	// resting is set if the promises are those of an earlier pass, and outdated once one of those has held a job back.
	resting, outdated bool
}

func newPlanner(c *Cluster) *planner {
	p := &planner{Cluster: c, settled: map[string]bool{}, bookmarks: map[*class]bookmark{}}
	if p.resting = c.Now.Before(c.rest.until) && c.rest.until.Sub(c.Now) <= longestRest; p.resting {
		p.promises = c.rest.promises
	}
	return p
}

// In a large cluster, working out promises takes far longer than a start, and whose turn it is changes
// with every ending. So after a pass that spent much on them, the same ones are kept for a while.
const cheapPromises = 4 * cheapFuture

type rest struct {
	until    time.Time
	promises []promise
}

func (p *planner) conclude() {
	if p.planning = false; p.foresight <= cheapPromises {
		return
	}
	p.rest = rest{p.Now.Add(lifeOf(p.foresight - cheapPromises)), p.promises}
	for _, promise := range p.promises {
		if promise.until.Before(p.rest.until) {
			promise.until = p.rest.until
		}
	}
}

type passed struct {
	job id.Job
	*class
	senior bool
}

type promise struct {
	job id.Job
	*future
	// quotasOnly is set where nobody outside its quotas need make way.
	quotasOnly bool
}

func (p *planner) note(asker passed) {
	if p.wantsMore() {
		p.passed = append(p.passed, asker)
	}
}

func (p *planner) wantsMore() bool { return p.mayPromise() && p.askers < maxAskers }

func (p *planner) admit(asker passed) (h Holding, fitsNow, admitted bool) {
	r := asker.ask()
	o, allocation := p.fitNext(asker.class, r)
	if h = p.holdingFor(r, allocation); h.Allocation == nil {
		p.note(asker)
		return h, false, false
	}
	for ; len(p.passed) > 0 && p.mayPromise(); p.passed = p.passed[1:] {
		p.reserve(p.passed[0])
	}
	// A job in an advance reservation takes nothing that another could have.
	now := len(o.views)
	for _, promise := range p.promises {
		if promise.job == asker.job {
			break
		}
		if promise.class.jobs.has(promise.job) && r.reservation() == 0 && promise.outlastedBy(h) {
			o.views = append(o.views, view{p.used, promise.change, promise.scope()})
		}
	}
	if len(o.views) > now {
		if h = p.holdingFor(r, p.fit(r, o, nil)); h.Allocation == nil {
			p.outdated = p.resting
			return h, true, false
		}
	}
	p.assignDevices(r, h.Allocation)
	return h, true, true
}

func (p promise) scope() scope {
	if p.quotasOnly {
		return onlyQuotas
	}
	return everything
}

func (p *planner) mayPromise() bool {
	return !p.resting && p.forSlots < maxSlotPromises && p.tries < maxPromises
}

func (c *Cluster) holdingFor(r *Request, allocation *pb.Allocation) Holding {
	h := r.holding(allocation)
	if h.Since = c.Now; allocation != nil {
		if duration := cmp.Or(c.runTime(r, allocation), c.Site.Scheduler.DefaultDuration); duration > 0 {
			h.Until = c.Now.Add(duration)
		}
	}
	return h
}

// lasting is what stands in a request's way however many other jobs end: advance reservations.
func (c *Cluster) lasting(r *Request) (views []view) {
	for _, m := range c.peaksFor(r, r.duration(c.Site)) {
		views = append(views, view{base: usage{}})
		c.addReservations(views[len(views)-1].base, m)
	}
	return views
}

// To find that a job is hopeless takes a look at every host, so a large cluster does that seldom, and for a few in each pass.
const (
	mostForesight = 200_000
	hopelessFor   = time.Minute
)

func (p *planner) affords(cl *class) bool {
	if cl.hopelessAt == 0 {
		return p.foresight < mostForesight
	}
	return p.foresight < cheapPromises || p.foresight < mostForesight/2 && p.Now.Sub(time.Unix(cl.hopelessAt, 0)).Abs() > hopelessFor
}

func (p *planner) reserve(asker passed) {
	if asker.spec.Reservation != 0 || !asker.senior && len(p.settled) == len(p.Site.Hosts) || !p.affords(asker.class) {
		return
	}
	r := asker.ask()
	before := p.Work
	f := p.futureOf(asker.job, asker.class)
	p.foresight += p.Work - before
	if asker.hopelessAt = 0; f.hopeless {
		asker.hopelessAt = p.Now.Unix()
		return
	}
	p.tries++
	if f.allocation == nil || !asker.senior && slices.ContainsFunc(f.allocation.Shares, func(s *pb.Share) bool { return p.settled[s.Host] }) {
		return
	}
	quotasOnly := p.onlyQuotasHold(r)
	if p.promises = append(p.promises, promise{asker.job, f, quotasOnly}); quotasOnly {
		return
	}
	p.forSlots++
	for _, share := range f.allocation.Shares {
		if !f.moment.IsZero() {
			p.settled[share.Host] = true
		}
	}
}

func (p *planner) onlyQuotasHold(r *Request) bool {
	if len(p.Site.Quotas) == 0 && len(p.Site.Admissions) == 0 && p.Site.Server.MaxRuns+p.Site.Server.MaxUserRuns == 0 {
		return false
	}
	return p.fit(r, outlook{views: append(p.lasting(r), view{base: p.used, scope: butQuotas}), crowded: true}, nil) != nil
}
