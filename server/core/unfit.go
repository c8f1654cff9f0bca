package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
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
	if run.Verdict.Step == pb.Step_STEP_HOST && awaitsNameService(condition.Excluded[job.Owner.Name]) {
		return true // the host says itself when it is ready, and the try does not count against the job
	}
	if c.trials[job.ID] == nil {
		c.trials[job.ID] = trial{}
	}
	if c.trials[job.ID][run.Task] == nil {
		c.trials[job.ID][run.Task] = map[string]bool{}
	}
	tried := c.trials[job.ID][run.Task]
	if tried[host] = true; len(tried) >= hostsToTry || !c.Cluster.Query(c.request(job)).FitsWithout(tried) {
		// It is the job after all, so the hosts are cleared.
		for name := range tried {
			if other := c.Cluster.Hosts[name]; other != nil && !awaitsNameService(other.Excluded[job.Owner.Name]) {
				delete(other.Excluded, job.Owner.Name)
			}
		}
		delete(c.trials[job.ID], run.Task)
		return false
	}
	if condition.Excluded == nil {
		condition.Excluded = map[string]sched.Exclusion{}
	}
	condition.Excluded[job.Owner.Name] = sched.Exclusion{Reason: run.Verdict.Detail, Until: c.now().Add(unfitPeriod)}
	return true
}

// awaitsNameService reports whether a host has set itself aside. That lasts until the host says otherwise.
func awaitsNameService(u sched.Exclusion) bool { return u.Reason != "" && u.Until.IsZero() }

// takeUnanswered sets a host aside for just the users whom its name service has not answered about.
func (c *Core) takeUnanswered(condition *sched.Condition, reasons map[string]string) {
	for user, u := range condition.Excluded {
		if awaitsNameService(u) && reasons[user] == "" {
			delete(condition.Excluded, user)
			c.unsettled = true
		}
	}
	for user, reason := range reasons {
		if condition.Excluded == nil {
			condition.Excluded = map[string]sched.Exclusion{}
		}
		condition.Excluded[user] = sched.Exclusion{Reason: reason}
	}
}

// pardon lets hosts try again.
func (c *Core) pardon() {
	for _, condition := range c.Cluster.Hosts {
		before := len(condition.Excluded)
		maps.DeleteFunc(condition.Excluded, func(_ string, u sched.Exclusion) bool { return !awaitsNameService(u) && !u.Until.After(c.now()) })
		c.unsettled = c.unsettled || len(condition.Excluded) < before
	}
}

func unfitness(viewer Viewer, host string, condition *sched.Condition) (lines []string) {
	for _, user := range slices.Sorted(maps.Keys(condition.Excluded)) {
		if viewer.Sees(user) {
			lines = append(lines, fmt.Sprintf("host %s is set aside for the jobs of %s: %s", host, user, condition.Excluded[user].Reason))
		}
	}
	return lines
}
