package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/failure"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// ErrUnknownKind is what a record or a row of a later release comes to.
var ErrUnknownKind = errors.New("it has entries that this release does not know")

// Apply makes the change that a record tells of. An error means that the
// record does not belong to this State, which must then be thrown away.
func (s *State) Apply(record *pb.Record) (Effects, error) {
	s.effects = Effects{}
	queueBefore := s.queueBefore(record)
	err := s.apply(record)
	if job := s.effects.Job; err == nil && job != nil && job.Logged {
		s.log(job, record, queueBefore)
	}
	return s.effects, err
}

func (s *State) apply(record *pb.Record) error {
	switch d := record.Decision.(type) {
	case *pb.Record_Submitted:
		return s.submitted(d.Submitted, record.Time)
	case *pb.Record_Altered:
		return s.onJob(d.Altered.Job, nil, func(job *Job, _ taskset.Set) { s.altered(job, d.Altered.Definition) })
	case *pb.Record_HoldsChanged:
		return s.onJob(d.HoldsChanged.Job, d.HoldsChanged.Tasks, func(job *Job, tasks taskset.Set) {
			job.hold(tasks, d.HoldsChanged.Holds, d.HoldsChanged.Held)
		})
	case *pb.Record_ErrorsCleared:
		return s.onJob(d.ErrorsCleared.Job, d.ErrorsCleared.Tasks, (*Job).clearErrors)
	case *pb.Record_TasksDeleted:
		return s.onJob(d.TasksDeleted.Job, d.TasksDeleted.Tasks, func(job *Job, tasks taskset.Set) {
			s.tasksDeleted(job, tasks, d.TasksDeleted.Verdict, record.Time)
		})
	case *pb.Record_Started:
		return s.onJob(d.Started.Job, nil, func(job *Job, _ taskset.Set) { s.started(job, d.Started) })
	case *pb.Record_SuspensionChanged:
		return s.onRun(d.SuspensionChanged.Run, func(run *Run) {
			run.Suspended, run.SuspendedByOwner = d.SuspensionChanged.Suspended, d.SuspensionChanged.ByOwner
		})
	case *pb.Record_Stopping:
		return s.onRun(d.Stopping.Run, func(run *Run) { s.stopping(run, d.Stopping.Verdict) })
	case *pb.Record_PartEnded:
		return s.onRun(d.PartEnded.Result.GetRun(), func(run *Run) { s.partEnded(run, d.PartEnded.Host, d.PartEnded.Result) })
	case *pb.Record_RunEnded:
		return s.onRun(d.RunEnded.Run, func(run *Run) { s.runEnded(run, d.RunEnded.Disposition, record.Time) })
	case *pb.Record_DependencyChanged:
		return s.onJob(d.DependencyChanged.Job, nil, func(job *Job, _ taskset.Set) { s.dependencyChanged(job, d.DependencyChanged) })
	case *pb.Record_RunTimeChanged:
		return s.onRun(d.RunTimeChanged.Run, func(run *Run) { s.runTimeChanged(run, d.RunTimeChanged.RunTime) })
	case *pb.Record_ClockChanged:
		return s.onRun(d.ClockChanged.Run, func(run *Run) { s.clockChanged(run, d.ClockChanged.Stopped, record.Time) })
	case *pb.Record_Retried:
		return s.retried(d.Retried)
	case *pb.Record_Forgotten:
		s.forget(id.Job(d.Forgotten))
	case *pb.Record_DeliveryChanged:
		s.setDelivery(d.DeliveryChanged)
	case *pb.Record_Configured:
		return s.configured(d.Configured.Changes)
	case *pb.Record_QueueChanged:
		s.setQueue(d.QueueChanged)
	case *pb.Record_HostChanged:
		s.setHost(d.HostChanged)
	case *pb.Record_HostForgotten:
		s.hostForgotten(d.HostForgotten)
	case *pb.Record_EnrolmentChanged:
		s.put(&pb.Row{Row: &pb.Row_Enrolment{Enrolment: d.EnrolmentChanged}})
	case *pb.Record_TokenIssued:
		s.tokenIssued(d.TokenIssued, record.Time)
	case *pb.Record_TokenSpent:
		s.dropToken(d.TokenSpent)
	case *pb.Record_Reserved:
		s.LastReservation = id.Reservation(d.Reserved.Reservation.GetId())
		s.put(&pb.Row{Row: &pb.Row_Reservation{Reservation: d.Reserved}})
	case *pb.Record_ReservationEnded:
		s.reservationEnded(id.Reservation(d.ReservationEnded))
	case *pb.Record_UsageCleared:
		s.usageCleared()
	case *pb.Record_Imported:
		s.skipNumbers(id.Job(d.Imported.Job))
		s.LastSequence = d.Imported.Sequence
		s.LastRun = max(s.LastRun, id.Run(d.Imported.Run))
	case *pb.Record_UsageImported:
		s.put(&pb.Row{Row: &pb.Row_Consumption{Consumption: d.UsageImported}})
	case *pb.Record_AdoptionChanged:
		s.put(&pb.Row{Row: &pb.Row_Adoption{Adoption: d.AdoptionChanged}})
	case *pb.Record_Named:
		s.put(&pb.Row{Row: &pb.Row_Name{Name: d.Named}})
	case *pb.Record_Restored:
		s.restored(d.Restored)
	default:
		return ErrUnknownKind
	}
	return nil
}

