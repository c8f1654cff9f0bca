package sched_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func (b *bench) addMany(user string, count int, spec *pb.JobSpec) {
	for range count {
		b.add(user, spec)
	}
}

func (b *bench) slotsOf(user string) (slots int) {
	for _, holding := range b.running {
		if holding.User.Name == user {
			slots += sched.Slots(holding.Allocation)
		}
	}
	return slots
}

// used gives a user a past in which one slot was busy for so long.
func (b *bench) used(user, project string, d time.Duration) {
	b.Remember(&pb.Consumption{User: user, Project: project, Time: timestamppb.New(b.Now), SlotSeconds: d.Seconds(), CpuSeconds: d.Seconds()})
}

func TestAHeavyUserYieldsUntilTheUsageHasDecayed(t *testing.T) {
	b := newBench(t, 1)
	b.used("alice", "", 100*time.Hour)
	b.Now = b.Now.Add(3 * 168 * time.Hour)
	for bobs, first := range map[time.Duration]string{12 * time.Hour: "bob", 13 * time.Hour: "alice"} {
		b.used("bob", "", bobs)
		b.add("alice", job("", 1))
		b.add("bob", job("", 1))
		started := b.schedule()
		if b.slotsOf(first) != 1 {
			t.Errorf("with %s against what is left of 100h, %s does not go first", bobs, first)
		}
		b.Refund(id.Run(started[0]))
		clear(b.running)
		b.scheduler = sched.New(b.Cluster, sched.FairShare)
	}
}

func TestABacklogThatIsDaysOldTakesOnlyEverySecondStart(t *testing.T) {
	b := newBench(t, 6)
	b.used("alice", "", 1000*time.Hour)
	b.addMany("alice", 20, job("", 1))
	b.Now = b.Now.Add(72 * time.Hour)
	b.addMany("bob", 20, job("", 1))
	b.schedule()
	if b.slotsOf("alice") != 3 || b.slotsOf("bob") != 3 {
		t.Errorf("alice has %d slots and bob %d", b.slotsOf("alice"), b.slotsOf("bob"))
	}
}

func TestAWideJobStartsThoughNobodyStatesARunTime(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b := newBench(t, 2, 2, 2)
		b.used("alice", "", rapid.SampledFrom([]time.Duration{0, 10_000 * time.Hour}).Draw(t, "her past"))
		b.addMany("bob", 6, job("", 1))
		b.schedule()
		wide := b.add("alice", job(rapid.SampledFrom([]string{"mpi", "smp"}).Draw(t, "environment"), 2))
		if rapid.Bool().Draw(t, "all of the cluster") {
			wide = b.add("alice", job("mpi", 6))
		}
		for hours := 0; b.scheduler.Backlog.Has(wide); hours++ {
			if hours > 48 {
				t.Fatalf("it has not started after two days")
			}
			b.Now = b.Now.Add(time.Hour)
			b.addMany("bob", 2, job("", 1))
			b.end(rapid.SampledFrom(slices.Sorted(maps.Keys(b.running))).Draw(t, "ends"))
			b.schedule()
		}
	})
}

func TestPriorityAndUrgencyOutrankUsage(t *testing.T) {
	b := newBench(t, 3)
	b.set(pb.Kind_KIND_RESOURCE, "h_stack", "urgency 1")
	b.used("alice", "", 1000*time.Hour)
	b.add("bob", job("", 1))
	b.add("alice", job("", 1, "h_stack=1M"))
	b.add("alice", &pb.JobSpec{Priority: 1000})
	b.wantStarts(3, 2, 1)
}

func TestFunctionalSharesDivideTheSlots(t *testing.T) {
	b := newBench(t, 12)
	b.set(pb.Kind_KIND_SCHEDULER, "global", "weight_tickets_functional 1000")
	for user, shares := range map[string]int{"alice": 101, "bob": 302} {
		b.set(pb.Kind_KIND_USER, user, fmt.Sprint("fshare ", shares))
		b.addMany(user, 12, job("", 1))
	}
	b.schedule()
	if b.slotsOf("alice") != 3 || b.slotsOf("bob") != 9 {
		t.Errorf("alice has %d slots and bob %d", b.slotsOf("alice"), b.slotsOf("bob"))
	}
}

