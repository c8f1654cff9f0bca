package listing

import (
	"cmp"
	"math"

	"gridiron/proto/pb"
)

// place puts tasks that are not free to start last.
func (r *row) place() uint32 { return cmp.Or(r.standing.GetPlace(), math.MaxUint32) }

func urgency(s *pb.JobPriority) float64 {
	return s.GetResourceUrgency() + s.GetWaitingUrgency() + s.GetDeadlineUrgency()
}

func tickets(s *pb.JobPriority) float64 {
	return s.GetOverrideTickets() + s.GetFunctionalTickets() + s.GetShareTreeTickets()
}

// share is a row's part of the tickets of all listed jobs.
func (l *Listing) share(r *row) float64 {
	if l.allTickets == nil {
		l.allTickets = new(0.0)
		for _, job := range l.Jobs {
			*l.allTickets += tickets(job.Priorities)
		}
	}
	return tickets(r.standing) / cmp.Or(*l.allTickets, 1)
}

// relative writes a part of a row's standing that lies from 0 to 1.
func relative(part func(*pb.JobPriority) float64) func(*row) string {
	return func(r *row) string { return decimal(part(r.standing), 5) }
}

// whole writes any other part.
func whole(part func(*pb.JobPriority) float64) func(*row) string {
	return func(r *row) string { return decimal(part(r.standing), 0) }
}
