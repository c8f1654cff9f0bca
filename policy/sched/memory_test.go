package sched_test

import (
	"fmt"
	"strings"
	"testing"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// newHosts has hosts of four slots, 16G of memory and 100G of scratch.
func newHosts(t *testing.T, count int) *bench {
	b := newBench(t, []int{4, 4}[:count]...)
	for host, condition := range b.Hosts {
		condition.Load = map[string]resource.Value{}
		for _, name := range []string{"mem_total", "mem_free", "virtual_total", "virtual_free"} {
			condition.Load[name] = resource.Value{Number: 16 << 30}
		}
		b.SetCapacities(host, new(uint64(16<<30)), new(uint64(100<<30)))
	}
	return b
}

func TestMemoryThatIsAskedForIsChargedToTheHost(t *testing.T) {
	for _, try := range []struct {
		asked []string
		fit   int
	}{
		{nil, 4}, {[]string{"h_vmem=10G"}, 1}, {[]string{"h_vmem=8G"}, 2}, {[]string{"mem_free=5G"}, 3}, {[]string{"virtual_free=9G"}, 1},
		{[]string{"h_rss=6G"}, 2}, {[]string{"s_vmem=6G"}, 2}, {[]string{"h_vmem=infinity"}, 4}, {[]string{"h_vmem=0"}, 4}, {[]string{"h_vmem=17G"}, 0},
		{[]string{"mem_free=1G", "h_vmem=8G"}, 2}, {[]string{"mem_free=8G", "h_vmem=1G"}, 2}, {[]string{"h_vmem=100G", "h_rss=5G"}, 3},
	} {
		b := newHosts(t, 1)
		for range 4 {
			b.add("alice", job("", 1, try.asked...))
		}
		if started := b.schedule(); len(started) != try.fit {
			t.Errorf("%d jobs with %v have started, want %d", len(started), try.asked, try.fit)
		}
	}
}

func TestMemoryIsNamedAsTheCauseOfAWait(t *testing.T) {
	b := newHosts(t, 1)
	b.wantStarts(b.add("alice", job("smp", 2, "h_vmem=5G")))
	b.wantShortage(b.query("bob", job("", 1, "h_vmem=7G")).NotNow(), "too little memory left that no other job has asked for (6G of 16G)")
	b.wantShortage(b.query("bob", job("smp", 2, "h_vmem=4G")).NotNow(), "for lack of host memory")
	huge := b.query("bob", job("", 1, "h_vmem=20G"))
	b.wantShortage(huge.Never(), "too little memory for the job (16G)")
	if got := fmt.Sprint(huge.Remedies()); got != "[ask for at most h_vmem=16G]" {
		t.Errorf("the remedies are %s", got)
	}
}

func TestASitesOwnValuesOfMemoryWin(t *testing.T) {
	for name, configure := range map[string]func(*bench){
		"a host's value": func(b *bench) { b.offer("n1", "h_vmem=30G") },
		"a host's consumable": func(b *bench) {
			b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
			b.offer("n1", "h_vmem=30G")
		},
		"a queue's consumable": func(b *bench) {
			b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
			b.set(pb.Kind_KIND_QUEUE, "all.q", "complex_values h_vmem=30G")
		},
	} {
		b := newHosts(t, 1)
		configure(b)
		for range 4 {
			b.add("alice", job("", 1, "h_vmem=10G"))
		}
		if started := b.schedule(); len(started) != 3 {
			t.Errorf("with %s, %d jobs have started", name, len(started))
		}
	}
	b := newHosts(t, 1)
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "params NONE")
	b.wantStarts(b.add("alice", job("smp", 4, "h_vmem=10G")))
}

func TestAHostThatReportsMoreMemoryIsTriedAgain(t *testing.T) {
	b := newHosts(t, 1)
	number := b.add("alice", job("", 1, "h_vmem=20G"))
	b.wantStarts()
	b.SetCapacities("n1", new(uint64(32<<30)), nil)
	b.wantStarts(number)
}

