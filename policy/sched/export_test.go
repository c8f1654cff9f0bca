package sched

import (
	"iter"

	"gridiron/policy/id"
)

// HostSample is the bound of the score stage.
const HostSample = hostSample

// ExactVictims is the bound of the preempt stage.
const ExactVictims = exactVictims

// Shortcut names something that the scheduler does and its naive twin does not.
type Shortcut string

// ScheduleAndNote is Schedule, and notes which shortcuts the pass takes.
func (s *Scheduler) ScheduleAndNote(taken map[Shortcut]bool) iter.Seq[Holding] {
	ranking, peaks := s.order.ranking, len(s.cluster.Reservations.usage)
	return s.passes(func(p *pass) {
		projections := len(s.plan.projections)
		s.needsSweep = false
		s.serveWithinBudget(p)
		taken["kept order"] = ranking == p.order.ranking
		taken["skipped misfits"] = len(p.order.skipped) > 0
		taken["kept projection"] = projections > 0 && p.backfill.projections > 0
		taken["kept peak"] = peaks > 0
		taken["old plan"] = p.backfill.oldPlan
		taken["gave up"] = s.needsSweep
		for cl := range p.order.passed {
			taken["shared misfit"] = taken["shared misfit"] || p.misfits[cl.shape] && cl.classes > 1
			taken["known hopeless"] = taken["known hopeless"] || cl.hopelessAt != 0 && cl.hopelessAt != p.cluster.Now.Unix()
		}
		first, _ := p.cluster.index.usual().order.Min()
		for _, mark := range p.bookmarks {
			taken["bookmark"] = taken["bookmark"] || first.host != nil && first.compare(mark.hostScore) < 0
		}
	})
}

// Promotions gives what the last pass has handed on about the jobs that go ahead.
func (s *Scheduler) Promotions() (reservedFor, promised []id.Job, starvingNext bool) {
	return s.order.reservedFor, s.order.promised, s.order.starvingNext
}
