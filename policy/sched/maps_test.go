package sched_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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

func (b *bench) defineMap(name, consumable string) {
	b.set(pb.Kind_KIND_RESOURCE, name, "type RSMAP", "relop <=", "consumable "+consumable)
}

func (b *bench) offer(host, values string) {
	b.set(pb.Kind_KIND_EXEC_HOST, host, "complex_values "+values)
}

func (b *bench) wantIDs(job id.Job, want string) {
	var items []string
	for _, d := range b.running[job].Allocation.GetDevices() {
		for _, m := range d.Maps {
			items = append(items, fmt.Sprint(d.Host, m.Ids))
		}
	}
	if got := strings.Join(items, " "); got != want {
		b.t.Fatalf("job %d has %q, want %q", job, got, want)
	}
}

func (b *bench) wantShortage(obstacles []*pb.Obstacle, words string) {
	if !slices.ContainsFunc(obstacles, func(o *pb.Obstacle) bool {
		return o.Kind == pb.Obstacle_KIND_RESOURCE && strings.Contains(o.Reason, words)
	}) {
		b.t.Fatalf("no obstacle says %q: %v", words, obstacles)
	}
}

// findGPUs has n1 report GPUs of these models, of 40G each. A model "" is a lost GPU.
func (b *bench) findGPUs(models ...string) {
	b.stored = b.stored.With(config.SetGPUs(b.stored, "n1", len(models)))
	b.stored = b.stored.With(config.DefineGPUProperties(b.stored))
	b.set(pb.Kind_KIND_QUEUE, "all.q")
	b.Hosts["n1"].GPUs = &pb.Gpus{}
	for i, model := range models {
		gpu := &pb.Gpu{Number: uint32(i), Model: model, MemoryBytes: 40 << 30}
		if model == "" {
			gpu.Fault = "it has fallen off the bus"
		}
		b.Hosts["n1"].GPUs.Found = append(b.Hosts["n1"].GPUs.Found, gpu)
	}
}

func TestAMapIsChargedByItsKind(t *testing.T) {
	for kind, want := range map[string]string{"YES": "n1[a b] n2[x y]", "JOB": "n1[a]", "HOST": "n1[a] n2[x]"} {
		b := newBench(t, 2, 2)
		b.defineMap("card", kind)
		b.offer("n1", "card=3(a b c)")
		b.offer("n2", "card=2(x y)")
		b.wantStarts(b.add("alice", job("mpi", 4, "card=1")))
		b.wantIDs(1, want)
	}
}

func TestAHostConsumableIsAddedUpAgainstTheClustersCapacity(t *testing.T) {
	b := newBench(t, 2, 2, 2)
	b.defineMap("port", "HOST")
	b.offer(config.Global, "port=2(7000-7001)")
	b.wantShortage(b.query("alice", job("mpi", 6, "port=1")).Never(), "too little port")
	b.wantStarts(b.add("alice", job("mpi", 4, "port=1")))
	b.wantIDs(1, "[7000 7001]")
	b.add("alice", job("", 1, "port=1"))
	b.wantStarts()
}

func TestAJobMayNameIDs(t *testing.T) {
	b := newBench(t, 4)
	b.defineMap("card", "YES")
	b.offer("n1", "card=2(left right)")
	b.wantStarts(b.add("alice", job("", 1, "card=1(right)")))
	b.wantIDs(1, "n1[right]")
	b.wantShortage(b.query("bob", job("", 1, "card=1(r*)")).NotNow(), "of the kind that the job asks for")
	b.wantShortage(b.query("bob", job("", 1, "card=1(middle)")).Never(), "card")
}

func TestAJobGetsOnlyGPUsOfTheModelAndMemoryThatItAsksFor(t *testing.T) {
	b := newBench(t, 8)
	b.findGPUs("Tesla_T4", "NVIDIA_A100", "NVIDIA_A100")
	b.Hosts["n1"].GPUs.Found[2].MemoryBytes = 80 << 30
	b.wantStarts(b.add("alice", job("", 1, "gpu=1", "gpu_memory=64G")), b.add("alice", job("", 1, "gpu=1", "gpu_model=*a100*")))
	b.wantIDs(1, "n1[2]")
	b.wantIDs(2, "n1[1]")
	b.add("alice", job("", 1, "gpu=1", "gpu_model=*a100*"))
	b.wantStarts()
	b.wantShortage(b.query("bob", job("", 1, "gpu=1", "gpu_model=*H100*")).Never(), "offers only gpu_model=")
	b.wantShortage(b.query("bob", job("", 1, "gpu=1", "gpu_model=*T4", "gpu_memory=64G")).Never(), "of the kind")
}

