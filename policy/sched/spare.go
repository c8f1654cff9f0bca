package sched

import (
	"encoding/binary"
	"math"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/resource"
)

// In a busy cluster most hosts with a free slot have too few slots, or too little memory, for many
// of the jobs. Amounts tell that at a glance, where a search would weigh each queue on each host.

// amounts has a number for each of the site's Unasked resources, slots among them.
type amounts []float64

func (a amounts) cover(need amounts) bool {
	for i, amount := range need {
		if amount > 0 && a[i] < amount*(1-1e-6) { // a search forgives rounding, and so must this
			return false
		}
	}
	return true
}

// spare is the most that a host has left. Hosts that have the same share one.
type spare struct {
	amounts
	key   string
	hosts int
}

type spares map[string]*spare

func (s spares) join(left amounts) *spare {
	key := make([]byte, 0, 64)
	for _, amount := range left {
		key = binary.LittleEndian.AppendUint64(key, math.Float64bits(amount))
	}
	same := s[string(key)]
	if same == nil {
		same = &spare{amounts: left, key: string(key)}
		s[same.key] = same
	}
	same.hosts++
	return same
}

func (s spares) leave(old *spare) {
	if old.hosts--; old.hosts == 0 {
		delete(s, old.key)
	}
}

// covering counts the hosts that have as much.
func (s spares) covering(need amounts) (hosts int) {
	for _, left := range s {
		if left.cover(need) {
			hosts += left.hosts
		}
	}
	return hosts
}

// leftOn is never less than one job could have there now.
func (c *Cluster) leftOn(host *config.Host) amounts {
	left, now := make(amounts, len(c.Site.Unasked)), c.present()
	for i, d := range c.Site.Unasked {
		within := func(t tier) float64 {
			if amount, counted := t.left(d, now); counted {
				return max(amount, 0)
			}
			return math.Inf(1)
		}
		for _, instance := range host.Instances {
			inQueue := within(queueTier(instance))
			if instance.SharesHost && d.Name == config.Slots {
				inQueue = min(inQueue, float64(max(host.Processors-c.UsedOn(host.Name), 0)))
			}
			left[i] += inQueue
		}
		left[i] = min(left[i], within(hostTier(host)))
	}
	return left
}

// need is never more than the job takes on any host that it gets.
func (s *search) need() amounts {
	need, slots := make(amounts, len(s.Site.Unasked)), s.fewestOnAHost()
	for _, request := range s.request.consumed {
		if i := slices.Index(s.Site.Unasked, request.Definition); i >= 0 && request.Consumption == resource.PerSlot && request.Relation != resource.Exclusive {
			need[i] = float64(slots) * request.Number
		}
	}
	return need
}

func (s *search) fewestOnAHost() int {
	switch e := s.environment; {
	case s.request.chunks != nil:
		fewest := uint32(maxChunk)
		for _, chunk := range s.request.spec.Parallelism.Chunks {
			fewest = min(fewest, chunk.SlotsPerHost)
		}
		return int(fewest)
	case e != nil && e.Rule.Kind == config.OneHost:
		return FewestSlots(s.request.spec)
	case e != nil && e.Rule.Kind == config.FixedPerHost:
		return e.Rule.PerHost
	}
	return 1
}
