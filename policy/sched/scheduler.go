package sched

import (
	"iter"
	"maps"
	"time"

	"gridiron/policy/id"
)

// Scheduler starts the jobs of a Backlog on a Cluster. It holds what lasts from one pass to the next.
type Scheduler struct {
	Backlog *Backlog
	// Ready gives how many more tasks a job in the backlog could start. Nil stands for one.
	Ready       func(id.Job) int
	cluster     *Cluster
	order       order
	plan        plan
	preemptions preemptions
	// idleSince has the hosts that PlanPower has found idle, and on which nothing has started since.
	idleSince map[string]time.Time
	// estimate is for queries. No pass reads it.
	estimate cachedEstimate

	// longLine is set while passes run out of budget, and lastUsed is the slots that were in use after the last pass.
	longLine bool
	lastUsed int
	// needsSweep is set when a pass has left some jobs out, until a sweep begins. The sweep is nil unless one is under way.
	needsSweep bool
	sweep      *sweep
	// endings counts the runs that have ended, so that a pass notices when resources come free.
	endings int
}

// New makes a Scheduler with an empty backlog. A cluster has one scheduler: the last that was made for it.
func New(c *Cluster, policy Policy) *Scheduler { return newScheduler(c, policy, newBacklog(c.Config)) }

func newScheduler(c *Cluster, policy Policy, b *Backlog) *Scheduler {
	s := &Scheduler{Backlog: b, cluster: c, order: order{cluster: c, backlog: b, policy: policy, changedUsers: map[string]bool{}}, lastUsed: unlimited, idleSince: map[string]time.Time{}}
	c.scheduler = s
	return s
}

// cloneOn gives a scheduler with the same jobs for a clone of the cluster.
func (s *Scheduler) cloneOn(c *Cluster, ready func(id.Job) int) *Scheduler {
	other := newScheduler(c, s.order.policy, s.Backlog.clone())
	other.Ready, other.order.promotions, other.preemptions.promotions = ready, s.order.copied(), s.preemptions.copied()
	return other
}

func (s *Scheduler) ready(job id.Job) int {
	if s.Ready == nil {
		return 1
	}
	return s.Ready(job)
}

func (s *Scheduler) configChanged() {
	s.forgetUnmanagedHosts()
	s.Backlog.reread(s.cluster.Config)
	s.order.ranking, s.plan = nil, plan{}
	s.preemptions.preemptable, s.preemptions.owners = nil, nil
}

// runChanged has the sign +1 for a start and -1 for an end.
func (s *Scheduler) runChanged(run id.Run, h Holding, sign int) {
	s.order.changedUsers[h.User.GetName()] = true
	s.plan.follow(s.cluster.Config, run, h, sign)
	s.preemptions.plan.follow(s.cluster.Config, run, h, sign)
	s.preemptions.follow(s.cluster.Config, run, h, sign)
	for _, share := range h.Allocation.Shares {
		delete(s.idleSince, share.Host)
	}
	if sign < 0 {
		s.endings++
	}
}

func (s *Scheduler) reservationsChanged() { s.plan = plan{} }

func (s *Scheduler) historyChanged(user string) { s.order.changedUsers[user] = true }

// Rerank ranks all groups afresh if that is soon due. Call it once a second, to spare passes and queries that work.
func (s *Scheduler) Rerank() {
	if ranking := s.order.ranking; ranking == nil || !(lease{ranking.at, rankingLife / 2}).covers(s.cluster.Now) {
		s.order.ranking = nil
		s.order.update()
	}
}

// Schedule yields what to give one task after another, until nothing more fits. Before it takes the next,
// the caller must charge the cluster, and remove a job that has no more to start. It may also end runs. Afterwards it must call TakeVictims.
//
// A pass gives up once it has spent the workBudget on jobs that do not start, which takes thousands of them beside slots that none can use.
// Of the remaining jobs it then tries only the new ones, and leaves the scheduler Unfinished.
func (s *Scheduler) Schedule() iter.Seq[Holding] { return s.passes(s.serveWithinBudget) }

func (s *Scheduler) serveWithinBudget(p *pass) {
	budget := workBudget
	if s.longLine {
		budget = quickBudget
	}
	// The last pass found no job for the slots that it left free. Unless trying all classes
	// is cheap, at two units each, this pass hurries once it is down to as few free slots.
	if 2*len(s.Backlog.classes) > cheapWork {
		p.hurryAt = s.lastUsed
	}
	gaveUp := p.serve(p.order.next, budget)
	s.longLine = gaveUp && p.wasted > budget
	if gaveUp {
		s.needsSweep, p.wasted, p.hurryAt = true, 0, unlimited
		p.serve(p.nextUntried, workBudget)
	}
}

// ScheduleAll is Schedule without giving up, however long that takes.
func (s *Scheduler) ScheduleAll() iter.Seq[Holding] {
	return s.passes(func(p *pass) { p.serve(p.order.next, unlimited) })
}

// passes runs one pass, and another whenever the caller has ended a run in the middle of the last.
func (s *Scheduler) passes(run func(*pass)) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		for s.passOnce(run, yield) == resourcesFreed {
			continue
		}
	}
}

func (s *Scheduler) passOnce(run func(*pass), yield func(Holding) bool) passEnd {
	end, deferred := s.preemptBefore(yield)
	if end != ranItsCourse {
		return end
	}
	var reserved *backfill
	if p := s.newPass(yield); p != nil {
		run(p)
		p.finish()
		end, reserved = p.end, &p.backfill
	}
	if end != ranItsCourse {
		return end
	}
	return s.preemptAfter(yield, deferred, reserved)
}

// yieldAll hands one job's starts to the caller.
func (s *Scheduler) yieldAll(yield func(Holding) bool, starts []Holding) passEnd {
	endings := s.endings
	for _, start := range starts {
		if !yield(start) {
			return callerStopped
		}
	}
	if s.endings != endings {
		return resourcesFreed
	}
	return ranItsCourse
}

// sweep is a try of all jobs, in as many steps as that takes.
type sweep struct {
	// misfits lets each step get further than the last. It lasts until the sweep ends, and decides no start.
	misfits map[*shape]bool
	budget  int
}

// Unfinished reports whether passes have left some jobs untried, so that a Sweep is due.
func (s *Scheduler) Unfinished() bool { return s.needsSweep || s.sweep != nil }

// Sweep takes one step, which is short unless it finds a job to start. It yields as Schedule does.
func (s *Scheduler) Sweep() iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		// Go through all jobs again, since a shape that the sweep has left out may fit by now, and would go first.
		if s.sweepStep() {
			s.ScheduleAll()(yield)
		}
	}
}

// sweepStep reports whether it has found a job that could start.
func (s *Scheduler) sweepStep() bool {
	p := s.newPass(nil)
	if p == nil {
		s.needsSweep, s.sweep = false, nil
		return false
	}
	defer p.finish()
	if s.sweep == nil {
		s.needsSweep, s.sweep = false, &sweep{p.misfits, backgroundBudget}
	}
	p.misfits = s.sweep.misfits
	maps.DeleteFunc(p.misfits, func(gone *shape, _ bool) bool { return gone.classes == 0 })
	known := len(p.misfits)
	gaveUp := p.serve(p.order.next, s.sweep.budget)
	s.longLine = known > 0 || p.wasted > workBudget
	switch {
	case !gaveUp:
		s.sweep = nil
	case len(p.misfits) == known:
		s.sweep.budget *= 2 // these jobs wait for reasons that concern their owners, which are not remembered
	}
	return p.end == foundJob
}
