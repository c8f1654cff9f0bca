package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"gridiron/client"
	"gridiron/client/sge/flags"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qrdel ends advance reservations, with their jobs, and gives the exit status.
func Qrdel(args []string) int { return run(new(cancellation), args) }

type cancellation struct {
	reservations [][]byte
	owners       targets
	force        bool
}

func (c *cancellation) table() flags.Command {
	return flags.Command{
		Name: "qrdel",
		Options: []flags.Option{
			{Name: "-f", Help: "draws a warning: a reservation always goes at once", Apply: flags.Set(&c.force, true)},
			{Name: "-u", Argument: "user,...", Help: `all reservations of these users, or those named; "*" is everybody`, Apply: c.owners.addUsers},
		},
		Operands: flags.Option{Argument: "reservation,...", Help: "reservations by number, name or pattern", Apply: c.add},
	}
}

func (c *cancellation) add(argument string) error {
	words := pattern.List(argument)
	if len(words) == 0 {
		return errors.New("this names no reservation")
	}
	for _, word := range words {
		c.reservations = append(c.reservations, []byte(word))
	}
	return nil
}

func (c *cancellation) act(ctx context.Context, cluster *client.Client, r *report) error {
	if len(c.reservations)+len(c.owners.users) == 0 {
		return errNothingNamed
	}
	if c.force {
		fmt.Fprintln(os.Stderr, "qrdel: -f has no effect; qdel -f removes jobs whose hosts are out of reach")
	}
	response, err := cluster.CancelReservations(ctx, &pb.CancelReservationsRequest{Reservations: c.reservations, Users: c.owners.users})
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
		r.refuse(1, "%v", refusal)
		return nil
	}
	for _, outcome := range response.GetOutcomes() {
		c.word(r, response.Caller.User.Name, outcome)
	}
	return err
}

func (c *cancellation) word(r *report, user string, o *pb.Outcome) {
	switch {
	case o.Result == pb.Outcome_RESULT_DONE:
		r.say("%s has deleted advance_reservation %d", user, o.Job)
	case o.Result == pb.Outcome_RESULT_NOT_OWNER:
		r.refuse(1, `denied: %s does not have the necessary privileges to delete the advance_reservation "%d"`, user, o.Job)
	case o.Result != pb.Outcome_RESULT_NO_SUCH_JOB:
		r.unexpected(o)
	case len(c.reservations) == 0:
		r.refuse(1, "There is no advance_reservation registered for the following users: %s", strings.Join(c.owners.users, ","))
	default:
		r.refuse(1, `denied: advance_reservation "%s" does not exist`, c.reservations[o.Selector])
	}
}
