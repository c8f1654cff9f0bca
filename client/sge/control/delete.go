package control

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/client/sge/flags"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qdel deletes jobs, and gives the exit status.
func Qdel(args []string) int { return run(new(qdel), args) }

type qdel struct {
	targets
	force bool
}

func (d *qdel) table() flags.Command {
	return flags.Command{Name: "qdel", Operands: d.operands(), Options: []flags.Option{
		{Name: "-f", Help: "do not wait for hosts that are out of reach (operators only)", Apply: flags.Set(&d.force, true)},
		d.tasksOption(),
		d.usersOption(),
	}}
}

func (d *qdel) act(s *session) error {
	response, err := d.control(s, &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Force: d.force})
	if err != nil {
		return err
	}
	if response.ForceDenied {
		fmt.Fprintln(os.Stderr, "qdel: only an operator can force a deletion; this is an ordinary one")
	}
	for _, outcome := range slices.CompactFunc(response.Outcomes, sameMessage) {
		d.report(s, response.Caller.User.Name, outcome)
	}
	return nil
}

// sameMessage reports whether two outcomes would print the same line, because their message does not name the task.
func sameMessage(a, b *pb.Outcome) bool {
	return a.Job == b.Job && a.Result == b.Result && (a.Result == pb.Outcome_RESULT_UNCHANGED || a.Result == pb.Outcome_RESULT_NOT_OWNER)
}

func (d *qdel) report(s *session, user string, o *pb.Outcome) {
	switch o.Result {
	case pb.Outcome_RESULT_DONE:
		if d.force && o.Host != "" {
			s.printf("%s forced the deletion of %s", user, subject(o))
		} else {
			s.printf("%s has deleted %s", user, subject(o))
		}
	case pb.Outcome_RESULT_UNDER_WAY:
		s.printf("%s has registered the %s for deletion", user, subject(o))
	case pb.Outcome_RESULT_UNCHANGED:
		s.printf("job %d is already in deletion", o.Job)
	case pb.Outcome_RESULT_NOT_OWNER:
		s.failf(1, `%s - you do not have the necessary privileges to delete the job "%d"`, user, o.Job)
	case pb.Outcome_RESULT_NO_SUCH_TASK:
		if tasks := d.selectors[o.Selector].Tasks; taskset.Count(tasks...) == 1 {
			s.failf(1, `job "%d" task "%d" does not exist`, o.Job, tasks[0].First)
		} else {
			s.failf(1, `job "%d" task id range "%s" comprises no tasks`, o.Job, options.FormatArray(tasks))
		}
	case pb.Outcome_RESULT_NO_SUCH_JOB:
		switch word := d.operandOf(o); {
		case word == "":
			s.failf(1, "There is no job registered for the following users: %s", strings.Join(d.users, ","))
		case isNumber(word) && len(d.users) == 0:
			s.failf(1, `denied: job "%s" does not exist`, word)
		default:
			s.failf(1, "The job %s of user(s) %s does not exist", word, cmp.Or(strings.Join(d.users, ","), user))
		}
	default:
		s.unexpected(o)
	}
}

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

func (q *qrdel) act(s *session) error {
	if len(q.reservations)+len(q.owners.users) == 0 {
		return errNothingNamed
	}
	if q.force {
		fmt.Fprintln(os.Stderr, "qrdel: -f has no effect; qdel -f removes jobs whose hosts are out of reach")
	}
	response, err := s.Cluster.CancelReservations(s.Ctx, &pb.CancelReservationsRequest{Reservations: q.reservations, Users: q.owners.users})
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused {
		s.failf(1, "%v", refusal)
		return nil
	}
	for _, o := range response.GetOutcomes() {
		switch user := response.Caller.User.Name; {
		case o.Result == pb.Outcome_RESULT_DONE:
			s.printf("%s has deleted advance_reservation %d", user, o.Job)
		case o.Result == pb.Outcome_RESULT_NOT_OWNER:
			s.failf(1, `denied: %s does not have the necessary privileges to delete the advance_reservation "%d"`, user, o.Job)
		case o.Result != pb.Outcome_RESULT_NO_SUCH_JOB:
			s.unexpected(o)
		case len(q.reservations) == 0:
			s.failf(1, "There is no advance_reservation registered for the following users: %s", strings.Join(q.owners.users, ","))
		default:
			s.failf(1, `denied: advance_reservation "%s" does not exist`, q.reservations[o.Selector])
		}
	}
	return err
}
