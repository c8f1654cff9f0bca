package objects

import (
	"fmt"
	"strconv"

	"gridiron/client/jobinfo"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

// Counts are jobs by state. Each member of an array is one.
type Counts struct {
	Queued, Held, Waiting, Running, Exiting, Complete int

	// What the running ones have.
	nodes  int
	memory uint64
}

// Total is all of them.
func (n Counts) Total() int {
	return n.Queued + n.Held + n.Waiting + n.Running + n.Exiting + n.Complete
}

// Counts gives those of a queue or, for "", of the cluster.
func (c *Cluster) Counts(queue string) (n Counts) {
	for _, job := range c.jobs {
		for _, run := range job.Runs {
			if queue == "" || run.Allocation.Shares[0].Queue == queue {
				n.addRun(job, run)
			}
		}
		// A Grid Engine job is in no queue while it waits, unless it names just one.
		if named := job.Spec.GetHard().GetQueues(); queue == "" || job.Queue == queue || len(named) == 1 && named[0] == queue {
			n.addIdle(job)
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
	for i, share := range run.Allocation.Shares {
		if i == 0 || share.Host != run.Allocation.Shares[i-1].Host {
			n.nodes++
		}
	}
	n.memory += requisition.Of(job.Spec.GetQueueRequest()).Amount(requisition.Memory)
}

func (n *Counts) addIdle(job *pb.JobStatus) {
	over := int(job.Counts.GetSucceeded() + job.Counts.GetFailed())
	if job.Left != nil {
		over = max(over, 1)
	}
	n.Complete += over
	queuedBefore := n.Queued
	for _, group := range job.Waiting {
		count := &n.Queued
		if jobinfo.Held(group) || group.Failed {
			count = &n.Held
		} else if group.WaitsForTime {
			count = &n.Waiting
		}
		for _, tasks := range group.Tasks {
			*count += int((tasks.Last-tasks.First)/max(tasks.Step, 1)) + 1
		}
	}
	// Members beyond an array's slot limit are listed as held.
	if limit := int(job.Spec.GetTaskConcurrency()); limit > 0 {
		beyond := max(n.Queued-queuedBefore-max(limit-len(job.Runs), 0), 0)
		n.Queued, n.Held = n.Queued-beyond, n.Held+beyond
	}
}

func (n Counts) jobs() Attributes {
	return Attributes{
		report("total_jobs", strconv.Itoa(n.Total())),
		report("state_count", fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Complete:%d ",
			n.Queued, n.Held, n.Waiting, n.Running, n.Exiting, n.Complete)),
	}
}

func (n Counts) assigned() (all Attributes) {
	if n.memory > 0 {
		all = append(all, report("resources_assigned.mem", fmt.Sprint(n.memory, "b")))
	}
	if n.nodes > 0 {
		all = append(all, report("resources_assigned.nodect", strconv.Itoa(n.nodes)))
	}
	return all
}
