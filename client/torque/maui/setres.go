package maui

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// reservationRequest is the command line of setres. Its times are still text, since they count from the server's clock.
type reservationRequest struct {
	name, start, end string
	length           *durationpb.Duration
	users, features  []string
	hosts            pb.WholeHosts
}

func accessOption(letter byte, item, whose string, list func(*reservationRequest) *[]string) pbs.Option[reservationRequest] {
	return pbs.Text(letter, item+"[:"+item+"]...", "The jobs "+whose+" may run there.", func(r *reservationRequest, text string) {
		*list(r) = append(*list(r), splitList(text)...)
	})
}

var setres = command[reservationRequest]{
	name: "setres", operands: "NODE_REGEX... | ALL | TASKS==N", partitionLetter: 'p', check: (*reservationRequest).check, body: (*reservationRequest).reserve,
	options: pbs.Options[reservationRequest]{
		pbs.Text('n', "NAME", "Its name, in place of the first user's or group's, or SYSTEM.", func(r *reservationRequest, name string) { r.name = name }),
		pbs.Text('s', "TIME", "Its start, in place of now.", func(r *reservationRequest, text string) { r.start = cmp.Or(text, "_") }),
		pbs.Text('e', "TIME", "Its end. Without this or -d, it lasts until it is released.", func(r *reservationRequest, text string) { r.end = cmp.Or(text, "_") }),
		{Letter: 'd', Argument: "DURATION", Help: "Its length.", Set: func(r *reservationRequest, text string) error {
			length, err := parseSpan(text)
			r.length = durationpb.New(length)
			return err
		}},
		accessOption('u', "USER", "of these users", func(r *reservationRequest) *[]string { return &r.users }),
		accessOption('g', "GROUP", "of these groups", func(r *reservationRequest) *[]string { return &r.hosts.Groups }),
		accessOption('a', "ACCOUNT", "of these accounts", func(r *reservationRequest) *[]string { return &r.hosts.Accounts }),
		accessOption('c', "QUEUE", "in these queues", func(r *reservationRequest) *[]string { return &r.hosts.Queues }),
		accessOption('q', "QOS", "with these qualities of service", func(r *reservationRequest) *[]string { return &r.hosts.Qos }),
		pbs.Text('f', "FEATURE[:FEATURE]...", "Only nodes with these properties.", func(r *reservationRequest, text string) { r.features = splitList(text) }),
	},
}

func (r *reservationRequest) check(words []string) error {
	if r.end != "" && r.length != nil {
		return errors.New("choose one of -e and -d")
	}
	return needs[reservationRequest]("the nodes")(r, words)
}

func (r *reservationRequest) reserve(s *session, words []string) error {
	if !s.config.Caller.Operator {
		return s.unauthorized()
	}
	nodes, err := s.fetchWithNodes(&pb.StatusRequest{Reservations: true})
	if err != nil {
		return err
	}
	request := &pb.ReserveRequest{Duration: r.length, Reservation: &pb.Reservation{Spec: &pb.JobSpec{Name: []byte(r.freeID(s))}, Users: r.users, WholeHosts: &r.hosts}}
	if err := cmp.Or(r.setTimes(s, request.Reservation), r.pickHosts(nodes, words)); err != nil {
		return err
	}
	response, err := s.Cluster.Reserve(s.Ctx, request)
	if err != nil {
		return err
	}
	s.say("reservation created")
	if err := s.fetch(&pb.StatusRequest{Reservations: true}); err != nil {
		return err
	}
	for _, made := range render.Filter(s.advanceReservations(), func(made reservation) bool { return made.advance.Id == response.Id }) {
		s.skip(2)
		s.say("reservation '%s' created on %s (%s)", made.id, count(len(made.slots), "node"), count(made.processors(), "task"))
		for _, host := range made.hosts() {
			s.say("%s:1", host)
		}
		s.skip(2)
	}
	return nil
}

