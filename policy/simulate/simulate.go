// Package simulate replays jobs through the scheduling policy, on a clock of its own.
package simulate

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// Job is one task to replay.
type Job struct {
	Submitted time.Time
	User      *pb.User
	// Spec is all that the policy knows of it: its time limit, parallelism, project and priority.
	Spec *pb.JobSpec
	// Runs is how long it turns out to take.
	Runs time.Duration
}

// Outcome is what became of a job. One that can never run is not Started.
type Outcome struct {
	Wait    time.Duration
	Started bool
}

// Uniform is a new cluster with all of its slots on one host.
func Uniform(slots int) config.Objects {
	stored := config.Objects{}.With(config.Initial("head", "root"))
	stored = stored.With(config.Admit(stored, "all", slots))
	// The cap that a new cluster's environment has must not be what is measured.
	mpi := stored[config.Key{Kind: pb.Kind_KIND_PARALLEL_ENVIRONMENT, Name: "mpi"}]
	settings := slices.DeleteFunc(slices.Clone(mpi.Settings), func(s *pb.Setting) bool { return s.Name == config.Slots })
	roomy := &pb.Object{Kind: mpi.Kind, Name: mpi.Name, Settings: append(settings, &pb.Setting{Name: config.Slots, Value: strconv.Itoa(slots)})}
	return stored.With([]*pb.Change{{Old: mpi, New: roomy}})
}

// BoundedSlowdown is a job's time in the system over its run time, where a run counts as at least ten seconds.
func BoundedSlowdown(wait, run time.Duration) float64 {
	return max(1, (wait+run).Seconds()/max(run, 10*time.Second).Seconds())
}

type ending struct {
	at time.Time
	sched.Holding
}

// Run gives an Outcome for each job, in their order. Every host is up, and reports no load.
func Run(s *config.Cluster, jobs []Job, policy sched.Policy) []Outcome {
	cluster, backlog := sched.NewCluster(s), sched.NewBacklog()
	backlog.Policy = policy
	for host := range s.Hosts {
		cluster.Hosts[host] = &sched.Condition{Connected: true}
	}
	// Jobs are numbered in the order of their submission, as the server numbers them.
	order := make([]int, len(jobs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return jobs[a].Submitted.Compare(jobs[b].Submitted) })
	endings := btree.NewBTreeG(func(a, b ending) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.Job, b.Job)) < 0 })
	outcomes := make([]Outcome, len(jobs))

	for arrived := 0; arrived < len(jobs) || endings.Len() > 0; {
		next, running := endings.Min()
		if cluster.Now = next.at; !running || arrived < len(jobs) && jobs[order[arrived]].Submitted.Before(next.at) {
			cluster.Now = jobs[order[arrived]].Submitted
		}
		for ; running && !next.at.After(cluster.Now); next, running = endings.Min() {
			endings.Delete(next)
			cluster.Refund(id.Run(next.Job))
			busy := durationpb.New(next.at.Sub(next.Since) * time.Duration(sched.Slots(next.Allocation)))
			cluster.Remember(cluster.Consume(next.Holding, &pb.Usage{UserTime: busy}, next.at))
		}
		for ; arrived < len(jobs) && !jobs[order[arrived]].Submitted.After(cluster.Now); arrived++ {
			job := jobs[order[arrived]]
			backlog.Add(id.Job(arrived+1), job.User, job.Spec, job.Submitted)
		}
		for start := range backlog.ScheduleAll(cluster) {
			index := order[start.Job-1]
			outcomes[index] = Outcome{cluster.Now.Sub(jobs[index].Submitted), true}
			cluster.Charge(id.Run(start.Job), start)
			backlog.Remove(start.Job)
			endings.Set(ending{cluster.Now.Add(jobs[index].Runs), start})
		}
	}
	return outcomes
}
