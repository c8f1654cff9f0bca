package sched

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// History has what ended runs have used, by user and then by project.
type History map[string]map[string]*pb.Consumption

// decay is the part of a past use that still counts at a later time.
func decay(past *pb.Consumption, at time.Time, halftime time.Duration) float64 {
	if halftime == 0 {
		return 1
	}
	return math.Exp2(-max(0, at.Sub(past.GetTime().AsTime()).Seconds()) / halftime.Seconds())
}

// Consume gives what a run's user has used in its project, now that the run has ended. Pass the result to Remember.
func (c *Cluster) Consume(h Holding, used *pb.Usage, ended time.Time) *pb.Consumption {
	const gigabyte, block = 1 << 30, 512
	past := c.History[h.User.Name][h.Project]
	left := decay(past, ended, c.Config.Scheduler.Halftime)
	return &pb.Consumption{
		User: h.User.Name, Project: h.Project, Time: timestamppb.New(ended),
		SlotSeconds:           left*past.GetSlotSeconds() + float64(Slots(h.Allocation))*max(0, ended.Sub(h.Since).Seconds()),
		CpuSeconds:            left*past.GetCpuSeconds() + max(0, (used.GetUserTime().AsDuration()+used.GetSystemTime().AsDuration()).Seconds()),
		MemoryGigabyteSeconds: left*past.GetMemoryGigabyteSeconds() + max(0, used.GetMemoryByteSeconds())/gigabyte,
		IoGigabytes:           left*past.GetIoGigabytes() + float64(used.GetBlocksIn()+used.GetBlocksOut())*block/gigabyte,
	}
}

// slotSeconds is how much of the cluster a user's ended runs have had lately.
func (h History) slotSeconds(user string, at time.Time, halftime time.Duration) (sum float64) {
	for _, past := range h[user] {
		sum += past.SlotSeconds * decay(past, at, halftime)
	}
	return sum
}
