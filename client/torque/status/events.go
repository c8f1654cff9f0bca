package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

// log is where Torque would have written a line.
type log byte

const (
	accountingLog log = 'A'
	serverLog     log = 'S'
	schedulerLog  log = 'L'
	nodeLog       log = 'M'
)

// event is a line of tracejob.
type event struct {
	at   time.Time
	log  log
	text string
}

func (e event) String() string {
	return fmt.Sprintf("%s %c    %s", e.at.Local().Format("01/02/2006 15:04:05"+render.IfElse(e.log == accountingLog, " ", ".000")), e.log, e.text)
}

// soFar is the ending that a job, and a run if there is one, would have if what is still to come were left out.
func soFar(job *pb.JobStatus, run *pb.RunStatus) *pb.AccountingRecord {
	e := &pb.AccountingRecord{
		Job: job.Id, Array: job.Array, Name: job.Name, Owner: job.Owner, Group: cmp.Or(job.Spec.Group, job.User.GetGroup()), Account: job.Spec.Account,
		Submitted: job.Submitted, SubmitHost: job.SubmitHost, QueueRequest: job.Spec.QueueRequest, Starts: job.Counts.GetStarts(),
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
	return cmp.Or(e.QueueRequest.GetQueue(), e.Queue, anyQueue)
}

// arrival tells of the queue that a job was submitted to, and of another that it went to.
func arrival(e *pb.AccountingRecord) (list []event) {
	queues := []string{queueOf(e)}
	if first := e.QueueRequest.GetFirstQueue(); first != "" && first != queues[0] {
		queues = []string{first, queues[0]}
	}
	for _, queue := range queues {
		at := e.Submitted.AsTime()
		list = append(list, event{at, serverLog, "enqueuing into " + queue + ", state 1 hop 1"}, event{at, accountingLog, "queue=" + queue})
	}
	return list
}

// events tells of one run, or of the deletion of tasks that waited.
func events(e *pb.AccountingRecord) (list []event) {
	if at := e.Started.AsTime(); e.Started != nil {
		list = append(list, event{at, schedulerLog, "Job Run"}, event{at, serverLog, "Job Run on " + jobattr.ExecHost(jobattr.Allocation(e))},
			event{at, accountingLog, pairs(startRecord(e)) + " "})
	}
	if e.Verdict == nil {
		return list
	}
	add := func(to log, text string) { list = append(list, event{e.Ended.AsTime(), to, text}) }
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
		add(serverLog, pairs(outcome(e)))
		add(accountingLog, pairs(append(endRecord(e), outcome(e)...)))
	}
	return list
}

func pairs(attributes []jobattr.Attribute) string {
	words := make([]string, len(attributes))
	for i, a := range attributes {
		words[i] = a.String()
	}
	return strings.Join(words, " ")
}

func startRecord(e *pb.AccountingRecord) []jobattr.Attribute {
	s, allocation, resources := sheet{epoch: true}, jobattr.Allocation(e), requisition.Of(e.QueueRequest)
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
	if nodes := resources.Value(requisition.Nodes); nodes != "" {
		resources = resources.With(requisition.Nodect, fmt.Sprint(len(jobattr.Hosts(allocation)))).With("neednodes", nodes)
	}
	s.addResources(resources)
	return s.attributes
}

func endRecord(e *pb.AccountingRecord) []jobattr.Attribute {
	s := sheet{attributes: startRecord(e), epoch: true}
	s.add("session", fmt.Sprint(e.Pid))
	s.add("total_execution_slots", fmt.Sprint(e.Slots))
	s.add("unique_node_count", fmt.Sprint(len(jobattr.Hosts(jobattr.Allocation(e)))))
	s.addTime("end", e.Ended)
	return s.attributes
}

// outcome differs from the attributes of qstat in having cput as seconds.
func outcome(e *pb.AccountingRecord) []jobattr.Attribute {
	status, _ := jobattr.ExitStatus(e)
	used := jobattr.Used(e.Usage, jobattr.Walltime(e))
	used[0].Value = fmt.Sprint(jobattr.CPUTime(e.Usage))
	return append([]jobattr.Attribute{{Name: "Exit_status", Value: fmt.Sprint(status)}}, used...)
}
