package core

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/state"
)

type Reservations struct {
	*Journal
	control    *Control
	dispatcher *Dispatcher
	// lastTick is when hostsChangedHands was last called.
	lastTick time.Time
}

// Each reservation is looked at for every job that starts.
const maxReservations = 1000

// Reserve grants an advance reservation. It takes over the request's reservation.
func (m *Reservations) Reserve(caller auth.Caller, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	if len(request.RequestId) != 16 {
		return nil, wire.Invalid("a reservation needs a request id of 16 bytes")
	}
	for number, stored := range m.State.Reservations {
		if bytes.Equal(stored.RequestId, request.RequestId) {
			return &pb.ReserveResponse{Id: uint64(number)}, nil
		}
	}
	r := request.Reservation
	if err := m.check(caller, request); err != nil {
		return nil, err
	}
	if err := m.checkStorage(caller.User, r); err != nil {
		return nil, err
	}
	m.dispatcher.Schedule()
	place := m.placeSlots
	if r.WholeHosts != nil {
		place = m.placeHosts
	}
	allocation, err := place(caller, r)
	if err != nil {
		return nil, err
	}
	if request.CheckOnly {
		return &pb.ReserveResponse{}, nil
	}
	r.Id, r.Owner, r.Submitted, r.Allocation = uint64(m.State.LastReservation+1), caller.User, timestamppb.New(m.now()), allocation
	m.record(&pb.Record{Decision: &pb.Record_Reserved{Reserved: &pb.StoredReservation{Reservation: r, RequestId: request.RequestId}}})
	return &pb.ReserveResponse{Id: r.Id}, nil
}

func (m *Reservations) placeSlots(caller auth.Caller, r *pb.Reservation) (*pb.Allocation, error) {
	start, end := r.Start.AsTime(), r.End.AsTime()
	// Its queues must allow a job that long, and their calendars stay open.
	asked := proto.CloneOf(r.Spec)
	asked.Hard = cmp.Or(asked.Hard, &pb.ResourceRequest{})
	asked.Hard.Resources = append([]*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(max(1, int64(end.Sub(start).Seconds())))}}, asked.Hard.Resources...)
	placed, err := sched.NewRequest(m.config(), caller.User, asked)
	if err != nil {
		return nil, wire.Invalid("%v", err)
	}
	allocation, obstacles := m.State.Cluster.Query(placed).PlaceReservation(start, end)
	if allocation == nil {
		return nil, admission.Unsuitable(obstacles)
	}
	return allocation, nil
}

// placeHosts settles the hosts of a reservation of whole ones. Unless it is to pick among them, it takes them whatever runs there.
func (m *Reservations) placeHosts(caller auth.Caller, r *pb.Reservation) (*pb.Allocation, error) {
	whole := r.WholeHosts
	unknown := slices.IndexFunc(whole.Hosts, func(host string) bool { return m.config().Hosts[host] == nil })
	switch {
	case !caller.Operator:
		return nil, wire.Denied("%q must be operator to reserve whole hosts", caller.User.Name)
	case len(whole.Hosts) == 0 || whole.Standing || len(r.BarredUsers) > 0 || !proto.Equal(r.Spec, &pb.JobSpec{Name: r.Spec.Name, Account: r.Spec.Account}):
		return nil, wire.Invalid("a reservation of whole hosts names some hosts, and asks for nothing else")
	case unknown >= 0:
		return nil, wire.NotFound("there is no execution host %q", whole.Hosts[unknown])
	}
	whole.Hosts = slices.Compact(slices.Sorted(slices.Values(whole.Hosts)))
	if count := int(whole.Count); count > 0 {
		free := m.State.Cluster.HostsFreeFor(whole.Hosts, r.Start.AsTime(), r.End.AsTime())
		if len(free) < count {
			return nil, wire.Refuse(pb.Problem_KIND_UNSUITABLE, "%d hosts are asked for, and only %d will be free", count, len(free))
		}
		whole.Hosts, whole.Count = free[:count], 0
	}
	return new(pb.Allocation), nil
}

