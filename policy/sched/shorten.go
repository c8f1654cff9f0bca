package sched

import (
	"fmt"
	"slices"
	"time"

	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// startMargin is for the start itself, so that a run which is cut to fit has ended in time.
const startMargin = time.Second

// tryShorter is for a job with a min_run_time that cannot start as it is. It finds the longest limit that ends the job before some
// reservation begins, and leaves the search with a request for that.
func (p *pass) tryShorter(job candidateJob, s *search) *pb.Allocation {
	whole, least := s.request, s.request.spec.MinRunTime.AsDuration()
	s.request = whole.limitedTo(least)
	if s.fitNow(p.cluster, nil) == nil {
		return nil
	}
	p.backfill.reserveForBlocked()
	for _, start := range slices.Backward(p.reservationStarts(p.cluster.Now.Add(whole.TimeLimit()))) {
		limit := (start.Sub(p.cluster.Now) - startMargin).Truncate(time.Second)
		if limit < least {
			break
		}
		s.request = whole.limitedTo(limit)
		found := s.fitNow(p.cluster, nil)
		if found != nil {
			found = p.backfill.fitAround(s, job, found)
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// reservationStarts lists, in order, when reservations of every kind begin before a time.
func (p *pass) reservationStarts(until time.Time) (starts []time.Time) {
	for _, r := range p.backfill.reservations {
		starts = append(starts, r.at)
	}
	for _, r := range p.cluster.Reservations.ByID {
		starts = append(starts, r.Start.AsTime())
	}
	for _, s := range p.cluster.Config.StandingReservations {
		start, end := s.Next(p.cluster.Now)
		following, _ := s.Next(end.In(p.cluster.Now.Location()))
		starts = append(starts, start, following)
	}
	starts = slices.DeleteFunc(starts, func(at time.Time) bool { return !at.Before(until) })
	slices.SortFunc(starts, time.Time.Compare)
	return slices.CompactFunc(starts, time.Time.Equal)
}

// limitedTo gives a copy with another hard limit on its run time.
func (r *Request) limitedTo(limit time.Duration) *Request {
	short := *r
	short.shortened, short.hard.resources = true, slices.Clone(r.hard.resources)
	for i, asked := range short.hard.resources {
		if asked.Name == reslist.RunTime {
			short.hard.resources[i].Value = resource.Value{Number: limit.Seconds(), Text: fmt.Sprint(limit.Seconds())}
		}
	}
	return &short
}
