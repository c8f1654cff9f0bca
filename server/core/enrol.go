package core

import (
	"bytes"
	"crypto/sha256"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/resource"
	"gridiron/policy/site"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// IssueToken lets whoever knows the secret join. Only its digest is kept.
func (c *Core) IssueToken(caller Caller, request *pb.IssueTokenRequest, secret []byte) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	life := request.Lifetime.AsDuration()
	if life <= 0 {
		return invalid("a token's lifetime must be positive")
	}
	digest := sha256.Sum256(secret)
	c.record(&pb.Record{Decision: &pb.Record_TokenIssued{TokenIssued: &pb.Token{
		Digest: digest[:], Expires: timestamppb.New(c.now().Add(life)), Reusable: request.Reusable, Host: strings.ToLower(request.Host),
	}}})
	return nil
}

// Applicant is a host that wants to join.
type Applicant struct {
	Host                string
	Secret, Fingerprint []byte
	// OnHead is set if it calls from the server's own machine.
	OnHead bool
}

// Join enrols a host, which makes it a submit host.
func (c *Core) Join(a Applicant) error {
	if err := (site.Key{Kind: pb.Kind_KIND_SUBMIT_HOST, Name: a.Host}).CheckName(); err != nil || a.Host == site.Global || a.Host != strings.ToLower(a.Host) {
		return invalid("%q cannot be the name of a host", a.Host)
	}
	earlier := c.Hosts[a.Host]
	if bytes.Equal(earlier.GetFingerprint(), a.Fingerprint) {
		return nil // the first answer was lost
	}
	digest := sha256.Sum256(a.Secret)
	token := c.Tokens[string(digest[:])]
	switch privileged := c.Site().AdminHosts[a.Host] || a.Host == c.head.Name; {
	case token == nil || token.Expires.AsTime().Before(c.now()):
		return denied("the token is unknown, used or expired; `gridiron token` makes another")
	case token.Host != "" && !resource.HostMatches(token.Host, a.Host):
		return denied("the token is for host %q, not %q", token.Host, a.Host)
	case token.Host == "" && (c.connected(a.Host) || privileged && (!a.OnHead || a.Host != c.head.Name)):
		return denied("host %q is connected or is an admin host, so it needs a token from `gridiron token --host %s`", a.Host, a.Host)
	}

	for other := range c.Hosts {
		if other != a.Host && resource.SameLabel(other, a.Host) && len(c.Hosts[other].GetFingerprint()) > 0 && resource.HostMatches(other, a.Host) {
			return denied("host %q could not be told from %q; join under that name, or revoke it first", a.Host, other)
		}
	}
	if !token.Reusable {
		c.record(&pb.Record{Decision: &pb.Record_TokenSpent{TokenSpent: digest[:]}})
	}
	if earlier == nil && !c.Site().SubmitHosts[a.Host] {
		c.configured([]*pb.Change{{New: &pb.Object{Kind: pb.Kind_KIND_SUBMIT_HOST, Name: a.Host}}})
	}
	c.setFingerprint(a.Host, a.Fingerprint)
	return nil
}

// Revoke shuts a host's daemon out. Its runs are lost, like those of any host that is not heard from.
func (c *Core) Revoke(caller Caller, host string) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	if c.Hosts[host] == nil {
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "no host has joined as %q", host)
	}
	c.setFingerprint(host, nil)
	return nil
}

func (c *Core) setFingerprint(host string, fingerprint []byte) {
	enrolment := &pb.Enrolment{Host: host}
	proto.Merge(enrolment, c.Hosts[host])
	enrolment.Fingerprint = fingerprint
	c.record(&pb.Record{Decision: &pb.Record_EnrolmentChanged{EnrolmentChanged: enrolment}})
	c.Part(host)
}
