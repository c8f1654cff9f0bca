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
func (c *Watcher) Processes() (list []*pb.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.processes == nil {
		return nil
	}
	c.scan()
	living, ranked := c.living(), map[*process]bool{}
	for _, r := range ranksOf(living) {
		ranked[r.main] = true
	}
	for _, m := range living {
		process := &pb.Process{
			Pid: uint32(m.pid), Parent: uint32(m.parent), Program: []byte(m.program), State: m.state,
			Cpu: durationpb.New(m.cpu), MemoryBytes: m.memory, Idle: durationpb.New(max(0, m.measured.Sub(m.busy))),
		}
		if ranked[m] {
			process.Rank = m.rankID.number()
		}
		for _, argument := range m.arguments {
			process.Arguments = append(process.Arguments, []byte(argument))
		}
		list = append(list, process)
	}
	return list
}

// Health counts the processes and the idle ranks as of the last roll call. It never waits.
func (c *Watcher) Health() *pb.RunHealth {
	if health := c.health.Load(); health != nil {
		return proto.CloneOf(health)
	}
	return new(pb.RunHealth)
}

// living needs the lock.
func (c *Watcher) living() (living []*process) {
	for _, m := range c.processes {
		if !m.missed && m.state != "" && (!m.dead || m.state == "Z") {
			living = append(living, m)
		}
	}
	slices.SortFunc(living, func(a, b *process) int { return a.pid - b.pid })
	return living
}

func healthOf(living []*process) *pb.RunHealth {
	ranks := ranksOf(living)
	health := &pb.RunHealth{Processes: uint32(len(living)), Ranks: uint32(len(ranks))}
	var busy time.Time
	for _, r := range ranks {
		if time.Since(r.busy) >= idleAfter {
			if health.IdleRanks = append(health.IdleRanks, r.main.rankID.rank); r.busy.After(busy) {
				busy = r.busy
			}
		}
	}
	slices.Sort(health.IdleRanks)
	if len(ranks) == 0 && len(living) > 0 {
		busy = lastBusy(living)
	}
	if !busy.IsZero() && time.Since(busy) >= idleAfter {
		health.Idle = durationpb.New(time.Since(busy))
	}
	return health
}
