package sched

// The preempt stage has runs put back in the queue, for jobs that the site has given that right. It picks victims only
// where their ends make room for a task, and keeps that room from all other jobs until the task has started.
//
// The stage runs before a pass for the jobs of queues that have a preempt_list, so that no guest takes a slot only to lose it at once.
// It runs again after the pass for the other rules, and for the jobs that seemed to fit without preempting.

import (
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// maxPending bounds the tasks that wait for victims at once, since each costs a search in every pass.
const maxPending = 256

// Victim is a run that must give way.
type Victim struct {
	Run id.Run
	// For is the job that gets its room.
	For id.Job
	// Grace is the time that it has to end.
	Grace time.Duration
}

// preemptions is what the stage hands on from pass to pass.
type preemptions struct {
	pending []pendingStart
	// victims have been picked, and the caller has not taken them yet.
	victims []Victim
	// promotions and plan are those of the queues that preempt. The plan lasts for one stage.
	promotions
	plan plan
	// preemptable has the runs that some rule covers, and owners says whether a user has access to a queue that preempts.
	// Both are exact caches, which are nil until they are needed, and again after a change of the configuration.
	preemptable map[id.Run]bool
	owners      map[messageKey]bool
}

// pendingStart is the room that a class's next task will have once some runs have ended.
type pendingStart struct {
	class *class
	// queue is as in Request.preemptsIn.
	queue   string
	holding Holding
	awaits  []id.Run
}

// TakeVictims gives the runs that the last pass has preempted. The caller must stop them, and tell the Cluster so, before the next pass.
func (s *Scheduler) TakeVictims() []Victim {
	victims := s.preemptions.victims
	s.preemptions.victims = nil
	return victims
}

// Awaited lists the jobs that are ending to make room for a job.
func (s *Scheduler) Awaited(job id.Job) (jobs []id.Job) {
	cl, nth := s.Backlog.find(job), 0
	for _, pending := range s.preemptions.pending {
		if pending.class != cl {
			continue
		}
		if s.nthReady(cl, nth) == job {
			for _, run := range pending.awaits {
				if h, runs := s.cluster.Runs.holdings[run]; runs {
					jobs = append(jobs, h.Job)
				}
			}
		}
		nth++
	}
	slices.Sort(jobs)
	return slices.Compact(jobs)
}

// nthReady gives the job that a class's start with that index, from 0, would go to. It is 0 if the class has no more to start.
func (s *Scheduler) nthReady(cl *class, nth int) id.Job {
	if cl.group == nil {
		return 0
	}
	for job := range cl.jobs.all {
		nth -= s.ready(job) / max(cl.anonymous.together, 1)
		if nth < 0 {
			return job
		}
	}
	return 0
}

// leaving has the runs that are about to end. One on a silent host may never do so.
func (s *Scheduler) leaving() map[id.Run]bool {
	c := s.cluster
	runs := maps.Clone(c.stopping)
	maps.DeleteFunc(runs, func(run id.Run, _ bool) bool { return !c.reaches(c.Runs.holdings[run]) })
	for _, victim := range s.preemptions.victims {
		if _, goesOn := c.Runs.holdings[victim.Run]; goesOn {
			runs[victim.Run] = true
		}
	}
	return runs
}

func (c *Cluster) reaches(h Holding) bool {
	return !slices.ContainsFunc(h.Allocation.Shares, func(share *pb.Share) bool { return c.Hosts[share.Host] == nil || !c.Hosts[share.Host].Connected })
}

// pendingChange is what to add to the present usage for the time when all pending starts have been made. It is nil without any.
func (s *Scheduler) pendingChange() usage {
	if len(s.preemptions.pending) == 0 {
		return nil
	}
	c, change := s.cluster, usage{}
	for run := range s.leaving() {
		change.add(c.Config, c.Runs.holdings[run], -1)
	}
	for _, pending := range s.preemptions.pending {
		change.add(c.Config, pending.holding, +1)
	}
	return change
}

// limitLeaving is for a clone that runs ahead. The runs that pending starts wait for end once their grace time is up.
func (s *Scheduler) limitLeaving() {
	if len(s.preemptions.pending) == 0 {
		return
	}
	c := s.cluster
	for run := range s.leaving() {
		h := c.Runs.holdings[run]
		if until := c.Now.Add(graceOf(c.Config, h)); h.Until.IsZero() || h.Until.After(until) {
			c.Refund(run)
			h.Until = until
			c.Charge(run, h)
		}
		c.Stop(run)
	}
	s.TakeVictims()
}

func graceOf(cfg *config.Cluster, h Holding) time.Duration {
	return cfg.Instance(InstanceOf(h.Allocation.Shares[0])).PreemptGrace
}

// preemptStage is one go through the jobs that may preempt.
type preemptStage struct {
	*Scheduler
	yield   func(Holding) bool
	leaving map[id.Run]bool
	// mayDefer is set before a pass. deferred is then set if some job has been left to the pass.
	mayDefer, deferred bool
	end                passEnd
}

// preemptBefore makes the pending starts that can be made, and serves the queues that preempt. It reports whether it has left a job to the pass.
func (s *Scheduler) preemptBefore(yield func(Holding) bool) (end passEnd, deferred bool) {
	if cfg := s.cluster.Config; !cfg.Preemption.On() || !cfg.Server.Scheduling {
		s.preemptions.pending = nil
		return ranItsCourse, false
	}
	st := &preemptStage{Scheduler: s, yield: yield, leaving: s.leaving(), mayDefer: true}
	st.makePendingStarts()
	st.serveQueues()
	return st.end, st.deferred
}

// preemptAfter takes the pass's reservations, which are nil if it had no need to look at any job.
func (s *Scheduler) preemptAfter(yield func(Holding) bool, deferred bool, reserved *backfill) passEnd {
	rules := &s.cluster.Config.Preemption
	if !rules.On() || !s.cluster.Config.Server.Scheduling {
		return ranItsCourse
	}
	st := &preemptStage{Scheduler: s, yield: yield, leaving: s.leaving()}
	if deferred {
		st.serveQueues()
	}
	if rules.ByFlags || rules.MaxPreemptees > 0 {
		if reserved == nil {
			reserved = new(newBackfill(s.cluster, &s.plan))
		}
		lowest := s.lowestPreemptable()
		rights := func(r *Request) []right { return r.generalRights(lowest) }
		st.serve(s.order.among(func(g *group) bool { return rights(g.sample) != nil }, promotions{}), reserved, rights)
	}
	return st.end
}

func (st *preemptStage) makePendingStarts() {
	c, counted := st.cluster, map[*class]int{}
	earlier := slices.DeleteFunc(st.preemptions.pending, func(p pendingStart) bool {
		counted[p.class]++
		gone := func(share *pb.Share) bool { return c.Config.Instance(InstanceOf(share)) == nil }
		return st.nthReady(p.class, counted[p.class]-1) == 0 || slices.ContainsFunc(p.holding.Allocation.Shares, gone)
	})
	st.preemptions.pending = earlier
	others := backfill{cluster: c, pending: st.pendingChange()}
	st.preemptions.pending = nil
	for _, p := range earlier {
		others.pending.add(c.Config, p.holding, -1)
		if st.end == ranItsCourse && p.class.jobs.len() > 0 && st.start(candidateJob{class: p.class, id: p.class.oldest(), request: p.class.request().in(p.queue)}, &others) {
			continue
		}
		if st.end != ranItsCourse || slices.ContainsFunc(p.awaits, func(run id.Run) bool { return st.leaving[run] }) {
			st.preemptions.pending = append(st.preemptions.pending, p)
			others.pending.add(c.Config, p.holding, +1)
		}
	}
}

// serveQueues has reservations of its own, so that the owners of a host wait for no guest, and a wide job of theirs still gets its turn.
func (st *preemptStage) serveQueues() {
	if st.cluster.Config.Preemption.Queues == nil {
		return
	}
	order, reserved := st.order.among(st.isOwner, st.preemptions.promotions), newBackfill(st.cluster, &st.preemptions.plan)
	st.serve(order, &reserved, (*Request).queueRights)
	st.preemptions.promotions = order.handOn(reserved.reservations)
	st.preemptions.plan = plan{}
}

func (st *preemptStage) isOwner(g *group) bool {
	if st.preemptions.owners == nil {
		st.preemptions.owners = map[messageKey]bool{}
	}
	owns, known := st.preemptions.owners[g.owner]
	if !known {
		owns = slices.ContainsFunc(st.cluster.Config.Instances, func(i *config.Instance) bool { return i.Preempts != nil && i.Access.AllowsUser(g.sample.user) })
		st.preemptions.owners[g.owner] = owns
	}
	return owns
}

// serve gives up as a pass does, and then tries only the new classes.
func (st *preemptStage) serve(order *cursor, reserved *backfill, rights func(*Request) []right) {
	c, wasted, untried := st.cluster, 0, st.Backlog.untried
	reserved.pending = st.pendingChange()
	for cl := order.next(); cl != nil && st.end == ranItsCourse && wasted < workBudget; cl = order.next() {
		before, job := c.Work, candidateJob{class: cl, id: cl.oldest(), starving: order.starving(cl)}
		if st.serveClass(job, reserved, rights) {
			order.started(cl, job.id)
			order.advance(cl.group)
		} else {
			order.passOver(cl)
			wasted += 1 + c.Work - before
		}
	}
	for limit := c.Work + workBudget; wasted >= workBudget && len(untried) > 0 && st.end == ranItsCourse && c.Work < limit; untried = untried[1:] {
		if cl := untried[0]; cl.jobs.len() > 0 && !order.passed[cl] {
			st.serveClass(candidateJob{class: cl, id: cl.oldest()}, reserved, rights)
		}
	}
}

// serveClass reports whether it has started a task.
func (st *preemptStage) serveClass(job candidateJob, reserved *backfill, rights func(*Request) []right) bool {
	whole := job.class.request()
	if whole.reservation() != 0 {
		return false
	}
	for _, right := range rights(whole) {
		job.request = whole.in(right.queue)
		if st.start(job, reserved) {
			return true
		}
		if st.mayDefer && st.nthReady(job.class, st.pendingOf(job.class)) != 0 && (&search{request: whole}).fitNow(st.cluster, nil) != nil {
			st.deferred = true
			return false
		}
		if !st.preemptFor(job, right, reserved) && right.queue != "" {
			reserved.block(job)
		}
	}
	return false
}

// start reports whether the job has fitted into what is free.
func (st *preemptStage) start(job candidateJob, reserved *backfill) bool {
	s := &search{request: job.request, picksDevices: true}
	if st.cluster.Runs.atUserLimit(job.user) {
		return false
	}
	found := s.fitNow(st.cluster, nil)
	if found != nil {
		reserved.reserveForBlocked()
		found = reserved.fitAround(s, job, found)
	}
	if found == nil {
		return false
	}
	st.end = st.yieldAll(st.yield, s.starts(st.cluster.Now, job.id, found))
	return true
}

func (st *preemptStage) pendingOf(cl *class) (count int) {
	for _, pending := range st.preemptions.pending {
		if pending.class == cl {
			count++
		}
	}
	return count
}

// underUserLimit reports whether maxujobs leaves room for one more task, beside the user's pending ones.
func (st *preemptStage) underUserLimit(user *pb.User) bool {
	left := st.cluster.Config.Server.UserRunLimit
	if left == 0 {
		return true
	}
	for _, pending := range st.preemptions.pending {
		if pending.class.user.Name == user.Name {
			left--
		}
	}
	return st.cluster.Runs.held[shareholder{user: user.Name}].runs < left
}

// preemptFor finds room for one task of a class after another, and reports whether all have some.
func (st *preemptStage) preemptFor(job candidateJob, right right, reserved *backfill) bool {
	c := st.cluster
	var t *victimSearch
	for nth, limit := st.pendingOf(job.class), c.Work+planningBudget; st.nthReady(job.class, nth) != 0; nth++ {
		if len(st.preemptions.pending) >= maxPending || c.Work > limit || !st.underUserLimit(job.user) {
			return false
		}
		if t == nil {
			t = st.newVictimSearch(job, right, reserved)
		}
		victims, allocation := t.choose()
		if allocation == nil || right.most > 0 && len(victims) > 0 && len(st.leaving)+len(victims) > right.most {
			return false
		}
		pending := pendingStart{job.class, right.queue, job.request.holdingFrom(c.Now, allocation), st.awaitedFor(allocation, victims)}
		if pending.awaits == nil {
			return false // only a reservation is in its way, and no run
		}
		t.keep(victims, pending.holding)
		st.preemptions.pending = append(st.preemptions.pending, pending)
		for _, run := range victims {
			st.evict(run, st.nthReady(job.class, nth))
		}
		reserved.pending = st.pendingChange()
	}
	return true
}

// awaitedFor adds to some victims the runs that are leaving an allocation's hosts. With neither, it gives all runs that are leaving.
func (st *preemptStage) awaitedFor(allocation *pb.Allocation, victims []id.Run) []id.Run {
	awaited, leaving := slices.Clone(victims), slices.Sorted(maps.Keys(st.leaving))
	for _, run := range leaving {
		if sharesAHost(st.cluster.Runs.holdings[run].Allocation, allocation) {
			awaited = append(awaited, run)
		}
	}
	if len(awaited) == 0 {
		return leaving
	}
	return awaited
}

func sharesAHost(a, b *pb.Allocation) bool {
	return slices.ContainsFunc(a.Shares, func(share *pb.Share) bool { return SlotsOn(b, share.Host) > 0 })
}

func (st *preemptStage) evict(run id.Run, job id.Job) {
	cfg, h := st.cluster.Config, st.cluster.Runs.holdings[run]
	st.leaving[run] = true
	st.preemptions.victims = append(st.preemptions.victims, Victim{run, job, graceOf(cfg, h)})
	if cfg.Preemption.PreempteesFirst {
		st.order.preempted = append(st.order.preempted[max(0, len(st.order.preempted)-maxPending):], h.Job)
	}
}
