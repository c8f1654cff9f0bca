package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// The exit statuses that do not come from one of the server's errors.
const (
	exitFailure  = 1
	exitUsage    = 2
	exitNoFolder = 3
)

// exit ends a command with a status and, unless it is empty, a message.
type exit struct {
	status  int
	message string
}

func (e exit) Error() string { return e.message }

// misuse is a mistake in the options.
type misuse struct{ error }

func (m misuse) Unwrap() error { return m.error }

// complain prints how a command failed, and gives its exit status. frame gives the command's words around one of Torque's errors.
func complain(name, usage string, err error, frame func(*pbs.Error) string) int {
	if submission.Succeeded(err) {
		return 0
	}
	result, own := errors.AsType[exit](err)
	mistake, placed := errors.AsType[*script.Mistake](err)
	_, misused := errors.AsType[misuse](err)
	if placed {
		err = mistake.Cause
	}
	if misused {
		result = exit{exitUsage, err.Error()}
	} else if !own {
		known := pbs.Explain(err)
		result = exit{known.Status, frame(known)}
	}
	if placed {
		cli.Say(os.Stderr, "%s: %v", name, mistake.Blame(result))
	} else if result.message != "" {
		cli.Say(os.Stderr, "%s: %v", name, result)
	}
	if misused && !placed {
		fmt.Fprintln(os.Stderr, pbs.Hint(name, usage))
	}
	return result.status
}

func remark(name string, warnings []string) {
	for _, warning := range warnings {
		cli.Say(os.Stderr, "%s: warning: %s", name, warning)
	}
}

// CheckServer refuses what is meant for another cluster. A name may have a port.
func CheckServer(cluster session.Cluster, name string) error {
	if name == "" {
		return nil
	}
	status, err := cluster.Status(context.Background(), &pb.StatusRequest{})
	if host, _, _ := strings.Cut(name, ":"); err == nil && !pbs.IsServer(host, status.Head) {
		return pbs.NoServer.With(fmt.Sprintf("this cluster's server is %s, not %.100s", status.Head, name))
	}
	return err
}

// Context ends at any signal that would end qsub.
func (*Qsub) Context() context.Context { return session.Context() }

// Rejected adds the line that asked for what the cluster has refused.
func (q *Qsub) Rejected(err error) error {
	if refusal := wire.RefusalOf(err); refusal != nil {
		return q.request.places[refusal.Subject].Blame(err)
	}
	return err
}

// Submitted prints the warnings and the job's id.
func (q *Qsub) Submitted(response *pb.SubmitResponse) error {
	r := q.request
	if response.Never != nil {
		r.Warn("no host could run the job: %s", pbs.Reasons(response.Never))
	}
	remark(q.command().String(), append(r.Warnings, response.Warnings...))
	q.id = pbs.ID{Job: id.Job(response.Job), Array: len(r.Spec.Tasks) > 0, Server: response.Head}
	switch {
	case r.interactive:
		fmt.Printf("qsub: waiting for job %v to start\n", q.id)
	case r.quiet:
	case q.Moab: // some of Moab's tools read an integer and nothing else
		fmt.Println(response.Job)
	default:
		fmt.Println(q.id)
	}
	return nil
}

// Started deletes a job that will not be attached to.
func (q *Qsub) Started(job session.Job, _ string, err error) error {
	switch _, blocked := errors.AsType[*session.BlockedError](err); {
	case errors.Is(err, session.ErrInterrupted):
		return cmp.Or(job.Delete(), q.fail(exitFailure, "is being deleted"))
	case blocked:
		return cmp.Or(job.Delete(), q.fail(exitFailure, "did not start: "+err.Error()))
	case errors.Is(err, session.ErrVanished):
		return q.fail(exitFailure, "apparently deleted")
	case err == nil:
		fmt.Printf("qsub: job %v ready\n\n", q.id)
	}
	return err
}

// Detached succeeds whatever the shell returns, as Torque does.
func (q *Qsub) Detached(job session.Job, o session.Outcome) error {
	if o.HungUp {
		return exit{status: exitFailure}
	}
	if o.Err != nil && o.Aborted == nil {
		return cmp.Or(job.Delete(), q.fail(exitFailure, "cannot be reached: "+o.Err.Error()))
	}
	fmt.Printf("\nqsub: job %v completed\n", q.id)
	if o.Aborted != nil {
		return q.fail(exitFailure, "was ended: "+explain.Describe(o.Aborted))
	}
	return nil
}

// exitDeleted is PBS Pro's status for a job that block=true waited for in vain.
const exitDeleted = 3

// Ended exits as the first member that failed.
func (q *Qsub) Ended(_ session.Job, records iter.Seq2[*pb.AccountingRecord, error]) (failure error) {
	for record, err := range records {
		_, blocked := errors.AsType[*session.BlockedError](err)
		switch verdict := record.GetVerdict(); {
		case errors.Is(err, session.ErrInterrupted):
			return exit{exitUsage, fmt.Sprintf("wait for job %v interrupted; the job goes on", q.id)}
		case blocked:
			return q.fail(exitFailure, "cannot start: "+err.Error())
		case err != nil:
			return err
		case failure != nil:
		case verdict.GetCause() != pb.Cause_CAUSE_EXITED:
			failure = q.fail(cmp.Or(int(verdict.GetExitStatus()), exitDeleted), "was ended: "+explain.Describe(verdict))
		case verdict.ExitStatus != 0:
			failure = exit{status: int(verdict.ExitStatus)}
		}
	}
	return failure
}

// fail ends the command with what became of the job.
func (q *Qsub) fail(status int, what string) error {
	return exit{status, fmt.Sprintf("job %v %s", q.id, what)}
}

// Exit prints how the command failed, and gives its exit status.
func (q *Qsub) Exit(err error) int {
	if err == nil {
		return 0 // without making the usage text
	}
	return complain(q.command().String(), q.command().usage(), err, func(known *pbs.Error) string {
		if known.Code == pbs.Outage {
			return known.Error()
		}
		return fmt.Sprintf("submit error (%v)", known)
	})
}
