package core

import (
	"fmt"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Power stops the hosts that the scheduler finds idle, and starts those that it needs.
//
//	on ──idle──▶ off ──needed──▶ starting ──Hello──▶ on
//	              ▲                 │ boot_timeout, or the program fails
//	              └──── a rest ── failed
//
// Each change is stored before its program runs, and a job goes only to a host that is on. So no
// failure of a host, a program or a server costs a job: at worst a state lasts until its timeout.
// A program's deadline is stored too, since the program may outlive the server that called it.
type Power struct {
	*Journal
	dispatcher *Dispatcher
	servers    *Servers
	deliveries *Deliveries
	silence    *silence
	nextPlan   time.Time
}

// PowerCall is a program to run for a host.
type PowerCall struct {
	Host    string
	Up      bool
	Program config.Hook
	// Deadline counts from the decision. A program that a slow commit has kept until then must not run.
	Deadline time.Time
}

// failedRest is for how many times its boot_timeout a host that has failed is left alone.
const failedRest = 6

func (p *Power) tick() {
	for _, name := range p.hostsWhere(func(state *pb.HostState) bool { return state.Power != pb.Power_POWER_UNSPECIFIED }) {
		p.review(p.config().Hosts[name])
	}
	if p.config().PowerHosts == nil || p.now().Before(p.nextPlan) {
		return
	}
	for _, host := range p.config().PowerHosts {
		if p.State.Hosts[host.Name].GetBoot() == "" && p.State.Cluster.Power(host.Name) == pb.Power_POWER_UNSPECIFIED && !p.servers.runsOn(host.Name) {
			p.set(host.Name, pb.Power_POWER_OFF, "") // it has never been up
		}
	}
	before := p.State.Cluster.Work
	plan := p.dispatcher.Scheduler.PlanPower()
	p.nextPlan = p.now().Add(time.Duration(p.State.Cluster.Work-before) * sweepRest)
	if p.dispatcher.Scheduler.Backlog.Len() > 0 {
		p.dispatcher.wake() // the plan counts on what a pass would start now, and the order may have changed since the last
	}
	sending := p.deliveries.sources()
	for _, host := range plan.Stop {
		if !p.servers.runsOn(host) && !sending[host] && !p.calling(host) {
			p.audit("stop host %s, which is idle", quoted(host))
			p.call(host, pb.Power_POWER_OFF, "")
		}
	}
	for _, host := range plan.Start {
		if !p.State.Connected(host) && !p.calling(host) { // else it is still going down
			p.audit("start host %s", quoted(host))
			p.call(host, pb.Power_POWER_STARTING, "")
		}
	}
}

// calling reports whether a program may be at work for a host. A clock that is set far back does not prolong that.
func (p *Power) calling(host string) bool {
	left := p.State.Cluster.HostStates[host].GetProgramDeadline().AsTime().Sub(p.now())
	return left > 0 && left < 2*p.config().Hosts[host].Settings.BootTimeout
}

// review applies the timeouts to a host that is not on.
func (p *Power) review(host *config.Host) {
	state, timeout := p.State.Cluster.HostStates[host.Name], host.Settings.BootTimeout
	switch since := p.now().Sub(state.PowerSince.AsTime()).Abs(); {
	case !host.PowerManaged:
		p.set(host.Name, pb.Power_POWER_UNSPECIFIED, "")
	case !p.silence.overdue(state.PowerSince.AsTime(), timeout) || p.calling(host.Name):
	case state.Power == pb.Power_POWER_STARTING:
		p.fail(host.Name, fmt.Sprintf("it had not connected after %s (boot_timeout)", timeout))
	case p.State.Connected(host.Name):
		p.audit("use host %s again, which is up though it was stopped", quoted(host.Name))
		p.set(host.Name, pb.Power_POWER_UNSPECIFIED, "")
	case state.Power == pb.Power_POWER_FAILED && since > failedRest*timeout:
		p.set(host.Name, pb.Power_POWER_OFF, "")
	}
}

// connected takes a host's Hello. A host that has failed to start is being stopped, and must get no job if it comes up late.
func (p *Power) connected(host string, booted bool) {
	if power := p.State.Cluster.Power(host); power == pb.Power_POWER_STARTING || power == pb.Power_POWER_OFF && booted && !p.calling(host) {
		p.set(host, pb.Power_POWER_UNSPECIFIED, "")
	}
}

// Called takes the end of a program, with why it has failed, if it has.
func (p *Power) Called(call PowerCall, problem string) {
	if !call.Up && problem != "" {
		p.audit("fail to stop host %s: %s", quoted(call.Host), quoted(problem))
	}
	if p.config().Hosts[call.Host] == nil || !p.State.Cluster.HostStates[call.Host].GetProgramDeadline().AsTime().Equal(call.Deadline) {
		return // the host has gone, or a later program has been called
	}
	p.changeHost(call.Host, func(state *pb.HostState) { state.ProgramDeadline = nil })
	switch power := p.State.Cluster.Power(call.Host); {
	case problem == "":
	case call.Up && power == pb.Power_POWER_STARTING:
		p.fail(call.Host, problem)
	case !call.Up && power == pb.Power_POWER_OFF && p.State.Connected(call.Host):
		p.set(call.Host, pb.Power_POWER_UNSPECIFIED, "")
	}
}

// forgive ends the rest of a host that has failed.
func (p *Power) forgive(host string) {
	if p.State.Cluster.Power(host) == pb.Power_POWER_FAILED {
		p.set(host, pb.Power_POWER_OFF, "")
	}
}

// fail stops the host, which may be half up, and may cost money.
func (p *Power) fail(host, problem string) {
	p.audit("give up starting host %s: %s", quoted(host), quoted(problem))
	p.call(host, pb.Power_POWER_FAILED, problem)
}

func (p *Power) call(host string, next pb.Power, problem string) {
	p.set(host, next, problem)
	settings := p.config().Hosts[host].Settings
	call := PowerCall{Host: host, Up: next == pb.Power_POWER_STARTING, Program: settings.PowerDown, Deadline: p.now().Add(settings.BootTimeout)}
	if call.Up {
		call.Program = settings.PowerUp
	}
	if call.Program.Words != nil { // the site may have just removed it
		p.changeHost(host, func(state *pb.HostState) { state.ProgramDeadline = timestamppb.New(call.Deadline) })
		p.out.Power = append(p.out.Power, call)
	}
}

func (p *Power) set(host string, power pb.Power, problem string) {
	p.changeHost(host, func(state *pb.HostState) {
		state.Power, state.PowerSince, state.PowerProblem, state.Load = power, p.stamp(), problem, map[string]string{}
		if condition := p.State.Cluster.Hosts[host]; condition != nil {
			for name, value := range condition.Load {
				state.Load[name] = value.Text
			}
		}
		if power == pb.Power_POWER_UNSPECIFIED {
			state.PowerSince, state.Load = nil, nil
		}
	})
}