func TestTheShareTreeDividesByProjectAndMakesUpForThePast(t *testing.T) {
	slots := func(alicesPast time.Duration) [3]int {
		b := newBench(t, 16)
		b.set(pb.Kind_KIND_PROJECT, "big")
		b.set(pb.Kind_KIND_SCHEDULER, "global", "weight_tickets_share 1000")
		b.Config.ShareTree = &config.ShareNode{Children: []*config.ShareNode{
			{Name: "big", Shares: 75, Children: []*config.ShareNode{{Name: config.DefaultLeaf, Shares: 1}}},
			{Name: config.DefaultLeaf, Shares: 25},
		}}
		b.used("alice", "big", alicesPast)
		b.used("bob", "big", time.Hour)
		b.used("carol", "", (alicesPast+time.Hour)/3)
		for user, project := range map[string]string{"alice": "big", "bob": "big", "carol": ""} {
			b.addMany(user, 16, &pb.JobSpec{Project: project})
		}
		b.schedule()
		return [...]int{b.slotsOf("alice"), b.slotsOf("bob"), b.slotsOf("carol")}
	}
	if even := slots(time.Hour); even != [...]int{6, 6, 4} {
		t.Errorf("with usage in line with shares: %v", even)
	}
	if uneven := slots(3 * time.Hour); uneven != [...]int{3, 9, 4} {
		t.Errorf("after alice has had three times what bob has: %v", uneven)
	}
}

func TestNoQuotaIsEverExceeded(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b := newBench(t, 4, 4, 4)
		b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "allocation_rule "+rapid.SampledFrom([]string{"$fill_up", "$round_robin", "2"}).Draw(t, "rule"))
		each, pair, host := rapid.IntRange(1, 9).Draw(t, "each user"), rapid.IntRange(0, 6).Draw(t, "n1 and n2"), rapid.IntRange(1, 4).Draw(t, "each host")
		set := func(slots int, rule config.QuotaRule) *config.QuotaSet {
			rule.Label, rule.Limits = fmt.Sprint(rule), []config.QuotaLimit{{Definition: b.Config.Resources[config.Slots], Value: resource.Count(slots)}}
			return &config.QuotaSet{Rules: []*config.QuotaRule{&rule}}
		}
		b.Config.Quotas = []*config.QuotaSet{
			set(each, config.QuotaRule{Users: config.QuotaFilter{Include: []string{"*"}, Each: true}}),
			set(pair, config.QuotaRule{Hosts: config.QuotaFilter{Exclude: []string{"n3"}}}),
			set(host, config.QuotaRule{Hosts: config.QuotaFilter{Include: []string{"@allhosts"}, Each: true}}),
		}
		for range 6 {
			spec := job("mpi", rapid.Uint32Range(1, 4).Draw(t, "fewest"))
			spec.Parallelism.Slots[0].Last += rapid.Uint32Range(0, 8).Draw(t, "more")
			b.add(rapid.SampledFrom([]string{"alice", "bob"}).Draw(t, "user"), spec)
		}
		b.schedule()
		on := func(host string) int { return b.Runs.SlotsIn(config.InstanceName{Queue: "all.q", Host: host}) }
		if max(b.slotsOf("alice"), b.slotsOf("bob")) > each || on("n1")+on("n2") > pair || max(on("n1"), on("n2"), on("n3")) > host {
			t.Fatalf("they hold %v", b.running)
		}
	})
}

func TestAnAdvanceReservationKeepsOutOnlyWhatWouldStillBeThere(t *testing.T) {
	b := newBench(t, 4)
	start := b.Now.Add(time.Hour)
	reserve := func(slots uint32) *pb.Allocation {
		request, err := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, job("mpi", slots, "h_rt=3600"))
		if err != nil {
			t.Fatal(err)
		}
		allocation, _ := b.Query(request).PlaceReservation(start, start.Add(time.Hour))
		return allocation
	}
	b.Reserve(&pb.Reservation{Id: 1, Start: timestamppb.New(start), End: timestamppb.New(start.Add(time.Hour)), Allocation: reserve(3)})
	b.addMany("bob", 2, job("", 1))
	b.add("bob", job("", 1, "h_rt=3601"))
	b.add("bob", job("", 1, "h_rt=3600"))
	b.wantStarts(1, 4)
	if reserve(1) != nil {
		t.Error("the slot of a job that may never end was reserved")
	}

	b.Now = start
	b.end(4)
	b.addMany("alice", 4, &pb.JobSpec{Reservation: 1})
	b.wantStarts(5, 6, 7)
}

