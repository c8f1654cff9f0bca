package sched

import (
	"iter"
	"slices"

	"gridiron/policy/id"
)

// A pass gives up once it has spent so much Work on jobs that do not start. Only a line of thousands, beside
// slots that none of them can use, takes that much; and while the line is known to be such, passes give up sooner.
const (
	patience      = 10_000
	shortPatience = 200
)

// Schedule yields what to give one task after another, until nothing more fits. Before it takes the
// next, the caller must charge the cluster, and remove a job that has no more to start.
//
// A pass that gives up tries only the new jobs of the rest, and sets Unfinished.
func (b *Backlog) Schedule(c *Cluster) iter.Seq[Holding] {
	if b.long {
		return b.schedule(c, shortPatience)
	}
	return b.schedule(c, patience)
}

// ScheduleAll is Schedule however long that takes.
func (b *Backlog) ScheduleAll(c *Cluster) iter.Seq[Holding] { return b.schedule(c, unlimited) }

func (b *Backlog) schedule(c *Cluster, most int) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		if b.Unfinished = b.Unfinished && most != unlimited; c.full() {
			b.file(c.Site)
			return
		}
		p := pass{line: &b.line, plan: newPlanner(c), yield: yield}
		fresh := p.form(c)
		c.beginPlanning()
		defer p.conclude()
		gaveUp := p.serve(p.next, most)
		if b.long = gaveUp || p.wasted > patience; !gaveUp {
			return
		}
		b.Unfinished, p.wasted = true, 0
		p.serve(func() *class {
			for ; len(fresh) > 0; fresh = fresh[1:] {
				if cl := fresh[0]; cl.jobs.Len() > 0 && cl.passedIn != p.pass {
					return cl
				}
			}
			return nil
		}, patience)
	}
}

type pass struct {
	*line
	plan  *planner
	yield func(Holding) bool
	// misfits counts the shapes that have been found not to fit.
	misfits, wasted int
}

// serve reports whether it ran out of patience.
func (p *pass) serve(next func() *class, patience int) bool {
	for cl := next(); cl != nil && !p.hopeless(); cl = next() {
		before, job := p.Work-p.plan.foresight, cl.oldest()
		holding, admitted := p.try(cl)
		if !admitted {
			p.plan.askers++
			p.passOver(cl)
			if p.wasted += 1 + p.Work - p.plan.foresight - before; p.wasted > patience {
				return true
			}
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

// hopeless reports whether every shape has been tried, and all that will be reserved for has been met.
func (p *pass) hopeless() bool { return p.skipsMisfits && p.misfits >= len(p.backlog.shapes) }

func (p *pass) try(cl *class) (Holding, bool) {
	if p.atRunLimit(cl.owner.user) {
		return Holding{}, false
	}
	asker := passed{cl.oldest(), cl, p.senior(cl)}
	p.skipsMisfits = !p.plan.wantsMore()
	if cl.misfitIn == p.pass {
		p.plan.note(asker)
		return Holding{}, false
	}
	p.personal = false
	holding, fitsNow, admitted := p.plan.admit(asker)
	// One that only has to make way is not reserved for, and nor may its like be.
	if !admitted && !p.personal && (!fitsNow || p.skipsMisfits) {
		cl.misfitIn = p.pass
		p.misfits++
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
	p.backlog.Unfinished = p.backlog.Unfinished || p.plan.outdated
	p.plan.conclude()
}
