package control

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// The exit statuses of qhold and qrls.
const (
	statusUnknownOption = 2
	statusNoSuchJob     = 3
	statusUnknownHold   = 7
	statusLacksRole     = 10
	statusNotOwner      = 18
)

var errUnknownHold = errors.New("write any of u, o and s")

// Qhold keeps jobs from starting, and gives the exit status.
func Qhold(args []string) int { return run(qhold(), args) }

// Qrls removes holds, and gives the exit status.
func Qrls(args []string) int { return run(qrls(), args) }

func qhold() *holdCommand {
	return &holdCommand{name: "qhold", verb: "set", action: pb.ControlRequest_ACTION_HOLD}
}

func qrls() *holdCommand {
	return &holdCommand{name: "qrls", verb: "remove", action: pb.ControlRequest_ACTION_RELEASE}
}

// holdCommand is qhold or qrls, which differ only in the action.
type holdCommand struct {
	name, verb string
	action     pb.ControlRequest_Action
	targets
	holds []pb.Hold
}

func (h *holdCommand) table() flags.Command {
	return flags.Command{Name: h.name, Operands: h.operands(), Options: []flags.Option{
		{Name: "-h", Argument: "u|o|s,...", Help: h.verb + " the user (default), operator or system hold", Apply: h.addHolds},
		h.tasksOption(),
		h.usersOption(),
	}}
}

func (h *holdCommand) addHolds(argument string) error {
	letters := strings.Join(pattern.List(argument), "")
	if letters == "" || strings.Trim(letters, "uos") != "" {
		return fmt.Errorf("unknown hold list %q: %w", argument, errUnknownHold)
	}
	kinds := map[rune]pb.Hold{'u': pb.Hold_HOLD_USER, 'o': pb.Hold_HOLD_OPERATOR, 's': pb.Hold_HOLD_SYSTEM}
	for _, letter := range letters {
		h.holds = append(h.holds, kinds[letter])
	}
	return nil
}

func (*holdCommand) misuseStatus(err error) int {
	switch {
	case errors.Is(err, flags.ErrUnknown):
		return statusUnknownOption
	case errors.Is(err, errUnknownHold):
		return statusUnknownHold
	}
	return 1
}

func (h *holdCommand) act(s *session) error {
	for _, selector := range h.selectors {
		if string(selector.Job) == "all" {
			selector.Job = []byte("*")
		}
	}
	holds := render.IfElse(len(h.holds) > 0, h.holds, []pb.Hold{pb.Hold_HOLD_USER})
	response, err := h.control(s, &pb.ControlRequest{Action: h.action, Holds: holds})
	for _, outcome := range response.GetOutcomes() {
		h.report(s, response.Caller.User.Name, outcome)
	}
	return err
}

func (h *holdCommand) report(s *session, user string, o *pb.Outcome) {
	switch o.Result {
	case pb.Outcome_RESULT_DONE:
		for _, name := range subjects(o) {
			s.printf("modified hold of %s", name)
		}
	case pb.Outcome_RESULT_UNCHANGED:
	case pb.Outcome_RESULT_NO_SUCH_TASK:
		// Scripts release ranges of which some tasks may have finished.
	case pb.Outcome_RESULT_NO_SUCH_JOB:
		if word := h.operandOf(o); len(h.users) > 0 {
			s.failf(statusNoSuchJob, "The job %s of user(s) %s does not exist", cmp.Or(word, "*"), strings.Join(h.users, ","))
		} else {
			s.failf(statusNoSuchJob, `denied: job "%s" does not exist`, word)
		}
	case pb.Outcome_RESULT_NOT_OWNER:
		s.failf(statusNotOwner, `denied: "%s" must be at least owner of job %d to change job attributes`, user, o.Job)
	case pb.Outcome_RESULT_NEEDS_OPERATOR:
		s.failf(statusLacksRole, `denied: "%s" must be operator to %s operator hold`, user, h.verb)
	case pb.Outcome_RESULT_NEEDS_MANAGER:
		s.failf(statusLacksRole, `denied: "%s" must be manager to %s manager hold`, user, h.verb)
	default:
		s.unexpected(o)
	}
}
