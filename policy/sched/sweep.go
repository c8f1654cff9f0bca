package sched

import "iter"

const sweepPatience = 3 * fullPatience

// sweep is a try of the whole line, in as many passes as that takes. Each gets further than
// the last by leaving out the shapes that have not fitted since the first.
type sweep struct {
	first    uint64
	patience int
}

// Unfinished reports whether passes have left some of the line untried, so that it wants a Sweep.
func (b *Backlog) Unfinished() bool { return b.untried || b.sweep != sweep{} }

// Sweep takes one step, which is short unless it finds a job to start. It yields as Schedule does.
func (b *Backlog) Sweep(c *Cluster) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		// A shape that was left out may fit by now, and would go first.
		if b.scout(c) {
			b.ScheduleAll(c)(yield)
		}
	}
}

// scout reports whether it has found a job that could start.
func (b *Backlog) scout(c *Cluster) bool {
	p := b.newPass(c, nil)
	if p == nil {
		b.untried, b.sweep = false, sweep{}
		return false
	}
	defer p.conclude()
	if b.sweep == (sweep{}) {
		b.untried, b.sweep = false, sweep{p.pass, sweepPatience}
	}
	p.scouting = true
	known := p.recall(b.sweep.first)
	gaveUp := p.serve(p.next, b.sweep.patience)
	b.long = known > 0 || p.wasted > fullPatience
	switch {
	case !gaveUp:
		b.sweep = sweep{}
	case p.misfits == known:
		b.sweep.patience *= 2 // its jobs wait for reasons of their owners', which are not remembered
	}
	return p.found
}

// recall takes over the misfits of the passes since an earlier one, and counts them.
func (p *pass) recall(since uint64) int {
	for _, s := range p.backlog.shapes {
		if s.misfitIn >= since {
			s.misfitIn = p.pass
			p.misfits++
		}
	}
	return p.misfits
}
