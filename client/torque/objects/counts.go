package objects

import (
	"fmt"
	"strconv"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Counts counts jobs by state. Each member of an array counts as a job.
type Counts struct {
	Queued, Held, Waiting, Running, Exiting, Complete int

	// nodes and memory are what the running jobs hold.
	nodes  int
	memory uint64
}

// Total counts the jobs in all states.
func (n Counts) Total() int {
	return n.Queued + n.Held + n.Waiting + n.Running + n.Exiting + n.Complete
}

// Counts counts the jobs of a queue or, for "", of the whole cluster.
func (c *Cluster) Counts(queue string) (n Counts) {
	for _, job := range c.jobs {
		for _, run := range job.Runs {
			if queue == "" || run.Allocation.Shares[0].Queue == queue {
				n.addRun(job, run)
			}
		}
		// A Grid Engine job is in no queue while it waits, unless it names just one.
		if named := job.Spec.GetHard().GetQueues(); queue == "" || job.Queue == queue || len(named) == 1 && named[0] == queue {
			n.addNotRunning(job)
		}
	}
	return n
}

func (n *Counts) addRun(job *pb.JobStatus, run *pb.RunStatus) {
	if run.Stopping {
		n.Exiting++
	} else {
		n.Running++
	}
	n.nodes += len(jobattr.Hosts(run.Allocation))
	n.memory += reslist.Of(job.Spec).Shown().Amount(reslist.Memory)
}

func (n *Counts) addNotRunning(job *pb.JobStatus) {
	n.Complete += max(int(job.Counts.GetSucceeded()+job.Counts.GetFailed()), render.If(job.Left != nil, 1))
	queuedBefore := n.Queued
	for _, group := range job.Waiting {
		count := &n.Queued
		if jobinfo.Held(group) || group.Failed {
			count = &n.Held
		} else if group.WaitsForTime {
			count = &n.Waiting
		}
		*count += taskset.Count(group.Tasks...)
	}
	// Members beyond an array's slot limit are listed as held.
	if limit := int(job.Spec.GetTaskConcurrency()); limit > 0 {
		beyond := max(n.Queued-queuedBefore-max(limit-len(job.Runs), 0), 0)
		n.Queued, n.Held = n.Queued-beyond, n.Held+beyond
	}
}

func (n Counts) jobs() Attributes {
	return Attributes{
		readOnlyAttribute("total_jobs", strconv.Itoa(n.Total())),
		readOnlyAttribute("state_count", fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Complete:%d ",
			n.Queued, n.Held, n.Waiting, n.Running, n.Exiting, n.Complete)),
	}
}

func (n Counts) assigned() (all Attributes) {
	if n.memory > 0 {
		all = append(all, readOnlyAttribute("resources_assigned.mem", fmt.Sprint(n.memory, "b")))
	}
	if n.nodes > 0 {
		all = append(all, readOnlyAttribute("resources_assigned.nodect", strconv.Itoa(n.nodes)))
	}
	return all
}
