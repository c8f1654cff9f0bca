package state

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Eligible gives a job's waiting tasks that no hold, error, dependency, start time or routing queue keeps back.
func (s *State) Eligible(job *Job) taskset.Set {
	if s.WaitsForTime(job) {
		return taskset.Set{}
	}
	return s.EligibleInTime(job)
}

// EligibleInTime gives the tasks that are Eligible, or will be once the job's earliest start has come.
func (s *State) EligibleInTime(job *Job) taskset.Set {
	if s.WaitsForJobs(job) || s.InRoutingQueue(job) {
		return taskset.Set{}
	}
	tasks := job.Waiting.Minus(job.Failed).Minus(s.WaitingForTasks(job))
	for _, held := range job.Held {
		tasks = tasks.Minus(held)
	}
	return tasks
}

// WaitingSpec is the job's SchedSpec. If its tasks start together, it has only those that wait.
func (j *Job) WaitingSpec() *pb.JobSpec {
	if !j.SchedSpec.TasksStartTogether || j.Waiting.Empty() {
		return j.SchedSpec
	}
	spec := sched.SchedSpec(j.SchedSpec)
	spec.Tasks = j.Waiting.Ranges()
	return spec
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

func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Live picks the jobs that still wait or run.
func (s *State) Live(jobs []uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(jobs), func(number uint64) bool { return s.Job(id.Job(number)) == nil })
}

// WaitsForJobs reports whether another job has still to do something first.
func (s *State) WaitsForJobs(job *Job) bool {
	return len(job.Pending) > 0 || job.Awaited > 0 || job.stage != nil && job.stage.live > 0
}

// WaitingForTasks gives the waiting tasks whose counterparts in other arrays are not over.
func (s *State) WaitingForTasks(job *Job) taskset.Set {
	var blocked taskset.Set
	for _, number := range job.AfterTasks {
		if other := s.Job(id.Job(number)); other != nil {
			blocked = blocked.Union(job.Waiting.Covering(other.Unfinished()))
		}
	}
	return blocked
}

// dependencyChanged leaves the rest of the index as it is, since a job may have thousands of dependencies that are met one by one.
func (s *State) dependencyChanged(job *Job, change *pb.DependencyChanged) {
	waits, changed := *job.Waits, change.Dependency
	sameJob := func(d *pb.Dependency) bool { return d.Job == changed.Job }
	waits.Pending = slices.DeleteFunc(slices.Clone(waits.Pending), func(d *pb.Dependency) bool { return sameJob(d) && proto.Equal(d, changed) })
	if !change.Met {
		waits.Pending, waits.Awaited = append(waits.Pending, changed), max(waits.Awaited, 1)-1
	}
	job.Waits = &waits
	if slices.ContainsFunc(waits.Pending, sameJob) || slices.Contains(waits.AfterTasks, changed.Job) {
		insert(s.waiters.dependants, id.Job(changed.Job), job.ID, true)
	} else {
		remove(s.waiters.dependants, id.Job(changed.Job), job.ID)
	}
}

// Progress is how far some tasks have come.
type Progress struct {
	*pb.TaskCounts
	Unfinished, Running int
}

// Progress is that of all of the job's tasks.
func (j *Job) Progress() Progress { return Progress{j.Counts, j.Remaining(), len(j.Runs)} }

func (p Progress) Total() int { return int(p.GetSucceeded()+p.GetFailed()) + p.Unfinished }

// Meets says whether a dependency on the tasks has come true, and whether it still can.
func (p Progress) Meets(d *pb.Dependency) (met, possible bool) {
	done, wanted := p.Total()-p.Unfinished, cmp.Or(int(d.Count), p.Total())
	switch d.Event {
	case pb.Dependency_EVENT_STARTED:
		return int(p.GetRan())+p.Running >= wanted, int(p.GetRan())+p.Unfinished >= wanted
	case pb.Dependency_EVENT_SUCCEEDED:
		done = int(p.GetSucceeded())
	case pb.Dependency_EVENT_FAILED:
		done = int(p.GetFailed())
		if d.Count == 0 {
			return p.Unfinished == 0 && done > 0, done+p.Unfinished > 0
		}
	}
	return done >= wanted, done+p.Unfinished >= wanted
}

// EventVerbs name what a dependency waits for, in messages.
var EventVerbs = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "start", pb.Dependency_EVENT_SUCCEEDED: "succeed", pb.Dependency_EVENT_FAILED: "fail", pb.Dependency_EVENT_ENDED: "end",
}
