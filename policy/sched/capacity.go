package sched

import (
	"math"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// tier is one level of a location: all that it is configured to offer, and the part of that which jobs use up.
type tier struct {
	kind               pb.Offer_Level
	at                 level
	values, capacities map[string]resource.Value
}

func globalTier(cfg *config.Cluster) tier {
	return tier{pb.Offer_LEVEL_GLOBAL, level{}, cfg.GlobalHost.Values, cfg.GlobalHost.Values}
}

func hostTier(h *config.Host) tier {
	return tier{pb.Offer_LEVEL_HOST, level{host: h.Name}, h.Values, h.Values}
}

func queueTier(i *config.Instance) tier {
	return tier{pb.Offer_LEVEL_QUEUE, level{queue: i.Queue, host: i.Host}, i.Values, i.Capacities}
}

// left is what remains of a consumable, if the tier has a capacity for it. Without views it is the whole capacity.
func (t tier) left(d *resource.Definition, v views) (amount float64, counted bool) {
	if d == nil || d.Consumption == resource.NotConsumed {
		return 0, false
	}
	capacity, counted := t.capacities[d.Name]
	if !counted {
		return 0, false
	}
	return capacity.Number - v.used(t.at, d.Name), true
}

// room is how many slots a job can have at one level.
type room struct {
	slots int
	// hostsScript is false if something is missing that the job needs once, beside its script.
	hostsScript bool
	// scarce names the resource that bounds the room.
	scarce string
}

func (r *room) bound(slots int, by string) {
	if slots < r.slots {
		r.slots, r.scarce = slots, by
	}
}

func (r *room) narrow(to room) {
	r.bound(to.slots, to.scarce)
	r.hostsScript = r.hostsScript && to.hostsScript
}

// room works out what the consumables of one tier leave for a request.
func (t tier) room(r *Request, v views) room {
	free := room{slots: unlimited, hostsScript: true}
	for _, request := range r.consumed {
		left, counted := t.left(request.Definition, v)
		switch {
		case !counted || math.IsInf(left, 1):
		case request.Relation == resource.Exclusive:
			if v.used(t.at, config.Slots) > 0 {
				free.bound(0, request.Name)
			}
		case request.Consumption == resource.PerSlot:
			free.bound(int(min(max(left, 0)/request.Number+epsilon, unlimited)), request.Name)
		case left+epsilon < request.Number:
			free.hostsScript, free.scarce = false, request.Name
		}
	}
	for _, guard := range r.guards {
		if _, found := t.values[guard.Name]; found && guard.Relation == resource.Exclusive && v.used(t.at, guard.Name) > 0 {
			free.bound(0, guard.Name)
		}
	}
	return free
}

// Consumable is a resource, other than slots, that one place has a capacity for.
type Consumable struct {
	Resource       string
	Level          pb.Offer_Level
	Capacity, Used float64
}

// Consumables lists those of a host and its queues or, with nil, those of the cluster as a whole.
func (c *Cluster) Consumables(host *config.Host) (list []Consumable) {
	tiers := []tier{globalTier(c.Config)}
	if host != nil {
		tiers[0] = hostTier(host)
		for _, instance := range host.Instances {
			tiers = append(tiers, queueTier(instance))
		}
	}
	for _, t := range tiers {
		for name := range t.capacities {
			if capacity, counted := t.left(c.Config.Resources[name], nil); counted && name != config.Slots && !math.IsInf(capacity, 0) {
				list = append(list, Consumable{name, t.kind, capacity, c.Runs.used[account{t.at, name}]})
			}
		}
	}
	return list
}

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
