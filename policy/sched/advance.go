package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// moment is a time at which advance reservations hold slots, as the jobs in one of them, or in none, see it.
type moment struct {
	// at is in Unix nanoseconds. Only if it is ahead are runs taken to have ended by then.
	at     int64
	ahead  bool
	within id.Reservation
}

// sees leaves out the jobs of other reservations, whose slots are counted whole.
func (m moment) sees(h Holding) bool {
	return (h.Reservation == 0 || h.Reservation == m.within) && (!m.ahead || h.Until.IsZero() || h.Until.UnixNano() > m.at)
}

// Reserve sets an advance reservation's slots aside.
func (c *Cluster) Reserve(reservation *pb.Reservation) {
	c.Reservations[id.Reservation(reservation.Id)] = reservation
	clear(c.moments)
	clear(c.futures)
}

// Unreserve undoes Reserve.
func (c *Cluster) Unreserve(number id.Reservation) {
	delete(c.Reservations, number)
	clear(c.moments)
	clear(c.futures)
}

func (c *Cluster) usageAt(m moment) usage {
	if u, cached := c.moments[m]; cached {
		return u
	}
	u := usage{}
	for _, h := range c.holdings {
		if m.sees(h) {
			c.add(u, h, +1)
		}
	}
	c.addReservations(u, m)
	c.moments[m] = u
	return u
}

func (c *Cluster) addReservations(u usage, m moment) {
	for number, r := range c.Reservations {
		if number != m.within && r.Start.AsTime().UnixNano() <= m.at && m.at < r.End.AsTime().UnixNano() {
			c.add(u, Holding{Allocation: r.Allocation}, +1)
		}
	}
}

// peaks lists the moments in a span at which reservations hold most: its own
// start, if one is under way then, and the start of each later one. A zero until is for ever.
func (c *Cluster) peaks(from, until time.Time, within id.Reservation) []moment {
	var peaks []moment
	var latest time.Time
	for number, r := range c.Reservations {
		switch start := r.Start.AsTime(); {
		case number == within || !r.End.AsTime().After(from) || !until.IsZero() && !start.Before(until):
		case start.After(from):
			peaks = append(peaks, moment{start.UnixNano(), true, within})
		case start.After(latest):
			latest = start
		}
	}
	if !latest.IsZero() {
		// The same ones are under way as when the last of them began, and that time does not move.
		peaks = append(peaks, moment{latest.UnixNano(), false, within})
	}
	return peaks
}

// peaksFor gives those that a job would run into if it started now, and ran so long; 0 is for ever.
func (c *Cluster) peaksFor(r *Request, duration time.Duration) []moment {
	if len(c.Reservations) == 0 {
		return nil
	}
	var until time.Time
	if own := c.Reservations[r.reservation()]; own != nil {
		until = own.End.AsTime()
	} else if duration > 0 {
		until = c.Now.Add(duration)
	}
	return c.peaks(c.Now, until, r.reservation())
}

// outlookFor is the present, and every reservation that the job would run into.
func (c *Cluster) outlookFor(r *Request, duration time.Duration) outlook {
	o := c.present()
	for _, m := range c.peaksFor(r, duration) {
		o.views = append(o.views, view{base: c.usageAt(m)})
	}
	return o
}

// fitNow finds an allocation, and the outlook that it fits. A job that would run
// into a reservation may yet fit a queue whose own limit ends it sooner.
func (c *Cluster) fitNow(r *Request, from *bookmark) (outlook, *pb.Allocation) {
	duration := r.duration(c.Site)
	o := c.outlookFor(r, duration)
	o.bookmark = from
	if allocation := c.fit(r, o, nil); allocation != nil || len(o.views) == 1 {
		return o, allocation
	}
	limits := map[time.Duration]bool{}
	for _, instance := range c.Site.Instances {
		if limit := queueLimit(instance); limit < cmp.Or(duration, longestRun) {
			limits[limit] = true
		}
	}
	for _, limit := range slices.Sorted(maps.Keys(limits)) {
		shorter := c.outlookFor(r, limit)
		shorter.longest = limit
		if allocation := c.fit(r, shorter, nil); allocation != nil {
			return shorter, allocation
		}
	}
	return o, nil
}

func queueLimit(instance *config.Instance) time.Duration {
	return time.Duration(min(instance.Values["h_rt"].Number, longestRun.Seconds()) * float64(time.Second))
}

// PlaceReservation finds slots that are free for all of a span, or says why there are none.
// The request's run-time limit must be the span's length.
func (c *Cluster) PlaceReservation(r *Request, start, end time.Time) (*pb.Allocation, []*pb.Obstacle) {
	defer clear(c.moments)
	r.reserving = true
	o := outlook{from: start}
	for _, m := range append(c.peaks(start, end, 0), moment{at: start.UnixNano(), ahead: start.After(c.Now)}) {
		if m.at >= start.UnixNano() {
			o.views = append(o.views, view{base: c.usageAt(m)})
		}
	}
	if allocation := c.fit(r, o, nil); allocation != nil {
		return allocation, nil
	}
	return nil, c.obstacles(r, o)
}

// reservedTier is what a job's own reservation holds in an instance. Of a consumable that it did not reserve, that is none.
func (s *search) reservedTier(instance config.InstanceName) tier {
	capacities := map[string]resource.Value{}
	for _, request := range s.request.consumed {
		capacities[request.Name] = resource.Value{}
	}
	allocation := s.Reservations[s.request.reservation()].GetAllocation()
	for i, share := range allocation.GetShares() {
		if InstanceOf(share) != instance {
			continue
		}
		held := usage{}
		held.draw(level{}, float64(share.Slots), allocation.Demands, i == 0)
		for a, amount := range held {
			capacities[a.resource] = resource.Value{Number: amount}
		}
	}
	return tier{at: level{queue: instance.Queue, host: instance.Host, reservation: s.request.reservation()}, capacities: capacities}
}

// ReservedSlots counts the slots of an instance that are in reservations which have begun.
func (c *Cluster) ReservedSlots(instance config.InstanceName) int {
	slots := 0
	for _, r := range c.Reservations {
		for _, share := range r.Allocation.Shares {
			if InstanceOf(share) == instance && !r.Start.AsTime().After(c.Now) {
				slots += int(share.Slots)
			}
		}
	}
	return slots
}
