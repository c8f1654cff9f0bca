package sched

import (
	"maps"
	"time"

	"gridiron/policy/id"
)

// Foresight runs the scheduler ahead on a copy, with every run lasting as long as it may and no new job arriving.
type Foresight struct {
	// Starts has when each job's first task starts, and Order the same jobs in that order.
	Starts map[id.Job]time.Time
	Order  []id.Job

	present, future *Cluster
	waiting         *Backlog
	ready           func(id.Job) int
	started         map[id.Job]int
	run             id.Run
	over            bool
}

// Foresee prepares one. Ready gives how many more tasks a job could start. In a cluster too large to copy it sees nothing.
func (b *Backlog) Foresee(c *Cluster, ready func(id.Job) int) *Foresight {
	if b.classCount+len(c.holdings)+len(c.Site.Hosts) > forecastBudget/4 {
		return &Foresight{over: true}
	}
	f := &Foresight{
		Starts: map[id.Job]time.Time{}, present: c, future: c.copy(), waiting: b.copy(), ready: ready, started: map[id.Job]int{},
		run: 1 << 63, // beyond every real run
	}
	f.future.Reservations = maps.Clone(c.Reservations)
	return f
}

// Advance spends about so much Work, stops early at the start of a job, and reports whether there may be more to see.
// The real cluster may move on between two calls.
func (f *Foresight) Advance(work int, until id.Job) bool {
	if f.over || f.present.Site != f.future.Site {
		return false
	}
	for limit := min(f.future.Work+work, forecastBudget); f.future.Work < limit; f.future.Work += 1 + len(f.waiting.bands) {
		before := f.run
		for next := range f.waiting.Schedule(f.future) {
			if f.over = !f.start(next) || next.Job == until; f.over || f.future.Work > limit {
				return !f.over && f.future.Work < forecastBudget
			}
		}
		// Starts change the order, so the next pass may find more.
		if f.over = f.run == before && !f.future.endNextRuns(); f.over {
			return false
		}
	}
	return f.future.Work < forecastBudget
}

// start reports false if the job has meanwhile started in earnest, or has changed, so that the copy is out of date.
func (f *Foresight) start(next Holding) bool {
	if cl := f.waiting.classFor(next.Job); cl == nil || cl.oldest() != next.Job {
		return false
	}
	f.run++
	f.future.Charge(f.run, next)
	if f.started[next.Job]++; f.started[next.Job] == 1 {
		f.Starts[next.Job], f.Order = f.future.Now, append(f.Order, next.Job)
	}
	if f.started[next.Job] >= f.ready(next.Job) {
		f.waiting.Remove(next.Job)
	}
	return true
}
