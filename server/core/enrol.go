package core

import (
	"bytes"
	"crypto/sha256"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Applicant is a host that wants to join.
type Applicant struct {
	Host                string
	Secret, Fingerprint []byte
	// OnHead is set if it calls from the server's own machine.
	OnHead bool
}

// Join enrols a host, which makes it a submit host.
func (c *Core) Join(a Applicant) error {
	earlier, digest := c.Hosts[a.Host], sha256.Sum256(a.Secret)
	if bytes.Equal(earlier.GetFingerprint(), a.Fingerprint) && bytes.Equal(earlier.GetToken(), digest[:]) {
		return nil // the first answer was lost
	}
	token, err := c.tokenFor(a.Host, a.Secret, false)
	if err != nil {
		return err
	}
	if privileged := c.Site().AdminHosts[a.Host] || a.Host == c.head.Name; token.Host == "" && (c.connected(a.Host) || privileged && (!a.OnHead || a.Host != c.head.Name)) {
		return denied("host %q is connected or is an admin host, so it needs a token from `gridiron token --host %s`", a.Host, a.Host)
	}
	for other := range c.Hosts {
		if other != a.Host && pattern.SameLabel(other, a.Host) && len(c.Hosts[other].GetFingerprint()) > 0 && pattern.HostMatches(other, a.Host) {
			return denied("host %q could not be told from %q; join under that name, or revoke it first", a.Host, other)
		}
	}
	if !token.Reusable {
		c.dropToken(token)
	}
	if earlier == nil && !c.Site().SubmitHosts[a.Host] {
		c.configured([]*pb.Change{{New: &pb.Object{Kind: pb.Kind_KIND_SUBMIT_HOST, Name: a.Host}}})
	}
	c.setKey(a.Host, a.Fingerprint, token.Digest)
	c.note("enrol host %s", quoted(a.Host))
	return nil
}

// Revoke shuts a host's daemon out. Its runs are lost, since it can never report on them.
func (c *Core) Revoke(caller Caller, host string) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	if c.Hosts[host] == nil {
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "no host has joined as %q", host)
	}
	c.setKey(host, nil, nil)
	c.reviewSilentHost(host)
	return nil
}

func (c *Core) setKey(host string, fingerprint, token []byte) {
	enrolment := &pb.Enrolment{Host: host}
	proto.Merge(enrolment, c.Hosts[host])
	enrolment.Fingerprint, enrolment.Token = fingerprint, token
	c.record(&pb.Record{Decision: &pb.Record_EnrolmentChanged{EnrolmentChanged: enrolment}})
	c.Part(host)
}