func (s *State) onJob(number uint64, ranges []*pb.Range, change func(*Job, taskset.Set)) error {
	job := s.Job(id.Job(number))
	if job == nil {
		return fmt.Errorf("a record for the unknown job %d", number)
	}
	tasks, err := job.All.Select(ranges)
	if err == nil {
		s.touch(job)
		change(job, tasks)
		s.Storage.recharge(job)
	}
	return err
}

func (s *State) onRun(number uint64, change func(*Run)) error {
	run := s.Runs[id.Run(number)]
	if run == nil {
		return fmt.Errorf("a record for the unknown run %d", number)
	}
	s.touch(run.Job)
	change(run)
	s.Storage.recharge(run.Job)
	return nil
}

func (s *State) touch(job *Job) {
	if !s.changedJobs[job.ID] {
		s.changedJobs[job.ID] = true
		s.runsToRewrite += max(len(job.Runs)-1, 0)
	}
	s.effects.Job, s.effects.Touched = job, append(s.effects.Touched, job.ID)
}

func (s *State) submitted(d *pb.Submitted, at *timestamppb.Timestamp) error {
	tasks, err := TasksOf(d.Definition.GetSpec())
	if err != nil {
		return err
	}
	job := &Job{
		ID: id.Job(d.Job), Owner: d.Owner, Host: d.Host, Submitted: at.AsTime(), Script: d.Script,
		Waiting: tasks, All: tasks, Logged: d.Logged,
	}
	if past := d.Inheritance; past != nil {
		err = job.Inherit(past)
		s.put(&pb.Row{Row: &pb.Row_Adoption{Adoption: &pb.Adoption{
			Job: d.Job, Owner: d.Owner.Name, Command: d.Definition.Spec.Command.GetPath(), Blocked: past.Blocked,
		}}})
	} else {
		s.LastJob = job.ID
		s.Receipts.expire(job.Submitted, s.changedRows)
		s.put(&pb.Row{Row: &pb.Row_Receipt{Receipt: &pb.Receipt{Job: d.Job, RequestId: d.RequestId, Time: at}}})
	}
	job.hold(tasks, d.Holds, true)
	s.interner.share(job, d.Definition)
	s.addJob(job)
	s.touch(job)
	return err
}

func (s *State) altered(job *Job, definition *pb.JobDefinition) {
	job.pinLimits()
	s.unindexDefinition(job)
	s.interner.setDefinition(job, definition)
	job.Revision++
	s.indexDefinition(job)
}

// pinLimits comes before a job's request is replaced, so that its runs go on as they began.
func (j *Job) pinLimits() {
	for _, run := range j.Runs {
		if run.Limits == nil {
			run.Limits = &pb.ResourceRequest{Resources: run.Request().Scoped()}
		}
		if spec := j.Spec(); run.Asked == nil && (j.Array() || !spec.RunFollowsChanges) {
			run.Asked = &pb.ResourceRequest{Resources: reslist.Of(spec)}
		}
	}
}

func (j *Job) hold(tasks taskset.Set, holds []pb.Hold, held bool) {
	for _, hold := range holds {
		if held {
			j.Held[hold] = j.Held[hold].Union(tasks)
		} else {
			j.Held[hold] = j.Held[hold].Minus(tasks)
		}
	}
}

func (j *Job) clearErrors(tasks taskset.Set) {
	j.Failed = j.Failed.Minus(tasks)
	j.Errors = slices.DeleteFunc(slices.Clone(j.Errors), func(e *pb.TaskError) bool { return tasks.Has(id.Task(e.Task)) })
}

func (s *State) describeUnstarted(job *Job, tasks taskset.Set, verdict *pb.Verdict, at *timestamppb.Timestamp) *pb.AccountingRecord {
	record := s.describeJob(job)
	record.Unstarted, record.Verdict, record.Ended, record.Disposition = tasks.Ranges(), verdict, at, pb.Disposition_DISPOSITION_DONE
	return record
}

