package status

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/accounting/dailylog"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// trace is what tracejob's command line asks for.
type trace struct {
	// omitted holds the letters of logs.
	omitted string
	// since is zero for all of history.
	since time.Time
	quiet bool
}

func omit(letter byte, from logKind, help string) pbs.Option[trace] {
	return pbs.Flag(letter, help, func(t *trace) { t.omitted += string(from) })
}

// ignored declares an option about Torque's log files, which Gridiron does not have. It draws a warning.
func ignored(letter byte, argument string) pbs.Option[trace] {
	return pbs.Text(letter, argument, "No effect.", func(*trace, string) {
		fmt.Fprintf(os.Stderr, "tracejob: warning: -%c has no effect in Gridiron\n", letter)
	})
}

var tracejob = pbs.Command[trace]{Name: "tracejob", Operands: "JOB...", Check: pbs.NeedsJob[trace], Options: pbs.Options[trace]{
	{Letter: 'n', Argument: "DAYS", Help: "Only so many days, today being the first.", Set: func(t *trace, text string) error {
		days, err := strconv.ParseUint(text, 10, 16)
		if err != nil || days == 0 {
			return fmt.Errorf("illegal -n value %q: write a number of days", text)
		}
		year, month, day := time.Now().Date()
		t.since = time.Date(year, month, day-int(days)+1, 0, 0, 0, 0, time.Local)
		return nil
	}},
	omit('a', accountingLog, "No accounting records (A)."),
	omit('s', serverLog, "No lines of the server (S)."),
	omit('l', schedulerLog, "No lines of the scheduler (L)."),
	omit('m', nodeLog, "No lines of the nodes (M)."),
	pbs.Flag('q', "Say nothing of a job that is not found.", func(t *trace) { t.quiet = true }),
	pbs.Flag('v', "Say so again, after -q.", func(t *trace) { t.quiet = false }),
	ignored('c', "COUNT"), ignored('f', "TYPE"), ignored('p', "FOLDER"), ignored('w', "WIDTH"), ignored('z', ""),
}}

// Tracejob prints the history of jobs.
func Tracejob(args []string) int {
	var t trace
	return torque.Run(tracejob, &t, args, func(call *torque.Call, words []string) error {
		sess := &session{Call: call}
		for _, word := range words {
			if err := t.show(sess, word); err != nil {
				return err
			}
		}
		return nil
	})
}

// histories are the events of a job, or of an array and each of its members.
type histories map[pbs.ID][]event

func (h histories) add(e *pb.AccountingRecord, wanted pbs.ID) {
	name := wanted
	name.Array = e.Array || e.Task > 0 // imported records have only the task
	if name.Array && e.Host != "" {
		name = name.WithMember(e.Task)
	}
	if h[name] == nil {
		h[name] = enqueueEvents(e)
	}
	h[name] = append(h[name], runEvents(e)...)
}

func (t *trace) show(sess *session, word string) error {
	all := histories{}
	if name, ok := pbs.ParseID(word); !ok {
		sess.Fail(&pbs.Error{Code: pbs.MalformedID, Detail: " " + word})
		return nil
	} else if err := all.gather(sess, name); err != nil {
		return err
	}
	rank := func(name pbs.ID) int64 { return render.IfElse(name.Member, int64(name.Task), -1) } // the array comes before its members
	found := false
	for _, name := range slices.SortedFunc(maps.Keys(all), func(a, b pbs.ID) int { return cmp.Compare(rank(a), rank(b)) }) {
		shown := slices.DeleteFunc(all[name], func(e event) bool {
			return e.at.Before(t.since) || strings.Contains(t.omitted, string(e.log)) || e.log == accountingLog && !sess.snapshot.Operator
		})
		if len(shown) > 0 {
			found = true
			fmt.Fprintf(sess.Out, "\nJob: %s\n\n", name)
		}
		for _, e := range shown {
			cli.Say(sess.Out, "%s", e)
		}
	}
	if !found && !t.quiet {
		sess.Out.Flush()
		cli.Say(os.Stderr, "tracejob: Couldn't find Job Id %s in the logs", word)
	}
	return nil
}

