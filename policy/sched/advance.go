package sched

import (
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// AdvanceReservations are the slots that users have set aside for a span of time.
type AdvanceReservations struct {
	ByID map[id.Reservation]*pb.Reservation
	// usage spares a search from summing all runs for each peak. It is an exact cache: each start and end is
	// counted into it, and it is dropped when a reservation or the configuration changes.
	usage map[peak]usage
	// onHost indexes the reservations of whole hosts. It is dropped at the same times.
	onHost map[string][]*hostReservation
}

// peak is a time at which advance reservations hold slots, as the jobs in one of them, or in none, see it.
type peak struct {
	// at is in Unix nanoseconds. Runs are taken to have ended by then only if it is ahead.
	at     int64
	ahead  bool
	within id.Reservation
}

// sees leaves out the jobs of other reservations, since all of such a reservation's slots are counted.
func (p peak) sees(h Holding) bool {
	return (h.Reservation == 0 || h.Reservation == p.within) && (!p.ahead || h.Until.IsZero() || h.Until.UnixNano() > p.at)
}

func (a *AdvanceReservations) dropCaches() { a.usage, a.onHost = nil, nil }

func (a *AdvanceReservations) follow(cfg *config.Cluster, h Holding, sign int) {
	for p, u := range a.usage {
		if p.sees(h) {
			u.add(cfg, h, float64(sign))
		}
	}
}

// reservedAt sums what the reservations hold at a peak, beside some runs.
func (a *AdvanceReservations) reservedAt(p peak, cfg *config.Cluster, runs map[id.Run]Holding) usage {
	u := usage{}
	for _, h := range runs {
		if p.sees(h) {
			u.add(cfg, h, +1)
		}
	}
	for number, r := range a.ByID {
		if number != p.within && r.Start.AsTime().UnixNano() <= p.at && p.at < r.End.AsTime().UnixNano() {
			u.add(cfg, Holding{Allocation: r.Allocation}, +1)
		}
	}
	return u
}

// usageAt is reservedAt beside all runs, from the cache.
func (a *AdvanceReservations) usageAt(p peak, runs *Runs) usage {
	if a.usage == nil {
		a.usage = map[peak]usage{}
	}
	if a.usage[p] == nil {
		a.usage[p] = a.reservedAt(p, runs.config, runs.holdings)
	}
	return a.usage[p]
}

// peaks lists the times in a span at which reservations hold most: the span's own
// start, if a reservation is under way then, and the start of each later one. A zero until is for ever.
func (a *AdvanceReservations) peaks(from, until time.Time, within id.Reservation) (peaks []peak) {
	var latest time.Time
	for number, r := range a.ByID {
		switch start := r.Start.AsTime(); {
		case number == within || r.WholeHosts != nil || !r.End.AsTime().After(from) || !until.IsZero() && !start.Before(until):
		case start.After(from):
			peaks = append(peaks, peak{start.UnixNano(), true, within})
		case start.After(latest):
			latest = start
		}
	}
	if !latest.IsZero() {
		// The same reservations are under way as when the last of them began. That time does not move, so it can be cached.
		peaks = append(peaks, peak{latest.UnixNano(), false, within})
	}
	return peaks
}

// peaksFor gives the peaks that a job would run into if it started now and ran so long; 0 is for ever.
func (a *AdvanceReservations) peaksFor(r *Request, now time.Time, duration time.Duration) []peak {
	var until time.Time
	if own := a.ByID[r.reservation()]; own != nil {
		until = own.End.AsTime()
	} else if duration > 0 {
		until = now.Add(duration)
	}
	return a.peaks(now, until, r.reservation())
}

// tier is what a job's own reservation holds in an instance. Of a consumable that it did not reserve, that is none.
func (a *AdvanceReservations) tier(r *Request, instance config.InstanceName) tier {
	capacities := map[string]resource.Value{}
	for _, request := range r.consumed {
		capacities[request.Name] = resource.Value{}
	}
	delete(capacities, config.HostMemory) // nobody names it, so where none was reserved only the host bounds it
	allocation := a.ByID[r.reservation()].GetAllocation()
	for i, share := range allocation.GetShares() {
		if InstanceOf(share) != instance {
			continue
		}
		reserved := usage{}
		reserved.draw(level{}, float64(share.Slots), allocation.Demands, i == 0)
		for _, demand := range share.Demands {
			reserved.change(account{resource: demand.Resource}, demand.Amount)
		}
		for entry, amount := range reserved {
			capacities[entry.resource] = resource.Value{Number: amount}
		}
	}
	return tier{at: level{queue: instance.Queue, host: instance.Host, reservation: r.reservation()}, capacities: capacities}
}