func TestASoftRequestChoosesAmongAHostsGPUs(t *testing.T) {
	b := newBench(t, 8)
	b.findGPUs("T4", "A100")
	spec := job("", 1, "gpu=1")
	spec.Soft = job("", 1, "gpu_model=A100").Hard
	b.wantStarts(b.add("alice", spec), b.add("alice", spec))
	b.wantIDs(1, "n1[1]")
	b.wantIDs(2, "n1[0]")
}

func TestASitesOwnModelAndMemoryWinOverTheDrivers(t *testing.T) {
	b := newBench(t, 8)
	b.findGPUs("Tesla_T4")
	b.set(pb.Kind_KIND_RESOURCE, config.GPUMemory, "type INT")
	b.offer("n1", "gpu=1,gpu_model=t4,gpu_memory=16")
	b.wantShortage(b.query("bob", job("", 1, "gpu=1", "gpu_memory=80")).Never(), "gpu_memory=16")
	b.wantStarts(b.add("alice", job("", 1, "gpu=1", "gpu_model=t4", "gpu_memory=16")))
}

func TestABackfillReservationHoldsTheOnlyGPUsThatItsJobCanUse(t *testing.T) {
	b := newBench(t, 3)
	b.findGPUs("A100", "T4")
	b.wantStarts(b.add("alice", job("smp", 2, "h_rt=60")))
	b.set(pb.Kind_KIND_RESOURCE, config.GPU, "consumable JOB")
	b.add("alice", job("smp", 2, "gpu=1", "gpu_model=A100"))
	b.wantStarts(b.add("alice", job("", 1, "gpu=1")))
	b.wantIDs(3, "n1[1]")
}

func TestALostGPUIsGivenToNobodyAndTheOthersGoOn(t *testing.T) {
	b := newBench(t, 8)
	b.findGPUs("T4", "T4", "T4")
	b.wantStarts(b.add("alice", job("", 1, "gpu=1")))
	b.findGPUs("", "", "T4")
	b.add("alice", job("", 1, "gpu=1"))
	b.add("alice", job("", 1, "gpu=1"))
	b.wantStarts(2)
	b.wantIDs(2, "n1[2]")
	b.end(1)
	b.wantStarts()
	waiting := b.query("alice", job("", 1, "gpu=3"))
	b.wantShortage(waiting.NotNow(), "has lost 2 GPUs")
	if never := waiting.Never(); never != nil {
		t.Errorf("a GPU may be mended, yet %v", never)
	}
	b.findGPUs("T4", "", "T4")
	b.wantStarts(3)
}

func TestTheSitesOwnResourceStandsForTheSameGPUs(t *testing.T) {
	b := newBench(t, 8)
	b.findGPUs("T4", "T4")
	b.wantStarts(b.add("alice", job("", 1, "gpu=1")))
	b.set(pb.Kind_KIND_RESOURCE, "gpu_card", "relop <=", "consumable JOB")
	b.offer("n1", "gpu=2,gpu_card=2")
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "params GPU_RESOURCE=gpu_card")
	b.add("alice", job("", 1, "gpu_card=1"))
	b.add("alice", job("", 1, "gpu=1"))
	b.wantStarts(2)
	if gpus := b.running[2].Allocation.Devices[0].Gpus; !slices.Equal(gpus, []uint32{1}) || !sched.HidesGPUs(b.Config, "n1") {
		t.Errorf("it has the GPUs %v", gpus)
	}
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "params GPU_RESOURCE=NONE")
	if sched.HidesGPUs(b.Config, "n1") {
		t.Error("GPUs are hidden though nothing stands for them")
	}
}

func TestARunIsDeniedTheDevicesOfOtherIDs(t *testing.T) {
	b := newBench(t, 4)
	b.defineMap("fpga", "YES")
	b.offer("n1", "fpga=2(a[device=/dev/fpga0;/dev/both] b[device=/dev/fpga1,device=/dev/both])")
	b.wantStarts(b.add("alice", job("", 1, "fpga=1")), b.add("alice", job("", 1)))
	for job, want := range map[id.Job]string{1: "[/dev/fpga1]", 2: "[/dev/both /dev/fpga0 /dev/fpga1]"} {
		if got := fmt.Sprint(sched.DeniedDevices(b.Config.Hosts["n1"], b.running[job].Allocation)); got != want {
			t.Errorf("job %d is denied %s", job, got)
		}
	}
}

