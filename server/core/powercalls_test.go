package core_test

import (
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/server/core"
)

// stoppingNode3 gives a cluster whose only open host is being stopped, and the call that does it.
func stoppingNode3(t *testing.T) (*cluster, core.PowerCall) {
	t.Helper()
	r := newCluster(t)
	r.closeAllButNode3()
	r.set(pb.Kind_KIND_SETTINGS, config.Global, "power_hosts node3", "power_down_program /down", "power_up_program /up", "power_idle_time 1", "boot_timeout 60")
	r.wait(2 * time.Second)
	if r.State.Cluster.Power("node3") != pb.Power_POWER_OFF {
		t.Fatal("the idle host is not being stopped")
	}
	return r, core.PowerCall{Host: "node3", Deadline: r.now.Add(time.Minute)}
}

func TestANewServerWaitsForAPowerProgramThatMayStillRun(t *testing.T) {
	r, _ := stoppingNode3(t)
	r.submit(alice, &pb.JobSpec{})
	r.restart()
	r.wait(time.Second)
	r.connect("node3")
	r.wait(50 * time.Second)
	if len(r.State.Runs) > 0 {
		t.Fatal("a job has started on a host that is being stopped")
	}
	r.wait(15 * time.Second)
	if len(r.State.Runs) != 1 {
		t.Fatal("the host has stayed up, and is not used again")
	}
}

func TestANewServerDoesNotWaitForAPowerProgramThatHasEnded(t *testing.T) {
	r, call := stoppingNode3(t)
	r.Power.Called(call, "")
	r.submit(alice, &pb.JobSpec{})
	r.restart()
	r.wait(time.Second)
	if power := r.State.Cluster.Power("node3"); power != pb.Power_POWER_STARTING {
		t.Fatalf("the host is %v", power)
	}
}

func TestTheLateEndOfAnEarlierPowerProgramChangesNothing(t *testing.T) {
	r, call := stoppingNode3(t)
	call.Deadline = call.Deadline.Add(-time.Hour)
	r.Power.Called(call, "it had not ended within boot_timeout")
	if power := r.State.Cluster.Power("node3"); power != pb.Power_POWER_OFF {
		t.Fatalf("the host is %v", power)
	}
}
