package sched

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// forecastBudget bounds a forecast, in queue instances looked at, since the server does nothing else meanwhile.
const forecastBudget = 200_000

// namedJobs is how many of those in a job's way are given by number.
const namedJobs = 5

// Forecast says what a job in the backlog waits behind. It runs the scheduler ahead on a
// copy, with every run lasting as long as it may and no new job arriving, until the job starts.
// Ready gives how many more tasks a job could start.
func (b *Backlog) Forecast(c *Cluster, job id.Job, ready func(id.Job) int) *pb.Forecast {
	own := b.classOf[job]
	if own == nil || own.read(c.Site) == nil {
		return nil
	}
	forecast := &pb.Forecast{}
	for _, h := range c.inTheWay(own.request) {
		if forecast.RunningCount++; len(forecast.Running) < namedJobs && !slices.Contains(forecast.Running, uint64(h.Job)) {
			forecast.Running = append(forecast.Running, uint64(h.Job))
		}
		if h.Until.IsZero() {
			forecast.Unlimited++
		}
	}
	ahead, start := b.foresee(c, job, ready)
	if !start.IsZero() {
		forecast.Start = timestamppb.New(start)
	} else {
		ahead = b.ahead(c, job)
	}
	for _, other := range ahead[:min(len(ahead), namedJobs)] {
		forecast.Ahead = append(forecast.Ahead, uint64(other))
	}
	forecast.AheadCount = uint32(len(ahead))
	return forecast
}

// inTheWay lists the runs on hosts that a request could use, the first to end first.
func (c *Cluster) inTheWay(r *Request) (found []Holding) {
	usable := map[string]bool{}
	suits := func(share *pb.Share) bool {
		if _, known := usable[share.Host]; !known {
			usable[share.Host] = slices.ContainsFunc(c.Site.Hosts[share.Host].Instances, func(i *site.Instance) bool { return c.Suits(r, i) })
		}
		return usable[share.Host]
	}
	for _, run := range c.runsByEnd() {
		if h := c.holdings[run]; slices.ContainsFunc(h.Allocation.Shares, suits) {
			found = append(found, h)
		}
	}
	return found
}

// ahead lists the jobs that are certain to be tried first: the oldest of each class in front, and the older ones of its own.
func (b *Backlog) ahead(c *Cluster, job id.Job) (jobs []id.Job) {
	own, l := b.classOf[job], b.newLine(c)
	for cl := l.next(); cl != nil && cl != own; cl = l.next() {
		jobs = append(jobs, cl.oldest())
	}
	own.jobs.Scan(func(other id.Job, _ time.Time) bool {
		if other < job {
			jobs = append(jobs, other)
		}
		return other < job && len(jobs) < forecastBudget
	})
	return jobs
}

// foresee gives the jobs that start first, and a zero time if the job's own start is not in sight.
func (b *Backlog) foresee(c *Cluster, job id.Job, ready func(id.Job) int) (earlier []id.Job, start time.Time) {
	perPass := (len(b.classes) + 1) * (len(c.Site.Instances) + 1)
	if perPass+len(c.holdings) > forecastBudget {
		return nil, time.Time{}
	}
	future, waiting := c.copy(), b.copy()
	started, run := map[id.Job]int{}, id.Run(0)
	for spent := 0; spent < forecastBudget; spent += perPass + len(future.holdings) {
		before := run
		for next := range waiting.Schedule(future) {
			if next.Job == job {
				return earlier, future.Now
			}
			if spent += len(c.Site.Instances); spent > forecastBudget {
				return nil, time.Time{}
			}
			run-- // from the top, where no real run is
			future.Charge(run, next)
			if started[next.Job]++; started[next.Job] == 1 {
				earlier = append(earlier, next.Job)
			}
			if started[next.Job] >= ready(next.Job) {
				waiting.Remove(next.Job)
			}
		}
		// Starts change the order, so the next pass may find more.
		if run == before && !future.endNextRuns() {
			break
		}
	}
	return nil, time.Time{}
}

// endNextRuns moves on to the next time at which a limit is up, and reports whether there is one.
func (c *Cluster) endNextRuns() bool {
	var next time.Time
	for _, h := range c.holdings {
		if !h.Until.IsZero() && (next.IsZero() || h.Until.Before(next)) {
			next = h.Until
		}
	}
	for _, r := range c.Reservations {
		if end := r.End.AsTime(); end.After(c.Now) && (next.IsZero() || end.Before(next)) {
			next = end
		}
	}
	if next.After(c.Now) {
		c.Now = next
	}
	for run, h := range c.holdings {
		if !h.Until.IsZero() && !h.Until.After(c.Now) {
			c.Refund(run)
			c.History[h.User.Name] = maps.Clone(c.History[h.User.Name])
			c.Remember(c.Consume(h, nil, c.Now))
		}
	}
	return !next.IsZero()
}

// copy shares all that scheduling only reads.
func (c *Cluster) copy() *Cluster {
	other := *c
	other.holdings, other.used, other.held, other.moments = maps.Clone(c.holdings), maps.Clone(c.used), maps.Clone(c.held), map[moment]usage{}
	other.History = maps.Clone(c.History)
	return &other
}

// copy costs what there are classes, not jobs.
func (b *Backlog) copy() *Backlog {
	other := &Backlog{Policy: b.Policy, classes: map[string]*class{}, promised: slices.Clone(b.promised), seniorsTurn: b.seniorsTurn, original: b}
	for key, cl := range b.classes {
		other.classes[key] = &class{key: key, user: cl.user, spec: cl.spec, jobs: *cl.jobs.Copy(), request: cl.request, site: cl.site}
	}
	return other
}
