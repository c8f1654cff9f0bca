// Package control holds the commands that act on existing jobs and queues: qdel, qhold, qrls, qmod and qrdel.
//
// As in Grid Engine, what became of each job goes to standard output even when
// it is a refusal. Bad usage and an unreachable cluster go to standard error.
package control

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

var errNothingNamed = errors.New("ERROR! no option argument")

// A command is filled in by parsing with its table of options, and then acts.
type command interface {
	table() flags.Command
	act(*session) error
}

func run(c command, args []string) int {
	table, s := c.table(), new(session)
	err := table.Parse(args)
	if errors.Is(err, flags.ErrHelp) {
		_, err = fmt.Print(table.Usage())
	} else if err == nil {
		err = remote.Run(os.Stdout, func(call *remote.Call) error {
			s.Call = call
			return c.act(s)
		})
	}
	switch {
	case err == nil:
		return s.status
	case errors.Is(err, errNothingNamed):
		fmt.Fprintf(os.Stderr, "%s\n%v\n", sge.Hint(table.Synopsis()), err)
		return 1
	}
	cli.Say(os.Stderr, "%s: %s", table.Name, sge.ErrorText(err))
	fmt.Fprint(os.Stderr, table.Hint(err))
	if special, ok := c.(interface{ misuseStatus(error) int }); ok {
		return special.misuseStatus(err)
	}
	return 1
}

func Synopses() []cli.Synopsis {
	commands := []command{new(qdel), qhold(), qrls(), new(qmod), new(qrdel)}
	return render.Map(commands, func(c command) cli.Synopsis { return c.table().Synopsis() })
}

// A session is one call of a command. It prints what became of each job, and keeps the exit status of the first refusal.
type session struct {
	*remote.Call
	status int
}

func (s *session) printf(format string, args ...any) { cli.Say(s.Out, format, args...) }

func (s *session) failf(status int, format string, args ...any) {
	s.printf(format, args...)
	s.status = cmp.Or(s.status, status)
}

// unexpected reports an outcome for which Grid Engine has no message.
func (s *session) unexpected(o *pb.Outcome) {
	s.failf(1, "job %d: %s", o.Job, strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(o.Result.String(), "RESULT_"), "_", " ")))
}

// targets is the jobs that a command line names.
type targets struct {
	selectors []*pb.Selector
	users     []string
}

func (t *targets) operands() flags.Option {
	return flags.Option{Argument: "job[.tasks],...", Help: "jobs by number, name or pattern", Apply: t.add}
}

func (t *targets) usersOption() flags.Option {
	return flags.Option{Name: "-u", Argument: "user,...", Help: `all jobs of these users, or those named; "*" is everybody`, Apply: t.addUsers}
}

func (t *targets) tasksOption() flags.Option {
	return flags.Option{Name: "-t", Argument: "tasks", Help: "only these tasks of the job named just before", Apply: t.addTasks}
}

// nonEmptyList splits an argument, and refuses an empty one. That is most likely a shell
// variable that was never set, and with -u, to ignore it would select all of a user's jobs.
func nonEmptyList(argument, noun string) ([]string, error) {
	words := pattern.List(argument)
	return words, render.If(len(words) == 0, errors.New("this names no "+noun))
}

func (t *targets) add(argument string) error {
	words, err := nonEmptyList(argument, "job")
	for _, word := range words {
		selector, err := sge.ParseSelector(word)
		if err != nil {
			return err
		}
		t.selectors = append(t.selectors, selector)
	}
	return err
}

func (t *targets) addUsers(argument string) error {
	users, err := nonEmptyList(argument, "user")
	t.users = append(t.users, users...)
	return err
}

func (t *targets) addTasks(argument string) error {
	if len(t.selectors) == 0 {
		return errors.New("the option must follow a job")
	}
	return flags.AppendParsed(&t.selectors[len(t.selectors)-1].Tasks, options.ParseTasks)(argument)
}

// control sends a request about the targets. Users without jobs stand for all of their jobs.
func (t *targets) control(s *session, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	if len(t.selectors)+len(t.users) == 0 {
		return nil, errNothingNamed
	} else if len(t.selectors) == 0 {
		t.selectors = []*pb.Selector{{}}
	}
	request.Selectors, request.Users = t.selectors, t.users
	return s.Cluster.Control(s.Ctx, request)
}

// operandOf returns the operand that led to an outcome.
func (t *targets) operandOf(o *pb.Outcome) string { return string(t.selectors[o.Selector].Job) }

func isNumber(word string) bool {
	_, err := strconv.ParseUint(word, 10, 64)
	return err == nil
}

// subject names the job or the tasks of an outcome, as in "job-array task 4.2".
func subject(o *pb.Outcome) string {
	switch {
	case len(o.Tasks) == 0:
		return fmt.Sprintf("job %d", o.Job)
	case taskset.Count(o.Tasks...) == 1:
		return fmt.Sprintf("job-array task %d.%d", o.Job, o.Tasks[0].First)
	}
	return fmt.Sprintf("job-array tasks %s of job %d", options.FormatTasks(joinRanges(o.Tasks)), o.Job)
}

// joinRanges makes one range of single tasks that are evenly spaced, which is how the user most likely typed them.
func joinRanges(ranges []*pb.Range) []*pb.Range {
	if len(ranges) < 2 {
		return ranges
	}
	whole := &pb.Range{First: ranges[0].First, Last: ranges[len(ranges)-1].Last, Step: ranges[1].First - ranges[0].First}
	for i, r := range ranges {
		if r.First != r.Last || r.First != whole.First+uint32(i)*whole.Step {
			return ranges
		}
	}
	return []*pb.Range{whole}
}

// subjects names each task by itself, unless that would fill screens.
func subjects(o *pb.Outcome) []string {
	const maxLines = 1000
	if n := taskset.Count(o.Tasks...); n == 0 || n > maxLines {
		return []string{subject(o)}
	}
	var names []string
	for _, r := range o.Tasks {
		for task := r.First; task <= r.Last; task += r.Step {
			names = append(names, fmt.Sprintf("job-array task %d.%d", o.Job, task))
		}
	}
	return names
}
