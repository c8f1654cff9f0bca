package core

import (
	"bytes"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Caller is a user on a host, and what they may do.
type Caller struct {
	*pb.Caller
	adminHost bool
	// trusted is false for root and system users away from admin hosts. Any host can
	// claim to speak for them, and their jobs would hand it the others.
	trusted bool
}

// Authorize works out a caller's rights.
func (c *Core) Authorize(who trust.Caller) (Caller, error) {
	host, s := c.head.Name, c.Site()
	if !who.Local() {
		if err := c.Enrolled(who); err != nil && !who.Server {
			return Caller{}, err
		}
		host = who.Host
	}
	admin := who.Local() || who.Server || s.AdminHosts[host]
	manager := admin && s.Managers[who.User.Name]
	return Caller{
		Caller:    &pb.Caller{User: who.User, Host: host, Manager: manager, Operator: manager || admin && s.Operators[who.User.Name]},
		adminHost: admin,
		trusted:   admin || who.User.Uid >= c.head.FirstUserUID && who.User.Name != "root",
	}, nil
}

// Enrolled makes sure that a daemon's certificate has not been revoked or replaced.
func (c *Core) Enrolled(who trust.Caller) error {
	if known := c.Hosts[who.Host].GetFingerprint(); len(known) == 0 || !bytes.Equal(known, who.Fingerprint) {
		return denied("the certificate of host %q is revoked or replaced; it must join again", who.Host)
	}
	return nil
}

func (c Caller) is(user *pb.User) bool {
	return c.trusted && c.User.Name == user.Name && c.User.Uid == user.Uid
}

func (c Caller) owns(job *state.Job) bool { return c.is(job.Owner) }

func (c Caller) controls(job *state.Job) bool { return c.Operator || c.owns(job) }

// Manages refuses all but a manager.
func (c Caller) Manages() error { return c.needs(c.Manager, "manager") }

func (c Caller) needs(has bool, role string) error {
	switch {
	case has:
		return nil
	case !c.adminHost:
		return denied("host %q is not an admin host", c.Host)
	}
	return denied("%q must be %s for this operation", c.User.Name, role)
}

func denied(format string, args ...any) error {
	return wire.Refuse(pb.Problem_KIND_DENIED, "denied: "+format, args...)
}

func invalid(format string, args ...any) error {
	return wire.Refuse(pb.Problem_KIND_INVALID, format, args...)
}

func pastLimit(format string, args ...any) error {
	return wire.Refuse(pb.Problem_KIND_LIMIT, format, args...)
}

func noSuchJob(number uint64) error {
	return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job \"%d\" does not exist", number)
}
