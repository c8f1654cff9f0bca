package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// scenario is the state of the cluster that a search assumes.
type scenario struct {
	cluster *Cluster
	// A placement must fit beside each of the views.
	views
	// busy is set if only the hosts that have a free slot now, and the freed ones, can have room.
	busy  bool
	freed map[string]bool
	// bookmark, unless it is nil, is where the search begins among the hosts that have a free slot. The search moves it on.
	bookmark *bookmark
	// from is when the job would start; zero is now.
	from time.Time
	// lasts, unless it is 0, is how long the job would run, in place of its own duration.
	lasts time.Duration
	// longest, unless it is 0, admits only queues that end a job within so long.
	longest time.Duration
	// ideal takes every host and queue to be up, open and idle.
	ideal bool
	// wakes takes the hosts that can be started to be up.
	wakes bool
	// dropsStale leaves out what a host that is not connected last reported, unless that does not vary.
	dropsStale bool
	// skipsAdmission leaves out the queues' rules of admission.
	skipsAdmission bool
	// forced is for an operator's start, which stopped queues and caps on runs do not hold up.
	forced bool
	// only, unless it is nil, names the hosts that may be used, and except those that may not.
	only   []string
	except map[string]bool
	// waived are the objections of filters that the search overlooks.
	waived map[objection]bool
}

// supposesUp reports whether the scenario counts on a host that is not up.
func (sc *scenario) supposesUp(host string) bool {
	return (sc.wakes || sc.cluster.supposesPower) && sc.cluster.canWake(host)
}

// mayYetReport is true of a host that has never been heard from, where the scenario hopes for the best.
func (sc *scenario) mayYetReport(host string) bool {
	return sc.cluster.Hosts[host] == nil && (sc.ideal || sc.supposesUp(host))
}

func (c *Cluster) ideal() *scenario { return &scenario{cluster: c, ideal: true} }

func (c *Cluster) present() *scenario {
	return &scenario{cluster: c, views: views{{base: c.Runs.used}}, busy: true}
}

// presentFor adds every advance reservation that a job would run into, if it ran so long.
func (c *Cluster) presentFor(r *Request, duration time.Duration) *scenario {
	sc := c.present()
	sc.lasts = duration
	for _, p := range c.Reservations.peaksFor(r, c.Now, duration) {
		sc.views = append(sc.views, view{base: c.Reservations.usageAt(p, &c.Runs)})
	}
	return sc
}

// fit finds the allocation with the most slots that a request can have in the scenario, or nil.
func (sc *scenario) fit(r *Request) *pb.Allocation { return (&search{request: r}).fit(sc) }

// search looks for one job's allocation, in one scenario after another. It changes nothing but itself and the count of work.
type search struct {
	request *Request
	// notes is nil unless somebody has asked why.
	notes *notes
	// filtered has those of the last explanation's objections that a filter made.
	filtered map[objection]bool
	// picksDevices is set if the job is to start, and so needs its numbered resources.
	picksDevices bool
	// perUser is set once the search has met something that might be otherwise for another user.
	perUser bool
	// tasks has an allocation for each task, after a search for tasks that start together.
	tasks []*pb.Allocation

	// The rest belongs to the present attempt. The environment is nil for a job that needs none.
	*scenario
	environment *config.ParallelEnvironment
	set         hostSet
	// limit is the most slots that the cluster and the environment leave the job.
	limit      int
	quotas     quotaCheck
	lastCapped capVerdict
}

func (s *search) fit(sc *scenario) *pb.Allocation {
	if s.request.together > 1 {
		return s.fitTogether(sc)
	}
	return s.fitTask(sc)
}

func (s *search) fitTask(sc *scenario) (best *pb.Allocation) {
	widest, _ := s.request.widest()
	for _, set := range s.hostSets() {
		for _, environment := range s.request.choices() {
			s.begin(sc, environment, set)
			if found := s.attempt(); Slots(found) > Slots(best) {
				best = found
			}
		}
		if Slots(best) >= widest {
			break
		}
	}
	// Where only some ids or cores will do, a reservation must hold those, and not just their number.
	if best != nil && (s.picksDevices || s.request.choosesIDs || s.request.binding.GetRequired()) {
		s.assignDevices(best)
	}
	return best
}

func (s *search) begin(sc *scenario, environment *config.ParallelEnvironment, set hostSet) {
	s.scenario, s.environment, s.set, s.limit, s.quotas, s.lastCapped = sc, environment, set, unlimited, quotaCheck{search: s}, capVerdict{}
}

func (s *search) attempt() *pb.Allocation {
	for _, filter := range clusterFilters {
		if objected := filter(s); objected.stands() {
			s.notes.add(nil, objected)
			s.perUser = true // it may be, and asking again costs nothing
			return nil
		}
	}
	if s.weighsSwitches() {
		candidates, _ := s.bestHosts(unlimited)
		return s.placeOnSwitches(candidates)
	}
	// The best few hosts nearly always do, and then no others could do better.
	slots, hosts := s.request.widest()
	if s.notes != nil {
		hosts = unlimited
	}
	candidates, all := s.bestHosts(hosts)
	if allocation := s.place(candidates); all || Slots(allocation) >= slots {
		return allocation
	}
	candidates, _ = s.bestHosts(unlimited)
	return s.place(candidates)
}

// fitNow finds an allocation for a start at once, and leaves the search in the scenario that it fits.
// A job that would run into an advance reservation may yet fit a queue whose own limit ends it sooner.
func (s *search) fitNow(c *Cluster, from *bookmark) *pb.Allocation {
	duration := s.request.duration()
	whole := c.presentFor(s.request, duration)
	whole.bookmark = from
	if allocation := s.fit(whole); allocation != nil || len(whole.views) == 1 {
		return allocation
	}
	limits := map[time.Duration]bool{}
	for _, instance := range c.Config.Instances {
		if limit := queueTimeLimit(instance); limit < cmp.Or(duration, longestRun) {
			limits[limit] = true
		}
	}
	for _, limit := range slices.Sorted(maps.Keys(limits)) {
		shorter := c.presentFor(s.request, limit)
		shorter.longest = limit
		if allocation := s.fit(shorter); allocation != nil {
			return allocation
		}
	}
	s.scenario = whole
	return nil
}

func queueTimeLimit(instance *config.Instance) time.Duration {
	return time.Duration(min(instance.Values["h_rt"].Number, longestRun.Seconds()) * float64(time.Second))
}
