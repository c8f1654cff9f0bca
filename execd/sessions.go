package execd

import (
	"time"

	"gridiron/proto/pb"
)

// detachedTimeout is how long an interactive job waits for its command to come back. A command that
// dies with its host, or while that host's daemon is down, cannot say that it has gone.
const detachedTimeout = 10 * time.Minute

// session follows whether an interactive job's command is connected.
type session struct {
	connections int
	// lastSeen is when the command was last connected, or could not have been.
	lastSeen time.Time
}

// abandoned reports whether detachedTimeout has passed. Time without a link to the server does not count, since no command could find the job then.
func (s *session) abandoned(now time.Time, linked bool) bool {
	if s.connections > 0 || !linked || s.lastSeen.IsZero() {
		s.lastSeen = now
	}
	return now.Sub(s.lastSeen) > detachedTimeout
}

func hangUpAbandonedSessions(runs *runRegistry, linked bool) {
	runs.each(func(r *run) {
		interactive := r.shepherd != nil && r.Grant.SubmitHost != nil && r.Grant.Allocation.Shares[0].Host == runs.node.Host
		if interactive && r.session.abandoned(time.Now(), linked) {
			go hangUp(r.shepherd.socket, &pb.Opening{Stream: &pb.Target{Job: r.Grant.Job, Task: r.Grant.Task, Run: uint64(r.ID)}})
		}
	})
}

// hangUp tells a shepherd that the command at the other end of a stream has gone.
func hangUp(socket string, opening *pb.Opening) {
	opening.Hangup = true
	if conn, err := dialShepherd(socket, opening); err == nil {
		_ = conn.Close()
	}
}
