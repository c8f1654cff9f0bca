package control

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client/reach"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

const jobs = "JOB..."

var someMembers = pbs.Option[order]{Letter: 't', Argument: "RANGES", Help: "Only these members of an array, such as 1-5,9.", Set: func(o *order, text string) (err error) {
	o.members, err = pbs.ParseRanges(text)
	return err
}}

func seconds(letter byte, text string) (int64, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("illegal -%c value %q: write a number of seconds", letter, text)
	}
	return int64(count), nil
}

var qdel = command{name: "qdel", operands: jobs + " | all", takesAll: true, options: pbs.Options[order]{
	asynchronous,
	{Letter: 'b', Argument: "SECONDS", Help: "How long to wait for a server that does not answer.", Set: func(_ *order, text string) error {
		count, err := seconds('b', text)
		return cmp.Or(err, os.Setenv(reach.TimeoutVariable, fmt.Sprint(min(count, int64(reach.MaxTimeout.Seconds())), "s")))
	}},
	{Letter: 'm', Argument: "TEXT", Help: "Why, for the owner's mail and the accounting.", Set: func(o *order, text string) error {
		o.request.Remark = text
		return nil
	}},
	{Letter: 'p', Help: "Forget the job at once, without waiting for its hosts. For operators.", Set: func(o *order, _ string) error {
		// The first deletion tells the hosts, the second gives up on them, and the third forgets what has then ended.
		o.request.Force, o.privileged, o.then = true, true, slices.Repeat([]pb.ControlRequest_Action{pb.ControlRequest_ACTION_DELETE}, 2)
		return nil
	}},
	someMembers,
	{Letter: 'W', Argument: "SECONDS", Help: "The time from SIGTERM to SIGKILL, in place of kill_delay.", Set: func(o *order, text string) error {
		count, err := seconds('W', text)
		o.request.KillDelay = &durationpb.Duration{Seconds: count}
		return err
	}},
}}

// Qdel ends jobs.
func Qdel(args []string) int {
	return qdel.run(order{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE}}, args)
}

var holdOptions = pbs.Options[order]{
	{Letter: 'h', Argument: "HOLDS", Help: "Any of u (user, the default), o (operator) and s (system); or n for none.", Set: func(o *order, text string) (err error) {
		if o.request.Holds, err = pbs.ParseHolds(text); !slices.Contains(o.request.Holds, pb.Hold_HOLD_USER) {
			o.then = nil
		}
		return err
	}},
	someMembers,
}

// Qhold keeps jobs from starting.
func Qhold(args []string) int {
	request := &pb.ControlRequest{Action: pb.ControlRequest_ACTION_HOLD, Holds: []pb.Hold{pb.Hold_HOLD_USER}}
	return command{name: "qhold", operands: jobs, options: holdOptions}.run(order{request: request}, args)
}

// Qrls clears holds. The error state counts as a user's hold.
func Qrls(args []string) int {
	request := &pb.ControlRequest{Action: pb.ControlRequest_ACTION_RELEASE, Holds: []pb.Hold{pb.Hold_HOLD_USER}}
	then := []pb.ControlRequest_Action{pb.ControlRequest_ACTION_CLEAR_ERROR}
	return command{name: "qrls", operands: jobs, options: holdOptions}.run(order{request: request, then: then}, args)
}

var qsig = command{name: "qsig", operands: jobs, options: pbs.Options[order]{
	asynchronous,
	{Letter: 's', Argument: "SIGNAL", Help: "A name or a number, in place of SIGTERM; for operators also suspend or resume.", Set: setSignal},
}}

const lastSignal = 64

func setSignal(o *order, text string) error {
	number, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		number = uint64(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
	}
	switch {
	case text == "suspend":
		o.request.Action, o.privileged = pb.ControlRequest_ACTION_SUSPEND, true
	case text == "resume":
		o.request.Action, o.privileged = pb.ControlRequest_ACTION_RESUME, true
	case number == 0 || number > lastSignal:
		return &pbs.Error{Code: pbs.UnknownSignal, Detail: " " + text}
	default:
		o.request.Action, o.request.Signal, o.privileged = pb.ControlRequest_ACTION_SIGNAL, uint32(number), false
	}
	return nil
}

// Qsig signals, suspends and resumes jobs.
func Qsig(args []string) int {
	return qsig.run(order{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_SIGNAL, Signal: uint32(unix.SIGTERM)}}, args)
}

var qrerun = command{name: "qrerun", operands: jobs, options: pbs.Options[order]{
	{Letter: 'f', Help: "Even a job that is not rerunnable.", Set: func(o *order, _ string) error {
		o.request.Force = true
		return nil
	}},
}}

// Qrerun ends running jobs, and has them start again from the top.
func Qrerun(args []string) int {
	return qrerun.run(order{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_RESCHEDULE}, privileged: true}, args)
}

var qrun = command{name: "qrun", operands: jobs, options: pbs.Options[order]{
	asynchronous,
	{Letter: 'H', Argument: "HOST[+HOST]...", Help: "Only on these hosts.", Set: func(o *order, text string) error {
		for term := range strings.SplitSeq(text, "+") {
			// The job's own request says how many processors it takes on each.
			words := strings.FieldsFunc(term, func(r rune) bool { return r == ':' || r == '/' })
			if len(words) == 0 {
				return fmt.Errorf("illegal -H value %q: write host names, joined by +", text)
			}
			o.request.Hosts = append(o.request.Hosts, words[0])
		}
		return nil
	}},
}}

// Qrun starts jobs now, whatever their turn.
func Qrun(args []string) int {
	return qrun.run(order{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_START}, privileged: true}, args)
}