// freeID numbers the reservations of each name from 0, since scripts release maint.0 without asking what it was called.
func (r *reservationRequest) freeID(s *session) string {
	name := word(cmp.Or(r.name, cmp.Or(slices.Concat(r.users, r.hosts.Groups)...), "SYSTEM"))
	taken := render.Set(render.Map(s.snapshot.Reservations, func(status *pb.ReservationStatus) string { return reservationID(status.Reservation) }))
	for number := 0; ; number++ {
		if id := fmt.Sprint(name, ".", number); !taken[id] {
			return id
		}
	}
}

func (r *reservationRequest) setTimes(s *session, reservation *pb.Reservation) error {
	read := func(text string) (*timestamppb.Timestamp, error) {
		if text == "" {
			return nil, nil
		}
		at, err := parseTime(text, s.now)
		return timestamppb.New(at), err
	}
	start, startErr := read(r.start)
	end, endErr := read(r.end)
	reservation.Start, reservation.End = start, cmp.Or(end, render.If(r.length == nil, timestamppb.New(config.EndOfTime)))
	return cmp.Or(startErr, endErr)
}

// pickHosts leaves the choice among the nodes to the server, if only their number is given.
func (r *reservationRequest) pickHosts(nodes []node, words []string) (err error) {
	names := render.Map(render.Filter(nodes, func(n node) bool {
		return !slices.ContainsFunc(r.features, func(feature string) bool { return !slices.Contains(n.features(), feature) })
	}), func(n node) string { return n.Name })
	if tasks, counted := strings.CutPrefix(words[0], "TASKS"); counted && len(words) == 1 {
		r.hosts.Hosts = names
		r.hosts.Count, err = parseCount(strings.TrimPrefix(strings.TrimPrefix(tasks, "=="), ">="))
		return err
	}
	for _, word := range words {
		// A comma parts two expressions, unless it may be in a count such as {1,2}.
		for _, text := range render.IfElse(strings.Contains(word, "{"), []string{word}, strings.Split(word, ",")) {
			expression, err := regexp.Compile("(?i)^(" + render.IfElse(text == "ALL", ".*", text) + ")$")
			if err != nil {
				return fmt.Errorf("invalid node expression '%s'", text)
			}
			matches := render.Filter(names, expression.MatchString)
			if len(matches) == 0 {
				return fmt.Errorf("no matches found for node expression: cannot determine nodelist for '%s'", text)
			}
			r.hosts.Hosts = append(r.hosts.Hosts, matches...)
		}
	}
	return nil
}

var releaseres = command[struct{}]{name: "releaseres", operands: "RESERVATION...", check: needs[struct{}]("a reservation"), body: releaseAll}

func releaseAll(_ *struct{}, s *session, ids []string) error {
	if _, err := s.fetchWithNodes(&pb.StatusRequest{Reservations: true}); err != nil {
		return err
	}
	for _, id := range ids {
		s.fail(release(s, id))
	}
	return nil
}

func release(s *session, id string) error {
	found := render.Filter(s.advanceReservations(), func(r reservation) bool { return r.id == id })
	switch {
	case len(found) == 0:
		return unknownReservation(id)
	case len(found) > 1:
		return fmt.Errorf("%d reservations are called '%s': qrstat shows their numbers, and qrdel ends one", len(found), id)
	case found[0].advance.WholeHosts.GetStanding():
		return fmt.Errorf("reservation '%s' is a standing one: take its SRCFG out of the configuration", id)
	}
	response, err := s.Cluster.CancelReservations(s.Ctx, &pb.CancelReservationsRequest{Reservations: [][]byte{fmt.Append(nil, found[0].advance.Id)}})
	switch result := cmp.Or(response.GetOutcomes()...).GetResult(); {
	case err != nil:
		return err
	case result == pb.Outcome_RESULT_NOT_OWNER:
		return fmt.Errorf("user %s is not authorized to release reservation '%s'", response.Caller.User.Name, id)
	case result != pb.Outcome_RESULT_DONE:
		return unknownReservation(id)
	}
	s.skip(2)
	s.say("released User reservation '%s'", id)
	s.skip(2)
	return nil
}
