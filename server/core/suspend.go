package core

import (
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// Only what a person suspends is recorded. Calendars, subordinate queues and
// suspend thresholds are worked out again, here, whenever they may have changed.

func (c *Core) queueSuspended(run *state.Run) bool {
	return slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool {
		return c.Cluster.State(c.Site().Instance(sched.InstanceOf(share))).Suspended()
	})
}

func (c *Core) isThrottled(run *state.Run) bool {
	return c.progress[run.ID] != nil && c.progress[run.ID].throttled
}

func (c *Core) mustPause(run *state.Run) bool {
	return run.Suspended || c.isThrottled(run) || c.queueSuspended(run)
}

// occasions are the letters that say when a job is checkpointed.
func (c *Core) occasions(job *state.Job) string {
	checkpointing := job.Outline.Checkpointing
	if checkpointing == nil || checkpointing.Occasions != nil {
		return checkpointing.GetOccasions()
	}
	return c.Site().Checkpoints[checkpointing.Environment].Occasions
}

// pauseOrResume tells a run's hosts if it should change. One that can move does so rather than stand still.
func (c *Core) pauseOrResume(run *state.Run) {
	switch pause := c.mustPause(run); {
	case run.Verdict != nil || pause == (c.progress[run.ID] != nil && c.progress[run.ID].paused):
	case pause && strings.Contains(c.occasions(run.Job), "x"):
		c.stop(run, &pb.Verdict{Cause: pb.Cause_CAUSE_RESCHEDULED, Detail: "it was suspended, and its checkpoint environment moves it"})
	default:
		c.instruct(run)
	}
}

func (c *Core) reconsider(hosts ...string) {
	for _, host := range hosts {
		for _, run := range c.runsOn(host) {
			c.pauseOrResume(run)
		}
	}
}

// hostsWithSubordinates lists where taking or freeing an allocation may suspend or resume other runs.
func (c *Core) hostsWithSubordinates(allocation *pb.Allocation) []string {
	var hosts []string
	for _, share := range allocation.Shares {
		if len(c.Site().Instance(sched.InstanceOf(share)).Subordinates) > 0 {
			hosts = append(hosts, share.Host)
		}
	}
	return hosts
}

func (c *Core) followCalendars() {
	for _, instance := range c.Site().Instances {
		if now := c.Cluster.State(instance).Calendar(); now != c.calendars[instance.InstanceName] {
			c.calendars[instance.InstanceName], c.unsettled = now, true
			c.reconsider(instance.Host)
		}
	}
}

// throttle suspends the newest runs of each instance that is past a suspend
// threshold, a few at each interval, and resumes them the same way afterwards.
func (c *Core) throttle() {
	for _, instance := range c.Site().Instances {
		last, throttling := c.throttled[instance.InstanceName]
		overloaded := len(instance.SuspendThresholds) > 0 && c.Cluster.State(instance).Alarms(instance.SuspendThresholds) != nil
		if throttling && c.now().Sub(last) >= instance.SuspendInterval || !throttling && overloaded {
			c.throttleInstance(instance, overloaded)
		}
	}
}

func (c *Core) throttleInstance(instance *config.Instance, overloaded bool) {
	runs := slices.DeleteFunc(c.runsIn(instance.InstanceName), func(run *state.Run) bool { return c.isThrottled(run) == overloaded })
	if overloaded {
		slices.Reverse(runs)
	}
	count := min(len(runs), max(instance.SuspendCount, 1))
	for _, run := range runs[:count] {
		c.progressOf(run).throttled = overloaded
		c.pauseOrResume(run)
	}
	if c.throttled[instance.InstanceName] = c.now(); !overloaded && count == len(runs) {
		delete(c.throttled, instance.InstanceName)
	}
}
