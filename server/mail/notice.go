package mail

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Event is what happened to a run.
type Event uint8

// InError says that the job has been put into the error state. Failed is for the administrator.
const (
	Began Event = iota
	Ended
	Aborted
	InError
	Requeued
	Suspended
	Resumed
	Undelivered
	Failed
)

// Mail filters know these words.
var headlines = [...]string{
	Began: "Started", Ended: "Complete", Aborted: "Aborted", InError: "Set in error state",
	Requeued: "Rescheduled", Suspended: "Suspended", Resumed: "Continued", Undelivered: "Output not delivered", Failed: "failed",
}

// Notice is one event, and who is to hear of it.
type Notice struct {
	Event Event
	// Mailer is run as MAILER -s SUBJECT ADDRESS. Empty means sendmail.
	Mailer string
	// Tag comes before the subject.
	Tag string
	// From is the sender; empty leaves that to the mailer.
	From       string
	Recipients []string
	// Server is the host that the server runs on.
	Server string
	Spec   *pb.JobSpec
	// For a run that has not ended, Record holds what is known so far.
	Record *pb.AccountingRecord
	// ClosedQueue says that the failure has put the run's queue into the error state.
	ClosedQueue bool
}

func (n Notice) subject() string { return strings.TrimSpace(n.Tag + " " + n.headline()) }

func (n Notice) headline() string {
	if n.hasAttributes() {
		return "PBS JOB " + n.jobID()
	}
	job := fmt.Sprintf("Job %d", n.Record.Job)
	if n.Record.Array {
		job = fmt.Sprintf("Job-array task %d.%d", n.Record.Job, n.Record.Task)
	}
	if n.Event == Failed {
		return "Gridiron: " + job + " " + headlines[Failed]
	}
	return fmt.Sprintf("%s (%.200s) %s", job, plain(string(n.Record.Name)), headlines[n.Event])
}

type row struct{ label, value string }

func (n Notice) body() string {
	if n.hasAttributes() {
		return n.attributesBody()
	}
	var body strings.Builder
	if n.Event == Failed {
		fmt.Fprintf(&body, "Job %d caused action: %s\n", n.Record.Job, n.action())
	} else {
		fmt.Fprintln(&body, n.headline())
	}
	rows, width := n.rows()
	for _, row := range rows {
		fmt.Fprintf(&body, " %-*s = %s\n", width, row.label, plain(row.value))
	}
	if n.Event == Aborted || n.Event == InError || n.Event == Requeued || n.Event == Failed {
		fmt.Fprintf(&body, "failed %s because:\n%s\n", accounting.FailureOf(n.Record), plain(n.reason()))
	}
	for _, line := range n.crash() {
		fmt.Fprintln(&body, plain(line))
	}
	if n.Event == InError {
		fmt.Fprintf(&body, "When the cause is mended, \"qmod -cj %d\" lets the job start again.\n", n.Record.Job)
	}
	if n.Event == Undelivered {
		fmt.Fprintln(&body, strings.Join(n.undelivered(), "\n"))
	}
	return body.String()
}

// action says what a failure has led to.
func (n Notice) action() string {
	switch {
	case n.ClosedQueue:
		return fmt.Sprintf(`Queue "%s@%s" set to ERROR`, n.Record.Queue, n.Record.Host)
	case n.Record.Disposition == pb.Disposition_DISPOSITION_PARKED:
		return fmt.Sprintf("Job %s set to ERROR", n.task())
	}
	return "none"
}

// task names the job, or its task, as a gridiron command takes it.
func (n Notice) task() string {
	if n.Record.Array {
		return fmt.Sprint(n.Record.Job, ".", n.Record.Task)
	}
	return fmt.Sprint(n.Record.Job)
}

// crash names the first process to die by a signal, in the notice of a run's end.
func (n Notice) crash() []string {
	crash := explain.Culprit(n.Record.Crashes, n.Record.Verdict)
	if crash == nil || !slices.Contains([]Event{Ended, Aborted, InError, Requeued}, n.Event) {
		return nil
	}
	return []string{"Crash: " + explain.DescribeCrash(crash), fmt.Sprintf("\"gridiron why %s\" tells more.", n.task())}
}

// undelivered names each file that is not where it should be.
func (n Notice) undelivered() (lines []string) {
	kept := false
	for _, output := range n.Record.Outputs {
		if output.Problem != "" {
			lines = append(lines, plain(jobattr.CopyFailure(output)))
			kept = kept || !output.Missing
		}
	}
	if kept {
		lines = append(lines, fmt.Sprintf("%s keeps what is not delivered, and tries again. Meanwhile \"gridiron logs %s\" shows the job's output.", n.Record.Host, n.task()))
	}
	return lines
}

func (n Notice) rows() (rows []row, width int) {
	r, clock := accounting.RecordOf(n.Record), resource.Time.Format
	user, host, start := row{"User", r.Owner}, row{"Host", r.Host}, row{"Start Time", date(r.Started.Unix())}
	queue, end := row{"Queue", r.Queue + "@" + r.Host}, row{"End Time", date(r.Ended.Unix())}
	cpu, memory := row{"CPU", clock(r.CPU)}, row{"Max vmem", "NA"}
	if r.PeakMemory > 0 {
		memory.value = resource.Memory.Format(r.PeakMemory)
	}
	status := row{"Exit Status", fmt.Sprint(r.ExitStatus)}
	switch n.Event {
	case Began, Suspended, Resumed, Undelivered:
		return []row{user, {"Queue", r.Queue}, host, start}, 10
	case Ended:
		return []row{
			user, queue, host, start, end, {"User Time", clock(r.UserTime)}, {"System Time", clock(r.SystemTime)},
			{"Wallclock Time", clock(float64(r.Wallclock))}, cpu, memory, status,
		}, 16
	}
	if n.Record.Verdict.GetCause() == pb.Cause_CAUSE_STEP_FAILED && r.ExitStatus == 0 {
		status.value = "-1" // the command never ran, and 0 would read as success
	}
	return []row{status, {"Signal", n.signal()}, user, queue, host, start, end, cpu, memory}, 16
}

func (n Notice) signal() string {
	return cmp.Or(strings.TrimPrefix(unix.SignalName(unix.Signal(n.Record.Verdict.GetSignal())), "SIG"), "unknown signal")
}

func (n Notice) reason() string {
	verdict := n.Record.Verdict
	job := fmt.Sprintf("job %d.%d", n.Record.Job, max(n.Record.Task, 1))
	switch {
	case verdict.GetSignal() != 0:
		return strings.TrimSuffix(fmt.Sprintf("%s died through signal %s (%d): %s", job, n.signal(), verdict.Signal, verdict.Detail), ": ")
	case verdict.GetDetail() != "":
		// The job comes first, since mail(1) obeys a line that begins with a tilde.
		return job + ": " + verdict.Detail
	}
	return fmt.Sprintf("%s exited with status %d", job, verdict.GetExitStatus())
}

// plain replaces what is not printable, so that a user's text stays on its line.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

func date(seconds int64) string {
	if seconds == 0 {
		return "<unknown>"
	}
	return time.Unix(seconds, 0).Format("01/02/2006 15:04:05")
}
