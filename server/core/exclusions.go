package core

import (
	"maps"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// A host can be faulty for one user alone: its name service has lost them, or their
// home is not mounted. From one failure that cannot be told from a mistake in the
// job, so the task tries a few other hosts before it takes the blame.
const (
	exclusionPeriod = 45 * time.Second
	hostsToTry      = 3
)

// exclusions sets hosts aside for single users.
type exclusions struct {
	*Journal
	// tried has the hosts on which each task has failed to start in that way.
	tried map[id.Job]map[id.Task]map[string]bool
}

func newExclusions(j *Journal) *exclusions {
	e := &exclusions{j, map[id.Job]map[id.Task]map[string]bool{}}
	j.onJob = append(j.onJob, func(number id.Job) {
		if len(e.tried) > 0 && j.State.Job(number) == nil {
			delete(e.tried, number)
		}
	})
	return e
}

// tryElsewhere is for a run whose verdict says that its host may be faulty. It sets the host aside for the run's owner, and reports whether the task should wait for another.
func (e *exclusions) tryElsewhere(run *state.Run, request *sched.Request) bool {
	job, owner, hosts := run.Job, run.Job.Owner.Name, e.State.Cluster.Hosts
	condition := hosts[run.Verdict.Host]
	if condition == nil || job.SchedSpec.Session != nil {
		return false
	}
	if run.Verdict.Step == pb.Step_STEP_HOST && awaitsNameService(condition.Excluded[owner]) {
		return true // the host says itself when it is ready, and the try does not count against the job
	}
	if e.tried[job.ID] == nil {
		e.tried[job.ID] = map[id.Task]map[string]bool{}
	}
	tried := map[string]bool{run.Verdict.Host: true}
	maps.Copy(tried, e.tried[job.ID][run.Task])
	if len(tried) < hostsToTry && e.State.Cluster.Query(request).FitsWithout(tried) {
		e.tried[job.ID][run.Task] = tried
		condition.Excluded[owner] = sched.Exclusion{Reason: run.Verdict.Detail, Until: e.now().Add(exclusionPeriod)}
		return true
	}
	// The fault is the job's after all, so the hosts are cleared.
	for name := range tried {
		if other := hosts[name]; other != nil && !awaitsNameService(other.Excluded[owner]) {
			delete(other.Excluded, owner)
		}
	}
	delete(e.tried[job.ID], run.Task)
	return false
}

// awaitsNameService reports whether a host has set itself aside. That lasts until the host says otherwise.
func awaitsNameService(e sched.Exclusion) bool { return e.Reason != "" && e.Until.IsZero() }

// followNameService sets a host aside for just the users whom its name service has not answered about. It reports whether it has lifted an exclusion.
func followNameService(condition *sched.Condition, reasons map[string]string) (lifted bool) {
	lifted = lift(condition, func(user string, e sched.Exclusion) bool { return awaitsNameService(e) && reasons[user] == "" })
	for user, reason := range reasons {
		condition.Excluded[user] = sched.Exclusion{Reason: reason}
	}
	return lifted
}

// expire lets hosts try again, and reports whether any may.
func (e *exclusions) expire() (lifted bool) {
	for _, condition := range e.State.Cluster.Hosts {
		lifted = lift(condition, func(_ string, x sched.Exclusion) bool { return !awaitsNameService(x) && !x.Until.After(e.now()) }) || lifted
	}
	return lifted
}

func lift(condition *sched.Condition, over func(user string, e sched.Exclusion) bool) bool {
	before := len(condition.Excluded)
	maps.DeleteFunc(condition.Excluded, over)
	return len(condition.Excluded) < before
}
