package core

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/mail"
	"gridiron/server/state"
)

// Hosts follows the links to the exec daemons, and takes their reports.
type Hosts struct {
	*Journal
	runs        *Runs
	dispatcher  *Dispatcher
	servers     *Servers
	deliveries  *Deliveries
	power       *Power
	maintenance *Maintenance
	silence     *silence
	autoConfig  *autoConfig
	// ahead has the hosts whose runs are later than the State.
	ahead map[string]bool
	// Load counts from the next tick, so that a thousand hosts' reports make one pass and not a thousand.
	loadChanged bool
}

func newHosts(j *Journal, runs *Runs, dispatcher *Dispatcher, servers *Servers, deliveries *Deliveries, silence *silence, power *Power, maintenance *Maintenance) *Hosts {
	return &Hosts{
		Journal: j, runs: runs, dispatcher: dispatcher, servers: servers, deliveries: deliveries, power: power, maintenance: maintenance,
		silence: silence, autoConfig: &autoConfig{Journal: j, waiting: map[string]int{}}, ahead: map[string]bool{},
	}
}

func (h *Hosts) tick() {
	if h.loadChanged {
		h.dispatcher.wake()
	}
	h.loadChanged = false
	h.silence.review()
	h.runs.forceOverdueDeletions()
	h.autoConfig.add()
}

// Heard is when a host last reported, since the server started.
func (h *Hosts) Heard(host string) time.Time { return h.silence.heard[host] }

// Unreachable reports whether a host has been silent for max_unheard.
func (h *Hosts) Unreachable(host string) bool { return h.silence.unreachable(host) }

// Connected takes an enrolled host's Hello, and brings the two sides' runs into line.
func (h *Hosts) Connected(host string, hello *pb.Hello) error {
	if hello.GetProtocol() != wire.Protocol {
		return wire.ProtocolMismatch("exec daemon", hello.GetProtocol())
	}
	// Two machines with one certificate would take turns to declare each other's jobs lost.
	if h.silence.heardLately(host) && h.State.Hosts[host].Boot != hello.Boot {
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "another exec daemon is connected as host %q", host)
	}
	if err := h.checkRunNumbers(host, hello); err != nil {
		return err
	}
	delete(h.out.Orders, host) // they were meant for its last link, and perhaps for its last boot
	h.power.connected(host, h.State.Hosts[host].Boot != hello.Boot)
	h.autoConfig.take(host, hello)
	condition := newCondition()
	condition.Connected, condition.Kernel, condition.Metrics = true, hello.Kernel, hello.Metrics
	h.State.Cluster.Hosts[host] = condition
	h.silence.heard[host] = h.now()
	h.dispatcher.wake()
	h.takeHealth(host, hello.Health)
	h.send(host, &pb.Order{Settings: h.servers.settingsFor(host)})
	h.compareRuns(host, hello)
	h.deliveries.compare(host, hello)
	h.maintenance.orderReboot(host)
	return nil
}

func newCondition() *sched.Condition {
	return &sched.Condition{Load: map[string]resource.Value{}, GlobalLoad: map[string]resource.Value{}, Excluded: map[string]sched.Exclusion{}}
}

// recallLoad gives a new server what the hosts that are powered off last reported.
func (h *Hosts) recallLoad() {
	for host, stored := range h.State.Cluster.HostStates {
		if len(stored.Load) > 0 {
			h.State.Cluster.Hosts[host] = newCondition()
			readLoad(h.config(), h.State.Cluster.Hosts[host].Load, stored.Load)
			h.State.Cluster.SetCapacities(host, memoryOf(h.State.Cluster.Hosts[host]), nil)
		}
	}
}

func memoryOf(condition *sched.Condition) *uint64 {
	if total, reported := condition.Load["mem_total"]; reported && total.Number < math.MaxInt64 {
		return new(uint64(total.Number))
	}
	return nil
}

func (h *Hosts) compareRuns(host string, hello *pb.Hello) {
	held := map[id.Run]bool{}
	for _, number := range hello.Runs {
		held[id.Run(number)] = true
		if h.State.OnHost[host][id.Run(number)] == nil {
			h.send(host, &pb.Order{Run: number, Want: pb.Order_WANT_FORGET})
		}
	}
	for _, run := range h.State.RunsOn(host) {
		if !held[run.ID] && run.Parts[host] != hello.Boot {
			h.runs.lose(run, host, cmp.Or(when(run.Parts[host] == state.UnknownBoot, "it no longer had the run when the server was restored"), "it has rebooted"))
			continue
		}
		if held[run.ID] && host == run.First().Host {
			h.runs.changeLive(run).ready[host] = true
		}
		h.runs.instructHost(run, host)
	}
}

