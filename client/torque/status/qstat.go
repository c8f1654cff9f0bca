package status

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// query is what qstat's command line asks for.
type query struct {
	// At most one of these three takes the place of jobs.
	queues, limits, server bool

	alternative, hosts, comments, disks bool
	full, xml, oneLine, long            bool
	unit                                unit

	members, executing, unfinished bool
	// states is empty for all.
	states string
	owners owners
}

func flag(letter byte, help string, set func(*query)) pbs.Option[query] {
	return pbs.Option[query]{Letter: letter, Help: help, Set: func(q *query, _ string) error {
		set(q)
		return nil
	}}
}

var qstatOptions = pbs.Options[query]{
	flag('a', "The wide table.", func(q *query) { q.alternative = true }),
	flag('i', "The wide table, of jobs that are queued, held or waiting.", func(q *query) { q.alternative, q.states = true, q.states+"QHW" }),
	flag('r', "The wide table, of jobs that run.", func(q *query) { q.alternative, q.states = true, q.states+"RSE" }),
	{Letter: 'u', Argument: "USER[@HOST],...", Help: "The wide table, of these users' jobs.", Set: func(q *query, text string) error {
		q.alternative = true
		return q.owners.add(text)
	}},
	flag('n', "The wide table, with each job's hosts.", func(q *query) { q.alternative, q.hosts = true, true }),
	flag('s', "The wide table, with why each job waits.", func(q *query) { q.alternative, q.comments = true, true }),
	flag('R', "The wide table, with the columns for reserved disk space.", func(q *query) { q.alternative, q.disks = true, true }),
	flag('G', "The wide table, or that of -q, with sizes in gigabytes.", func(q *query) { q.alternative, q.unit = true, unit{1 << 30, "gb"} }),
	flag('M', "The same in megawords, of 8 bytes each.", func(q *query) { q.alternative, q.unit = true, unit{8 << 20, "mw"} }),
	flag('f', "Every attribute.", func(q *query) { q.full = true }),
	flag('x', "Every attribute of jobs, as XML.", func(q *query) { q.xml = true }),
	flag('1', "With -f or -n, fold no lines.", func(q *query) { q.oneLine = true }),
	flag('l', "Cut no id or name short.", func(q *query) { q.long = true }),
	flag('t', "The members of arrays.", func(q *query) { q.members = true }),
	flag('c', "No completed jobs.", func(q *query) { q.unfinished = true }),
	flag('e', "No jobs in routing queues.", func(q *query) { q.executing = true }),
	flag('Q', "Queues, and their jobs by state.", func(q *query) { q.queues = true }),
	flag('q', "Queues, and their limits.", func(q *query) { q.limits = true }),
	flag('B', "The server.", func(q *query) { q.server = true }),
}

const qstatOperands = "[JOB | QUEUE | @SERVER]..."

// Qstat lists jobs, queues or the server.
func Qstat(args []string) int {
	cli.PutOffCollecting()
	var q query
	words, status, proceed := qstatOptions.Read("qstat", qstatOperands, &q, args)
	if !proceed {
		return status
	} else if err := q.check(); err != nil {
		return qstatOptions.Misused("qstat", qstatOperands, err)
	}
	return view("qstat", func(v *viewer) error {
		if q.queues || q.limits || q.server {
			return q.showSite(v, words)
		}
		return q.showJobs(v, words)
	})
}

func (q *query) check() error {
	ofJobs := q.xml || q.members || q.unfinished || q.hosts || q.comments || q.disks || q.states != "" || q.owners != nil
	switch {
	case q.queues && q.limits || q.server && (q.queues || q.limits):
		return errors.New("conflicting options: give one of -Q, -q and -B")
	case (q.queues || q.limits || q.server) && ofJobs:
		return errors.New("conflicting options: -Q, -q and -B list no jobs, so take none of -c -i -n -r -R -s -t -u -x")
	case q.limits && q.full:
		return errors.New("conflicting options: -f goes with -Q, and not with -q")
	}
	return nil
}

