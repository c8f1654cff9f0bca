package sched

import (
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// pass is one go through the waiting jobs. All that it learns rests on one rule: nothing comes free during a pass.
// If the caller ends a run, as preemption would, the pass ends too, and what it has learnt goes with it.
type pass struct {
	scheduler *Scheduler
	cluster   *Cluster
	order     *cursor
	backfill  backfill
	// yield is nil in a step of a sweep, which starts nothing.
	yield func(Holding) bool
	// untried are the classes that no earlier pass has tried.
	untried []*class
	// misfits are the shapes that do not fit, whoever asks. They and the bookmarks are caches that end with the pass.
	misfits   map[*shape]bool
	bookmarks map[*class]bookmark
	// startedOn has the hosts of the pass's starts, in order.
	startedOn []*config.Host
	last      struct {
		class   *class
		request *Request
	}
	// wasted is the work spent on jobs that did not start. Once hurryAt slots are in use, only the quickBudget is left.
	wasted, hurryAt int
	end             passEnd
}

type passEnd uint8

const (
	ranItsCourse passEnd = iota
	callerStopped
	resourcesFreed
	foundJob
)

// candidateJob is the oldest job of a class, at its turn.
type candidateJob struct {
	*class
	id       id.Job
	starving bool
	// request, unless it is nil, takes the place of the class's own.
	request *Request
}

func (j candidateJob) asks() *Request {
	if j.request != nil {
		return j.request
	}
	return j.class.request()
}

// newPass gives nil if there is no need to look at any job.
func (s *Scheduler) newPass(yield func(Holding) bool) *pass {
	untried := s.Backlog.untried
	s.Backlog.untried = nil
	s.plan.expire(s.cluster.Now)
	if isFull(s.cluster) {
		return nil
	}
	p := &pass{
		scheduler: s, cluster: s.cluster, order: s.order.update(), backfill: newBackfill(s.cluster, &s.plan), yield: yield,
		untried: untried, misfits: map[*shape]bool{}, bookmarks: map[*class]bookmark{}, hurryAt: unlimited,
	}
	p.order.passed, p.backfill.pending = map[*class]bool{}, s.pendingChange()
	return p
}

// isFull reports whether no open instance has a free slot.
func isFull(c *Cluster) bool {
	if !c.Config.Server.Scheduling {
		return true
	}
	for free := range c.index.usual().order.Scan {
		for _, instance := range free.host.Instances {
			if state := c.State(instance); c.index.hasFreeSlot(instance) && state.Closed(c.Now) == "" && state.Stopped() == "" {
				return false
			}
		}
	}
	return true
}

// serve tries one class after another, and reports whether it gave up for lack of budget.
func (p *pass) serve(next func() *class, budget int) (gaveUp bool) {
	// Once nothing more will be reserved for, and every shape is a misfit, there is nothing left to learn.
	for cl := next(); cl != nil && len(p.order.skipped) < len(p.order.backlog.shapes); cl = next() {
		before := p.cluster.Work - p.backfill.work
		if starts := p.consider(cl); starts != nil {
			if !p.start(cl, starts) {
				break
			}
			continue
		}
		p.order.passOver(cl)
		if cl.hopelessAt == 0 {
			p.backfill.depth++
		}
		if p.cluster.Runs.Slots() >= p.hurryAt {
			budget, p.hurryAt = min(budget, p.wasted+quickBudget), unlimited
		}
		p.wasted += 1 + p.cluster.Work - p.backfill.work - before
		// A new job must not take slots that are to be kept for a job further back, so look for that job as long as the whole budget allows.
		mustGoOn := len(p.untried) > 0 && p.backfill.wantsMore() && p.wasted <= workBudget
		if p.wasted > budget && !mustGoOn {
			return true
		}
	}
	return false
}

// consider tries the oldest job of a class, unless the outcome is known. It gives the runs that start, if any do.
func (p *pass) consider(cl *class) []Holding {
	if p.cluster.Runs.atUserLimit(cl.user) {
		return nil
	}
	job, doneReserving := candidateJob{class: cl, id: cl.oldest(), starving: p.order.starving(cl)}, !p.backfill.wantsMore()
	if doneReserving {
		p.order.skipped = p.misfits
	}
	if p.misfits[cl.shape] {
		p.backfill.block(job)
		return nil
	}
	s := &search{request: p.requestOf(cl), picksDevices: true}
	allocation, hasRoom := p.try(job, s)
	if allocation == nil && cl.spec.MinRunTime != nil {
		allocation = p.tryShorter(job, s)
	}
	if allocation != nil {
		return s.starts(p.cluster.Now, job.id, allocation)
	}
	// A job that has room, but would delay a reservation, is not reserved for. While reservations are
	// still being made its shape must not count as a misfit, or the next job of that shape would get one.
	if !s.perUser && (!hasRoom || doneReserving) {
		p.misfits[cl.shape] = true
	}
	return nil
}

// requestOf spares each task of an array a copy of its request.
func (p *pass) requestOf(cl *class) *Request {
	if p.last.class != cl {
		p.last.class, p.last.request = cl, cl.request()
	}
	return p.last.request
}

// fitNow is search.fitNow from the class's bookmark.
func (p *pass) fitNow(s *search, cl *class) *pb.Allocation {
	// Each environment and each set has hosts of its own.
	if len(s.request.environments) > 1 || len(s.hostSets()) > 1 {
		return s.fitNow(p.cluster, nil)
	}
	mark := p.bookmarks[cl]
	mark.catchUp(p.startedOn, p.cluster.index.free(s.request.packs(s.request.choices()[0])))
	s.perUser = mark.perUser
	allocation := s.fitNow(p.cluster, &mark)
	if allocation != nil {
		p.bookmarks[cl] = mark
	}
	return allocation
}

// start hands one job's starts to the caller, and reports whether the pass goes on.
func (p *pass) start(cl *class, starts []Holding) bool {
	if p.yield == nil {
		p.end = foundJob
		return false
	}
	p.order.started(cl, starts[0].Job)
	p.end = p.scheduler.yieldAll(p.yield, starts)
	slots := 0
	for _, start := range starts {
		slots += Slots(start.Allocation)
		for _, share := range start.Allocation.Shares {
			p.startedOn = append(p.startedOn, p.cluster.Config.Hosts[share.Host])
		}
	}
	if p.end != ranItsCourse || isFull(p.cluster) {
		return false
	}
	p.order.ranking.started(cl.group.sample, slots)
	p.order.advance(cl.group)
	return true
}

func (p *pass) nextUntried() *class {
	for ; len(p.untried) > 0; p.untried = p.untried[1:] {
		if cl := p.untried[0]; cl.jobs.len() > 0 && !p.order.passed[cl] {
			return cl
		}
	}
	return nil
}

// finish hands the scheduler what the next pass needs.
func (p *pass) finish() {
	s, reservations := p.scheduler, p.backfill.reservations
	s.order.promotions = p.order.handOn(reservations)
	if p.backfill.work > cheapWork {
		s.plan.reservations, s.plan.kept = reservations, lease{p.cluster.Now, keepFor(p.backfill.work)}
	}
	s.needsSweep, s.lastUsed = s.needsSweep || p.backfill.heldByOldPlan, p.cluster.Runs.Slots()
	if p.end != ranItsCourse || p.yield == nil {
		s.Backlog.untried = append(p.untried, s.Backlog.untried...)
	}
}
