package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/server/state"
)

// A host can be sick for one user alone: its name service has lost them, or their
// home is not mounted. From one failure that cannot be told from a mistake in the
// job, so the task tries a few other hosts before it takes the blame.

const (
	unfitPeriod = 45 * time.Second
	hostsToTry  = 3
)

// trial is the hosts on which a task has failed to start in that way.
type trial map[id.Task]map[string]bool

// tryElsewhere sets the host aside for the run's owner, and reports whether the task should wait for another.
func (c *Core) tryElsewhere(run *state.Run) bool {
	job, host := run.Job, run.Verdict.Host
	condition := c.Cluster.Hosts[host]
	if !run.Verdict.Unfit || condition == nil || job.Outline.Session != nil {
		return false
	}
	if c.trials[job.ID] == nil {
		c.trials[job.ID] = trial{}
	}
	if c.trials[job.ID][run.Task] == nil {
		c.trials[job.ID][run.Task] = map[string]bool{}
	}
	tried := c.trials[job.ID][run.Task]
	if tried[host] = true; len(tried) >= hostsToTry || !c.Cluster.FitsWithout(c.request(job), tried) {
		// It is the job after all, so the hosts are cleared.
		for name := range tried {
			if other := c.Cluster.Hosts[name]; other != nil {
				delete(other.Unfit, job.Owner.Name)
			}
		}
		delete(c.trials[job.ID], run.Task)
		return false
	}
	if condition.Unfit == nil {
		condition.Unfit = map[string]sched.Unfitness{}
	}
	condition.Unfit[job.Owner.Name] = sched.Unfitness{Reason: run.Verdict.Detail, Until: c.now().Add(unfitPeriod)}
	return true
}

// pardon lets hosts try again.
func (c *Core) pardon() {
	for _, condition := range c.Cluster.Hosts {
		before := len(condition.Unfit)
		maps.DeleteFunc(condition.Unfit, func(_ string, u sched.Unfitness) bool { return !u.Until.After(c.now()) })
		c.unsettled = c.unsettled || len(condition.Unfit) < before
	}
}

func unfitness(viewer Viewer, host string, condition *sched.Condition) (lines []string) {
	for _, user := range slices.Sorted(maps.Keys(condition.Unfit)) {
		if viewer.Sees(user) {
			lines = append(lines, fmt.Sprintf("host %s is set aside for the jobs of %s: %s", host, user, condition.Unfit[user].Reason))
		}
	}
	return lines
}
