package sched_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// newIdleBench has so many hosts of four slots.
func newIdleBench(t failer, hosts int) *bench {
	b, slots := newBench(t), map[string]int{}
	for i := range hosts {
		slots[fmt.Sprint("n", i+1)], b.Hosts[fmt.Sprint("n", i+1)] = 4, &sched.Condition{Connected: true}
	}
	b.stored = b.stored.With(config.AddHosts(b.stored, slots))
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "smp", "slots 99999")
	return b
}

// newFullBench has a run in each slot of so many hosts. The runs end a second apart, going round the hosts, so the first host is the first to be empty.
func newFullBench(t failer, hosts int) *bench {
	b := newIdleBench(t, hosts)
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "params PACK_HOSTS=false")
	for i := range 4 * hosts {
		b.add("filler", job("", 0, fmt.Sprint("h_rt=", 1000+i)))
	}
	b.schedule()
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "params none")
	return b
}

func TestTheWorkOfAStartDoesNotGrowWithTheClusterOrTheLine(t *testing.T) {
	work := func(size int) int {
		b := newFullBench(t, size)
		for i := range 10 * size {
			b.add(fmt.Sprint("user", i%size), job("", 0, fmt.Sprint("h_rt=", 1+i%97)))
		}
		b.end(1)
		b.schedule()
		b.Now = b.Now.Add(700 * time.Millisecond)
		b.scheduler.Rerank() // as the server does each second
		b.Now = b.Now.Add(700 * time.Millisecond)
		b.end(2)
		before := b.Work
		if len(b.schedule()) != 1 {
			t.Fatal("the slot stayed free")
		}
		return b.Work - before
	}
	if small, large := work(10), work(500); large > 2*small {
		t.Errorf("it took %d, and %d at fifty times the size", small, large)
	}
}

func TestAJobAtTheEndOfALongLineIsFoundByASweep(t *testing.T) {
	b := newBench(t, 1, 1)
	b.add("first", job("", 0))
	b.schedule()
	for i := range 8000 {
		b.add("wide", job("smp", 2, fmt.Sprint("h_rt=", 1+i)))
	}
	last := b.add("wide", job("", 0, "h_rt=1"))
	b.Hosts["n2"].Connected = false
	b.schedule()
	b.Hosts["n2"].Connected = true
	if started := b.schedule(); started != nil {
		t.Fatalf("an ordinary pass started %v", started)
	}
	if started, _ := b.sweep(); !slices.Equal(started, []id.Job{last}) {
		t.Errorf("%v started", started)
	}
}

// sweep goes on until all of the line has been tried, and gives the most Work of a pass that started nothing.
func (b *bench) sweep() (started []id.Job, longest int) {
	for passes := 0; b.scheduler.Unfinished(); passes++ {
		before := b.Work
		more := b.start(b.scheduler.Sweep())
		if more == nil {
			longest = max(longest, b.Work-before)
		}
		started = append(started, more...)
		if passes > 100 {
			b.t.Fatalf("the sweep does not end")
		}
	}
	return started, longest
}

func TestASweepOverManyIdleHostsThatSuitNoJobTakesShortTurns(t *testing.T) {
	const hosts, shapes = 1000, 300
	b := newIdleBench(t, hosts)
	b.set(pb.Kind_KIND_QUEUE, "other.q", "hostlist n1", "slots 0")
	for i := range shapes {
		spec := job("", 0, fmt.Sprint("h_rt=", 1+i))
		spec.Hard.Queues = []string{"other.q"}
		b.add("alice", spec)
	}
	last := b.add("alice", job("", 0))
	b.schedule()
	if started, longest := b.sweep(); !slices.Equal(started, []id.Job{last}) || longest == 0 || longest > hosts*shapes/5 {
		t.Errorf("%v started, and the longest pass took %d", started, longest)
	}
}

func TestASweepDoesNotPassOverAJobThatHasComeToFitSinceItBegan(t *testing.T) {
	b := newIdleBench(t, 1000)
	b.set(pb.Kind_KIND_QUEUE, "other.q", "hostlist n1", "slots 1")
	b.Hosts["n1"].Connected = false
	for i := range 300 {
		spec := job("", 0, fmt.Sprint("h_rt=", 1+i))
		spec.Hard.Queues = []string{"other.q"}
		b.add("alice", spec)
	}
	b.schedule()
	b.start(b.scheduler.Sweep())
	b.Hosts["n1"].Connected = true
	if started, _ := b.sweep(); !slices.Equal(started, []id.Job{1}) {
		t.Errorf("%v started", started)
	}
}

func TestAFewFullHostsAmongManyAreAllExplained(t *testing.T) {
	b := newIdleBench(t, 1000)
	for range 4 {
		b.add("filler", job("", 0, "hostname=n137"))
	}
	b.schedule()
	b.Hosts["n137"].Connected = false
	request, _ := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, job("", 0, "hostname=n137"))
	if obstacles := b.Query(request).NotNow(); !slices.ContainsFunc(obstacles, func(o *pb.Obstacle) bool { return o.Kind == pb.Obstacle_KIND_UNAVAILABLE }) {
		t.Errorf("got %v", obstacles)
	}
}

func TestANewJobDoesNotHaveTheWholeLineTriedAgain(t *testing.T) {
	work := func(users int) int {
		b := newBench(t, 2)
		b.wantStarts(b.add("filler", job("", 0, "h_rt=60")))
		for i := range users {
			b.add(fmt.Sprint("user", i), job("smp", 2, fmt.Sprint("h_rt=", 100+i)))
		}
		b.Now = b.Now.Add(time.Second)
		b.schedule()
		before, short := b.Work, b.add("filler", job("", 0, "h_rt=1"))
		b.wantStarts(short)
		return b.Work - before
	}
	if small, large := work(1100), work(5500); large > 2*small {
		t.Errorf("it took %d, and %d with five times the users", small, large)
	}
}

func TestHostsWithTooLittleLeftCostAJobNothing(t *testing.T) {
	for name, spec := range map[string]*pb.JobSpec{"slots": job("smp", 4, "h_vmem=1G"), "memory": job("", 0, "h_vmem=3G")} {
		work := func(hosts int) int {
			b := newIdleBench(t, hosts)
			b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
			b.set(pb.Kind_KIND_QUEUE, "all.q", "complex_values h_vmem=8G")
			for range hosts {
				b.add("filler", job("", 0, "h_vmem=6G"))
			}
			b.schedule()
			b.add("alice", spec)
			before := b.Work
			b.wantStarts()
			return b.Work - before
		}
		if small, large := work(10), work(1000); large > small {
			t.Errorf("short of %s, it took %d, and %d with a hundred times the hosts", name, small, large)
		}
	}
}

