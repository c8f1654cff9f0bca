package jsonview

import (
	"time"

	"gridiron/client/render"
	"gridiron/proto/pb"
)

// Priorities is a job's place in the order of waiting jobs, and the parts of its priority.
type Priorities struct {
	Place             uint32  `json:"place,omitzero"`
	Score             float64 `json:"score"`
	RelativePriority  float64 `json:"relative_priority"`
	RelativeUrgency   float64 `json:"relative_urgency"`
	RelativeTickets   float64 `json:"relative_tickets"`
	ResourceUrgency   float64 `json:"resource_urgency"`
	WaitingUrgency    float64 `json:"waiting_urgency"`
	DeadlineUrgency   float64 `json:"deadline_urgency"`
	OverrideTickets   float64 `json:"override_tickets"`
	FunctionalTickets float64 `json:"functional_tickets"`
	ShareTreeTickets  float64 `json:"share_tree_tickets"`
}

// Quota is how much of one limit is in use.
type Quota struct {
	Rule                 string `json:"rule"`
	Resource             string `json:"resource"`
	Used                 string `json:"used,omitzero"`
	Limit                string `json:"limit"`
	Users                string `json:"users,omitzero"`
	Projects             string `json:"projects,omitzero"`
	ParallelEnvironments string `json:"parallel_environments,omitzero"`
	Queues               string `json:"queues,omitzero"`
	Hosts                string `json:"hosts,omitzero"`
}

// Reservation is slots that are set aside for a time.
type Reservation struct {
	ID                  uint64          `json:"reservation"`
	Name                string          `json:"name,omitzero"`
	Owner               string          `json:"owner"`
	Account             string          `json:"account,omitzero"`
	Submitted           time.Time       `json:"submitted"`
	Start               time.Time       `json:"start"`
	End                 time.Time       `json:"end"`
	Running             bool            `json:"running"`
	Problems            []string        `json:"troubles,omitempty"`
	Hard                ResourceRequest `json:"hard"`
	ParallelEnvironment string          `json:"parallel_environment,omitzero"`
	Shares              []Share         `json:"shares"`
	Users               []string        `json:"users,omitempty"`
	BarredUsers         []string        `json:"barred_users,omitempty"`
}

func prioritiesOf(s *pb.JobPriority) *Priorities {
	if s == nil {
		return nil
	}
	return &Priorities{
		s.Place, s.Score, s.RelativePriority, s.RelativeUrgency, s.RelativeTickets,
		s.ResourceUrgency, s.WaitingUrgency, s.DeadlineUrgency, s.OverrideTickets, s.FunctionalTickets, s.ShareTreeTickets,
	}
}

// Quotas converts limits and their use.
func Quotas(quotas []*pb.QuotaStatus) []Quota { return render.Map(quotas, quotaOf) }

func quotaOf(q *pb.QuotaStatus) Quota {
	return Quota{q.Rule, q.Resource, q.Used, q.Limit, q.Users, q.Projects, q.ParallelEnvironments, q.Queues, q.Hosts}
}

// Reservations converts advance reservations.
func Reservations(list []*pb.ReservationStatus) []Reservation {
	return render.Map(list, func(status *pb.ReservationStatus) Reservation {
		r := status.Reservation
		return Reservation{
			ID: r.Id, Name: string(r.Spec.GetName()), Owner: r.Owner.GetName(), Account: r.Spec.GetAccount(),
			Submitted: timeOf(r.Submitted), Start: timeOf(r.Start), End: timeOf(r.End), Running: status.Running, Problems: status.Troubles,
			Hard: resourceRequestOf(r.Spec.GetHard()), ParallelEnvironment: r.Allocation.GetParallelEnvironment(), Shares: sharesOf(r.Allocation),
			Users: r.Users, BarredUsers: r.BarredUsers,
		}
	})
}
