package sched

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/resource"
)

// hostIndex keeps hosts in the order of their scores, so that the cost of a search does not grow with the cluster.
//
// It is an exact cache. A start, an end, a reported capacity, a change of power or, under a load_formula, any report marks its hosts, which are scored again at the next search.
// So does each second that passes, for the hosts that job_load_adjustments applies to. A change of the configuration replaces the whole index.
type hostIndex struct {
	cluster *Cluster
	// Each of these is built when it is first needed.
	spreading, packing *freeHosts
	idle               []hostScore
	// adjustedAt belongs to followDecay.
	adjustedAt time.Time
}

// freeHosts are the hosts that have a free slot.
type freeHosts struct {
	order  *btree.BTreeG[freeHost]
	byName map[string]freeHost
	// spares has each distinct remainder once, by its key.
	spares map[string]*spare
	stale  map[string]bool
}

type freeHost struct {
	hostScore
	*spare
}

// spare is the most that a host has left, and counts the hosts that have just that. In a busy cluster most hosts with a free slot
// have too few slots, or too little memory, for many jobs. A spare tells that at a glance, where a search would weigh each queue.
type spare struct {
	amounts
	key   string
	hosts int
}

// amounts has a number for each of the configuration's ImplicitResources, slots among them.
type amounts []float64

func (a amounts) cover(need amounts) bool {
	for i, amount := range need {
		if amount > 0 && a[i] < amount*(1-1e-6) { // a search forgives rounding, and so must this
			return false
		}
	}
	return true
}

func (x *hostIndex) touch(host string) {
	for _, free := range [...]*freeHosts{x.spreading, x.packing} {
		if free != nil {
			free.stale[host] = true
		}
	}
}

// all lists every host that has a queue, in the order that holds while nothing runs.
func (x *hostIndex) all() []hostScore {
	if x.idle == nil {
		for _, host := range x.cluster.Config.Hosts {
			if len(host.Instances) > 0 {
				x.idle = append(x.idle, idleScore(host, host.Instances[0].SeqNo))
			}
		}
		slices.SortFunc(x.idle, hostScore.compare)
	}
	return x.idle
}

// usual is free in the order that serial jobs use, which is the likeliest to be up to date.
func (x *hostIndex) usual() *freeHosts { return x.free(packsSmallJobs(x.cluster.Config)) }

// free gives the hosts that have a free slot, up to date.
func (x *hostIndex) free(packing bool) *freeHosts {
	x.followDecay()
	kept := &x.spreading
	if packing {
		kept = &x.packing
	}
	if *kept == nil {
		order := newTree(func(a, b freeHost) bool { return a.compare(b.hostScore) < 0 })
		*kept = &freeHosts{order, map[string]freeHost{}, map[string]*spare{}, map[string]bool{}}
		for name := range x.cluster.Config.Hosts {
			(*kept).stale[name] = true
		}
	}
	free := *kept
	for name := range free.stale {
		free.remove(name)
		if host := x.cluster.Config.Hosts[name]; host != nil && slices.ContainsFunc(host.Instances, x.hasFreeSlot) {
			free.insert(x.cluster.scoreHost(host, float64(x.cluster.Runs.SlotsOn(name)), host.Instances[0].SeqNo, packing), x.leftOn(host))
		}
	}
	free.stale = emptied(free.stale)
	return free
}

func (x *hostIndex) hasFreeSlot(instance *config.Instance) bool {
	onHost := x.cluster.Runs.SlotsOn(instance.Host)
	if most, capped := x.cluster.Config.Hosts[instance.Host].Values[config.Slots]; capped && float64(onHost+1) > most.Number {
		return false
	}
	if instance.SharesHost {
		return onHost < instance.Slots
	}
	return x.cluster.Runs.SlotsIn(instance.InstanceName) < instance.Slots
}

// leftOn is never less than one job could have on the host now.
func (x *hostIndex) leftOn(host *config.Host) amounts {
	left, now := make(amounts, len(x.cluster.Config.ImplicitResources)), views{{base: x.cluster.Runs.used}}
	ideal := x.cluster.ideal()
	for i, d := range x.cluster.Config.ImplicitResources {
		if d.Consumption != resource.PerSlot {
			left[i] = math.Inf(1) // it does not bound the slots, and would only tell hosts apart
			continue
		}
		within := func(t tier) float64 {
			if amount, counted := t.left(d, now); counted {
				return max(amount, 0)
			}
			return math.Inf(1)
		}
		for _, instance := range host.Instances {
			inQueue := within(queueTier(instance))
			if instance.SharesHost && d.Name == config.Slots {
				inQueue = min(inQueue, float64(max(host.Processors-x.cluster.Runs.SlotsOn(host.Name), 0)))
			}
			left[i] += inQueue
		}
		left[i] = min(left[i], within(ideal.hostTier(host)))
		if d.Name == config.HostMemory {
			const step = 256 << 20 // like hosts differ by a few pages
			left[i] = math.Ceil(left[i]/step) * step
		}
	}
	return left
}

func (f *freeHosts) insert(score hostScore, left amounts) {
	key := make([]byte, 0, 64)
	for _, amount := range left {
		key = binary.LittleEndian.AppendUint64(key, math.Float64bits(amount))
	}
	same := f.spares[string(key)]
	if same == nil {
		same = &spare{amounts: left, key: string(key)}
		f.spares[same.key] = same
	}
	same.hosts++
	f.byName[score.host.Name] = freeHost{score, same}
	f.order.Set(freeHost{score, same})
}

func (f *freeHosts) remove(name string) {
	old, listed := f.byName[name]
	if !listed {
		return
	}
	f.order.Delete(old)
	delete(f.byName, name)
	old.hosts--
	if old.hosts == 0 {
		delete(f.spares, old.key)
	}
}

// with yields, in order and from a bookmark on, the hosts that have as much as is needed. It adds the skipped hosts to the work.
func (f *freeHosts) with(need amounts, from *bookmark, work *int) iter.Seq[hostScore] {
	const skipsPerUnit = 64
	rest := f.order.Scan
	if from != nil && from.host != nil {
		rest = func(yield func(freeHost) bool) { f.order.Ascend(freeHost{hostScore: from.hostScore}, yield) }
	}
	return func(yield func(hostScore) bool) {
		found, skipped, all := 0, 0, unlimited
		for next := range rest {
			if next.cover(need) {
				found++
				if !yield(next.hostScore) {
					return
				}
			} else {
				skipped++
				if skipped == len(f.spares) {
					all = f.count(need) // which costs no more than has been spent, and lets the scan stop early
				} else if skipped%skipsPerUnit == 0 {
					*work++
				}
			}
			if found == all {
				return
			}
		}
	}
}

func (f *freeHosts) count(need amounts) (hosts int) {
	for _, left := range f.spares {
		if left.cover(need) {
			hosts += left.hosts
		}
	}
	return hosts
}
