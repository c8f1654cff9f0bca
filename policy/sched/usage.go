package sched

import (
	"math"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// level is something that has capacities: a queue instance, a host, a parallel
// environment, a quota, an instance within a reservation or, with no name at all, the cluster.
type level struct {
	queue, host, environment, quota string
	reservation                     id.Reservation
}

type account struct {
	level
	resource string
}

// usage sums what runs hold. It is kept by name, at every level, so it stays
// right when capacities are set, changed or removed under running jobs.
type usage map[account]float64

// epsilon is what adding and subtracting fractions can leave behind.
const epsilon = 1e-9

// add counts what a run holds, or with a negative sign gives it back.
func (u usage) add(cfg *config.Cluster, h Holding, sign float64) {
	allocation := h.Allocation
	for i, s := range allocation.Shares {
		levels := append(make([]level, 0, 4), level{}, level{host: s.Host}, level{queue: s.Queue, host: s.Host})
		if allocation.ParallelEnvironment != "" {
			levels = append(levels, level{environment: allocation.ParallelEnvironment})
		}
		if h.Reservation != 0 {
			levels = append(levels, level{queue: s.Queue, host: s.Host, reservation: h.Reservation})
		}
		for _, b := range buckets(cfg, h, InstanceOf(s)) {
			levels = append(levels, b.level())
		}
		for _, at := range levels {
			u.draw(at, sign*float64(s.Slots), allocation.Demands, i == 0)
			for _, demand := range s.Demands {
				u.change(account{at, demand.Resource}, sign*demand.Amount)
			}
		}
	}
	u.countCaps(cfg, h, sign)
	u.countSingleUser(h, sign)
	for _, devices := range allocation.Devices {
		for _, granted := range devices.Maps {
			for _, id := range granted.Ids {
				u.change(device(devices.Host, granted.Resource, id), sign)
			}
		}
		for _, gpu := range devices.Gpus {
			u.change(numbered(devices.Host, "gpu", gpu), sign)
		}
		for _, core := range devices.Cores {
			u.change(numbered(devices.Host, "core", core), sign)
		}
		for _, slot := range devices.Slots {
			u.change(numbered(devices.Host, "slot", slot), sign)
		}
	}
}

// device is the account of one id of a resource. No resource has a blank in its name.
func device(host, resource, id string) account {
	return account{level{host: host}, resource + " " + id}
}

// draw counts one share, or with negative slots gives it back.
func (u usage) draw(at level, slots float64, demands []*pb.Demand, first bool) {
	u.change(account{at, config.Slots}, slots)
	for _, demand := range demands {
		if !demand.PerJob {
			u.change(account{at, demand.Resource}, slots*demand.Amount)
		} else if first {
			u.change(account{at, demand.Resource}, math.Copysign(demand.Amount, slots))
		}
	}
}

func (u usage) change(a account, by float64) {
	if sum := u[a] + by; math.Abs(sum) > epsilon {
		u[a] = sum
	} else {
		delete(u, a)
	}
}

// view is a usage, present or to come: the sum of its base and its change.
type view struct {
	base, change usage
	scope        scope
}

// scope is the accounts that a view sees. Each flag leaves some out.
type scope uint8

const (
	butQuotas scope = 1 << iota
	butSlots
	butConsumables

	everything scope = 0
	onlyQuotas       = butSlots | butConsumables
)

// hiddenBy is the flag that leaves an account out. What keeps a host to one job or user goes with its slots.
func (a account) hiddenBy() scope {
	switch {
	case a.quota != "":
		return butQuotas
	case a.resource == config.Slots || a.resource == reslist.ExclusiveUse || strings.HasPrefix(a.resource, singleUser):
		return butSlots
	}
	return butConsumables
}

// views are the times at which a job must fit.
type views []view

// used is the most that any of the views has in use.
func (vs views) used(at level, resource string) float64 {
	most := 0.0
	for _, v := range vs {
		if a := (account{at, resource}); v.scope == everything || v.scope&a.hiddenBy() == 0 {
			most = max(most, v.base[a]+v.change[a])
		}
	}
	if most < epsilon {
		return 0
	}
	return most
}
