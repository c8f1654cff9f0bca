package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"gridiron/client/session"
	"gridiron/client/torque/pbs"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// What qsub says of a job, from its submit to its end.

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
	remark("qsub", append(r.Warnings, response.Warnings...))
	q.id = pbs.ID{Job: id.Job(response.Job), Array: len(r.Spec.Tasks) > 0, Server: response.Head}
	if r.interactive {
		fmt.Printf("qsub: waiting for job %v to start\n", q.id)
	} else if !r.quiet {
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
func (*Qsub) Exit(err error) int {
	if err == nil {
		return 0 // without making the usage text
	}
	return complain("qsub", qsub.usage(), err, func(known *pbs.Error) string { return fmt.Sprintf("submit error (%v)", known) })
}
