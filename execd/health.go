package execd

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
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
	health := &pb.Health{Load: values, GlobalLoad: global, Sickness: maps.Clone(d.sickness), Usage: map[uint64]*pb.Usage{}, Pids: map[uint64]uint32{}, Vitals: map[uint64]*pb.Vitals{}}
	for number, r := range d.runs {
		if r.usage != nil {
			health.Usage[uint64(number)], health.Pids[uint64(number)] = r.usage, r.pid
		}
		if r.vitals != nil {
			health.Vitals[uint64(number)] = r.vitals
		}
	}
	return health
}

func (d *daemon) reportHealth() { d.report(&pb.Report{Report: &pb.Report_Health{Health: d.health()}}) }

// fallSick sets aside the queues that use a scratch folder which is at fault, or else the whole host.
func (d *daemon) fallSick(reason, scratchParent string) {
	if probe(scratchParent) == nil {
		scratchParent = ""
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Log.Error("this host cannot start jobs", "reason", reason)
	d.sickness[scratchParent] = reason
	d.reportHealth()
}

// recheck ends each sickness whose cause has gone.
func (d *daemon) recheck(shepherdsStart bool) {
	d.mu.Lock()
	sick := maps.Clone(d.sickness)
	d.mu.Unlock()
	maps.DeleteFunc(sick, func(scratchParent, _ string) bool {
		return !shepherdsStart || probe(cmp.Or(scratchParent, string(d.node.Spool))) != nil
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
	for {
		d.recheck(d.Slots == 0 || d.flock.tend() == nil)
		if err := d.renew(ctx); err != nil {
			d.Log.Warn("cannot renew the certificate", "error", err)
		}
		select {
		case <-time.After(healthPeriod):
		case <-ctx.Done():
			return nil
		}
	}
}

// probe tests that something can be written in a folder.
func probe(dir string) error {
	file, err := os.CreateTemp(dir, ".gridiron-probe")
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, spool.ModestScript))
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}
