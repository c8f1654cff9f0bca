package maui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

type queueQuery struct {
	// only is empty for the three lists of live jobs.
	only    list
	where   constraints
	fullIDs bool
}

func listOption(letter byte, only list, help string) pbs.Option[queueQuery] {
	return pbs.Option[queueQuery]{Letter: letter, Help: help, Set: func(q *queueQuery, _ string) error {
		other := cmp.Or(q.only, only)
		q.only = only
		return render.If(other != only, errors.New("choose one of -r, -i, -b and -c"))
	}}
}

var showq = command[queueQuery]{name: "showq", hasXML: true, partitionLetter: 'p', check: atMost[queueQuery](0), body: (*queueQuery).show, options: pbs.Options[queueQuery]{
	listOption('r', active, "Only the active jobs, in more detail."),
	listOption('i', eligible, "Only the idle jobs, in more detail. A star marks a job that slots are kept for."),
	listOption('b', blocked, "Only the blocked jobs, with the reasons."),
	listOption('c', completed, "The jobs that have ended in the last 24 hours."),
	{Letter: 'u', Argument: "USER", Help: "Only this user's jobs.", Set: func(q *queueQuery, user string) error { return q.where.add("user=" + user) }},
	whereOption(func(q *queueQuery) *constraints { return &q.where }),
	pbs.Flag('v', "With -r, -i, -b or -c, show Torque's ids in full.", func(q *queueQuery) { q.fullIDs = true }),
}}

func (q *queueQuery) show(s *session, _ []string) error {
	cli.PutOffCollecting()
	request := q.where.listing()
	request.Backfill = q.only == eligible
	if q.only == completed {
		request = &pb.StatusRequest{}
	}
	nodes, err := s.fetchWithNodes(request)
	if err != nil {
		return err
	}
	jobs := s.jobs()
	if q.only == completed {
		since := timestamppb.New(s.now.Add(-day))
		jobs, err = s.ended(&pb.AccountingRequest{Owners: q.where["user"], Since: since, ByEnd: true, Newest: maxEnded})
	}
	lists, use := inLists(render.Filter(jobs, q.where.admit)), usageOf(nodes)
	if err == nil && (q.only == blocked || q.only == "" && s.xml) {
		err = s.addObstacles(lists[blocked])
	}
	switch {
	case err != nil:
	case s.xml:
		s.writeQueues(render.IfElse(q.only == "", []list{active, eligible, blocked}, []list{q.only}), lists, use)
	case q.only == active:
		q.showActive(s, lists[active], use)
	case q.only == eligible:
		q.showIdle(s, lists[eligible], use)
	case q.only == blocked:
		q.showBlocked(s, lists[blocked])
	case q.only == completed:
		q.showCompleted(s, lists[completed])
	default:
		showLists(s, lists, use)
	}
	return err
}

func (q *queueQuery) name(j job) string { return render.IfElse(q.fullIDs, j.ID.String(), j.name()) }

// showLists gives each job a row of nine words, which tools insist on.
func showLists(s *session, lists map[list][]job, use usage) {
	const row = "%-18s %8s %10s %5v %11s %20s"
	section := func(title string, jobs []job, lengthLabel, timeLabel string) {
		s.say("%s", title)
		s.say(row, "JOBNAME", "USERNAME", "STATE", "PROC", lengthLabel, timeLabel)
		s.skip(1)
		for j := range each(jobs) {
			length := render.IfElse(j.Run != nil, j.remaining(s.now), limit(j.Walltime))
			s.say(row, j.name(), word(j.Owner), j.state(), j.Processors, length, date(cmp.Or(j.started(), j.Submitted.AsTime())))
		}
		s.skip(1)
	}
	running, idle, held := total(lists[active]), total(lists[eligible]), total(lists[blocked])
	section("ACTIVE JOBS--------------------", lists[active], "REMAINING", "STARTTIME")
	s.say("%6d %-11s %7d of %4d Processors Active (%.2f%%)", running, plural(running, "Active Job"), use.busyProcessors, use.processors, use.share())
	s.say("%26d of %4d Nodes Active      (%.2f%%)", use.busyNodes, use.nodes, percent(float64(use.busyNodes), float64(use.nodes)))
	s.skip(1)
	section("IDLE JOBS----------------------", lists[eligible], "WCLIMIT", "QUEUETIME")
	s.say("%d %-9s", idle, plural(idle, "Idle Job"))
	s.skip(1)
	section("BLOCKED JOBS----------------", lists[blocked], "WCLIMIT", "QUEUETIME")
	s.say("Total Jobs: %d   Active Jobs: %d   Idle Jobs: %d   Blocked Jobs: %d", running+idle+held, running, idle, held)
}

