package execd

import (
	"context"
	"errors"
	"os"
	"time"

	"gridiron/proto/pb"
)

const healthPeriod = 5 * time.Second

// sickness is why the host cannot start jobs.
type sickness struct {
	reason string
	// scratchParent is where the run that found it out wanted its scratch folder.
	scratchParent string
}

// health needs the lock.
func (d *daemon) health() *pb.Health {
	values, err := d.gauge.Read()
	if err != nil {
		d.Log.Warn("cannot read the load", "error", err)
	}
	health := &pb.Health{Load: values, Usage: map[uint64]*pb.Usage{}}
	if d.sickness != nil {
		health.Sickness = d.sickness.reason
	}
	for number, r := range d.runs {
		if r.usage != nil {
			health.Usage[uint64(number)] = r.usage
		}
	}
	return health
}

func (d *daemon) reportHealth() { d.report(&pb.Report{Report: &pb.Report_Health{Health: d.health()}}) }

// fallSick needs the lock. The server must hear of it before it hears of the freed slot.
func (d *daemon) fallSick(reason, scratchParent string) {
	d.Log.Error("this host cannot start jobs", "reason", reason)
	d.sickness = &sickness{reason, scratchParent}
	d.reportHealth()
}

// watchHealth does all that the daemon does by the clock.
func (d *daemon) watchHealth(ctx context.Context) error {
	for {
		var flockErr error
		if d.Slots > 0 {
			flockErr = d.flock.tend()
		}
		d.mu.Lock()
		sick := d.sickness
		d.mu.Unlock()
		cured := sick != nil && errors.Join(flockErr, probe(string(d.node.Spool)), probe(sick.scratchParent)) == nil

		d.mu.Lock()
		if cured && d.sickness == sick {
			d.Log.Info("this host can start jobs again")
			d.sickness = nil
		}
		d.reportHealth()
		d.mu.Unlock()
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
	_, err = file.WriteString("probe")
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}
