package core

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/mail"
	"gridiron/server/state"
)

func (c *Core) connected(host string) bool {
	condition := c.Cluster.Hosts[host]
	return condition != nil && condition.Connected
}

func (c *Core) contact(host string) *pb.Contact {
	enrolment := c.Hosts[host]
	return &pb.Contact{Host: host, Address: enrolment.GetAddress(), Fingerprint: enrolment.GetFingerprint()}
}

// Contacts lists the hosts that have ever been connected and still may be.
func (c *Core) Contacts() []*pb.Contact {
	var contacts []*pb.Contact
	for host, enrolment := range c.Hosts {
		if enrolment.Address != "" && len(enrolment.Fingerprint) > 0 {
			contacts = append(contacts, c.contact(host))
		}
	}
	return contacts
}

func (c *Core) runsOn(host string) []*state.Run {
	var runs []*state.Run
	for _, number := range slices.Sorted(maps.Keys(c.OnHost[host])) {
		runs = append(runs, c.Runs[number])
	}
	return runs
}

// Greet takes an enrolled host's Hello, and brings the two sides' runs into line.
func (c *Core) Greet(host string, hello *pb.Hello) error {
	if hello.GetProtocol() != wire.Protocol {
		return wire.ProtocolMismatch("exec daemon", hello.GetProtocol())
	}
	// Two machines with one certificate would take turns to declare each other's jobs lost.
	if c.heardLately(host) && c.Hosts[host].Boot != hello.Boot {
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "another exec daemon is connected as host %q", host)
	}
	if err := c.checkRunNumbers(host, hello); err != nil {
		return err
	}
	delete(c.out.Orders, host) // they were meant for its last link, and perhaps for its last boot
	c.enrol(host, hello)
	c.Cluster.Hosts[host] = &sched.Condition{
		Connected: true, Kernel: hello.Kernel, Metrics: hello.Metrics, Load: map[string]resource.Value{}, GlobalLoad: map[string]resource.Value{},
	}
	c.silence.heard[host], c.unsettled = c.now(), true
	c.takeHealth(host, hello.Health)
	c.send(host, &pb.Order{Settings: c.hostSettings(host)})

	defer c.dropParcelsNotAt(host, hello)
	held := map[id.Run]bool{}
	for _, number := range hello.Runs {
		if held[id.Run(number)] = true; c.OnHost[host][id.Run(number)] == nil {
			c.send(host, &pb.Order{Run: number, Want: pb.Order_WANT_FORGET})
		}
	}
	for _, run := range c.runsOn(host) {
		if !held[run.ID] && run.Parts[host] != hello.Boot {
			c.lose(run, host, cmp.Or(when(run.Parts[host] == state.UnknownBoot, "it no longer had the run when the server was restored"), "it has rebooted"))
			continue
		}
		if held[run.ID] && host == run.First().Host {
			c.progressOf(run).ready[host] = true
		}
		c.instructHost(run, host)
	}
	return nil
}

func (c *Core) hostSettings(name string) *pb.HostSettings {
	settings := &pb.HostSettings{LoadReportTime: durationpb.New(c.Site().Settings.LoadReportTime), Dialect: c.Site().Server.Dialect, Leader: c.head.Name}
	settings.Authority = c.authority
	for _, server := range c.servers {
		settings.Servers = append(settings.Servers, server.Address)
	}
	if host := c.Site().Hosts[name]; host != nil {
		settings.LoadSensors, settings.LoadReportTime = host.Settings.LoadSensors, durationpb.New(host.Settings.LoadReportTime)
	}
	return settings
}

func (c *Core) sendSettingsToAll() {
	for _, host := range slices.Sorted(maps.Keys(c.Cluster.Hosts)) {
		c.send(host, &pb.Order{Settings: c.hostSettings(host)})
	}
}

// Part notes that a host's link has broken. Its runs go on.
func (c *Core) Part(host string) {
	if c.connected(host) {
		c.Cluster.Hosts[host].Connected = false
		c.unsettled = true
	}
}

