package control

import (
	"errors"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/proto/pb"
)

// Qmod changes the state of jobs and queues, and gives the exit status.
func Qmod(args []string) int { return run(new(qmod), args) }

// A verb is one thing that qmod does. Where it applies to jobs as well as to
// queues, it has three options: -Xj, -Xq and, for either, -X.
type verb struct {
	short, long, help string
	onJobs            pb.ControlRequest_Action
	onQueues          pb.ControlQueuesRequest_Action
	// state is what messages call the job or queue afterwards.
	state string
}

var verbs = []verb{
	{"-c", "--clear", "clear the error state of", pb.ControlRequest_ACTION_CLEAR_ERROR, pb.ControlQueuesRequest_ACTION_CLEAR_ERROR, "no error"},
	{"-d", "--disable", "let no more jobs start in", 0, pb.ControlQueuesRequest_ACTION_DISABLE, "disabled"},
	{"-e", "--enable", "let jobs start again in", 0, pb.ControlQueuesRequest_ACTION_ENABLE, "enabled"},
	{"-r", "--reschedule", "restart the runs of", pb.ControlRequest_ACTION_RESCHEDULE, pb.ControlQueuesRequest_ACTION_RESCHEDULE, "rescheduled"},
	{"-s", "--suspend", "stop the processes of", pb.ControlRequest_ACTION_SUSPEND, pb.ControlQueuesRequest_ACTION_SUSPEND, "suspended"},
	{"-us", "--unsuspend", "continue the processes of", pb.ControlRequest_ACTION_RESUME, pb.ControlQueuesRequest_ACTION_RESUME, "unsuspended"},
}

// A qmodAction is one verb of a command line, and the operands that follow it.
type qmodAction struct {
	verb
	// jobs and queues say what the operands may name.
	jobs, queues bool
	force        bool
	targets
}

type qmod struct {
	actions []*qmodAction
	force   bool
}

func (m *qmod) table() flags.Command {
	var options []flags.Option
	add := func(short, long string, option flags.Option) {
		option.Name = short
		alias := option
		alias.Name, alias.Help = long, "the same as "+short
		options = append(options, option, alias)
	}
	for _, v := range verbs {
		form := func(argument, object string, jobs, queues bool) flags.Option {
			return flags.Option{Argument: argument, Help: v.help + " " + object, Apply: func(list string) error {
				m.actions = append(m.actions, &qmodAction{verb: v, jobs: jobs, queues: queues})
				return m.extend((*targets).add)(list)
			}}
		}
		if v.onJobs == pb.ControlRequest_ACTION_UNSPECIFIED {
			add(v.short, v.long, form("queue,...", "queues", false, true))
			continue
		}
		add(v.short, v.long, form("job|queue,...", "jobs or queues", true, true))
		add(v.short+"j", v.long+"job", form("job,...", "jobs", true, false))
		add(v.short+"q", v.long+"queue", form("queue,...", "queues", false, true))
	}
	add("-f", "--force", flags.Option{Help: "also reschedule jobs that are not rerunnable", Apply: flags.Set(&m.force, true)})
	tasks := new(targets).tasksOption()
	tasks.Apply = m.extend((*targets).addTasks)
	return flags.Command{Name: "qmod", Options: append(options, tasks), Operands: flags.Option{
		Argument: "[job|queue]...", Help: "more for the option before", Apply: m.extend((*targets).add),
	}}
}

// extend makes an Apply that adds to the operands of the latest action.
func (m *qmod) extend(add func(*targets, string) error) func(string) error {
	return func(argument string) error {
		if len(m.actions) == 0 {
			return errors.New("first say what to do, such as -sj or -d")
		}
		return add(&m.actions[len(m.actions)-1].targets, argument)
	}
}

func (m *qmod) act(s *session) error {
	if len(m.actions) == 0 {
		return errNothingNamed
	}
	for _, a := range m.actions {
		a.force = m.force
		if err := a.actOnQueues(s); err != nil {
			return err
		}
		if len(a.selectors) == 0 {
			continue
		}
		response, err := a.control(s, &pb.ControlRequest{Action: a.onJobs, Force: a.force})
		if err != nil {
			return err
		}
		a.reportJobs(s, response.Caller, response.Outcomes)
	}
	return nil
}

// actOnQueues acts on the operands that name queues, and leaves those that name jobs.
func (a *qmodAction) actOnQueues(s *session) error {
	if !a.queues {
		return nil
	}
	words := a.selectors
	a.selectors = nil
	for _, word := range words {
		if a.jobs && (isNumber(string(word.Job)) || len(word.Tasks) > 0) {
			a.selectors = append(a.selectors, word)
			continue
		}
		if len(word.Tasks) > 0 {
			return errors.New("a queue has no tasks")
		}
		response, err := s.Cluster.ControlQueues(s.Ctx, &pb.ControlQueuesRequest{Action: a.onQueues, Patterns: []string{string(word.Job)}, Force: a.force})
		if err != nil {
			return err
		}
		for _, outcome := range response.Outcomes {
			if a.jobs && outcome.Result == pb.QueueOutcome_RESULT_NO_SUCH_QUEUE {
				a.selectors = append(a.selectors, word)
			} else {
				a.reportQueue(s, response.Caller, outcome)
			}
		}
		a.reportJobs(s, response.Caller, response.Jobs)
	}
	return nil
}

