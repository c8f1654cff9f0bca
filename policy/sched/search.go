package sched

import (
	"cmp"
	"fmt"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/place"
	"gridiron/proto/pb"
)

// search looks for one allocation in one parallel environment, or in none.
type search struct {
	*Cluster
	request     *Request
	outlook     outlook
	environment *config.ParallelEnvironment
	notes       *notes // nil unless somebody asked why
	quotaRooms  map[bucket]room
}

// candidate is a host on which the job could have something.
type candidate struct {
	host *config.Host
	room
	queues []opening // the preferred first
	rating rating
}

// opening is a queue instance in which the job could have something.
type opening struct {
	*config.Instance
	room
	// scriptOnly marks an instance that the job names only for its script.
	scriptOnly bool
	misses     int
	buckets    []bucket
}

// fit finds the allocation with the most slots, or nil.
func (c *Cluster) fit(r *Request, o outlook, n *notes) *pb.Allocation {
	var best *pb.Allocation
	for _, environment := range r.choices() {
		if found := (&search{Cluster: c, request: r, outlook: o, environment: environment, notes: n}).run(); Slots(found) > Slots(best) {
			best = found
		}
	}
	return best
}

func (s *search) run() *pb.Allocation {
	limit := s.clusterWideLimit()
	if limit == 0 {
		s.personal = true // it may be, and it costs nothing to ask again
		return nil
	}
	// The best few hosts nearly always do, and then no others could do better.
	most, hosts := s.request.appetite()
	if s.notes != nil {
		hosts = unlimited
	}
	candidates, all := s.candidates(hosts)
	if allocation := s.among(limit, candidates); all || Slots(allocation) >= most {
		return allocation
	}
	candidates, _ = s.candidates(unlimited)
	return s.among(limit, candidates)
}

// appetite is the most slots that a job would take, and the most hosts that those could lie on.
func (r *Request) appetite() (slots, hosts int) {
	slots = FewestSlots(r.spec)
	for _, counts := range r.spec.Parallelism.GetSlots() {
		slots = max(slots, int(counts.First+(counts.Last-counts.First)/counts.Step*counts.Step))
	}
	for _, chunk := range r.spec.Parallelism.GetChunks() {
		hosts += int(chunk.Hosts)
	}
	return slots, cmp.Or(hosts, slots)
}

func (s *search) among(limit int, candidates []candidate) *pb.Allocation {
	s.personal = s.personal || len(s.Site.Quotas) > 0
	if len(s.Site.Quotas) == 0 {
		return s.allocate(limit, candidates)
	}
	limit = min(limit, s.sharedQuota(candidates))
	if allocation := s.allocate(limit, candidates); !s.overdraws(allocation) {
		return allocation
	}
	s.ration(candidates)
	return s.allocate(limit, candidates)
}

func (s *search) allocate(limit int, candidates []candidate) *pb.Allocation {
	if limit < FewestSlots(s.request.spec) {
		return nil
	}
	hosts := make([]place.Host, len(candidates))
	for i, c := range candidates {
		hosts[i] = c.capacity()
	}
	shares := s.shares(limit, candidates, hosts)
	if shares == nil {
		s.notes.addShape(s, candidates, hosts)
		return nil
	}
	allocation := &pb.Allocation{Shares: shares, Demands: s.request.demands(), Exclusive: s.request.spec.Parallelism.GetExclusive()}
	if s.environment != nil {
		allocation.ParallelEnvironment = s.environment.Name
	}
	if !s.gpusFit(allocation) {
		return nil
	}
	if outside := s.outgrown(allocation); outside != nil {
		return s.allocateFewer(allocation, outside, candidates)
	}
	return allocation
}

