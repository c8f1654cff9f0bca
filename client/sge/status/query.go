package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/reach"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/status/listing"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// query is what the options of any of the commands ask for.
type query struct {
	listing.Options
	format      format
	place       pb.Place
	queueStates string
	users       []string
}

// queueOptions choose queue instances.
func (q *query) queueOptions() []flags.Option {
	return []flags.Option{
		q.resourceOption(),
		{Name: "-pe", Argument: "pe_list", Help: "only queues with one of these parallel environments", Apply: flags.Append(&q.place.ParallelEnvironments)},
		{Name: "-q", Argument: "queue_list", Help: "only these queues: QUEUE, QUEUE@HOST or QUEUE@@GROUP, with wildcards", Apply: flags.Append(&q.place.Queues)},
		{Name: "-qs", Argument: "{a|c|d|o|s|u|A|C|D|E|S}", Help: "only queues in one of these states", Apply: letters(&q.queueStates, "acdosuACDES")},
		{Name: "-U", Argument: "user_list", Help: "only queues that admit one of these users", Apply: userList(&q.place.Users)},
	}
}

func (q *query) resourceOption() flags.Option {
	return flags.Option{Name: "-l", Argument: "resource_list", Help: "only places that can offer these resources", Apply: flags.AppendParsed(&q.place.Resources, options.ParseResources)}
}

// viewOptions are those that qstat and qhost share.
func (q *query) viewOptions() []flags.Option {
	return append([]flags.Option{
		{Name: "-F", Argument: "[resource_names]", Help: "list these resources, or all, of each place", Apply: func(names string) error {
			q.Resources = true
			return flags.Append(&q.ResourceNames)(names)
		}},
		{Name: "-u", Argument: "user_list", Help: "the jobs of these users; '*' is everybody", Apply: userList(&q.users)},
		{Name: "-ncb", Help: "leave out sockets, cores and binding", Apply: flags.Set(&q.NoBinding, true)},
	}, q.formatOptions()...)
}

func (q *query) formatOptions() []flags.Option {
	return []flags.Option{
		{Name: "-xml", Help: "print XML", Apply: q.formatAs(asXML)},
		{Name: "--json", Help: "print JSON", Apply: q.formatAs(asJSON)},
	}
}

func (q *query) formatAs(chosen format) func(string) error {
	return func(string) error {
		if q.format != asText && q.format != chosen {
			return errors.New("choose one of -xml and --json")
		}
		q.format = chosen
		return nil
	}
}

func letters(chosen *string, allowed string) func(string) error {
	return func(argument string) error {
		if argument == "" || strings.Trim(argument, allowed) != "" {
			return fmt.Errorf("%q is not made of the letters %s", argument, allowed)
		}
		*chosen += argument
		return nil
	}
}

// userList makes an Apply that reads a list of users, in which $user is the caller.
func userList(list *[]string) func(string) error {
	return func(argument string) error {
		names := pattern.List(argument)
		if len(names) == 0 {
			return errors.New("the list of users is empty")
		}
		for _, name := range names {
			if strings.HasPrefix(name, "@") {
				return fmt.Errorf("%s is a group: name its users", name)
			}
			if name == "$user" {
				caller, err := reach.Self()
				if err != nil {
					return err
				}
				name = caller.Name
			}
			*list = append(*list, name)
		}
		return nil
	}
}

// filtersQueues reports whether only some queue instances are wanted.
func (q *query) filtersQueues() bool {
	p := &q.place
	return len(p.Queues)+len(p.Resources)+len(p.ParallelEnvironments)+len(p.Users)+len(p.Hosts)+len(q.queueStates) > 0
}

// fetch adds the query's choice of users and places to a request, and sends it.
func (q *query) fetch(call *remote.Call, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	if slices.Contains(q.users, "*") {
		request.AllUsers = true
	} else if len(q.users) > 0 {
		request.Users, request.AllUsers = q.users, false
	}
	if q.filtersQueues() {
		request.Place = &q.place
	}
	request.Offers = q.Resources || q.LoadName != ""
	status, err := call.Cluster.Status(call.Ctx, request)
	if err != nil {
		return nil, err
	}
	if q.queueStates != "" {
		status.Queues = slices.DeleteFunc(status.Queues, func(queue *pb.QueueStatus) bool {
			return !strings.ContainsAny(listing.QueueState(queue), q.queueStates)
		})
	}
	return status, nil
}

