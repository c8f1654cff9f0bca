// Package summary is the cluster at a glance, as the core gives it to the metrics and the status page.
// Both are open to anybody who can reach them, so what only a job's owner may see has no place in these types.
package summary

import (
	"sync"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/sched"
)

// State is the state of a task. A job has the first of these states that any of its tasks has.
type State string

// A task is Held if a hold, a dependency or a start time keeps it from starting.
const (
	Running   State = "running"
	Suspended State = "suspended"
	Failed    State = "error"
	Waiting   State = "waiting"
	Held      State = "held"
)

// States lists them in that order.
var States = []State{Running, Suspended, Failed, Waiting, Held}

// Unjudged is the reason of the waiting jobs that were not examined, since there were too many different requests.
const Unjudged explain.Reason = "unjudged"

// AnyQueue stands for the queue of a waiting job that does not name exactly one.
const AnyQueue = "*"

// Health is the state of a host.
type Health string

// A host that is Closed would work, but none of its queues takes jobs. Off and Starting are what the site's power programs have done.
const (
	Up       Health = "up"
	Closed   Health = "closed"
	Off      Health = "off"
	Starting Health = "starting"
	Sick     Health = "sick"
	Down     Health = "down"
)

// Healths lists every Health.
var Healths = []Health{Up, Closed, Off, Starting, Sick, Down}

// Condition is a host's Health. For one that is not Up it has the cause, and the times that are known.
type Condition struct {
	Health       Health
	Why          string
	Since, Until time.Time
}

// Snapshot is counted in many turns of the core, so a job that moves meanwhile may be seen before or after.
type Snapshot struct {
	Taken time.Time
	// Private is set when users may not see each other's jobs. Pending and Users are then not for everybody.
	Private bool

	Hosts  []Host // by name
	Slots  Slots
	Queues map[string]*Slots
	// Consumables sums each consumable over the places of one level.
	Consumables []sched.Consumable

	States  map[QueueState]Count
	Reasons map[explain.Reason]Count
	// AtTaskLimit counts the tasks whose reason is a quota only because their array runs as many at once as it may.
	AtTaskLimit int
	// LongestWait is the wait of the oldest job which is free to start and has no task running.
	LongestWait time.Duration
	// Pending has the first few of every kind of waiting job, oldest first.
	Pending []Job
	// Users has the users who have jobs, the heaviest first. The last may be Others.
	Users []User

	// Undelivered counts the files that ended runs have still to deliver.
	Undelivered int
}

// QueueState is a state in a queue.
type QueueState struct {
	State State
	Queue string
}

// Count is a number of jobs, and the number of their tasks.
type Count struct{ Jobs, Tasks int }

func (c Count) Plus(other Count) Count { return Count{c.Jobs + other.Jobs, c.Tasks + other.Tasks} }

// Slots counts slots by their state. They are Unavailable if they are idle but take no job.
type Slots struct{ Used, Free, Unavailable int }

func (s Slots) All() int { return s.Used + s.Free + s.Unavailable }

func (s *Slots) Add(more Slots) {
	*s = Slots{s.Used + more.Used, s.Free + more.Free, s.Unavailable + more.Unavailable}
}

type Host struct {
	Name string
	Condition
	Slots
	// UnreachableRuns counts the host's runs, once the host has been silent for max_unheard.
	UnreachableRuns int
	// LostGPUs counts those that the host cannot hand out. It is 1 if the host knows only that some are missing.
	LostGPUs int
	// Metrics is where the host's daemon serves its metrics, if other hosts can reach them.
	Metrics string
}

// Others stands for the users who are not listed by name. No user can be called that.
const Others = "(others)"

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

// JobSlots is a job, and its slots on one host.
type JobSlots struct {
	Label
	Slots int
}

type Job struct {
	Label
	Submitted time.Time
	Array     bool
	Queue     string
	// Slots is the fewest that a task needs.
	Slots                   int
	Tasks, Running, Waiting int
	// TaskLimit is how many of its tasks may run at once, if only that keeps the next from starting.
	TaskLimit int
	// Reason is why its tasks wait. If none does, or only for the TaskLimit, it is how the job runs.
	Reason explain.Reason
	// Start is when its next task is expected to start; zero if nobody knows.
	Start time.Time
	// Unforeseen says why the scheduler cannot tell the Start.
	Unforeseen string
	// Similar counts the later jobs that wait in the same way, which the list leaves out.
	Similar int
}

// Ended counts the tasks that are over.
func (j Job) Ended() int { return j.Tasks - j.Running - j.Waiting }

// Utilization is a sample of how busy the cluster is. It costs no walk over the jobs.
type Utilization struct {
	// Ready counts the jobs that have a task free to start.
	Slots, Used, Ready int
}

// Start is a task that has been given its slots.
type Start struct {
	Queue  string
	Waited time.Duration
}

const (
	shortestLife = time.Second
	// An answer is kept this many times as long as it took. So however many ask, the server spends at most a tenth of its time on them.
	lifeEachCost = 9
)

// Cached shares one answer of a costly function among all who ask at about the same time.
func Cached[Answer any](take func() (Answer, error)) func() (Answer, error) {
	var (
		mu      sync.Mutex
		answer  Answer
		err     error
		expires time.Time
	)
	return func() (Answer, error) {
		mu.Lock()
		defer mu.Unlock()
		if began := time.Now(); began.After(expires) {
			answer, err = take()
			expires = time.Now().Add(max(shortestLife, lifeEachCost*time.Since(began)))
		}
		return answer, err
	}
}
