// Package dailylog converts accounting records to and from the lines of Torque's accounting log, which has a file for each day.
package dailylog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gridiron/policy/accounting"
	"gridiron/policy/jobattr"
	"gridiron/policy/jobattr/exitstatus"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// The layouts of a file's name, and of the time that begins a line.
const (
	NameLayout  = "20060102"
	stampLayout = "01/02/2006 15:04:05"
)

// kind is the letter that says what a line tells of.
type kind byte

const (
	queued  kind = 'Q'
	started kind = 'S'
	rerun   kind = 'R'
	deleted kind = 'D'
	aborted kind = 'A'
	ended   kind = 'E'
)

// maxMembers is how many members of an array get a line each for one submit or deletion. For more, the array gets one line as a whole,
// so that a single request cannot fill the disk.
const maxMembers = 10_000

// Time is when a record was logged, by the clock of the server that decided.
func Time(entry *pb.LogEntry) time.Time {
	return entry.Time.AsTime().In(time.FixedZone("", int(entry.UtcOffset)))
}

// AppendLines adds the lines of a record that has a LogEntry.
func AppendLines(lines []byte, e *pb.AccountingRecord) []byte {
	stamp := Time(e.LogEntry).Format(stampLayout)
	for _, job := range subjects(e) {
		for _, event := range eventsOf(e) {
			lines = fmt.Appendf(lines, "%s;%c;%s.", stamp, event.kind, job)
			lines = append(accounting.AppendEscaped(lines, e.LogEntry.Cluster, "; "), ';')
			lines = append(appendAttributes(lines, event.attributes), '\n')
		}
	}
	return lines
}

// subjects gives the ids that a record is about, without the cluster's name.
func subjects(e *pb.AccountingRecord) (ids []string) {
	ranges := slices.Concat(e.LogEntry.Tasks, e.Unstarted)
	switch {
	case !e.Array:
		return []string{fmt.Sprint(e.Job)}
	case len(ranges) == 0:
		return []string{fmt.Sprintf("%d[%d]", e.Job, e.Task)}
	case taskset.Count(ranges...) > maxMembers:
		return []string{fmt.Sprintf("%d[]", e.Job)}
	}
	tasks, _ := taskset.New(ranges) // they come from a set
	for task := range tasks.All() {
		ids = append(ids, fmt.Sprintf("%d[%d]", e.Job, task))
	}
	return ids
}

type event struct {
	kind       kind
	attributes []jobattr.Attribute
}

func eventsOf(e *pb.AccountingRecord) (events []event) {
	switch {
	case e.LogEntry.Event == pb.LogEntry_EVENT_QUEUED:
		for _, queue := range Queues(e) {
			events = append(events, event{queued, []jobattr.Attribute{{Name: "queue", Value: queue}}})
		}
		return events
	case e.LogEntry.Event == pb.LogEntry_EVENT_STARTED:
		return []event{{started, Start(e)}}
	case e.Disposition != pb.Disposition_DISPOSITION_DONE:
		return []event{{kind: rerun}}
	case e.Verdict.GetCause() == pb.Cause_CAUSE_DELETED && e.Verdict.Requester != "":
		events = []event{{deleted, []jobattr.Attribute{{Name: "requestor", Value: e.Verdict.Requester}}}}
	case len(e.Unstarted) > 0:
		events = []event{{kind: aborted}}
	}
	if len(e.Unstarted) == 0 {
		events = append(events, event{ended, End(e)})
	}
	return events
}

// appendAttributes escapes what would let a user's text pass for another attribute, or another line.
func appendAttributes(line []byte, attributes []jobattr.Attribute) []byte {
	for i, attribute := range attributes {
		if i > 0 {
			line = append(line, ' ')
		}
		line = append(accounting.AppendEscaped(line, attribute.Name, "; ="), '=')
		line = accounting.AppendEscaped(line, attribute.Value, "; ")
	}
	return line
}

// queueOf gives * for a job that has entered no queue and has not started.
func queueOf(e *pb.AccountingRecord) string { return cmp.Or(e.EnteredQueue, e.Queue, "*") }

// Queues gives the queue that a job was submitted to and, if it is another, the queue that it went to.
func Queues(e *pb.AccountingRecord) []string {
	return slices.Compact([]string{cmp.Or(e.FirstQueue, queueOf(e)), queueOf(e)})
}

// attributeList leaves out the attributes that have no value.
type attributeList []jobattr.Attribute

func (l *attributeList) add(name string, value any) {
	if text := fmt.Sprint(value); text != "" {
		*l = append(*l, jobattr.Attribute{Name: name, Value: text})
	}
}

// Start gives the attributes of a run's S line.
func Start(e *pb.AccountingRecord) []jobattr.Attribute {
	var l attributeList
	submitted, start := e.Submitted.GetSeconds(), cmp.Or(e.Started, e.Ended).GetSeconds()
	l.add("user", e.Owner)
	l.add("group", e.Group)
	l.add("account", e.Account)
	l.add("jobname", jobattr.Subject{Member: e.Array, Task: e.Task}.Name(e.Name))
	l.add("queue", queueOf(e))
	l.add("ctime", submitted)
	l.add("qtime", submitted)
	l.add("etime", max(submitted, min(start, e.LogEntry.GetNotBefore().GetSeconds())))
	if !e.Array && e.Starts > 0 {
		l.add("start_count", e.Starts)
	}
	l.add("start", start)
	if e.SubmitHost != "" {
		l.add("owner", e.Owner+"@"+e.SubmitHost)
	} else {
		l.add("owner", e.Owner)
	}
	l.add("exec_host", jobattr.ExecHost(jobattr.Allocation(e)))
	l.add("exec_gpus", jobattr.ExecGPUs(jobattr.Allocation(e)))
	for _, resource := range resourceList(e) {
		l.add(resourcePrefix+resource.Name, resource.Value)
	}
	return l
}

const resourcePrefix = "Resource_List."

func resourceList(e *pb.AccountingRecord) reslist.List {
	asked := reslist.List(e.Asked)
	list := asked.Shown()
	if nodes := list.Value(reslist.Nodes); nodes != "" {
		list = list.With(reslist.Nodect, fmt.Sprint(len(jobattr.Hosts(jobattr.Allocation(e))))).With(reslist.NeedNodes, nodes)
	}
	// A job that was not written in keywords has its time limit as a plain resource.
	if seconds, err := reslist.Time.Amount(asked.Plain().Value(reslist.RunTime)); err == nil && list.Value(reslist.Walltime) == "" {
		list = list.With(reslist.Walltime, reslist.Clock(seconds))
	}
	return list
}

// End gives the attributes of a run's E line.
func End(e *pb.AccountingRecord) []jobattr.Attribute {
	l := attributeList(Start(e))
	l.add("session", e.Pid)
	l.add("total_execution_slots", e.Slots)
	l.add("unique_node_count", len(jobattr.Hosts(jobattr.Allocation(e))))
	l.add("end", e.Ended.GetSeconds())
	return append(l, Exit(e)...)
}

// Exit gives the exit status and the usage. Unlike qstat, it has cput in seconds.
func Exit(e *pb.AccountingRecord) []jobattr.Attribute {
	status, _ := exitstatus.Of(e)
	used := jobattr.Used(e.Usage, jobattr.Walltime(e))
	used[0].Value = fmt.Sprint(jobattr.CPUTime(e.Usage))
	return append([]jobattr.Attribute{{Name: "Exit_status", Value: fmt.Sprint(status)}}, used...)
}
