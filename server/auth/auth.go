// Package auth says what a caller may do and may see.
package auth

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Caller is a user on a host, with their rights.
type Caller struct {
	*pb.Caller
	adminHost bool
	// Trusted is false for root and system users away from admin hosts. Any host can
	// claim to speak for them, and their jobs would hand it the other hosts.
	Trusted bool
}

// Authorize works out a caller's rights.
func Authorize(s *state.State, who trust.Caller) (Caller, error) {
	host, cluster := s.Head.Name, s.Config()
	if !who.Local() {
		if err := Enrolled(s, who); err != nil && !who.Server {
			return Caller{}, err
		}
		host = who.Host
	}
	admin := who.Local() || who.Server || cluster.AdminHosts[host]
	manager := admin && cluster.Managers[who.User.Name]
	return Caller{
		Caller:    &pb.Caller{User: who.User, Host: host, Manager: manager, Operator: manager || admin && cluster.Operators[who.User.Name]},
		adminHost: admin,
		Trusted:   admin || who.User.Uid >= s.Head.FirstUserUID && who.User.Name != "root",
	}, nil
}

// Enrolled makes sure that a daemon's certificate has not been revoked or replaced.
func Enrolled(s *state.State, who trust.Caller) error {
	if known := s.Hosts[who.Host].GetFingerprint(); len(known) == 0 || !bytes.Equal(known, who.Fingerprint) {
		return wire.Denied("the certificate of host %q is revoked or replaced; it must join again", who.Host)
	}
	return nil
}

// Address is USER@HOST.
func (c Caller) Address() string { return c.User.Name + "@" + c.Host }

// Is reports whether the caller is that user.
func (c Caller) Is(user *pb.User) bool {
	return c.Trusted && c.User.Name == user.Name && c.User.Uid == user.Uid
}

// Controls reports whether the caller may delete, hold or alter a job.
func (c Caller) Controls(job *state.Job) bool { return c.Operator || c.Is(job.Owner) }

// SeesInside reports whether the caller may read a job's script, variables, output and processes.
func (c Caller) SeesInside(job *state.Job) bool { return c.Manager || c.Is(job.Owner) }

// Manages refuses all but a manager.
func (c Caller) Manages() error { return c.require(c.Manager, "manager") }

// Operates refuses all but an operator or a manager.
func (c Caller) Operates() error { return c.require(c.Operator, "operator") }

func (c Caller) require(has bool, role string) error {
	switch {
	case has:
		return nil
	case !c.adminHost:
		return wire.Denied("host %q is not an admin host", c.Host)
	}
	return wire.Denied("%q must be %s for this operation", c.User.Name, role)
}

// MayHold gives RESULT_DONE if the caller may set or release all of the holds.
func (c Caller) MayHold(holds []pb.Hold) pb.Outcome_Result {
	switch {
	case slices.Contains(holds, pb.Hold_HOLD_SYSTEM) && !c.Manager:
		return pb.Outcome_RESULT_NEEDS_MANAGER
	case slices.Contains(holds, pb.Hold_HOLD_OPERATOR) && !c.Operator:
		return pb.Outcome_RESULT_NEEDS_OPERATOR
	}
	return pb.Outcome_RESULT_DONE
}

// InSet reports whether a user is in the user set of that name.
func InSet(cluster *config.Cluster, name string, user *pb.User) bool {
	set := cluster.UserSets[name]
	return set != nil && set.Has(user)
}

// MayUse reports whether a user may run jobs in an advance reservation.
func MayUse(cluster *config.Cluster, r *pb.Reservation, user *pb.User) bool {
	names := func(entry string) bool {
		set, isSet := strings.CutPrefix(entry, "@")
		return entry == user.Name || isSet && InSet(cluster, set, user)
	}
	if r.WholeHosts != nil {
		access, job := config.HostAccessOf(r), config.CredentialsOf(user, "", "", "", "")
		return access.Admits(job, time.Nanosecond)
	}
	return !slices.ContainsFunc(r.BarredUsers, names) && (slices.ContainsFunc(r.Users, names) || user.Name == r.Owner.Name)
}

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
