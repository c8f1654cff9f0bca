package sched

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// hostScore is how much a host is preferred. Lower is better, key by key.
type hostScore struct {
	keys [4]float64
	host *config.Host
}

func (a hostScore) compare(b hostScore) int {
	if order := slices.Compare(a.keys[:], b.keys[:]); order != 0 {
		return order
	}
	return strings.Compare(a.host.Name, b.host.Name)
}

// packs reports whether the job prefers the fullest hosts in an environment, which may be nil.
// Filling one host before the next leaves whole ones for the jobs that need them.
func (r *Request) packs(e *config.ParallelEnvironment) bool {
	if r.chunks != nil {
		return r.config.Server.NodePack && r.config.Scheduler.LoadFormula == nil
	}
	return packsSmallJobs(r.config) && r.onOneHost(e)
}

func packsSmallJobs(cfg *config.Cluster) bool {
	return cfg.Server.NodePack && !cfg.Scheduler.Spreads && cfg.Scheduler.LoadFormula == nil
}

// idleScore is for an idle cluster, in which only sequence numbers tell hosts apart.
func idleScore(host *config.Host, seqNo int) hostScore {
	return hostScore{[4]float64{float64(seqNo)}, host}
}

// scoreHost prefers hosts that are up, then those that are not scarce, and then goes by load: the share of a host's slots that are used,
// unless the site has a formula. Packing turns that round, goes by the present runs alone, and opens a small host before a large one.
func (c *Cluster) scoreHost(host *config.Host, used float64, seqNo int, packing bool) hostScore {
	const beyondOtherKeys = 1 << 32
	policy, slots := &c.Config.Scheduler, float64(max(slotsOf(host), 1))
	asleep, scarcity, load, size := beyondOtherKeys*powerOrder[c.Power(host.Name)], 0.0, used/slots, 0.0
	switch {
	case policy.LoadFormula != nil:
		load = c.formulaLoad(host)
	case packing:
		load, size = -float64(c.Runs.SlotsOn(host.Name))/slots, slots
	}
	if policy.LoadFormula == nil && !policy.Spreads {
		scarcity = c.scarcity(host)
	}
	if policy.BySeqNo {
		return hostScore{[4]float64{asleep + float64(seqNo), scarcity, load, size}, host}
	}
	return hostScore{[4]float64{asleep + scarcity, load, float64(seqNo), size}, host}
}

var powerOrder = [...]float64{pb.Power_POWER_STARTING: 1, pb.Power_POWER_OFF: 2, pb.Power_POWER_FAILED: 3}

// scarcity is higher for a host with GPUs, and for each doubling of its memory. The jobs that need those can use no other host.
func (c *Cluster) scarcity(host *config.Host) (rank float64) {
	const beyondAnyMemory = 100
	memory := host.Memory
	if condition := c.Hosts[host.Name]; memory == 0 && condition != nil && condition.memory != nil {
		memory = float64(*condition.memory)
	}
	if gpus := c.Config.GPUs; gpus != nil && host.Values[gpus.Name].Number > 0 {
		rank = beyondAnyMemory
	}
	return rank + math.Round(math.Log2(max(memory, 1)))
}

func slotsOf(host *config.Host) (slots int) {
	for _, instance := range host.Instances {
		slots += instance.Slots
	}
	return slots
}

// candidateHost is a host on which the job could have something.
type candidateHost struct {
	hostScore
	room
	queues []candidateQueue // the preferred first
}

// candidateQueue is a queue instance in which the job could have something.
type candidateQueue struct {
	*config.Instance
	room
	// misses counts the soft requests that the instance does not meet.
	misses  int
	buckets []bucket
}

// bestHosts lists the hosts that pass the filters, the best first: all of them, or at least the best so many.
//
// The index scores a host by its first queue. That is never worse than the host's score for this job, and is often the same.
// Where it is not, and only sequence numbers or reserved slots are at stake, the search settles for the best of hostSample more hosts than it wants.
func (s *search) bestHosts(wanted int) (found []candidateHost, all bool) {
	hosts, ordered := s.hosts()
	exact, maySettle := 0, len(s.request.soft.resources)+len(s.request.soft.queues) == 0 && !s.cluster.Config.Scheduler.BySeqNo
	all = true
	for listed := range hosts {
		if ordered && (exact >= wanted || maySettle && len(found)-hostSample >= wanted) {
			all = false
			break
		}
		host := s.judgeHost(listed.host)
		if host.queues == nil {
			continue
		}
		if found == nil && s.bookmark != nil {
			s.bookmark.moveTo(listed, s.perUser)
		}
		found = append(found, host)
		if host.queues[0].misses == 0 && host.hostScore == listed {
			exact++
		}
	}
	if s.notes != nil && s.busy && all {
		s.notes.addFullHosts(s)
	}
	slices.SortFunc(found, func(a, b candidateHost) int {
		return cmp.Or(cmp.Compare(a.queues[0].misses, b.queues[0].misses), a.compare(b.hostScore))
	})
	return found, all
}

