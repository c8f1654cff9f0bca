// Package simulate replays jobs through the scheduling policy, on a clock of its own.
package simulate

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// Job is one task to replay.
type Job struct {
	Submitted time.Time
	User      *pb.User
	// Spec is all that the policy knows of the job: its time limit, parallelism, project and priority.
	Spec *pb.JobSpec
	// Runs is how long the job turns out to take.
	Runs time.Duration
}

// Outcome is what became of a job. A job that can never run is not Started.
type Outcome struct {
	Wait    time.Duration
	Started bool
}

// Uniform is a new cluster with all of its slots on one host.
func Uniform(slots int) config.Objects {
	stored := config.Objects{}.With(config.Initial("head", "root"))
	stored = stored.With(config.AddHost(stored, "all", slots))
	// The cap that a new cluster's environment has must not be what is measured.
	config.Set(stored[config.Key{Kind: pb.Kind_KIND_PARALLEL_ENVIRONMENT, Name: "mpi"}], config.Slots, strconv.Itoa(slots))
	return stored
}

// BoundedSlowdown is a job's time in the system over its run time, where a run counts as at least ten seconds.
func BoundedSlowdown(wait, run time.Duration) float64 {
	return max(1, (wait+run).Seconds()/max(run, 10*time.Second).Seconds())
}

type runEnd struct {
	at time.Time
	sched.Holding
}

// Run gives an Outcome for each job, in their order. Every host is up, and reports no load.
func Run(cfg *config.Cluster, jobs []Job, policy sched.Policy) []Outcome {
	cluster := sched.NewCluster(cfg)
	scheduler := sched.New(cluster, policy)
	for host := range cfg.Hosts {
		cluster.Hosts[host] = &sched.Condition{Connected: true}
	}
	// Jobs are numbered in the order of their submission, as the server numbers them.
	order := make([]int, len(jobs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return jobs[a].Submitted.Compare(jobs[b].Submitted) })
	ends := btree.NewBTreeG(func(a, b runEnd) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.Job, b.Job)) < 0 })
	outcomes := make([]Outcome, len(jobs))

	for arrived := 0; arrived < len(jobs) || ends.Len() > 0; {
		next, running := ends.Min()
		decayed := cluster.NextDecay()
		cluster.Now = next.at
		if !running || arrived < len(jobs) && jobs[order[arrived]].Submitted.Before(next.at) {
			cluster.Now = jobs[order[arrived]].Submitted
		}
		if !decayed.IsZero() && decayed.Before(cluster.Now) {
			cluster.Now = decayed
		}
		for ; running && !next.at.After(cluster.Now); next, running = ends.Min() {
			ends.Delete(next)
			cluster.Refund(id.Run(next.Job))
			cluster.Remember(cluster.Consume(next.Holding, next.FullUse(next.at), next.at))
		}
		for ; arrived < len(jobs) && !jobs[order[arrived]].Submitted.After(cluster.Now); arrived++ {
			job := jobs[order[arrived]]
			scheduler.Backlog.Add(id.Job(arrived+1), job.User, job.Spec, job.Submitted)
		}
		for start := range scheduler.ScheduleAll() {
			index := order[start.Job-1]
			outcomes[index] = Outcome{cluster.Now.Sub(jobs[index].Submitted), true}
			cluster.Charge(id.Run(start.Job), start)
			scheduler.Backlog.Remove(start.Job)
			ends.Set(runEnd{cluster.Now.Add(jobs[index].Runs), start})
		}
	}
	return outcomes
}
