package sched

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// StartEstimator runs the scheduler ahead on a clone, with every run lasting as long as it may and no new job arriving.
// It spends the backgroundBudget at most.
type StartEstimator struct {
	// Starts has when each job's first task starts, and order the same jobs in that order.
	Starts map[id.Job]time.Time
	order  []id.Job

	source, clone *Cluster
	scheduler     *Scheduler
	ready         func(id.Job) int
	started       map[id.Job]int
	lastRun       id.Run
	over          bool
}

// NewStartEstimator takes a function that gives how many more tasks a job could start. In a cluster too large to clone it estimates nothing.
func (s *Scheduler) NewStartEstimator(ready func(id.Job) int) *StartEstimator {
	c := s.cluster
	if len(s.Backlog.classes)+len(c.Runs.holdings)+len(c.Config.Hosts) > backgroundBudget/4 {
		return &StartEstimator{over: true}
	}
	const beyondRealRuns = 1 << 63
	e := &StartEstimator{Starts: map[id.Job]time.Time{}, source: c, clone: c.clone(), ready: ready, started: map[id.Job]int{}, lastRun: beyondRealRuns}
	e.scheduler = newScheduler(e.clone, s.order.policy, s.Backlog.clone())
	e.scheduler.order.promotions = promotions{slices.Clone(s.order.reservedFor), s.order.starvingNext}
	return e
}

// Advance spends about so much work, stops for good once the job until has started, if that is not 0, and reports whether there may be more to see.
// The real cluster may move on between two calls.
func (e *StartEstimator) Advance(work int, until id.Job) bool {
	c := e.clone
	if e.over || e.source.Config != c.Config {
		return false
	}
	for limit := min(c.Work+work, backgroundBudget); !e.over && c.Work < limit; c.Work += 1 + len(e.scheduler.Backlog.groups) {
		before := e.lastRun
		for next := range e.scheduler.Schedule() {
			e.over = !e.start(next) || next.Job == until
			if e.over || c.Work > limit && !next.More {
				return !e.over && c.Work < backgroundBudget
			}
		}
		// Starts change the order, so the next pass may find more without any run ending.
		e.over = e.lastRun == before && !e.endNextRuns()
	}
	return !e.over && c.Work < backgroundBudget
}

// start reports false if the job has meanwhile really started, or has changed, so that the clone is out of date.
func (e *StartEstimator) start(next Holding) bool {
	if cl := e.scheduler.Backlog.find(next.Job); cl == nil || cl.oldest() != next.Job {
		return false
	}
	e.lastRun++
	e.clone.Charge(e.lastRun, next)
	e.started[next.Job]++
	if e.started[next.Job] == 1 {
		e.Starts[next.Job], e.order = e.clone.Now, append(e.order, next.Job)
	}
	if e.started[next.Job] >= e.ready(next.Job) {
		e.scheduler.Backlog.Remove(next.Job)
	}
	return true
}

