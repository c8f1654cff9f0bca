package core

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Each reservation is looked at for every job that starts.
const maxReservations = 1000

// latestTime keeps a reservation's times within what nanoseconds in an int64 hold.
var latestTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func (c *Core) inSet(name string, user *pb.User) bool {
	set := c.Site().UserSets[name]
	return set != nil && set.Has(user)
}

// Reserve grants an advance reservation. It takes over the request's.
func (c *Core) Reserve(caller Caller, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	for number, stored := range c.Reservations {
		if bytes.Equal(stored.RequestId, request.RequestId) {
			return &pb.ReserveResponse{Id: uint64(number)}, nil
		}
	}
	r := request.Reservation
	if err := c.checkReservation(caller, request); err != nil {
		return nil, err
	}
	if err := c.checkReservationStorage(caller.User, r); err != nil {
		return nil, err
	}
	start, end := r.Start.AsTime(), r.End.AsTime()
	// Its queues must allow a job that long, and their calendars stay open.
	asked := proto.CloneOf(r.Spec)
	asked.Hard = cmp.Or(asked.Hard, &pb.ResourceRequest{})
	asked.Hard.Resources = append([]*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(max(1, int64(end.Sub(start).Seconds())))}}, asked.Hard.Resources...)
	wishes, err := sched.NewRequest(c.Site(), caller.User, asked)
	if err != nil {
		return nil, invalid("%v", err)
	}
	c.Schedule()
	refusal := wire.Refuse(pb.Problem_KIND_UNSUITABLE, "no suitable queues")
	if r.Allocation, refusal.Obstacles = c.Cluster.Query(wishes).PlaceReservation(start, end); r.Allocation == nil {
		return nil, refusal
	}
	if request.CheckOnly {
		return &pb.ReserveResponse{}, nil
	}
	r.Id, r.Owner, r.Submitted = uint64(c.LastReservation+1), caller.User, timestamppb.New(c.now())
	c.record(&pb.Record{Decision: &pb.Record_Reserved{Reserved: &pb.StoredReservation{Reservation: r, RequestId: request.RequestId}}})
	return &pb.ReserveResponse{Id: r.Id}, nil
}

// checkReservation also fills in its times.
func (c *Core) checkReservation(caller Caller, request *pb.ReserveRequest) error {
	r := request.Reservation
	switch {
	case len(request.RequestId) != 16 || r.GetSpec() == nil:
		return invalid("a reservation needs a spec and a request id of 16 bytes")
	case !c.Site().SubmitHosts[caller.Host] || !caller.trusted:
		return denied("%q may not submit from host %q", caller.User.Name, caller.Host)
	case !caller.Manager && !c.inSet(config.ReservationUsers, caller.User):
		return denied("%q must be manager or in userset %q for this operation", caller.User.Name, config.ReservationUsers)
	case len(c.Reservations) >= maxReservations || proto.Size(r) > wire.MaxSpec:
		return pastLimit("there may be at most %d advance reservations, each of at most %d MiB", maxReservations, wire.MaxSpec>>20)
	case r.Spec.Reservation != 0 || r.Spec.Checkpointing != nil || r.Spec.Session != nil:
		return invalid("a reservation asks only for queues, resources and slots")
	}
	if r.Start == nil || r.Start.AsTime().Before(c.now()) && c.now().Sub(r.Start.AsTime()) < time.Minute {
		r.Start = timestamppb.New(c.now().Truncate(time.Second))
	} else if r.Start.AsTime().Before(c.now()) {
		return invalid("the start time is in the past")
	}
	if r.End == nil {
		r.End = timestamppb.New(r.Start.AsTime().Add(request.Duration.AsDuration()))
	}
	if !r.End.AsTime().After(r.Start.AsTime()) || r.End.AsTime().After(latestTime) {
		return invalid("a reservation needs an end time or a duration, and must end after it starts and before the year %d", latestTime.Year())
	}
	if set, missing := missingSet(c.Site(), r); missing {
		return invalid("user set %q does not exist", set)
	}
	if len(r.Spec.Name) > 0 {
		if err := checkName(r.Spec.Name); err != nil {
			return err
		}
	}
	return c.checkPlaces(r.Spec)
}

// missingSet finds a user set that a reservation names and the site lacks.
func missingSet(s *config.Cluster, r *pb.Reservation) (string, bool) {
	for _, entry := range slices.Concat(r.Users, r.BarredUsers) {
		if set, isSet := strings.CutPrefix(entry, "@"); isSet && s.UserSets[set] == nil {
			return set, true
		}
	}
	return "", false
}

