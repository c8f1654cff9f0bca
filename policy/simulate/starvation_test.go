package simulate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

var (
	epoch = time.Unix(1e9, 0)
	hosts = map[string]int{"a": 2, "b": 4, "c": 8}
)

// site has three hosts of several sizes. If it is owned, olga's queue preempts all.q.
func site(t *testing.T, owned bool, params string) *config.Cluster {
	stored := config.Objects{}.With(config.Initial("head", "root"))
	stored = stored.With(config.AddHosts(stored, hosts))
	set := func(kind pb.Kind, name string, pairs ...string) {
		key := config.Key{Kind: kind, Name: name}
		if stored[key] == nil {
			stored[key] = config.Template(key)
		}
		for ; len(pairs) > 0; pairs = pairs[2:] {
			config.Set(stored[key], pairs[0], pairs[1])
		}
	}
	set(pb.Kind_KIND_SCHEDULER, config.Global, "params", params)
	if owned {
		for host, slots := range hosts {
			set(pb.Kind_KIND_EXEC_HOST, host, "complex_values", fmt.Sprint("slots=", slots))
		}
		set(pb.Kind_KIND_USER_SET, "owners", "entries", "olga")
		set(pb.Kind_KIND_QUEUE, "all.q", "xuser_lists", "owners")
		set(pb.Kind_KIND_QUEUE, "own.q", "hostlist", "@allhosts", "slots", "8", "pe_list", "smp mpi", "user_lists", "owners", "preempt_list", "all.q")
	}
	cfg, err := config.Compile(stored)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func jobAt(at time.Duration, user, environment string, slots int, runs time.Duration) simulate.Job {
	return simulate.Job{Submitted: epoch.Add(at), User: &pb.User{Name: user}, Runs: runs, Spec: &pb.JobSpec{
		Hard:        &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(2 * runs.Seconds())}}},
		Parallelism: &pb.Parallelism{Environment: environment, Slots: []*pb.Range{{First: uint32(slots), Last: uint32(slots), Step: 1}}},
	}}
}

const (
	day    = 24 * time.Hour
	stream = 10 * day
)

// smallJobs lasts for the stream. Each takes a slot for one to four hours, and together they ask for so many slots.
func smallJobs(random *rand.Rand, slots int, users ...string) (jobs []simulate.Job) {
	for at := time.Duration(0); at < stream; at += time.Duration(random.Int64N(int64(5*time.Hour) / int64(slots))).Round(time.Second) {
		jobs = append(jobs, jobAt(at, users[random.IntN(len(users))], "smp", 1, time.Duration(60+30*random.IntN(7))*time.Minute))
	}
	return jobs
}

// wideJobs come early, from a user with more past use than any other.
func wideJobs(random *rand.Rand, user string) []simulate.Job {
	return []simulate.Job{
		jobAt(0, user, "mpi", 14, 12*time.Hour),
		jobAt(day, user, "smp", 5+random.IntN(4), 5*time.Hour), jobAt(day, user, "mpi", 9+random.IntN(6), 5*time.Hour),
	}
}

func mustEndWithin(t *testing.T, seed uint64, bound time.Duration, jobs []simulate.Job, outcomes []simulate.Outcome) {
	for i, job := range jobs {
		if !outcomes[i].Started || outcomes[i].Wait > bound {
			t.Fatalf("seed %d: %s's job for %v has %+v", seed, job.User.Name, job.Spec.Parallelism, outcomes[i])
		}
	}
}

func TestNoJobStarvesUnderPacking(t *testing.T) {
	cfg := site(t, false, "none")
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		jobs := append(wideJobs(random, "wendy"), smallJobs(random, 14, "ann", "bob", "cid")...)
		mustEndWithin(t, seed, 3*day, jobs, simulate.Run(cfg, jobs, sched.FairShare))
	}
}

// A guest waits only while the owner leaves it no room. Her wide jobs wait for no guest but one that has reached PREEMPT_LIMIT.
func TestNoJobStarvesUnderPreemption(t *testing.T) {
	cfg, spared := site(t, true, "PREEMPT_LIMIT=2"), 0
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		// The owner is never quite away, so the first job, for all slots, must wait for the stream to end, and must hold up no other until then.
		jobs := []simulate.Job{jobAt(time.Hour, "walt", "mpi", 14, time.Hour)}
		for at := time.Duration(0); at < stream; at += time.Hour {
			jobs = append(jobs, jobAt(at, "olga", "smp", 1, 90*time.Minute))
		}
		jobs = slices.Concat(jobs, wideJobs(random, "olga")[1:2], smallJobs(random, 2, "olga"), smallJobs(random, 7, "ann", "bob"),
			[]simulate.Job{jobAt(3*day, "wendy", "mpi", 6+random.IntN(4), 8*time.Hour), jobAt(3*day, "wendy", "smp", 5+random.IntN(2), 8*time.Hour)})
		outcomes := simulate.Run(cfg, jobs, sched.FairShare)
		mustEndWithin(t, seed, stream+day, jobs[:1], outcomes[:1])
		mustEndWithin(t, seed, 4*day, jobs[1:], outcomes[1:])
		for i, outcome := range outcomes {
			if outcome.Preemptions > cfg.Preemption.Limit || jobs[i].User.Name == "olga" && (outcome.Preemptions > 0 || outcome.Wait > day/2) {
				t.Fatalf("seed %d: %s's job has %+v", seed, jobs[i].User.Name, outcome)
			}
			spared += outcome.Preemptions / cfg.Preemption.Limit
		}
	}
	if spared == 0 {
		t.Error("no job has reached PREEMPT_LIMIT")
	}
}

func TestPackingShortensTheWaitsOfJobsForWholeHosts(t *testing.T) {
	waits := func(params string) (mean time.Duration) {
		random := rand.New(rand.NewPCG(1, 0))
		var jobs []simulate.Job
		for at := time.Duration(0); at < stream; at += 7 * time.Hour {
			jobs = append(jobs, jobAt(at, "wendy", "smp", 8, time.Hour))
		}
		for _, outcome := range simulate.Run(site(t, false, params), append(jobs, smallJobs(random, 4, "ann")...), sched.FairShare)[:len(jobs)] {
			mean += outcome.Wait / time.Duration(len(jobs))
		}
		return mean.Round(time.Second)
	}
	packed, spread := waits("none"), waits("PACK_HOSTS=false")
	t.Logf("they wait %s on average, and without packing %s", packed, spread)
	if packed > spread/2 {
		t.Error("packing gains too little")
	}
}
