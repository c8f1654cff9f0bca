package state

import (
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// maxErrors is how many of an array's failed tasks keep their reason.
const maxErrors = 100

// Job is one job and all of its tasks. A task is waiting, has a run, or is over:
//
//	         Started             RunEnded (done)
//	waiting ─────────▶ run ─────────────────────▶ over
//	   │ ▲              │                          ▲
//	   │ └──────────────┘ RunEnded (requeued,      │
//	   │                            parked)        │
//	   └───────────────────────────────────────────┘ Withdrawn
//
// The job leaves when its last task is over.
type Job struct {
	ID        id.Job
	Owner     *pb.User
	Host      string
	Submitted time.Time
	Script    []byte // a digest
	terms
	// Revision counts the changes to its terms.
	Revision uint64

	Waiting taskset.Set
	Runs    map[id.Task]*Run
	// All is the tasks that it was submitted with.
	All taskset.Set
	// Held is indexed by pb.Hold.
	Held [pb.Hold_HOLD_SYSTEM + 1]taskset.Set
	// Failed tasks wait in the error state.
	Failed taskset.Set
	Errors []*pb.TaskError
	// Restarted tasks have run before.
	Restarted taskset.Set
	Tally     *pb.TaskCounts
	// LastEnding is set once the job has left.
	LastEnding *pb.AccountingRecord
	// charged is the size of its description as its owner's storage has it.
	charged int64
}

// Blank stands for a job that is still being submitted.
func Blank(owner *pb.User, host string) *Job {
	return &Job{Owner: owner, Host: host, terms: terms{Waits: noWaits}}
}

// Run is one attempt at a task.
type Run struct {
	*pb.StoredRun // the one message in the State that changes
	ID            id.Run
	Job           *Job
	Task          id.Task
}

// First is the share that runs the script.
func (r *Run) First() *pb.Share { return r.Allocation.Shares[0] }

// NeverBegan reports whether the first host has said that the command did not start.
func (r *Run) NeverBegan() bool { return r.Started == nil && r.Ended != nil }

// Array reports whether the job was submitted with task numbers.
func (j *Job) Array() bool { return len(j.Outline.Tasks) > 0 }

// Left gives the tasks that wait or run. It costs what there are runs.
func (j *Job) Left() taskset.Set {
	return j.Waiting.Union(j.All.Only(slices.Collect(maps.Keys(j.Runs))...))
}

// Remaining counts them.
func (j *Job) Remaining() int { return j.Waiting.Len() + len(j.Runs) }

// Over reports whether there are none.
func (j *Job) Over() bool { return len(j.Runs) == 0 && j.Waiting.Empty() }

// Owes reports whether a task is among them.
func (j *Job) Owes(task id.Task) bool { return j.Runs[task] != nil || j.Waiting.Has(task) }

// SortedRuns lists the runs by task.
func (j *Job) SortedRuns() []*Run {
	if len(j.Runs) == 0 {
		return nil // without the allocations of an iterator, for each job of a listing
	}
	return slices.SortedFunc(maps.Values(j.Runs), func(a, b *Run) int { return int(a.Task) - int(b.Task) })
}

var oneTask, _ = taskset.New([]*pb.Range{{First: 1, Last: 1, Step: 1}})

// TasksOf gives all the tasks that a spec asks for.
func TasksOf(spec *pb.JobSpec) (taskset.Set, error) {
	if len(spec.GetTasks()) == 0 {
		return oneTask, nil
	}
	return taskset.New(spec.Tasks)
}

// Live keeps the jobs that have not left.
func (s *State) Live(jobs []uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(jobs), func(number uint64) bool { return s.Job(id.Job(number)) == nil })
}

// WaitsForJobs reports whether another job has still to do something first.
func (s *State) WaitsForJobs(job *Job) bool {
	return len(job.Pending) > 0 || job.Awaited > 0 || slices.ContainsFunc(job.After, func(number uint64) bool { return s.Job(id.Job(number)) != nil })
}

