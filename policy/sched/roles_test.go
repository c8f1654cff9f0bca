package sched_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func withRoles(spec *pb.JobSpec, master, slaves string) *pb.JobSpec {
	spec.MasterResources, spec.SlaveResources = job("", 0, strings.Fields(master)...).Hard.Resources, job("", 0, strings.Fields(slaves)...).Hard.Resources
	return spec
}

func (b *bench) define(name string, settings ...string) {
	b.set(pb.Kind_KIND_RESOURCE, name, append(settings, "shortcut "+name)...)
}

// wantPlaced starts a job, and compares its shares with HOST:SLOTS words. With no words, the job must wait.
func (b *bench) wantPlaced(spec *pb.JobSpec, want string) *pb.Allocation {
	number := b.add("alice", spec)
	b.schedule()
	b.scheduler.Backlog.Remove(number)
	var got []string
	for _, share := range b.running[number].Allocation.GetShares() {
		got = append(got, fmt.Sprint(share.Host, ":", share.Slots))
	}
	if strings.Join(got, " ") != want {
		b.t.Fatalf("%v got %q, want %q", spec, got, want)
	}
	return b.running[number].Allocation
}

func TestOnlyTheScriptsHostMustMeetTheMastersRequest(t *testing.T) {
	b := newBench(t, 2, 2, 2)
	b.define("big", "type BOOL")
	b.set(pb.Kind_KIND_EXEC_HOST, "n3", "complex_values big=true")
	b.wantPlaced(withRoles(job("mpi", 5), "big=true", ""), "n3:2 n1:2 n2:1")
	b.wantObstacle(b.query("bob", withRoles(job("mpi", 1), "big=true", "")).NotNow(), "offers it big=true")
}

func TestAMasterHasOneSlotWhereItsSlavesMayNotRun(t *testing.T) {
	b := newBench(t, 4, 4)
	b.wantPlaced(withRoles(job("mpi", 6), "hostname=n1", "hostname=n2"), "")
	b.wantPlaced(withRoles(job("mpi", 4), "hostname=n1", "hostname=n2"), "n1:1 n2:3")
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "ign_sreq_on_mhost TRUE")
	b.wantPlaced(withRoles(job("mpi", 4), "hostname=n1", "hostname=n2"), "n1:3 n2:1")
}

func TestSlavesKeepToTheirQueues(t *testing.T) {
	b := newBench(t, 4, 4)
	spec := job("mpi", 5)
	spec.SlaveQueues = []string{"all.q@n2"}
	b.wantPlaced(spec, "n1:1 n2:4")
}

func TestAMasterThatNeedsNoCardLeavesThemAllToTheSlaves(t *testing.T) {
	b := newBench(t, 8)
	b.define("card", "type RSMAP", "relop <=", "consumable YES")
	b.set(pb.Kind_KIND_EXEC_HOST, "n1", "complex_values card=4")
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "smp", "job_is_first_task TRUE")
	b.wantPlaced(withRoles(job("smp", 6, "card=1"), "card=0", ""), "")
	if got := b.wantPlaced(withRoles(job("smp", 5, "card=1"), "card=0", ""), "n1:5").Devices[0].Maps[0].Ids; len(got) != 4 {
		t.Errorf("the job has the cards %v", got)
	}
	b.wantPlaced(job("", 1, "card=1"), "")
}

