package maui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// action is what a command does to jobs, and how it is worded.
type action struct {
	verb, done string
	// privileged is set for what Torque's commands leave to operators.
	privileged bool
}

var actions = map[pb.ControlRequest_Action]action{
	pb.ControlRequest_ACTION_DELETE:     {"cancel", "cancelled", false},
	pb.ControlRequest_ACTION_HOLD:       {"hold", "held", false},
	pb.ControlRequest_ACTION_RELEASE:    {"release", "released", false},
	pb.ControlRequest_ACTION_SIGNAL:     {"signal", "signalled", false},
	pb.ControlRequest_ACTION_SUSPEND:    {"suspend", "suspended", true},
	pb.ControlRequest_ACTION_RESUME:     {"resume", "resumed", true},
	pb.ControlRequest_ACTION_RESCHEDULE: {"requeue", "requeued", true},
	pb.ControlRequest_ACTION_START:      {"run", "started", true},
}

// jobControl is what a command line asks to be done to jobs.
type jobControl struct {
	request pb.ControlRequest
	where   constraints
	// pastLimits lets a start override a limit on running jobs.
	pastLimits bool
	// query is the argument of mjobctl -q.
	query string
}

const jobOperands = "JOB... | ALL"

var everyHold = []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}

// acting declares a command that always takes the same action.
func acting(name string, always pb.ControlRequest_Action, options ...pbs.Option[jobControl]) command[jobControl] {
	return command[jobControl]{name: name, operands: jobOperands, options: options, check: needs[jobControl]("a job"), body: func(c *jobControl, s *session, words []string) error {
		c.request.Action = always
		return c.act(s, words)
	}}
}

func holdOption(letter byte, help string, holds ...pb.Hold) pbs.Option[jobControl] {
	return pbs.Flag(letter, help, func(c *jobControl) { c.request.Holds = append(c.request.Holds, holds...) })
}

var holdOptions = pbs.Options[jobControl]{
	holdOption('u', "The user hold, which is that of qhold.", pb.Hold_HOLD_USER),
	holdOption('b', "The batch hold, which is that of qhold -h o. For operators.", pb.Hold_HOLD_OPERATOR),
	holdOption('s', "The system hold, which is that of qhold -h s. For managers.", pb.Hold_HOLD_SYSTEM),
	pbs.Flag('a', "Every hold. This is the default.", func(c *jobControl) { c.request.Holds = nil }),
}

var (
	canceljob   = acting("canceljob", pb.ControlRequest_ACTION_DELETE)
	sethold     = acting("sethold", pb.ControlRequest_ACTION_HOLD, holdOptions...)
	releasehold = acting("releasehold", pb.ControlRequest_ACTION_RELEASE, holdOptions...)
	runjob      = acting("runjob", pb.ControlRequest_ACTION_START,
		pbs.Flag('f', "Even past a limit on running jobs, as qrun does.", func(c *jobControl) { c.pastLimits = true }),
		pbs.Flag('x', "The same as -f.", func(c *jobControl) { c.pastLimits = true }),
		pbs.Text('n', "NODE[,NODE]...", "Only on these nodes.", func(c *jobControl, text string) { c.request.Hosts = splitList(text) }),
	)
)

var errOneAction = errors.New("choose one of -c, -h, -u, -s, -r, -R, -x, -N and -q")

func actionOption(letter byte, help string, chosen pb.ControlRequest_Action) pbs.Option[jobControl] {
	return pbs.Option[jobControl]{Letter: letter, Help: help, Set: func(c *jobControl, _ string) error { return c.choose(chosen) }}
}

func (c *jobControl) choose(chosen pb.ControlRequest_Action) error {
	earlier := cmp.Or(c.request.Action, chosen)
	c.request.Action = chosen
	return render.If(earlier != chosen, errOneAction)
}

