package state

import (
	"cmp"
	"slices"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Eligible gives a job's waiting tasks that no hold, error, dependency, start time or routing queue keeps back.
func (s *State) Eligible(job *Job) taskset.Set {
	if s.WaitsForJobs(job) || s.WaitsForTime(job) || s.InRoutingQueue(job) {
		return taskset.Set{}
	}
	tasks := job.Waiting.Minus(job.Failed).Minus(s.WaitingForTasks(job))
	for _, held := range job.Held {
		tasks = tasks.Minus(held)
	}
	return tasks
}

// EarliestStart is the job's own start time, or that of its advance reservation.
func (s *State) EarliestStart(job *Job) time.Time {
	return Later(job.SchedSpec.NotBefore.AsTime(), s.Reservations[id.Reservation(job.SchedSpec.Reservation)].GetReservation().GetStart().AsTime())
}

// WaitsForTime reports whether the job's earliest start is still to come.
func (s *State) WaitsForTime(job *Job) bool { return s.EarliestStart(job).After(s.Now()) }

// Waited is how long a job has waited since it was submitted, or since its earliest start.
func (s *State) Waited(job *Job) time.Duration {
	return max(0, s.Now().Sub(Later(job.Submitted, s.EarliestStart(job))))
}

// InRoutingQueue reports whether the job has still to be passed on to a queue that runs jobs.
func (s *State) InRoutingQueue(job *Job) bool {
	queue := s.Config().Queues[job.SchedSpec.Queue]
	return queue != nil && queue.Routes
}

// Concurrency is how many of a job's tasks may run at once, where 0 is any number, and whether that many do.
func (s *State) Concurrency(job *Job) (limit int, reached bool) {
	own, general := int(job.SchedSpec.TaskConcurrency), s.Config().Server.MaxArrayRunning
	limit = min(cmp.Or(own, general), cmp.Or(general, own))
	return limit, limit > 0 && len(job.Runs) >= limit
}

// StagingFailure finds an error that came from staging files in. Such a task tries again by itself.
func (j *Job) StagingFailure() *pb.TaskError {
	if i := slices.IndexFunc(j.Errors, func(e *pb.TaskError) bool { return e.Verdict.GetStep() == pb.Step_STEP_STAGE_IN }); i >= 0 {
		return j.Errors[i]
	}
	return nil
}

// Later gives the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
