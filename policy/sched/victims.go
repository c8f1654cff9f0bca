package sched

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"sort"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// exactVictims is the most candidates of which every subset is tried.
const exactVictims = 8

// candidateRun is a run that a job may preempt.
type candidateRun struct {
	run id.Run
	Holding
	// lost is the slot-seconds that it would have to do again.
	lost float64
}

// victimSearch finds the victims for a job, by searching for its place with some runs taken out.
type victimSearch struct {
	scenario
	request *Request
	// sees tells, for each of the views, whether a run counts in it.
	sees []func(id.Run, Holding) bool
	// candidates have the least lost work first. out has those that are taken out now.
	candidates []candidateRun
	out        map[id.Run]Holding
	// outOn counts the runs that are taken out on each host.
	outOn map[string]int
	// futile is set if the job has nothing to gain.
	futile bool
}

func (st *preemptStage) newVictimSearch(job candidateJob, right right, reserved *backfill) *victimSearch {
	c, r := st.cluster, job.request
	t := &victimSearch{
		scenario: scenario{cluster: c, busy: true, lasts: r.duration(), freed: map[string]bool{}},
		request:  r, candidates: st.candidates(r, right), out: map[id.Run]Holding{}, outOn: map[string]int{},
	}
	t.futile = len(t.candidates)+len(st.leaving) == 0 || right.distance > 0 && startsWithin(c, job, right)
	if t.futile {
		return t
	}
	t.add(view{base: c.Runs.used}, func(id.Run, Holding) bool { return true })
	for _, p := range c.Reservations.peaksFor(r, c.Now, t.lasts) {
		t.add(view{base: c.Reservations.usageAt(p, &c.Runs)}, func(_ id.Run, h Holding) bool { return p.sees(h) })
	}
	reserved.reserveForBlocked()
	var run Holding
	if t.lasts > 0 {
		run.Until = c.Now.Add(t.lasts)
	}
	for _, before := range reserved.delayedBy(job, []Holding{run}) {
		t.add(view{c.Runs.used, before.change, before.scope}, func(run id.Run, _ Holding) bool { return !before.ended[run] })
	}
	for run := range st.leaving {
		t.count(run, c.Runs.holdings[run], -1)
	}
	for _, pending := range st.preemptions.pending {
		t.hold(pending.holding)
	}
	return t
}

func startsWithin(c *Cluster, job candidateJob, right right) bool {
	at := project(c, job, nil).at
	return at.After(c.Now) && at.Sub(c.Now) <= right.distance
}

// candidates leaves out the runs on hosts that the job could not use.
func (st *preemptStage) candidates(r *Request, right right) (list []candidateRun) {
	c, q, usable := st.cluster, st.cluster.Query(r), map[string]bool{}
	suits := func(share *pb.Share) bool {
		if _, known := usable[share.Host]; !known {
			usable[share.Host] = slices.ContainsFunc(c.Config.Hosts[share.Host].Instances, q.Suits)
		}
		return usable[share.Host]
	}
	for run := range st.preemptable() {
		if h := c.Runs.holdings[run]; !st.leaving[run] && !c.stopping[run] && right.over(h) && c.reaches(h) && slices.ContainsFunc(h.Allocation.Shares, suits) {
			list = append(list, candidateRun{run, h, float64(Slots(h.Allocation)) * max(0, c.Now.Sub(h.Since).Seconds())})
		}
	}
	c.Work += len(usable) + len(st.preemptable())/hostSample
	slices.SortFunc(list, func(a, b candidateRun) int { return cmp.Or(cmp.Compare(a.lost, b.lost), cmp.Compare(b.run, a.run)) })
	return list
}

func (t *victimSearch) add(v view, sees func(id.Run, Holding) bool) {
	change := usage{}
	maps.Copy(change, v.change)
	t.views, t.sees = append(t.views, view{v.base, change, v.scope}), append(t.sees, sees)
}

func (t *victimSearch) change(run id.Run, h Holding, sign int) {
	for i, v := range t.views {
		if t.sees[i](run, h) {
			v.change.add(t.cluster.Config, h, float64(sign))
		}
	}
	t.cluster.Work += len(h.Allocation.Shares)
}

// hold counts in what no run has yet.
func (t *victimSearch) hold(h Holding) { t.change(0, h, +1) }

// count takes a run out, or with a positive sign puts it back.
func (t *victimSearch) count(run id.Run, h Holding, sign int) {
	t.change(run, h, sign)
	for _, share := range h.Allocation.Shares {
		t.outOn[share.Host] -= sign
		if t.outOn[share.Host] > 0 {
			t.freed[share.Host] = true
		} else {
			delete(t.freed, share.Host)
		}
	}
}

// takeOut leaves just these candidates out.
func (t *victimSearch) takeOut(victims []candidateRun) {
	next := make(map[id.Run]Holding, len(victims))
	for _, v := range victims {
		if _, isOut := t.out[v.run]; !isOut {
			t.count(v.run, v.Holding, -1)
		}
		next[v.run] = v.Holding
	}
	for run, h := range t.out {
		if _, stays := next[run]; !stays {
			t.count(run, h, +1)
		}
	}
	t.out = next
}

func (t *victimSearch) without(victims []candidateRun) *pb.Allocation {
	t.takeOut(victims)
	return t.fit(t.request)
}

