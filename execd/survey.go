package execd

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/hostinfo"
	"gridiron/execd/plan"
	"gridiron/execd/sensor"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// survey finds the host's cores and GPUs, and sets up what measures its load.
func (d *daemon) survey(ctx context.Context) (err error) {
	if d.topology, err = hostinfo.OwnTopology(); err != nil {
		return err
	}
	if gpus, err := hostinfo.GPUs(ctx); err == nil && !d.NoGPUs {
		d.Log.Info("found GPUs", "uuids", gpus)
		d.gpus = new(uint32(len(gpus)))
	} else if err != nil && !errors.Is(err, exec.ErrNotFound) {
		d.Log.Warn("cannot count the GPUs", "error", err)
	}
	d.surveyCensus()
	d.gauge = hostinfo.NewGauge(d.topology)
	d.sensors = &sensor.Set{
		IsHere: d.isHere, Arrived: d.reportNow, Log: d.Log,
		Variables: func(account *pb.Account) []string { return plan.CleanVariables(d.node, account) },
	}
	return nil
}

// isHere also knows the machine's own name, which need not be the one that it joined under.
func (d *daemon) isHere(name string) bool {
	machine, _ := os.Hostname()
	return name == "localhost" || pattern.Plain(name) && (pattern.HostMatches(name, d.node.Host) || pattern.HostMatches(name, machine))
}

// configure needs the lock.
func (d *daemon) configure(settings *pb.HostSettings) {
	period := max(settings.LoadReportTime.AsDuration(), time.Second)
	d.sensors.Configure(settings.LoadSensors, period)
	d.reports.Reset(period)
	d.uplink.leader, d.uplink.authority = settings.Leader, settings.Authority
	if d.lacksAuthority(d.uplink) {
		go d.renew(d.alive)
	}
	d.learnServers(settings.Servers)
	if err := hostfs.PublishDialect(d.RuntimeDir, settings.Dialect); err != nil {
		d.Log.Error("cannot tell this host's commands the dialect", "error", err)
	}
	d.reportHealth()
}

func (d *daemon) reportNow() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reportHealth()
}

func (d *daemon) reportLoad(ctx context.Context) error {
	for {
		select {
		case <-d.reports.C:
			d.reportNow()
		case <-ctx.Done():
			return nil
		}
	}
}