func (q *query) showJobs(v *viewer, words []string) error {
	if len(words) == 0 {
		words = []string{"@"}
	}
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, Deliveries: q.full || q.xml}
	if q.full || q.xml || q.comments {
		request.Detail = pb.StatusRequest_DETAIL_FULL
	}
	everyJob := false
	for _, word := range words {
		job, isJob := pbs.ParseID(word)
		request.Jobs, everyJob = append(request.Jobs, job.Number()), everyJob || !isJob
	}
	if everyJob {
		request.Jobs, request.Users = nil, q.owners.names()
	}
	request.Advice = !everyJob && len(words) == 1
	if err := v.fetch(request); err != nil {
		return err
	}
	entries := func(yield func(entry) bool) {
		for _, word := range words {
			for e := range q.named(v, word) {
				if !yield(e) {
					return
				}
			}
		}
	}
	switch {
	case q.xml:
		v.xml(entries)
	case q.full:
		v.full(entries, !q.oneLine)
	case q.alternative:
		q.wide(v, entries)
	default:
		q.brief(v, entries)
	}
	return nil
}

// named yields what an operand stands for.
func (q *query) named(v *viewer, word string) iter.Seq[entry] {
	jobs, queue, err := v.resolve(word)
	if err != nil {
		v.fail(err)
	}
	passes := func(e entry) bool {
		return (queue == "" || e.queue() == queue) && (q.states == "" || e.state.in(q.states)) &&
			(!q.unfinished || e.state != complete) && (!q.executing || !e.unrouted())
	}
	return func(yield func(entry) bool) {
		for _, job := range jobs {
			shown := slices.Values([]entry{job})
			switch {
			case !q.owners.has(job):
				continue
			case q.members && !job.id.Member:
				shown = v.members(job, q.states == "" && !q.unfinished, passes)
			case !passes(job):
				continue
			}
			for e := range shown {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// resolve gives the job that a word names; or for a destination all jobs, and the queue if it has one.
func (v *viewer) resolve(word string) (jobs []entry, queue string, err error) {
	if name, isJob := pbs.ParseID(word); isJob {
		job, err := v.find(name)
		if err != nil {
			return nil, "", err
		}
		return []entry{job}, "", nil
	}
	if queue, err = v.destination(word); err != nil {
		return nil, "", err
	}
	for _, job := range v.picture.Jobs {
		jobs = append(jobs, whole(job, v.picture.Head))
	}
	return jobs, queue, nil
}

// destination reads QUEUE, @SERVER or QUEUE@SERVER.
func (v *viewer) destination(word string) (queue string, err error) {
	queue, server, _ := strings.Cut(word, "@")
	if err := checkServer(server, v.picture.Head); err != nil || queue == "" {
		return "", err
	}
	config, err := v.cluster.GetConfig(v.ctx, &pb.GetConfigRequest{Kinds: []pb.Kind{pb.Kind_KIND_QUEUE, pb.Kind_KIND_ADMISSION}})
	if err != nil || slices.ContainsFunc(config.Objects, func(object *pb.Object) bool { return object.Name == queue }) {
		return queue, err
	} else if '0' <= word[0] && word[0] <= '9' {
		return "", &pbs.Error{Code: pbs.MalformedID, Detail: " " + word}
	}
	return "", &pbs.Error{Code: pbs.UnknownQueue, Detail: " destination " + word}
}

func checkServer(name, head string) error {
	if host, _, _ := strings.Cut(name, ":"); !pbs.IsServer(host, head) {
		return pbs.NoServer.With("this cluster's server is " + head + ", and not " + name)
	}
	return nil
}

// owners are entries USER[@HOST]. With none, everybody passes.
type owners []string

func (o *owners) add(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if name, _ := pattern.SplitUser(item); name == "" {
			return fmt.Errorf("illegal -u value %q: write USER[@HOST], with commas between", list)
		}
		*o = append(*o, item)
	}
	return nil
}

// names gives every user whom the entries could mean.
func (o owners) names() (names []string) {
	for _, one := range o {
		name, _ := pattern.SplitUser(one)
		names = append(names, name, one)
	}
	return slices.Compact(names)
}

func (o owners) has(e entry) bool {
	return o == nil || slices.ContainsFunc(o, func(one string) bool { return pattern.UserMatches(one, e.Owner, e.SubmitHost, pattern.Glob) })
}