// clusterWideLimit is the most slots that the job may have anywhere, or 0 if that is too few.
func (s *search) clusterWideLimit() int {
	if own := s.Reservations[s.request.reservation()]; own != nil && s.Now.Add(s.request.TimeLimit()).After(own.End.AsTime()) {
		s.notes.add(nil, objection{pb.Obstacle_KIND_RESERVED, "its advance reservation ends before its time limit would be up"})
		return 0
	}
	if objected := s.capped(&s.Site.Server.Bounds, ""); objected != (objection{}) {
		s.notes.add(nil, objected)
		return 0
	}
	fewest := FewestSlots(s.request.spec)
	global := s.globalTier().room(s.request, s.outlook)
	if global.slots < fewest || !global.hostsScript {
		s.notes.add(nil, s.scarcity("the cluster as a whole", global.scarce, spot{}))
		return 0
	}
	e := s.environment
	if e == nil {
		return global.slots
	}
	if !e.Access.AdmitsUser(s.request.user) {
		s.notes.add(nil, objection{pb.Obstacle_KIND_ACCESS, fmt.Sprintf("the user lists of parallel environment %q keep the job's owner out", e.Name)})
		return 0
	}
	left := e.Slots - int(s.outlook.used(level{environment: e.Name}, config.Slots))
	if left < fewest {
		s.notes.add(nil, objection{pb.Obstacle_KIND_SLOTS,
			fmt.Sprintf("parallel environment %q has %d of its %d slots free, and the job needs %d", e.Name, max(left, 0), e.Slots, fewest)})
		return 0
	}
	return min(global.slots, left)
}

// slack is how many more hosts are looked at in the hope of a better sequence number.
const slack = 32

// candidates lists hosts worth trying, the best first: all of them, or at least the best so many.
func (s *search) candidates(wanted int) (found []candidate, all bool) {
	packing := s.request.chunks != nil
	var need amounts // an explanation tells of the hosts that lack it, too
	if s.notes == nil && s.outlook.crowded {
		need = s.need()
	}
	hosts, ordered := s.hosts(s.outlook, packing, need)
	// A host's rating for this job is never better than the one that it is listed by, and often the same.
	exact, lenient := 0, len(s.request.soft.resources)+len(s.request.soft.queues) == 0 && !s.Site.Scheduler.BySeqNo
	all = true
	for listed := range hosts {
		if ordered && (exact >= wanted || lenient && len(found)-slack >= wanted) {
			all = false
			break
		}
		if c := s.candidate(listed.host, packing); c.queues != nil {
			if found == nil && s.outlook.bookmark != nil {
				*s.outlook.bookmark = bookmark{listed, s.personal}
			}
			if found = append(found, c); c.queues[0].misses == 0 && c.rating == listed {
				exact++
			}
		}
	}
	if s.notes != nil && s.outlook.crowded && all {
		s.noteFullHosts()
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.queues[0].misses, b.queues[0].misses), a.rating.compare(b.rating))
	})
	return found, all
}

// candidate has no queues if the job could have nothing on the host.
func (s *search) candidate(host *config.Host, packing bool) candidate {
	s.Work++
	c := candidate{host: host, room: hostTier(host).room(s.request, s.outlook)}
	used := s.outlook.used(level{host: host.Name}, config.Slots)
	if used > 0 && (s.request.spec.Parallelism.GetExclusive() || s.outlook.used(level{host: host.Name}, exclusiveUse) > 0) {
		c.bound(0, exclusiveUse)
	}
	for _, instance := range host.Instances {
		if o, objected := s.opening(&c, instance); objected == (objection{}) {
			c.queues = append(c.queues, o)
		} else {
			s.personal = s.personal || objected.kind == pb.Obstacle_KIND_ACCESS || objected.kind == pb.Obstacle_KIND_QUOTA
			s.notes.add(instance, objected)
		}
	}
	if c.queues != nil {
		slices.SortStableFunc(c.queues, func(a, b opening) int { return cmp.Compare(a.misses, b.misses) })
		c.queues = compatible(c.queues)
		c.rating = s.rate(host, used, c.queues[0].SeqNo, packing)
	}
	return c
}

// compatible drops each queue that would suspend a preferred one, or be suspended by it: a job in both would stop itself.
func compatible(queues []opening) []opening {
	above := func(a, b opening) bool {
		return slices.ContainsFunc(a.Subordinates, func(s config.Subordinate) bool { return s.Queue == b.Queue })
	}
	kept := queues[:0]
	for _, o := range queues {
		if !slices.ContainsFunc(kept, func(other opening) bool { return above(o, other) || above(other, o) }) {
			kept = append(kept, o)
		}
	}
	return kept
}

