package state

import (
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// EveryHold lists the kinds of hold.
var EveryHold = []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}

// maxErrors is how many of an array's failed tasks keep their reason.
const maxErrors = 100

// Job is one job and all of its tasks. A task is waiting, has a run, or is over:
//
//	         Started             RunEnded (done)
//	waiting ─────────▶ run ─────────────────────▶ over
//	   │ ▲              │                          ▲
//	   │ └──────────────┘ RunEnded (requeued,      │
//	   │                            parked)        │
//	   └───────────────────────────────────────────┘ TasksDeleted
//
// The job leaves when its last task is over.
type Job struct {
	ID        id.Job
	Owner     *pb.User
	Host      string
	Submitted time.Time
	Script    []byte // a digest
	definition
	// Revision counts the changes to its definition.
	Revision uint64
	// Logged says that the daily log tells of the job. It is settled at the submit, so the log has all of a job's course or none.
	Logged bool

	Waiting taskset.Set
	Runs    map[id.Task]*Run
	// All is the tasks that it was submitted with.
	All taskset.Set
	// Held is indexed by pb.Hold.
	Held [pb.Hold_HOLD_SYSTEM + 1]taskset.Set
	// Failed tasks wait in the error state.
	Failed taskset.Set
	Errors []*pb.TaskError
	// Restarted tasks have run before. Checkpointed ones have a checkpoint from that.
	Restarted, Checkpointed taskset.Set
	// Reruns counts, by task, the requeuings that a rerun_limit bounds.
	Reruns map[uint32]uint32
	// Preemptions counts, by task, how often it has been preempted.
	Preemptions map[uint32]uint32
	Counts      *pb.TaskCounts
	// LastRecord is set once the job has left.
	LastRecord *pb.AccountingRecord
	// charged is the size of its description as its owner's storage has it.
	charged int64
}

