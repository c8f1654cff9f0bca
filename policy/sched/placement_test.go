package sched_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func inQueue(queue string) *pb.JobSpec {
	return changed(job("", 1), func(s *pb.JobSpec) { s.Hard.Queues = []string{queue} })
}

// withGuests has paid.q above mid.q and all.q, and mid.q above low.q.
func withGuests(t failer, threshold int) *bench {
	b := newBench(t, 9)
	b.set(pb.Kind_KIND_QUEUE, "low.q", "hostlist n1", "slots 9")
	b.set(pb.Kind_KIND_QUEUE, "mid.q", "hostlist n1", "slots 9", "subordinate_list slots=9(low.q:0:lr)")
	b.set(pb.Kind_KIND_QUEUE, "paid.q", "hostlist n1", "slots 9", fmt.Sprintf("subordinate_list slots=%d(all.q:2:sr, mid.q:1)", threshold))
	return b
}

func runsIn(queues ...string) map[id.Run]*pb.Allocation {
	runs := map[id.Run]*pb.Allocation{}
	for i, queue := range queues {
		runs[id.Run(i+1)] = &pb.Allocation{Shares: []*pb.Share{{Queue: queue, Host: "n1", Slots: 1}}}
	}
	return runs
}

func TestTheDeepestQueueGivesWayFirstAndThenTheHigherNumber(t *testing.T) {
	runs := runsIn("mid.q", "all.q", "all.q", "low.q", "low.q", "paid.q")
	for threshold, want := range map[int][]id.Run{6: nil, 5: {4}, 4: {4, 5}, 3: {3, 4, 5}, 1: {1, 2, 3, 4, 5}} {
		if got := slices.Sorted(maps.Keys(sched.Preempted(withGuests(t, threshold).Config.Hosts["n1"], runs))); !slices.Equal(got, want) {
			t.Errorf("with %d slots, runs %v are suspended, want %v", threshold, got, want)
		}
	}
}

func TestNoRunIsSuspendedThatWouldFitAndNoneRunsThatDoesNot(t *testing.T) {
	hosts := map[int]*config.Host{}
	for threshold := 1; threshold <= 9; threshold++ {
		hosts[threshold] = withGuests(t, threshold).Config.Hosts["n1"]
	}
	seeded.Check(t, func(t *rapid.T) {
		threshold := rapid.IntRange(1, 9).Draw(t, "threshold")
		runs := runsIn(rapid.SliceOfN(rapid.SampledFrom([]string{"paid.q", "mid.q", "all.q"}), 1, 3).Draw(t, "queues")...)
		for number := range len(runs) {
			runs[id.Run(number+1)].Shares[0].Slots = uint32(rapid.IntRange(1, 3).Draw(t, "slots"))
		}
		preempted, running, guests := sched.Preempted(hosts[threshold], runs), 0, 0
		for number, run := range runs {
			if !preempted[number] {
				running += sched.Slots(run)
			}
			if paid := run.Shares[0].Queue == "paid.q"; paid && preempted[number] {
				t.Fatalf("run %d of the superior queue is suspended", number)
			} else if !paid && !preempted[number] {
				guests++
			}
		}
		if running > threshold && guests > 0 {
			t.Fatalf("%d slots run", running)
		}
		for number := range preempted {
			if running+sched.Slots(runs[number]) <= threshold {
				t.Fatalf("run %d is suspended for nothing", number)
			}
		}
	})
}

func TestNoGuestStartsOnlyToBeSuspended(t *testing.T) {
	b := withGuests(t, 2)
	first, second, third := b.add("ann", inQueue("low.q")), b.add("ann", inQueue("low.q")), b.add("ann", inQueue("low.q"))
	b.wantStarts(first, second)
	urgent := b.add("bob", inQueue("paid.q"))
	b.wantStarts(urgent)
	b.end(first)
	b.wantStarts()
	b.end(urgent)
	b.wantStarts(third)
}

func TestTheLoadFormulaOrdersTheHosts(t *testing.T) {
	for formula, want := range map[string]string{
		"np_load_avg": "n1n2n3n1", "slots": "n1n1n2n2", "-mem_total*0.5+7": "n3n3n2n2", "load_avg": "n2n3n2n3", "colour": "n1n2n3n1",
	} {
		b := newBench(t, 2, 2, 2)
		for i, load := range []float64{3, 0, 0} {
			b.Hosts[fmt.Sprint("n", i+1)].Load = map[string]resource.Value{"load_avg": {Number: load}, "mem_total": {Number: float64(i)}}
		}
		b.set(pb.Kind_KIND_QUEUE, "all.q", "load_thresholds NONE")
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "load_formula "+formula, "params PACK_HOSTS=false")
		for range 4 {
			b.add("ann", job("", 1))
		}
		got := ""
		for _, started := range b.schedule() {
			got += b.hostsOf(started)
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", formula, got, want)
		}
	}
}

func TestWithoutNodePackJobsThatAskForNodesSpread(t *testing.T) {
	b := newBench(t, 2, 2)
	b.set(pb.Kind_KIND_SERVER, config.Global, "node_pack False")
	first, second := b.add("ann", nodes(1, 1)), b.add("ann", nodes(1, 1))
	b.wantStarts(first, second)
	if b.hostsOf(first) == b.hostsOf(second) {
		t.Errorf("both run on %s", b.hostsOf(first))
	}
}
