package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// describeSession makes the job an interactive one: a login shell, or with -x the operands as a command.
func (r *request) describeSession(operands []string) error {
	spec := r.Spec
	spec.Session, spec.Rerunnable, spec.Command.Kind = &pb.Session{}, new(false), pb.Command_KIND_LOGIN
	if term.IsTerminal(syscall.Stdin) {
		spec.Session.Terminal = session.WindowSize()
	}
	if !r.execute {
		return nil
	}
	if len(operands) == 0 || operands[0] == "" {
		return misuse{errors.New("-x needs a command")}
	}
	// The job starts at home, where a file of this folder would not be found.
	program := operands[0]
	if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || strings.Contains(program, "/")) {
		if program[0] != '/' {
			program = r.origin + "/" + program
		}
		program = "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	}
	spec.Command.Kind, spec.Command.Path = pb.Command_KIND_SHELL_LINE, []byte(program)
	spec.Command.Arguments = append(submission.Words(operands[1:]), spec.Command.Arguments...)
	return nil
}

// queuedJob is a job that the cluster has taken.
type queuedJob struct {
	id      pbs.ID
	cluster session.Cluster
}

// abandon deletes the job, and ends the command with what became of it.
func (q queuedJob) abandon(what string) error {
	return cmp.Or(session.Abandon(q.cluster, q.id.Job), error(exit{exitFailure, fmt.Sprintf("job %v %s", q.id, what)}))
}

// interact succeeds whatever the shell returns, as Torque does.
func (q queuedJob) interact(ctx context.Context, terminal bool) error {
	fmt.Printf("qsub: waiting for job %v to start\n", q.id)
	if err := q.awaitStart(ctx); err != nil {
		return err
	}
	fmt.Printf("qsub: job %v ready\n\n", q.id)
	_, err := session.Attach(ctx, q.cluster, &pb.Target{Job: uint64(q.id.Job), Task: 1}, terminal, false)
	// To leave is to hang up, which ends the job.
	if err != nil && (ctx.Err() != nil || errors.Is(err, syscall.EPIPE)) {
		return exit{status: exitFailure}
	}
	verdict := session.AwaitVerdict(ctx, q.cluster, q.id.Job)
	cut := verdict != nil && verdict.Cause != pb.Cause_CAUSE_EXITED
	if err != nil && !cut {
		return q.abandon(fmt.Sprint("cannot be reached: ", err))
	}
	fmt.Printf("\nqsub: job %v completed\n", q.id)
	if cut {
		return exit{exitFailure, fmt.Sprintf("job %v was ended: %s", q.id, explain.Describe(verdict))}
	}
	return nil
}

func (q queuedJob) awaitStart(ctx context.Context) error {
	for news, err := range q.cluster.Watch(ctx, q.id.Job) {
		switch verdict := session.LastWord(news); {
		case ctx.Err() != nil:
			return q.abandon("is being deleted")
		case err != nil:
			return err
		case verdict != nil:
			return q.abandon("did not start: " + explain.Describe(verdict))
		case news.Host != "":
			return nil
		}
	}
	return exit{exitFailure, fmt.Sprintf("job %v apparently deleted", q.id)}
}

// exitDeleted is PBS Pro's status for a job that block=true waited for in vain.
const exitDeleted = 3

// block waits for the job's end, and exits as the first member that failed.
func (q queuedJob) block(ctx context.Context) error {
	var result exit
	for news, err := range q.cluster.Watch(ctx, q.id.Job) {
		switch {
		case ctx.Err() != nil:
			return exit{exitUsage, fmt.Sprintf("wait for job %v interrupted; the job goes on", q.id)}
		case err != nil:
			return err
		case news.Stuck != nil:
			return exit{exitFailure, fmt.Sprintf("job %v cannot start: %s", q.id, explain.Describe(news.Stuck.Verdict))}
		}
		for _, ending := range news.Records {
			switch verdict := ending.Verdict; {
			case !explain.Final(ending) || result.status != 0:
			case verdict.GetCause() == pb.Cause_CAUSE_EXITED:
				result.status = int(verdict.ExitStatus)
			default:
				result = exit{cmp.Or(int(verdict.GetExitStatus()), exitDeleted), fmt.Sprintf("job %v was ended: %s", q.id, explain.Describe(verdict))}
			}
		}
	}
	return result
}
