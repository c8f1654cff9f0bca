package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// retryPeriod is how long a job with a failed task is remembered, so that it can be run again.
const retryPeriod = 7 * 24 * time.Hour

// Occupant is a user in a queue. With either name empty it stands for all.
type Occupant struct{ Queue, User string }

// occupy counts a job's tasks in the cluster, and in the queue that it has entered.
func (s *State) occupy(job *Job, tasks int) {
	queue, user := cmp.Or(job.Outline.QueueRequest.GetQueue(), job.Outline.CountedIn), job.Owner.Name
	occupants := []Occupant{{}, {User: user}, {Queue: queue}, {queue, user}}
	if queue == "" {
		occupants = occupants[:2]
	}
	for _, occupant := range occupants {
		if s.Occupancy[occupant] += tasks; s.Occupancy[occupant] == 0 {
			delete(s.Occupancy, occupant)
		}
	}
}

// Succeeded reports whether a run exited with status 0, and nothing around it failed.
func Succeeded(verdict *pb.Verdict) bool {
	return verdict.GetCause() == pb.Cause_CAUSE_EXITED && verdict.ExitStatus == 0
}

// Count adds an ending after which its tasks are over.
func Count(tally *pb.TaskCounts, ending *pb.AccountingRecord, tasks int) {
	if ending.Started != nil {
		tally.Ran += uint32(tasks)
	}
	if Succeeded(ending.Verdict) {
		tally.Succeeded += uint32(tasks)
	} else {
		tally.Failed += uint32(tasks)
	}
}

// tallied gives a copy of the job's tally to change, in the place of the old one.
func (j *Job) tallied() *pb.TaskCounts {
	j.Tally = &pb.TaskCounts{Ran: j.Tally.GetRan(), Succeeded: j.Tally.GetSucceeded(), Failed: j.Tally.GetFailed(), Starts: j.Tally.GetStarts()}
	return j.Tally
}

// ListedUntil is when a job that has left drops out of listings.
func (s *State) ListedUntil(job *Job) time.Time {
	left := job.LastEnding.Ended.AsTime()
	if job.Outline.QueueRequest == nil || job.LastEnding.Verdict.GetUnacknowledged() {
		return left
	}
	keep := s.Site().Server.KeepEnded
	if a := s.Site().Admissions[job.Outline.QueueRequest.Queue]; a != nil && a.KeepEnded != nil {
		keep = a.KeepEnded
	}
	if keep == nil {
		return left
	}
	return left.Add(*keep)
}

// RememberedUntil is when it can be forgotten.
func (s *State) RememberedUntil(job *Job) time.Time {
	listed, retriable := s.ListedUntil(job), job.LastEnding.Ended.AsTime().Add(retryPeriod)
	unwanted := job.Tally.GetRan() == 0 && job.LastEnding.Verdict.GetCause() == pb.Cause_CAUSE_DELETED
	if job.Tally.GetFailed() > 0 && !unwanted && job.Outline.Session == nil && retriable.After(listed) {
		return retriable
	}
	return listed
}

func (s *State) remember(job *Job) {
	s.Gone.Set(job.ID, job)
	s.useBlob(job.Script, +1)
	s.useBlob(job.Environment, +1)
	s.chargeRemembered(job, +1)
}

func (s *State) forget(number id.Job) {
	if job, found := s.Gone.Delete(number); found {
		s.changedJobs[number] = true
		s.useBlob(job.Script, -1)
		s.useBlob(job.Environment, -1)
		s.chargeRemembered(job, -1)
	}
}

func (s *State) revived(d *pb.Retried) error {
	job := s.Known(id.Job(d.Job))
	if job == nil {
		return fmt.Errorf("a record for the unknown job %d", d.Job)
	}
	tasks, err := TasksOf(job.Outline)
	if err == nil {
		tasks, err = tasks.Select(d.Tasks)
	}
	if job.LastEnding == nil {
		s.removeJob(job)
	}
	s.forget(job.ID)
	tally := job.tallied()
	tally.Ran, tally.Failed = tally.Ran-min(tally.Ran, d.Ran), tally.Failed-min(tally.Failed, uint32(tasks.Len()))
	s.commons.setTerms(job, d.Definition)
	job.LastEnding = nil
	job.Waiting = job.Waiting.Union(tasks)
	if job.Restarted = job.Restarted.Minus(tasks); d.Ran > 0 {
		job.Restarted = job.Restarted.Union(tasks)
	}
	job.hold(tasks, []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}, false)
	s.addJob(job)
	s.touch(job)
	return err
}

// Known finds a job that has not left or is remembered, or nil.
func (s *State) Known(number id.Job) *Job {
	if job := s.Job(number); job != nil {
		return job
	}
	job, _ := s.Gone.Get(number)
	return job
}

func (s *State) dependencyChanged(job *Job, change *pb.DependencyChanged) {
	waits := &Waits{After: job.After, AfterTasks: job.AfterTasks, Awaited: job.Awaited}
	for _, dependency := range job.Pending {
		if !proto.Equal(dependency, change.Dependency) {
			waits.Pending = append(waits.Pending, dependency)
		}
	}
	if !change.Met {
		waits.Pending, waits.Awaited = append(waits.Pending, change.Dependency), max(waits.Awaited, 1)-1
	}
	s.releaseTerms(job)
	job.Waits = waits
	s.bindTerms(job)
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

// ParcelOf is what the first host of a run has still to deliver.
func ParcelOf(run *Run, outputs []*pb.Output) *pb.Delivery {
	parcel := &pb.Delivery{Run: run.Id, Job: uint64(run.Job.ID), Task: uint32(run.Task), Owner: run.Job.Owner, Source: run.First().Host, Outputs: outputs}
	files := run.Job.Spec().Files
	paths := []*pb.HostPath{files.GetDeliverOutput(), files.GetDeliverError()}
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut()) {
		paths = append(paths, transfer.Remote)
	}
	for _, path := range paths {
		if host := cmp.Or(path.GetHost(), run.Job.Host); path != nil && !slices.Contains(parcel.Hosts, host) {
			parcel.Hosts = append(parcel.Hosts, host)
		}
	}
	return parcel
}

func (s *State) setParcel(parcel *pb.Delivery) {
	row := &pb.Row{Row: &pb.Row_Delivery{Delivery: parcel}}
	if len(parcel.Outputs) > 0 {
		s.put(row)
		return
	}
	delete(s.Parcels, id.Run(parcel.Run))
	s.drop(row)
}