// An explanation looks at every host, so it is the naive search.
func TestAJobStartsIfItsExplanationFindsNothingInItsWay(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(1, 5)
		b := newBench(t, rapid.SliceOfN(small, 4, 4).Draw(t, "all.q")...)
		b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "allocation_rule "+rapid.SampledFrom([]string{"$fill_up", "$pe_slots", "2"}).Draw(t, "rule"))
		b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable "+rapid.SampledFrom([]string{"YES", "JOB"}).Draw(t, "consumable"))
		b.set(pb.Kind_KIND_QUEUE, "b.q", "hostlist n1 n2 n3", "pe_list mpi", fmt.Sprint("slots ", small.Draw(t, "b.q")), "complex_values h_vmem=3G")
		if rapid.Bool().Draw(t, "both have memory") {
			b.set(pb.Kind_KIND_QUEUE, "all.q", "complex_values h_vmem=2G")
		}
		b.set(pb.Kind_KIND_EXEC_HOST, "n1", fmt.Sprint("complex_values h_vmem=4G,slots=", small.Draw(t, "n1")))
		for range 12 {
			spec := job("mpi", uint32(rapid.IntRange(1, 6).Draw(t, "slots")), fmt.Sprintf("h_vmem=%.1fG", 0.3*float64(small.Draw(t, "memory"))))
			if rapid.Bool().Draw(t, "chunks") {
				spec.Parallelism = &pb.Parallelism{MayShare: rapid.Bool().Draw(t, "shares"), Chunks: []*pb.Chunk{
					{Hosts: 1, SlotsPerHost: uint32(small.Draw(t, "first"))}, {Hosts: 1, SlotsPerHost: uint32(small.Draw(t, "second"))},
				}}
			}
			if victim := id.Job(rapid.IntRange(1, 12).Draw(t, "ends")); b.running[victim].User != nil {
				b.end(victim)
			}
			request, err := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, spec)
			if err != nil {
				t.Fatal(err)
			}
			obstacles, number := b.Query(request).NotNow(), b.add("alice", spec)
			if started := b.schedule(); (started != nil) != (obstacles == nil) {
				t.Fatalf("%v started, against %v", started, obstacles)
			}
			b.scheduler.Backlog.Remove(number)
		}
	})
}

func TestALargeClusterKeepsItsReservationsForAWhileAndTheyHold(t *testing.T) {
	const hosts = 1000
	b := newFullBench(t, hosts)
	wide := b.add("alice", job("smp", 4))
	for range 10 {
		b.add("filler", job("", 0, "h_rt=999999"))
	}
	// The first host is the first to be empty, and is kept for the wide job. Slots elsewhere are not.
	var costs []int
	for _, ended := range []id.Job{1, 1 + hosts, 2, 1 + 2*hosts} {
		b.Now = b.Now.Add(time.Millisecond)
		before := b.Work
		b.end(ended)
		if started := b.schedule(); (len(started) == 1) != (ended == 2) {
			t.Fatalf("after job %d, %v started", ended, started)
		}
		costs = append(costs, b.Work-before)
		b.add(fmt.Sprint("newcomer", ended), job("smp", 4, fmt.Sprint("h_rt=", 999999+ended)))
	}
	if slices.Max(costs[1:]) > costs[0]/20 {
		t.Errorf("the passes took %v", costs)
	}
	b.end(1 + 3*hosts)
	b.wantStarts(wide)
}

func TestJobsForOnePartOfAClusterAskTheIdleHostsOfTheRestOnce(t *testing.T) {
	const hosts, jobs = 1000, 400
	b := newIdleBench(t, hosts)
	for range jobs {
		b.add("alice", job("", 0, "hostname=n9??"))
	}
	if started := b.schedule(); len(started) != jobs || b.Work > 5*(hosts+jobs) {
		t.Errorf("%d started, which took %d", len(started), b.Work)
	}
}

func TestHostsThatOneUserHasPassedOverAreStillTriedForAnother(t *testing.T) {
	b := newBench(t, 1, 1, 2)
	b.wantStarts(b.add("bob", job("smp", 2))) // so that alice has two turns first
	b.set(pb.Kind_KIND_USER_SET, "guests", "entries alice")
	b.set(pb.Kind_KIND_EXEC_HOST, "n1", "xuser_lists guests")
	first := b.add("alice", job("", 0))
	b.add("alice", job("", 0))
	b.wantStarts(first, b.add("bob", job("", 0)))
}

func TestAPassThatIsCutShortLeavesANewJobAtTheEndOfALongLineToTheNext(t *testing.T) {
	b := newBench(t, 1, 1)
	for i := range 8000 {
		b.add("alice", job("smp", 2, fmt.Sprint("h_rt=", 1+i)))
	}
	b.schedule()
	first, second := b.add("alice", job("", 0)), b.add("alice", job("", 0))
	for start := range b.scheduler.Schedule() {
		b.Charge(id.Run(first), start)
		b.scheduler.Backlog.Remove(first)
		break
	}
	b.wantStarts(second)
}

