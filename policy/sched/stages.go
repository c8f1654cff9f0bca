// Package sched decides which waiting job starts where, and says why another does not.
// It is pure: state and time go in, decisions and reasons come out.
//
// A pass takes the waiting jobs through six stages, each in the file of its name:
//
//	order     picks the job whose turn it is
//	filter    drops the queue instances that the job may not use
//	score     sorts the hosts that are left, the best first
//	place     lays the job's slots out on those hosts
//	reserve   finds when and where a job that does not fit will fit
//	backfill  lets a later job start only if it delays no such reservation
//
// Two more stages have nothing to do until a site turns them on:
//
//	preempt   has runs put back in the queue, before and after a pass
//	power     finds the hosts to start and to stop, between passes
//
// Filter, score and place together are a search. A Query explains a wait by running the same search and keeping its objections.
// To add a scheduling rule, write a filter and give it a line in one of the lists below.
package sched

import "gridiron/proto/pb"

// clusterFilters are asked once for each search. The first that objects ends the search.
var clusterFilters = []func(*search) objection{
	endsWithinOwnReservation,
	hostReservationExists,
	hasPartition,
	withinClusterCaps,
	clusterHasRoom,
	environmentAdmitsOwner,
	environmentHasRoom,
}

// queueFilters are asked about each queue instance. The first that objects gives the reason that users see.
//
// Jobs with equal requests share the outcome of a search. A filter whose answer depends on the job's owner must therefore
// object with KIND_ACCESS or KIND_QUOTA, or through search.againstOwner. A filter can read only the fields that spec.go lists.
var queueFilters = []func(*search, location) objection{
	queueIsRequested,
	queueSuitsPreemption,
	queueTakesJobType,
	queueTakesJobClass,
	queueAdmitsJob,
	hostHasProperties,
	hostIsInSet,
	hostIsAllowed,
	accessListsAdmit,
	suitsARole,
	queueEndsJobInTime,
	whenLive(queueIsOpen),
	whenLive(hostWorksForOwner),
	whenLive(queueIsStarted),
	whenLive(calendarStaysOpen),
	whenLive(hostIsNotReserved),
	hostAllowsSharing,
	withinQueueCaps,
}

// try takes the job that the order has picked through the other stages.
// A job that has room, but gets no allocation, would have delayed a reservation.
func (p *pass) try(job candidateJob, s *search) (allocation *pb.Allocation, hasRoom bool) {
	allocation = p.fitNow(s, job.class) // filter, score, place
	if allocation == nil {
		p.backfill.block(job)
		return nil, false
	}
	p.backfill.reserveForBlocked()                        // reserve
	return p.backfill.fitAround(s, job, allocation), true // backfill
}
