package sched

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// Query answers questions about one request, by the search that would place it. It changes nothing that a pass reads.
type Query struct {
	cluster *Cluster
	search
}

func (c *Cluster) Query(r *Request) *Query { return &Query{c, search{request: r}} }

// Never says why not even an idle cluster with every host up could run the job, or gives nil.
func (q *Query) Never() []*pb.Obstacle {
	if q.fit(q.cluster.ideal()) != nil {
		return nil
	}
	return q.explain(q.scenario)
}

// NotNow says why the job does not fit into what is free, or gives nil.
func (q *Query) NotNow() []*pb.Obstacle {
	if q.cluster.Runs.atUserLimit(q.request.user) {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_CONCURRENCY,
			Reason: fmt.Sprintf("its owner has %d jobs running, which is the limit (maxujobs)", q.cluster.Config.Server.UserRunLimit)}}
	}
	if q.fitNow(q.cluster, nil) != nil {
		return nil
	}
	return q.explain(q.scenario)
}

// FitsWithout reports whether an idle cluster could run the job on the hosts that are in reach, but for the given ones.
func (q *Query) FitsWithout(hosts map[string]bool) bool {
	sc := q.cluster.ideal()
	sc.except = maps.Clone(hosts)
	for name := range q.cluster.Config.Hosts {
		if condition := q.cluster.Hosts[name]; condition == nil || !condition.Connected {
			sc.except[name] = true
		}
	}
	return q.fit(sc) != nil
}

// Meets reports whether an instance, or without one a host, now has the queue names and resources that the request asks for.
func (q *Query) Meets(host *config.Host, instance *config.Instance) bool {
	return (instance != nil || len(q.request.hard.queues) == 0) && q.cluster.present().misses(q.request.hard, location{host, instance}) == 0
}

// Suits reports whether some part of the job could ever run in an instance.
func (q *Query) Suits(instance *config.Instance) bool {
	return q.passesFilters(q.cluster.ideal(), instance)
}

func (q *Query) passesFilters(sc *scenario, instance *config.Instance) bool {
	return slices.ContainsFunc(q.request.choices(), func(environment *config.ParallelEnvironment) bool {
		return slices.ContainsFunc(q.hostSets(), func(set hostSet) bool {
			q.begin(sc, environment, set)
			return !q.filter(location{q.cluster.Config.Hosts[instance.Host], instance}).stands()
		})
	})
}

// Queues lists the queues that the job could run in but for their admissions or, if there is none, those that it asks for.
func (q *Query) Queues() []string {
	var suiting, asked []string
	sc := &scenario{cluster: q.cluster, ideal: true, skipsAdmission: true}
	for _, instance := range q.cluster.Config.Instances {
		switch {
		case slices.Contains(suiting, instance.Queue):
		case q.passesFilters(sc, instance):
			suiting = append(suiting, instance.Queue)
		case !slices.Contains(asked, instance.Queue) && q.request.hard.allows(q.cluster.Config, instance):
			asked = append(asked, instance.Queue)
		}
	}
	if suiting == nil {
		return asked
	}
	return suiting
}

// Force finds room for one task of the job now, whatever its turn, on any hosts or only on those named.
func (q *Query) Force(hosts []string) (Holding, []*pb.Obstacle) {
	sc := q.cluster.presentFor(q.request, q.request.duration())
	sc.forced, sc.only = true, hosts
	if allocation := (&search{request: q.request, picksDevices: true}).fitTask(sc); allocation != nil {
		return q.request.holdingFrom(q.cluster.Now, allocation), nil
	}
	return Holding{}, q.explain(sc)
}

// PlaceReservation finds slots that are free for all of a span, or says why there are none.
// The request's run-time limit must be the span's length.
func (q *Query) PlaceReservation(start, end time.Time) (*pb.Allocation, []*pb.Obstacle) {
	c, r := q.cluster, *q.request
	r.reserving, r.binding = true, nil
	s, sc := &search{request: &r}, &scenario{cluster: c, from: start}
	for _, p := range append(c.Reservations.peaks(start, end, 0), peak{at: start.UnixNano(), ahead: start.After(c.Now)}) {
		if p.at >= start.UnixNano() {
			sc.views = append(sc.views, view{base: c.Reservations.reservedAt(p, c.Config, c.Runs.holdings)})
		}
	}
	if allocation := s.fit(sc); allocation != nil {
		return allocation, nil
	}
	return nil, s.explain(sc)
}

// ReservationOn gives what an advance reservation holds on slots that another system has picked for it.
func (q *Query) ReservationOn(slots *pb.Allocation) *pb.Allocation {
	r := *q.request
	r.reserving = true
	return r.charge(&pb.Allocation{ParallelEnvironment: slots.ParallelEnvironment, Shares: slots.Shares})
}

// Explainer says in one word why each of many jobs waits. It searches once for each class or, where it does not matter who asks, for each shape.
// It is meant for one listing: it does not notice that the cluster changes.
type Explainer struct {
	// budget is the work that it may still spend.
	budget  int
	classes map[*class]explain.Reason
	shapes  map[*shape]explain.Reason
}

// NewExplainer takes the work that it may spend.
func NewExplainer(budget int) *Explainer {
	return &Explainer{budget, map[*class]explain.Reason{}, map[*shape]explain.Reason{}}
}

// Reason gives "" once the budget is spent.
func (e *Explainer) Reason(c *Cluster, of Class) explain.Reason {
	const requestWork = 20 // what reading and explaining a request cost, beyond the hosts that are looked at
	cl := of.class
	if reason, known := e.classes[cl]; known {
		return reason
	}
	if e.budget <= 0 || e.shapes[cl.shape] == explain.Never {
		return e.shapes[cl.shape]
	}
	before := c.Work
	c.Work += requestWork
	reason, perUser := e.search(c, cl)
	e.classes[cl] = reason
	// That one user's job would fit says nothing of another's.
	if !perUser && reason != explain.Priority {
		e.shapes[cl.shape] = reason
	}
	e.budget -= c.Work - before
	return reason
}

func (e *Explainer) search(c *Cluster, cl *class) (reason explain.Reason, perUser bool) {
	if cl.group == nil {
		return explain.Never, false
	}
	q := c.Query(cl.request())
	q.perUser = c.Runs.atUserLimit(cl.user)
	if q.fit(c.ideal()) == nil {
		return explain.Never, q.perUser
	}
	if reason := e.shapes[cl.shape]; reason != "" && !q.perUser {
		return reason, false
	}
	obstacles := q.NotNow()
	if obstacles == nil {
		return explain.Priority, q.perUser
	}
	// Effects are dear, and could not change the word for a job that lacks nothing but resources.
	if explain.Obstacles(obstacles) != explain.Resources || q.meetsReservation() {
		obstacles = q.withEffects(obstacles)
	}
	return explain.Obstacles(obstacles), q.perUser
}
