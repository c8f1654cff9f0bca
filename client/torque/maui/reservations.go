package maui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// reservation is what Maui calls so: the slots of a running job, those that are kept for a waiting one, or an advance reservation.
type reservation struct {
	id string
	// A zero time cannot be foreseen, or never comes.
	start, end time.Time
	slots      map[string]int
	// One of these two is set.
	job     *job
	advance *pb.Reservation
}

func (r reservation) kind() string { return render.IfElse(r.job != nil, "Job", "User") }

func (r reservation) length() string {
	if r.job != nil {
		return limit(r.job.Walltime)
	}
	return between(r.start, r.end)
}

func (r reservation) hosts() []string { return slices.Sorted(maps.Keys(r.slots)) }

func (r reservation) processors() (n int) {
	for _, slots := range r.slots {
		n += slots
	}
	return n
}

// reservationListing is the request for all three kinds.
func reservationListing() *pb.StatusRequest {
	return &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, WithoutRelatedJobs: true, AllUsers: true, Backfill: true, Reservations: true}
}

// reservationOf gives the slots that a job has, or that are kept for it. Of an array, they are kept for the next member.
func (s *session) reservationOf(j job) (_ reservation, has bool) {
	if j.Run != nil {
		j := j.first()
		return reservation{id: j.name(), start: j.started(), end: j.deadline(), slots: slotsByHost(j.Allocation.Shares), job: &j}, true
	}
	kept := render.Find(s.snapshot.Backfill, func(r *pb.BackfillReservation) bool { return r.Job == j.Id })
	if kept == nil || j.list() != eligible || !j.goesNext() {
		return reservation{}, false
	}
	next, start := j.first(), timeOf(kept.Start)
	return reservation{id: next.name(), start: start, end: render.If(kept.Start != nil && j.Walltime > 0, start.Add(j.Walltime)), slots: slotsByHost(kept.Shares), job: &next}, true
}

// reservations lists those of jobs first.
func (s *session) reservations() (all []reservation) {
	for _, j := range s.jobs() {
		if r, has := s.reservationOf(j); has {
			all = append(all, r)
		}
	}
	return slices.DeleteFunc(append(all, s.advanceReservations()...), func(r reservation) bool {
		return s.partition != "" && !slices.ContainsFunc(r.hosts(), s.showsHost)
	})
}

// advanceReservations needs the nodes to have been fetched.
func (s *session) advanceReservations() (all []reservation) {
	for _, status := range s.snapshot.Reservations {
		r := status.Reservation
		slots, end := slotsByHost(r.Allocation.GetShares()), r.End.AsTime()
		for _, host := range r.WholeHosts.GetHosts() {
			slots[host] = s.cluster.Node(host).Processors()
		}
		all = append(all, reservation{id: reservationID(r), start: r.Start.AsTime(), end: render.If(end.Before(config.EndOfTime), end), slots: slots, advance: r})
	}
	return all
}

// reservationID is the name that setres has given, which has a number already. One of qrsub's is known by its name and its own number.
func reservationID(r *pb.Reservation) string {
	name := word(cmp.Or(string(r.Spec.GetName()), r.Owner.GetName()))
	if r.WholeHosts == nil {
		return fmt.Sprint(name, ".", r.Id)
	}
	return name + render.If(r.WholeHosts.Standing, ".0.0")
}

func reservationsByHost(all []reservation) map[string][]reservation {
	byHost := map[string][]reservation{}
	for _, r := range all {
		for host := range r.slots {
			byHost[host] = append(byHost[host], r)
		}
	}
	return byHost
}

// fetchReservations fetches those that a word names by their id or by what precedes its suffix or, without a word, all.
func (s *session) fetchReservations(words []string) ([]reservation, error) {
	if _, err := s.fetchWithNodes(reservationListing()); err != nil {
		return nil, err
	} else if len(words) == 0 || words[0] == "ALL" {
		return s.reservations(), nil
	}
	name, isJob := pbs.ParseID(words[0])
	found := render.Filter(s.reservations(), func(r reservation) bool {
		if r.job != nil {
			return isJob && name.Job == r.job.ID.Job && len(narrow([]job{*r.job}, name)) > 0
		}
		return strings.HasPrefix(r.id+".", words[0]+".")
	})
	return found, render.If(len(found) == 0, unknownReservation(words[0]))
}

func unknownReservation(id string) error { return fmt.Errorf("cannot locate reservation '%s'", id) }

type reservationQuery struct{ byNode bool }

var showres = command[reservationQuery]{name: "showres", operands: "[RESERVATION]", partitionLetter: 'p', check: atMost[reservationQuery](1), body: (*reservationQuery).show, options: pbs.Options[reservationQuery]{
	pbs.Flag('n', "A row for each node of each reservation.", func(q *reservationQuery) { q.byNode = true }),
	pbs.Flag('g', "With -n, name the node in every row, which is always so.", func(*reservationQuery) {}),
	pbs.Flag('r', "Count times from now, which is always so.", func(*reservationQuery) {}),
}}

func (q *reservationQuery) show(s *session, words []string) error {
	all, err := s.fetchReservations(words)
	if err != nil {
		return err
	} else if q.byNode {
		showReservedNodes(s, all)
		return nil
	}
	const row = "%-18s %5s %1.1s %11s %11s %11s %4v/%-4v %s"
	s.say("Reservations")
	s.skip(1)
	s.say(row, "ReservationID", "Type", "S", "Start", "End", "Duration", "N", "P", "StartTime")
	s.skip(1)
	for _, r := range all {
		s.say(row, r.id, r.kind(), r.jobState("-"), between(s.now, r.start), between(s.now, r.end), r.length(), len(r.slots), r.processors(), date(r.start))
	}
	s.skip(1)
	s.say("%s located", count(len(all), "reservation"))
	s.skip(1)
	return nil
}

func (r reservation) jobState(otherwise string) string {
	if r.job == nil {
		return otherwise
	}
	return r.job.state()
}

// showReservedNodes has four lines of heading, and then rows of eleven words, which tools insist on.
func showReservedNodes(s *session, all []reservation) {
	const row = "%20s %10s %18s %10s %4v %11s %11s %20s"
	s.say("reservations on %s", date(s.now))
	s.skip(1)
	s.say(row, "NodeName", "Type", "ReservationID", "JobState", "Task", "Start", "Duration", "StartTime")
	s.skip(1)
	byHost, rows := reservationsByHost(all), 0
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		for _, r := range byHost[host] {
			s.say(row, host, r.kind(), r.id, r.jobState("N/A"), r.slots[host], between(s.now, r.start), r.length(), date(r.start))
			rows++
		}
	}
	s.say("%s reserved", count(rows, "node"))
}
