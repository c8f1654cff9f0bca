package qacct

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// A query is what the command line asks for.
type query struct {
	now     time.Time
	request *pb.AccountingRequest
	// These filters are applied here, since a request cannot hold them. The place is matched against the cluster as it is now.
	place       *pb.Place
	reservation *uint32
	mastersOnly bool

	queueHost string
	days      *uint32
	file      string
	listing   bool
	job       string
	grouped   [columnCount]bool
	json      bool
}

func newQuery(now time.Time) *query {
	return &query{now: now, request: &pb.AccountingRequest{Namesakes: true}, place: new(pb.Place)}
}

func Synopsis() cli.Synopsis { return newQuery(time.Time{}).command().Synopsis() }

func (q *query) command() flags.Command {
	r := q.request
	owner := q.groupBy(byOwner, flags.Append(&r.Owners))
	return flags.Command{Name: "qacct", Options: []flags.Option{
		{Name: "-j", Argument: "[job]", Help: "list the records of a job, by number, name or pattern, or of all", Apply: q.setJob},
		{Name: "-t", Argument: "tasks", Help: "with -j, only these array tasks", Apply: flags.AppendParsed(&r.Tasks, options.ParseTasks)},
		{Name: "-o", Argument: "[owner]", Help: "sum by owner, or only this one", Apply: owner},
		{Name: "-u", Argument: "[owner]", Help: "the same as -o", Apply: owner},
		{Name: "-g", Argument: "[group]", Help: "sum by group, or only this one, by name or number", Apply: q.groupBy(byGroup, q.setGroup)},
		{Name: "-h", Argument: "[host]", Help: "sum by host, or only this one", Apply: q.groupBy(byHost, flags.Store(&r.Host))},
		{Name: "-q", Argument: "[queue]", Help: "sum by queue, or by each instance that matches", Apply: q.groupBy(byQueue, q.setQueue)},
		{Name: "-P", Argument: "[project]", Help: "sum by project, or only this one", Apply: q.groupBy(byProject, flags.Store(&r.Project))},
		{Name: "-D", Argument: "[department]", Help: "sum by department, or only this one", Apply: q.groupBy(byDepartment, flags.Store(&r.Department))},
		{Name: "-pe", Argument: "[environment]", Help: "sum by parallel environment, or only this one", Apply: q.groupBy(byEnvironment, flags.Store(&r.ParallelEnvironment))},
		{Name: "-slots", Argument: "[count]", Help: "sum by number of slots, or only this number", Apply: q.groupBy(bySlots, q.setSlots)},
		{Name: "-ar", Argument: "[number]", Help: "sum by advance reservation, or only this one", Apply: q.groupBy(byReservation, setNumber(&q.reservation))},
		{Name: "-A", Argument: "account", Help: "only this account", Apply: q.groupBy(byAccount, flags.Store(&r.Account))},
		{Name: "-l", Argument: "resources", Help: "only runs in queue instances that offer these", Apply: flags.AppendParsed(&q.place.Resources, options.ParseResources)},
		{Name: "-m", Help: "leave out the remote launches of parallel jobs", Apply: flags.Set(&q.mastersOnly, true)},
		{Name: "-b", Argument: "time", Help: "only runs that started at [[CC]YY]MMDDhhmm[.SS] or later", Apply: q.setTime(&r.Since)},
		{Name: "-e", Argument: "time", Help: "only runs that started then or earlier", Apply: q.setTime(&r.Until)},
		{Name: "-d", Argument: "days", Help: "only so many days: from -b, up to -e, or up to now", Apply: setNumber(&q.days)},
		{Name: "-E", Help: "apply -b, -e and -d to the end of a run", Apply: flags.Set(&r.ByEnd, true)},
		{Name: "-f", Argument: "file", Help: "read this accounting file; - is standard input", Apply: q.setFile},
		{Name: "--json", Help: "print JSON", Apply: flags.Set(&q.json, true)},
	}}
}

// groupBy makes an option that adds a column to the totals. Given an argument, the option also picks records.
func (q *query) groupBy(column int, pick func(string) error) func(string) error {
	return func(argument string) error {
		q.grouped[column] = true
		if argument == "" {
			return nil
		}
		return pick(argument)
	}
}

func (q *query) columns() []column {
	var chosen []column
	for i, c := range allColumns() {
		if q.grouped[i] && (!q.json || c.view != nil) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

func (q *query) setJob(argument string) error {
	selector, err := sge.ParseSelector(argument)
	q.listing, q.job = true, string(selector.Job)
	q.request.Tasks = append(q.request.Tasks, selector.Tasks...)
	q.request.Job, q.request.Name = 0, selector.Job
	if number, err := strconv.ParseUint(q.job, 10, 64); err == nil && number > 0 {
		q.request.Job, q.request.Name = number, nil
	}
	return err
}

// setGroup looks a number up, because records hold the names of groups. A group without a name was recorded by its number.
func (q *query) setGroup(argument string) error {
	q.request.Group = argument
	if isNumber(argument) {
		if line, err := exec.Command("getent", "group", argument).Output(); err == nil {
			q.request.Group, _, _ = strings.Cut(string(line), ":")
		}
	}
	return nil
}

// setQueue asks the cluster only about a host group, because records of a queue or host that is long gone must still be found.
func (q *query) setQueue(argument string) error {
	q.grouped[byHost] = true
	queue, host, _ := strings.Cut(argument, "@")
	if strings.Contains(host, "@") {
		q.place.Queues = []string{argument}
		return nil
	}
	q.request.Queue, q.queueHost = queue, host
	return nil
}

func (q *query) setSlots(argument string) error {
	slots, err := strconv.ParseUint(argument, 10, 32)
	if err != nil || slots == 0 {
		return fmt.Errorf("%q is not a number of slots", argument)
	}
	q.request.Slots = uint32(slots)
	return nil
}

func (q *query) setFile(argument string) error {
	q.file = argument
	return render.If(argument == "", errors.New("the file name is empty"))
}

func (q *query) setTime(bound **timestamppb.Timestamp) func(string) error {
	return func(argument string) error {
		at, err := options.ParseTime(argument, q.now)
		*bound = timestamppb.New(at)
		return err
	}
}

func setNumber(variable **uint32) func(string) error {
	return func(argument string) error {
		number, err := strconv.ParseUint(argument, 10, 32)
		if err != nil {
			return fmt.Errorf("%q is not a whole number", argument)
		}
		*variable = new(uint32(number))
		return nil
	}
}

// complete works out what depends on several options.
func (q *query) complete() error {
	r := q.request
	if len(r.Tasks) > 0 && !q.listing {
		return errors.New("-t needs -j")
	}
	if r.Host != "" && q.queueHost != "" {
		r.Host = "(" + r.Host + ")&(" + q.queueHost + ")"
	} else {
		r.Host += q.queueHost
	}
	if q.days == nil {
		return nil
	}
	seconds := int64(*q.days) * 24 * 60 * 60
	switch {
	case r.Since != nil && r.Until != nil:
		return errors.New("give at most two of -b, -e and -d")
	case r.Since != nil:
		r.Until = &timestamppb.Timestamp{Seconds: r.Since.Seconds + seconds}
	case r.Until != nil:
		r.Since = &timestamppb.Timestamp{Seconds: r.Until.Seconds - seconds}
	default:
		// The present second is the last of those days, so that -d 0 holds no job.
		r.Since = &timestamppb.Timestamp{Seconds: q.now.Unix() + 1 - seconds}
	}
	return nil
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }
