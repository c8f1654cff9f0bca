package sched_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Each cache of the scheduler has a benchmark here that is slower without it.

// measure reports CPU time and work, which hold still on a shared machine. The clock moves on with each step, and ticks once a second.
func measure(t *testing.B, b *bench, step func()) {
	cpu := func() time.Duration {
		var used syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
			t.Fatal(err)
		}
		return time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	work, longest, began := b.Work, 0, cpu()
	for t.Loop() {
		b.Now = b.Now.Add(20 * time.Millisecond)
		if b.Now.Nanosecond() == 0 {
			b.scheduler.Rerank()
		}
		before := b.Work
		step()
		longest = max(longest, b.Work-before)
	}
	t.ReportMetric(float64((cpu()-began).Microseconds())/float64(t.N), "cpu-µs/op")
	t.ReportMetric(float64(b.Work-work)/float64(t.N), "work/op")
	t.ReportMetric(float64(longest), "longest-work")
}

// busyBench is the backlog scenario of deploy/bench/scale: a full cluster, on which each user makes each request.
type busyBench struct {
	*bench
	users   int
	started []id.Job
	random  *rand.Rand
}

func newBusyBench(t failer, hosts int) *busyBench {
	b := &busyBench{bench: newIdleBench(t, hosts), users: max(hosts/10, 10), random: rand.New(rand.NewPCG(1, 1))}
	b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "complex_values h_vmem=12G")
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "slots 99999")
	for range 104 * hosts {
		b.addNext()
	}
	b.started = b.settle()
	return b
}

func (b *busyBench) addNext() {
	user, request := int(b.last)%b.users, (int(b.last)/b.users+int(b.last))%b.users
	environment, slots := map[int]string{4: "smp", 9: "mpi"}[request%10], map[int]uint32{4: 3, 9: 12}[request%10]
	b.add(fmt.Sprint("user", user), job(environment, slots, fmt.Sprint("h_rt=", 3600+60*request), fmt.Sprintf("h_vmem=%dG", 1+request%4)))
}

func (b *busyBench) submit() {
	b.addNext()
	b.started = append(b.started, b.schedule()...)
}

func (b *busyBench) endAny() {
	i, last := b.random.IntN(len(b.started)), len(b.started)-1
	b.end(b.started[i])
	b.started[i] = b.started[last]
	b.started = append(b.started[:last], b.schedule()...)
}

// BenchmarkBusy pays for the order, the host index, both parts of the plan, and hurrying among many classes.
func BenchmarkBusy(t *testing.B) {
	for _, hosts := range []int{10, 100, 1000} {
		t.Run(fmt.Sprint(hosts), func(t *testing.B) { measureBusy(t, newBusyBench(t, hosts)) })
	}
}

func measureBusy(t *testing.B, b *busyBench) {
	t.Run("end", func(t *testing.B) { measure(t, b.bench, func() { b.endAny(); b.submit() }) })
	t.Run("submit", func(t *testing.B) { measure(t, b.bench, b.submit) })
	// This pays for the cached estimate, and for the index's list of all hosts.
	t.Run("explain", func(t *testing.B) {
		measure(t, b.bench, func() {
			q := b.query("user1", job("smp", 3, "h_vmem=4G"))
			q.Never()
			q.NotNow()
			b.scheduler.Priorities().Waiting(b.last)
			b.estimate(b.last)
		})
	})
}

// turnOver measures a job that starts and ends.
func turnOver(t *testing.B, b *bench, spec *pb.JobSpec) {
	measure(t, b, func() {
		number := b.add("filler", spec)
		b.wantStarts(number)
		b.end(number)
	})
}

func BenchmarkLoneJob(t *testing.B) { turnOver(t, newIdleBench(t, 10), job("", 0)) }

// BenchmarkBesideAnAdvanceReservation pays for the usage at peaks.
func BenchmarkBesideAnAdvanceReservation(t *testing.B) {
	b := newFullBench(t, 300)
	b.end(2)
	b.reserve(b.Now.Add(10*time.Minute), 4)
	turnOver(t, b, job("", 0))
}

// BenchmarkBehindHopelessJobs pays for remembering that they are hopeless, with the length of the longest pass.
func BenchmarkBehindHopelessJobs(t *testing.B) {
	b := newFullBench(t, 300)
	for i := range 100 {
		b.add("alice", job("", 0, fmt.Sprint("h_rt=", 1+i), "hostname=gone"))
	}
	b.end(2)
	first := b.add("filler", job("", 0))
	b.wantStarts(first)
	b.end(first)
	turnOver(t, b, job("", 0))
}

// BenchmarkBehindJobsThatLackMemory pays for the spares of the host index.
func BenchmarkBehindJobsThatLackMemory(t *testing.B) {
	b := newIdleBench(t, 1000)
	b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "complex_values h_vmem=8G")
	b.addMany("filler", 1000, job("", 0, "h_vmem=6G"))
	b.schedule()
	b.add("alice", job("", 0, "h_vmem=3G"))
	measure(t, b, func() { b.wantStarts() })
}

// BenchmarkBehindOneRequestOfManyUsers pays for the misfits.
func BenchmarkBehindOneRequestOfManyUsers(t *testing.B) {
	b := newIdleBench(t, 100)
	for i := range 50 {
		b.add(fmt.Sprint("user", i), job("", 0, "hostname=gone"))
	}
	measure(t, b, func() { b.wantStarts() })
}

// BenchmarkBehindALongLine pays for the quickBudget.
func BenchmarkBehindALongLine(t *testing.B) {
	b := newIdleBench(t, 300)
	for i := range 100 {
		b.add("alice", job("", 0, fmt.Sprint("h_rt=", 1+i), "hostname=gone"))
	}
	measure(t, b, func() { b.wantStarts() })
}

// BenchmarkWideJobUnderAQuota pays for the rooms of a quotaCheck.
func BenchmarkWideJobUnderAQuota(t *testing.B) {
	b := newIdleBench(t, 300)
	b.Config.Quotas = []*config.QuotaSet{{Rules: []*config.QuotaRule{{
		Label: "all", Limits: []config.QuotaLimit{{Definition: b.Config.Resources[config.Slots], Value: resource.Count(999)}},
	}}}}
	turnOver(t, b, job("mpi", 100))
}

// BenchmarkManyJobsForOnePartOfTheCluster pays for bookmarks.
func BenchmarkManyJobsForOnePartOfTheCluster(t *testing.B) {
	b := newIdleBench(t, 1000)
	measure(t, b, func() {
		b.addMany("alice", 20, job("", 0, "hostname=n9??"))
		for _, number := range b.schedule() {
			b.end(number)
		}
	})
}
