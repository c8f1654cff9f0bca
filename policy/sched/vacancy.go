package sched

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
)

// rating is how much a host is preferred. Lower is better, field by field.
type rating struct {
	first, second float64
	host          *config.Host
}

func (a rating) compare(b rating) int {
	return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.second, b.second), cmp.Compare(a.host.Name, b.host.Name))
}

// rate prefers the host with the least share of its slots taken. Packing prefers
// the most, since filling hosts leaves whole ones for the chunks that need them.
func (c *Cluster) rate(host *config.Host, used float64, seqNo int, packing bool) rating {
	r := rating{used / float64(max(slotsOf(host), 1)), float64(seqNo), host}
	if packing {
		r.first = -r.first
	}
	if c.Site.Scheduler.BySeqNo {
		r.first, r.second = r.second, r.first
	}
	return r
}

func slotsOf(host *config.Host) (slots int) {
	for _, instance := range host.Instances {
		slots += instance.Slots
	}
	return slots
}

// vacancies keeps the hosts that have a free slot in order, so that what a search costs does not grow with the cluster.
type vacancies struct {
	order  *btree.BTreeG[vacancy]
	byHost map[string]vacancy
	spares spares
	// stale hosts are rated again at the next search.
	stale map[string]bool
}

type vacancy struct {
	rating
	*spare
}

func (c *Cluster) vacant(packing bool) *vacancies {
	v := c.vacancies[packing]
	if v == nil {
		v = &vacancies{
			order:  newTree(func(a, b vacancy) bool { return a.compare(b.rating) < 0 }),
			byHost: map[string]vacancy{}, spares: spares{}, stale: map[string]bool{},
		}
		c.vacancies[packing] = v
		for name := range c.Site.Hosts {
			v.stale[name] = true
		}
	}
	for name := range v.stale {
		if old, listed := v.byHost[name]; listed {
			v.order.Delete(old)
			v.spares.leave(old.spare)
			delete(v.byHost, name)
		}
		if host := c.Site.Hosts[name]; host != nil && slices.ContainsFunc(host.Instances, c.hasFreeSlot) {
			v.byHost[name] = vacancy{c.rate(host, float64(c.UsedOn(name)), host.Instances[0].SeqNo, packing), v.spares.join(c.leftOn(host))}
			v.order.Set(v.byHost[name])
		}
	}
	if len(v.stale) > 0 {
		v.stale = map[string]bool{} // a map that was once large stays slow to walk
	}
	return v
}

// glancesEachWork is how many hosts can be passed over for the Work of looking at one.
const glancesEachWork = 64

// roomy yields, in order, the vacant hosts that have as much as is needed.
func (c *Cluster) roomy(packing bool, need amounts, from *bookmark) iter.Seq[rating] {
	v := c.vacant(packing)
	rest := v.order.Scan
	if from != nil && from.host != nil {
		rest = func(yield func(vacancy) bool) { v.order.Ascend(vacancy{rating: from.rating}, yield) }
	}
	return func(yield func(rating) bool) {
		found, passed, all := 0, 0, unlimited
		for next := range rest {
			if next.cover(need) {
				if found++; !yield(next.rating) {
					return
				}
			} else if passed++; passed == len(v.spares) {
				all = v.spares.covering(need) // which costs no more than has been spent
			} else if passed%glancesEachWork == 0 {
				c.Work++
			}
			if found == all {
				return
			}
		}
	}
}

func newTree[Item any](less func(a, b Item) bool) *btree.BTreeG[Item] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

func (c *Cluster) hasFreeSlot(instance *config.Instance) bool {
	onHost := c.UsedOn(instance.Host)
	if most, capped := c.Site.Hosts[instance.Host].Values[config.Slots]; capped && float64(onHost+1) > most.Number {
		return false
	}
	if instance.SharesHost {
		return onHost < instance.Slots
	}
	return c.UsedSlots(instance.InstanceName) < instance.Slots
}

// idle lists every host that has a queue, in the order that holds while nothing runs.
func (c *Cluster) idle() []rating {
	if c.idleOrder == nil {
		for _, host := range c.Site.Hosts {
			if len(host.Instances) > 0 {
				c.idleOrder = append(c.idleOrder, c.rate(host, 0, host.Instances[0].SeqNo, false))
			}
		}
		slices.SortFunc(c.idleOrder, rating.compare)
	}
	return c.idleOrder
}

// hosts yields those that could have room in an outlook, and reports whether that is in order.
func (c *Cluster) hosts(o outlook, packing bool, need amounts) (hosts iter.Seq[rating], ordered bool) {
	if !o.crowded {
		return slices.Values(c.idle()), true
	}
	vacant := c.roomy(packing, need, o.bookmark)
	if len(o.freed) == 0 {
		return vacant, true
	}
	return func(yield func(rating) bool) {
		for r := range vacant {
			if !o.freed[r.host.Name] && !yield(r) {
				return
			}
		}
		for name := range maps.Keys(o.freed) {
			if !yield(rating{host: c.Site.Hosts[name]}) {
				return
			}
		}
	}, false
}

// full reports whether no open instance has a free slot, so that there is no need to look at any job.
func (c *Cluster) full() bool {
	if !c.Site.Server.Scheduling {
		return true
	}
	for r := range c.vacant(false).order.Scan {
		for _, instance := range r.host.Instances {
			if c.hasFreeSlot(instance) && c.Closed(instance, c.Now) == "" && c.Stopped(instance) == "" {
				return false
			}
		}
	}
	return true
}
