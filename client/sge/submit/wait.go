package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"gridiron/client/cli"
	"gridiron/client/session"
	"gridiron/policy/explain"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// What qsub, qrsh, qlogin and qsh say of a job, from its submit to its end.

// Context lets a hang-up end qsub -sync y at once, so that its job goes on.
func (q *Qsub) Context() context.Context {
	if q.command == options.Qsub {
		return session.UntilSignal(syscall.SIGINT, syscall.SIGTERM)
	}
	return session.Context()
}

// Rejected words why a request did not become a job, and names the line that asked for what was refused.
func (q *Qsub) Rejected(err error) error {
	lines, status := RefusalLines(err, q.request.OnlyChecks()), exitFailure
	lines[0] = q.request.blame(err.Error()).Blame(errors.New("Unable to run job: " + lines[0])).Error()
	if IsTemporary(err) {
		status = exitTryAgain
	}
	return &exit{status, append(lines, "Exiting.")}
}

// Submitted ends the command if it was only to look.
func (q *Qsub) Submitted(response *pb.SubmitResponse) error {
	r := q.request
	r.warn(response)
	switch {
	case r.DryRun:
		return cmp.Or(q.describe.print(new(pb.JobStatus), r.Spec, r.Environment, r.Script), error(errDone))
	case r.OnlyChecks():
		fmt.Println(verified)
		return errDone
	case q.command != options.Qsub:
		return q.submittedSession(response)
	}
	announce(response.Job, r.Spec, r.Terse)
	if r.Immediate && !r.Terse {
		fmt.Fprint(os.Stderr, "Waiting for immediate job to be scheduled.\n\n")
	}
	switch {
	case response.Dropped:
		return fail(exitFailure, "Your qsub request could not be scheduled; try again later.")
	case r.Immediate && !r.Terse:
		cli.Say(os.Stderr, "Your immediate job %d has been successfully scheduled.", response.Job)
	}
	return nil
}

func (q *Qsub) verbose() bool { return q.request.Verbose || q.command != options.Qrsh }

func (q *Qsub) submittedSession(response *pb.SubmitResponse) error {
	if q.verbose() {
		announce(response.Job, q.request.Spec, false)
		cli.Say(os.Stderr, "waiting for interactive job to be scheduled ...")
	}
	if response.Dropped {
		return fail(exitFailure, `Your "%s" request could not be scheduled, try again later.`, q.command)
	}
	return nil
}

// Started deletes a job that will not be attached to.
func (q *Qsub) Started(job session.Job, host string, err error) error {
	switch _, blocked := errors.AsType[*session.BlockedError](err); {
	case errors.Is(err, session.ErrInterrupted):
		return interrupted(job)
	case blocked && q.command == options.Qsub:
		return fail(exitFailure, "Job %d did not start: %v", job.ID, err)
	case q.command == options.Qsub:
		if err == nil && !q.request.Terse {
			cli.Say(os.Stdout, "Job %d has started.", job.ID)
		}
	case blocked:
		return abandon(job, "Your interactive job %d did not start: %v", job.ID, err)
	case err == nil && q.verbose():
		cli.Say(os.Stderr, "Your interactive job %d has been successfully scheduled.", job.ID)
		if q.command != options.Qsh {
			cli.Say(os.Stderr, "Establishing builtin session to host %s ...", host)
		}
	}
	return err
}

// Detached exits as the job's command did.
func (*Qsub) Detached(job session.Job, o session.Outcome) error {
	switch {
	case o.HungUp:
		return errReported
	case o.Err != nil && o.Aborted != nil:
		return abandon(job, "Your interactive job %d failed: %s", job.ID, explain.Describe(o.Aborted))
	case o.Err != nil:
		return abandon(job, "Cannot reach your interactive job %d: %v", job.ID, o.Err)
	case o.Aborted != nil && o.Aborted.Cause != pb.Cause_CAUSE_STEP_FAILED: // the node has reported a failed step on the stream
		return fail(max(o.Status, exitFailure), "Your interactive job %d was ended: %s", job.ID, explain.Describe(o.Aborted))
	}
	return &exit{status: o.Status}
}

// Ended reports each task as it ends, and exits as the first that failed.
func (*Qsub) Ended(job session.Job, records iter.Seq2[*pb.AccountingRecord, error]) error {
	result := &exit{}
	for record, err := range records {
		switch _, blocked := errors.AsType[*session.BlockedError](err); {
		case errors.Is(err, session.ErrInterrupted):
			return interrupted(job)
		case blocked:
			return &exit{exitFailure, []string{
				fmt.Sprintf("Job %d is in the error state: %v", job.ID, err),
				fmt.Sprintf("It stays queued: mend the cause and run qmod -cj %d, or delete it.", job.ID),
			}}
		case err != nil:
			return err
		}
		result.status = cmp.Or(result.status, reportEnd(record))
	}
	return result
}

// Exit prints how the command failed, and gives its exit status.
func (q *Qsub) Exit(err error) int { return finish(q.command, err) }

func interrupted(job session.Job) error {
	return abandon(job, "Interrupted! Job %d is being deleted.", job.ID)
}

// abandon gives the reason first, since deleting the job may have to wait for the cluster.
func abandon(job session.Job, format string, args ...any) error {
	cli.Say(os.Stderr, format, args...)
	return cmp.Or(job.Delete(), error(errReported))
}

func reportEnd(record *pb.AccountingRecord) (status int) {
	label, verdict := fmt.Sprint(record.Job), record.Verdict
	switch {
	case !record.Array:
	case len(record.Unstarted) > 0:
		label += "." + options.FormatTasks(record.Unstarted)
	default:
		label += fmt.Sprint(".", record.Task)
	}
	ownEnd := verdict.GetCause() == pb.Cause_CAUSE_EXITED
	status = exitFailure
	switch {
	case len(record.Unstarted) > 0:
		cli.Say(os.Stderr, "Unable to run job %s", label)
	case verdict.GetSignal() > 0:
		cli.Say(os.Stderr, "Job %s exited because of signal %s", label, unix.SignalName(syscall.Signal(verdict.Signal)))
	case verdict.GetExitStatus() > 0:
		status = int(verdict.ExitStatus)
		cli.Say(os.Stderr, "Job %s exited with exit code %d.", label, status)
	case ownEnd:
		status = 0
		cli.Say(os.Stdout, "Job %s exited with exit code 0.", label)
	}
	if !ownEnd {
		cli.Say(os.Stderr, "Reason for job %s: %s", label, explain.Describe(verdict))
	}
	return status
}
