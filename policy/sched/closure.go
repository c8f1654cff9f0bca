package sched

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// SetHostState replaces what operators and the power policy have said of a host.
func (c *Cluster) SetHostState(state *pb.HostState) {
	before := c.HostStates[state.Host]
	if proto.Equal(state, &pb.HostState{Host: state.Host}) {
		delete(c.HostStates, state.Host)
	} else {
		c.HostStates[state.Host] = state
	}
	c.index.touch(state.Host)
	if before.GetWindows() != nil || state.Windows != nil {
		c.Reservations.dropCaches()
		c.notify((*Scheduler).reservationsChanged)
	}
}

// Closure says why a host is closed now, or gives nil. Torque's offline, a maintenance
// window, and Grid Engine's disabling of all of the host's queues are one state to those who look.
func (c *Cluster) Closure(host *config.Host) *pb.Closure {
	if !c.ClosedByHand(host) {
		return c.windowAt(host.Name, c.Now)
	}
	closed := c.HostStates[host.Name].GetClosed()
	return &pb.Closure{Note: host.Note, By: closed.GetBy(), Since: closed.GetSince()}
}

// ClosedByHand reports whether a host stays closed until somebody opens it.
func (c *Cluster) ClosedByHand(host *config.Host) bool { return host.Offline || c.AllDisabled(host) }

// AllDisabled reports whether a host has queues, and each of them is disabled there.
func (c *Cluster) AllDisabled(host *config.Host) bool {
	return host.Instances != nil && !slices.ContainsFunc(host.Instances, func(i *config.Instance) bool { return !c.Queues[i.InstanceName].GetDisabled() })
}

// windowAt finds the maintenance window that a host is in at a time, or nil.
func (c *Cluster) windowAt(host string, at time.Time) *pb.Closure {
	for _, window := range c.HostStates[host].GetWindows() {
		if start, end := SpanOf(window); !start.After(at) && end.After(at) {
			return window
		}
	}
	return nil
}

// SpanOf gives when a maintenance window begins and ends.
func SpanOf(window *pb.Closure) (start, end time.Time) {
	if window.Until == nil {
		return window.Since.AsTime(), config.EndOfTime
	}
	return window.Since.AsTime(), window.Until.AsTime()
}

// maintenanceWindows are reservations of whole hosts to which nobody has access.
func (c *Cluster) maintenanceWindows() (all []*hostReservation) {
	for host, state := range c.HostStates {
		for _, window := range state.Windows {
			start, end := SpanOf(window)
			all = append(all, &hostReservation{hosts: []string{host}, window: window, next: func(time.Time) (time.Time, time.Time) { return start, end }})
		}
	}
	return all
}

// describeWindow completes "closed ...".
func (c *Cluster) describeWindow(window *pb.Closure) string {
	const layout = "2006-01-02 15:04"
	words := "for maintenance from " + window.Since.AsTime().In(c.Now.Location()).Format(layout)
	if window.Until != nil {
		words += " to " + window.Until.AsTime().In(c.Now.Location()).Format(layout)
	}
	return words + bracketed(window.Note)
}

func bracketed(note string) string {
	if note == "" {
		return ""
	}
	return " (" + note + ")"
}
