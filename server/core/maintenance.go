package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Maintenance drains hosts, and reboots them once they are empty.
//
// A reboot or a removal belongs to a window: the one that starts at the host's WhenEmptySince. If that window has no end, it ends with the reboot.
// So a reboot never opens a host that somebody has closed for another reason, and leaves its note alone.
type Maintenance struct {
	*Journal
	servers    *Servers
	deliveries *Deliveries
	silence    *silence
	power      *Power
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
	switch {
	case request.Resume:
		for _, host := range hosts {
			m.changeHost(host, func(state *pb.HostState) { dropWindows(state, func(*pb.Closure) bool { return true }) })
			m.power.forgive(host)
		}
		// The note of a host that is open is about something else.
		m.openHosts(hosts, func(host *config.Host) string { return when(!m.State.Cluster.ClosedByHand(host), host.Note) })
	case asksForWindow(request):
		for _, host := range hosts {
			m.changeHost(host, func(state *pb.HostState) { m.plan(state, request) })
		}
	default:
		m.setOffline(hosts, true, func(host *config.Host) string { return cmp.Or(request.Reason, host.Note) })
	}
	return &pb.DrainResponse{Hosts: hosts}, nil
}

func asksForWindow(request *pb.DrainRequest) bool {
	return request.Start != nil || request.End != nil || request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED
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
	case request.Resume && (asksForWindow(request) || request.Reason != ""):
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
			switch state := m.State.Cluster.HostStates[host]; {
			case len(state.GetWindows()) >= maxWindows && asksForWindow(request):
				return nil, wire.PastLimit("host %q has %d maintenance windows, which is the most", host, maxWindows)
			case request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED && state.GetRebootFrom() != "":
				return nil, wire.Invalid("host %q is rebooting; ask again once it is back", host)
			case request.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REMOVE && m.servers.runsOn(host):
				return nil, wire.Invalid("a server runs on host %q, so it cannot be removed", host)
			}
		}
	}
	return slices.Sorted(maps.Keys(picked)), nil
}

// plan adds a request's window to a host's state, in place of any with the same start. A reboot or a removal replaces an earlier one.
func (m *Maintenance) plan(state *pb.HostState, request *pb.DrainRequest) {
	window := m.closure(request.Reason)
	window.Until = request.End
	if request.Start.AsTime().After(m.now()) {
		window.Since = request.Start
	}
	dropWindows(state, func(other *pb.Closure) bool { return proto.Equal(other.Since, window.Since) })
	if request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED {
		forgetWhenEmpty(state)
		state.WhenEmpty, state.WhenEmptySince, state.Rebooted = request.WhenEmpty, window.Since, false
	}
	addWindow(state, window)
}

func addWindow(state *pb.HostState, window *pb.Closure) {
	state.Windows = append(state.Windows, window)
	slices.SortStableFunc(state.Windows, func(a, b *pb.Closure) int { return a.Since.AsTime().Compare(b.Since.AsTime()) })
}

// dropWindows also cancels the reboot or removal that belongs to one of them. The window of a reboot that is under way stays, since a job would not survive that.
func dropWindows(state *pb.HostState, test func(*pb.Closure) bool) {
	state.Windows = slices.DeleteFunc(state.Windows, func(window *pb.Closure) bool {
		return test(window) && (state.RebootFrom == "" || !endsWithReboot(state, window))
	})
	if whenEmptyWindow(state) == nil {
		forgetWhenEmpty(state)
	}
}

// whenEmptyWindow finds the window that a host's reboot or removal belongs to, or nil.
func whenEmptyWindow(state *pb.HostState) *pb.Closure {
	for _, window := range state.GetWindows() {
		if proto.Equal(window.Since, state.WhenEmptySince) {
			return window
		}
	}
	return nil
}

func endsWithReboot(state *pb.HostState, window *pb.Closure) bool {
	return window.Until == nil && proto.Equal(window.Since, state.WhenEmptySince)
}

func forgetWhenEmpty(state *pb.HostState) {
	state.Windows = slices.DeleteFunc(state.Windows, func(window *pb.Closure) bool { return endsWithReboot(state, window) })
	state.WhenEmpty, state.RebootFrom, state.WhenEmptySince = pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED, "", nil
}

// tick gives the hosts that are empty, and are to be removed.
func (m *Maintenance) tick() (leaving []string) {
	over := func(window *pb.Closure) bool { _, end := sched.SpanOf(window); return !end.After(m.now()) }
	for _, host := range m.hostsWhere(func(state *pb.HostState) bool { return slices.ContainsFunc(state.Windows, over) }) {
		m.changeHost(host, func(state *pb.HostState) { dropWindows(state, over) })
	}
	due := m.hostsWhere(func(state *pb.HostState) bool {
		// A reboot that is under way is followed even if the clock is set back.
		return state.RebootFrom != "" || state.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED && !state.WhenEmptySince.AsTime().After(m.now())
	})
	var sending map[string]bool
	if due != nil {
		sending = m.deliveries.sources()
	}
	for _, name := range due {
		switch state := m.State.Cluster.HostStates[name]; {
		case state.RebootFrom != "":
			m.awaitReboot(m.config().Hosts[name], state)
		case m.State.OnHost[name] != nil || sending[name]:
		case state.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REMOVE:
			leaving = append(leaving, name)
		case m.State.Connected(name) && state.Power == pb.Power_POWER_UNSPECIFIED:
			m.reboot(name)
		case !m.State.Connected(name) && (state.Power == pb.Power_POWER_OFF || state.Power == pb.Power_POWER_FAILED):
			m.rebooted(name) // it will boot before it runs anything
		}
	}
	return leaving
}

// reboot gives the host a window with no end, which keeps it closed until it is back.
func (m *Maintenance) reboot(host string) {
	m.audit("reboot host %s", quoted(host))
	m.changeHost(host, func(state *pb.HostState) {
		asked := whenEmptyWindow(state)
		forgetWhenEmpty(state)
		state.WhenEmpty, state.RebootFrom, state.WhenEmptySince = pb.WhenEmpty_WHEN_EMPTY_REBOOT, m.State.Hosts[host].Boot, m.stamp()
		addWindow(state, &pb.Closure{Note: asked.GetNote(), By: asked.GetBy(), Since: m.stamp()})
	})
	m.orderReboot(host)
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
	} else if timeout := host.Settings.BootTimeout; m.silence.overdue(state.WhenEmptySince.AsTime(), timeout) {
		m.rebootFailed(host.Name, fmt.Sprintf("it had not come back after %s (boot_timeout)", timeout))
	}
}

func (m *Maintenance) rebooted(host string) {
	m.changeHost(host, func(state *pb.HostState) {
		forgetWhenEmpty(state)
		state.Rebooted = true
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
	reason := whenEmptyWindow(j.State.Cluster.HostStates[host]).GetNote()
	j.changeHost(host, forgetWhenEmpty)
	j.setOffline([]string{host}, true, func(h *config.Host) string {
		note := fmt.Sprintf("%.250s%s%.250s%s%.500s", h.Note, when(h.Note != "", "; "), reason, when(reason != "", "; "), why)
		if config.CheckNote(note) != nil {
			return quoted(note)
		}
		return note
	})
}