// keep makes the last choice a part of the search, for the job's next task.
func (t *victimSearch) keep(victims []id.Run, start Holding) {
	t.candidates = slices.DeleteFunc(t.candidates, func(c candidateRun) bool { return slices.Contains(victims, c.run) })
	t.out = map[id.Run]Holding{}
	t.hold(start)
}

// choose gives the fewest victims that make room and, of those, the ones that lose least. The allocation is nil if none would.
func (t *victimSearch) choose() (runs []id.Run, allocation *pb.Allocation) {
	if t.futile {
		return nil, nil
	}
	victims, found := []candidateRun(nil), t.without(nil) != nil
	switch {
	case found:
	case len(t.candidates) <= exactVictims:
		victims, found = t.bestSubset()
	default:
		victims, found = t.bestPrefix()
	}
	if !found {
		return nil, nil
	}
	t.takeOut(victims)
	for _, v := range victims {
		runs = append(runs, v.run)
	}
	return runs, (&search{request: t.request, picksDevices: true}).fit(&t.scenario)
}

func lostBy(victims []candidateRun) (sum float64) {
	for _, v := range victims {
		sum += v.lost
	}
	return sum
}

func compareCosts(a, b []candidateRun) int {
	return cmp.Or(len(a)-len(b), cmp.Compare(lostBy(a), lostBy(b)))
}

func (t *victimSearch) bestSubset() (victims []candidateRun, found bool) {
	if t.without(t.candidates) == nil {
		return nil, false
	}
	subsets := make([][]candidateRun, 1<<len(t.candidates))
	for members := uint(1); members < uint(len(subsets)); members++ {
		subsets[members] = append(slices.Clip(subsets[members&(members-1)]), t.candidates[bits.TrailingZeros(members)])
	}
	slices.SortStableFunc(subsets, compareCosts)
	return subsets[slices.IndexFunc(subsets, func(subset []candidateRun) bool { return t.without(subset) != nil })], true
}

// bestPrefix tries three orders: the least lost work first, the widest runs first, and the hosts that are cheapest to clear first.
func (t *victimSearch) bestPrefix() (best []candidateRun, found bool) {
	best, found = t.neededOf(t.candidates)
	if !found || len(best) == 1 {
		return best, found
	}
	widest := slices.SortedStableFunc(slices.Values(t.candidates), func(a, b candidateRun) int { return Slots(b.Allocation) - Slots(a.Allocation) })
	for _, order := range [][]candidateRun{widest, byHost(t.candidates)} {
		if other, _ := t.neededOf(order); compareCosts(other, best) < 0 {
			best = other
		}
	}
	if len(best) == 1 { // the widest run will do, and so may a narrower one
		i := slices.IndexFunc(t.candidates, func(c candidateRun) bool { return t.without([]candidateRun{c}) != nil })
		best = []candidateRun{t.candidates[i]}
	}
	return best, true
}

// byHost has the candidates of each host together. The hosts with fewest runs for each slot come first, and then those that lose least.
func byHost(candidates []candidateRun) []candidateRun {
	var hosts [][]candidateRun
	index := map[string]int{}
	for _, c := range candidates {
		host := c.Allocation.Shares[0].Host
		if _, seen := index[host]; !seen {
			index[host], hosts = len(hosts), append(hosts, nil)
		}
		hosts[index[host]] = append(hosts[index[host]], c)
	}
	eachSlot := func(runs []candidateRun) (count, lost float64) {
		slots := 0
		for _, c := range runs {
			slots += Slots(c.Allocation)
		}
		return float64(len(runs)) / float64(slots), lostBy(runs) / float64(slots)
	}
	slices.SortStableFunc(hosts, func(a, b []candidateRun) int {
		countA, lostA := eachSlot(a)
		countB, lostB := eachSlot(b)
		return cmp.Or(cmp.Compare(countA, countB), cmp.Compare(lostA, lostB))
	})
	return slices.Concat(hosts...)
}

// neededOf takes runs out in an order until the job fits, and then spares each that it can do without, the costliest first.
func (t *victimSearch) neededOf(order []candidateRun) (victims []candidateRun, found bool) {
	count, found := leastThat(len(order), func(count int) bool { return t.without(order[:count]) != nil })
	if !found {
		return nil, false
	}
	victims = slices.Clone(order[:count])
	allocation := t.without(victims)
	near := slices.DeleteFunc(slices.Clone(victims), func(v candidateRun) bool { return !sharesAHost(v.Allocation, allocation) })
	if len(near) < len(victims) && t.without(near) != nil {
		victims = near
	}
	slices.SortStableFunc(victims, func(a, b candidateRun) int { return cmp.Compare(a.lost, b.lost) })
	for i := len(victims) - 1; i >= 0 && len(victims) > 1; i-- {
		if rest := slices.Delete(slices.Clone(victims), i, i+1); t.without(rest) != nil {
			victims = rest
		}
	}
	return victims, true
}

// leastThat finds the least count, up to most, for which something holds that goes on holding. Its cost grows with the answer, and not with most.
func leastThat(most int, holds func(count int) bool) (count int, found bool) {
	tooFew, enough := -1, 0
	for ; !holds(enough); enough = min(max(2*enough, 1), most) {
		if enough == most {
			return most, false
		}
		tooFew = enough
	}
	return tooFew + 1 + sort.Search(enough-tooFew-1, func(i int) bool { return holds(tooFew + 1 + i) }), true
}
