package status

import (
	"slices"

	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/status/detail"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type qrstat struct {
	query
	numbers []uint64
	explain bool
}

// Qrstat lists or describes advance reservations.
func Qrstat(args []string) int { return run(new(qrstat), args, defaultFiles("qrstat")...) }

func (q *qrstat) table() flags.Command {
	return flags.Command{Name: "qrstat", Options: append([]flags.Option{
		{Name: "-ar", Argument: "number,...", Help: "describe these reservations, whoever owns them", Apply: q.addNumbers},
		{Name: "-explain", Help: "say which reserved queues take no jobs", Apply: flags.Set(&q.explain, true)},
		{Name: "-u", Argument: "user_list", Help: "the reservations of these users; '*' is everybody", Apply: userList(&q.users)},
	}, q.formatOptions()...)}
}

func (q *qrstat) addNumbers(list string) error {
	words := pattern.List(list)
	for _, word := range render.IfElse(len(words) > 0, words, []string{list}) { // an empty list fails as a number
		number, err := options.ParseReservation(word)
		if err != nil {
			return err
		}
		q.numbers = append(q.numbers, number)
	}
	return nil
}

func (q *qrstat) list(call *remote.Call) error {
	status, err := call.Cluster.Status(call.Ctx, &pb.StatusRequest{Reservations: true, AllUsers: true})
	if err != nil {
		return err
	}
	if len(q.users) == 0 {
		q.users = []string{status.User}
	}
	found := detail.Reservations{Full: len(q.numbers) > 0, Explain: q.explain}
	found.List = render.Filter(status.Reservations, func(r *pb.ReservationStatus) bool {
		if len(q.numbers) > 0 {
			return slices.Contains(q.numbers, r.Reservation.Id)
		}
		return slices.ContainsFunc(q.users, func(user string) bool { return pattern.Glob(user, r.Reservation.Owner.GetName()) })
	})
	if len(found.List) == 0 {
		found.Unknown = q.numbers
	}
	err = q.format.print(call.Out, found, func() jsonview.Listing {
		return jsonview.Listing{Reservations: render.Map(found.List, jsonview.ReservationOf)}
	})
	return render.IfElse(len(found.Unknown) > 0, errSilent, err)
}
