package sched

import (
	"iter"
	"slices"

	"gridiron/policy/id"
)

// patience is the work, counted in Cluster.Work, that a pass spends on jobs that do not fit before it gives up.
// Only a line of thousands beside slots that none of them can use takes that much.
const patience = 10_000

// Schedule yields what to give one task after another, until nothing more fits. Before it takes the
// next, the caller must charge the cluster, and remove a job that has no more to start.
//
// A pass that runs out of patience tries only the new jobs of the rest, and sets Unfinished.
func (b *Backlog) Schedule(c *Cluster) iter.Seq[Holding] { return b.schedule(c, patience) }

// ScheduleAll is Schedule however long that takes.
func (b *Backlog) ScheduleAll(c *Cluster) iter.Seq[Holding] { return b.schedule(c, unlimited) }

func (b *Backlog) schedule(c *Cluster, patience int) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		if b.Unfinished = b.Unfinished && patience != unlimited; c.full() {
			b.file(c.Site)
			return
		}
		p := pass{line: &b.line, plan: newPlanner(c), yield: yield, misfits: map[*shape]bool{}}
		fresh := p.form(c)
		if p.serve(p.next, patience) {
			b.Unfinished, p.wasted = true, 0
			p.serve(func() *class {
				fresh = slices.DeleteFunc(fresh, func(cl *class) bool { return cl.jobs.Len() == 0 || cl.passedIn == p.line.pass })
				if len(fresh) == 0 {
					return nil
				}
				return fresh[0]
			}, patience)
		}
		p.conclude()
	}
}

type pass struct {
	*line
	plan  *planner
	yield func(Holding) bool
	// misfits are the shapes that would not fit whoever asked. Nothing comes free during a pass.
	misfits map[*shape]bool
	wasted  int
}

// serve reports whether it ran out of patience.
func (p *pass) serve(next func() *class, patience int) bool {
	for cl := next(); cl != nil; cl = next() {
		before, job := p.Work, cl.oldest()
		holding, admitted := p.try(cl)
		if !admitted {
			p.passOver(cl)
			if p.Work++; p.wasted > patience {
				return true
			}
			p.wasted += p.Work - before
			continue
		}
		p.promised, p.seniorsTurn = slices.DeleteFunc(p.promised, func(other id.Job) bool { return other == job }), !p.seniorsTurn
		if holding.Job = job; !p.yield(holding) || p.full() {
			break
		}
		p.started(cl.band.like, Slots(holding.Allocation))
		p.advance(cl.band)
	}
	return false
}

func (p *pass) try(cl *class) (Holding, bool) {
	if p.atRunLimit(cl.owner.user) {
		return Holding{}, false
	}
	asker := passed{cl.oldest(), cl, p.senior(cl)}
	if p.misfits[cl.shape] {
		p.plan.note(asker)
		return Holding{}, false
	}
	p.personal = false
	holding, fitsNow, admitted := p.plan.admit(asker)
	if !fitsNow && !p.personal {
		p.misfits[cl.shape] = true
	}
	return holding, admitted
}

func (p *pass) conclude() {
	if p.plan.promises != nil {
		p.promised = nil
	}
	for _, promise := range p.plan.promises {
		if cl := p.backlog.classFor(promise.job); cl != nil && (promise.moment.IsZero() || p.senior(cl)) {
			p.promised = append(p.promised, promise.job)
		}
	}
	p.dropCheapFutures()
}
