package sched

import (
	"fmt"
	"iter"
	"math"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Caps are counted as quotas are, so that a job which waits for one keeps no slots from others.

// runCap is one sum that a cap bounds.
type runCap struct {
	*config.Cap
	// of is whose cap it is, and each the user or group whose sum this is, if the cap has one for each.
	of, each config.Credential
}

func (c runCap) account() account {
	return account{level{quota: c.of.Key() + c.each.Key()}, c.Setting}
}

// capsOn yields those that bind a job. If the job's queue is empty, no queue's are among them.
func capsOn(cfg *config.Cluster, job config.Credentials) iter.Seq[runCap] {
	return func(yield func(runCap) bool) {
		for credential := range job.All {
			lists := [2][]config.Cap{cfg.Policy(credential).Caps}
			if credential.Kind == config.Everybody {
				lists[1] = cfg.Server.Caps
			} else if queue := cfg.Queues[credential.Name]; queue != nil && credential.Kind == config.OfClass {
				lists[1] = queue.Caps
			}
			for _, caps := range lists {
				for i := range caps {
					if !yield(runCap{&caps[i], credential, config.Credential{Kind: caps[i].Per, Name: job[caps[i].Per]}}) {
						return
					}
				}
			}
		}
	}
}

// capAmounts is what a run comes to, by config.Unit.
func capAmounts(slots, hosts int, memory *pb.Demand) [4]float64 {
	megabytes := memory.GetAmount() / (1 << 20)
	if !memory.GetPerJob() {
		megabytes *= float64(slots)
	}
	return [...]float64{config.InJobs: 1, config.InProcessors: float64(slots), config.InNodes: float64(hosts), config.InMegabytes: megabytes}
}

func memoryOf(allocation *pb.Allocation) *pb.Demand {
	for _, demand := range allocation.Demands {
		if demand.Resource == config.HostMemory {
			return demand
		}
	}
	return nil
}

func (u usage) countCaps(cfg *config.Cluster, h Holding, sign float64) {
	if !cfg.Capped || h.User == nil {
		return
	}
	amounts := capAmounts(Slots(h.Allocation), HostCount(h.Allocation), memoryOf(h.Allocation))
	for limit := range capsOn(cfg, h.credentials()) {
		u.change(limit.account(), sign*amounts[limit.Unit])
	}
}

// memoryDemand is what the job would be charged of its hosts' memory.
func (r *Request) memoryDemand() *pb.Demand {
	return memoryOf(r.charge(new(pb.Allocation)))
}

func (r *Request) fewestHosts() int {
	if r.spec.Parallelism.GetMayShare() {
		return 1
	}
	return r.askedHosts()
}

func (r *Request) askedHosts() int {
	return max(1, int(reslist.HostCount(r.spec.Parallelism.GetChunks())))
}

func withinClusterCaps(s *search) objection {
	if !s.cluster.Config.Capped {
		return objection{}
	}
	return s.capped("", FewestSlots(s.request.spec), s.request.fewestHosts())
}

func withinQueueCaps(s *search, at location) objection {
	if !s.cluster.Config.Capped {
		return objection{}
	}
	return s.capped(at.instance.Queue, FewestSlots(s.request.spec), s.request.fewestHosts())
}

// capped objects if a run of some size in a queue would pass a cap.
func (s *search) capped(queue string, slots, hosts int) objection {
	if !s.cluster.Config.Capped || s.request.reserving || s.forced || s.request.user == nil {
		return objection{}
	}
	if known := s.lastCapped; known.queue == queue && known.slots == slots && known.hosts == hosts {
		return known.objection
	}
	s.lastCapped = capVerdict{queue, slots, hosts, objection{}}
	amounts := capAmounts(slots, hosts, s.request.memoryDemand())
	for limit := range capsOn(s.cluster.Config, s.request.credentials(queue)) {
		entry := limit.account()
		if used, wanted := s.used(entry.level, entry.resource), amounts[limit.Unit]; limit.Hard > 0 && used+wanted > limit.Hard+epsilon {
			s.lastCapped.objection = objection{pb.Obstacle_KIND_QUOTA, limit.describe(used, wanted)}
			break
		}
	}
	return s.lastCapped.objection
}

// capVerdict spares a search from working out the same queue's caps for each of its hosts. It is dropped at each attempt.
type capVerdict struct {
	queue        string
	slots, hosts int
	objection
}

func (c runCap) describe(used, wanted float64) string {
	setting := fmt.Sprintf("%s is %.0f", c.Setting, c.Hard)
	if c.of.Kind != config.Everybody && c.of.Kind != config.OfClass { // a queue is named beside the reason
		setting += " for " + c.of.String()
	}
	if c.Unit == config.InJobs {
		return setting + ", and that many jobs are running"
	}
	return fmt.Sprintf("%s; running jobs hold %.0f %s, and the job needs %.0f", setting, used, c.Unit, math.Ceil(wanted))
}

// atSoftCap reports whether what runs has reached a soft limit that binds the job.
func (c *Cluster) atSoftCap(r *Request) bool {
	if !c.Config.Capped {
		return false
	}
	for limit := range capsOn(c.Config, r.credentials(r.spec.Queue)) {
		if limit.Soft > 0 && c.Runs.used[limit.account()] >= limit.Soft {
			return true
		}
	}
	return false
}
