package sched_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

func (b *bench) setPower(host string, power pb.Power) {
	b.Hosts[host].Connected = power == pb.Power_POWER_UNSPECIFIED
	b.SetHostState(&pb.HostState{Host: host, Power: power, PowerSince: timestamppb.New(b.Now)})
}

func (b *bench) wantPowerPlan(start, stop string) {
	if plan := b.scheduler.PlanPower(); strings.Join(plan.Start, " ") != start || strings.Join(plan.Stop, " ") != stop {
		b.t.Fatalf("the plan is %+v, want to start %q and stop %q", plan, start, stop)
	}
}

func TestIdleHostsStopAndOnlyThoseThatJobsNeedStart(t *testing.T) {
	b := newBench(t, 2, 2, 2, 2)
	b.set(pb.Kind_KIND_SETTINGS, config.Global, "power_hosts @allhosts", "power_down_program /off", "power_up_program /on", "power_idle_time 0:10:0")
	b.wantStarts(b.add("ann", job("", 1)))
	b.wantPowerPlan("", "")
	b.Now = b.Now.Add(10 * time.Minute)
	b.wantPowerPlan("", "n2 n3 n4")
	for i := 2; i <= 4; i++ {
		b.setPower(fmt.Sprint("n", i), pb.Power_POWER_OFF)
	}

	b.add("ann", job("smp", 3)) // it fits no host
	b.wantStarts(b.add("ann", job("", 1)))
	b.wantPowerPlan("", "")
	waiting := []id.Job{b.add("ann", job("", 1)), b.add("ann", job("", 1))}
	b.wantStarts()
	b.wantPowerPlan("n2", "")
	b.setPower("n2", pb.Power_POWER_STARTING)
	b.wantPowerPlan("", "")
	if estimate := b.estimate(waiting[0]); estimate.Start != nil || strings.Join(estimate.BootingHosts, " ") != "n2" {
		t.Errorf("the estimate is %v", estimate)
	}

	b.setPower("n2", pb.Power_POWER_FAILED)
	b.wantPowerPlan("n3", "")
	b.setPower("n3", pb.Power_POWER_UNSPECIFIED)
	b.wantStarts(waiting...)
}

func TestAJobThatWouldRunIntoMaintenanceStartsAfterItHoweverFarOffThatIs(t *testing.T) {
	b := newBench(t, 2)
	from := b.Now.AddDate(0, 2, 0)
	until := from.Add(time.Hour)
	b.SetHostState(&pb.HostState{Host: "n1", Windows: []*pb.Closure{{Since: timestamppb.New(from), Until: timestamppb.New(until), Note: "new disks"}}})
	endless := b.add("ann", job("", 1))
	b.wantStarts(b.add("ann", job("", 1, "h_rt=60")))
	b.wantWait("ann", job("", 1), "new disks")
	if start := b.estimate(endless).Start.AsTime(); !start.Equal(until) {
		t.Errorf("the job is to start at %s", start)
	}
}
