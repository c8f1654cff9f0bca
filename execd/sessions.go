package execd

import (
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// detachedTimeout is how long an interactive job waits for its command to come back. A command that
// dies with its host, or while that host's daemon is down, cannot say that it has gone.
const detachedTimeout = 10 * time.Minute

// attendance follows whether an interactive job's command is connected.
type attendance struct {
	connections int
	// excused is when it last was, or could not have been.
	excused time.Time
}

// abandoned leaves out the time in which this host had no link to the server. No command could have found the job then.
func (a *attendance) abandoned(now time.Time, linked bool) bool {
	if a.connections > 0 || !linked || a.excused.IsZero() {
		a.excused = now
	}
	return now.Sub(a.excused) > detachedTimeout
}

// attend counts a connection to a run's session, or the end of one.
func (d *daemon) attend(number id.Run, change int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r := d.runs.Runs[number]; r != nil {
		r.session.connections += change
	}
}

func (d *daemon) hangUpOnAbandonedSessions() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.runs.Runs {
		if r.shepherd == nil || r.Grant.SubmitHost == nil || r.Grant.Allocation.Shares[0].Host != d.node.Host {
			continue
		}
		if r.session.abandoned(time.Now(), d.uplink != nil) {
			go hangUp(r.shepherd.socket, &pb.Opening{Stream: &pb.Target{Job: r.Grant.Job, Task: r.Grant.Task, Run: uint64(r.ID)}})
		}
	}
}

// hangUp tells a shepherd that the command at the other end of a stream has gone.
func hangUp(socket string, opening *pb.Opening) {
	opening.Hangup = true
	if farewell, err := dialShepherd(socket, opening); err == nil {
		_ = farewell.Close()
	}
}
