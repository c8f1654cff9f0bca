// Package core makes the server's decisions. It does no I/O and reads no clock:
// requests, reports and the time go in, and out come records to store and
// things to do once they are stored.
package core

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/mail"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// Head describes the host that the server runs on.
type Head struct {
	Name string
	// User runs the server, and manages a new cluster.
	User string
	// FirstUserUID is the lowest uid that is not a system user's.
	FirstUserUID uint32
}

// Output is what a Core has decided since it was last asked.
type Output struct {
	Records []*pb.Record
	Blobs   []*pb.StoreEntry
	Endings []*pb.AccountingRecord
	Deeds   []*pb.AuditEntry

	// The rest must wait until the above is durable.
	Orders  map[string][]*pb.Order
	Mail    []mail.Notice
	Touched []id.Job
	Starts  []summary.Start

	pressing bool
	// repeated has the jobs whose numbers have been given to a repeat of their request.
	repeated []id.Job
}

// Core is for one goroutine.
type Core struct {
	*state.State
	head Head
	out  Output
	// actor is whose request is being decided, if anybody's.
	actor   *pb.Caller
	servers []*pb.Contact
	// authority is a fingerprint.
	authority []byte

	// The rest is derived from the State, or is heard again from the hosts after a restart.
	scheduler *sched.Scheduler
	// unsettled is set by whatever may let another task start.
	unsettled, loadChanged bool
	alarms                 *btree.BTreeG[alarm]
	cooling                map[id.Job]cooling
	progress               map[id.Run]*progress
	silence                silence
	hooks                  hookFailures
	// calendars is what each said at the last tick.
	calendars map[config.InstanceName]config.CalendarState
	// throttled is when each overloaded instance last suspended or resumed jobs.
	throttled                              map[config.InstanceName]time.Time
	usersChecked, nextSweep, nextAdmission time.Time
	// newcomers have said something that the configuration does not have yet.
	newcomers map[string]*pb.Hello
	trials    map[id.Job]trial
	lastRead  reading
	tidings   []tidings
	// routing has the jobs that wait in routing queues, and mayRoute is set by whatever may make room for one.
	routing  btree.Set[id.Job]
	mayRoute bool
	// ahead has the hosts whose runs are later than the State.
	ahead map[string]bool
}

// alarm is a time at which a job must be looked at again.
type alarm struct {
	at  time.Time
	job id.Job
}

// cooling keeps tasks that were sent back from starting again at once.
type cooling struct {
	tasks taskset.Set
	until time.Time
}

// requeuePause keeps a script that always exits 99 from running a thousand times a second.
const requeuePause = time.Second

// New takes over a loaded State, and configures it if it is a new cluster's.
func New(s *state.State, head Head, now time.Time) *Core {
	c := &Core{
		State: s, head: head, silence: newSilence(now), hooks: newHookFailures(s.Cluster.Queues, now),
		trials: map[id.Job]trial{}, newcomers: map[string]*pb.Hello{}, ahead: map[string]bool{},
		scheduler: sched.New(s.Cluster, sched.FairShare), cooling: map[id.Job]cooling{}, progress: map[id.Run]*progress{},
		calendars: map[config.InstanceName]config.CalendarState{}, throttled: map[config.InstanceName]time.Time{},
		alarms: btree.NewBTreeG(func(a, b alarm) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.job, b.job)) < 0 }),
	}
	c.SetTime(now)
	if len(s.Config) == 0 {
		c.configured(config.Initial(head.Name, head.User))
	} else if server := (config.Key{Kind: pb.Kind_KIND_SERVER, Name: config.Global}); s.Config[server] == nil {
		c.configured([]*pb.Change{{New: config.Template(server)}})
	}
	c.reviewAll()
	return c
}

func (c *Core) reviewAll() {
	c.mayRoute = true
	for _, number := range slices.Concat(c.Jobs.Keys(), c.Gone.Keys()) {
		c.review(number)
	}
}

