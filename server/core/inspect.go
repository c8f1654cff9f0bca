package core

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// maxAdvised is how many jobs of one request get advice.
const maxAdvised = 3

func (c *Core) advise(status *pb.JobStatus, job *state.Job) {
	if status.Never {
		status.Remedies = c.Cluster.Query(c.request(job)).Remedies()
		return
	}
	status.StartEstimate = c.scheduler.EstimateStart(job.ID, c.readyTasks)
}

// readyTasks is how many more tasks a job in the backlog could start.
func (c *Core) readyTasks(number id.Job) int {
	job := c.Job(number)
	ready := c.startable(job).Len()
	if limit, _ := c.concurrency(job); limit > 0 {
		ready = min(ready, limit-len(job.Runs))
	}
	return ready
}

// addVitals keeps programs and paths from those who may not see inside the job.
func (c *Core) addVitals(status *pb.JobStatus, job *state.Job, inside bool) {
	for _, described := range status.Runs {
		run := job.Runs[id.Task(described.Task)]
		described.SilentHosts = c.silentHosts(run)
		for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
			if progress := c.progress[run.ID]; progress != nil && progress.vitals[host] != nil {
				vitals := proto.CloneOf(progress.vitals[host])
				if vitals.Host = host; !inside {
					vitals.Crashes = nil
				}
				described.Health = append(described.Health, vitals)
			}
		}
	}
}

// RunPart is one run on one host, and how to reach that.
type RunPart struct {
	Run  id.Run
	Task id.Task
	*pb.Contact
}

// Parts lists where a job, or one task of it, runs now, for its owner or a manager. A run's first host comes first.
func (c *Core) Parts(caller Caller, number id.Job, task *uint32) (parts []RunPart, err error) {
	job := c.Job(number)
	switch {
	case number == 0 || number > c.LastJob:
		return nil, noSuchJob(uint64(number))
	case job == nil:
		return nil, refuse(pb.Problem_KIND_NOT_FOUND, pb.Problem_RULE_ENDED, "", "job %d has ended", number)
	case !caller.Manager && !caller.owns(job):
		return nil, c.notOwner(caller, job)
	}
	for _, run := range job.SortedRuns() {
		if task != nil && job.Array() && id.Task(*task) != run.Task {
			continue
		}
		left := maps.Clone(run.Parts)
		for _, share := range run.Allocation.Shares {
			if _, there := left[share.Host]; there {
				parts = append(parts, RunPart{run.ID, run.Task, c.contact(share.Host)})
				delete(left, share.Host)
			}
		}
	}
	if parts == nil {
		return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d is not running", number)
	}
	return parts, nil
}
