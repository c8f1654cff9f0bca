package sched

import (
	"math"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func TestPastRunsCountAsFarAsTheyHaveNotDecayed(t *testing.T) {
	now, cfg := time.Unix(1e9, 0), &config.Cluster{}
	cfg.Scheduler.Halftime = time.Hour
	run := func(owner string, hoursAgo time.Duration) *pb.AccountingRecord {
		ended := now.Add(-hoursAgo * time.Hour)
		return &pb.AccountingRecord{Owner: owner, Host: "node1", Slots: 4, Started: timestamppb.New(ended.Add(-100 * time.Second)), Ended: timestamppb.New(ended)}
	}
	own := &pb.Consumption{User: "alice", Time: timestamppb.New(now.Add(-time.Hour)), SlotSeconds: 10}
	c := &Cluster{Config: cfg, History: History{"alice": {"": own}}}
	got := c.ConsumePast([]*pb.AccountingRecord{run("bob", 0), run("alice", 1), run("alice", 2), {Owner: "carol", Ended: timestamppb.New(now)}}, now)
	if len(got) != 2 || math.Abs(got[0].SlotSeconds-(5+200+100)) > 1e-6 || got[1].SlotSeconds != 400 || c.History["alice"][""] != own {
		t.Errorf("got %v", got)
	}
}
