package shepherd

import (
	"fmt"
	"os"
	"path/filepath"

	"gridiron/execd/fsguard"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/x11"
	"gridiron/execd/plan"
	"gridiron/proto/streams"
)

// display is the X display of a session. It has a stream of its own, so that output that nobody reads does not freeze the windows.
type display struct {
	// stream is nil unless the session forwards a display.
	stream *stream
	proxy  *x11.Proxy
}

// open gives the run's processes a display. If it cannot, it tells the user, and the session goes on without.
func (d *display) open(p *plan.Plan, session *stream) {
	if d.stream == nil {
		return
	}
	if err := d.listen(p); err != nil {
		_, _ = fmt.Fprintf(session.end.Writer(streams.Error), "gridiron: on %s: X11 is not forwarded: %v\r\n", p.Node.Host, err)
	}
}

func (d *display) listen(p *plan.Plan) error {
	proxy, err := x11.Listen(uint16(p.Spec.Session.GetScreen()))
	if err != nil {
		return err
	}
	// The file is not the owner's ~/.Xauthority, whose locks fail on a shared home, and which would keep the cookie after the job.
	owner, authority := p.Account(), filepath.Join(p.Scratch, ".Xauthority")
	if err := fsguard.Do(filepath.Dir(p.Scratch), func() error {
		return hostfs.AsUser(owner.User.Uid, owner.Gids, func() error { return os.WriteFile(authority, proxy.Authority(), 0o600) })
	}); err != nil {
		proxy.Close()
		return err
	}
	proxy.Serve(d.stream.end.Conn())
	d.proxy, p.Display = proxy, map[string]string{"DISPLAY": proxy.Display.String(), "XAUTHORITY": authority}
	return nil
}

// close comes after the run's last process. Until then, no other user may get the display's number.
func (d *display) close() {
	if d.stream != nil {
		d.stream.hangUp()
	}
	if d.proxy != nil {
		d.proxy.Close()
	}
}
