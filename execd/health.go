package execd

import (
	"context"
	"maps"
	"strings"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/fsguard"
	"gridiron/execd/host/passwd"
	"gridiron/execd/shepherd"
	"gridiron/execd/spool"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const healthPeriod = 5 * time.Second

// health needs the lock.
func (d *daemon) health() *pb.Health {
	values, err := d.gauge.Read()
	if err != nil {
		d.Log.Warn("cannot read the load", "error", err)
	}
	sensed, global := d.sensors.Values()
	maps.Copy(values, sensed)
	health := &pb.Health{
		Load: values, GlobalLoad: global, Faults: maps.Clone(d.sickness), Unanswered: maps.Clone(d.unanswered),
		Usage: map[uint64]*pb.Usage{}, Pids: map[uint64]uint32{}, Runs: map[uint64]*pb.RunHealth{},
	}
	for number, r := range d.runs.Runs {
		if r.usage != nil {
			health.Usage[uint64(number)], health.Pids[uint64(number)] = r.usage, r.pid
		}
		if r.vitals != nil {
			health.Runs[uint64(number)] = r.vitals
		}
	}
	return health
}

func (d *daemon) reportHealth() {
	d.runs.Report(&pb.Report{Report: &pb.Report_Health{Health: d.health()}})
}

// fallSick sets aside the queues that use a scratch folder which is at fault, or else the whole host.
func (d *daemon) fallSick(reason, scratchParent string) {
	if !strings.HasPrefix(reason, shepherd.NoScratch) {
		scratchParent = ""
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sickness[scratchParent] != reason {
		d.Log.Error("this host cannot start jobs", "reason", reason)
		d.sickness[scratchParent] = reason
		d.reportHealth()
	}
}

// rehearse takes the steps that every start needs.
func (d *daemon) rehearse() error {
	cgroup := contain.Cgroup(d.node.Cgroup).ForRun(0) // runs count from 1
	if folder, err := cgroup.Make(); err != nil {
		return err
	} else if folder != nil {
		_, _ = folder.Close(), cgroup.Remove()
	}
	if err := spool.Probe(string(d.node.Spool)); err != nil {
		return err
	}
	hired, err := d.flock.hire()
	if err == nil {
		d.flock.drop(hired)
	}
	return err
}

// recheck ends each sickness whose cause has gone.
func (d *daemon) recheck() {
	d.mu.Lock()
	sick := maps.Clone(d.sickness)
	d.mu.Unlock()
	maps.DeleteFunc(sick, func(scratchParent, _ string) bool {
		if scratchParent == "" {
			return d.rehearse() != nil
		}
		return spool.Probe(scratchParent) != nil
	})

	d.mu.Lock()
	defer d.mu.Unlock()
	for cured, reason := range sick {
		d.Log.Info("this host can start jobs again", "was", reason)
		delete(d.sickness, cured)
	}
	if len(sick) > 0 {
		d.reportHealth()
	}
}

// watchHealth does all that the daemon does by the clock, but for reporting the load.
func (d *daemon) watchHealth(ctx context.Context) error {
	go passwd.ProbeDirectories(ctx)
	for {
		if d.recheck(); d.Slots > 0 {
			if err := d.flock.tend(); err != nil && ctx.Err() == nil {
				d.fallSick("can't start a shepherd: "+wire.Text(err.Error()), "")
			}
		}
		if root := string(d.node.Spool); d.Slots > 0 {
			go func() { _ = fsguard.Do(root, func() error { return d.spares.Prune(root) }) }() // there is always a next time
		}
		d.hangUpOnAbandonedSessions()
		d.renew(ctx)
		select {
		case <-time.After(healthPeriod):
		case <-ctx.Done():
			return nil
		}
	}
}