// NewJob stands for a job that is still being submitted.
func NewJob(owner *pb.User, host string) *Job {
	return &Job{Owner: owner, Host: host, definition: definition{Waits: noWaits}}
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

// Request is the part of its job's request that sets the run's own limits. A later alteration does not change it.
func (r *Run) Request() reslist.List {
	if r.Limits != nil {
		return r.Limits.Resources
	}
	return reslist.Of(r.Job.SchedSpec)
}

// NeverBegan reports whether the first host has said that the command did not start.
func (r *Run) NeverBegan() bool { return r.Started == nil && r.Ended != nil }

// CountsAsRerun reports whether a rerun_limit applies if the run's task is requeued: it has begun, and nobody has asked for it to be moved.
func (r *Run) CountsAsRerun(cluster *config.Cluster) bool {
	return !r.NeverBegan() && r.Verdict.Cause != pb.Cause_CAUSE_RESCHEDULED && cluster.Instance(sched.InstanceOf(r.First())).RerunLimit > 0
}

// Array reports whether the job was submitted with task numbers.
func (j *Job) Array() bool { return len(j.SchedSpec.Tasks) > 0 }

// Unfinished gives the tasks that wait or run. Its cost grows with the number of runs.
func (j *Job) Unfinished() taskset.Set {
	return j.Waiting.Union(j.All.Only(slices.Collect(maps.Keys(j.Runs))...))
}

// Remaining counts the tasks that wait or run.
func (j *Job) Remaining() int { return j.Waiting.Len() + len(j.Runs) }

// Finished reports whether no task waits or runs.
func (j *Job) Finished() bool { return len(j.Runs) == 0 && j.Waiting.Empty() }

// IsUnfinished reports whether a task waits or runs.
func (j *Job) IsUnfinished(task id.Task) bool { return j.Runs[task] != nil || j.Waiting.Has(task) }

func (j *Job) SortedRuns() []*Run {
	if len(j.Runs) == 0 {
		return nil // without the allocations of an iterator, for each job of a listing
	}
	return slices.SortedFunc(maps.Values(j.Runs), func(a, b *Run) int { return int(a.Task) - int(b.Task) })
}

var oneTask, _ = taskset.New([]*pb.Range{taskset.Single(1)})

// TasksOf gives all the tasks that a spec asks for.
func TasksOf(spec *pb.JobSpec) (taskset.Set, error) {
	if len(spec.GetTasks()) == 0 {
		return oneTask, nil
	}
	return taskset.New(spec.Tasks)
}

func (s *State) addJob(job *Job) {
	s.Jobs.Set(job.ID, job)
	if s.Owned[job.Owner.Name] == nil {
		s.Owned[job.Owner.Name] = new(btree.Map[id.Job, *Job])
	}
	s.Owned[job.Owner.Name].Set(job.ID, job)
	s.Blobs.use(+1, job.Script)
	s.countInStages(job.ID, +1)
	s.indexDefinition(job)
}

func (s *State) removeJob(job *Job) {
	s.Jobs.Delete(job.ID)
	owned := s.Owned[job.Owner.Name]
	owned.Delete(job.ID)
	if owned.Len() == 0 {
		delete(s.Owned, job.Owner.Name)
	}
	s.Blobs.use(-1, job.Script)
	s.countInStages(job.ID, -1)
	s.unindexDefinition(job)
}

func (s *State) indexDefinition(job *Job) {
	s.Blobs.use(+1, job.Environment)
	s.Storage.chargeLive(job, +1)
	s.occupy(job, +1, +job.Remaining())
	s.names.add(job)
	s.indexWaits(job)
}

func (s *State) unindexDefinition(job *Job) {
	s.Blobs.use(-1, job.Environment)
	s.Storage.chargeLive(job, -1)
	s.occupy(job, -1, -job.Remaining())
	s.names.remove(job)
	s.unindexWaits(job)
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
	s.Blobs.use(+1, run.Environment)
	s.Storage.chargeRun(run, +1)
	s.charge(run)
}

func (s *State) charge(run *Run) {
	s.Cluster.Charge(run.ID, holdingOf(run))
	if run.Verdict != nil {
		s.Cluster.Stop(run.ID)
	}
}

func holdingOf(run *Run) sched.Holding {
	holding := sched.Holding{
		Job: run.Job.ID, User: run.Job.Owner, Project: run.Project, Reservation: id.Reservation(run.Reservation), Allocation: run.Allocation, Since: run.Dispatched.AsTime(),
		Group: run.Group, Account: run.Account, QOS: run.Qos, Priority: run.Priority, Preemptable: run.Preemptable, Rerunnable: run.Rerunnable,
	}
	if run.Deadline != nil && !run.ClockStopped() { // nobody knows when a suspension will end
		holding.Until = run.Deadline.AsTime()
	}
	return holding
}

func (s *State) removeRun(run *Run) {
	delete(s.Runs, run.ID)
	delete(run.Job.Runs, run.Task)
	s.Blobs.use(-1, run.Environment)
	s.Storage.chargeRun(run, -1)
	s.Cluster.Refund(run.ID)
}

func insert[Outer, Inner comparable, V any](index map[Outer]map[Inner]V, outer Outer, inner Inner, value V) {
	if index[outer] == nil {
		index[outer] = map[Inner]V{}
	}
	index[outer][inner] = value
}

func remove[Outer, Inner comparable, V any](index map[Outer]map[Inner]V, outer Outer, inner Inner) {
	delete(index[outer], inner)
	if len(index[outer]) == 0 {
		delete(index, outer)
	}
}

// Occupant is a user in a queue. With either name empty it stands for all.
type Occupant struct{ Queue, User string }

// Occupancy is how many jobs, and how many of their tasks, wait or run.
type Occupancy struct{ Jobs, Tasks int }

// occupy adds to the counts of the cluster, and of the queue that a job has entered.
func (s *State) occupy(job *Job, jobs, tasks int) {
	queue, user := job.SchedSpec.Queue, job.Owner.Name
	occupants := []Occupant{{}, {User: user}, {Queue: queue}, {queue, user}}
	if queue == "" {
		occupants = occupants[:2]
	}
	for _, occupant := range occupants {
		held := s.Occupancy[occupant]
		s.Occupancy[occupant] = Occupancy{held.Jobs + jobs, held.Tasks + tasks}
		if s.Occupancy[occupant] == (Occupancy{}) {
			delete(s.Occupancy, occupant)
		}
	}
}