var mjobctl = command[jobControl]{name: "mjobctl", operands: jobOperands, hasXML: true, check: (*jobControl).checkMjobctl, body: (*jobControl).mjobctl, options: pbs.Options[jobControl]{
	actionOption('c', "Cancel the jobs.", pb.ControlRequest_ACTION_DELETE),
	actionOption('h', "Hold them. The next word may say which hold: user (the default), batch, system or all.", pb.ControlRequest_ACTION_HOLD),
	actionOption('u', "Release them. The next word may say which hold: user, batch, system or all (the default).", pb.ControlRequest_ACTION_RELEASE),
	actionOption('s', "Suspend them. For operators.", pb.ControlRequest_ACTION_SUSPEND),
	actionOption('r', "Resume them. For operators.", pb.ControlRequest_ACTION_RESUME),
	actionOption('R', "Have them start again. For operators.", pb.ControlRequest_ACTION_RESCHEDULE),
	actionOption('x', "Start them now, as runjob does. For operators.", pb.ControlRequest_ACTION_START),
	{Letter: 'N', Argument: "[signal=]SIGNAL", Help: "Send them a signal, by its name or number.", Set: (*jobControl).setSignal},
	{Letter: 'q', Argument: "diag|hostlist|starttime", Help: "Show them as mdiag -j does, or their nodes, or their start as showstart does.", Set: func(c *jobControl, query string) error {
		c.query = query
		return render.If(query != "diag" && query != "hostlist" && query != "starttime", fmt.Errorf("invalid query '%s'", query))
	}},
	whereOption(func(c *jobControl) *constraints { return &c.where }),
}}

