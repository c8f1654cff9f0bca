package core

import (
	"slices"
	"time"

	"gridiron/policy/calendar"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// Only what a person suspends is recorded. What calendars, subordinate queues and
// suspend thresholds want is worked out again whenever it may have changed.

// QueueSuspended reports whether any of a run's queue instances is suspended.
func (r *Runs) QueueSuspended(run *state.Run) bool {
	return slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool {
		return r.State.Cluster.State(r.config().Instance(sched.InstanceOf(share))).Suspended()
	})
}

// Preempted reports whether slot-wise subordination wants a run suspended on any of its hosts.
func (r *Runs) Preempted(run *state.Run) bool {
	return slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool {
		host := r.config().Hosts[share.Host]
		return host.Hierarchies != nil && sched.Preempted(host, r.busyOn(host.Name))[run.ID]
	})
}

// busyOn has the runs on a host that nothing else has suspended.
func (r *Runs) busyOn(host string) map[id.Run]*pb.Allocation {
	busy := map[id.Run]*pb.Allocation{}
	for number, run := range r.State.OnHost[host] {
		if !run.Suspended && !r.Live(run).Throttled && !r.QueueSuspended(run) {
			busy[number] = run.Allocation
		}
	}
	return busy
}

// reviewWithNeighbours is reviewSuspension, also for the runs that may take a run's place or give theirs up to it.
func (r *Runs) reviewWithNeighbours(run *state.Run) {
	r.reviewSuspension(run)
	r.reviewSuspensions(hostsWithSubordinates(r.config(), run.Allocation)...)
}

// Suspended reports whether a run should stand still, for any reason.
func (r *Runs) Suspended(run *state.Run) bool {
	return run.Suspended || r.Live(run).Throttled || r.QueueSuspended(run) || r.Preempted(run)
}

// reviewSuspension tells a run's hosts if it should stop or go on. A run that can move does so rather than stand still.
func (r *Runs) reviewSuspension(run *state.Run) {
	switch suspended := r.Suspended(run); {
	case run.Verdict != nil || suspended == r.Live(run).paused && stopsClock(run, suspended) == run.ClockStopped():
	case suspended && checkpointsOn(r.config(), run.Job, "x"):
		r.stop(run, &pb.Verdict{Cause: pb.Cause_CAUSE_RESCHEDULED, Migrates: true, Detail: "it was suspended, and its checkpoint environment moves it"})
	default:
		r.instruct(run)
	}
}

// stopsClock leaves out the owner's own suspension, with which a job could keep its slots past any time limit.
func stopsClock(run *state.Run, suspended bool) bool {
	return suspended && !run.SuspendedByOwner && run.Job.Spec().ClockStopsInSuspension
}

// setClock keeps the server's count of a run's time in step with that of its first host, which goes by the last order that it got.
func (r *Runs) setClock(run *state.Run, stopped bool) {
	if stopped != run.ClockStopped() {
		r.record(&pb.Record{Decision: &pb.Record_ClockChanged{ClockChanged: &pb.ClockChanged{Run: run.Id, Stopped: stopped}}})
	}
}

func (r *Runs) reviewSuspensions(hosts ...string) {
	for _, host := range hosts {
		for _, run := range r.State.RunsOn(host) {
			r.reviewSuspension(run)
		}
	}
}

// hostsWithSubordinates lists where taking or freeing an allocation may suspend or resume other runs.
func hostsWithSubordinates(cluster *config.Cluster, allocation *pb.Allocation) (hosts []string) {
	for _, share := range allocation.Shares {
		if len(cluster.Instance(sched.InstanceOf(share)).Subordinates) > 0 || cluster.Hosts[share.Host].Hierarchies != nil {
			hosts = append(hosts, share.Host)
		}
	}
	return hosts
}

// thresholds suspends and resumes runs as time passes: by their queues' calendars, and by their suspend thresholds.
type thresholds struct {
	*Journal
	runs *Runs
	// calendars is what each instance's calendar said at the last tick.
	calendars map[config.InstanceName]calendar.State
	// throttled is when each overloaded instance last suspended or resumed runs.
	throttled map[config.InstanceName]time.Time
}

func newThresholds(j *Journal, runs *Runs) *thresholds {
	return &thresholds{j, runs, map[config.InstanceName]calendar.State{}, map[config.InstanceName]time.Time{}}
}

// followCalendars reports whether any calendar has opened or closed an instance.
func (t *thresholds) followCalendars() (changed bool) {
	for _, instance := range t.config().Instances {
		if now := t.State.Cluster.State(instance).Calendar(); now != t.calendars[instance.InstanceName] {
			t.calendars[instance.InstanceName], changed = now, true
			t.runs.reviewSuspensions(instance.Host)
		}
	}
	return changed
}

// followLoad suspends the newest runs of each instance that is past a suspend
// threshold, a few at each interval, and resumes them the same way afterwards.
func (t *thresholds) followLoad() {
	for _, instance := range t.config().Instances {
		last, throttling := t.throttled[instance.InstanceName]
		overloaded := len(instance.SuspendThresholds) > 0 && t.State.Cluster.State(instance).SuspendAlarms() != nil
		if throttling && t.now().Sub(last) >= instance.SuspendInterval || !throttling && overloaded {
			t.throttle(instance, overloaded)
		}
	}
}

func (t *thresholds) throttle(instance *config.Instance, overloaded bool) {
	runs := slices.DeleteFunc(t.State.RunsIn(instance.InstanceName), func(run *state.Run) bool { return t.runs.Live(run).Throttled == overloaded })
	if overloaded {
		slices.Reverse(runs)
	}
	count := min(len(runs), max(instance.SuspendCount, 1))
	for _, run := range runs[:count] {
		t.runs.changeLive(run).Throttled = overloaded
		t.runs.reviewWithNeighbours(run)
	}
	t.throttled[instance.InstanceName] = t.now()
	if !overloaded && count == len(runs) {
		delete(t.throttled, instance.InstanceName)
	}
}