func (a *qmodAction) reportQueue(s *session, caller *pb.Caller, outcome *pb.QueueOutcome) {
	switch {
	case outcome.Result == pb.QueueOutcome_RESULT_NO_SUCH_QUEUE:
		s.failf(1, `invalid queue "%s"`, outcome.Instance)
	case outcome.Result == pb.QueueOutcome_RESULT_DENIED:
		s.failf(1, `%s - you have no permission to modify queue "%s"`, caller.User.Name, outcome.Instance)
	case outcome.Result == pb.QueueOutcome_RESULT_STAYS_CLOSED:
		s.failf(1, `Queue instance "%s" stays disabled: %s`, outcome.Instance, outcome.Reason)
	case a.onQueues == pb.ControlQueuesRequest_ACTION_RESCHEDULE:
		// The queue gets no line, since each of its jobs does.
	case a.force:
		s.printf(`%s@%s forced state change of "%s" (%s)`, caller.User.Name, caller.Host, outcome.Instance, a.state)
	case outcome.Result == pb.QueueOutcome_RESULT_UNCHANGED:
		s.printf(`Queue instance "%s" is already in the specified state: %s`, outcome.Instance, a.state)
	default:
		s.printf(`%s@%s changed state of "%s" (%s)`, caller.User.Name, caller.Host, outcome.Instance, a.state)
	}
}

func (a *qmodAction) reportJobs(s *session, caller *pb.Caller, outcomes []*pb.Outcome) {
	acted := slices.ContainsFunc(outcomes, func(outcome *pb.Outcome) bool { return outcome.Result == pb.Outcome_RESULT_DONE })
	for _, outcome := range outcomes {
		switch outcome.Result {
		case pb.Outcome_RESULT_DONE, pb.Outcome_RESULT_UNDER_WAY:
			a.reportDone(s, caller, outcome)
		case pb.Outcome_RESULT_UNCHANGED:
			a.reportUnchanged(s, caller, outcome, acted)
		case pb.Outcome_RESULT_NOT_RUNNING:
			for _, name := range subjects(outcome) {
				s.printf("Modify operation can not be applied on %s in pending/hold state", name)
			}
		case pb.Outcome_RESULT_NOT_RERUNNABLE:
			s.failf(1, "The %s is not restartable", subject(outcome))
		case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK:
			s.failf(1, `invalid queue or job "%s"`, a.operandOf(outcome))
		case pb.Outcome_RESULT_NOT_OWNER, pb.Outcome_RESULT_NEEDS_OPERATOR, pb.Outcome_RESULT_NEEDS_MANAGER:
			s.failf(1, `%s - you have no permission to modify job "%d"`, caller.User.Name, outcome.Job)
		default:
			s.unexpected(outcome)
		}
	}
}

func (a *qmodAction) reportDone(s *session, caller *pb.Caller, outcome *pb.Outcome) {
	user := caller.User.Name
	for _, name := range subjects(outcome) {
		switch {
		case a.onJobs == pb.ControlRequest_ACTION_CLEAR_ERROR:
			s.printf("%s@%s cleared error state of %s", user, caller.Host, name)
		case a.onJobs == pb.ControlRequest_ACTION_RESCHEDULE && a.force:
			s.printf("Forced rescheduling of %s on host %s", name, outcome.Host)
		case a.onJobs == pb.ControlRequest_ACTION_RESCHEDULE:
			s.printf("Pushed rescheduling of %s on host %s", name, outcome.Host)
		case a.onJobs == pb.ControlRequest_ACTION_SUSPEND && a.force:
			s.printf("%s - forced suspension of %s", user, name)
		case a.force:
			s.printf("%s@%s forced unsuspension of %s", user, caller.Host, name)
		default:
			s.printf("%s - %s %s", user, a.state, name)
		}
	}
}

func (a *qmodAction) reportUnchanged(s *session, caller *pb.Caller, outcome *pb.Outcome, othersChanged bool) {
	name := subject(outcome)
	switch a.onJobs {
	case pb.ControlRequest_ACTION_CLEAR_ERROR:
		// A pattern picks healthy jobs too, so this is a failure only if nothing was cleared.
		s.failf(render.If(!othersChanged, 1), "J%s is not in error state", strings.TrimPrefix(name, "j"))
	case pb.ControlRequest_ACTION_RESCHEDULE:
		s.printf("The %s is already ending. No rescheduling!", name)
	default:
		s.printf("%s - %s is already %s", caller.User.Name, name, a.state)
	}
}