func TestJobsOnOneHostGetDifferentGPUsAndCores(t *testing.T) {
	b := newBench(t, 8)
	b.stored = b.stored.With(config.SetGPUs(b.stored, "n1", 3))
	b.set(pb.Kind_KIND_QUEUE, "all.q")
	b.Hosts["n1"].Load = map[string]resource.Value{"m_core": resource.Count(4), "m_socket": resource.Count(2)}
	add := func(gpus string, cores uint32) {
		spec := job("", 1, "gpu="+gpus)
		spec.CoreBinding = &pb.CoreBinding{Count: cores}
		b.add("alice", spec)
	}
	devices := func(job id.Job) string {
		d := b.running[job].Allocation.Devices[0]
		return fmt.Sprint(d.Gpus, d.Cores)
	}
	add("1", 1)
	add("1", 2)
	b.wantStarts(1, 2)
	b.end(1)
	add("2", 2)
	add("1", 1)
	b.wantStarts(3)
	if got := devices(2) + devices(3); got != "[1] [1 2][0 2] [0 3]" {
		t.Errorf("got %s", got)
	}
}

func TestAReservationKeepsTheGPUsThatItsAllocationNames(t *testing.T) {
	b := newBench(t, 4)
	b.stored = b.stored.With(config.SetGPUs(b.stored, "n1", 2))
	b.set(pb.Kind_KIND_QUEUE, "all.q")
	start := b.Now.Add(time.Hour)
	b.Reserve(&pb.Reservation{Id: 1, Start: timestamppb.New(start), End: timestamppb.New(start.Add(time.Hour)), Allocation: &pb.Allocation{
		Shares:  []*pb.Share{{Queue: "all.q", Host: "n1", Slots: 1}},
		Demands: []*pb.Demand{{Resource: config.GPU, Amount: 1}}, Devices: []*pb.Devices{{Host: "n1", Gpus: []uint32{0}}},
	}})
	long, short := b.add("alice", job("", 1, "gpu=1")), b.add("alice", job("", 1, "gpu=1", "h_rt=60"))
	b.wantStarts(long, short)
	if got := fmt.Sprint(b.running[long].Allocation.Devices[0].Gpus, b.running[short].Allocation.Devices[0].Gpus); got != "[1] [0]" {
		t.Errorf("got %s", got)
	}
}

func TestAJobNeverGetsAQueueAndItsSubordinateOnOneHost(t *testing.T) {
	b := newBench(t, 4)
	b.set(pb.Kind_KIND_QUEUE, "low.q", "hostlist n1", "pe_list smp", "slots 4")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "subordinate_list low.q=1")
	b.add("alice", job("smp", 6))
	b.wantStarts()
}

func TestAWideJobIsReservedForWithinAQuotaAndHoldsUpNobodyOutsideIt(t *testing.T) {
	b := newBench(t, 8)
	b.Config.Quotas = []*config.QuotaSet{{Rules: []*config.QuotaRule{{
		Label: "each", Users: config.QuotaFilter{Include: []string{"*"}, Each: true},
		Limits: []config.QuotaLimit{{Definition: b.Config.Resources[config.Slots], Value: resource.Count(4)}},
	}}}}
	b.addMany("alice", 2, job("", 1))
	b.wantStarts(1, 2)
	wide := b.add("alice", job("smp", 4))
	b.addMany("alice", 5, job("", 1))
	b.wantStarts(b.add("bob", job("smp", 4)))
	b.end(1)
	b.end(2)
	b.wantStarts(wide)
}

func TestAJobThatWaitsForOneHostDoesNotTakeTheReservationOfAnother(t *testing.T) {
	b := newBench(t, 2, 2)
	b.add("alice", job("smp", 2, "h=n2", "h_rt=999999"))
	b.add("alice", job("", 1, "h=n1", "h_rt=60"))
	b.wantStarts(1, 2)
	b.add("alice", job("", 1, "h=n2"))
	b.add("alice", job("smp", 2, "h=n1"))
	b.add("alice", job("", 1, "h_rt=61"))
	b.wantStarts()
}

func (b *bench) reserve(start time.Time, slots uint32, demands ...*pb.Demand) {
	b.Reserve(&pb.Reservation{Id: 1, Start: timestamppb.New(start), End: timestamppb.New(start.Add(time.Hour)), Allocation: &pb.Allocation{
		Shares: []*pb.Share{{Queue: "all.q", Host: "n1", Slots: slots}}, Demands: demands,
	}})
}

func TestAJobInAReservationGetsOnlyWhatThatHolds(t *testing.T) {
	b := newBench(t, 4)
	b.set(pb.Kind_KIND_RESOURCE, "lic", "shortcut lic", "type INT", "relop <=", "requestable YES", "consumable YES", "default 0", "urgency 0")
	b.set(pb.Kind_KIND_EXEC_HOST, "global", "complex_values lic=4")
	b.reserve(b.Now, 2, &pb.Demand{Resource: "lic", Amount: 1})
	for _, request := range []string{"lic=3", "h_rt=3601", "lic=2"} {
		spec := job("", 1, request)
		spec.Reservation = 1
		b.add("alice", spec)
	}
	b.wantStarts(3)
}

