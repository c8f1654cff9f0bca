package sched

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// decay is how much is left at one time of what was used at another.
func (c *Cluster) decay(used *timestamppb.Timestamp, at time.Time) float64 {
	if c.Site.Scheduler.Halftime == 0 {
		return 1
	}
	return math.Exp2(-max(0, at.Sub(used.AsTime()).Seconds()) / c.Site.Scheduler.Halftime.Seconds())
}

// Consume gives what the run's user has used in its project, now that it has ended. Remember makes that so.
func (c *Cluster) Consume(h Holding, used *pb.Usage, ended time.Time) *pb.Consumption {
	const gigabyte, block = 1 << 30, 512
	past := c.History[h.User.Name][h.Project]
	left := c.decay(past.GetTime(), ended)
	return &pb.Consumption{
		User: h.User.Name, Project: h.Project, Time: timestamppb.New(ended),
		SlotSeconds:           left*past.GetSlotSeconds() + float64(Slots(h.Allocation))*max(0, ended.Sub(h.Since).Seconds()),
		CpuSeconds:            left*past.GetCpuSeconds() + max(0, (used.GetUserTime().AsDuration()+used.GetSystemTime().AsDuration()).Seconds()),
		MemoryGigabyteSeconds: left*past.GetMemoryGigabyteSeconds() + max(0, used.GetMemoryByteSeconds())/gigabyte,
		IoGigabytes:           left*past.GetIoGigabytes() + float64(used.GetBlocksIn()+used.GetBlocksOut())*block/gigabyte,
	}
}

// Remember replaces what is known of a user in a project.
func (c *Cluster) Remember(consumption *pb.Consumption) {
	if c.History[consumption.User] == nil {
		c.History[consumption.User] = map[string]*pb.Consumption{}
	}
	c.History[consumption.User][consumption.Project] = consumption
	c.changedUsers[consumption.User] = true
}

// ClearHistory forgets what everybody has used.
func (c *Cluster) ClearHistory() {
	clear(c.History)
	c.usageCleared = true
}

// running is the slot-seconds that a holder's present runs have had so far.
func (c *Cluster) running(h holder, at time.Time) float64 {
	s := c.held[h]
	return max(0, float64(int64(s.slots)*at.UnixMilli()-s.since)/1000)
}

// commitment is how much longer a slot that is held is taken to be held. Without it,
// of two users who have used about the same, one would get every slot that is free.
const commitment = time.Hour

// occupancy is a user's recent use, and what their runs are yet to add.
func (c *Cluster) occupancy(user string, at time.Time) float64 {
	// Whole seconds, so that the order of the sum cannot decide anything.
	return math.Round(c.recentUse(user, at)) + float64(c.held[holder{user: user}].slots)*commitment.Seconds()
}

// recentUse is how much of the cluster a user has had lately, in slot-seconds.
func (c *Cluster) recentUse(user string, at time.Time) float64 {
	past := 0.0
	for _, consumption := range c.History[user] {
		past += consumption.SlotSeconds * c.decay(consumption.Time, at)
	}
	return past + c.running(holder{user: user}, at)
}
