// Package summary is the cluster at a glance, as the core gives it to the metrics and the status page.
// Both are open to anybody who can reach them, so what only a job's owner may see has no place in these types.
package summary

import (
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// State is how a task stands. A job has the first of these that any of its tasks has.
type State string

// Held is for all that is not free to start: by a hold, a dependency or a start time.
const (
	Running   State = "running"
	Suspended State = "suspended"
	Failed    State = "error"
	Waiting   State = "waiting"
	Held      State = "held"
)

// States lists them in that order.
var States = []State{Running, Suspended, Failed, Waiting, Held}

// Unjudged is the reason of jobs with so many different requests that there was no time for all.
const Unjudged explain.Reason = "unjudged"

// AnyQueue stands for the queue of a waiting job that does not name exactly one.
const AnyQueue = "*"

// Health is how a host stands.
type Health string

// A host that is Closed has queues, and none of them takes jobs.
const (
	Up     Health = "up"
	Closed Health = "closed"
	Sick   Health = "sick"
	Down   Health = "down"
)

// Healths lists them all.
var Healths = []Health{Up, Closed, Sick, Down}

// Snapshot is counted in many turns of the core, so a job that moves meanwhile may be seen before or after.
type Snapshot struct {
	Taken time.Time
	// Private is set when users may not see each other's jobs. Line and Users are then not for everybody.
	Private bool

	Hosts  []Host // by name
	Slots  Slots
	Queues map[string]*Slots
	// Consumables sums each consumable over the places of one level.
	Consumables []sched.Consumable

	States  map[QueueState]Count
	Reasons map[explain.Reason]Count
	// LongestWait is that of the oldest job which is free to start and has no task running.
	LongestWait time.Duration
	// Pending has the first few of every kind of waiting job, oldest first.
	Pending []Job
	// Users has those with jobs, the heaviest first. The last may be Others.
	Users []User

	// Undelivered counts the files that ended runs have still to deliver.
	Undelivered int
}

// QueueState is a state in a queue.
type QueueState struct {
	State State
	Queue string
}

// Count is of jobs, and of their tasks.
type Count struct{ Jobs, Tasks int }

// Plus adds.
func (c Count) Plus(other Count) Count { return Count{c.Jobs + other.Jobs, c.Tasks + other.Tasks} }

// Slots are Unavailable if they are idle but take no job.
type Slots struct{ Used, Free, Unavailable int }

// All adds them up.
func (s Slots) All() int { return s.Used + s.Free + s.Unavailable }

// Add counts more.
func (s *Slots) Add(more Slots) {
	*s = Slots{s.Used + more.Used, s.Free + more.Free, s.Unavailable + more.Unavailable}
}

// Host is an execution host.
type Host struct {
	Name   string
	Health Health
	Slots
	// UnreachableRuns counts its runs, once it has been silent for max_unheard.
	UnreachableRuns int
	// Metrics is the address of its daemon's, if others can reach them.
	Metrics string
}

// Others stands for the users who are not listed by name. No user can be called that.
const Others = "(others)"

// User is somebody who has jobs.
type User struct {
	Name string
	sched.UserShare
	Slots, WaitingTasks int
}

// Label is what a job is known by.
type Label struct {
	ID          id.Job
	Name, Owner string
}

// JobSlots is a job on a host.
type JobSlots struct {
	Label
	Slots int
}

// Job is a job in a list.
type Job struct {
	Label
	Submitted time.Time
	Array     bool
	Queue     string
	// Slots is the fewest that a task needs.
	Slots            int
	Running, Waiting int
	// Reason is why its tasks wait or, if none does, how it runs.
	Reason explain.Reason
	// Start is when its next task is expected to start; zero if nobody knows.
	Start time.Time
	// Similar counts the later jobs of its kind, which the list leaves out.
	Similar int
}

// Detail is all that is shown of one job. For one that has left, Reason is how it ended.
type Detail struct {
	Job
	Left      bool
	Requested []*pb.Resource
	// After has the first jobs that it waits for.
	After     []id.Job
	Obstacles []Obstacle
	// Runs has the first of those that go on, and Ended the last of those that are over.
	Runs, Ended []Run
	// Succeeded and Failed count the tasks that are over.
	Succeeded, Failed int
}

// Obstacle is a clause, and the queue instances that it holds for: the first few, and how many more.
type Obstacle struct {
	Clause string
	Places []string
	More   int
}

// Run is one attempt at a task.
type Run struct {
	Task  id.Task
	Queue string
	// Hosts has the first few, and MoreHosts counts the rest.
	Hosts            []string
	MoreHosts, Slots int
	// SilentHosts has the first few that are out of reach.
	SilentHosts []string
	// Until is when it ended or must end. Started is zero if it never began.
	Started, Until time.Time
	Reason         explain.Reason
	ExitStatus     uint32
	CPU            time.Duration
	PeakMemory     uint64
}

// Utilization is the little that can be known without counting.
type Utilization struct {
	// Ready counts the jobs that have a task free to start.
	Slots, Used, Ready int
}

// Start is a task that has been given its slots.
type Start struct {
	Queue  string
	Waited time.Duration
}
