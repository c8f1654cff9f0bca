package options

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// reservationOptions are those that only qrsub has, or to which it gives a meaning of its own.
func reservationOptions() []*Option {
	return []*Option{
		{Name: "-a", Value: dateFormat, For: Qrsub, Help: "when it starts; by default now",
			is: moment(func(r *Request) **timestamppb.Timestamp { return &r.Start })},
		{Name: "-d", Value: "DURATION", For: Qrsub, Help: "how long it lasts, in seconds or as H:M:S",
			is: parsed(ParseDuration, func(r *Request) **durationpb.Duration { return &r.Duration })},
		{Name: "-e", Value: dateFormat, For: Qrsub, Help: "when it ends", is: moment(func(r *Request) **timestamppb.Timestamp { return &r.End })},
		onlyNo("-he", "its jobs go on using the queues that still work"),
		onlyNo("-now", "to reserve for interactive jobs, name their queues with -q"),
		{Name: "-u", Value: "[!]USER|[!]@SET,...", For: Qrsub, Help: "who may, or after ! may not, run jobs in it; by default you", replaces: true,
			is: list(names, func(r *Request) *[]string { return &r.Users })},
		{Name: "-w", Value: "e|v", For: Qrsub, Help: "with v, only check whether it could be granted", is: accessor{read: readReservationCheck}},
	}
}

func onlyNo(name, instead string) *Option {
	return &Option{Name: name, Value: "n", For: Qrsub, Help: "y is refused: " + instead, is: accessor{read: func(_ *Request, value string) error {
		yes, err := parseYesNo(value)
		if yes {
			return fmt.Errorf("%s y is not supported: %s", name, instead)
		}
		return err
	}}}
}

func readReservationCheck(r *Request, value string) error {
	if value != "e" && value != "v" {
		return errors.New("write e or v")
	}
	return readCheck(r, value)
}

// Reservation is the call that qrsub's options stand for.
func (r *Request) Reservation() (*pb.ReserveRequest, error) {
	switch {
	case r.End == nil && r.Duration == nil:
		return nil, errors.New(`missing value for "end time or duration" in advance reservation request`)
	case r.End == nil || r.Duration == nil:
	case r.Start == nil:
		r.Start = &timestamppb.Timestamp{Seconds: r.End.Seconds - r.Duration.Seconds}
	case r.End.Seconds-r.Start.Seconds != r.Duration.Seconds:
		return nil, errors.New("difference between end and start time does not correspond to duration")
	}
	reservation := &pb.Reservation{Start: r.Start, End: r.End, Spec: r.Spec}
	for _, user := range r.Users {
		switch name, barred := strings.CutPrefix(user, "!"); {
		case name == "":
			return nil, errors.New("in -u, a user or @set must follow ! without a blank")
		case barred:
			reservation.BarredUsers = append(reservation.BarredUsers, name)
		default:
			reservation.Users = append(reservation.Users, name)
		}
	}
	return &pb.ReserveRequest{Reservation: reservation, Duration: r.Duration, CheckOnly: r.Check == pb.Check_CHECK_ONLY}, nil
}
