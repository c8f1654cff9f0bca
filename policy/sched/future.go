package sched

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// future is the cluster as it will be once enough runs have ended for a job, and that has started.
type future struct {
	class *class
	// hopeless is set if it would not fit even then. Otherwise allocation is nil if it has nothing to wait for.
	hopeless   bool
	allocation *pb.Allocation
	// moment is when that is; zero if nobody knows.
	moment time.Time
	// change is what to add to the present usage, and ended has the runs that it takes away.
	change usage
	ended  map[id.Run]bool
	// It may be used again until then, which is the later the more it cost, so that planning never
	// takes more than a small part of the time; and for a second, if no run has started or ended.
	until, made time.Time
	shaken      bool
}

const (
	cheapFuture = 500
	longestRest = 5 * time.Second
)

// lifeOf is how long to keep a plan that cost so much more than a cheap one.
func lifeOf(work int) time.Duration { return min(time.Duration(work)*time.Millisecond, longestRest) }

func (f *future) outlastedBy(h Holding) bool { return h.Until.IsZero() || h.Until.After(f.moment) }

// ending orders runs by when their limit is up. Those without one are taken to end last, the oldest first.
type ending struct {
	until time.Time
	run   id.Run
}

func (a ending) before(b ending) bool {
	if a.until.IsZero() != b.until.IsZero() {
		return b.until.IsZero()
	}
	return cmp.Or(a.until.Compare(b.until), cmp.Compare(a.run, b.run)) < 0
}

func (c *Cluster) futureOf(job id.Job, cl *class) *future {
	if f := c.futures[job]; f != nil && f.class == cl {
		return f
	}
	before := c.Work
	f := c.foretell(cl.ask())
	f.class, f.made, f.until = cl, c.Now, c.Now.Add(lifeOf(c.Work-before-cheapFuture))
	c.futures[job] = f
	return f
}

func (c *Cluster) beginPlanning() {
	c.planning = true
	maps.DeleteFunc(c.futures, func(_ id.Job, f *future) bool {
		return !f.until.After(c.Now) && (f.shaken || c.Now.Sub(f.made).Abs() >= time.Second)
	})
}

// follow keeps the futures true as a run starts or ends.
func (c *Cluster) follow(run id.Run, h Holding, starts bool) {
	for job, f := range c.futures {
		if f.shaken = true; !c.planning && !f.until.After(c.Now) {
			delete(c.futures, job)
		} else if starts && f.allocation != nil && !f.outlastedBy(h) {
			f.ended[run] = true
			c.add(f.change, h, -1)
		} else if !starts && f.ended[run] {
			delete(f.ended, run)
			c.add(f.change, h, +1)
		}
	}
}

// lookahead takes runs away in the order of their ends, and puts them back.
type lookahead struct {
	*Cluster
	outlook
	change usage
	runs   []ending
	gone   int
	// least is the fewest free slots that make a host of any use.
	least int
}

// after finds a request's allocation once so many runs have ended.
func (l *lookahead) after(r *Request, count int) *pb.Allocation {
	for ; l.gone < count; l.gone++ {
		if l.gone == len(l.runs) {
			next, _ := l.byEnd.GetAt(l.gone)
			l.runs = append(l.runs, next)
		}
		l.shift(l.runs[l.gone], +1)
	}
	for ; l.gone > count; l.gone-- {
		l.shift(l.runs[l.gone-1], -1)
	}
	return l.fit(r, l.outlook, nil)
}

func (l *lookahead) shift(e ending, gone int) {
	h := l.holdings[e.run]
	l.add(l.change, h, float64(-gone))
	for _, share := range h.Allocation.Shares {
		if free := slotsOf(l.Site.Hosts[share.Host]) - l.UsedOn(share.Host) - int(l.change[account{level{host: share.Host}, config.Slots}]); free >= l.least {
			l.freed[share.Host] = true
		} else {
			delete(l.freed, share.Host)
		}
	}
	l.Work += len(h.Allocation.Shares)
}

// foretell costs what there are runs to wait for, not runs.
func (c *Cluster) foretell(r *Request) *future {
	lasting, f := c.lasting(r), &future{change: usage{}, ended: map[id.Run]bool{}}
	if f.hopeless = c.fit(r, outlook{views: lasting}, nil) == nil; f.hopeless {
		return f
	}
	l := &lookahead{Cluster: c, change: f.change, least: 1}
	if r.chunks == nil && !slices.ContainsFunc(r.choices(), func(e *config.ParallelEnvironment) bool { return e == nil || e.Rule.Kind != config.OneHost }) {
		l.least = FewestSlots(r.spec)
	}
	l.outlook = outlook{views: append(lasting, view{base: c.used, change: f.change}), crowded: true, freed: map[string]bool{}}
	total, tooFew, enough := c.byEnd.Len(), -1, 0
	for ; enough < total && l.after(r, enough) == nil; enough = min(max(2*enough, 1), total) {
		tooFew = enough
	}
	count := tooFew + 1 + sort.Search(enough-tooFew-1, func(i int) bool { return l.after(r, tooFew+1+i) != nil })
	if count == 0 {
		return f
	}
	last, _ := c.byEnd.GetAt(count - 1)
	for f.moment = last.until; !f.moment.IsZero() && count < total; count++ {
		if next, _ := c.byEnd.GetAt(count); !next.until.Equal(f.moment) {
			break
		}
	}
	if f.allocation = l.after(r, count); f.allocation != nil {
		c.add(f.change, r.holding(f.allocation), +1)
		for _, e := range l.runs[:count] {
			f.ended[e.run] = true
		}
	}
	return f
}
