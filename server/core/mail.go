package core

import (
	"cmp"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/server/mail"
	"gridiron/server/state"
)

// mailer decides which mail is owed. Package mail words and sends it.
type mailer struct{ *Journal }

func (m mailer) recorded(record *pb.Record, effects state.Effects) {
	switch decision := record.Decision.(type) {
	case *pb.Record_RunEnded, *pb.Record_TasksDeleted:
		m.ended(effects.Job, effects.Accounting[0])
	case *pb.Record_SuspensionChanged:
		event := mail.Resumed
		if decision.SuspensionChanged.Suspended {
			event = mail.Suspended
		}
		if effects.Job.Spec().Mail.GetOnSuspend() {
			m.send(effects.Job, event, m.State.Describe(m.State.Runs[id.Run(decision.SuspensionChanged.Run)]))
		}
	}
}

// intervened reports whether the cluster, or somebody other than its owner, has ended a task.
func intervened(job *state.Job, verdict *pb.Verdict) bool {
	requester, _ := pattern.SplitUser(verdict.Requester)
	return verdict.Cause != pb.Cause_CAUSE_EXITED && verdict.Cause != pb.Cause_CAUSE_HANGUP && requester != job.Owner.Name
}

func (m mailer) ended(job *state.Job, record *pb.AccountingRecord) {
	wanted, verdict := job.Spec().Mail, record.Verdict
	aborted := verdict.Cause != pb.Cause_CAUSE_EXITED || verdict.Signal != 0
	intervention := wanted.GetOnIntervention() && intervened(job, verdict)
	// Whoever asks to hear of interventions does not count their own qdel, or a signal, as an abort.
	onAbort := wanted.GetOnAbort() && !wanted.GetOnIntervention()
	switch {
	case verdict.Unacknowledged: // its owner never had the job's number
	case record.Unstarted != nil && intervention:
		m.send(job, mail.Aborted, record)
	case record.Unstarted != nil:
	case record.Disposition == pb.Disposition_DISPOSITION_PARKED && (onAbort || intervention):
		m.send(job, mail.InError, record)
	case record.Disposition == pb.Disposition_DISPOSITION_REQUEUED && (onAbort || intervention && record.Started != nil):
		m.send(job, mail.Requeued, record)
	case record.Disposition != pb.Disposition_DISPOSITION_DONE:
	case intervention || aborted && (onAbort || wanted.GetOnEnd()):
		m.send(job, mail.Aborted, record)
	case wanted.GetOnEnd() || wanted.GetOnFailure() && !explain.Succeeded(verdict):
		m.send(job, mail.Ended, record)
	}
	if !wanted.GetNever() && slices.ContainsFunc(record.Outputs, func(output *pb.Output) bool { return output.Problem != "" }) {
		m.send(job, mail.Undelivered, record)
	}
}

// lostFiles tells of files that were to be tried again, and that their host no longer has.
func (m mailer) lostFiles(delivery *pb.Delivery, outputs []*pb.Output) {
	record := &pb.AccountingRecord{Job: delivery.Job, Task: delivery.Task, Owner: delivery.Owner.Name, Host: delivery.Source, Outputs: outputs}
	switch job := m.State.Known(id.Job(delivery.Job)); {
	case job == nil:
		m.sendTo(delivery.Owner, outputs[0].Host, nil, mail.Undelivered, record)
	case !job.Spec().Mail.GetNever():
		record.Name, record.Array, record.SubmitHost = job.Name, job.Array(), job.Host
		m.send(job, mail.Undelivered, record)
	}
}

func (m mailer) send(job *state.Job, event mail.Event, record *pb.AccountingRecord) {
	m.sendTo(job.Owner, job.Host, job.Spec(), event, record)
}

// sendTo also serves a job that is forgotten, whose spec is nil.
func (m mailer) sendTo(owner *pb.User, submitHost string, spec *pb.JobSpec, event mail.Event, record *pb.AccountingRecord) {
	server, recipients := &m.config().Server, spec.GetMail().GetRecipients()
	if server.MailDomain == "never" {
		return
	}
	if len(recipients) == 0 {
		recipients = []string{pattern.MailAddress(owner.Name, cmp.Or(server.MailDomain, submitHost))}
	}
	m.out.Mail = append(m.out.Mail, mail.Notice{
		Event: event, Mailer: m.config().Settings.Mailer, Tag: m.config().Settings.MailTag, From: server.MailFrom, Recipients: recipients, Record: record, Spec: spec, Server: m.State.ClusterName(),
	})
}

// administratorMail tells administrator_mail of the runs that failed for another reason than their own program.
type administratorMail struct {
	*Journal
	// told keeps an array from sending a mail for each of its tasks.
	told map[id.Job][]failureKind
}

// failureKind has a host only for a failed hook, which closes a queue there.
type failureKind struct {
	cause pb.Cause
	step  pb.Step
	host  string
}

func newAdministratorMail(j *Journal) *administratorMail {
	a := &administratorMail{j, map[id.Job][]failureKind{}}
	j.onJob = append(j.onJob, func(number id.Job) {
		if len(a.told) > 0 && j.State.Job(number) == nil {
			delete(a.told, number)
		}
	})
	return a
}

func (a *administratorMail) recorded(decided *pb.Record, effects state.Effects) {
	settings := &a.config().Settings
	if settings.Administrators == nil || decided.GetRunEnded() == nil || !concernsAdministrator(effects.Accounting[0]) {
		return
	}
	record, job := effects.Accounting[0], effects.Job.ID
	kind := failureKind{record.Verdict.Cause, record.Verdict.Step, when(hookFailed(record.Verdict), record.Host)}
	if slices.Contains(a.told[job], kind) {
		return
	}
	a.told[job] = append(a.told[job], kind)
	a.out.Mail = append(a.out.Mail, mail.Notice{
		Event: mail.Failed, Mailer: settings.Mailer, Tag: settings.MailTag, From: a.config().Server.MailFrom, Recipients: settings.Administrators, Record: record,
		ClosedQueue: hookFailed(record.Verdict) && a.State.Cluster.Queues[config.InstanceName{Queue: record.Queue, Host: record.Host}].GetError() != "",
	})
}

func concernsAdministrator(record *pb.AccountingRecord) bool {
	switch verdict := record.Verdict; verdict.Cause {
	case pb.Cause_CAUSE_STEP_FAILED:
		return verdict.HookStatus != statusRequeue
	case pb.Cause_CAUSE_HOST_LOST, pb.Cause_CAUSE_SPOOL_FAILED:
		return true
	}
	return record.Disposition == pb.Disposition_DISPOSITION_PARKED
}