// Hear takes a connected host's reports. It may speak only of its own runs.
func (c *Core) Hear(host string, reports []*pb.Report) {
	c.silence.heard[host] = c.now()
	for _, report := range reports {
		switch r := report.Report.(type) {
		case *pb.Report_Health:
			c.takeHealth(host, r.Health)
		case *pb.Report_Ready:
			c.takeReady(host, c.OnHost[host][id.Run(r.Ready)])
		case *pb.Report_Begun:
			if run := c.OnHost[host][id.Run(r.Begun)]; run != nil && run.Job.Spec().Mail.GetOnBegin() {
				c.mail(run.Job, mail.Began, c.Describe(run))
			}
		case *pb.Report_Result:
			c.takeResult(host, r.Result)
		case *pb.Report_Delivery:
			c.takeParcel(host, r.Delivery)
		}
	}
}

func (c *Core) takeReady(host string, run *state.Run) {
	if run == nil || run.Verdict != nil || c.progressOf(run).ready[host] {
		return
	}
	c.progressOf(run).ready[host] = true
	c.instructHost(run, run.First().Host)
}

func (c *Core) takeResult(host string, result *pb.Result) {
	if run := c.OnHost[host][id.Run(result.GetRun())]; run != nil {
		if result.Verdict == nil {
			result.Verdict = &pb.Verdict{}
		}
		result.Verdict.Host = host
		c.endPart(run, host, result)
	}
	c.send(host, &pb.Order{Run: result.GetRun(), Want: pb.Order_WANT_FORGET})
}

func (c *Core) takeHealth(host string, health *pb.Health) {
	condition := c.Cluster.Hosts[host]
	// Load counts from the next tick, so that a thousand hosts' reports make one pass and not a thousand.
	c.loadChanged, c.unsettled = true, c.unsettled || !maps.Equal(condition.Faults, health.GetFaults())
	for name := range condition.GlobalLoad {
		delete(c.Cluster.GlobalLoad, name)
	}
	condition.Faults = health.GetFaults()
	c.takeUnanswered(condition, health.GetUnanswered())
	c.readLoad(condition.Load, health.GetLoad())
	c.readLoad(condition.GlobalLoad, health.GetGlobalLoad())
	maps.Copy(c.Cluster.GlobalLoad, condition.GlobalLoad)
	for _, number := range slices.Sorted(maps.Keys(health.GetUsage())) {
		if run := c.OnHost[host][id.Run(number)]; run != nil {
			c.progressOf(run).usage[host], c.progressOf(run).vitals[host] = health.Usage[number], health.Runs[number]
			if run.First().Host == host {
				if c.progressOf(run).pid = health.Pids[number]; health.Pids[number] != 0 {
					c.noteBegun(run.Job)
				}
				c.enforceTotals(run)
			}
		}
	}
}

// readLoad refills values with those that are of a known resource, and of its type.
func (c *Core) readLoad(values map[string]resource.Value, texts map[string]string) {
	clear(values)
	for name, text := range texts {
		if definition := c.Site().Resources[name]; definition != nil {
			if value, err := definition.Type.Parse(text); err == nil {
				values[definition.Name] = value
			}
		}
	}
}

// MayFetch allows a host the script and environment of its own runs alone.
func (c *Core) MayFetch(host string, request *pb.FetchRequest) error {
	run := c.OnHost[host][id.Run(request.Run)]
	if run == nil || !bytes.Equal(request.Digest, run.Job.Script) && !bytes.Equal(request.Digest, run.Environment) {
		return denied("host %q has no such run", host)
	}
	return nil
}

// Locate finds where a session runs, for the host that it was submitted from.
func (c *Core) Locate(host string, number id.Job) (*pb.Contact, error) {
	job := c.Job(number)
	switch {
	case job != nil && (job.Outline.Session == nil || job.Host != host):
		return nil, denied("job %d is not an interactive job from host %q", number, host)
	case job == nil || len(job.Runs) == 0:
		return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d is not running", number)
	}
	return c.contact(job.Runs[1].First().Host), nil
}
