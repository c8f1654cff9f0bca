package sched_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// newFullBench has so many hosts of four slots. The run in each slot ends later than that in the same slot of every host before it.
func newFullBench(t *testing.T, hosts int) *bench {
	b, slots := newBench(t), map[string]int{}
	for i := range hosts {
		slots[fmt.Sprint("n", i+1)], b.Hosts[fmt.Sprint("n", i+1)] = 4, &sched.Condition{Connected: true}
	}
	b.config = b.config.With(site.AdmitAll(b.config, slots))
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "smp", "slots 99999")
	for i := range 4 * hosts {
		b.add("filler", job("", 0, fmt.Sprint("h_rt=", 1000+i)))
	}
	b.schedule()
	return b
}

func TestTheWorkOfAStartDoesNotGrowWithTheClusterOrTheLine(t *testing.T) {
	work := func(size int) int {
		b := newFullBench(t, size)
		for i := range 10 * size {
			b.add(fmt.Sprint("user", i%size), job("", 0, fmt.Sprint("h_rt=", 1+i%97)))
		}
		b.end(1)
		b.schedule() // which forms the line, as one pass in each second does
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

func TestAJobAtTheEndOfALongLineIsFoundByAThoroughPass(t *testing.T) {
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
	if started := b.schedule(); started != nil || !b.backlog.Unfinished {
		t.Fatalf("an ordinary pass started %v", started)
	}
	for start := range b.backlog.ScheduleAll(b.Cluster) {
		if start.Job != last {
			t.Errorf("job %d started", start.Job)
		}
		return
	}
	t.Error("nothing started")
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