// queueFilter gives a test for whether a place is one of the chosen queue instances.
func (q *query) queueFilter(queues []*pb.QueueStatus) func(jobinfo.Place) bool {
	if !q.filtersQueues() {
		return func(jobinfo.Place) bool { return true }
	}
	chosen := render.Set(render.Map(queues, jobinfo.Instance))
	return func(place jobinfo.Place) bool { return chosen[jobinfo.Instance(place)] }
}

// chosenJobs narrows jobs to their tasks in some states. The server keeps a whole array
// if any task is in the chosen queues, so the tasks that run elsewhere go here too.
// Where a parallel job has a single line, only the place of its script counts.
func (q *query) chosenJobs(status *pb.StatusResponse, in states) []*pb.JobStatus {
	within := q.queueFilter(status.Queues)
	for _, job := range status.Jobs {
		job.Runs = slices.DeleteFunc(job.Runs, func(run *pb.RunStatus) bool {
			shares := run.Allocation.GetShares()
			if !q.ByQueue && !q.EachSlot {
				return !within(shares[0])
			}
			return !slices.ContainsFunc(shares, func(share *pb.Share) bool { return within(share) })
		})
	}
	return in.filter(status.Jobs)
}

type qselect struct{ query }

// Qselect names the queue instances that pass its options, and exits 1 if there is none.
func Qselect(args []string) int { return run(new(qselect), args) }

func (q *qselect) table() flags.Command {
	return flags.Command{Name: "qselect", Options: q.queueOptions()}
}

func (q *qselect) list(call *remote.Call) error {
	status, err := q.fetch(call, &pb.StatusRequest{Queues: true})
	for _, queue := range status.GetQueues() {
		fmt.Fprintln(call.Out, jobinfo.Instance(queue))
	}
	return cmp.Or(err, render.If(len(status.GetQueues()) == 0, errSilent))
}

// states is a set of the job states that qstat -s tells apart.
type states uint16

const (
	pending states = 1 << iota
	running
	suspended
	finished
	userHold
	operatorHold
	systemHold
	jobHold
	taskHold
	timeHold

	live    = pending | running | suspended
	anyHold = userHold | operatorHold | systemHold | jobHold | taskHold | timeHold
)

type stateWord struct {
	word string
	states
}

// stateWords has the longer words first, so that "hs" is not read as "h" and "s".
var stateWords = []stateWord{
	{"hu", userHold}, {"ho", operatorHold}, {"hs", systemHold}, {"hj", jobHold}, {"hd", taskHold}, {"ha", timeHold},
	{"h", anyHold}, {"p", pending}, {"r", running}, {"s", suspended}, {"z", finished}, {"a", live},
}

// add reads words that follow one another without a gap, such as "rs" or "huho".
func (s *states) add(text string) error {
	for rest := text; rest != "" || text == ""; {
		i := slices.IndexFunc(stateWords, func(w stateWord) bool { return strings.HasPrefix(rest, w.word) })
		if i < 0 {
			return fmt.Errorf("%q is not a list of job states", text)
		}
		*s, rest = *s|stateWords[i].states, rest[len(stateWords[i].word):]
	}
	return nil
}

func holdStates(holds []pb.Hold) states {
	return render.If(slices.Contains(holds, pb.Hold_HOLD_USER), userHold) |
		render.If(slices.Contains(holds, pb.Hold_HOLD_OPERATOR), operatorHold) |
		render.If(slices.Contains(holds, pb.Hold_HOLD_SYSTEM), systemHold)
}

// filter drops the tasks that are in none of the states, and the jobs that are left with no task.
func (s states) filter(jobs []*pb.JobStatus) []*pb.JobStatus {
	for _, job := range jobs {
		job.Runs = slices.DeleteFunc(job.Runs, func(r *pb.RunStatus) bool {
			stopped := jobinfo.Suspended(r)
			return s&(render.If(stopped, suspended)|render.If(!stopped, running)|holdStates(r.Holds)) == 0
		})
		job.Waiting = slices.DeleteFunc(job.Waiting, func(w *pb.WaitingTasks) bool {
			return s&(pending|holdStates(w.Holds)|render.If(w.WaitsForJobs, jobHold)|render.If(w.WaitsForTasks, taskHold)|render.If(w.WaitsForTime, timeHold)) == 0
		})
	}
	return slices.DeleteFunc(jobs, func(job *pb.JobStatus) bool { return len(job.Runs)+len(job.Waiting) == 0 })
}
