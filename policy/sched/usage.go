package sched

import (
	"math"

	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// level is something that has capacities: a queue instance, a host, a parallel
// environment or, with no name at all, the cluster.
type level struct{ queue, host, environment string }

type account struct {
	level
	resource string
}

// usage sums what runs hold. It is kept by name, at every level, so it stays
// right when capacities are set, changed or removed under running jobs.
type usage map[account]float64

// dust is what adding and subtracting fractions can leave behind.
const dust = 1e-9

func (u usage) add(allocation *pb.Allocation, sign float64) {
	for i, s := range allocation.Shares {
		slots := sign * float64(s.Slots)
		if allocation.ParallelEnvironment != "" {
			u.change(account{level{environment: allocation.ParallelEnvironment}, site.Slots}, slots)
		}
		for _, at := range [...]level{{}, {host: s.Host}, {queue: s.Queue, host: s.Host}} {
			u.change(account{at, site.Slots}, slots)
			for _, demand := range allocation.Demands {
				if !demand.PerJob {
					u.change(account{at, demand.Resource}, slots*demand.Amount)
				} else if i == 0 {
					u.change(account{at, demand.Resource}, sign*demand.Amount)
				}
			}
		}
	}
}

func (u usage) change(a account, by float64) {
	if sum := u[a] + by; math.Abs(sum) > dust {
		u[a] = sum
	} else {
		delete(u, a)
	}
}

// outlook is the state of the cluster that a search assumes.
type outlook struct {
	// A placement must fit beside each of these.
	usages []usage
	// ideal takes every host and queue to be up, open and idle.
	ideal bool
}

func (o outlook) used(at level, resource string) float64 {
	most := 0.0
	for _, u := range o.usages {
		most = max(most, u[account{at, resource}])
	}
	return most
}

func (c *Cluster) present() outlook { return outlook{usages: []usage{c.used}} }
