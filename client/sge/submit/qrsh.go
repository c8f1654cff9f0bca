package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/term"

	"gridiron/client/cli"
	"gridiron/client/session"
	"gridiron/client/sge/options"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Qrsh runs a command or a shell as a job, or with -inherit inside one, joined to our streams.
func (d Dialect) Qrsh(args []string) int {
	if line, _, _ := options.CommandLine(options.Qrsh, args); line.Has("-inherit") {
		return finish(options.Inherit, d.inherit(args))
	}
	return finish(options.Qrsh, d.interactive(options.Qrsh, args))
}

// Qlogin opens a login shell as a job.
func (d Dialect) Qlogin(args []string) int {
	return finish(options.Qlogin, d.interactive(options.Qlogin, args))
}

func (d Dialect) interactive(command options.Command, args []string) error {
	line, words, err := commandLine(command, args)
	if err != nil {
		return err
	}
	if command == options.Qlogin && len(words) > 0 {
		return usage(command, fmt.Errorf("%q is not an option: qrsh runs a command", words[0]))
	}
	j, err := gather(command, line, words, readScript, nil)
	if err != nil {
		return err
	}
	terminal := j.Spec.Command.Kind == pb.Command_KIND_LOGIN && term.IsTerminal(syscall.Stdin)
	if j.Terminal != nil {
		terminal = *j.Terminal
	}
	j.Spec.Session, j.Spec.Rerunnable = &pb.Session{}, new(false)
	if terminal {
		j.Spec.Session.Terminal = session.WindowSize()
	}

	ctx := session.Context()
	queued, err := d.submit(ctx, j)
	if err != nil {
		return err
	}
	verbose := j.Verbose || command == options.Qlogin
	if verbose {
		announce(queued.Job, j.Spec, false)
		cli.Say(os.Stderr, "waiting for interactive job to be scheduled ...")
	}
	if queued.Dropped {
		return fail(exitFailure, `Your "%s" request could not be scheduled, try again later.`, command)
	}
	host, err := queued.awaitHost(ctx)
	if err != nil {
		return err
	}
	if verbose {
		cli.Say(os.Stderr, "Your interactive job %d has been successfully scheduled.", queued.Job)
		cli.Say(os.Stderr, "Establishing builtin session to host %s ...", host)
	}
	return queued.join(ctx, terminal, j.NoInput)
}

func (q *queuedJob) awaitHost(ctx context.Context) (string, error) {
	for news, err := range q.cluster.Watch(ctx, id.Job(q.Job)) {
		switch verdict := session.LastWord(news); {
		case ctx.Err() != nil:
			return "", q.abandon("Interrupted! Job %d is being deleted.", q.Job)
		case err != nil:
			return "", err
		case verdict != nil:
			return "", q.abandon("Your interactive job %d did not start: %s", q.Job, explain.Describe(verdict))
		case news.Host != "":
			return news.Host, nil
		}
	}
	return "", fmt.Errorf("job %d left before it started", q.Job)
}

func (q *queuedJob) join(ctx context.Context, terminal, noInput bool) error {
	status, err := session.Attach(ctx, q.cluster, &pb.Target{Job: q.Job, Task: 1}, terminal, noInput)
	// To leave is to hang up, which ends the job.
	if err != nil && (ctx.Err() != nil || errors.Is(err, syscall.EPIPE)) {
		return errReported
	}
	// Waiting also means that the slots are free for the user's next qrsh.
	verdict := session.AwaitVerdict(ctx, q.cluster, id.Job(q.Job))
	cut := verdict != nil && verdict.Cause != pb.Cause_CAUSE_EXITED
	switch {
	case err != nil && cut:
		return q.abandon("Your interactive job %d failed: %s", q.Job, explain.Describe(verdict))
	case err != nil:
		return q.abandon("Cannot reach your interactive job %d: %v", q.Job, err)
	case cut && verdict.Cause != pb.Cause_CAUSE_STEP_FAILED: // the node has told of that on the stream
		return fail(max(status, exitFailure), "Your interactive job %d was ended: %s", q.Job, explain.Describe(verdict))
	}
	return &exit{status: status}
}
