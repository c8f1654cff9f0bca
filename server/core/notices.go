package core

import (
	"cmp"
	"slices"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/server/mail"
	"gridiron/server/state"
)

// intervened reports whether the cluster, or somebody other than its owner, has ended a task.
func intervened(job *state.Job, verdict *pb.Verdict) bool {
	requester, _ := pattern.SplitUser(verdict.Requester)
	return verdict.Cause != pb.Cause_CAUSE_EXITED && verdict.Cause != pb.Cause_CAUSE_HANGUP && requester != job.Owner.Name
}

func (c *Core) mailEnding(job *state.Job, ending *pb.AccountingRecord) {
	wanted, verdict := job.Spec().Mail, ending.Verdict
	aborted := verdict.Cause != pb.Cause_CAUSE_EXITED || verdict.Signal != 0
	told := wanted.GetOnIntervention() && intervened(job, verdict)
	// Whoever asks to hear of interventions does not count their own qdel, or a signal, as an abort.
	onAbort := wanted.GetOnAbort() && !wanted.GetOnIntervention()
	switch {
	case verdict.Unacknowledged: // its owner never had the job's number
	case ending.Unstarted != nil && told:
		c.mail(job, mail.Aborted, ending)
	case ending.Unstarted != nil:
	case ending.Disposition == pb.Disposition_DISPOSITION_PARKED && (onAbort || told):
		c.mail(job, mail.InError, ending)
	case ending.Disposition == pb.Disposition_DISPOSITION_REQUEUED && (onAbort || told && !neverBegan(ending)):
		c.mail(job, mail.Requeued, ending)
	case ending.Disposition != pb.Disposition_DISPOSITION_DONE:
	case told || aborted && (onAbort || wanted.GetOnEnd()):
		c.mail(job, mail.Aborted, ending)
	case wanted.GetOnEnd() || wanted.GetOnFailure() && !state.Succeeded(verdict):
		c.mail(job, mail.Ended, ending)
	}
	if !wanted.GetNever() && slices.ContainsFunc(ending.Outputs, func(output *pb.Output) bool { return output.Problem != "" }) {
		c.mail(job, mail.Undelivered, ending)
	}
}

func neverBegan(ending *pb.AccountingRecord) bool { return ending.Started == nil }

func (c *Core) mail(job *state.Job, event mail.Event, ending *pb.AccountingRecord) {
	c.mailOwner(job.Owner, job.Host, job.Spec(), event, ending)
}

// mailOwner also serves a job that is forgotten, whose spec is nil.
func (c *Core) mailOwner(owner *pb.User, submitHost string, spec *pb.JobSpec, event mail.Event, ending *pb.AccountingRecord) {
	server, recipients := &c.Site().Server, spec.GetMail().GetRecipients()
	if server.MailDomain == "never" {
		return
	}
	if len(recipients) == 0 {
		recipients = []string{pattern.MailAddress(owner.Name, cmp.Or(server.MailDomain, submitHost))}
	}
	c.out.Mail = append(c.out.Mail, mail.Notice{
		Event: event, Mailer: c.Site().Settings.Mailer, From: server.MailFrom, Recipients: recipients, Record: ending, Spec: spec, Server: c.ClusterName(),
	})
}
