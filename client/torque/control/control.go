// Package control is the Torque commands that act on jobs: qdel, qhold, qrls, qsig, qrerun and qrun.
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

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

type command = pbs.Command[settings]

const jobs = "JOB..."

func Synopses() []cli.Synopsis {
	return render.Map([]command{qdel, qsig, qrerun, qrun, qhold, qrls}, command.Synopsis)
}

var asyncOption = pbs.Flag('a', "Do not wait for the job's hosts, which is always so.", func(*settings) {})

var membersOption = pbs.Option[settings]{Letter: 't', Argument: "RANGES", Help: "Only these members of an array, such as 1-5,9.", Set: func(s *settings, text string) (err error) {
	s.members, err = pbs.ParseRanges(text)
	return err
}}

func seconds(letter byte, text string) (int64, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("illegal -%c value %q: write a number of seconds", letter, text)
	}
	return int64(count), nil
}

var qdel = command{Name: "qdel", Operands: jobs + " | all", Check: pbs.NeedsJob[settings], Options: pbs.Options[settings]{
	asyncOption,
	{Letter: 'b', Argument: "SECONDS", Help: "How long to wait for a server that does not answer.", Set: func(_ *settings, text string) error {
		count, err := seconds('b', text)
		return cmp.Or(err, os.Setenv(reach.TimeoutVariable, fmt.Sprint(min(count, int64(reach.MaxTimeout.Seconds())), "s")))
	}},
	pbs.Text('m', "TEXT", "Why, for the owner's mail and the accounting.", func(s *settings, text string) { s.request.Remark = text }),
	pbs.Flag('p', "Forget the job at once, without waiting for its hosts. For operators.", func(s *settings) {
		// The first deletion tells the hosts, the second gives up on them, and the third forgets what has then ended.
		s.request.Force, s.privileged, s.followUps = true, true, slices.Repeat([]pb.ControlRequest_Action{pb.ControlRequest_ACTION_DELETE}, 2)
	}),
	membersOption,
	{Letter: 'W', Argument: "SECONDS", Help: "The time from SIGTERM to SIGKILL, in place of kill_delay.", Set: func(s *settings, text string) error {
		count, err := seconds('W', text)
		s.request.KillDelay = &durationpb.Duration{Seconds: count}
		return err
	}},
}}

func deletion() settings {
	return settings{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE}, takesAll: true}
}

func Qdel(args []string) int { return run(qdel, deletion(), args) }

var holdOptions = pbs.Options[settings]{
	{Letter: 'h', Argument: "HOLDS", Help: "Any of u (user, the default), o (operator) and s (system); or n for none.", Set: func(s *settings, text string) (err error) {
		s.request.Holds, err = pbs.ParseHolds(text)
		if !slices.Contains(s.request.Holds, pb.Hold_HOLD_USER) {
			s.followUps = nil // only a release of the user's hold clears the error state
		}
		return err
	}},
	membersOption,
}

var (
	qhold = command{Name: "qhold", Operands: jobs, Check: pbs.NeedsJob[settings], Options: holdOptions}
	qrls  = command{Name: "qrls", Operands: jobs, Check: pbs.NeedsJob[settings], Options: holdOptions}
)

func holding() settings {
	request := &pb.ControlRequest{Action: pb.ControlRequest_ACTION_HOLD, Holds: []pb.Hold{pb.Hold_HOLD_USER}}
	return settings{request: request}
}

// Qhold keeps jobs from starting.
func Qhold(args []string) int { return run(qhold, holding(), args) }

func releasing() settings {
	request := &pb.ControlRequest{Action: pb.ControlRequest_ACTION_RELEASE, Holds: []pb.Hold{pb.Hold_HOLD_USER}}
	followUps := []pb.ControlRequest_Action{pb.ControlRequest_ACTION_CLEAR_ERROR}
	return settings{request: request, followUps: followUps}
}

// Qrls clears holds. The error state counts as a user's hold.
func Qrls(args []string) int { return run(qrls, releasing(), args) }

var qsig = command{Name: "qsig", Operands: jobs, Check: pbs.NeedsJob[settings], Options: pbs.Options[settings]{
	asyncOption,
	{Letter: 's', Argument: "SIGNAL", Help: "A name or a number, in place of SIGTERM; for operators also suspend or resume.", Set: setSignal},
}}

