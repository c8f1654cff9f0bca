package core

import (
	"fmt"
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Maintenance drains hosts, and reboots them once they are empty.
type Maintenance struct {
	*Journal
	servers    *Servers
	deliveries *Deliveries
}

// maxWindows bounds a host's maintenance windows, since each is looked at for every job that could start there.
const maxWindows = 100

// Drain closes hosts, or opens them.
func (m *Maintenance) Drain(caller auth.Caller, request *pb.DrainRequest) (*pb.DrainResponse, error) {
	if err := m.check(caller, request); err != nil {
		return nil, err
	}
	hosts, err := m.pick(request)
	if err != nil {
		return nil, err
	}
	defer m.watchClosures(hosts)()
	if request.Resume {
		for _, host := range hosts {
			m.changeHost(host, func(state *pb.HostState) { state.Windows = nil })
		}
		m.openHosts(hosts, dropNote)
		return &pb.DrainResponse{Hosts: hosts}, nil
	}
	for _, host := range hosts {
		m.changeHost(host, func(state *pb.HostState) { m.plan(state, request) })
	}
	if request.Start == nil && request.End == nil {
		// The note of a host that is closed already says more than that it is to reboot.
		m.setOffline(hosts, true, func(host *config.Host) string {
			if request.Reason == "" || request.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REBOOT && host.Note != "" && !m.State.Cluster.HostStates[host.Name].Reopens {
				return host.Note
			}
			return request.Reason
		})
	}
	return &pb.DrainResponse{Hosts: hosts}, nil
}

func (m *Maintenance) check(caller auth.Caller, request *pb.DrainRequest) error {
	allowed := caller.Operates()
	if request.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REMOVE {
		allowed = caller.Manages()
	}
	start, end := state.Later(request.Start.AsTime(), m.now()), request.End.AsTime()
	switch err := config.CheckNote(request.Reason); {
	case allowed != nil:
		return allowed
	case err != nil:
		return wire.Invalid("the reason: %v", err)
	case len(request.Hosts) == 0 || pb.WhenEmpty_name[int32(request.WhenEmpty)] == "":
		return wire.Invalid("name some hosts, and a known action")
	case request.Resume && (request.Start != nil || request.End != nil || request.Reason != "" || request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED):
		return wire.Invalid("hosts are opened at once, and with no reason")
	case start.After(config.EndOfTime) || request.End != nil && (!end.After(start) || end.After(config.EndOfTime)):
		return wire.Invalid("a window must end after it starts, in the future and before the year %d", config.EndOfTime.Year())
	}
	return nil
}

func (m *Maintenance) pick(request *pb.DrainRequest) ([]string, error) {
	picked := map[string]bool{}
	for _, wildcard := range request.Hosts {
		matching := m.config().HostsIn(wildcard)
		if matching == nil {
			return nil, wire.NotFound("no execution host matches %.100q", wildcard)
		}
		for _, host := range matching {
			picked[host] = true
			if len(m.State.Cluster.HostStates[host].GetWindows()) >= maxWindows && (request.Start != nil || request.End != nil) {
				return nil, wire.PastLimit("host %q has %d maintenance windows, which is the most", host, maxWindows)
			} else if request.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REMOVE && m.servers.runsOn(host) {
				return nil, wire.Invalid("a server runs on host %q, so it cannot be removed", host)
			}
		}
	}
	return slices.Sorted(maps.Keys(picked)), nil
}

// plan adds a request's window to a host's state, in place of any with the same start, and what is to happen once the host is empty.
func (m *Maintenance) plan(state *pb.HostState, request *pb.DrainRequest) {
	switch again := state.WhenEmpty == request.WhenEmpty; {
	case request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED && !again:
		forgetWhenEmpty(state)
		state.WhenEmpty, state.Rebooted, state.Reopens = request.WhenEmpty, false, !m.State.Cluster.ClosedByHand(m.config().Hosts[state.Host])
	case !again && request.Start == nil && request.End == nil:
		state.Reopens = false // somebody now wants it closed for a reason of their own
	}
	if request.Start == nil && request.End == nil {
		return
	}
	window := m.closure(request.Reason)
	window.Until = request.End
	if request.Start.AsTime().After(m.now()) {
		window.Since = request.Start
	}
	state.Windows = append(slices.DeleteFunc(state.Windows, func(other *pb.Closure) bool { return other.Since.AsTime().Equal(window.Since.AsTime()) }), window)
	slices.SortFunc(state.Windows, func(a, b *pb.Closure) int { return a.Since.AsTime().Compare(b.Since.AsTime()) })
}

// tick gives the hosts that are empty, and are to be removed.
func (m *Maintenance) tick() (leaving []string) {
	over := func(window *pb.Closure) bool { _, end := sched.SpanOf(window); return !end.After(m.now()) }
	for _, host := range m.hostsWhere(func(state *pb.HostState) bool { return slices.ContainsFunc(state.Windows, over) }) {
		m.changeHost(host, func(state *pb.HostState) { state.Windows = slices.DeleteFunc(state.Windows, over) })
	}
	waiting := m.hostsWhere(func(state *pb.HostState) bool { return state.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED })
	var sending map[string]bool
	if waiting != nil {
		sending = m.deliveries.sources()
	}
	for _, name := range waiting {
		host, state := m.config().Hosts[name], m.State.Cluster.HostStates[name]
		switch closed := m.State.Cluster.Closure(host) != nil; {
		case state.RebootFrom != "":
			m.awaitReboot(host, state)
		case !closed && state.Windows == nil:
			m.changeHost(name, forgetWhenEmpty)
		case !closed || m.State.OnHost[name] != nil || sending[name]:
		case state.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REMOVE:
			leaving = append(leaving, name)
		case state.Power != pb.Power_POWER_UNSPECIFIED:
			m.rebooted(name) // it will boot before it runs anything
		case m.State.Connected(name):
			m.audit("reboot host %s", quoted(name))
			m.changeHost(name, func(state *pb.HostState) { state.RebootFrom, state.RebootSince = m.State.Hosts[name].Boot, m.stamp() })
			m.orderReboot(name)
		}
	}
	return leaving
}

// orderReboot is also for each Hello. It does nothing unless the host is due to reboot.
func (m *Maintenance) orderReboot(host string) {
	if boot := m.State.Cluster.HostStates[host].GetRebootFrom(); boot != "" && boot == m.State.Hosts[host].Boot {
		program := m.config().Hosts[host].Settings.RebootProgram
		m.send(host, &pb.Order{Reboot: &pb.Reboot{Boot: boot, User: program.User, Words: program.Words}})
	}
}

func (m *Maintenance) awaitReboot(host *config.Host, state *pb.HostState) {
	if m.State.Connected(host.Name) && m.State.Hosts[host.Name].Boot != state.RebootFrom {
		m.rebooted(host.Name)
	} else if timeout := host.Settings.BootTimeout; m.now().Sub(state.RebootSince.AsTime()).Abs() > timeout {
		m.rebootFailed(host.Name, fmt.Sprintf("it had not come back after %s (boot_timeout)", timeout))
	}
}

// rebooted opens a host that was closed only for the reboot. A window that has an end lasts until then.
func (m *Maintenance) rebooted(host string) {
	defer m.watchClosures([]string{host})()
	if m.State.Cluster.HostStates[host].Reopens {
		m.setOffline([]string{host}, false, dropNote)
	}
	m.changeHost(host, func(state *pb.HostState) {
		forgetWhenEmpty(state)
		state.Rebooted = true
		state.Windows = slices.DeleteFunc(state.Windows, func(window *pb.Closure) bool { return window.Until == nil && m.hasBegun(window) })
	})
}

// rebootFailed leaves the host closed, since it lacks whatever the reboot was for.
func (m *Maintenance) rebootFailed(host, problem string) {
	if m.State.Cluster.HostStates[host].GetRebootFrom() != "" {
		m.giveUpOn(host, "its reboot has failed: "+problem)
	}
}

// giveUpOn closes a host for good, and adds to its note why that which was to become of it has not.
func (j *Journal) giveUpOn(host, why string) {
	defer j.watchClosures([]string{host})()
	j.changeHost(host, forgetWhenEmpty)
	j.setOffline([]string{host}, true, func(h *config.Host) string {
		note := fmt.Sprintf("%.500s%s%.500s", h.Note, when(h.Note != "", "; "), why)
		if config.CheckNote(note) != nil {
			return quoted(note)
		}
		return note
	})
}
