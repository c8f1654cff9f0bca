package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// retryPeriod is how long a job with a failed task is remembered, so that it can be run again.
const retryPeriod = 7 * 24 * time.Hour

// Count adds a record after which its tasks are over.
func Count(counts *pb.TaskCounts, record *pb.AccountingRecord, tasks int) {
	if record.Started != nil {
		counts.Ran += uint32(tasks)
	}
	if explain.Succeeded(record.Verdict) {
		counts.Succeeded += uint32(tasks)
	} else {
		counts.Failed += uint32(tasks)
	}
}

// changeCounts gives a copy of the job's counts to change, in the place of the old one.
func (j *Job) changeCounts() *pb.TaskCounts {
	j.Counts = &pb.TaskCounts{Ran: j.Counts.GetRan(), Succeeded: j.Counts.GetSucceeded(), Failed: j.Counts.GetFailed(), Starts: j.Counts.GetStarts()}
	return j.Counts
}

// ListedUntil is when a job that has left drops out of listings.
func (s *State) ListedUntil(job *Job) time.Time {
	left := job.LastRecord.Ended.AsTime()
	keep := s.Config().Bounds(job.SchedSpec.Queue).KeepCompleted
	if keep == nil || !job.SchedSpec.ListedAfterEnd || job.LastRecord.Verdict.GetUnacknowledged() {
		return left
	}
	return left.Add(*keep)
}

// Listed reports whether a job waits or runs, or has left so lately that listings still show it.
func (s *State) Listed(job *Job) bool {
	return job.LastRecord == nil || s.ListedUntil(job).After(s.Now())
}

// RememberedUntil is when a job that has left can be forgotten.
func (s *State) RememberedUntil(job *Job) time.Time {
	listed, retriable := s.ListedUntil(job), job.LastRecord.Ended.AsTime().Add(retryPeriod)
	unwanted := job.Counts.GetRan() == 0 && job.LastRecord.Verdict.GetCause() == pb.Cause_CAUSE_DELETED
	if job.Counts.GetFailed() > 0 && !unwanted && job.SchedSpec.Session == nil && retriable.After(listed) {
		return retriable
	}
	return listed
}

func (s *State) remember(job *Job) {
	s.Remembered.Set(job.ID, job)
	s.rememberedNames.add(job)
	s.Blobs.use(+1, job.Script, job.Environment)
	s.Storage.chargeRemembered(job, +1)
}

func (s *State) forget(number id.Job) {
	if job, found := s.Remembered.Delete(number); found {
		s.changedJobs[number] = true
		s.rememberedNames.remove(job)
		s.Blobs.use(-1, job.Script, job.Environment)
		s.Storage.chargeRemembered(job, -1)
	}
}

func (s *State) retried(d *pb.Retried) error {
	job := s.Known(id.Job(d.Job))
	if job == nil {
		return fmt.Errorf("a record for the unknown job %d", d.Job)
	}
	tasks, err := job.All.Select(d.Tasks)
	if job.LastRecord == nil {
		s.removeJob(job)
	}
	s.forget(job.ID)
	counts := job.changeCounts()
	counts.Ran, counts.Failed = counts.Ran-min(counts.Ran, d.Ran), counts.Failed-min(counts.Failed, uint32(tasks.Len()))
	job.pinLimits()
	s.interner.setDefinition(job, d.Definition)
	job.LastRecord = nil
	job.Revision++
	job.Waiting = job.Waiting.Union(tasks)
	job.Restarted = job.Restarted.Minus(tasks)
	if d.Ran > 0 {
		job.Restarted = job.Restarted.Union(tasks)
	}
	job.hold(tasks, EveryHold, false)
	s.addJob(job)
	s.touchTaskByTask(job.ID)
	s.touch(job)
	return err
}

// Known finds a job that has not left or is remembered, or nil.
func (s *State) Known(number id.Job) *Job {
	if job := s.Job(number); job != nil {
		return job
	}
	job, _ := s.Remembered.Get(number)
	return job
}

// Undelivered picks the outputs that a host still keeps.
func Undelivered(outputs []*pb.Output) (kept []*pb.Output) {
	for _, output := range outputs {
		if output.Problem != "" && !output.Missing {
			kept = append(kept, output)
		}
	}
	return kept
}

// HostsNamed lists the hosts that a job's files go to or come from, sorted and each once. "" is the submit host.
func HostsNamed(files *pb.Files) (hosts []string) {
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut(), []*pb.Transfer{{Remote: files.GetDeliverOutput()}, {Remote: files.GetDeliverError()}}) {
		if transfer.Remote != nil {
			hosts = append(hosts, transfer.Remote.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// DeliveryOf is what the first host of a run has still to deliver.
func DeliveryOf(run *Run, outputs []*pb.Output) *pb.Delivery {
	delivery := &pb.Delivery{Run: run.Id, Job: uint64(run.Job.ID), Task: uint32(run.Task), Owner: run.Job.Owner, Source: run.First().Host, Outputs: outputs}
	for _, named := range HostsNamed(run.Job.Spec().Files) {
		if host := cmp.Or(named, run.Job.Host); !slices.Contains(delivery.Hosts, host) {
			delivery.Hosts = append(delivery.Hosts, host)
		}
	}
	return delivery
}

func (s *State) setDelivery(delivery *pb.Delivery) {
	row := &pb.Row{Row: &pb.Row_Delivery{Delivery: delivery}}
	if len(delivery.Outputs) > 0 {
		s.put(row)
		return
	}
	delete(s.Deliveries, id.Run(delivery.Run))
	s.changedRows.drop(row)
}