// hosts yields the hosts that could have room, and reports whether they come in the order of their scores.
func (s *search) hosts() (hosts iter.Seq[hostScore], ordered bool) {
	c := s.cluster
	if !s.busy {
		return slices.Values(c.index.all()), true
	}
	var need amounts
	if s.notes == nil { // an explanation also tells of the hosts that have too little
		need = s.request.leastOnAHost(s.environment)
	}
	free := s.bookmark.before(c.index.free(s.request.packs(s.environment)).with(need, s.bookmark, &c.Work))
	if len(s.freed) == 0 {
		return free, true
	}
	return func(yield func(hostScore) bool) {
		for listed := range free {
			if !s.freed[listed.host.Name] && !yield(listed) {
				return
			}
		}
		for name := range s.freed {
			if !yield(hostScore{host: c.Config.Hosts[name]}) {
				return
			}
		}
	}, false
}

// slotsOnAHost bounds the slots that the job takes on any host that it gets.
func (r *Request) slotsOnAHost(e *config.ParallelEnvironment) (least, most int) {
	switch {
	case r.chunks != nil:
		least = maxChunk
		for _, chunk := range r.spec.Parallelism.Chunks {
			least, most = min(least, int(chunk.SlotsPerHost)), max(most, int(chunk.SlotsPerHost))
		}
		if r.spec.Parallelism.MayShare {
			most = unlimited
		}
		return least, most
	case r.spec.MasterSlots > 0:
	case e != nil && e.Rule.Kind == config.OneHost:
		return FewestSlots(r.spec), unlimited
	case e != nil && e.Rule.Kind == config.FixedPerHost:
		return e.Rule.PerHost, e.Rule.PerHost
	}
	return 1, unlimited
}

// leastOnAHost is never more than the job takes on any host that it gets.
func (r *Request) leastOnAHost(e *config.ParallelEnvironment) amounts {
	slots, _ := r.slotsOnAHost(e)
	need := make(amounts, len(r.config.ImplicitResources))
	for _, request := range r.consumed {
		if i := slices.IndexFunc(r.config.ImplicitResources, func(d *resource.Definition) bool { return d.Name == request.Name }); i >= 0 && request.Consumption == resource.PerSlot && request.Relation != resource.Exclusive && !r.split[request.Name] {
			need[i] = float64(slots) * request.Number
		}
	}
	return need
}

// judgeHost gives a candidate without queues if the job could have nothing on the host.
func (s *search) judgeHost(host *config.Host) candidateHost {
	s.cluster.Work++
	c := candidateHost{room: s.roomOn(host)}
	used := s.used(level{host: host.Name}, config.Slots)
	for _, instance := range host.Instances {
		if queue, objected := s.judgeQueue(c.room, location{host, instance}); objected.stands() {
			s.perUser = s.perUser || objected.kind == pb.Obstacle_KIND_ACCESS || objected.kind == pb.Obstacle_KIND_QUOTA
			s.notes.add(instance, objected)
		} else {
			c.queues = append(c.queues, queue)
		}
	}
	if c.queues != nil {
		slices.SortStableFunc(c.queues, func(a, b candidateQueue) int { return cmp.Compare(a.misses, b.misses) })
		c.queues = compatible(c.queues)
		c.hostScore = idleScore(host, c.queues[0].SeqNo)
		if s.busy || s.views != nil { // an idle cluster has no load, whatever its hosts report
			c.hostScore = s.cluster.scoreHost(host, used, c.queues[0].SeqNo, s.request.packs(s.environment))
		}
	}
	return c
}

func (s *search) judgeQueue(onHost room, at location) (candidateQueue, objection) {
	r, instance := s.request, at.instance
	q := candidateQueue{Instance: instance, room: s.room(queueTier(instance))}
	q.narrow(onHost)
	if instance.SharesHost {
		q.bound(max(at.host.Processors-int(s.used(level{host: instance.Host}, config.Slots)), 0), config.Slots)
	}
	if at.host.Hierarchies != nil {
		q.bound(s.slotsBelowThresholds(at), config.Slots)
	}
	if r.reservation() != 0 {
		q.narrow(s.room(s.cluster.Reservations.tier(r, instance.InstanceName)))
	}
	if q.most() == 0 && s.notes == nil {
		return q, noFreeSlot // the usual case in a busy cluster, so spare the filters
	}
	if objected := s.filter(at); objected.stands() {
		s.notes.addOffer(s, objected, at)
		return q, objected
	}
	s.assignRoles(&q, at)
	if q.most() == 0 {
		return q, s.notes.whyFull(s, q.scarce, at)
	}
	q.misses = s.misses(r.soft, at)
	objected := s.quotas.narrow(&q)
	return q, objected
}

// compatible drops each queue that would suspend a preferred one, or be suspended by it: a job in both would stop itself.
func compatible(queues []candidateQueue) []candidateQueue {
	above := func(a, b candidateQueue) bool {
		return slices.ContainsFunc(a.Subordinates, func(s config.Subordinate) bool { return s.Queue == b.Queue })
	}
	kept := queues[:0]
	for _, q := range queues {
		if !slices.ContainsFunc(kept, func(other candidateQueue) bool { return above(q, other) || above(other, q) }) {
			kept = append(kept, q)
		}
	}
	return kept
}