func setSignal(s *settings, text string) error {
	switch number := reslist.ParseSignal(text); {
	case text == "suspend":
		s.request.Action, s.privileged = pb.ControlRequest_ACTION_SUSPEND, true
	case text == "resume":
		s.request.Action, s.privileged = pb.ControlRequest_ACTION_RESUME, true
	case number == 0:
		return &pbs.Error{Code: pbs.UnknownSignal, Detail: " " + text}
	default:
		s.request.Action, s.request.Signal, s.privileged = pb.ControlRequest_ACTION_SIGNAL, number, false
	}
	return nil
}

func signalling() settings {
	return settings{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_SIGNAL, Signal: uint32(unix.SIGTERM)}}
}

// Qsig signals, suspends and resumes jobs.
func Qsig(args []string) int { return run(qsig, signalling(), args) }

var qrerun = command{Name: "qrerun", Operands: jobs, Check: pbs.NeedsJob[settings], Options: pbs.Options[settings]{
	pbs.Flag('f', "Even a job that is not rerunnable.", func(s *settings) { s.request.Force = true }),
}}

func rerunning() settings {
	return settings{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_RESCHEDULE}, privileged: true}
}

// Qrerun ends running jobs, and has them start again from the top.
func Qrerun(args []string) int { return run(qrerun, rerunning(), args) }

var qrun = command{Name: "qrun", Operands: jobs, Check: pbs.NeedsJob[settings], Options: pbs.Options[settings]{
	asyncOption,
	{Letter: 'H', Argument: "HOST[+HOST]...", Help: "Only on these hosts.", Set: func(s *settings, text string) error {
		for term := range strings.SplitSeq(text, "+") {
			// The job's own request says how many processors it takes on each.
			words := strings.FieldsFunc(term, func(r rune) bool { return r == ':' || r == '/' })
			if len(words) == 0 {
				return fmt.Errorf("illegal -H value %q: write host names, joined by +", text)
			}
			s.request.Hosts = append(s.request.Hosts, words[0])
		}
		return nil
	}},
}}

func starting() settings {
	return settings{request: &pb.ControlRequest{Action: pb.ControlRequest_ACTION_START}, privileged: true}
}

// Qrun starts jobs now, whatever their turn.
func Qrun(args []string) int { return run(qrun, starting(), args) }

// settings is what a command line asks for.
type settings struct {
	request *pb.ControlRequest
	// members narrows the arrays that are named as a whole.
	members []*pb.Range
	// takesAll lets the word "all" stand for every job that the caller controls.
	takesAll bool
	// privileged is set for what Torque leaves to operators.
	privileged bool
	// followUps are further actions on the same jobs. Their outcomes are not reported.
	followUps []pb.ControlRequest_Action
}

// session is one call of a command.
type session struct {
	*torque.Call
	settings
	head string
}

func run(c command, defaults settings, args []string) int {
	s := &session{settings: defaults}
	return torque.Run(c, &s.settings, args, s.execute)
}

// fail reports a problem with one job, whose id ends the message.
func (s *session) fail(problem *pbs.Error, job string) {
	s.Fail(&pbs.Error{Code: problem.Code, Detail: problem.Detail + render.If(job != "", " "+job)})
}

func (s *session) execute(call *torque.Call, words []string) error {
	s.Call = call
	caller, err := s.Cluster.Status(s.Ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	s.head = caller.Head
	if s.privileged && !caller.Operator {
		for _, word := range words {
			s.fail(s.needsOperator(), word)
		}
		return nil
	}
	if s.takesAll && slices.ContainsFunc(words, func(word string) bool { return word == "all" || word == "ALL" }) {
		if words, err = s.allJobs(caller.Operator); err != nil {
			return err
		}
	}
	return s.act(s.readIDs(words))
}

func (s *session) allJobs(operator bool) (words []string, err error) {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY, AllUsers: operator}
	if s.request.Force {
		request.Ended = pb.StatusRequest_ENDED_LATELY
	}
	status, err := s.Cluster.Status(s.Ctx, request)
	for _, job := range status.GetJobs() {
		if job.Array || s.members == nil {
			words = append(words, pbs.IDOf(job, "").String())
		}
	}
	return words, err
}

