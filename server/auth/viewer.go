package auth

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// With query_other_jobs = False, an ordinary user learns two things of other users' jobs: the totals of hosts
// and queues, and that a number is in use while its job is listed. Torque tells as much. All else goes through a Viewer.

// Viewer says whose jobs somebody may know of. It may be used on any goroutine.
type Viewer struct {
	all, manager bool
	// User is empty for a caller whose name proves nothing.
	User string
}

// Viewer applies query_other_jobs.
func (c Caller) Viewer(s *state.State) Viewer {
	viewer := Viewer{all: !s.Config().Server.PrivateJobs || c.GetOperator(), manager: c.GetManager()}
	if c.Trusted {
		viewer.User = c.User.Name
	}
	return viewer
}

// SeesAll reports whether nobody's jobs are kept from the viewer.
func (v Viewer) SeesAll() bool { return v.all }

// Sees reports whether the viewer may know of a user's jobs.
func (v Viewer) Sees(owner string) bool { return v.all || v.User == owner }

// Redact gives a record without what only its owner and managers may see: the programs and stacks of its crashes.
func (v Viewer) Redact(record *pb.AccountingRecord) *pb.AccountingRecord {
	if len(record.GetCrashes()) == 0 || v.manager || v.User == record.Owner {
		return record
	}
	redacted := proto.CloneOf(record)
	redacted.Crashes = nil
	return redacted
}

// Known is State.Known, less the hidden jobs that are no longer listed. To find one would show that it has failed.
func (v Viewer) Known(s *state.State, number id.Job) *state.Job {
	job := s.Known(number)
	if job == nil || !v.Sees(job.Owner.Name) && !s.Listed(job) {
		return nil
	}
	return job
}

// NotOwner refuses access to a job. It names the owner only to those who could look that up.
func (v Viewer) NotOwner(job *state.Job) error {
	if !v.Sees(job.Owner.Name) {
		return wire.Denied("job %d belongs to somebody else", job.ID)
	}
	return wire.Denied("job %d belongs to %s", job.ID, job.Owner.Name)
}

// Reservations lists the advance reservations that the caller may know of. In a private cluster, those are their own and those that they may use.
func (c Caller) Reservations(s *state.State) []*pb.Reservation {
	viewer := c.Viewer(s)
	return slices.DeleteFunc(s.SortedReservations(), func(r *pb.Reservation) bool {
		return !viewer.Sees(r.Owner.Name) && (!c.Trusted || !MayUse(s.Config(), r, c.User))
	})
}
