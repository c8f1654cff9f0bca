package main

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// powerSupply is the site's programs that stop, start and reboot hosts, and what they do to the hosts.
// It keeps to what a site must promise: a host goes down within boot_timeout or not at all, and
// its daemon makes no new connection once power_down_program has succeeded.
type powerSupply struct {
	*env
	checker  *checker
	servers  *serverSet
	hosts    *hostSet
	network  *network
	programs []*program
}

// program is a call of power_down_program or power_up_program. It outlives a server that crashes.
type program struct {
	call core.PowerCall
	host *host
	// caller is the engine that waits for it, at the server.
	server   *server
	caller   *engine.Engine
	killedAt time.Time
	// A program acts at one step and ends at another. One that hangs may have acted.
	acts, hangs bool
	problem     string
}

// machine is whether a host has power, and what is about to change that.
type machine struct {
	off bool
	// bootsAt is set while it boots. offBy is set while it shuts down, and rebootBy once it has taken an order to reboot.
	bootsAt, offBy, rebootBy time.Time
	// cannotReboot lasts for one boot.
	cannotReboot bool
}

func (m *machine) goingDown() bool { return !m.offBy.IsZero() || !m.rebootBy.IsZero() }

// start runs the programs that a server's commit has called for.
func (p *powerSupply) start(s *server, done *core.Output) {
	for _, call := range done.Power {
		started := &program{
			call: call, host: p.hosts.all[slices.Index(hostNames, call.Host)], server: s, caller: s.engine, killedAt: call.Deadline.Add(-s.skew), acts: true,
		}
		switch {
		case !started.killedAt.After(p.now):
			started.acts, started.problem = false, "its time was up"
		case p.mended:
		case p.chance(8):
			started.acts, started.problem = false, "exit status 1"
			p.happened["power programs that fail"]++
		case p.chance(7):
			started.acts, started.hangs = call.Up && p.chance(2), true
			p.happened["power programs that hang"]++
		}
		if !call.Up && s.engine.Core().State.Cluster.Power(call.Host) == pb.Power_POWER_FAILED {
			p.happened["starts of hosts given up"]++
		}
		p.say("%s calls a program for %s: up %t, acts %t, hangs %t", s.name, call.Host, call.Up, started.acts, started.hangs)
		p.programs = append(p.programs, started)
	}
}

func (p *powerSupply) advanceProgram() bool {
	return withOne(p.env, p.programs, func(r *program) bool { return r.acts || !r.hangs }, func(r *program) {
		switch {
		case !r.acts:
			p.end(r)
		case r.call.Up:
			p.switchOn(r.host)
		default:
			p.shutDown(r.host, r.killedAt)
		}
		r.acts = false
	})
}

func (p *powerSupply) end(r *program) {
	p.say("the program for %s ends: up %t, %q", r.host.name, r.call.Up, r.problem)
	p.programs = slices.DeleteFunc(p.programs, func(other *program) bool { return other == r })
	if r.server.engine != r.caller {
		p.happened["power programs that outlive their server"]++
		return
	}
	p.servers.at(r.server).Handle(engine.Changes, r.server.client(new(false), func(error) {}), func(c *core.Core) { c.Power.Called(r.call, r.problem) })
}

func (p *powerSupply) switchOn(h *host) {
	switch {
	case !h.off || !h.bootsAt.IsZero():
	case p.mended || p.chance(3):
		h.bootsAt = p.now
		p.happened["hosts powered on"]++
	case p.chance(2):
		h.bootsAt = p.now.Add(bootTimeout + time.Duration(p.random.IntN(3)-1)*time.Second)
		p.happened["late boots"]++
	default:
		p.happened["hosts that never boot"]++
	}
}

func (p *powerSupply) shutDown(h *host, by time.Time) {
	p.say("%s is told to power off", h.name)
	p.checker.checkEmpty(h.name, "told to power off")
	if h.off {
		h.bootsAt = time.Time{}
		return
	}
	h.offBy = by
	for _, l := range p.network.links {
		l.dropped = l.dropped || l.host == h && !l.greeted
	}
}

// obeyReboot takes an order that its server gives up at a time.
func (h *host) obeyReboot(order *pb.Reboot, by time.Time) {
	switch {
	case order.Boot != fmt.Sprint(h.boot) || !by.After(h.now):
	case h.cannotReboot:
		h.link.report(&pb.Report{Report: &pb.Report_RebootFailed{RebootFailed: "exit status 1"}})
		h.happened["reboots that fail"]++
	default:
		h.checker.checkEmpty(h.name, "told to reboot")
		h.rebootBy = by
	}
}

func (p *powerSupply) advanceMachine() bool {
	return withOne(p.env, p.hosts.all, func(h *host) bool { return h.goingDown() || !h.bootsAt.IsZero() && !h.bootsAt.After(p.now) }, func(h *host) {
		if h.goingDown() {
			p.goDown(h)
			return
		}
		p.say("%s has booted", h.name)
		h.machine = machine{cannotReboot: !p.mended && p.chance(4)}
	})
}

// goDown closes the host's connections, as an orderly shutdown does.
func (p *powerSupply) goDown(h *host) {
	p.say("%s goes down", h.name)
	p.checker.checkEmpty(h.name, "going down")
	next, event := machine{off: true}, "hosts powered off"
	if h.offBy.IsZero() {
		next.bootsAt, event = p.now, "reboots by drain"
	}
	p.happened[event]++
	p.hosts.endBoot(h)
	h.machine = next
	for _, l := range p.network.links {
		if l.host == h && !l.disconnected {
			p.network.giveUp(l)
		}
	}
}

// passTime kills the programs that are overdue, and takes down the hosts that are due.
func (p *powerSupply) passTime() {
	for _, r := range p.programs {
		if !r.killedAt.After(p.now) && (r.acts || r.hangs) {
			r.acts, r.hangs, r.problem = false, false, "it had not ended in time"
		}
	}
	due := func(by time.Time) bool { return !by.IsZero() && !by.After(p.now) }
	for _, h := range p.hosts.all {
		if due(h.offBy) || due(h.rebootBy) {
			p.goDown(h)
		}
	}
}

// drainAny closes a host, at once or for a window, and may have it rebooted. Or it opens one.
func (u *userSet) drainAny() bool {
	request := &pb.DrainRequest{Hosts: []string{pick(u.env, hostNames)}, Resume: u.chance(2)}
	if !request.Resume && !u.chance(4) {
		request.WhenEmpty = pb.WhenEmpty_WHEN_EMPTY_REBOOT
	}
	return withOne(u.env, u.servers.all, leads, func(s *server) {
		if start := u.now.Add(s.skew + time.Duration(u.random.IntN(3))*time.Second); !request.Resume && u.chance(3) {
			request.Start, request.End = timestamppb.New(start), timestamppb.New(start.Add(3*time.Second))
		}
		u.drain(s, request)
	})
}

func (u *userSet) drain(s *server, request *pb.DrainRequest) {
	u.say("%s: drain %v", s.name, request)
	u.command(s, root, func(c *core.Core, caller auth.Caller) error {
		if request.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REBOOT && c.State.Cluster.HostStates[request.Hosts[0]].GetRebootFrom() != "" {
			return nil // it would be refused
		}
		_, err := c.Maintenance.Drain(caller, request)
		return err
	})
}