// endNextRuns moves on to the next time at which a limit is up or an advance reservation ends, and reports whether there is such a time.
func (e *StartEstimator) endNextRuns() bool {
	c := e.clone
	first, _ := c.Runs.byEnd.Min()
	next := first.until
	for _, r := range c.Reservations.ByID {
		if end := r.End.AsTime(); end.After(c.Now) && end.Before(config.EndOfTime) && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	// Standing reservations come round for ever.
	const horizon = 15 * 24 * time.Hour
	if change := c.NextHostReservationChange(c.Now); change.Sub(e.source.Now) < horizon && (next.IsZero() || change.Before(next)) {
		next = change
	}
	if next.After(c.Now) {
		c.Now = next
	}
	for ; !first.until.IsZero() && !first.until.After(c.Now); first, _ = c.Runs.byEnd.Min() {
		h := c.Runs.holdings[first.run]
		c.Refund(first.run)
		c.History[h.User.Name] = maps.Clone(c.History[h.User.Name]) // the real cluster shares it
		c.Remember(c.Consume(h, nil, c.Now))
	}
	return !next.IsZero()
}

// cachedEstimate serves for all jobs, since tools ask about each of theirs over and over.
// Only an estimate that cost more than cheapWork is cached. It stands, whatever changes, for keepFor that work.
type cachedEstimate struct {
	*StartEstimator
	lease
}

// namedJobs is how many of the jobs in a job's way are given by number.
const namedJobs = 5

// EstimateStart says when a job in the backlog will start, and what it waits behind. Ready is as for NewStartEstimator.
func (s *Scheduler) EstimateStart(job id.Job, ready func(id.Job) int) *pb.StartEstimate {
	own := s.Backlog.find(job)
	if own == nil || own.group == nil {
		return nil
	}
	e := s.estimate.StartEstimator
	if !s.estimate.covers(s.cluster.Now) {
		e, s.estimate = s.NewStartEstimator(ready), cachedEstimate{}
		if e.Advance(cheapWork, job) {
			e.Advance(backgroundBudget, 0)
			s.estimate = cachedEstimate{e, lease{s.cluster.Now, keepFor(e.clone.Work)}}
		}
	}
	estimate := s.cluster.Query(own.request()).runsInTheWay()
	var ahead []id.Job
	if i := slices.Index(e.order, job); i >= 0 {
		estimate.Start = timestamppb.New(e.Starts[job])
		ahead = slices.DeleteFunc(slices.Clone(e.order[:i]), func(other id.Job) bool { return !s.Backlog.Has(other) })
	} else {
		ahead = s.order.cursor().ahead(job, own)
	}
	for _, other := range ahead[:min(len(ahead), namedJobs)] {
		estimate.Ahead = append(estimate.Ahead, uint64(other))
	}
	estimate.AheadCount = uint32(min(len(ahead), explain.MaxAhead))
	return estimate
}

// runsInTheWay tells of the runs on the hosts that the job could use.
func (q *Query) runsInTheWay() *pb.StartEstimate {
	runs, estimate, usable := &q.cluster.Runs, &pb.StartEstimate{}, map[string]bool{}
	suits := func(share *pb.Share) bool {
		if _, known := usable[share.Host]; !known {
			usable[share.Host] = slices.ContainsFunc(q.cluster.Config.Hosts[share.Host].Instances, q.Suits)
		}
		return usable[share.Host]
	}
	runs.byEnd.Scan(func(end runEnd) bool {
		if h := runs.holdings[end.run]; slices.ContainsFunc(h.Allocation.Shares, suits) {
			if len(estimate.Running) < namedJobs && !slices.Contains(estimate.Running, uint64(h.Job)) {
				estimate.Running = append(estimate.Running, uint64(h.Job))
			}
			estimate.RunningCount++
		}
		return estimate.RunningCount < explain.MaxInTheWay
	})
	// Runs without a limit come last, so the count above may not have reached them.
	runs.byEnd.Ascend(runEnd{}, func(end runEnd) bool {
		if slices.ContainsFunc(runs.holdings[end.run].Allocation.Shares, suits) {
			estimate.Unlimited++
		}
		return estimate.Unlimited < explain.MaxInTheWay
	})
	return estimate
}

// ahead lists the jobs that are certain to be tried first: the next of each group in front, and the older jobs of its own class.
func (c *cursor) ahead(job id.Job, own *class) (jobs []id.Job) {
	for _, other := range c.reservedFor {
		if cl := c.backlog.find(other); cl != nil && cl != own && !slices.Contains(c.reservedFor, job) {
			jobs = append(jobs, other)
		}
	}
	for t := range c.byRank.Scan {
		if (t.class.group != own.group || t.class != own && t.job < job) && !slices.Contains(c.reservedFor, t.job) {
			jobs = append(jobs, t.job)
		}
		if t.class.group == own.group || len(jobs) >= explain.MaxAhead {
			break
		}
	}
	for other := range own.jobs.all {
		if other >= job || len(jobs) >= explain.MaxAhead {
			break
		}
		jobs = append(jobs, other)
	}
	return jobs
}