// checkRunNumbers turns a host away if it has a run that was started after this State was copied, since compareRuns
// would have it kill that run. The refusal lasts, since the State's own numbers will soon pass the host's.
func (h *Hosts) checkRunNumbers(host string, hello *pb.Hello) error {
	switch s := h.State; {
	case len(hello.Runs) == 0 || id.Run(slices.Max(hello.Runs)) <= s.LastRun:
	case s.Hosts[host].Boot == "":
		// A new host keeps another cluster's runs until their files are delivered, so their numbers must not be used here.
		// No cluster's numbers are ahead of the clock, which keeps a host from using them all up.
		last := min(slices.Max(hello.Runs), uint64(h.now().UnixMicro()))
		h.record(&pb.Record{Decision: &pb.Record_Imported{Imported: &pb.Counters{Job: uint64(s.LastJob), Sequence: s.LastSequence, Run: last}}})
	case !h.ahead[host]:
		h.ahead[host] = true
		h.audit("refuse host %s, whose runs show that server.db is an older copy", quoted(host))
	}
	if !h.ahead[host] {
		return nil
	}
	return wire.Refuse(pb.Problem_KIND_CONFLICT, "host %s has runs that server %s never started, so its server.db is an older copy; "+
		"stop the server, and put back its latest files or run `gridiron repair --older`", host, h.State.Head.Name)
}

// Disconnected notes that a host's link has broken. Its runs go on.
func (h *Hosts) Disconnected(host string) {
	if h.State.Connected(host) {
		h.State.Cluster.Hosts[host].Connected = false
		h.dispatcher.wake()
	}
}

// Reported takes a connected host's reports. It may speak only of its own runs.
func (h *Hosts) Reported(host string, reports []*pb.Report) {
	h.silence.heard[host] = h.now()
	for _, report := range reports {
		switch r := report.Report.(type) {
		case *pb.Report_Health:
			h.takeHealth(host, r.Health)
		case *pb.Report_Ready:
			if run := h.State.OnHost[host][id.Run(r.Ready)]; run != nil {
				h.runs.hostIsReady(run, host)
			}
		case *pb.Report_Begun:
			if run := h.State.OnHost[host][id.Run(r.Begun)]; run != nil && run.Job.Spec().Mail.GetOnBegin() {
				mailer{h.Journal}.send(run.Job, mail.Began, h.State.Describe(run))
			}
		case *pb.Report_Result:
			h.takeResult(host, r.Result)
		case *pb.Report_Delivery:
			h.deliveries.take(host, r.Delivery)
		case *pb.Report_RebootFailed:
			h.maintenance.rebootFailed(host, r.RebootFailed)
		}
	}
}

func (h *Hosts) takeResult(host string, result *pb.Result) {
	if run := h.State.OnHost[host][id.Run(result.GetRun())]; run != nil {
		result.Verdict = cmp.Or(result.Verdict, &pb.Verdict{})
		result.Verdict.Host = host
		h.runs.endPart(run, host, result)
	}
	h.send(host, &pb.Order{Run: result.GetRun(), Want: pb.Order_WANT_FORGET})
}

func (h *Hosts) takeHealth(host string, health *pb.Health) {
	cluster := h.State.Cluster
	condition := cluster.Hosts[host]
	lifted := followNameService(condition, health.GetUnanswered())
	if lifted || !maps.Equal(condition.Faults, health.GetFaults()) {
		h.dispatcher.wake()
	}
	condition.Faults, h.loadChanged = health.GetFaults(), true
	for name := range condition.GlobalLoad {
		delete(cluster.GlobalLoad, name)
	}
	readLoad(h.config(), condition.Load, health.GetLoad())
	scaleLoad(h.config(), host, condition.Load)
	readLoad(h.config(), condition.GlobalLoad, health.GetGlobalLoad())
	maps.Copy(cluster.GlobalLoad, condition.GlobalLoad)
	h.takeCapacities(host, cmp.Or(health, &pb.Health{}))
	for _, number := range slices.Sorted(maps.Keys(health.GetUsage())) {
		if run := h.State.OnHost[host][id.Run(number)]; run != nil {
			h.runs.takeUsage(run, host, health)
		}
	}
}

// takeCapacities notes the memory, the scratch space and the GPUs that a host has for jobs.
func (h *Hosts) takeCapacities(host string, health *pb.Health) {
	cluster := h.State.Cluster
	condition := cluster.Hosts[host]
	cluster.SetCapacities(host, memoryOf(condition), health.ScratchBytes)
	before := cluster.LostGPUs(h.config().Hosts[host])
	condition.GPUs = health.Gpus
	h.autoConfig.takeGPUs(host)
	for _, gpu := range cluster.LostGPUs(h.config().Hosts[host]) {
		if !slices.ContainsFunc(before, func(known *pb.Gpu) bool { return known.Number == gpu.Number }) {
			h.audit("give nobody GPU %d of host %s: %.200q", gpu.Number, quoted(host), gpu.Fault)
		}
	}
}

// readLoad refills values with those texts that are of a known resource, and of its type.
func readLoad(cluster *config.Cluster, values map[string]resource.Value, texts map[string]string) {
	clear(values)
	for name, text := range texts {
		if definition := cluster.Resources[name]; definition != nil {
			if value, err := definition.Type.Parse(text); err == nil {
				values[definition.Name] = value
			}
		}
	}
}

// scaleLoad applies a host's load_scaling to what it has reported.
func scaleLoad(cluster *config.Cluster, host string, values map[string]resource.Value) {
	if cluster.Hosts[host] == nil {
		return
	}
	for name, factor := range cluster.Hosts[host].LoadScaling {
		if value, reported := values[name]; reported && !math.IsInf(value.Number, 0) {
			values[name] = resource.Value{Number: value.Number * factor, Text: cluster.Resources[name].Type.Format(value.Number * factor)}
		}
	}
}