// gather collects a job's events. It reads the accounting after the live jobs, so that a run which ends meanwhile is not missed.
func (h histories) gather(sess *session, name pbs.ID) error {
	if err := sess.fetch(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Jobs: [][]byte{name.Number()}}); err != nil {
		return err
	} else if name.Job == 0 || !name.At(sess.snapshot.Head) {
		return nil
	}
	name.Server = sess.snapshot.Head
	over := map[uint64]bool{}
	for record, err := range sess.Cluster.Accounting(sess.Ctx, &pb.AccountingRequest{Job: uint64(name.Job), Tasks: name.Selector().Tasks, Unstarted: true}) {
		if err != nil {
			return err
		} else if record.Launch == "" {
			over[record.Run] = true
			h.add(record, name)
		}
	}
	for _, job := range sess.snapshot.Jobs {
		for _, run := range job.Runs {
			if !over[run.Id] && (!name.Member || run.Task == uint32(name.Task)) {
				h.add(partialRecord(job, run), name)
			}
		}
	}
	if e, err := sess.find(name); err == nil && e.waiting != nil {
		if h[e.id] == nil {
			h[e.id] = enqueueEvents(partialRecord(e.JobStatus, nil))
		}
		h[e.id] = append(h[e.id], event{sess.now, schedulerLog, e.comment()})
	}
	return nil
}

// logKind is the log to which Torque would have written a line.
type logKind byte

const (
	accountingLog logKind = 'A'
	serverLog     logKind = 'S'
	schedulerLog  logKind = 'L'
	nodeLog       logKind = 'M'
)

// event is a line of tracejob.
type event struct {
	at   time.Time
	log  logKind
	text string
}

func (e event) String() string {
	return fmt.Sprintf("%s %c    %s", e.at.Local().Format("01/02/2006 15:04:05"+render.IfElse(e.log == accountingLog, " ", ".000")), e.log, e.text)
}

// partialRecord makes the accounting record of a job, and of its run if there is one, from what is known so far.
func partialRecord(job *pb.JobStatus, run *pb.RunStatus) *pb.AccountingRecord {
	e := &pb.AccountingRecord{
		Job: job.Id, Array: job.Array, Name: job.Name, Owner: job.Owner, Group: cmp.Or(job.Spec.Group, job.User.GetGroup()), Account: job.Spec.Account,
		Submitted: job.Submitted, SubmitHost: job.SubmitHost, EnteredQueue: job.Queue, FirstQueue: job.Spec.FirstQueue, Asked: reslist.Of(job.Spec), Starts: job.Counts.GetStarts(),
		Task: render.If(job.Array, run.GetTask()), Started: run.GetStarted(), Allocation: run.GetAllocation(),
	}
	if shares := e.Allocation.GetShares(); shares != nil {
		e.Queue, e.Host = shares[0].Queue, shares[0].Host
	}
	return e
}

// enqueueEvents logs the queue that a job was submitted to and, if it is another, the queue that it went to.
func enqueueEvents(e *pb.AccountingRecord) (list []event) {
	for _, queue := range dailylog.Queues(e) {
		at := e.Submitted.AsTime()
		list = append(list, event{at, serverLog, "enqueuing into " + queue + ", state 1 hop 1"}, event{at, accountingLog, "queue=" + queue})
	}
	return list
}

// runEvents logs one run, or the deletion of tasks that waited.
func runEvents(e *pb.AccountingRecord) (list []event) {
	if at := e.Started.AsTime(); e.Started != nil {
		list = append(list, event{at, schedulerLog, "Job Run"}, event{at, serverLog, "Job Run on " + jobattr.ExecHost(jobattr.Allocation(e))},
			event{at, accountingLog, pairs(dailylog.Start(e)) + " "})
	}
	if e.Verdict == nil {
		return list
	}
	add := func(to logKind, text string) { list = append(list, event{e.Ended.AsTime(), to, text}) }
	switch {
	case e.Verdict.Cause == pb.Cause_CAUSE_DELETED && e.Verdict.Requester != "":
		add(serverLog, "Job deleted at request of "+strings.TrimPrefix(e.Verdict.Detail, "deleted by "))
		add(accountingLog, "requestor="+e.Verdict.Requester)
	case e.Verdict.Detail != "" && e.Verdict.Host != "":
		add(nodeLog, e.Verdict.Host+": "+e.Verdict.Detail)
	case e.Verdict.Detail != "":
		add(serverLog, e.Verdict.Detail)
	}
	for _, output := range e.Outputs {
		if output.Problem != "" {
			add(nodeLog, jobattr.CopyFailure(output))
		}
	}
	if e.Disposition != pb.Disposition_DISPOSITION_DONE {
		add(serverLog, render.IfElse(e.Disposition == pb.Disposition_DISPOSITION_PARKED, "Job held until qrls", "Job requeued"))
	} else if e.Unstarted == nil {
		add(serverLog, pairs(dailylog.Exit(e)))
		add(accountingLog, pairs(dailylog.End(e)))
	}
	return list
}

func pairs(attributes []jobattr.Attribute) string {
	return strings.Join(render.Map(attributes, jobattr.Attribute.String), " ")
}