func TestEveryRunHasWhatItAskedOfAMapAndNoIDIsOverdrawn(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b, kind := newBench(t, 3, 3), rapid.SampledFrom([]string{"YES", "JOB", "HOST"}).Draw(t, "kind")
		b.defineMap("card", kind)
		shares := map[string]int{}
		for _, host := range []string{"n1", "n2"} {
			ids := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 5).Draw(t, "ids")
			b.offer(host, fmt.Sprintf("card=%d(%s)", len(ids), strings.Join(ids, " ")))
			for _, name := range ids {
				shares[host+name]++
			}
		}
		amounts, wanted := map[id.Job]int{}, map[id.Job]string{}
		for range 12 {
			if live := slices.Sorted(maps.Keys(b.running)); len(live) > 0 && rapid.Bool().Draw(t, "ends") {
				b.end(rapid.SampledFrom(live).Draw(t, "job"))
			}
			amount, names := rapid.IntRange(1, 2).Draw(t, "amount"), rapid.SampledFrom([]string{"", "(a)", "(b|c)"}).Draw(t, "names")
			number := b.add("alice", job("mpi", rapid.Uint32Range(1, 4).Draw(t, "slots"), fmt.Sprint("card=", amount, names), "h_rt=60"))
			amounts[number], wanted[number] = amount, names
			b.schedule()
			left := maps.Clone(shares)
			for number, h := range b.running {
				got := 0
				for _, d := range h.Allocation.Devices {
					for _, name := range d.Maps[0].Ids {
						got++
						left[d.Host+name]--
						if left[d.Host+name] < 0 || wanted[number] != "" && !strings.Contains(wanted[number], name) {
							t.Fatalf("job %d, which asked for %q, has %s on %s", number, wanted[number], name, d.Host)
						}
					}
				}
				if times := map[string]int{"YES": sched.Slots(h.Allocation), "JOB": 1, "HOST": sched.HostCount(h.Allocation)}[kind]; got != times*amounts[number] {
					t.Fatalf("job %d has %d ids: %v", number, got, h.Allocation)
				}
			}
		}
	})
}

func TestRenamingTheIDsOfGPUsFreesNone(t *testing.T) {
	b := newBench(t, 8)
	b.findGPUs("T4", "T4")
	b.wantStarts(b.add("alice", job("", 1, "gpu=1")))
	b.offer("n1", "gpu=2(left right)")
	b.wantStarts(b.add("alice", job("", 1, "gpu=1")))
	b.wantIDs(2, "n1[right]")
}

func TestARangeOfSlotsShrinksToTheHostsThatAHostConsumableAllows(t *testing.T) {
	b := newBench(t, 4, 4, 4, 4)
	b.defineMap("licence", "HOST")
	b.offer(config.Global, "licence=2")
	spec := job("mpi", 4, "licence=1")
	spec.Parallelism.Slots[0].Last = 16
	b.wantStarts(b.add("alice", spec))
	if slots := sched.Slots(b.running[1].Allocation); slots != 8 {
		t.Errorf("it has %d slots", slots)
	}
}

// reserveAnHour sets aside what a job would get.
func (b *bench) reserveAnHour(spec *pb.JobSpec) {
	allocation, obstacles := b.query("alice", spec).PlaceReservation(b.Now, b.Now.Add(time.Hour))
	if allocation == nil {
		b.t.Fatalf("%v", obstacles)
	}
	b.Reserve(&pb.Reservation{Id: 1, Start: timestamppb.New(b.Now), End: timestamppb.New(b.Now.Add(time.Hour)), Allocation: allocation})
}

func reserved(spec *pb.JobSpec) *pb.JobSpec {
	spec.Reservation = 1
	return spec
}

func TestAJobInAnAdvanceReservationGetsTheIDsThatItHolds(t *testing.T) {
	b := newBench(t, 4)
	b.defineMap("card", "YES")
	b.offer("n1", "card=2(left right)")
	b.reserveAnHour(job("", 1, "card=1(right)"))
	b.wantStarts(b.add("alice", reserved(job("", 1, "card=1"))), b.add("alice", job("", 1, "card=1")))
	b.wantIDs(1, "n1[right]")
	b.wantIDs(2, "n1[left]")
}
