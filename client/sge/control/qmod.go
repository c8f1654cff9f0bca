package control

import (
	"context"
	"errors"
	"strconv"

	"gridiron/client"
	"gridiron/client/sge/flags"
	"gridiron/proto/pb"
)

// Qmod changes the state of jobs and queues, and gives the exit status.
func Qmod(args []string) int { return run(new(modification), args) }

// A verb is one thing that qmod does. Where it applies to jobs as well as to
// queues, it has three options: -Xj, -Xq and, for either, -X.
type verb struct {
	short, long, help string
	onJobs            pb.ControlRequest_Action
	onQueues          pb.ControlQueuesRequest_Action
	// What a job or queue is afterwards.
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

// An order is a verb and the words that follow it.
type order struct {
	verb
	jobs, queues bool
	force        bool
	targets
}

type modification struct {
	orders []*order
	force  bool
}

func (m *modification) table() flags.Command {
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
				m.orders = append(m.orders, &order{verb: v, jobs: jobs, queues: queues})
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

// extend makes an Apply that adds to the latest order.
func (m *modification) extend(add func(*targets, string) error) func(string) error {
	return func(argument string) error {
		if len(m.orders) == 0 {
			return errors.New("first say what to do, such as -sj or -d")
		}
		return add(&m.orders[len(m.orders)-1].targets, argument)
	}
}

func (m *modification) act(ctx context.Context, cluster *client.Client, r *report) error {
	if len(m.orders) == 0 {
		return errNothingNamed
	}
	for _, o := range m.orders {
		o.force = m.force
		if err := o.actOnQueues(ctx, cluster, r); err != nil {
			return err
		}
		if err := o.actOnJobs(ctx, cluster, r); err != nil {
			return err
		}
	}
	return nil
}

// actOnQueues leaves in the order only the words that may yet be jobs.
func (o *order) actOnQueues(ctx context.Context, cluster *client.Client, r *report) error {
	if !o.queues {
		return nil
	}
	words := o.selectors
	o.selectors = nil
	for _, word := range words {
		if _, err := strconv.ParseUint(string(word.Job), 10, 64); o.jobs && (err == nil || len(word.Tasks) > 0) {
			o.selectors = append(o.selectors, word)
			continue
		}
		if len(word.Tasks) > 0 {
			return errors.New("a queue has no tasks")
		}
		response, err := cluster.ControlQueues(ctx, &pb.ControlQueuesRequest{Action: o.onQueues, Patterns: []string{string(word.Job)}, Force: o.force})
		if err != nil {
			return err
		}
		for _, outcome := range response.Outcomes {
			if o.jobs && outcome.Result == pb.QueueOutcome_RESULT_NO_SUCH_QUEUE {
				o.selectors = append(o.selectors, word)
			} else {
				o.wordQueue(r, response.Caller, outcome)
			}
		}
		o.wordJobs(r, response.Caller, response.Jobs)
	}
	return nil
}

func (o *order) actOnJobs(ctx context.Context, cluster *client.Client, r *report) error {
	if len(o.selectors) == 0 {
		return nil
	}
	response, err := cluster.Control(ctx, &pb.ControlRequest{Action: o.onJobs, Selectors: o.selectors, Force: o.force})
	if err == nil {
		o.wordJobs(r, response.Caller, response.Outcomes)
	}
	return err
}