func (s *State) tasksDeleted(job *Job, tasks taskset.Set, verdict *pb.Verdict, at *timestamppb.Timestamp) {
	record := s.describeUnstarted(job, tasks, verdict, at)
	s.account(record)
	job.Waiting = job.Waiting.Minus(tasks)
	job.clearErrors(tasks)
	s.Receipts.amend(job.ID, verdict, s.changedRows)
	s.finish(job, tasks, record)
}

// finish ends tasks for good, and the job with its last.
func (s *State) finish(job *Job, tasks taskset.Set, record *pb.AccountingRecord) {
	s.effects.Tasks = tasks
	Count(job.changeCounts(), record, tasks.Len())
	s.occupy(job, 0, -tasks.Len())
	s.touchTaskByTask(job.ID)
	if job.Finished() {
		s.removeJob(job)
		job.LastRecord, record.Counts = record, job.Counts
		if s.RememberedUntil(job).After(record.Ended.AsTime()) {
			s.remember(job)
		}
	}
}

func (s *State) started(job *Job, run *pb.StoredRun) {
	s.LastRun = id.Run(run.Id)
	job.changeCounts().Starts++
	s.effects.Tasks = job.Waiting.Only(id.Task(run.Task))
	job.Waiting = job.Waiting.Minus(s.effects.Tasks)
	s.addRun(job, run.CloneVT())
}

func (s *State) stopping(run *Run, verdict *pb.Verdict) {
	run.Verdict = withStatus(verdict, run.Verdict)
	s.Cluster.Stop(run.ID)
	s.Receipts.amend(run.Job.ID, verdict, s.changedRows)
}

// partEnded keeps the first cause that was heard of, and the status of the command.
func (s *State) partEnded(run *Run, host string, result *pb.Result) {
	delete(run.Parts, host)
	remove(s.OnHost, host, run.ID)
	run.Usage = AddUsage(run.Usage, result.Usage)
	if health := result.Health; health != nil {
		run.Crashes, run.Fullest = failure.Merge(run.Crashes, health.Crashes), explain.Fullest(run.Fullest, health.Uses)
		if health.Launches == 0 && host != run.First().Host {
			run.UnusedHosts = append(slices.Clip(run.UnusedHosts), host)
		}
	}
	run.Verdict = cmp.Or(run.Verdict, result.Verdict)
	if len(run.Parts) > 0 {
		s.Cluster.Stop(run.ID)
	}
	if host == run.First().Host {
		run.Started, run.Ended, run.Outputs, run.Pid = result.Started, result.Ended, result.Outputs, result.Pid
		if result.Ended != nil && (run.Suspensions != nil || result.Suspended != nil) {
			run.Suspensions = &pb.Suspensions{Past: result.Suspended} // the host's count is exact
		}
		if kept := Undelivered(result.Outputs); kept != nil {
			s.setDelivery(DeliveryOf(run, kept))
		}
		run.Verdict = withStatus(run.Verdict, result.Verdict)
	}
	s.accountLaunches(run, host, result.Launches)
}

func withStatus(verdict, from *pb.Verdict) *pb.Verdict {
	merged := verdict.CloneVT()
	merged.ExitStatus, merged.Signal, merged.Checkpointed = from.GetExitStatus(), from.GetSignal(), from.GetCheckpointed()
	merged.Warning = from.GetWarning()
	return merged
}

func (s *State) runEnded(run *Run, disposition pb.Disposition, at *timestamppb.Timestamp) {
	record := s.Describe(run)
	record.Disposition = disposition
	record.Ended = cmp.Or(record.Ended, at)
	if run.Verdict.Unacknowledged {
		// The order to run it never left, so it is accounted as a task that did not start.
		record = s.describeUnstarted(run.Job, run.Job.All.Only(run.Task), run.Verdict, at)
		record.Run = run.Id
	}
	settings, charged := s.Config().Hosts[run.First().Host].Settings, AddUsage(run.Usage, run.Launched)
	if settings.AccountReserved {
		record.ReservedUsage = s.reservedUsage(run, record)
	}
	if settings.ShareReserved {
		charged = s.reservedUsage(run, record)
	}
	s.account(record)
	s.removeRun(run)
	if !run.Verdict.Preempted { // its work is lost, through no fault of its owner
		s.put(&pb.Row{Row: &pb.Row_Consumption{Consumption: s.Cluster.Consume(holdingOf(run), charged, at.AsTime())}})
	}

	job := run.Job
	task := job.All.Only(run.Task)
	switch {
	case run.Verdict.Checkpointed:
		job.Checkpointed = job.Checkpointed.Union(task)
	case run.Started != nil && !job.Checkpointed.Empty():
		job.Checkpointed = job.Checkpointed.Minus(task) // a run that was lost, or never began, leaves an earlier checkpoint as it is
	}
	s.countRerun(run, disposition)
	job.countPreemption(run, disposition)
	if disposition == pb.Disposition_DISPOSITION_DONE {
		s.finish(job, task, record)
		return
	}
	s.effects.Tasks, s.effects.Preempted, job.Waiting = task, run.Verdict.Preempted, job.Waiting.Union(task)
	if !run.NeverBegan() {
		job.Restarted = job.Restarted.Union(task)
	}
	if disposition == pb.Disposition_DISPOSITION_PARKED {
		job.Failed = job.Failed.Union(task)
		if len(job.Errors) < maxErrors {
			job.Errors = append(slices.Clip(job.Errors), &pb.TaskError{Task: uint32(run.Task), Time: at, Verdict: run.Verdict})
		}
	}
}

