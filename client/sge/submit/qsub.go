// Package submit holds the Grid Engine commands that make and change jobs:
// qsub, qrsh, qlogin, qalter and qresub.
package submit

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/session"
	"gridiron/client/sge/options"
	"gridiron/client/submission"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	syntax "gridiron/policy/options"
	"gridiron/proto/pb"
)

func (d Dialect) qsub(args []string, other submission.Dialect) error {
	line, words, err := commandLine(options.Qsub, args)
	if err != nil {
		return err
	}
	j, err := gather(options.Qsub, line, words, readScript, other)
	if err != nil {
		return err
	}
	j.describeBatch()
	ctx := context.Background()
	if j.Sync {
		ctx = session.UntilSignal(syscall.SIGINT, syscall.SIGTERM)
	}
	queued, err := d.submit(ctx, j)
	if err != nil {
		return err
	}
	announce(queued.Job, j.Spec, j.Terse)
	if j.Immediate && !j.Terse {
		fmt.Fprint(os.Stderr, "Waiting for immediate job to be scheduled.\n\n")
	}
	switch {
	case queued.Dropped:
		return fail(exitFailure, "Your qsub request could not be scheduled; try again later.")
	case j.Immediate && !j.Terse:
		cli.Say(os.Stderr, "Your immediate job %d has been successfully scheduled.", queued.Job)
	}
	if j.Sync {
		return queued.await(ctx)
	}
	return nil
}

func (j *job) describeBatch() {
	j.Spec.Files.Terminal = j.Terminal != nil && *j.Terminal
	j.Spec.ExitStatusSteers = j.Spec.QueueRequest == nil
}

func commandLine(command options.Command, args []string) (options.Source, []string, error) {
	line, rest, err := options.CommandLine(command, args)
	if line.Has("-help") {
		fmt.Print(options.Usage(command))
		return nil, nil, errDone
	}
	return line, rest, usage(command, err)
}

// queuedJob is a job that the cluster has taken.
type queuedJob struct {
	*pb.SubmitResponse
	cluster session.Cluster
}

// submit gives errDone if it was only to look.
func (d Dialect) submit(ctx context.Context, j *job) (_ *queuedJob, err error) {
	var cluster session.Cluster
	if j.Sync || j.Verify || j.Spec.Session != nil {
		if cluster, err = d.Dial(); err != nil {
			return nil, rejected(j.Request, err)
		}
	}
	request, err := j.request()
	if err == nil {
		err = j.consultVerifiers(request)
	}
	if err != nil {
		return nil, rejected(j.Request, err)
	}
	if j.Verify {
		warn(j.Request, new(pb.SubmitResponse))
		return nil, cmp.Or(d.verify(new(pb.JobStatus), request.Spec, request.Environment, request.Script), error(errDone))
	}
	patience, err := reach.Timeout()
	if err != nil {
		return nil, rejected(j.Request, err)
	}
	response, err := reach.Submit(ctx, request, patience)
	if err != nil {
		return nil, rejected(j.Request, err)
	}
	warn(j.Request, response)
	if onlyChecks(j.Check) {
		fmt.Println(verified)
		return nil, errDone
	}
	return &queuedJob{response, cluster}, nil
}

// abandon deletes the job, and ends the command with the reason.
func (q *queuedJob) abandon(format string, args ...any) error {
	cli.Say(os.Stderr, format, args...)
	return cmp.Or(session.Abandon(q.cluster, id.Job(q.Job)), error(errReported))
}

// await reports each task as it ends, and exits as the first that failed.
func (q *queuedJob) await(ctx context.Context) error {
	result := &exit{}
	for news, err := range q.cluster.Watch(ctx, id.Job(q.Job)) {
		if ctx.Err() != nil {
			return q.abandon("Interrupted! Job %d is being deleted.", q.Job)
		} else if err != nil {
			return err
		}
		for _, ending := range news.Records {
			if !explain.Final(ending) {
				continue
			}
			if status := reportEnding(ending); result.status == 0 {
				result.status = status
			}
		}
		if news.Stuck != nil {
			return &exit{exitFailure, []string{
				fmt.Sprintf("Job %d is in the error state: %s", q.Job, explain.Describe(news.Stuck.Verdict)),
				fmt.Sprintf("It stays queued: mend the cause and run qmod -cj %d, or delete it.", q.Job),
			}}
		}
	}
	return result
}

func reportEnding(ending *pb.AccountingRecord) (status int) {
	label, verdict := fmt.Sprint(ending.Job), ending.Verdict
	switch {
	case !ending.Array:
	case len(ending.Unstarted) > 0:
		label += "." + syntax.FormatTasks(ending.Unstarted)
	default:
		label += fmt.Sprint(".", ending.Task)
	}
	ownEnd := verdict.GetCause() == pb.Cause_CAUSE_EXITED
	status = exitFailure
	switch {
	case len(ending.Unstarted) > 0:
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