func (c *jobControl) setSignal(text string) error {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIGNAL=")
	number, err := strconv.ParseUint(name, 10, 8)
	if err != nil {
		number = uint64(unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")))
	}
	c.request.Signal = uint32(number)
	return cmp.Or(render.If(number == 0, fmt.Errorf("invalid signal '%s'", text)), c.choose(pb.ControlRequest_ACTION_SIGNAL))
}

func (c *jobControl) changesHolds() bool {
	return c.request.Action == pb.ControlRequest_ACTION_HOLD || c.request.Action == pb.ControlRequest_ACTION_RELEASE
}

// holdWords are the words after mjobctl -h and -u.
var holdWords = map[string][]pb.Hold{"user": everyHold[:1], "batch": everyHold[1:2], "system": everyHold[2:], "all": nil}

// splitHold takes the kind of hold off the operands. ALL by itself is the jobs.
func (c *jobControl) splitHold(words []string) (holds []pb.Hold, rest []string) {
	if c.changesHolds() && len(words) > 0 && (len(words) > 1 || words[0] != "ALL") {
		if holds, isHold := holdWords[strings.ToLower(words[0])]; isHold {
			return holds, words[1:]
		}
	}
	return render.If(c.request.Action == pb.ControlRequest_ACTION_HOLD, holdWords["user"]), words
}

func (c *jobControl) checkMjobctl(words []string) error {
	switch _, jobs := c.splitHold(words); {
	case (c.query == "") == (c.request.Action == pb.ControlRequest_ACTION_UNSPECIFIED):
		return errOneAction
	case len(jobs) == 0 && c.where == nil:
		return errors.New("name a job")
	}
	return nil
}

func (c *jobControl) mjobctl(s *session, words []string) error {
	c.request.Holds, words = c.splitHold(words)
	switch {
	case c.query == "diag" || c.query == "hostlist" && s.xml:
		return diagnoseJobs(s, c.where, words)
	case s.xml:
		return errors.New("--xml goes only with -q diag and -q hostlist")
	case c.query == "":
		return c.act(s, words)
	}
	jobs, err := s.selectJobs(c.where, words)
	for j := range each(jobs) {
		if c.query == "hostlist" {
			s.say("%s", strings.Join(hostsIn(j.Allocation.GetShares()), ","))
		} else {
			s.fail(showStart(s, j.name()))
		}
	}
	return err
}

// splitJobs also reads 7,8,9, as Nextflow writes it.
func splitJobs(words []string) []string {
	return strings.FieldsFunc(strings.Join(words, ","), func(r rune) bool { return r == ',' })
}

// selectJobs fetches the jobs that the words name, or all for no word or ALL, if they meet the constraints.
func (s *session) selectJobs(where constraints, words []string) (jobs []job, err error) {
	if len(words) == 0 || slices.Contains(words, "ALL") {
		if err := s.fetch(where.listing()); err != nil {
			return nil, err
		}
		return render.Filter(s.jobs(), where.admit), nil
	}
	if err := s.fetchNamed(&pb.StatusRequest{}, splitJobs(words)); err != nil {
		return nil, err
	}
	for _, word := range splitJobs(words) {
		found, err := s.find(word)
		jobs = append(jobs, found...)
		s.fail(err)
	}
	return render.Filter(jobs, where.admit), nil
}

// target is a job as a command has named it, or members that it has picked, which are named as 7[1]..7[9].
type target struct {
	name     string
	selector *pb.Selector
}

// targets reads the operands. For all but operators, ALL and -w alone pick among the caller's own jobs.
func (c *jobControl) targets(s *session, words []string) (targets []target, _ error) {
	if c.where == nil && !slices.Contains(words, "ALL") {
		for _, word := range splitJobs(words) {
			if name, ok := pbs.ParseID(word); ok && name.At(s.config.Head) {
				name.Server = ""
				targets = append(targets, target{name.String(), name.Selector()})
			} else {
				failUnknown(s, word)
			}
		}
		return targets, nil
	}
	jobs, err := s.selectJobs(c.where, words)
	unnamed := len(words) == 0 || slices.Contains(words, "ALL")
	for _, j := range jobs {
		if s.config.Caller.Operator || j.Owner == s.config.Caller.User.Name || !unnamed {
			name := j.first().name() + render.If(j.count() > 1, fmt.Sprintf("..%s", j.member(j.Members.GetLast()).name()))
			targets = append(targets, target{name, &pb.Selector{Job: j.ID.Number(), Tasks: render.If(j.Array, []*pb.Range{j.Members})}})
		}
	}
	return targets, err
}

func (c *jobControl) act(s *session, words []string) error {
	caller, request := s.config.Caller, &c.request
	if actions[request.Action].privileged && !caller.Operator {
		return s.unauthorized()
	}
	if c.changesHolds() && request.Holds == nil {
		// To release only some of a job's holds would report a success that leaves it held.
		request.Holds = render.IfElse(request.Action == pb.ControlRequest_ACTION_RELEASE, everyHold, holdsOpenTo(caller))
	}
	targets, err := c.targets(s, words)
	if err != nil || len(targets) == 0 {
		return cmp.Or(err, render.If(s.failure == nil, errors.New("no job matches")))
	} else if request.Action == pb.ControlRequest_ACTION_START {
		return c.start(s, targets)
	}
	request.Selectors = render.Map(targets, func(t target) *pb.Selector { return t.selector })
	response, err := s.Cluster.Control(s.Ctx, request)
	if err != nil {
		return err
	}
	c.report(s, targets, response)
	// As for qrls, the error state counts as a user's hold.
	if request.Action == pb.ControlRequest_ACTION_RELEASE && slices.Contains(request.Holds, pb.Hold_HOLD_USER) {
		_, err = s.Cluster.Control(s.Ctx, &pb.ControlRequest{Action: pb.ControlRequest_ACTION_CLEAR_ERROR, Selectors: request.Selectors})
	}
	return err
}

func holdsOpenTo(caller *pb.Caller) []pb.Hold {
	return everyHold[:1+render.If(caller.Operator, 1)+render.If(caller.Manager, 1)]
}

// report prints a line for each job, though an array has an outcome for each run.
func (c *jobControl) report(s *session, targets []target, response *pb.ControlResponse) {
	outcomes := render.GroupBy(response.Outcomes, (*pb.Outcome).GetSelector)
	var lines []string
	for i, t := range targets {
		switch refused := render.Find(outcomes[uint32(i)], func(o *pb.Outcome) bool { return !succeeded(o) }); {
		case refused != nil:
			c.failOutcome(s, t.name, refused, response.Caller)
		case c.changesHolds():
			lines = []string{"job holds adjusted"}
		default:
			lines = append(lines, fmt.Sprintf("job '%s' %s", t.name, actions[c.request.Action].done))
		}
	}
	if lines == nil {
		return
	}
	s.skip(1 + render.If(s.command == "canceljob", 1))
	for _, line := range slices.Compact(lines) {
		s.say("%s", line)
	}
	s.skip(render.If(!c.changesHolds(), 1))
}

func succeeded(o *pb.Outcome) bool {
	return o.Result == pb.Outcome_RESULT_DONE || o.Result == pb.Outcome_RESULT_UNDER_WAY || o.Result == pb.Outcome_RESULT_UNCHANGED
}

// start takes one job at a time, since each start may bring the next job's owner to a limit.
func (c *jobControl) start(s *session, targets []target) error {
	for _, t := range targets {
		first, _, _ := strings.Cut(t.name, "..")
		if err := s.fetchNamed(&pb.StatusRequest{}, []string{first}); err != nil {
			return err
		}
		jobs, err := s.find(first)
		if err == nil {
			err = c.startJob(s, jobs, t)
		}
		s.fail(err)
	}
	return nil
}

func (c *jobControl) startJob(s *session, jobs []job, t target) error {
	j := cmp.Or(render.Find(jobs, func(j job) bool { return j.state() == "Idle" }), jobs[0])
	switch {
	case j.state() != "Idle":
		return fmt.Errorf("job '%s' is in state '%s'  (state must be idle)", t.name, j.state())
	case j.reason() == explain.Quota && !c.pastLimits:
		return fmt.Errorf("job cannot run (rejected by policy): it %s", j.explanation(s.now))
	}
	c.request.Selectors = []*pb.Selector{t.selector}
	response, err := s.Cluster.Control(s.Ctx, &c.request)
	for _, outcome := range response.GetOutcomes() {
		if !succeeded(outcome) {
			c.failOutcome(s, t.name, outcome, response.Caller)
			continue
		}
		s.skip(2)
		s.say("job '%s' started on %s", j.first().name(), count(int(j.Processors), "proc"))
		s.skip(1)
	}
	return err
}

// failUnknown has Moab's words after Maui's, since tools for each look for their own.
func failUnknown(s *session, word string) {
	s.fail(unknownJob(word))
	s.fail(fmt.Errorf("invalid job specified (%s)", word))
}

func (c *jobControl) failOutcome(s *session, name string, outcome *pb.Outcome, caller *pb.Caller) {
	verb := actions[c.request.Action].verb
	unauthorized := fmt.Sprintf("user %s is not authorized to %s job '%s'", caller.User.Name, verb, name)
	switch outcome.Result {
	case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK, pb.Outcome_RESULT_ENDED:
		failUnknown(s, name)
	case pb.Outcome_RESULT_NOT_OWNER:
		s.fail(errors.New(unauthorized))
	case pb.Outcome_RESULT_NEEDS_OPERATOR:
		s.fail(fmt.Errorf("%s: a batch hold is for operators", unauthorized))
	case pb.Outcome_RESULT_NEEDS_MANAGER:
		s.fail(fmt.Errorf("%s: a system hold is for managers", unauthorized))
	default:
		s.fail(fmt.Errorf("cannot %s job '%s': %s", verb, name, map[pb.Outcome_Result]string{
			pb.Outcome_RESULT_NOT_RUNNING:      "it is not running",
			pb.Outcome_RESULT_NOT_READY:        "it is not free to start",
			pb.Outcome_RESULT_NOT_RERUNNABLE:   "it is not rerunnable",
			pb.Outcome_RESULT_HOST_UNREACHABLE: "its node " + outcome.Host + " is out of reach",
			pb.Outcome_RESULT_NO_ROOM:          pbs.Reasons(outcome.Obstacles),
		}[outcome.Result]))
	}
}