// countRerun starts the count afresh for a task that ends or is put into the error state.
func (s *State) countRerun(run *Run, disposition pb.Disposition) {
	job := run.Job
	if disposition != pb.Disposition_DISPOSITION_REQUEUED {
		delete(job.Reruns, uint32(run.Task))
	} else if run.CountsAsRerun(s.Config()) {
		if job.Reruns == nil {
			job.Reruns = map[uint32]uint32{}
		}
		job.Reruns[uint32(run.Task)]++
	}
}

func (j *Job) countPreemption(run *Run, disposition pb.Disposition) {
	if disposition == pb.Disposition_DISPOSITION_DONE {
		delete(j.Preemptions, uint32(run.Task))
	} else if run.Verdict.Preempted {
		if j.Preemptions == nil {
			j.Preemptions = map[uint32]uint32{}
		}
		j.Preemptions[uint32(run.Task)]++
	}
}

func (s *State) configured(changes []*pb.Change) error {
	for _, change := range changes {
		if change.Old != nil {
			s.changedRows.drop(&pb.Row{Row: &pb.Row_Object{Object: change.Old}})
		}
		if change.New != nil {
			s.put(&pb.Row{Row: &pb.Row_Object{Object: change.New}})
		}
	}
	if config.UpdateInPlace(s.Config(), s.Objects, changes) {
		return nil
	}
	s.Objects.Apply(changes)
	compiled, err := config.Compile(s.Objects)
	if err != nil {
		return err
	}
	s.Cluster.SetConfig(compiled)
	for name := range s.Cluster.Queues {
		if compiled.Instance(name) == nil {
			s.setQueue(&pb.QueueState{Queue: name.Queue, Host: name.Host})
		}
	}
	for host := range s.Cluster.HostStates {
		if compiled.Hosts[host] == nil {
			s.setHost(&pb.HostState{Host: host})
		}
	}
	return nil
}

func (s *State) setQueue(queue *pb.QueueState) {
	row := &pb.Row{Row: &pb.Row_Queue{Queue: queue}}
	if queue.Disabled || queue.Suspended || queue.Error != "" {
		s.put(row)
		return
	}
	delete(s.Cluster.Queues, config.InstanceName{Queue: queue.Queue, Host: queue.Host})
	s.changedRows.drop(row)
}

func (s *State) usageCleared() {
	for _, projects := range s.Cluster.History {
		for _, consumption := range projects {
			s.changedRows.drop(&pb.Row{Row: &pb.Row_Consumption{Consumption: consumption}})
		}
	}
	s.Cluster.ClearHistory()
}

func (s *State) reservationEnded(number id.Reservation) {
	s.changedRows.drop(&pb.Row{Row: &pb.Row_Reservation{Reservation: s.Reservations[number]}})
	delete(s.Reservations, number)
	s.Cluster.Unreserve(number)
}

func (s *State) tokenIssued(token *pb.Token, at *timestamppb.Timestamp) {
	for _, old := range s.Tokens {
		if old.Expires.AsTime().Before(at.AsTime()) {
			s.dropToken(old.Digest)
		}
	}
	s.put(&pb.Row{Row: &pb.Row_Token{Token: token}})
}

func (s *State) dropToken(digest []byte) {
	delete(s.Tokens, string(digest))
	s.changedRows.drop(&pb.Row{Row: &pb.Row_Token{Token: &pb.Token{Digest: digest}}})
}

// UnknownBoot is no host's, so a run that was sent under it is never sent again.
const UnknownBoot = "?"

func (s *State) restored(numbers *pb.Counters) {
	s.LastJob, s.LastRun = id.Job(numbers.Job), id.Run(numbers.Run)
	for _, run := range s.Runs {
		s.changedJobs[run.Job.ID] = true
		for host := range run.Parts {
			run.Parts[host] = UnknownBoot
		}
	}
}