// SetTime gives the time of the decisions that follow.
func (c *Core) SetTime(now time.Time) {
	setBack := now.Unix() < c.now().Unix()
	if c.Cluster.Now = now; !setBack {
		return
	}
	// Short pauses must not last until the clock has caught up.
	c.usersChecked, c.nextSweep, c.nextAdmission = time.Time{}, time.Time{}, time.Time{}
	for job := range c.cooling {
		delete(c.cooling, job)
		c.review(job)
	}
}

func (c *Core) now() time.Time { return c.Cluster.Now }

// Pending reports whether something has been decided that is not stored yet.
func (c *Core) Pending() bool { return len(c.out.Records)+len(c.out.Deeds) > 0 }

// Ordering reports whether there are orders to send.
func (c *Core) Ordering() bool { return len(c.out.Orders) > 0 }

// Pressing reports whether any of them does more than acknowledge a result.
func (c *Core) Pressing() bool { return c.out.pressing }

// Take hands over the Output.
func (c *Core) Take() Output {
	out := c.out
	c.out = Output{}
	return out
}

// record makes a decision so.
func (c *Core) record(record *pb.Record) state.Effects {
	record.Time = timestamppb.New(c.now())
	effects, err := c.Apply(record)
	if err != nil {
		// Nothing wrong has been stored, so a restart is the safe way on.
		panic(fmt.Sprintf("the server made a decision that it cannot apply: %v", err))
	}
	c.out.Records = append(c.out.Records, record)
	c.out.Endings = append(c.out.Endings, effects.Endings...)
	c.out.Touched = append(c.out.Touched, effects.Touched...)
	for _, number := range effects.Touched {
		c.review(number)
	}
	return effects
}

// startable gives the tasks that nothing but a lack of slots keeps waiting.
func (c *Core) startable(job *state.Job) taskset.Set {
	if c.WaitsForJobs(job) || c.waitsForTime(job) || c.unrouted(job) {
		return taskset.Set{}
	}
	tasks := job.Waiting.Minus(job.Failed).Minus(c.cooling[job.ID].tasks).Minus(c.WaitingForTasks(job))
	for _, held := range job.Held {
		tasks = tasks.Minus(held)
	}
	return tasks
}

func (c *Core) waitsForTime(job *state.Job) bool { return c.earliest(job).After(c.now()) }

// earliest is the job's own start time, or that of its advance reservation.
func (c *Core) earliest(job *state.Job) time.Time {
	return later(job.Outline.NotBefore.AsTime(), c.Reservations[id.Reservation(job.Outline.Reservation)].GetReservation().GetStart().AsTime())
}

// eligibleSince is when a job's wait is counted from.
func (c *Core) eligibleSince(job *state.Job) time.Time { return later(job.Submitted, c.earliest(job)) }

// concurrency is how many of a job's tasks may run at once, and whether that many do.
func (c *Core) concurrency(job *state.Job) (limit int, reached bool) {
	own, general := int(job.Outline.TaskConcurrency), c.Site().Settings.MaxArrayRunning
	limit = min(cmp.Or(own, general), cmp.Or(general, own))
	return limit, limit > 0 && len(job.Runs) >= limit
}

// review puts a job into the backlog, or takes it out.
func (c *Core) review(number id.Job) {
	job := c.Job(number)
	if c.routing.Delete(number); job == nil {
		if gone := c.Known(number); gone != nil {
			c.alarms.Set(alarm{c.RememberedUntil(gone), number})
		}
		c.scheduler.Backlog.Remove(number)
		delete(c.cooling, number)
		delete(c.trials, number)
		delete(c.hooks.blamed, number)
		c.unsettled = true // it may have had the reservation
		return
	}
	if c.waitsForTime(job) {
		c.alarms.Set(alarm{c.earliest(job), number})
	}
	if c.unrouted(job) {
		c.routing.Insert(number)
	}
	if failure := stagingFailure(job); failure != nil {
		c.alarms.Set(alarm{failure.Time.AsTime().Add(stagingPause), number})
	}
	_, capped := c.concurrency(job)
	ready := !capped && !c.startable(job).Empty()
	c.unsettled = c.unsettled || ready != c.scheduler.Backlog.Has(number)
	if ready {
		c.scheduler.Backlog.Add(number, job.Owner, job.Outline, job.Submitted)
	} else {
		c.scheduler.Backlog.Remove(number)
	}
}

