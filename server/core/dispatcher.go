package core

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// Dispatcher keeps the scheduler's backlog true, runs a pass when one is due, and starts what that gives.
type Dispatcher struct {
	*Journal
	runs         *Runs
	dependencies *dependencies

	// Scheduler may be asked questions by anybody.
	Scheduler *sched.Scheduler
	// due is set while something has happened that may let another task start.
	due       bool
	nextSweep time.Time
	timers    timers
	requeued  map[id.Job]requeued
}

// requeued are tasks that were sent back, and may not start again at once.
type requeued struct {
	tasks taskset.Set
	until time.Time
}

const (
	// requeuePause keeps a script that always exits 99 from running a thousand times a second.
	requeuePause = time.Second
	// stagingPause is how long a task whose files could not be staged in waits before it tries again.
	stagingPause = 30 * time.Minute
	// passBudget is about a tenth of a second's work, after which requests and hosts have their turn.
	passBudget = 100_000
	// sweepRest follows each unit of a sweep's work, which takes about a microsecond. So sweeps take a small part of the time.
	sweepRest = 5 * time.Microsecond
)

func newDispatcher(j *Journal, runs *Runs, dependencies *dependencies) *Dispatcher {
	d := &Dispatcher{
		Journal: j, runs: runs, dependencies: dependencies,
		Scheduler: sched.New(j.State.Cluster, sched.FairShare), timers: newTimers(), requeued: map[id.Job]requeued{},
	}
	d.Scheduler.Ready = d.readyTasks
	j.onRecord, j.onJob = append(j.onRecord, d.recorded), append(j.onJob, d.reviewJob)
	return d
}

// wake is for news that leaves no record, such as a host's return. Records wake the Dispatcher by themselves.
func (d *Dispatcher) wake() { d.due = true }

func (d *Dispatcher) recorded(record *pb.Record, effects state.Effects) {
	// The backlog must know how many tasks are to start together. It need not follow them as they do.
	if job := effects.Job; job != nil && job.SchedSpec.GetTasksStartTogether() && record.GetStarted() == nil {
		d.Scheduler.Backlog.Remove(job.ID)
		defer d.reviewJob(job.ID)
	}
	switch decision := record.Decision.(type) {
	case *pb.Record_Altered, *pb.Record_Retried:
		d.Scheduler.Backlog.Remove(effects.Job.ID) // reviewJob files it under its new request
	case *pb.Record_RunEnded:
		// During a pause, a later job could take the place of one that was preempted.
		if decision.RunEnded.Disposition == pb.Disposition_DISPOSITION_REQUEUED && !effects.Preempted {
			d.pause(effects.Job.ID, effects.Tasks)
		}
	case *pb.Record_QueueChanged, *pb.Record_Configured, *pb.Record_UsageCleared, *pb.Record_Reserved, *pb.Record_ReservationEnded,
		*pb.Record_RunTimeChanged, *pb.Record_ClockChanged, *pb.Record_HostChanged:
	default:
		return
	}
	d.wake()
}

func (d *Dispatcher) pause(job id.Job, tasks taskset.Set) {
	pause, paused := d.requeued[job]
	if !paused {
		pause.until = d.now().Add(requeuePause)
		d.timers.Set(timer{pause.until, job})
	}
	pause.tasks = pause.tasks.Union(tasks)
	d.requeued[job] = pause
}

func (d *Dispatcher) endPauses() {
	d.nextSweep = time.Time{}
	for job := range d.requeued {
		delete(d.requeued, job)
		d.reviewJob(job)
	}
}

// Startable gives the tasks that nothing but a lack of slots keeps waiting.
func (d *Dispatcher) Startable(job *state.Job) taskset.Set {
	tasks := d.State.Eligible(job).Minus(d.requeued[job.ID].tasks)
	if job.SchedSpec.TasksStartTogether && tasks.Len() < job.Waiting.Len() {
		return taskset.Set{}
	}
	return tasks
}

