package sched

import (
	"iter"
	"slices"

	"gridiron/policy/id"
)

// A pass gives up once it has spent so much Work on jobs that do not start. Only a line of thousands, beside
// slots that none of them can use, takes that much. Passes give up sooner while the line is known to be such. Among
// many classes they also do once as many slots are in use as after the last pass, since that found no job for the rest.
const (
	fullPatience  = 10_000
	shortPatience = 200
	manyClasses   = 1000
)

// Schedule yields what to give one task after another, until nothing more fits. Before it takes the
// next, the caller must charge the cluster, and remove a job that has no more to start.
//
// A pass that gives up tries only the new jobs of the rest, and leaves the backlog Unfinished.
func (b *Backlog) Schedule(c *Cluster) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		p := b.newPass(c, yield)
		if p == nil {
			return
		}
		defer p.conclude()
		most := fullPatience
		if b.long {
			most = shortPatience
		}
		if b.classCount > manyClasses {
			p.usedBefore = b.lastUsed
		}
		gaveUp := p.serve(p.next, most)
		b.long = gaveUp && p.wasted > most
		if gaveUp {
			b.untried = true
			p.serveFresh()
		}
	}
}

// ScheduleAll is Schedule however long that takes.
func (b *Backlog) ScheduleAll(c *Cluster) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		if p := b.newPass(c, yield); p != nil {
			defer p.conclude()
			p.serve(p.next, unlimited)
		}
	}
}

type pass struct {
	*line
	plan  *planner
	yield func(Holding) bool
	// misfits counts the shapes that have been found not to fit.
	misfits, wasted int
	// usedBefore is the slots in use from which on it has less patience.
	usedBefore int
	// A scouting pass starts nothing, and ends once it has found a job that could start.
	scouting, found bool
	// cutShort is set if the caller has wanted no more.
	cutShort bool
}

// newPass gives nil if there is no need to look at any job.
func (b *Backlog) newPass(c *Cluster, yield func(Holding) bool) *pass {
	if c.full() {
		b.file(c.Site)
		b.fresh = nil
		return nil
	}
	p := &pass{line: &b.line, plan: newPlanner(c), yield: yield, usedBefore: unlimited}
	p.form(c)
	c.beginPlanning()
	return p
}

func (p *pass) serveFresh() {
	p.wasted, p.usedBefore = 0, unlimited
	p.serve(func() *class {
		for b := p.backlog; len(b.fresh) > 0; b.fresh = b.fresh[1:] {
			if cl := b.fresh[0]; cl.jobs.len() > 0 && cl.band != nil && cl.passedIn != p.pass {
				return cl
			}
		}
		return nil
	}, fullPatience)
}

// serve reports whether it ran out of patience.
func (p *pass) serve(next func() *class, patience int) bool {
	for cl := next(); cl != nil && !p.hopeless(); cl = next() {
		before, job := p.Work-p.plan.foresight, cl.oldest()
		holding, admitted := p.try(cl)
		if !admitted {
			if p.passOver(cl); cl.hopelessAt == 0 {
				p.plan.askers++
			}
			if p.UsedInAll() >= p.usedBefore {
				patience, p.usedBefore = min(patience, p.wasted+shortPatience), unlimited
			}
			if p.wasted += 1 + p.Work - p.plan.foresight - before; p.wasted > patience && !p.mustGoOn() {
				return true
			}
			continue
		}
		if p.found = true; p.scouting {
			break
		}
		p.promised, p.seniorsTurn = slices.DeleteFunc(p.promised, func(other id.Job) bool { return other == job }), !p.seniorsTurn
		holding.Job = job
		if p.cutShort = !p.yield(holding); p.cutShort || p.full() {
			break
		}
		p.started(cl.band.like, Slots(holding.Allocation))
		p.advance(cl.band)
	}
	return false
}

// mustGoOn reports whether a new job could otherwise take slots that are to be kept for one further back.
func (p *pass) mustGoOn() bool {
	return len(p.backlog.fresh) > 0 && p.plan.wantsMore() && p.wasted <= fullPatience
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
	p.backlog.untried = p.backlog.untried || p.plan.outdated
	p.backlog.lastUsed = p.UsedInAll()
	p.plan.conclude()
	if !p.cutShort && !p.scouting {
		p.backlog.fresh = nil
	}
	if !p.found && !p.countsTickets() {
		p.form(p.Cluster) // no start waits for it now, and one may in the next pass
	}
}
