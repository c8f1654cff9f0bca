package sched

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Outlook is the backfill reservations that a pass would make now. It answers questions, and changes nothing that a pass reads.
type Outlook struct {
	cluster      *Cluster
	reservations []backfillReservation
}

// Outlook runs a pass that starts nothing. A real pass reserves only once a later job fits, so there may be no plan to read.
func (s *Scheduler) Outlook() Outlook {
	c := s.cluster
	if !c.Config.Server.Scheduling {
		return Outlook{cluster: c}
	}
	p := &pass{
		cluster: c, order: s.order.cursor(), backfill: newBackfill(c, &plan{}),
		misfits: map[*shape]bool{}, bookmarks: map[*class]bookmark{}, hurryAt: unlimited,
	}
	p.order.passed = map[*class]bool{}
	// A pass notes on a class that it is hopeless. Those notes are put back as they were.
	hopelessAt := map[*class]int64{}
	p.serve(func() *class {
		cl := p.order.next()
		if cl != nil {
			hopelessAt[cl] = cl.hopelessAt
		}
		return cl
	}, workBudget)
	p.backfill.reserveForBlocked()
	for cl, at := range hopelessAt {
		cl.hopelessAt = at
	}
	return Outlook{c, p.backfill.reservations}
}

// Reservations leaves out the jobs that wait only for a quota, since no slots are kept for those.
func (o Outlook) Reservations() (list []*pb.BackfillReservation) {
	for _, r := range o.reservations {
		if r.scope == everything {
			list = append(list, &pb.BackfillReservation{Job: uint64(r.job), Start: stampUnlessZero(r.at), Shares: r.allocation.Shares})
		}
	}
	return list
}

func stampUnlessZero(at time.Time) *timestamppb.Timestamp {
	if at.IsZero() {
		return nil
	}
	return timestamppb.New(at)
}

// maxWindows bounds the windows that have an end, since each costs a search.
const maxWindows = 16

// Windows gives the most slots that any one of the requests could have now, for longer and longer times.
func (o Outlook) Windows(requests []*Request) (windows []*pb.BackfillWindow) {
	longer := 0
	for _, until := range slices.Backward(append(o.nextStarts(), time.Time{})) {
		var best *pb.Allocation
		for _, r := range requests {
			if found := o.fitUntil(r, until); Slots(found) > Slots(best) {
				best = found
			}
		}
		if Slots(best) > longer {
			windows, longer = append(windows, &pb.BackfillWindow{Until: stampUnlessZero(until), Shares: best.Shares}), Slots(best)
		}
	}
	slices.Reverse(windows)
	return windows
}

// nextStarts lists the first times at which reservations of any kind begin.
func (o Outlook) nextStarts() (starts []time.Time) {
	for _, r := range o.reservations {
		starts = append(starts, r.at)
	}
	for _, r := range o.cluster.Reservations.ByID {
		starts = append(starts, r.Start.AsTime())
	}
	for _, r := range o.cluster.StandingReservations() {
		starts = append(starts, r.Start.AsTime())
	}
	starts = slices.DeleteFunc(starts, func(at time.Time) bool { return !at.After(o.cluster.Now) })
	slices.SortFunc(starts, time.Time.Compare)
	starts = slices.CompactFunc(starts, time.Time.Equal)
	return starts[:min(len(starts), maxWindows)]
}

// fitUntil takes a zero time for a job that never ends.
func (o Outlook) fitUntil(r *Request, until time.Time) *pb.Allocation {
	c := o.cluster
	if !c.Config.Server.Scheduling || c.Runs.atUserLimit(r.user) {
		return nil
	}
	sc := c.presentFor(r, max(until.Sub(c.Now), 0))
	for _, reserved := range o.reservations {
		if reserved.outlastedBy(Holding{Until: until}) {
			sc.views = append(sc.views, view{c.Runs.used, reserved.change, reserved.scope})
		}
	}
	return sc.fit(r)
}

// EstimateTrial says when a job would start if it were submitted now, or gives nil.
func (s *Scheduler) EstimateTrial(r *Request, waiting WaitingJobs) *timestamppb.Timestamp {
	const trial id.Job = math.MaxInt64
	e := s.NewStartEstimator(waiting)
	if !e.over {
		e.jobs[trial] = &WaitingJob{User: r.user, Spec: r.spec, Submitted: s.cluster.Now, Tasks: 1}
		e.review(trial)
		e.Advance(backgroundBudget, trial)
	}
	return stampUnlessZero(e.Starts[trial])
}