func TestNewJobsDoNotTakeTheSlotsOfAWideJobBehindManyThatCannotRun(t *testing.T) {
	for _, stuck := range []int{60, 600, 1200} {
		b := newBench(t, 4, 4, 4, 4)
		b.Hosts["n4"].Connected = false
		for range 12 {
			b.add("carol", job("", 0, "h_rt=1000"))
		}
		running := b.schedule()
		for i := range stuck {
			b.add("alice", job("", 0, fmt.Sprint("h_rt=", 100+i), "hostname=n4"))
		}
		wide := b.add("alice", job("mpi", 12, "h_rt=100"))
		for i := 0; b.scheduler.Backlog.Has(wide); i++ {
			b.add("carol", job("", 0, fmt.Sprint("h_rt=", 5000+i)))
			running = append(running, b.schedule()...)
			b.Now = b.Now.Add(10 * time.Second)
			b.end(running[i])
			running = append(running, b.schedule()...)
			// A pass looks at 500 that it does not know yet.
			if b.scheduler.Backlog.Has(wide) && len(running) > 12+stuck/500 {
				t.Fatalf("with %d ahead of job %d, %v started", stuck, wide, running[12:])
			}
		}
	}
}

func TestHopelessJobsInALargeClusterMakeNoPassLong(t *testing.T) {
	const hosts = 2000
	b := newFullBench(t, hosts)
	for i := range 400 {
		b.add("alice", job("", 0, fmt.Sprint("h_rt=", 1+i), "hostname=gone"))
	}
	var costs []int
	for ending := range id.Job(6) {
		b.Now = b.Now.Add(6 * time.Second)
		b.end(1 + ending)
		before := b.Work
		b.wantStarts(b.add("filler", job("", 0)))
		costs = append(costs, b.Work-before)
	}
	if slices.Max(costs) > 150*hosts || costs[len(costs)-1] > 5*hosts {
		t.Errorf("the passes took %v", costs)
	}
}

func TestAHostThatReturnsGetsItsJobAtOnceThoughNoSlotHasComeFree(t *testing.T) {
	b := newBench(t, 4, 4, 4, 1)
	b.Hosts["n4"].Connected = false
	for i := range 250 {
		b.add("alice", job("mpi", 13, fmt.Sprint("h_rt=", 100+i), "hostname=n1|n2|n3"))
	}
	last := b.add("alice", job("", 0, "hostname=n4"))
	b.wantStarts()
	b.Hosts["n4"].Connected = true
	b.wantStarts(last)
}

func TestAChangeOfAnAdvanceReservationEndsTheBackfillReservationsThatAreKept(t *testing.T) {
	const hosts = 1000
	b := newFullBench(t, hosts)
	b.add("alice", job("smp", 4, "h_rt=99999"))
	b.add("filler", job("", 0, "h_rt=999999"))
	// The first host is the first to be empty. Finding that is costly, so the finding is kept.
	first := b.running[1].Allocation.Shares[0].Host
	b.end(1)
	b.wantStarts()
	// Now the wide job cannot have that host, and must wait for the second.
	start := b.Now.Add(10 * time.Hour)
	b.Reserve(&pb.Reservation{Id: 1, Start: timestamppb.New(start), End: timestamppb.New(start.Add(time.Hour)), Allocation: &pb.Allocation{
		Shares: []*pb.Share{{Queue: "all.q", Host: first, Slots: 4}},
	}})
	b.end(2)
	b.wantStarts()
	// Without the advance reservation it is the first host again, and the filler may have the second.
	b.Unreserve(1)
	if started := b.schedule(); len(started) != 1 || b.running[started[0]].Allocation.Shares[0].Host == first {
		t.Errorf("%v started", started)
	}
}