func (s *search) opening(c *candidate, instance *config.Instance) (opening, objection) {
	r, at := s.request, spot{c.host, instance}
	o := opening{Instance: instance, room: queueTier(instance).room(r, s.outlook), scriptOnly: !s.wanted(r.hard, instance)}
	o.bound(c.slots, c.scarce)
	if instance.SharesHost {
		o.bound(max(c.host.Processors-int(s.outlook.used(level{host: instance.Host}, config.Slots)), 0), config.Slots)
	}
	if r.reservation() != 0 {
		reserved := s.reservedTier(instance.InstanceName).room(r, s.outlook)
		o.bound(reserved.slots, reserved.scarce)
		o.hostsScript = o.hostsScript && reserved.hostsScript
	}
	if o.slots == 0 && s.notes == nil {
		return o, objection{kind: pb.Obstacle_KIND_SLOTS} // the usual case in a busy cluster, so spare the rest
	}
	if len(r.masters) > 0 && !s.picks(r.masters, instance) {
		o.hostsScript = false
	}
	if o.scriptOnly && (len(r.masters) == 0 || !o.hostsScript) {
		return o, notAskedFor
	}
	if objected := s.objection(r, s.environment, at, s.outlook); objected != (objection{}) {
		s.noteOffer(objected, at)
		return o, objected
	}
	if a := instance.Admission; a != nil {
		if objected := s.capped(&a.Bounds, a.Queue); objected != (objection{}) {
			return o, objected
		}
	}
	if o.slots == 0 {
		return o, s.whyFull(o, at)
	}
	o.misses = s.misses(r.soft, at, s.outlook)
	objected := s.applyQuotas(&o)
	return o, objected
}

func (s *search) whyFull(o opening, at spot) objection {
	switch {
	case o.scarce == exclusiveUse:
		return objection{pb.Obstacle_KIND_SLOTS, "its host is in use, and one of the two jobs must have it to itself"}
	case s.request.reservation() != 0:
		return objection{pb.Obstacle_KIND_RESOURCE, "the job's advance reservation has too little of " + o.scarce + " left there"}
	case o.scarce != config.Slots:
		return s.scarcity("it", o.scarce, at)
	case s.outlook.used(queueTier(o.Instance).at, config.Slots) > float64(s.UsedSlots(o.InstanceName)):
		return objection{pb.Obstacle_KIND_RESERVED, "its free slots are in an advance reservation before the job would end"}
	}
	return noFreeSlot
}

// scriptQueue is the index of the instance that would run the script, or -1.
// One that is named only for the script is best, since it adds a slot.
func (c *candidate) scriptQueue() int {
	if !c.hostsScript {
		return -1
	}
	if i := slices.IndexFunc(c.queues, func(o opening) bool { return o.scriptOnly && o.hostsScript }); i >= 0 {
		return i
	}
	return slices.IndexFunc(c.queues, func(o opening) bool { return o.hostsScript })
}

func (c *candidate) capacity() place.Host {
	free := 0
	for _, o := range c.queues {
		if !o.scriptOnly {
			free += o.slots
		}
	}
	capacity := place.Host{Free: min(free, c.slots)}
	if i := c.scriptQueue(); i >= 0 && c.queues[i].scriptOnly {
		capacity.FreeAsFirst = min(free+1, c.slots)
	} else if i >= 0 {
		capacity.FreeAsFirst = capacity.Free
	}
	return capacity
}

// shares divides a host's slots among its queues.
func (c *candidate) shares(slots int, first bool) []*pb.Share {
	var shares []*pb.Share
	take := func(o opening, most int) {
		if n := min(slots, most); n > 0 {
			shares = append(shares, &pb.Share{Queue: o.Queue, Host: o.Host, Slots: uint32(n)})
			slots -= n
		}
	}
	script := -1
	if first {
		script = c.scriptQueue()
		if o := c.queues[script]; o.scriptOnly {
			take(o, 1)
		} else {
			take(o, o.slots)
		}
	}
	for i, o := range c.queues {
		if i != script && !o.scriptOnly {
			take(o, o.slots)
		}
	}
	return shares
}

var oneSlot = []*pb.Range{{First: 1, Last: 1, Step: 1}}

func (s *search) shares(limit int, candidates []candidate, hosts []place.Host) (shares []*pb.Share) {
	rule, counts := config.Rule{Kind: config.FillUp}, s.request.spec.Parallelism.GetSlots()
	switch {
	case s.request.chunks != nil:
		return s.placeChunks(candidates, hosts)
	case counts == nil:
		rule, counts = config.Rule{Kind: config.OneHost}, oneSlot
	case s.environment != nil:
		rule = s.environment.Rule
	}
	for i, portion := range place.Spread(rule, counts, limit, hosts) {
		shares = append(shares, candidates[portion.Host].shares(portion.Slots, i == 0)...)
	}
	return shares
}