// longestPass is about a tenth of a second's work, after which requests and hosts have their turn.
const longestPass = 100_000

// Schedule starts whatever can start, if anything has changed, and reports whether anything had.
// If that takes long it leaves the rest to the next call, which the commit of its starts brings about.
func (c *Core) Schedule() (passed bool) {
	for c.spreadTidings(); c.unsettled; c.spreadTidings() {
		if passed = true; !c.pass(c.scheduler.Schedule(), longestPass) {
			break
		}
	}
	return passed
}

// restEachWork keeps sweeps, at about a microsecond for each unit of work, to a small part of the time.
const restEachWork = 5 * time.Microsecond

// catchUp tries the end of a line that ordinary passes have not reached.
func (c *Core) catchUp() {
	if c.scheduler.Unfinished() && !c.now().Before(c.nextSweep) {
		if c.Schedule(); c.unsettled {
			return // a sweep does not look again at what has changed
		}
		before := c.Cluster.Work
		c.pass(c.scheduler.Sweep(), math.MaxInt) // the next would have to find its way again
		c.nextSweep = c.now().Add(time.Duration(c.Cluster.Work-before) * restEachWork)
	}
}

// pass ends at the first start after so much work, and reports whether it got to the end before that.
func (c *Core) pass(starts iter.Seq[sched.Holding], most int) (whole bool) {
	var hosts []string
	before, whole := c.Cluster.Work, true
	for start := range starts {
		job := c.Job(start.Job)
		c.start(job, c.startable(job).First(), start)
		hosts = append(hosts, c.hostsWithSubordinates(start.Allocation)...)
		if whole = c.Cluster.Work-before < most; !whole {
			break
		}
	}
	c.unsettled = !whole
	c.reconsider(hosts...)
	return whole
}

// Tick does what depends on the time alone. Call it about once a second.
func (c *Core) Tick() {
	for next, found := c.alarms.Min(); found && !next.at.After(c.now()); next, found = c.alarms.Min() {
		c.alarms.Delete(next)
		if !c.cooling[next.job].until.After(c.now()) {
			delete(c.cooling, next.job)
		}
		c.awaken(next.job)
	}
	c.forgetSurplus()
	c.reroute()
	c.unsettled, c.loadChanged = c.unsettled || c.loadChanged, false
	c.reviewSilentHosts()
	c.pardon()
	c.admitNewcomers()
	c.followCalendars()
	c.throttle()
	c.expireReservations()
	c.expireUsers()
	c.scheduler.Rerank()
	c.catchUp()
}

// stagingPause is how long a task whose files could not be staged in waits before it tries again.
const stagingPause = 30 * time.Minute

func stagingFailure(job *state.Job) *pb.TaskError {
	if i := slices.IndexFunc(job.Errors, func(e *pb.TaskError) bool { return e.Verdict.GetStep() == pb.Step_STEP_STAGE_IN }); i >= 0 {
		return job.Errors[i]
	}
	return nil
}

// awaken does what a job's alarm was set for.
func (c *Core) awaken(number id.Job) {
	switch job := c.Known(number); {
	case job == nil:
	case job.LastEnding != nil && !c.RememberedUntil(job).After(c.now()):
		c.forget(number)
	case stagingFailure(job) != nil && c.now().Sub(stagingFailure(job).Time.AsTime()) >= stagingPause:
		c.record(&pb.Record{Decision: &pb.Record_ErrorsCleared{ErrorsCleared: &pb.ErrorsCleared{Job: uint64(number), Tasks: job.Failed.Ranges()}}})
	default:
		c.review(number)
	}
}

func (c *Core) forget(number id.Job) {
	c.record(&pb.Record{Decision: &pb.Record_Forgotten{Forgotten: uint64(number)}})
}

func (c *Core) cool(run *state.Run) {
	pause, under := c.cooling[run.Job.ID]
	if !under {
		pause.until = c.now().Add(requeuePause)
		c.alarms.Set(alarm{pause.until, run.Job.ID})
	}
	pause.tasks = pause.tasks.Union(run.Job.All.Only(run.Task))
	c.cooling[run.Job.ID] = pause
}
