package mail

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/jobattr"
	"gridiron/policy/jobattr/exitstatus"
	"gridiron/proto/pb"
)

// This file writes Mail.LAYOUT_ATTRIBUTES, the layout of Torque's mail.

func (n Notice) hasAttributes() bool {
	return n.Spec.GetMail().GetLayout() == pb.Mail_LAYOUT_ATTRIBUTES
}

// subjectJob identifies the job, and the member of an array unless the notice is about several members at once.
func (n Notice) subjectJob() jobattr.Subject {
	e := n.Record
	subject := jobattr.Subject{Job: e.Job, Member: e.Array && e.Unstarted == nil, Task: e.Task, SubmitHost: e.SubmitHost, Host: e.Host}
	if e.Array && len(e.Unstarted) == 1 && e.Unstarted[0].First == e.Unstarted[0].Last {
		subject.Member, subject.Task = true, e.Unstarted[0].First
	}
	return subject
}

func (n Notice) jobID() string {
	if about := n.subjectJob(); about.Member {
		return fmt.Sprintf("%d[%d].%s", about.Job, about.Task, n.Server)
	} else if n.Record.Array {
		return fmt.Sprintf("%d[].%s", about.Job, n.Server)
	}
	return fmt.Sprintf("%d.%s", n.Record.Job, n.Server)
}

func (n Notice) attributesBody() string {
	lines := []string{"PBS Job Id: " + n.jobID(), "Job Name:   " + n.subjectJob().Name(n.Record.Name)}
	if hosts := jobattr.ExecHost(jobattr.Allocation(n.Record)); hosts != "" {
		lines = append(lines, "Exec host:  "+hosts)
	}
	output, errors := n.subjectJob().Paths(n.Spec)
	var body strings.Builder
	for _, line := range slices.Concat(lines, n.eventLines(), n.crash(), []string{"Error_Path: " + errors, "Output_Path: " + output}) {
		// mail(1) obeys a line that begins with a tilde, and sendmail stops at a lone dot.
		if strings.HasPrefix(line, "~") || line == "." {
			line = " " + line
		}
		body.WriteString(plain(line) + "\n")
	}
	return body.String()
}

// Mail filters know these words.
const (
	aborted    = "Aborted by PBS Server "
	terminated = "Execution terminated"
)

var limitNames = map[pb.Cause]string{
	pb.Cause_CAUSE_TIME_LIMIT: "its walltime", pb.Cause_CAUSE_CPU_LIMIT: "its cpu time", pb.Cause_CAUSE_MEMORY_LIMIT: "a memory resource",
	pb.Cause_CAUSE_SCRATCH_LIMIT: "its scratch space",
}

func (n Notice) eventLines() []string {
	verdict := n.Record.Verdict
	release := fmt.Sprintf("The job is held. When the cause is mended, \"qrls %s\" lets it try again.", n.jobID())
	switch {
	case n.Event == Began:
		return []string{"Begun execution"}
	case n.Event == Suspended || n.Event == Resumed:
		return []string{"Execution " + strings.ToLower(headlines[n.Event])}
	case n.Event == Undelivered:
		return append([]string{"Post job file processing error; job " + n.jobID() + " on host " + n.Record.Host}, n.undelivered()...)
	case n.Event == InError && verdict.GetStep() == pb.Step_STEP_STAGE_IN:
		return []string{"File stage in failed, see below.", verdict.Detail, release}
	case n.Event == InError:
		return []string{"Job cannot be executed", verdict.GetDetail(), release}
	case n.Event == Requeued:
		return []string{"Job requeued, to start again from the top", verdict.GetDetail()}
	}
	return append(n.cause(), n.outcome()...)
}

func (n Notice) cause() []string {
	verdict := n.Record.Verdict
	switch cause := verdict.GetCause(); {
	case cause == pb.Cause_CAUSE_EXITED:
		return []string{terminated}
	case cause == pb.Cause_CAUSE_DELETED && verdict.Requester != "":
		lines := []string{"job deleted", "Job deleted at request of " + verdict.Requester}
		if _, remark, given := strings.Cut(verdict.Detail, verdict.Requester+": "); given {
			lines = append(lines, remark)
		}
		return lines
	case cause == pb.Cause_CAUSE_DEPENDENCY_FAILED:
		return []string{aborted, fmt.Sprintf("Job deleted as result of dependency on job %d.%s", verdict.Dependency.GetJob(), n.Server), verdict.Detail}
	case limitNames[cause] != "":
		return []string{aborted, "Job exceeded " + limitNames[cause] + " limit. Job was aborted", verdict.Detail}
	}
	return []string{aborted, verdict.GetDetail()}
}

func (n Notice) outcome() (lines []string) {
	if status, has := exitstatus.Of(n.Record); has && n.Record.Unstarted == nil {
		lines = append(lines, fmt.Sprint("Exit_status=", status))
		for _, used := range jobattr.Used(jobattr.Usage(n.Record), jobattr.Walltime(n.Record)) {
			lines = append(lines, used.String())
		}
	}
	return lines
}
