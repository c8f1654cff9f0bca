package sched_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func TestAParallelJobGetsTheFewestSwitchesAndWaitsIfThoseAreTooMany(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := make([]int, 8)
		for i := range sizes {
			sizes[i] = 1 + random.IntN(4)
		}
		b := newBench(t, sizes...)
		for rack := range 4 {
			b.edit(pb.Kind_KIND_HOST_GROUP, fmt.Sprint("@r", rack), fmt.Sprintf("hostlist n%d n%d", rack+1, rack+5))
		}
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "switch_list @r0 @r1 @r2 @r3")
		for range 8 {
			// The twin takes the emptiest switches until it has enough.
			free := make([]int, 4)
			for i, size := range sizes {
				free[i%4] += size - b.Runs.SlotsOn(fmt.Sprint("n", i+1))
			}
			slices.SortFunc(free, func(a, b int) int { return b - a })
			slots, most, fewest := 2+random.IntN(9), 1+random.IntN(4), 0
			missing := slots
			for ; missing > 0 && fewest < len(free); fewest++ {
				missing -= free[fewest]
			}
			number := b.add("ann", job("mpi", uint32(slots), fmt.Sprint("switches=", most)))
			started := b.schedule()
			if fits := missing <= 0 && fewest <= most; fits != (started != nil) || fits && sched.SwitchCount(b.Config, b.running[number].Allocation) != fewest {
				t.Fatalf("seed %d: %d slots on at most %d switches, which have %v free, get %v", seed, slots, most, free, b.running[number].Allocation)
			}
			b.scheduler.Backlog.Remove(number)
		}
	}
}

func TestSmallJobsFillOneHostAndLeaveScarceOnesForLast(t *testing.T) {
	b := newBench(t, 2, 2, 4, 2)
	b.set(pb.Kind_KIND_RESOURCE, "gpu", "shortcut gpu", "type INT", "relop <=", "requestable YES", "consumable YES", "default 0")
	b.set(pb.Kind_KIND_EXEC_HOST, "n1", "complex_values gpu=1,h_vmem=8G")
	b.set(pb.Kind_KIND_EXEC_HOST, "n2", "complex_values h_vmem=512G")
	b.set(pb.Kind_KIND_EXEC_HOST, "n3", "complex_values h_vmem=8G")
	b.set(pb.Kind_KIND_EXEC_HOST, "n4", "complex_values h_vmem=8G")
	got := ""
	for range 10 {
		number := b.add("ann", job("", 1))
		b.wantStarts(number)
		got += b.hostsOf(number)
	}
	if want := "n4n4n3n3n3n3n2n2n1n1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