// WaitingForTasks gives the waiting tasks whose counterparts in other arrays are not over.
func (s *State) WaitingForTasks(job *Job) taskset.Set {
	var blocked taskset.Set
	for _, number := range job.AfterTasks {
		if other := s.Job(id.Job(number)); other != nil {
			blocked = blocked.Union(job.Waiting.Covering(other.Left()))
		}
	}
	return blocked
}

// Successors lists the jobs that wait for a job or for its tasks.
func (s *State) Successors(job id.Job) []id.Job { return slices.Sorted(maps.Keys(s.successors[job])) }

// HasSuccessors reports whether there are any.
func (s *State) HasSuccessors(job id.Job) bool { return len(s.successors[job]) > 0 }

func (s *State) addJob(job *Job) {
	s.Jobs.Set(job.ID, job)
	if s.Owned[job.Owner.Name] == nil {
		s.Owned[job.Owner.Name] = new(btree.Map[id.Job, *Job])
	}
	s.Owned[job.Owner.Name].Set(job.ID, job)
	s.useBlob(job.Script, +1)
	s.bindTerms(job)
}

func (s *State) removeJob(job *Job) {
	s.Jobs.Delete(job.ID)
	owned := s.Owned[job.Owner.Name]
	if owned.Delete(job.ID); owned.Len() == 0 {
		delete(s.Owned, job.Owner.Name)
	}
	s.useBlob(job.Script, -1)
	s.releaseTerms(job)
}

func (s *State) bindTerms(job *Job) {
	s.useBlob(job.Environment, +1)
	s.chargeLive(job, +1)
	s.occupy(job, +job.Remaining())
	for _, number := range job.Predecessors() {
		insert(s.successors, id.Job(number), job.ID, true)
	}
}

func (s *State) releaseTerms(job *Job) {
	s.useBlob(job.Environment, -1)
	s.chargeLive(job, -1)
	s.occupy(job, -job.Remaining())
	for _, number := range job.Predecessors() {
		remove(s.successors, id.Job(number), job.ID)
	}
}

func (s *State) addRun(job *Job, stored *pb.StoredRun) {
	run := &Run{StoredRun: stored, ID: id.Run(stored.Id), Job: job, Task: id.Task(stored.Task)}
	if job.Runs == nil {
		job.Runs = map[id.Task]*Run{}
	}
	job.unpack()
	s.Runs[run.ID], job.Runs[run.Task] = run, run
	for host := range run.Parts {
		insert(s.OnHost, host, run.ID, run)
	}
	s.useBlob(run.Environment, +1)
	s.chargeRun(run, +1)
	s.Cluster.Charge(run.ID, holdingOf(run))
}

func holdingOf(run *Run) sched.Holding {
	holding := sched.Holding{
		Job: run.Job.ID, User: run.Job.Owner, Project: run.Project, Reservation: id.Reservation(run.Reservation), Allocation: run.Allocation, Since: run.Dispatched.AsTime(),
	}
	if run.Deadline != nil {
		holding.Until = run.Deadline.AsTime()
	}
	return holding
}

func (s *State) removeRun(run *Run) {
	delete(s.Runs, run.ID)
	delete(run.Job.Runs, run.Task)
	s.useBlob(run.Environment, -1)
	s.chargeRun(run, -1)
	s.Cluster.Refund(run.ID)
}

func insert[Outer, Inner comparable, V any](index map[Outer]map[Inner]V, outer Outer, inner Inner, value V) {
	if index[outer] == nil {
		index[outer] = map[Inner]V{}
	}
	index[outer][inner] = value
}

func remove[Outer, Inner comparable, V any](index map[Outer]map[Inner]V, outer Outer, inner Inner) {
	if delete(index[outer], inner); len(index[outer]) == 0 {
		delete(index, outer)
	}
}
