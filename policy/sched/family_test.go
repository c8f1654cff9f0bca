package sched_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/options"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func together(tasks uint32, spec *pb.JobSpec) *pb.JobSpec {
	spec.Tasks, spec.TasksStartTogether = []*pb.Range{{First: 1, Last: tasks, Step: 1}}, true
	return spec
}

// startAll is schedule for jobs that may start several runs.
func (b *bench) startAll() (started []id.Job) {
	for start := range b.scheduler.Schedule() {
		started = append(started, start.Job)
		b.Charge(id.Run(1000*int(start.Job)+len(started)), start)
		if !start.More {
			b.scheduler.Backlog.Remove(start.Job)
		}
	}
	return started
}

func TestTasksThatStartTogetherWaitForAllOfTheirSlotsAndAreReservedFor(t *testing.T) {
	b := newBench(t, 2, 2)
	b.wantStarts(b.add("alice", job("", 1, "h_rt=100")))
	array := b.add("alice", together(4, job("", 1)))
	b.wantObstacle(b.query("alice", together(4, job("", 1))).NotNow(), "its 4 tasks start together, and there is room for 3")
	b.add("alice", job("", 1, "h_rt=101"))
	short := b.add("alice", job("", 1, "h_rt=100"))
	b.wantStarts(short)
	b.end(1)
	b.end(short)
	if got := b.startAll(); !slices.Equal(got, slices.Repeat([]id.Job{array}, 4)) {
		t.Errorf("%v started", got)
	}
}

func TestTasksThatStartTogetherShareCapacitiesAndLimits(t *testing.T) {
	b := newBench(t, 4, 4)
	b.define("lic", "relop <=", "consumable JOB")
	b.set(pb.Kind_KIND_EXEC_HOST, "global", "complex_values lic=3")
	b.wantObstacle(b.query("alice", together(4, job("", 1, "lic=1"))).Never(), "there is room for 3")
	b.wantObstacle(b.query("alice", together(3, job("smp", 3))).Never(), "there is room for 2")
	b.set(pb.Kind_KIND_SCHEDULER, "global", "maxujobs 2")
	b.wantObstacle(b.query("alice", together(3, job("", 1))).Never(), "maxujobs leaves its owner 2")
}

func TestAnExpectedRunTimeLetsAJobBackfillButIsNoLimit(t *testing.T) {
	b := newBench(t, 2)
	b.wantStarts(b.add("alice", job("", 1, "d_rt=100")))
	b.add("alice", job("smp", 2))
	b.add("alice", job("", 1, "d_rt=101"))
	spec := job("", 1, "d_rt=50", "h_rt=9000")
	short := b.add("alice", spec)
	b.wantStarts(short)
	if start := b.running[short]; start.Until.Sub(start.Since) != 50*time.Second {
		t.Errorf("it is expected to run until %v", start.Until)
	}
	b.wantLimit(spec, b.running[short].Allocation, "n1", "h_rt", 9000)
	b.set(pb.Kind_KIND_QUEUE, "all.q", "d_rt 60")
	b.wantObstacle(b.query("alice", job("", 1, "d_rt=61")).Never(), "offers only d_rt=")
}

func TestMemFreeIsChargedForEachSlotAndLimitsOnlyUnderCgroupsParams(t *testing.T) {
	b := newHosts(t, 1)
	b.set(pb.Kind_KIND_SCHEDULER, "global", "params NONE")
	spec := job("smp", 3, "mfree=5G")
	allocation := b.wantPlaced(spec, "n1:3")
	b.wantPlaced(job("", 1, "m_mem_free=2G"), "")
	b.wantLimit(spec, allocation, "n1", "m_mem_free", 0)
	b.set(pb.Kind_KIND_SETTINGS, "global", "cgroups_params cgroup_path=/sys/fs/cgroup m_mem_free_hard=true")
	b.wantLimit(spec, allocation, "n1", "m_mem_free", 15<<30)
	b.wantLimit(job("smp", 3), allocation, "n1", "m_mem_free", 0)
	b.set(pb.Kind_KIND_SETTINGS, "global", "cgroups_params cgroup_path=/sys/fs/cgroup m_mem_free_hard=true min_memory_limit=20G")
	b.wantLimit(spec, allocation, "n1", "m_mem_free", 20<<30)
	request, _ := sched.NewRequest(b.Config, nil, spec)
	if got := options.FormatResources(request.Granted(allocation, "n1")); got != "m_mem_free=15.000G" {
		t.Errorf("the job is granted %s", got)
	}
}

// newSockets has a host of two sockets, with four cores of two threads each.
func newSockets(t *testing.T) *bench {
	b := newBench(t, 16)
	b.Hosts["n1"].Load = map[string]resource.Value{"m_socket": {Number: 2}, "m_core": {Number: 8}, "m_thread": {Number: 16}}
	return b
}

