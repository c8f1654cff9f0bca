package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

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
		Started: run.GetStarted(), Allocation: run.GetAllocation(),
	}
	if shares := e.Allocation.GetShares(); shares != nil {
		e.Queue, e.Host = shares[0].Queue, shares[0].Host
	}
	if job.Array {
		e.Task = run.GetTask()
	}
	return e
}

func queueOf(e *pb.AccountingRecord) string {
	return cmp.Or(e.EnteredQueue, e.Queue, anyQueue)
}

// enqueueEvents logs the queue that a job was submitted to and, if it is another, the queue that it went to.
func enqueueEvents(e *pb.AccountingRecord) (list []event) {
	queues := []string{queueOf(e)}
	if first := e.FirstQueue; first != "" && first != queues[0] {
		queues = []string{first, queues[0]}
	}
	for _, queue := range queues {
		at := e.Submitted.AsTime()
		list = append(list, event{at, serverLog, "enqueuing into " + queue + ", state 1 hop 1"}, event{at, accountingLog, "queue=" + queue})
	}
	return list
}

// runEvents logs one run, or the deletion of tasks that waited.
func runEvents(e *pb.AccountingRecord) (list []event) {
	if at := e.Started.AsTime(); e.Started != nil {
		list = append(list, event{at, schedulerLog, "Job Run"}, event{at, serverLog, "Job Run on " + jobattr.ExecHost(jobattr.Allocation(e))},
			event{at, accountingLog, pairs(startRecord(e)) + " "})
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
		add(serverLog, pairs(exitAttributes(e)))
		add(accountingLog, pairs(append(endRecord(e), exitAttributes(e)...)))
	}
	return list
}

func pairs(attributes []jobattr.Attribute) string {
	return strings.Join(render.Map(attributes, jobattr.Attribute.String), " ")
}

func startRecord(e *pb.AccountingRecord) []jobattr.Attribute {
	s, allocation, resources := attributeList{epoch: true}, jobattr.Allocation(e), reslist.List(e.Asked).Shown()
	s.add("user", e.Owner)
	s.add("group", e.Group)
	s.add("account", e.Account)
	s.add("jobname", jobattr.Subject{Member: e.Array, Task: e.Task}.Name(e.Name))
	s.add("queue", queueOf(e))
	for _, name := range []string{"ctime", "qtime", "etime"} {
		s.addTime(name, e.Submitted)
	}
	s.addIf(!e.Array && e.Starts > 0, "start_count", e.Starts)
	s.addTime("start", cmp.Or(e.Started, e.Ended))
	s.add("owner", strings.TrimSuffix(e.Owner+"@"+e.SubmitHost, "@"))
	s.add("exec_host", jobattr.ExecHost(allocation))
	s.add("exec_gpus", jobattr.ExecGPUs(allocation))
	if nodes := resources.Value(reslist.Nodes); nodes != "" {
		resources = resources.With(reslist.Nodect, fmt.Sprint(len(jobattr.Hosts(allocation)))).With("neednodes", nodes)
	}
	s.addResources(resources)
	return s.attributes
}

func endRecord(e *pb.AccountingRecord) []jobattr.Attribute {
	s := attributeList{attributes: startRecord(e), epoch: true}
	s.add("session", fmt.Sprint(e.Pid))
	s.add("total_execution_slots", fmt.Sprint(e.Slots))
	s.add("unique_node_count", fmt.Sprint(len(jobattr.Hosts(jobattr.Allocation(e)))))
	s.addTime("end", e.Ended)
	return s.attributes
}

// exitAttributes lists the exit status and the usage. Unlike qstat, it gives cput in seconds.
func exitAttributes(e *pb.AccountingRecord) []jobattr.Attribute {
	status, _ := jobattr.ExitStatus(e)
	used := jobattr.Used(e.Usage, jobattr.Walltime(e))
	used[0].Value = fmt.Sprint(jobattr.CPUTime(e.Usage))
	return append([]jobattr.Attribute{{Name: "Exit_status", Value: fmt.Sprint(status)}}, used...)
}
