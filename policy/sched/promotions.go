package sched

import (
	"slices"

	"gridiron/policy/id"
)

// promotions is what a pass hands on to the next about the jobs that go ahead.
type promotions struct {
	// reservedFor and preempted go ahead of all that have no higher priority or urgency.
	reservedFor, preempted []id.Job
	// promised has every job that was reserved for. No job goes ahead of those only for a prediction.
	promised []id.Job
	// starvingNext changes with every start.
	starvingNext bool
}

func (p promotions) copied() promotions {
	return promotions{slices.Clone(p.reservedFor), slices.Clone(p.preempted), slices.Clone(p.promised), p.starvingNext}
}

// started must be followed by advance, once the job has been charged.
func (c *cursor) started(cl *class, job id.Job) {
	isIt := func(other id.Job) bool { return other == job }
	c.reservedFor, c.preempted, c.promised = slices.DeleteFunc(c.reservedFor, isIt), slices.DeleteFunc(c.preempted, isIt), slices.DeleteFunc(c.promised, isIt)
	c.starvingNext = !c.starvingNext
	delete(c.weights, cl.user.Name)
}

// untried gives a job's class, if the job is the next of it to be tried in this walk.
func (c *cursor) untried(job id.Job) *class {
	cl := c.backlog.find(job)
	if cl == nil || cl.group == nil || c.passed[cl] || cl.oldest() != job || c.picks != nil && !c.picks(cl.group) {
		return nil
	}
	return cl
}

// promoted yields the classes that go ahead of all groups.
func (c *cursor) promoted(yield func(*class) bool) {
	first, _ := c.byRank.Min()
	for _, jobs := range [...][]id.Job{c.reservedFor, c.preempted} {
		for _, job := range jobs {
			if cl := c.untried(job); cl != nil && c.turnOf(cl).ownScore >= first.ownScore && !yield(cl) {
				return
			}
		}
	}
}

// handOn gives the promotions after a walk that has made some reservations.
func (c *cursor) handOn(reservations []backfillReservation) promotions {
	next := c.promotions
	if reservations != nil {
		next.reservedFor, next.promised = nil, nil
	}
	for _, r := range reservations {
		cl := c.backlog.find(r.job)
		if cl == nil || c.policy != FairShare && !r.at.IsZero() {
			continue
		}
		next.promised = append(next.promised, r.job)
		if r.at.IsZero() || c.starving(cl) {
			next.reservedFor = append(next.reservedFor, r.job)
		}
		// The room that has been gathered for one wide job should serve its starving like too, before small jobs break it up again.
		if second, since := cl.jobs.second(); second != 0 && c.starvingSince(since) {
			next.reservedFor = append(next.reservedFor, second)
		}
	}
	return next
}
