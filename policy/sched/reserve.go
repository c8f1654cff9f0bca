package sched

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// planner admits requests in the order of their turns. The first that does not
// fit, but would once enough runs had ended, is reserved for: a later one
// starts only if it ends before then, or fits beside it.
type planner struct {
	*Cluster
	now time.Time
	// passed are the requests that did not fit, and are not known to be hopeless.
	// Reserving waits until something behind them fits, so a full cluster never pays for it.
	passed []*Request

	// future is the usage at the moment that the reserved job has started; nil without one.
	future usage
	// moment is zero if it hangs on a run that has no limit.
	moment time.Time
}

func (p *planner) admit(r *Request) (*pb.Allocation, time.Time) {
	allocation := p.fit(r, p.present(), nil)
	if allocation == nil {
		p.passed = append(p.passed, r)
		return nil, time.Time{}
	}
	for ; p.future == nil && len(p.passed) > 0; p.passed = p.passed[1:] {
		p.reserve(p.passed[0])
	}
	if until := p.deadline(r, allocation); p.future == nil || !until.IsZero() && !until.After(p.moment) {
		return allocation, until
	}
	if allocation = p.fit(r, outlook{usages: []usage{p.used, p.future}}, nil); allocation == nil {
		return nil, time.Time{}
	}
	p.future.add(allocation, +1)
	return allocation, p.deadline(r, allocation)
}

func (p *planner) deadline(r *Request, allocation *pb.Allocation) time.Time {
	if limit, limited := p.runTime(r, allocation); limited {
		return p.now.Add(limit)
	}
	return time.Time{}
}

func (p *planner) reserve(r *Request) {
	if p.fit(r, outlook{}, nil) == nil {
		return
	}
	// Runs without a limit are taken to end last, the oldest first.
	runs := slices.SortedFunc(maps.Keys(p.holdings), func(a, b id.Run) int {
		x, y := p.holdings[a].Until, p.holdings[b].Until
		if x.IsZero() != y.IsZero() {
			return y.Compare(x)
		}
		return cmp.Or(x.Compare(y), cmp.Compare(a, b))
	})
	after := func(ended int) (usage, *pb.Allocation) {
		u := maps.Clone(p.used)
		for _, run := range runs[:ended] {
			u.add(p.holdings[run].Allocation, -1)
		}
		return u, p.fit(r, outlook{usages: []usage{u}}, nil)
	}
	ended := sort.Search(len(runs), func(ended int) bool {
		_, allocation := after(ended)
		return allocation != nil
	})
	if future, allocation := after(ended); allocation != nil && ended > 0 {
		future.add(allocation, +1)
		p.future, p.moment = future, p.holdings[runs[ended-1]].Until
	}
}
