package execd

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/gpu"
	"gridiron/execd/hostinfo"
	"gridiron/execd/mompriv"
	"gridiron/execd/plan"
	"gridiron/execd/sensor"
	"gridiron/execd/shepherd"
	"gridiron/execd/spool"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// health tells the server the host's load, its runs' usage, and whatever keeps it from starting jobs.
type health struct {
	alive   context.Context
	log     *slog.Logger
	runs    *runRegistry
	pool    *shepherdPool
	gpus    *gpu.Monitor
	sensors *sensor.Set
	momPriv *mompriv.Monitor
	scratch scratchSpace
	// due ticks when the server should hear of the load.
	due *time.Ticker

	// mu is held until a report has been queued, so that an older report never follows a newer one.
	mu    sync.Mutex
	gauge *hostinfo.Gauge
	// faults and unanswered are as in pb.Health.
	faults, unanswered map[string]string
}

func newHealth(alive context.Context, runs *runRegistry, pool *shepherdPool, gpus *gpu.Monitor, topology hostinfo.Topology, log *slog.Logger) *health {
	h := &health{
		alive: alive, log: log, runs: runs, pool: pool, gpus: gpus, scratch: scratchSpace{runs: runs}, due: time.NewTicker(upkeepPeriod),
		gauge: hostinfo.NewGauge(topology), faults: map[string]string{}, unanswered: map[string]string{},
	}
	h.sensors = &sensor.Set{
		IsHere: func(name string) bool { return isHere(runs.node, name) }, Arrived: h.report, Log: log,
		Variables: func(account *pb.Account) []string { return plan.CleanVariables(runs.node, account) },
	}
	h.momPriv = mompriv.NewMonitor(log, func() []string { return plan.CleanVariables(runs.node, ownAccount(alive)) }, h.report)
	return h
}

// isHere reports whether a name means this host. The machine's own name counts, though the host may have joined under another.
func isHere(node *pb.Node, name string) bool {
	machine, _ := os.Hostname()
	return name == "localhost" || pattern.Plain(name) && (pattern.HostMatches(name, node.Host) || pattern.HostMatches(name, machine))
}

func (h *health) configure(settings *pb.HostSettings) {
	period := max(settings.LoadReportTime.AsDuration(), time.Second)
	h.sensors.Configure(settings.LoadSensors, period)
	h.due.Reset(period)
	h.scratch.configure(settings.ScratchParents)
	h.scratch.refresh()
	h.report()
}

// reportLoad reports at each tick, until the daemon stops.
func (h *health) reportLoad() error {
	for {
		select {
		case <-h.due.C:
			h.scratch.refresh()
			h.report()
		case <-h.alive.Done():
			return nil
		}
	}
}

func (h *health) report() { h.update(func() bool { return true }) }

// update calls change with the lock held, and sends a report if change asks for one.
func (h *health) update(change func() (report bool)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if change() {
		report := &pb.Report{Report: &pb.Report_Health{Health: h.measure()}}
		h.runs.locked(func(t *runTable) { t.Report(report) })
	}
}

func (h *health) current() *pb.Health {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.measure()
}

// measure is current, for a caller that holds the lock.
func (h *health) measure() *pb.Health {
	values, err := h.gauge.Read()
	if err != nil {
		h.log.Warn("cannot read the load", "error", err)
	}
	sensed, global := h.sensors.Values()
	maps.Copy(values, sensed)
	health := &pb.Health{
		Load: values, GlobalLoad: global, Faults: h.allFaults(), Unanswered: maps.Clone(h.unanswered), Gpus: h.gpus.Inventory().Report(), ScratchBytes: h.scratch.bytes(),
		Usage: map[uint64]*pb.Usage{}, Pids: map[uint64]uint32{}, Runs: map[uint64]*pb.RunHealth{},
	}
	h.runs.each(func(r *run) {
		if r.usage != nil {
			health.Usage[uint64(r.ID)], health.Pids[uint64(r.ID)] = r.usage, r.pid
		}
		if r.health != nil {
			health.Runs[uint64(r.ID)] = r.health
		}
	})
	return health
}

// holdOwner keeps the jobs of a grant's owner off this host, and nobody else's, until the name service has answered.
func (h *health) holdOwner(grant *pb.Grant, cause error) {
	name := grant.Owner.Name
	h.update(func() bool {
		if _, held := h.unanswered[name]; held {
			return false
		}
		h.log.Warn("a user's jobs wait for the name service", "user", name, "reason", cause)
		h.unanswered[name] = wire.Text(cause.Error())
		go func() {
			_, _ = awaitAccounts(h.alive, grant) // the next run reports it if the user is unknown
			h.log.Info("a user's jobs no longer wait for the name service", "user", name)
			h.update(func() bool { delete(h.unanswered, name); return true })
		}()
		return true
	})
}

// addFault sets aside the queues that use a scratch folder if that is at fault, and otherwise the whole host.
func (h *health) addFault(reason, scratchParent string) {
	if !strings.HasPrefix(reason, shepherd.NoScratch) {
		scratchParent = ""
	}
	h.update(func() bool {
		if h.allFaults()[scratchParent] == reason {
			return false
		}
		h.log.Error("this host cannot start jobs", "reason", reason)
		h.faults[scratchParent] = reason
		return true
	})
}

func (h *health) currentFaults() map[string]string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.allFaults()
}

// allFaults is currentFaults, for a caller that holds the lock.
func (h *health) allFaults() map[string]string {
	faults := maps.Clone(h.faults)
	if fault := h.momPriv.Fault(); fault != "" {
		faults[""] = fault
	}
	return faults
}

// recheck clears each fault whose cause has gone. It probes without the lock, since a file system may hang.
func (h *health) recheck() {
	h.mu.Lock()
	faults := maps.Clone(h.faults)
	h.mu.Unlock()
	for scratchParent, reason := range faults {
		if h.probe(scratchParent) == nil {
			h.log.Info("this host can start jobs again", "was", reason)
			h.update(func() bool { delete(h.faults, scratchParent); return true })
		}
	}
}

// probe tests a scratch folder or, given none, the steps that every start needs.
func (h *health) probe(scratchParent string) error {
	if scratchParent != "" {
		return spool.Probe(scratchParent)
	}
	cgroup := contain.Cgroup(h.runs.node.Cgroup).ForRun(0) // runs count from 1
	if folder, err := cgroup.Make(); err != nil {
		return err
	} else if folder != nil {
		_, _ = folder.Close(), cgroup.Remove()
	}
	if err := spool.Probe(string(h.runs.node.Spool)); err != nil {
		return err
	}
	started, err := h.pool.start()
	if err == nil {
		h.pool.drop(started)
	}
	return err
}