func (q *queueQuery) showActive(s *session, jobs []job, use usage) {
	const row = "%18s %2.2s %3.3s %6s %8s %2.2s %9s %8s %8s %5v %11s %20s"
	s.say(row, "JobName", "S", "Par", "Effic", "XFactor", "Q", "User", "Group", "MHost", "Procs", "Remaining", "StartTime")
	s.skip(1)
	for j := range each(jobs) {
		s.say(row, q.name(j), j.state()[:1], s.jobPartition(j), fmt.Sprintf("%.2f", percent(j.cpuTime(), j.dedicated(s.now))), fmt.Sprintf("%.1f", j.expansion(s.now)),
			j.qos(), word(j.Owner), word(j.group()), j.firstHost(), j.Processors, j.remaining(s.now), date(j.started()))
	}
	s.skip(1)
	s.say("%3d Jobs %7d of %5d Processors Active (%.2f%%)", total(jobs), use.busyProcessors, use.processors, use.share())
}

func (q *queueQuery) showIdle(s *session, jobs []job, use usage) {
	const row = "%18s%1s %10v %8s %2.2s %9s %8s %6v %11s %9s %20s"
	s.say(row, "JobName", "", "Priority", "XFactor", "Q", "User", "Group", "Procs", "WCLimit", "Class", "SystemQueueTime")
	s.skip(1)
	backlog := 0.0
	for j := range each(jobs) {
		_, reserved := s.reservationOf(j)
		s.say(row, q.name(j), render.If(reserved, "*"), s.priority(j), fmt.Sprintf("%.1f", j.expansion(s.now)), word(j.Spec.Qos),
			word(j.Owner), word(j.group()), j.Processors, limit(j.Walltime), j.Queue, date(j.Submitted.AsTime()))
		backlog += j.Walltime.Hours() * float64(j.Processors)
	}
	s.skip(1)
	s.say("Jobs: %d  Total Backlog:  %.2f ProcHours  (%.2f Hours)", total(jobs), backlog, backlog/float64(max(use.processors, 1)))
}

func (q *queueQuery) showBlocked(s *session, jobs []job) {
	s.say("%18s %9s %20s", "JobName", "User", "Reason")
	s.skip(1)
	for j := range each(jobs) {
		s.say("%18s %9s %s", q.name(j), word(j.Owner), render.If(j.state() != "Idle", "'"+j.state()+"' ")+j.explanation(s.now))
	}
}

func (q *queueQuery) showCompleted(s *session, jobs []job) {
	const row = "%-18s %8s %10s %10s %5v %11s %20s"
	ended := func(j job) time.Time { return j.Record.Ended.AsTime() }
	slices.SortStableFunc(jobs, func(a, b job) int { return ended(a).Compare(ended(b)) })
	s.say("COMPLETED JOBS-----------------")
	s.say(row, "JOBNAME", "USERNAME", "STATE", "CCODE", "PROC", "WALLTIME", "COMPLETIONTIME")
	s.skip(1)
	for j := range each(jobs) {
		s.say(row, q.name(j), word(j.Owner), j.state(), j.completionCode(), j.Processors, span(j.elapsed(s.now)), date(ended(j)))
	}
	s.skip(1)
	s.say("%s", count(total(jobs), "Completed Job"))
}