// bound reads options and their values in turn.
func bound(t *testing.T, slots uint32, words ...string) *pb.JobSpec {
	r := options.New(options.Qsub, options.Submitter{})
	for pair := range slices.Chunk(words, 2) {
		option, err := options.Find(options.Qsub, pair[0], false)
		if err != nil || r.Set(option, pair[1]) != nil {
			t.Fatalf("%v is refused", pair)
		}
	}
	spec := job("smp", slots)
	spec.CoreBinding, spec.MemoryBinding = r.Spec.CoreBinding, r.Spec.MemoryBinding
	return spec
}

func (b *bench) wantCores(spec *pb.JobSpec, want string) {
	number, got := b.add("alice", spec), "waits"
	b.schedule()
	if b.running[number].Allocation != nil {
		got = "unbound"
	}
	b.scheduler.Backlog.Remove(number)
	for _, devices := range b.running[number].Allocation.GetDevices() {
		got = fmt.Sprint(devices.Cores)
	}
	if got != want {
		b.t.Fatalf("%v: got %s, want %s", spec.CoreBinding, got, want)
	}
}

func TestEachBindingGetsItsCoresBesideAJobOnTheFirst(t *testing.T) {
	for _, try := range []struct {
		slots uint32
		words []string
		want  string
	}{
		{2, []string{"-binding", "linear_per_task:2"}, "[1 2 3 4]"}, {2, []string{"-binding", "striding_per_task:1:3"}, "[1 4]"},
		{4, []string{"-binding", "linear_per_task:2"}, "unbound"}, {1, []string{"-binding", "pack_sockets:3"}, "[1 2 3]"},
		{1, []string{"-binding", "pack_sockets:5"}, "[1 4 5 6 7]"}, {2, []string{"-binding", "balance_sockets_per_task:2"}, "[1 2 4 5]"},
		{1, []string{"-binding", "one_socket_balanced:5"}, "unbound"}, {2, []string{"-mbind", "nlocal"}, "[1 2]"},
		{2, []string{"-bamount", "2"}, "[1 2 3 4]"}, {4, []string{"-bamount", "2"}, "waits"}, {9, []string{"-bamount", "2", "-btype", "host"}, "[1 2]"},
		{3, []string{"-bamount", "1", "-bunit", "T"}, "[1 2]"}, {1, []string{"-bunit", "S"}, "[4 5 6 7]"}, {2, []string{"-bunit", "S"}, "waits"},
		{2, []string{"-bsort", "S"}, "[4 5]"}, {2, []string{"-bstart", "S"}, "[4 5]"}, {4, []string{"-bstop", "S"}, "waits"},
		{2, []string{"-bfilter", "SCTTcttCTTcttSCTT"}, "[2 4]"}, {1, []string{"-bfilter", "sCCCC"}, "[4]"}, {1, []string{"-bamount", "0"}, "unbound"},
	} {
		b := newSockets(t)
		b.wantCores(bound(t, 1, "-binding", "linear:1"), "[0]")
		b.wantCores(bound(t, try.slots, try.words...), try.want)
	}
}

func TestAnIDBringsTheCoresBesideIt(t *testing.T) {
	b := newSockets(t)
	b.define("card", "type RSMAP", "relop <=", "consumable JOB")
	b.set(pb.Kind_KIND_EXEC_HOST, "n1", "complex_values card=2(a:SCCccScccc b:sCCCCSccCC)")
	b.wantCores(job("", 1, "card=1"), "[0 1]")
	spec := bound(t, 1, "-binding", "linear:1")
	spec.Hard = job("", 1, "card=1").Hard
	b.wantCores(spec, "[6]")
}

func TestASiteCanBindEveryJob(t *testing.T) {
	b := newSockets(t)
	b.set(pb.Kind_KIND_SETTINGS, "global", "binding_params implicit=true,filter=first_core")
	b.wantCores(job("smp", 7), "[1 2 3 4 5 6 7]")
	b.wantCores(job("", 1), "waits")
	b.wantObstacle(b.query("bob", job("", 1)).NotNow(), "too few free cores")
	b.wantCores(bound(t, 1, "-bamount", "0"), "unbound")
	b.set(pb.Kind_KIND_SETTINGS, "global", "binding_params enabled=false,implicit=true")
	b.wantCores(bound(t, 1, "-binding", "linear:1"), "unbound")
}

func TestAQueueTakesOnlyTheClassesInItsList(t *testing.T) {
	b := newBench(t, 4, 4)
	b.set(pb.Kind_KIND_JOB_CLASS, "short", "variant_list big")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "jc_list short.big")
	spec := job("", 1)
	b.wantObstacle(b.query("alice", spec).Never(), "takes no job without a class")
	spec.Class = "short.default"
	b.wantObstacle(b.query("alice", spec).Never(), `lacks "short.default"`)
	b.set(pb.Kind_KIND_QUEUE, "all.q", "jc_list short")
	b.wantPlaced(spec, "n1:1")
}

func (b *bench) wantObstacle(obstacles []*pb.Obstacle, words string) {
	if !slices.ContainsFunc(obstacles, func(o *pb.Obstacle) bool { return strings.Contains(o.Reason, words) }) {
		b.t.Fatalf("no obstacle says %q: %v", words, obstacles)
	}
}