// reviewJob puts a job into the backlog, or takes it out.
func (d *Dispatcher) reviewJob(number id.Job) {
	job, backlog := d.State.Job(number), d.Scheduler.Backlog
	if job == nil {
		backlog.Remove(number)
		delete(d.requeued, number)
		d.wake() // slots may have been reserved for it
		return
	}
	if d.State.WaitsForTime(job) {
		d.timers.Set(timer{d.State.EarliestStart(job), number})
	}
	if failure := job.StagingFailure(); failure != nil {
		d.timers.Set(timer{failure.Time.AsTime().Add(stagingPause), number})
	}
	limit, capped := d.State.Concurrency(job)
	if job.SchedSpec.TasksStartTogether && limit > 0 {
		capped = len(job.Runs)+job.Waiting.Len() > limit
	}
	ready := !capped && !d.Startable(job).Empty()
	if ready != backlog.Has(number) {
		d.wake()
	}
	if ready {
		backlog.Add(number, job.Owner, job.WaitingSpec(), job.Submitted)
	} else {
		backlog.Remove(number)
	}
}

// wakeJobs looks at the jobs whose start time has come, or whose pause is over.
func (d *Dispatcher) wakeJobs() {
	for number := range d.timers.due(d.now()) {
		if !d.requeued[number].until.After(d.now()) {
			delete(d.requeued, number)
		}
		job := d.State.Job(number)
		if job != nil && job.StagingFailure() != nil && d.now().Sub(job.StagingFailure().Time.AsTime()) >= stagingPause {
			d.clearErrors(job, job.Failed)
		} else if job != nil {
			d.reviewJob(number)
		}
	}
}

// Schedule starts whatever can start, if a pass is due, and reports whether one was.
// If that takes long it leaves the rest to the next call, which the commit of its starts brings about.
func (d *Dispatcher) Schedule() (passed bool) {
	for {
		d.dependencies.settle()
		if !d.due {
			return passed
		}
		passed = true
		if !d.pass(d.Scheduler.Schedule(), passBudget) {
			return true
		}
	}
}

// sweep tries the end of a backlog that ordinary passes have not reached.
func (d *Dispatcher) sweep() {
	d.Scheduler.Rerank()
	if !d.Scheduler.Unfinished() || d.now().Before(d.nextSweep) {
		return
	}
	d.Schedule()
	if d.due {
		return // a sweep does not look again at what has changed
	}
	before := d.State.Cluster.Work
	d.pass(d.Scheduler.Sweep(), math.MaxInt) // if it were cut short, the next would have to find its way again
	d.nextSweep = d.now().Add(time.Duration(d.State.Cluster.Work-before) * sweepRest)
}

// pass ends at the first start after the budget is spent, and reports whether it got to the end before that.
func (d *Dispatcher) pass(starts iter.Seq[sched.Holding], budget int) (whole bool) {
	var hosts []string
	before, whole := d.State.Cluster.Work, true
	for start := range starts {
		job := d.State.Job(start.Job)
		d.runs.start(job, d.Startable(job).First(), start)
		hosts = append(hosts, hostsWithSubordinates(d.config(), start.Allocation)...)
		whole = start.More || d.State.Cluster.Work-before < budget
		if !whole {
			break
		}
	}
	for _, victim := range d.Scheduler.TakeVictims() {
		d.runs.preempt(victim)
	}
	d.due = !whole
	d.runs.reviewSuspensions(hosts...)
	return whole
}

// timers holds the times at which jobs must be looked at again.
type timers struct{ *btree.BTreeG[timer] }

type timer struct {
	at  time.Time
	job id.Job
}

func newTimers() timers {
	return timers{btree.NewBTreeG(func(a, b timer) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.job, b.job)) < 0 })}
}

// due takes out each job whose time has come.
func (t timers) due(now time.Time) iter.Seq[id.Job] {
	return func(yield func(id.Job) bool) {
		for next, found := t.Min(); found && !next.at.After(now); next, found = t.Min() {
			t.Delete(next)
			if !yield(next.job) {
				return
			}
		}
	}
}