func TestAJobMayUseWhatItWasCharged(t *testing.T) {
	for _, name := range []string{"h_vmem", "h_rss", "h_cpu", "h_data"} {
		for kind, want := range map[string]uint64{"NO": 400, "YES": 400, "JOB": 100, "HOST": 100} {
			b := newHosts(t, 2)
			b.set(pb.Kind_KIND_RESOURCE, name, "consumable "+kind)
			spec := job("mpi", 8, name+"=100")
			b.wantStarts(b.add("alice", spec))
			request, _ := sched.NewRequest(b.Config, &pb.User{}, spec)
			allocation := b.running[1].Allocation
			limit, totals := request.Limits(nil, allocation, "n2")[0], sched.TotalLimits(allocation)
			if whole := kind == "JOB" && name != "h_data"; limit.Value != want || limit.WholeJob != whole || (len(totals) == 1 && totals[0].Value == 100) != whole {
				t.Errorf("%s as %s: %v, and in all %v", name, kind, limit, totals)
			}
		}
	}
}

func TestScratchIsPlacedOnEachHostAndBecomesALimit(t *testing.T) {
	b := newHosts(t, 2)
	spec := job("mpi", 6, "h_scratch=60G")
	b.wantStarts(b.add("alice", spec))
	request, _ := sched.NewRequest(b.Config, &pb.User{}, spec)
	if limits := request.Limits(nil, b.running[1].Allocation, "n2"); len(limits) != 1 || limits[0].Kind != pb.Limit_KIND_SCRATCH || limits[0].Value != 60<<30 {
		t.Errorf("the limits are %v", limits)
	}
	b.wantShortage(b.query("bob", job("", 1, "h_scratch=50G")).NotNow(), "too little h_scratch left (h_scratch=40G)")
	b.wantStarts(b.add("bob", job("", 1, "h_scratch=40G")))
}

func TestARunSharesItsHostsUnlessItHasAllOfEach(t *testing.T) {
	for _, try := range []struct {
		spec   *pb.JobSpec
		shares bool
	}{{job("", 1), true}, {job("smp", 4), false}, {job("mpi", 6), true}, {job("mpi", 8), false}, {job("", 1, "exclusive=true"), false}} {
		b := newHosts(t, 2)
		b.set(pb.Kind_KIND_RESOURCE, "exclusive", "type BOOL", "relop EXCL", "consumable YES")
		b.offer("n1", "exclusive=true")
		b.wantStarts(b.add("alice", try.spec))
		if sched.SharesHosts(b.Config, b.running[1].Allocation) != try.shares {
			t.Errorf("%v: want %t", try.spec, try.shares)
		}
	}
}

func TestARunWithAllProcessorsSharesAHostThatHasMoreSlots(t *testing.T) {
	b := newHosts(t, 1)
	b.set(pb.Kind_KIND_QUEUE, "all.q", "slots 8")
	b.wantStarts(b.add("alice", job("smp", 4)))
	if !sched.SharesHosts(b.Config, b.running[1].Allocation) {
		t.Error("four of eight slots count as the whole host")
	}
}

func TestAnAdvanceReservationNeedNotReserveMemory(t *testing.T) {
	b := newHosts(t, 1)
	b.reserveAnHour(job("smp", 2))
	b.add("alice", reserved(job("", 1, "h_vmem=10G")))
	b.add("alice", reserved(job("", 1, "h_vmem=10G")))
	b.wantStarts(1)
}

func TestMemIsChargedInFullWhereTheSiteChargesItsLimitOnce(t *testing.T) {
	b := newHosts(t, 1)
	b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable JOB")
	mem, _ := reslist.Translate("mem", "10gb")
	for range 2 {
		spec := job("smp", 2)
		spec.SingleQueue, spec.Hard.Resources = true, reslist.List{mem}
		b.add("alice", spec)
	}
	b.wantStarts(1)
	if totals := sched.TotalLimits(b.running[1].Allocation); totals != nil {
		t.Errorf("one slot's part is its limit: %v", totals)
	}
}

func TestMemoryIsNotBlamedForWhatElseIsMissing(t *testing.T) {
	b, spec := newHosts(t, 1), job("", 1, "h_vmem=8G")
	spec.Parallelism = &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: 1, SlotsPerHost: 1, Properties: []string{"bigdisk"}}}}
	if said := fmt.Sprint(b.query("alice", spec).Never()); !strings.Contains(said, "bigdisk") || strings.Contains(said, "memory") {
		t.Error(said)
	}
}
