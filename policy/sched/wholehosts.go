package sched

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// hostReservation sets whole hosts aside, once or again and again. It holds no slots: a filter keeps other jobs off its hosts.
type hostReservation struct {
	name  string
	hosts []string
	config.HostAccess
	// window is nil unless the hosts are closed for maintenance.
	window *pb.Closure
	// next gives the first span that ends after a time, or else one that is over.
	next func(after time.Time) (start, end time.Time)
}

func (c *Cluster) hostReservations() (all []*hostReservation) {
	for _, s := range c.Config.StandingReservations {
		all = append(all, &hostReservation{s.Name, s.Hosts, s.HostAccess, nil, s.Next})
	}
	for _, number := range slices.Sorted(maps.Keys(c.Reservations.ByID)) {
		if r := c.Reservations.ByID[number]; r.WholeHosts != nil {
			start, end := r.Start.AsTime(), r.End.AsTime()
			all = append(all, &hostReservation{string(r.Spec.GetName()), r.WholeHosts.Hosts, config.HostAccessOf(r), nil, func(time.Time) (time.Time, time.Time) { return start, end }})
		}
	}
	return append(all, c.maintenanceWindows()...)
}

func (c *Cluster) reservationsOn(host string) []*hostReservation {
	if c.Reservations.onHost == nil {
		c.Reservations.onHost = map[string][]*hostReservation{}
		for _, r := range c.hostReservations() {
			for _, name := range r.hosts {
				c.Reservations.onHost[name] = append(c.Reservations.onHost[name], r)
			}
		}
	}
	return c.Reservations.onHost[host]
}

// isCalled takes "" for any name. A number after a dot, as in maint.0, may be left out or added.
func (r *hostReservation) isCalled(name string) bool {
	numbered := func(long, short string) bool {
		suffix, found := strings.CutPrefix(long, short+".")
		return found && strings.Trim(suffix, "0123456789.") == ""
	}
	return r.window == nil && (name == "" || name == r.name || numbered(name, r.name) || numbered(r.name, name))
}

// HasHostReservation reports whether whole hosts are reserved under a name.
func (c *Cluster) HasHostReservation(name string) bool {
	return slices.ContainsFunc(c.hostReservations(), func(r *hostReservation) bool { return r.isCalled(name) })
}

// overlap is the longest that a run would be in any one of the reservation's spans.
func (r *hostReservation) overlap(from, until time.Time) (longest time.Duration) {
	// A run that gets past the second span has been in all of that one.
	for at, spans := from, 0; spans < 2; spans++ {
		start, end := r.next(at)
		if !end.After(at) || !start.Before(until) {
			break
		}
		longest, at = max(longest, earlier(end, until).Sub(later(start, from))), end
	}
	return longest
}

// covers reports whether a run would lie within the reservation from its start to its end.
func (r *hostReservation) covers(from, until time.Time) bool {
	// Spans that meet for more than a week always do.
	for spans := 0; from.Before(until) && spans <= 8; spans++ {
		start, end := r.next(from)
		if start.After(from) || !end.After(from) {
			return false
		}
		from = end
	}
	return true
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func hostReservationExists(s *search) objection {
	asked := s.request.spec.HostReservation
	return objectIf(asked != nil && !s.ideal && !s.cluster.HasHostReservation(*asked), pb.Obstacle_KIND_UNAVAILABLE, "the reservation that it asks for has ended or been released")
}

func hostIsNotReserved(s *search, at location) objection {
	reservations, asked := s.cluster.reservationsOn(at.host.Name), s.request.spec.HostReservation
	if reservations == nil && asked == nil {
		return objection{}
	}
	from, job := cmp.Or(s.from, s.cluster.Now).In(s.cluster.Now.Location()), s.request.credentials(at.instance.Queue)
	until := from.Add(min(cmp.Or(s.lasts, s.request.duration(), longestRun), cmp.Or(s.request.timeLimitIn(at.instance), longestRun)))
	// Only where a shorter job would get in is the obstacle of the kind RESERVED.
	soon, open, within := from.Add(time.Nanosecond), false, false
	for _, r := range reservations {
		named := asked != nil && r.isCalled(*asked)
		keepsOut := func(until time.Time) bool {
			overlap := r.overlap(from, until)
			return overlap > 0 && (r.ByName && !named || !r.Admits(job, overlap))
		}
		switch {
		case !keepsOut(until):
		case r.window != nil:
			return objection{pb.Obstacle_KIND_RESERVED, "its host is closed " + s.cluster.describeWindow(r.window) + ", and the job might not end before then"}
		case keepsOut(soon):
			return s.againstOwner(objection{pb.Obstacle_KIND_UNAVAILABLE, "its host is in reservation " + r.name + ", and the job has no access to that"})
		default:
			return s.againstOwner(objection{pb.Obstacle_KIND_RESERVED, "its host is in reservation " + r.name + " before the job would end, and the job has no access to that"})
		}
		open, within = open || named && r.covers(from, soon), within || named && r.covers(from, until)
	}
	if asked != nil && !open {
		return objection{pb.Obstacle_KIND_UNAVAILABLE, "its host is not in the job's reservation now"}
	}
	return objectIf(asked != nil && !within, pb.Obstacle_KIND_RESERVED, "the job's reservation ends before the job would")
}

// NextHostReservationChange is the first time after another at which a reservation of whole hosts begins or ends, or else config.EndOfTime.
func (c *Cluster) NextHostReservationChange(after time.Time) time.Time {
	next := config.EndOfTime
	for _, r := range c.hostReservations() {
		if start, end := r.next(after); start.After(after) {
			next = earlier(next, start)
		} else if end.After(after) {
			next = earlier(next, end)
		}
	}
	return next
}

// HostsFreeFor gives those of some hosts that are in reach, and that no run or reservation will be on in a span.
func (c *Cluster) HostsFreeFor(hosts []string, start, end time.Time) []string {
	taken := map[string]bool{}
	take := func(allocation *pb.Allocation) {
		for _, share := range allocation.Shares {
			taken[share.Host] = true
		}
	}
	for _, h := range c.Runs.holdings {
		if h.Until.IsZero() || h.Until.After(start) {
			take(h.Allocation)
		}
	}
	for _, r := range c.Reservations.ByID {
		if r.End.AsTime().After(start) && r.Start.AsTime().Before(end) {
			take(r.Allocation)
		}
	}
	overlaps := func(r *hostReservation) bool { return r.overlap(start.In(c.Now.Location()), end) > 0 }
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		return taken[host] || c.Hosts[host] == nil || !c.Hosts[host].Connected || c.Config.Hosts[host].Offline || slices.ContainsFunc(c.reservationsOn(host), overlaps)
	})
}

// StandingReservations gives the present or next span of each, for listings.
func (c *Cluster) StandingReservations() (list []*pb.Reservation) {
	for _, s := range c.Config.StandingReservations {
		start, end := s.Next(c.Now)
		if s.Period == config.Permanent {
			start = c.Now
		}
		list = append(list, &pb.Reservation{
			Owner: new(pb.User), Start: timestamppb.New(start), End: timestamppb.New(end), Spec: &pb.JobSpec{Name: []byte(s.Name)},
			Users: s.Lists[config.OfUser], Allocation: new(pb.Allocation),
			WholeHosts: &pb.WholeHosts{
				Hosts: s.Hosts, Groups: s.Lists[config.OfGroup], Accounts: s.Lists[config.OfAccount], Queues: s.Lists[config.OfClass], Qos: s.Lists[config.OfQOS], Standing: true,
			},
		})
	}
	return list
}
