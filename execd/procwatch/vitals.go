package procwatch

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
)

// idleAfter is how long a rank must have been idle for that to be worth saying.
const idleAfter = 5 * time.Second

// Processes lists the run's processes as they are now, by pid. Of those that share a rank, only one has it.
func (c *Census) Processes() (list []*pb.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members == nil {
		return nil
	}
	c.rollCall()
	living, ranked := c.living(), map[*member]bool{}
	for _, r := range ranksOf(living) {
		ranked[r.main] = true
	}
	for _, m := range living {
		process := &pb.Process{
			Pid: uint32(m.pid), Parent: uint32(m.parent), Program: []byte(m.program), State: m.state,
			Cpu: durationpb.New(m.cpu), MemoryBytes: m.memory, Idle: durationpb.New(max(0, m.measured.Sub(m.busy))),
		}
		if ranked[m] {
			process.Rank = m.seat.number()
		}
		for _, argument := range m.arguments {
			process.Arguments = append(process.Arguments, []byte(argument))
		}
		list = append(list, process)
	}
	return list
}

// Vitals counts the processes and the idle ranks as of the last roll call. It never waits.
func (c *Census) Vitals() *pb.RunHealth {
	if vitals := c.vitals.Load(); vitals != nil {
		return proto.CloneOf(vitals)
	}
	return new(pb.RunHealth)
}

// living needs the lock.
func (c *Census) living() (living []*member) {
	for _, m := range c.members {
		if !m.missed && m.state != "" && (!m.dead || m.state == "Z") {
			living = append(living, m)
		}
	}
	slices.SortFunc(living, func(a, b *member) int { return a.pid - b.pid })
	return living
}

func vitalsOf(living []*member) *pb.RunHealth {
	ranks := ranksOf(living)
	vitals := &pb.RunHealth{Processes: uint32(len(living)), Ranks: uint32(len(ranks))}
	var busy time.Time
	for _, r := range ranks {
		if time.Since(r.busy) >= idleAfter {
			if vitals.IdleRanks = append(vitals.IdleRanks, r.main.seat.rank); r.busy.After(busy) {
				busy = r.busy
			}
		}
	}
	slices.Sort(vitals.IdleRanks)
	if len(ranks) == 0 && len(living) > 0 {
		busy = lastBusy(living)
	}
	if !busy.IsZero() && time.Since(busy) >= idleAfter {
		vitals.Idle = durationpb.New(time.Since(busy))
	}
	return vitals
}
