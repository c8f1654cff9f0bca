package execd

import (
	"errors"
	"time"

	"gridiron/execd/host/program"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// rebootRest is how long a host that is still up ignores orders to reboot, after its program has succeeded.
const rebootRest = time.Minute

// reboot runs the site's program, and tells the server if that fails. The order comes again with each new link, until the host has booted.
func (d *daemon) reboot(order *pb.Reboot) {
	if order.Boot != d.boot || d.rebooting.Swap(true) {
		return
	}
	var err error
	switch {
	case len(order.Words) > 0:
		err = program.Run(d.alive, order.User, order.Words)
	case d.EndJobs:
		err = errors.New("a private cluster does not reboot its machine")
	default:
		err = program.Run(d.alive, "", []string{"/sbin/shutdown", "-r", "now"})
	}
	if err == nil || d.alive.Err() != nil {
		time.AfterFunc(rebootRest, func() { d.rebooting.Store(false) })
		return
	}
	d.Log.Error("cannot reboot", "error", err)
	d.rebooting.Store(false)
	if conn, down := d.link.current(); down == nil {
		conn.reports.Post(&pb.Report{Report: &pb.Report_RebootFailed{RebootFailed: wire.Text(err.Error())}})
	}
}