// check also fills in the reservation's times.
func (m *Reservations) check(caller auth.Caller, request *pb.ReserveRequest) error {
	r := request.Reservation
	upgrade.Spec(r.GetSpec()) // else the next restart would convert fields that nothing has checked
	switch {
	case r.GetSpec() == nil:
		return wire.Invalid("a reservation needs a spec")
	case !m.config().SubmitHosts[caller.Host] || !caller.Trusted:
		return wire.Denied("%q may not submit from host %q", caller.User.Name, caller.Host)
	case r.WholeHosts == nil && !caller.Manager && !auth.InSet(m.config(), config.ReservationUsers, caller.User):
		return wire.Denied("%q must be manager or in userset %q for this operation", caller.User.Name, config.ReservationUsers)
	case m.config().Settings.MaxReservations > 0 && len(m.State.Reservations) >= m.config().Settings.MaxReservations:
		return wire.PastLimit("rejected: only %d advance reservations are allowed per cluster", m.config().Settings.MaxReservations)
	case len(m.State.Reservations) >= maxReservations || proto.Size(r) > wire.MaxSpec:
		return wire.PastLimit("there may be at most %d advance reservations, each of at most %d MiB", maxReservations, wire.MaxSpec>>20)
	case r.Spec.Reservation != 0 || r.Spec.Checkpointing != nil || r.Spec.Session != nil || r.Spec.SingleQueue || reslist.Of(r.Spec).Without(reslist.ExclusiveUse).NotPlain() != nil:
		return wire.Invalid("a reservation asks only for queues, resources and slots")
	}
	if r.Start == nil || r.Start.AsTime().Before(m.now()) && m.now().Sub(r.Start.AsTime()) < time.Minute {
		r.Start = timestamppb.New(m.now().Truncate(time.Second))
	} else if r.Start.AsTime().Before(m.now()) {
		return wire.Invalid("the start time is in the past")
	}
	if r.End == nil {
		r.End = timestamppb.New(r.Start.AsTime().Add(request.Duration.AsDuration()))
	}
	if !r.End.AsTime().After(r.Start.AsTime()) || r.End.AsTime().After(config.EndOfTime) {
		return wire.Invalid("a reservation needs an end time or a duration, and must end after it starts and before the year %d", config.EndOfTime.Year())
	}
	if set, missing := missingSet(m.config(), r); missing {
		return wire.Invalid("user set %q does not exist", set)
	}
	if len(r.Spec.Name) > 0 {
		if err := admission.CheckName(r.Spec.Name); err != nil {
			return err
		}
	}
	return admission.ResolvePlaces(m.config(), r.Spec)
}

// missingSet finds a user set that a reservation names and the configuration lacks.
func missingSet(s *config.Cluster, r *pb.Reservation) (string, bool) {
	for _, entry := range slices.Concat(r.Users, r.BarredUsers) {
		if set, isSet := strings.CutPrefix(entry, "@"); isSet && s.UserSets[set] == nil {
			return set, true
		}
	}
	return "", false
}

// Cancel ends the reservations that the request picks, each by itself.
func (m *Reservations) Cancel(caller auth.Caller, request *pb.CancelReservationsRequest) (*pb.CancelReservationsResponse, error) {
	users, words := request.Users, request.Reservations
	if len(words) == 0 {
		words = [][]byte{[]byte("*")}
	}
	response := &pb.CancelReservationsResponse{Caller: caller.Caller}
	for i, word := range words {
		number, numeric := state.JobNumber(string(word))
		picked := slices.DeleteFunc(caller.Reservations(m.State), func(r *pb.Reservation) bool {
			if numeric {
				return r.Id != uint64(number) || len(users) > 0 && !state.MatchesAny(users, r.Owner.Name)
			}
			return !pattern.Glob(string(word), string(r.Spec.Name)) || !state.MatchesAny(users, r.Owner.Name) && (len(users) > 0 || r.Owner.Name != caller.User.Name)
		})
		if len(picked) == 0 {
			response.Outcomes = append(response.Outcomes, &pb.Outcome{Result: pb.Outcome_RESULT_NO_SUCH_JOB, Selector: uint32(i)})
		}
		for _, r := range picked {
			outcome := &pb.Outcome{Result: pb.Outcome_RESULT_NOT_OWNER, Selector: uint32(i), Job: r.Id}
			if caller.Operator || caller.Is(r.Owner) {
				outcome.Result = pb.Outcome_RESULT_DONE
				m.end(r, byRequest(caller, pb.Cause_CAUSE_DELETED, "its advance reservation was deleted"))
			}
			response.Outcomes = append(response.Outcomes, outcome)
		}
	}
	return response, nil
}

// hostsChangedHands reports whether whole hosts have been set aside or given back since it was last called.
func (m *Reservations) hostsChangedHands() bool {
	next := m.State.Cluster.NextHostReservationChange(m.lastTick.In(m.now().Location()))
	m.lastTick = m.now()
	return !next.After(m.now())
}

func (m *Reservations) expire() {
	for _, r := range m.State.SortedReservations() {
		if !r.End.AsTime().After(m.now()) {
			m.end(r, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Detail: "its advance reservation has ended"})
		}
	}
}

func (m *Reservations) end(r *pb.Reservation, verdict *pb.Verdict) {
	for _, job := range m.State.Jobs.Values() {
		within := job.SchedSpec.Reservation == r.Id || slices.ContainsFunc(job.SortedRuns(), func(run *state.Run) bool { return run.Reservation == r.Id })
		if within {
			m.control.delete(job, job.Unfinished(), verdict, unforced)
		}
	}
	m.record(&pb.Record{Decision: &pb.Record_ReservationEnded{ReservationEnded: r.Id}})
}

// checkStorage counts a user's reservations on top of their jobs. There are few enough to add up each time.
func (m *Reservations) checkStorage(user *pb.User, asked *pb.Reservation) error {
	growth := state.DescriptionStorage(asked)
	for _, stored := range m.State.Reservations {
		if stored.Reservation.Owner.Name == user.Name {
			growth = growth.Plus(state.DescriptionStorage(stored.Reservation), +1)
		}
	}
	return admission.CheckGrowth(m.State, user.Name, growth)
}
