package sched

import (
	"iter"
	"slices"
	"strings"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// A load value takes minutes to show a new run. Until then, job_load_adjustments stands in for that run.

// starts has, for each host, when the slots that are held there were given out, the oldest first.
// Clones of a cluster share the lists, so a change makes a new one.
type starts map[string][]startedSlots

type startedSlots struct {
	second int64
	slots  int
}

// count has the sign +1 for a start and -1 for an end. A run that has ended adds no load, however new it was.
func (s starts) count(h Holding, sign int) {
	for _, share := range h.Allocation.Shares {
		list := slices.Clone(s[share.Host])
		i, found := slices.BinarySearchFunc(list, h.Since.Unix(), func(started startedSlots, second int64) int { return int(started.second - second) })
		if !found {
			list = slices.Insert(list, i, startedSlots{second: h.Since.Unix()})
		}
		list[i].slots += sign * int(share.Slots)
		if list[i].slots == 0 {
			list = slices.Delete(list, i, i+1)
		}
		s[share.Host] = list
	}
}

// newSlots counts each slot on a host by how much of load_adjustment_decay_time is still to pass for it, in whole seconds.
func (r *Runs) newSlots(host string, at time.Time) float64 {
	sum, span := int64(0), int64(r.config.Scheduler.AdjustmentDecay.Seconds())
	for _, started := range slices.Backward(r.starts[host]) {
		left := span - max(at.Unix()-started.second, 0)
		if left <= 0 {
			break
		}
		sum += int64(started.slots) * left
	}
	return float64(sum) / float64(max(span, 1))
}

// loadAdjustment is what a host's new runs are taken to add to a load value. It is negative for one that falls with use, such as mem_free.
func (c *Cluster) loadAdjustment(d *resource.Definition, host *config.Host) float64 {
	each := c.Config.Scheduler.LoadAdjustments[d.Name]
	if each == 0 {
		return 0
	}
	if strings.HasPrefix(d.Name, "np_") {
		each /= c.processors(host)
	}
	if d.Relation != resource.AtLeast && d.Relation != resource.Above {
		each = -each
	}
	return each * c.Runs.newSlots(host.Name, c.Now)
}

// processors is what a host reports or, in a simulation, as many as it has slots.
func (c *Cluster) processors(host *config.Host) float64 {
	if offer, found := c.present().offer(c.Config.Resources["num_proc"], location{host: host}); found {
		return max(offer.Number, 1)
	}
	return float64(max(HostSlots(host, host.Instances), 1))
}

// adjustedOffer is what a host offers once its new runs are allowed for, and how much of that is due to them.
func (c *Cluster) adjustedOffer(d *resource.Definition, host *config.Host) (offer Offer, adjustment float64, found bool) {
	offer, found = c.present().offer(d, location{host: host})
	adjustment = c.loadAdjustment(d, host)
	if adjustment == 0 || c.Hosts[host.Name] == nil {
		return offer, 0, found
	}
	reported, known := c.Hosts[host.Name].Load[d.Name]
	adjusted := reported.Number + adjustment
	if !known && adjustment < 0 || found && !d.Relation.Holds(adjusted, offer.Number) { // a consumable or a fixed value may be tighter still
		return offer, 0, found
	}
	return Offer{d, resource.Value{Number: adjusted}, pb.Offer_LEVEL_HOST, pb.Offer_SOURCE_LOAD}, adjustment, true
}

// adjustedHosts yields the hosts that had new runs at some time.
func (r *Runs) adjustedHosts(at time.Time) iter.Seq[string] {
	return func(yield func(string) bool) {
		for host, list := range r.starts {
			if len(list) > 0 && at.Sub(time.Unix(list[len(list)-1].second, 0)) < r.config.Scheduler.AdjustmentDecay && !yield(host) {
				return
			}
		}
	}
}

// followDecay marks the hosts whose load_formula has changed by nothing but the clock.
func (x *hostIndex) followDecay() {
	c := x.cluster
	if c.Config.Scheduler.LoadFormula == nil || c.Now.Unix() == x.adjustedAt.Unix() {
		return
	}
	for host := range c.Runs.adjustedHosts(slices.MinFunc([]time.Time{x.adjustedAt, c.Now}, time.Time.Compare)) {
		x.touch(host)
	}
	x.adjustedAt = c.Now
}

// NextDecay is when to look again at the hosts that their new runs have closed, or zero if there are none. A server needs
// no such time, since it looks at every report of a host.
func (c *Cluster) NextDecay() time.Time {
	const looks = 30
	for host := range c.Runs.adjustedHosts(c.Now) {
		c.Work++
		for _, instance := range c.Config.Hosts[host].Instances {
			if c.State(instance).LoadAlarms() != nil {
				return c.Now.Add(max(c.Config.Scheduler.AdjustmentDecay/looks, time.Second))
			}
		}
	}
	return time.Time{}
}
