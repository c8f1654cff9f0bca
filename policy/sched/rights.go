package sched

// The three rules by which a job may preempt a run. None can go round in a circle: a preempt_list has no cycle, the other two
// spare the runs of queues that have one, flags spare a PREEMPTOR, and priority spares those too and goes only downwards.

import (
	"math"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// right is one rule, as it holds for one job.
type right struct {
	// queue, unless it is empty, is where the job must start.
	queue string
	over  func(Holding) bool
	// The job preempts nothing if it would start within the distance. Unless most is 0, only so many runs may be leaving at once.
	distance time.Duration
	most     int
}

func (r *Request) queueRights() (rights []right) {
	for _, queue := range r.config.Preemption.Queues {
		if r.spec.SingleQueue && r.spec.Queue != queue {
			continue
		}
		rights = append(rights, right{queue: queue, over: func(h Holding) bool {
			return slices.ContainsFunc(h.Allocation.Shares, func(share *pb.Share) bool {
				above := r.config.Instance(config.InstanceName{Queue: queue, Host: share.Host})
				return above != nil && slices.Contains(above.Preempts, share.Queue)
			})
		}})
	}
	return rights
}

// generalRights are those that hold in any queue. Lowest is the lowest priority of a run that could be preempted.
func (r *Request) generalRights(lowest int32) (rights []right) {
	cfg := r.config
	if preemptor, _ := cfg.PreemptionFlags(r.credentials(r.spec.Queue)); preemptor && cfg.Preemption.ByFlags {
		rights = append(rights, right{over: func(h Holding) bool { return yieldsToFlag(cfg, h) }})
	}
	if cfg.Preemption.MaxPreemptees > 0 && r.spec.Priority > lowest {
		over := func(h Holding) bool { return h.Priority < r.spec.Priority && yieldsToPriority(cfg, h) }
		rights = append(rights, right{over: over, distance: cfg.Preemption.Distance, most: cfg.Preemption.MaxPreemptees})
	}
	return rights
}

func yieldsToFlag(cfg *config.Cluster, h Holding) bool {
	_, preemptee := cfg.PreemptionFlags(h.credentials())
	return preemptee && yieldsToPriority(cfg, h)
}

func yieldsToPriority(cfg *config.Cluster, h Holding) bool {
	preemptor, _ := cfg.PreemptionFlags(h.credentials())
	return h.Rerunnable && (!preemptor || !cfg.Preemption.ByFlags) && !ownersRun(cfg, h)
}

func inAny(cfg *config.Cluster, h Holding, test func(*config.Instance) bool) bool {
	return slices.ContainsFunc(h.Allocation.Shares, func(share *pb.Share) bool { return test(cfg.Instance(InstanceOf(share))) })
}

// covered reports whether any rule could take a run.
func covered(cfg *config.Cluster, h Holding) bool {
	rules := &cfg.Preemption
	return h.Preemptable && (inAny(cfg, h, func(i *config.Instance) bool { return i.Preemptable }) ||
		rules.ByFlags && yieldsToFlag(cfg, h) || rules.MaxPreemptees > 0 && yieldsToPriority(cfg, h))
}

func (s *Scheduler) preemptable() map[id.Run]bool {
	if c := s.cluster; s.preemptions.preemptable == nil {
		s.preemptions.preemptable = map[id.Run]bool{}
		for run, h := range c.Runs.holdings {
			s.preemptions.follow(c.Config, run, h, +1)
		}
	}
	return s.preemptions.preemptable
}

func (p *preemptions) follow(cfg *config.Cluster, run id.Run, h Holding, sign int) {
	if sign < 0 {
		delete(p.preemptable, run)
	} else if p.preemptable != nil && covered(cfg, h) {
		p.preemptable[run] = true
	}
}

func (s *Scheduler) lowestPreemptable() int32 {
	lowest := int32(math.MaxInt32)
	if s.cluster.Config.Preemption.MaxPreemptees > 0 && s.Backlog.Len() > 0 {
		for run := range s.preemptable() {
			lowest = min(lowest, s.cluster.Runs.holdings[run].Priority)
		}
	}
	return lowest
}

// in gives a request that may use only the instances of a queue that preempt. With no queue it gives the request itself.
func (r *Request) in(queue string) *Request {
	if queue == "" {
		return r
	}
	within := *r
	within.preemptsIn = queue
	return &within
}

// mayBeRequeued is false for a session, and for a job that has said that it must not run twice.
func (r *Request) mayBeRequeued() bool {
	return r.spec.Session == nil && (r.spec.Rerunnable == nil || *r.spec.Rerunnable)
}

func queueSuitsPreemption(s *search, at location) objection {
	r := s.request
	if r.preemptsIn != "" && (at.instance.Queue != r.preemptsIn || at.instance.Preempts == nil) {
		return notRequested
	}
	return objectIf(at.instance.Preemptable && !r.mayBeRequeued() && r.reservation() == 0, pb.Obstacle_KIND_QUEUE,
		"it has its jobs preempted, and so takes none that is interactive or has -r n")
}