func TestAQueuesOwnTimeLimitLetsAJobStartBeforeAReservation(t *testing.T) {
	b := newBench(t, 4)
	b.reserve(b.Now.Add(time.Hour), 4)
	b.add("alice", job("", 1))
	b.wantStarts()
	b.set(pb.Kind_KIND_QUEUE, "all.q", "h_rt 1:00:00")
	b.wantStarts(1)
}

func TestAQuotaMayBeASum(t *testing.T) {
	for formula, want := range map[string]int{"$num_proc+2": 6, "1+$p*1.5-$m_socket": 5, "$p-9": 0, "$m_core+1": 1} {
		b := newBench(t, 16)
		b.Hosts["n1"].Load = map[string]resource.Value{"num_proc": resource.Count(4), "m_socket": resource.Count(2)}
		b.set(pb.Kind_KIND_QUOTA_SET, "each", "enabled TRUE", "limit hosts {*} to slots="+formula)
		b.addMany("alice", 16, job("", 1))
		if got := len(b.schedule()); got != want {
			t.Errorf("slots=%s lets %d start, want %d", formula, got, want)
		}
	}
}

func TestUsageCountsByTheScalingOfItsHosts(t *testing.T) {
	b := newBench(t, 1, 3)
	b.set(pb.Kind_KIND_EXEC_HOST, "n2", "usage_scaling cpu=0,mem=5")
	number := b.add("alice", job("mpi", 4))
	b.wantStarts(number)
	used := b.Consume(b.running[number], &pb.Usage{UserTime: durationpb.New(400 * time.Second), MemoryByteSeconds: 1 << 30}, b.Now.Add(100*time.Second))
	if used.SlotSeconds != 100 || used.CpuSeconds != 100 || used.MemoryGigabyteSeconds != 4 {
		t.Errorf("got %v", used)
	}
}

func TestARunOnAHostThatDoesNotCountCostsNoTurn(t *testing.T) {
	b := newBench(t, 4, 1, 1)
	b.set(pb.Kind_KIND_EXEC_HOST, "n1", "usage_scaling cpu=0")
	b.add("alice", job("smp", 4))
	b.add("bob", job("", 1, "hostname=n2"))
	b.schedule()
	b.Now = b.Now.Add(100 * time.Hour)
	b.add("bob", job("", 1))
	b.wantStarts(b.add("alice", job("", 1)))
}

func TestTheShareTreeSumsItsLeaves(t *testing.T) {
	b := newBench(t, 1)
	if nodes := b.scheduler.Priorities().ShareTree(); nodes != nil {
		t.Errorf("without a tree there are the nodes %v", nodes)
	}
	b.set(pb.Kind_KIND_PROJECT, "big")
	b.set(pb.Kind_KIND_SCHEDULER, "global", "weight_tickets_share 1000")
	b.Config.ShareTree = &config.ShareNode{Shares: 1, Children: []*config.ShareNode{
		{Name: "big", Shares: 75}, {Name: config.DefaultLeaf, Shares: 25},
	}}
	b.used("alice", "big", 10*time.Second)
	b.used("bob", "big", 40*time.Second)
	b.used("carol", "", 30*time.Second)
	b.used("dave", "", 20*time.Second)
	for user, project := range map[string]string{"alice": "big", "bob": "big", "carol": ""} {
		b.addMany(user, 2, &pb.JobSpec{Project: project})
	}
	b.schedule()
	var got []string
	for _, n := range b.scheduler.Priorities().ShareTree() {
		got = append(got, fmt.Sprintf("%s %s@%s %t runs=%d total=%.3f target=%.2f/%.2f cpu=%.0f actual=%.1f",
			n.Path, n.User, n.Project, n.Leaf, n.Runs, n.Total, n.LongTarget, n.ShortTarget, n.CpuSeconds, n.Actual))
	}
	want := []string{
		"/ @ false runs=1 total=1.000 target=1.00/1.00 cpu=100 actual=1.0",
		"/big @big true runs=1 total=0.750 target=0.75/0.84 cpu=50 actual=0.5",
		"/default @ false runs=0 total=0.250 target=0.25/0.16 cpu=50 actual=0.5",
		"/default/carol carol@ true runs=0 total=0.125 target=0.25/0.16 cpu=30 actual=0.3",
		"/default/dave dave@ true runs=0 total=0.125 target=0.00/0.00 cpu=20 actual=0.2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
