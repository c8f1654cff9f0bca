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

// forecastBudget bounds the Work of a forecast, since the server does nothing else meanwhile.
// One that is not cheap serves for all jobs for a while, since tools ask about each of theirs over and over.
const (
	forecastBudget = 30_000
	cheapForecast  = 2000
	lifeEachWork   = 100 * time.Microsecond
)

// namedJobs is how many of those in a job's way are given by number.
const namedJobs = 5

// Forecast says what a job in the backlog waits behind. Ready is as for Foresee.
func (b *Backlog) Forecast(c *Cluster, job id.Job, ready func(id.Job) int) *pb.StartEstimate {
	own := b.classOf[job]
	if b.line.form(c); own == nil || own.band == nil {
		return nil
	}
	forecast := c.inTheWay(own.ask())
	ahead, start := b.foresee(c, job, ready)
	if !start.IsZero() {
		forecast.Start = timestamppb.New(start)
	} else {
		ahead = b.ahead(job)
	}
	for _, other := range ahead[:min(len(ahead), namedJobs)] {
		forecast.Ahead = append(forecast.Ahead, uint64(other))
	}
	forecast.AheadCount = uint32(min(len(ahead), explain.MaxAhead))
	return forecast
}

// inTheWay tells of the runs on hosts that a request could use.
func (c *Cluster) inTheWay(r *Request) *pb.StartEstimate {
	forecast, usable := &pb.StartEstimate{}, map[string]bool{}
	suits := func(share *pb.Share) bool {
		if _, known := usable[share.Host]; !known {
			usable[share.Host] = slices.ContainsFunc(c.Site.Hosts[share.Host].Instances, func(i *config.Instance) bool { return c.Suits(r, i) })
		}
		return usable[share.Host]
	}
	for e := range c.byEnd.Scan {
		if h := c.holdings[e.run]; slices.ContainsFunc(h.Allocation.Shares, suits) {
			if len(forecast.Running) < namedJobs && !slices.Contains(forecast.Running, uint64(h.Job)) {
				forecast.Running = append(forecast.Running, uint64(h.Job))
			}
			if forecast.RunningCount++; forecast.RunningCount == explain.MaxInTheWay {
				break
			}
		}
	}
	// Runs without a limit come last, so the count above may not have reached them.
	c.byEnd.Ascend(ending{}, func(e ending) bool {
		if slices.ContainsFunc(c.holdings[e.run].Allocation.Shares, suits) {
			forecast.Unlimited++
		}
		return forecast.Unlimited < explain.MaxInTheWay
	})
	return forecast
}

// ahead lists the jobs that are certain to be tried first: the next of each band in front, and the older ones of its own class.
func (b *Backlog) ahead(job id.Job) (jobs []id.Job) {
	own := b.classOf[job]
	for _, other := range b.line.promised {
		if b.Has(other) && b.classOf[other] != own && !slices.Contains(b.line.promised, job) {
			jobs = append(jobs, other)
		}
	}
	for t := range b.line.byTurn.Scan {
		if (t.band != own.band || t.class != own && t.job < job) && !slices.Contains(b.line.promised, t.job) {
			jobs = append(jobs, t.job)
		}
		if t.band == own.band || len(jobs) >= explain.MaxAhead {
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

// foresee gives the jobs that start first, and a zero time if the job's own start is not in sight.
func (b *Backlog) foresee(c *Cluster, job id.Job, ready func(id.Job) int) (earlier []id.Job, start time.Time) {
	sight := b.costlySight
	if sight == nil || c.Now.Sub(b.sighted).Abs() > time.Duration(sight.future.Work)*lifeEachWork {
		sight, b.costlySight = b.Foresee(c, ready), nil
		if sight.Advance(cheapForecast, job) {
			sight.Advance(forecastBudget, 0)
			b.costlySight, b.sighted = sight, c.Now
		}
	}
	if i := slices.Index(sight.Order, job); i >= 0 {
		return slices.DeleteFunc(slices.Clone(sight.Order[:i]), func(other id.Job) bool { return !b.Has(other) }), sight.Starts[job]
	}
	return nil, time.Time{}
}

// endNextRuns moves on to the next time at which a limit is up, and reports whether there is one.
func (c *Cluster) endNextRuns() bool {
	first, _ := c.byEnd.Min()
	next := first.until
	for _, r := range c.Reservations {
		if end := r.End.AsTime(); end.After(c.Now) && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	if next.After(c.Now) {
		c.Now = next
	}
	for ; !first.until.IsZero() && !first.until.After(c.Now); first, _ = c.byEnd.Min() {
		h := c.holdings[first.run]
		c.Refund(first.run)
		c.History[h.User.Name] = maps.Clone(c.History[h.User.Name])
		c.Remember(c.Consume(h, nil, c.Now))
	}
	return !next.IsZero()
}

// copy shares all that scheduling only reads.
func (c *Cluster) copy() *Cluster {
	other := *c
	other.holdings, other.used, other.held, other.moments = maps.Clone(c.holdings), maps.Clone(c.used), maps.Clone(c.held), map[moment]usage{}
	other.History, other.byEnd, other.Work, other.changedUsers = maps.Clone(c.History), c.byEnd.Copy(), 0, map[string]bool{}
	other.futures, other.rest, other.vacancies = map[id.Job]*future{}, rest{}, map[bool]*vacancies{}
	return &other
}

// copy costs what there are classes, not jobs.
func (b *Backlog) copy() *Backlog {
	other := NewBacklog()
	other.Policy, other.original, other.line.promised, other.line.seniorsTurn = b.Policy, b, slices.Clone(b.line.promised), b.line.seniorsTurn
	for cl := range b.allClasses {
		twin := other.classWith(cl.key, cl.spec, cl.owner.key, cl.owner.user)
		twin.jobs, twin.request, twin.site = cl.jobs.copy(), cl.request, cl.site
	}
	return other
}
