package core

import (
	"iter"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// EstimateStart says when a task will start or, without one, the job's next. It gives nil for a task that is held, in error or waits for other jobs.
func (d *Dispatcher) EstimateStart(job *state.Job, task *uint32) *pb.StartEstimate {
	tasks, before := d.startableInTime(job), 0
	if task != nil && !tasks.Has(id.Task(*task)) {
		return nil
	} else if task != nil {
		before = tasks.Below(id.Task(*task))
	}
	return d.Scheduler.EstimateStart(job.ID, before, d)
}

// startableInTime is Startable once the job's earliest start has come, and its pause is over.
func (d *Dispatcher) startableInTime(job *state.Job) taskset.Set {
	tasks := d.State.EligibleInTime(job)
	if job.SchedSpec.TasksStartTogether && tasks.Len() < job.Waiting.Len() {
		return taskset.Set{}
	}
	return tasks
}

// Waiting is for sched.WaitingJobs.
func (d *Dispatcher) Waiting(number id.Job) sched.WaitingJob {
	job := d.State.Job(number)
	if job == nil {
		return sched.WaitingJob{}
	}
	waiting := sched.WaitingJob{
		User: job.Owner, Spec: job.WaitingSpec(), Submitted: job.Submitted, NotBefore: d.State.EarliestStart(job), Tasks: d.startableInTime(job).Len(),
	}
	waiting.AtOnce, _ = d.State.Concurrency(job)
	if pause, paused := d.requeued[number]; paused && d.Startable(job).Empty() {
		waiting.NotBefore = state.Later(waiting.NotBefore, pause.until)
	}
	return waiting
}

// readyTasks is how many more tasks a job of the backlog could start now.
func (d *Dispatcher) readyTasks(number id.Job) int {
	job, waiting := d.State.Job(number), d.Waiting(number)
	waiting.Tasks = d.Startable(job).Len()
	return waiting.Ready(len(job.Runs))
}

// Deferred is for sched.WaitingJobs.
func (d *Dispatcher) Deferred() iter.Seq[id.Job] {
	return func(yield func(id.Job) bool) {
		// A timer outlasts a change of its job's start time, and the job itself.
		d.timers.Scan(func(t timer) bool { return !d.Waiting(t.job).NotBefore.Equal(t.at) || yield(t.job) })
	}
}
