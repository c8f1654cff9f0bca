package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"gridiron/client"
	"gridiron/client/sge/flags"
	"gridiron/client/submission"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qrdel ends advance reservations, with their jobs, and gives the exit status.
func Qrdel(args []string) int { return run(new(qrdel), args) }

type qrdel struct {
	reservations [][]byte
	owners       targets
	force        bool
}

func (q *qrdel) table() flags.Command {
	return flags.Command{
		Name: "qrdel",
		Options: []flags.Option{
			{Name: "-f", Help: "draws a warning: a reservation always goes at once", Apply: flags.Set(&q.force, true)},
			{Name: "-u", Argument: "user,...", Help: `all reservations of these users, or those named; "*" is everybody`, Apply: q.owners.addUsers},
		},
		Operands: flags.Option{Argument: "reservation,...", Help: "reservations by number, name or pattern", Apply: q.add},
	}
}

func (q *qrdel) add(argument string) error {
	words, err := nonEmptyList(argument, "reservation")
	q.reservations = append(q.reservations, submission.Words(words)...)
	return err
}

func (q *qrdel) act(ctx context.Context, cluster *client.Client, r *reporter) error {
	if len(q.reservations)+len(q.owners.users) == 0 {
		return errNothingNamed
	}
	if q.force {
		fmt.Fprintln(os.Stderr, "qrdel: -f has no effect; qdel -f removes jobs whose hosts are out of reach")
	}
	response, err := cluster.CancelReservations(ctx, &pb.CancelReservationsRequest{Reservations: q.reservations, Users: q.owners.users})
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
		r.failf(1, "%v", refusal)
		return nil
	}
	for _, outcome := range response.GetOutcomes() {
		q.report(r, response.Caller.User.Name, outcome)
	}
	return err
}

func (q *qrdel) report(r *reporter, user string, o *pb.Outcome) {
	switch {
	case o.Result == pb.Outcome_RESULT_DONE:
		r.printf("%s has deleted advance_reservation %d", user, o.Job)
	case o.Result == pb.Outcome_RESULT_NOT_OWNER:
		r.failf(1, `denied: %s does not have the necessary privileges to delete the advance_reservation "%d"`, user, o.Job)
	case o.Result != pb.Outcome_RESULT_NO_SUCH_JOB:
		r.unexpected(o)
	case len(q.reservations) == 0:
		r.failf(1, "There is no advance_reservation registered for the following users: %s", strings.Join(q.owners.users, ","))
	default:
		r.failf(1, `denied: advance_reservation "%s" does not exist`, q.reservations[o.Selector])
	}
}