// checkWithinReservation applies the rules for a job that names one.
func (c *Core) checkWithinReservation(user *pb.User, spec *pb.JobSpec, request *sched.Request) error {
	if spec.Reservation == 0 {
		return nil
	}
	r := c.Reservations[id.Reservation(spec.Reservation)].GetReservation()
	switch {
	case r == nil:
		return invalid("the advance reservation id %d is invalid", spec.Reservation)
	case !c.mayUse(r, user):
		return denied("user %q has no access to advance reservation %d", user.Name, r.Id)
	case request.TimeLimit() > r.End.AsTime().Sub(later(r.Start.AsTime(), c.now())):
		return invalid("the job's time limit is longer than what is left of advance reservation %d", r.Id)
	case spec.NotBefore.AsTime().After(r.End.AsTime()):
		return invalid("the job's start time is after the end of advance reservation %d", r.Id)
	}
	return nil
}

func (c *Core) mayUse(r *pb.Reservation, user *pb.User) bool {
	names := func(entry string) bool {
		set, isSet := strings.CutPrefix(entry, "@")
		return entry == user.Name || isSet && c.inSet(set, user)
	}
	return !slices.ContainsFunc(r.BarredUsers, names) && (slices.ContainsFunc(r.Users, names) || user.Name == r.Owner.Name)
}

func (c *Core) sortedReservations() []*pb.Reservation {
	var list []*pb.Reservation
	for _, number := range slices.Sorted(maps.Keys(c.Reservations)) {
		list = append(list, c.Reservations[number].Reservation)
	}
	return list
}

// CancelReservations ends those that the request picks, each by itself.
func (c *Core) CancelReservations(caller Caller, request *pb.CancelReservationsRequest) (*pb.CancelReservationsResponse, error) {
	users, words := request.Users, request.Reservations
	if len(words) == 0 {
		words = [][]byte{[]byte("*")}
	}
	response := &pb.CancelReservationsResponse{Caller: caller.Caller}
	for i, word := range words {
		number, numeric := jobNumber(word)
		picked := slices.DeleteFunc(c.reservationsFor(caller), func(r *pb.Reservation) bool {
			if numeric {
				return r.Id != uint64(number) || len(users) > 0 && !matchesAny(users, r.Owner.Name)
			}
			return !pattern.Glob(string(word), string(r.Spec.Name)) || !matchesAny(users, r.Owner.Name) && (len(users) > 0 || r.Owner.Name != caller.User.Name)
		})
		if len(picked) == 0 {
			response.Outcomes = append(response.Outcomes, &pb.Outcome{Result: pb.Outcome_RESULT_NO_SUCH_JOB, Selector: uint32(i)})
		}
		for _, r := range picked {
			outcome := &pb.Outcome{Result: pb.Outcome_RESULT_NOT_OWNER, Selector: uint32(i), Job: r.Id}
			if caller.Operator || caller.is(r.Owner) {
				outcome.Result = pb.Outcome_RESULT_DONE
				c.endReservation(r, byRequest(caller, pb.Cause_CAUSE_DELETED, "its advance reservation was deleted"))
			}
			response.Outcomes = append(response.Outcomes, outcome)
		}
	}
	return response, nil
}

func (c *Core) expireReservations() {
	for _, r := range c.sortedReservations() {
		if !r.End.AsTime().After(c.now()) {
			c.endReservation(r, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Detail: "its advance reservation has ended"})
		}
	}
}

func (c *Core) endReservation(r *pb.Reservation, verdict *pb.Verdict) {
	for _, job := range c.Jobs.Values() {
		within := job.Outline.Reservation == r.Id || slices.ContainsFunc(job.SortedRuns(), func(run *state.Run) bool { return run.Reservation == r.Id })
		if within {
			c.delete(job, job.Left(), verdict, false)
		}
	}
	c.record(&pb.Record{Decision: &pb.Record_ReservationEnded{ReservationEnded: r.Id}})
	c.unsettled = true
}

func (c *Core) reservationStatuses(caller Caller) []*pb.ReservationStatus {
	var list []*pb.ReservationStatus
	for _, r := range c.reservationsFor(caller) {
		status := &pb.ReservationStatus{Reservation: r, Running: !r.Start.AsTime().After(c.now())}
		for _, share := range r.Allocation.Shares {
			instance := c.Site().Instance(sched.InstanceOf(share))
			if reason := c.Cluster.State(instance).Closed(later(r.Start.AsTime(), c.now())); reason != "" {
				status.Troubles = append(status.Troubles, fmt.Sprintf("%s: %s", instance, reason))
			} else if instance.Slots < int(share.Slots) {
				status.Troubles = append(status.Troubles, fmt.Sprintf("%s: it now has only %d slots", instance, instance.Slots))
			}
		}
		list = append(list, status)
	}
	return list
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