func (s *session) readIDs(words []string) (ids []pbs.ID) {
	for _, word := range words {
		switch job, ok := pbs.ParseID(word); {
		case !ok:
			s.fail(&pbs.Error{Code: pbs.MalformedID}, word)
		case !job.At(s.head):
			s.fail(pbs.UnknownJob.With("this server is "+s.head+", and cannot locate job"), word)
		case s.members != nil && (!job.Array || job.Member):
			s.fail(pbs.BadArray.With("-t needs a whole array, written with [], and not"), word)
		default:
			ids = append(ids, job)
		}
	}
	return ids
}

func (s *session) act(ids []pbs.ID) error {
	for _, job := range ids {
		selector := job.Selector()
		if s.members != nil {
			selector.Tasks = s.members
		}
		s.request.Selectors = append(s.request.Selectors, selector)
	}
	response, err := s.Cluster.Control(s.Ctx, s.request)
	if err != nil {
		return err
	}
	for _, outcome := range response.Outcomes {
		s.report(ids[outcome.Selector], outcome)
	}
	for _, action := range s.followUps {
		s.request.Action = action
		if _, err := s.Cluster.Control(s.Ctx, s.request); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) needsOperator() *pbs.Error {
	problem := pbs.Unauthorized.With("additional permissions required (ATR_DFLAG_MGWR | ATR_DFLAG_OPWR): only an operator or a manager may do that to")
	if s.request.Action == pb.ControlRequest_ACTION_START {
		problem.Status = 2
	}
	return problem
}

func (s *session) report(typed pbs.ID, outcome *pb.Outcome) {
	job := typed
	job.Server = s.head
	if outcome.Host != "" && len(outcome.Tasks) == 1 {
		job = job.WithMember(outcome.Tasks[0].First)
	}
	if outcome.Result == pb.Outcome_RESULT_NO_SUCH_TASK && s.hadMember(s.request.Selectors[outcome.Selector]) {
		outcome.Result = pb.Outcome_RESULT_ENDED
	}
	switch outcome.Result {
	case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK:
		if s.request.Action == pb.ControlRequest_ACTION_DELETE {
			s.fail(&pbs.Error{Code: pbs.Code{Status: pbs.UnknownJob.Status, Text: "nonexistent job id:"}}, typed.String())
		} else {
			s.fail(pbs.UnknownJob.With("cannot locate job"), job.String())
		}
	case pb.Outcome_RESULT_NOT_OWNER:
		s.fail(pbs.Unauthorized.With("operation not permitted"), job.String())
	case pb.Outcome_RESULT_NEEDS_OPERATOR:
		s.fail(s.needsOperator(), job.String())
	case pb.Outcome_RESULT_NEEDS_MANAGER:
		s.fail(pbs.Unauthorized.With("only a manager may do that to"), job.String())
	case pb.Outcome_RESULT_ENDED:
		s.fail(pbs.WrongState.With("invalid state for job - COMPLETE"), job.String())
	case pb.Outcome_RESULT_NOT_RUNNING:
		s.fail(&pbs.Error{Code: pbs.WrongState}, job.String())
	case pb.Outcome_RESULT_NOT_READY:
		s.fail(pbs.WrongState.With("only a job in state Q can be started"), job.String())
	case pb.Outcome_RESULT_NOT_RERUNNABLE:
		s.fail(pbs.NotRerunnable.With(fmt.Sprintf("job %s not rerunnable", job)), job.String())
	case pb.Outcome_RESULT_HOST_UNREACHABLE:
		s.fail(pbs.Unavailable.With("cannot reach "+outcome.Host+", which runs"), job.String())
	case pb.Outcome_RESULT_NO_ROOM:
		s.fail(pbs.Unavailable.With(pbs.Reasons(outcome.Obstacles)), job.String())
	}
}

// hadMember reports whether the array ever had a selected member, which must then have ended.
func (s *session) hadMember(selector *pb.Selector) bool {
	status, err := s.Cluster.Status(s.Ctx, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, Jobs: [][]byte{selector.Job}})
	if err != nil || len(status.Jobs) == 0 {
		return false
	}
	members, err := taskset.New(status.Jobs[0].Spec.Tasks)
	if err == nil {
		members, err = members.Select(selector.Tasks)
	}
	return err == nil && !members.Empty()
}
