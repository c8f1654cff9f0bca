package sched

import (
	"math"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Stock is a consumable, other than slots, that one place has a capacity for.
type Stock struct {
	Resource       string
	Level          pb.Offer_Level
	Capacity, Used float64
}

// Stocks lists those of a host and its queues or, with nil, those of the cluster as a whole.
func (c *Cluster) Stocks(host *config.Host) (stocks []Stock) {
	add := func(t tier) {
		for name := range t.capacities {
			if name == config.Slots {
				continue
			}
			if capacity, counted := t.capacity(c.Site.Resources[name]); counted && !math.IsInf(capacity, 0) {
				stocks = append(stocks, Stock{name, t.kind, capacity, c.used[account{t.at, name}]})
			}
		}
	}
	if host == nil {
		add(c.globalTier())
		return stocks
	}
	add(hostTier(host))
	for _, instance := range host.Instances {
		add(queueTier(instance))
	}
	return stocks
}

// UsedInAll counts the slots that runs hold anywhere.
func (c *Cluster) UsedInAll() int { return int(c.used[account{resource: config.Slots}]) }

// HostSlots is how many slots these queues of a host can fill at once.
func HostSlots(host *config.Host, instances []*config.Instance) int {
	own, shared := 0, 0
	for _, instance := range instances {
		if instance.SharesHost {
			shared = max(shared, instance.Slots)
		} else {
			own += instance.Slots
		}
	}
	if limit, capped := host.Values[config.Slots]; capped {
		return int(min(float64(max(own, shared)), limit.Number))
	}
	return max(own, shared)
}