// The model tries each host for the script, and counts each task's share of the consumable.
func TestRolesStartExactlyWhenTheirTasksFit(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		slots, left := rapid.SliceOfN(rapid.IntRange(1, 5), 3, 3).Draw(t, "slots"), rapid.SliceOfN(rapid.IntRange(0, 9), 3, 3).Draw(t, "units")
		firstTask, ignores := rapid.Bool().Draw(t, "job_is_first_task"), rapid.Bool().Draw(t, "ign_sreq_on_mhost")
		b := newBench(t, slots...)
		b.define("unit", "relop <=", "consumable YES")
		b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", fmt.Sprint("job_is_first_task ", firstTask), fmt.Sprint("ign_sreq_on_mhost ", ignores))
		for i, units := range left {
			b.set(pb.Kind_KIND_EXEC_HOST, fmt.Sprint("n", i+1), fmt.Sprint("complex_values unit=", units))
		}
		for range 4 {
			master, slave, wanted := rapid.IntRange(0, 4).Draw(t, "master"), rapid.IntRange(0, 3).Draw(t, "slave"), rapid.IntRange(1, 7).Draw(t, "wanted")
			use := func(n int, first bool) int {
				switch {
				case !first:
					return n * slave
				case ignores:
					return master
				case firstTask:
					return master + (n-1)*slave
				}
				return master + n*slave
			}
			most := func(host int, first bool) (n int) {
				for n < slots[host] && use(n+1, first) <= left[host] {
					n++
				}
				return n
			}
			fits := slices.ContainsFunc([]int{0, 1, 2}, func(first int) bool {
				return most(first, true) > 0 && most(first, true)+most((first+1)%3, false)+most((first+2)%3, false) >= wanted
			})
			number := b.add("alice", withRoles(job("mpi", uint32(wanted)), fmt.Sprint("unit=", master), fmt.Sprint("unit=", slave)))
			if started := b.schedule() != nil; started != fits {
				t.Fatalf("started: %v, with %v slots and %v units left", started, slots, left)
			}
			b.scheduler.Backlog.Remove(number)
			for i, share := range b.running[number].Allocation.GetShares() {
				host := int(share.Host[1] - '1')
				slots[host], left[host] = slots[host]-int(share.Slots), left[host]-use(int(share.Slots), i == 0)
			}
			if slices.Min(left) < 0 || slices.Min(slots) < 0 {
				t.Fatalf("%v slots and %v units are left", slots, left)
			}
		}
	})
}

func TestALicenceIsCountedOverMasterAndSlaves(t *testing.T) {
	b := newBench(t, 2, 2, 2)
	b.define("lic", "relop <=", "consumable YES")
	b.set(pb.Kind_KIND_EXEC_HOST, "global", "complex_values lic=5")
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "ign_sreq_on_mhost TRUE")
	b.wantPlaced(withRoles(job("mpi", 6), "lic=2", "lic=1"), "")
	b.wantPlaced(withRoles(job("mpi", 5), "lic=2", "lic=1"), "n1:2 n2:2 n3:1")
	b.wantPlaced(job("", 1, "lic=1"), "")
}

func (b *bench) wantLimit(spec *pb.JobSpec, allocation *pb.Allocation, host, name string, want uint64) {
	request, _ := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, spec) // the job has started
	var got uint64
	for _, limit := range request.Limits(nil, allocation, host) {
		if limit.Name == name {
			got = limit.Value
		}
	}
	if got != want {
		b.t.Fatalf("%s on %s is %d, want %d", name, host, got, want)
	}
}

func TestTheScriptsHostHasTheMastersLimitBesideTheSlaves(t *testing.T) {
	b := newHosts(t, 2)
	b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "job_is_first_task TRUE")
	spec := withRoles(job("mpi", 6, "h_vmem=1G", "h_rt=100"), "h_vmem=14G h_rt=50", "")
	allocation := b.wantPlaced(spec, "n1:3 n2:3")
	b.wantLimit(spec, allocation, "n1", "h_vmem", 16<<30)
	b.wantLimit(spec, allocation, "n2", "h_vmem", 3<<30)
	b.wantLimit(spec, allocation, "n1", "h_rt", 50)
	b.wantPlaced(job("", 1, "h_vmem=1G", "hostname=n1"), "")
}

func TestAJobsOwnAllocationRuleReplacesTheEnvironments(t *testing.T) {
	for _, try := range []struct {
		rule        string
		lead, slots uint32
		want        string
	}{
		{"2", 0, 6, "n1:2 n2:2 n3:2"}, {"$round_robin", 0, 4, "n1:2 n2:1 n3:1"}, {"$pe_slots", 0, 5, ""}, {"2", 0, 5, ""},
		{"4", 1, 9, "n3:1 n1:4 n2:4"}, {"", 1, 6, "n1:1 n2:4 n3:1"}, {"4", 2, 2, "n1:2"}, {"4", 1, 6, ""},
	} {
		spec := job("mpi", try.slots)
		spec.AllocationRule, spec.MasterSlots = try.rule, try.lead
		newBench(t, 4, 4, 3).wantPlaced(spec, try.want)
	}
}
