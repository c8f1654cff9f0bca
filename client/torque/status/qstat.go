package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// query is what qstat's command line asks for.
type query struct {
	// Each of these three lists something other than jobs. At most one may be set.
	queues, limits, server bool

	alternative, hosts, comments, disks bool
	full, xml, oneLine, long            bool
	unit                                unit
	// json is PBS Pro's form of full. With it, -x means history and not xml.
	json, history bool

	members, executing, unfinished bool
	// states is empty for all.
	states string
	owners owners
}

var qstat = pbs.Command[query]{Name: "qstat", Operands: "[JOB | QUEUE | @SERVER]...", Check: (*query).check, Options: pbs.Options[query]{
	pbs.Flag('a', "The wide table.", func(q *query) { q.alternative = true }),
	pbs.Flag('i', "The wide table, of jobs that are queued, held or waiting.", func(q *query) { q.alternative, q.states = true, q.states+"QHW" }),
	pbs.Flag('r', "The wide table, of jobs that run.", func(q *query) { q.alternative, q.states = true, q.states+"RSE" }),
	{Letter: 'u', Argument: "USER[@HOST],...", Help: "The wide table, of these users' jobs.", Set: func(q *query, text string) error {
		q.alternative = true
		return q.owners.add(text)
	}},
	pbs.Flag('n', "The wide table, with each job's hosts.", func(q *query) { q.alternative, q.hosts = true, true }),
	pbs.Flag('s', "The wide table, with why each job waits.", func(q *query) { q.alternative, q.comments = true, true }),
	pbs.Flag('R', "The wide table, with the columns for reserved disk space.", func(q *query) { q.alternative, q.disks = true, true }),
	pbs.Flag('G', "The wide table, or that of -q, with sizes in gigabytes.", func(q *query) { q.alternative, q.unit = true, unit{1 << 30, "gb"} }),
	pbs.Flag('M', "The same in megawords, of 8 bytes each.", func(q *query) { q.alternative, q.unit = true, unit{8 << 20, "mw"} }),
	pbs.Flag('f', "Every attribute.", func(q *query) { q.full = true }),
	pbs.Flag('x', "Every attribute of jobs, as XML. With -F, finished jobs too.", func(q *query) { q.xml = true }),
	{Letter: 'F', Argument: "json", Help: "Every attribute, as PBS Pro's JSON.", Set: func(q *query, format string) error {
		q.full, q.json = true, true
		if !strings.EqualFold(format, "json") {
			return fmt.Errorf("illegal -F value %q: write json", format)
		}
		return nil
	}},
	pbs.Flag('1', "With -f or -n, fold no lines.", func(q *query) { q.oneLine = true }),
	pbs.Flag('l', "Cut no id or name short.", func(q *query) { q.long = true }),
	pbs.Flag('t', "The members of arrays.", func(q *query) { q.members = true }),
	pbs.Flag('c', "No completed jobs.", func(q *query) { q.unfinished = true }),
	pbs.Flag('e', "No jobs in routing queues.", func(q *query) { q.executing = true }),
	pbs.Flag('Q', "Queues, and their jobs by state.", func(q *query) { q.queues = true }),
	pbs.Flag('q', "Queues, and their limits.", func(q *query) { q.limits = true }),
	pbs.Flag('B', "The server.", func(q *query) { q.server = true }),
}}

// Qstat lists jobs, queues or the server.
func Qstat(args []string) int {
	cli.PutOffCollecting()
	var q query
	return torque.Run(qstat, &q, args, func(call *torque.Call, words []string) error {
		sess := &session{Call: call, now: time.Now()}
		if q.json {
			q.history, q.xml = q.xml, false
		}
		if q.queues || q.limits || q.server {
			return q.showQueuesOrServer(sess, words)
		}
		return q.showJobs(sess, words)
	})
}

func (q *query) check([]string) error {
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

func (q *query) showJobs(sess *session, words []string) error {
	if len(words) == 0 {
		words = []string{"@"}
	}
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, Deliveries: q.full || q.xml, WithoutRelatedJobs: !q.full && !q.xml && !q.json}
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
	request.Ended = render.If(q.history, pb.StatusRequest_ENDED_REMEMBERED)
	if err := sess.fetch(request); err != nil {
		return err
	} else if q.json {
		q.showJobsAsJSON(sess, words)
		return nil
	}
	first := true
	for _, word := range words {
		q.eachNamed(sess, word, func(e entry) {
			switch {
			case q.xml:
				writeXML(sess.Out, e.id, sess.attributes(e, true), first)
			case q.full:
				writeBlock(sess.Out, "Job Id: "+e.id.String(), sess.attributes(e, false), !q.oneLine)
			case q.alternative:
				q.wide(sess, e, first)
			default:
				q.brief(sess, e, first)
			}
			first = false
		})
	}
	sess.Out.WriteString(render.If(q.xml && !first, "</Data>\n"))
	return nil
}

// showJobsAsJSON lists a finished job only with -x, or if it is named. Tools that leave -x out know no state for it.
func (q *query) showJobsAsJSON(sess *session, words []string) {
	document := beginJSON(sess, "Jobs", sess.snapshot.Head)
	defer document.end()
	for _, word := range words {
		_, named := pbs.ParseID(word)
		q.eachNamed(sess, word, func(e entry) {
			if named || q.history || e.state != complete {
				document.add(e.id.String(), sess.proAttributes(e))
			}
		})
	}
}

// eachNamed visits the entries that an operand stands for, if they pass the query's filters.
func (q *query) eachNamed(sess *session, word string, visit func(entry)) {
	jobs, queue, err := sess.resolve(word)
	sess.Fail(err)
	passes := func(e entry) bool {
		return e.isIn(queue, q.states) && (!q.unfinished || e.state != complete) && (!q.executing || !e.unrouted())
	}
	for _, job := range jobs {
		switch {
		case !q.owners.has(job):
		case q.members && !job.id.Member:
			sess.members(job, q.states == "" && !q.unfinished, passes, visit)
		case passes(job):
			visit(job)
		}
	}
}

// owners is the list of -u, whose items are USER[@HOST]. If it is empty, everybody passes.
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

// names returns every user name that the items could mean. A name may itself hold an @.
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
