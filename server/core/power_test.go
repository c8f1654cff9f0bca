package core_test

import (
	"strings"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// managePower has hosts stopped after a minute, and gives them two to boot.
func (r *cluster) managePower(hosts string) {
	r.set(pb.Kind_KIND_SETTINGS, config.Global, "power_hosts "+hosts, "power_down_program /down", "power_up_program /up", "power_idle_time 00:01:00", "boot_timeout 00:02:00")
}

// wantCalls waits, checks which programs have been called, and lets them end with a problem or with none.
func (r *cluster) wantCalls(within time.Duration, want, problem string) {
	r.t.Helper()
	r.wait(within)
	calls, got := r.calls, []string{}
	r.calls = nil
	for _, call := range calls {
		got = append(got, call.Program.Words[0]+" "+call.Host)
		r.Power.Called(call, problem)
	}
	r.settle()
	if strings.Join(got, ", ") != want {
		r.t.Fatalf("the calls are %q, want %q", got, want)
	}
}

func (r *cluster) powerAllOff() {
	r.t.Helper()
	r.managePower("@allhosts")
	r.wantCalls(62*time.Second, "/down node1, /down node2, /down node3", "")
	for _, name := range hostNames {
		r.reboot(name)
	}
}

func TestOnlyAHostThatHasBeenIdleAndOpenAllAlongIsStopped(t *testing.T) {
	r := newCluster(t)
	r.managePower("@allhosts")
	r.qmod(pb.ControlQueuesRequest_ACTION_DISABLE, "*@node2")
	r.wantCalls(40*time.Second, "", "")
	r.exit(r.submit(alice, onNode1()), 0) // between two ticks
	r.wantCalls(40*time.Second, "/down node3", "")
	r.reboot("node3")
	r.managePower("node3")
	r.wantCalls(time.Minute, "", "")
	r.managePower("@allhosts")
	r.wantCalls(50*time.Second, "", "")
	r.wantCalls(20*time.Second, "/down node1", "")
}

func TestAsManyHostsAreStartedAsTheWaitingJobsNeed(t *testing.T) {
	withRestarts(t, func(_ *testing.T, r *cluster, interrupt func()) {
		r.powerAllOff()
		interrupt()
		r.submit(alice, &pb.JobSpec{}, pb.Hold_HOLD_USER)
		r.wantCalls(5*time.Second, "", "")
		wide := r.submit(alice, &pb.JobSpec{Parallelism: slots(3)})
		r.wantCalls(2*time.Second, "/up node1, /up node2", "")
		interrupt()
		r.connect("node1")
		r.wantCalls(90*time.Second, "", "") // node1 is kept for the job
		r.connect("node2")
		r.wantPlace(wide, "all.q@node1*2 all.q@node2*1")
		interrupt()
		r.wantCalls(3*time.Minute, "", "")
	})
}

func TestAHostThatDoesNotComeUpCostsNoJob(t *testing.T) {
	withRestarts(t, func(_ *testing.T, r *cluster, interrupt func()) {
		r.powerAllOff()
		job := r.submit(alice, &pb.JobSpec{})
		r.wantCalls(time.Second, "/up node1", "no capacity")
		r.wantCalls(time.Second, "/down node1, /up node2", "")
		interrupt()
		r.wantCalls(122*time.Second, "/down node2, /up node3", "")
		interrupt()
		r.connect("node2") // it is late, and is being stopped
		r.wantPlace(job, "")
		r.connect("node3")
		r.wantPlace(job, "all.q@node3*1")
		r.exit(job, 0)
		r.wantHistory("[1 CAUSE_EXITED DISPOSITION_DONE]")
	})
}

func TestAHostThatHasFailedIsTriedAgainAfterARestOrOnResume(t *testing.T) {
	r := newCluster(t)
	r.powerAllOff()
	r.submit(alice, onNode1())
	r.wantCalls(time.Second, "/up node1", "no capacity")
	r.wantCalls(0, "/down node1", "")
	r.wantCalls(12*time.Minute, "", "")
	r.wantCalls(2*time.Second, "/up node1", "no capacity")
	r.wantCalls(0, "/down node1", "")
	r.drainNode1(&pb.DrainRequest{Resume: true})
	r.wantCalls(0, "/up node1", "")
}

func TestAHostGetsNoJobWhileItMayBeGoingDown(t *testing.T) {
	withRestarts(t, func(_ *testing.T, r *cluster, interrupt func()) {
		r.managePower("node1")
		r.wantCalls(62*time.Second, "/down node1", "")
		job := r.submit(alice, onNode1())
		interrupt()
		r.wantCalls(100*time.Second, "", "")
		r.wantPlace(job, "")
		r.wantCalls(30*time.Second, "", "") // it never goes
		r.wantPlace(job, node1Slot)
	})
}

func TestAHostThatCannotBeStoppedWorksOn(t *testing.T) {
	r := newCluster(t)
	r.managePower("node1")
	r.wantCalls(62*time.Second, "/down node1", "no such machine")
	r.wantPlace(r.submit(alice, onNode1()), node1Slot)
}

func TestAStartDoesNotFailBecauseTheServerWasAway(t *testing.T) {
	r := newCluster(t)
	r.powerAllOff()
	job := r.submit(alice, onNode1())
	r.wantCalls(time.Second, "/up node1", "")
	r.now = r.now.Add(time.Hour)
	r.restart()
	r.wantCalls(2*time.Second, "", "")
	r.connect("node1")
	r.wantPlace(job, node1Slot)
}

func TestAHostThatIsOffNeedsNoReboot(t *testing.T) {
	r := newCluster(t)
	r.powerAllOff()
	r.drainNode1(rebootRequest())
	r.wantNode1("open")
	r.bootNode1Again()
	r.wantRebootOrder(false)
	r.wantPlace(r.submit(alice, onNode1()), node1Slot)
}
