package sched

import (
	"slices"
	"sort"

	"gridiron/policy/config"
	"gridiron/policy/place"
	"gridiron/proto/pb"
)

// place lays the job out on the candidates, within its quotas, or gives nil.
func (s *search) place(candidates []candidateHost) *pb.Allocation {
	if len(s.cluster.Config.Quotas) == 0 {
		return s.allocate(s.limit, candidates)
	}
	s.perUser = true
	limit := min(s.limit, s.quotas.commonLimit(candidates))
	if allocation := s.allocate(limit, candidates); !s.quotas.overdrawnBy(allocation) {
		return allocation
	}
	s.quotas.ration(candidates)
	return s.allocate(limit, candidates)
}

// allocate gives the job as many slots as it takes, up to a limit, or gives nil.
func (s *search) allocate(limit int, candidates []candidateHost) *pb.Allocation {
	if limit < FewestSlots(s.request.spec) {
		return nil
	}
	l := layout{s, candidates, make([]place.Host, len(candidates))}
	for i := range candidates {
		l.hosts[i] = candidates[i].capacity()
	}
	allocation := l.allocation(limit)
	if allocation == nil {
		if s.notes != nil && len(candidates) > 0 {
			s.notes.add(nil, l.objection())
		}
		return nil
	}
	if !s.hostDemandsFit(allocation) {
		// A job with a range of slots may do with fewer hosts.
		fewer := sort.Search(Slots(allocation)-FewestSlots(s.request.spec), func(more int) bool {
			smaller := l.allocation(FewestSlots(s.request.spec) + more)
			return smaller != nil && !s.hostDemandsFit(smaller)
		})
		return s.allocate(FewestSlots(s.request.spec)+fewer-1, candidates)
	}
	if outside := s.outgrown(allocation); outside != nil {
		return s.allocateFewer(allocation, outside, candidates)
	}
	return allocation
}

// hostDemandsFit holds what a job uses up once on each host, with what it otherwise uses of the same, to every capacity: the cluster's, the hosts', the queues' and the quotas'.
func (s *search) hostDemandsFit(allocation *pb.Allocation) bool {
	if !slices.ContainsFunc(allocation.Shares, func(share *pb.Share) bool { return share.Demands != nil }) {
		return true
	}
	cfg, holding, drawn := s.cluster.Config, s.request.holding(allocation), usage{}
	drawn.add(cfg, holding, +1)
	for _, share := range allocation.Shares {
		tiers := []tier{s.hostTier(cfg.GlobalHost), s.hostTier(cfg.Hosts[share.Host]), queueTier(cfg.Instance(InstanceOf(share)))}
		for _, b := range buckets(cfg, holding, InstanceOf(share)) {
			tiers = append(tiers, b.tier(s.cluster))
		}
		for _, demand := range share.Demands {
			of := s.request.definition(demand.Resource)
			if drawn[account{resource: demand.Resource}] > s.idsLeft(cfg.GlobalHost, of) || slices.ContainsFunc(tiers, func(t tier) bool {
				left, counted := t.left(of, s.views)
				return counted && drawn[account{t.at, demand.Resource}] > left+epsilon
			}) {
				lack := "too few " + s.nounFor(demand.Resource) + "s"
				if of == nil || !of.IsGPU {
					lack = "too little " + demand.Resource
				}
				s.notes.add(nil, objection{pb.Obstacle_KIND_RESOURCE, "the cluster, its queue or a quota has " + lack + " left for it"})
				return false
			}
		}
	}
	return true
}

func (s *search) nounFor(name string) string {
	if name == config.GPU || s.cluster.Config.GPUs != nil && name == s.cluster.Config.GPUs.Name {
		return "GPU"
	}
	return name
}

func (s *search) environmentName() string {
	if s.environment == nil {
		return ""
	}
	return s.environment.Name
}

// layout has the candidates of a search beside their capacities, which is how package place knows them.
type layout struct {
	search     *search
	candidates []candidateHost
	hosts      []place.Host
}

var oneSlot = []*pb.Range{{First: 1, Last: 1, Step: 1}}

func (l layout) allocation(limit int) *pb.Allocation {
	if shares := l.shares(limit); shares != nil {
		return l.search.chargeMaster(l.search.request.charge(&pb.Allocation{Shares: shares, ParallelEnvironment: l.search.environmentName()}))
	}
	return nil
}

func (l layout) shares(limit int) (shares []*pb.Share) {
	s := l.search
	rule, counts := config.AllocationRule{Kind: config.FillUp}, s.request.spec.Parallelism.GetSlots()
	switch {
	case s.request.chunks != nil:
		return l.chunkShares()
	case counts == nil:
		rule, counts = config.AllocationRule{Kind: config.OneHost}, oneSlot
	case s.environment != nil:
		rule = s.environment.Rule
	}
	for i, portion := range place.SpreadAfter(int(s.request.spec.MasterSlots), rule, counts, limit, l.hosts) {
		shares = append(shares, l.candidates[portion.Host].shares(portion.Slots, i == 0)...)
	}
	return shares
}

// scriptQueue is the index of the instance that would run the script, or -1.
// An instance that has more room with the script than without is best, since it adds slots.
func (c *candidateHost) scriptQueue() int {
	best := -1
	for i, q := range c.queues {
		if q.withScript > 0 && (best < 0 || q.withScript-q.slots > c.queues[best].withScript-c.queues[best].slots) {
			best = i
		}
	}
	return best
}

func (c *candidateHost) capacity() place.Host {
	free := 0
	for _, q := range c.queues {
		free += q.slots
	}
	capacity := place.Host{Free: min(free, c.slots)}
	if i := c.scriptQueue(); i >= 0 {
		capacity.FreeAsFirst = min(free-c.queues[i].slots+c.queues[i].withScript, c.withScript)
	}
	return capacity
}

// shares divides a host's slots among its queues. On the first host, the script's queue comes first.
func (c *candidateHost) shares(slots int, first bool) (shares []*pb.Share) {
	take := func(q candidateQueue, most int) {
		if n := min(slots, most); n > 0 {
			shares = append(shares, &pb.Share{Queue: q.Queue, Host: q.Host, Slots: uint32(n)})
			slots -= n
		}
	}
	script := -1
	if first {
		script = c.scriptQueue()
		take(c.queues[script], c.queues[script].withScript)
	}
	for i, q := range c.queues {
		if i != script {
			take(q, q.slots)
		}
	}
	return shares
}
