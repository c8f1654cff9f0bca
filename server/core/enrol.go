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
	if request.Server && request.Reusable {
		return invalid("a server's token cannot be reusable")
	}
	digest := sha256.Sum256(secret)
	c.record(&pb.Record{Decision: &pb.Record_TokenIssued{TokenIssued: &pb.Token{
		Digest: digest[:], Expires: timestamppb.New(c.now().Add(life)), Reusable: request.Reusable, Host: strings.ToLower(request.Host), Server: request.Server,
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

var errStaleToken = denied("the token is unknown, used or expired; `gridiron token` makes another")

// tokenFor finds the token that lets a host join, as a server or as a node.
func (c *Core) tokenFor(host string, secret []byte, server bool) (*pb.Token, error) {
	digest := sha256.Sum256(secret)
	switch token := c.Tokens[string(digest[:])]; {
	case (site.Key{Kind: pb.Kind_KIND_SUBMIT_HOST, Name: host}).CheckName() != nil || host == site.Global || host != strings.ToLower(host):
		return nil, invalid("%.300q cannot be the name of a host", host)
	case token == nil || token.Server != server || token.Expires.AsTime().Before(c.now()):
		return nil, errStaleToken
	case token.Host != "" && !resource.HostMatches(token.Host, host):
		return nil, denied("the token is for host %q, not %q", token.Host, host)
	default:
		return token, nil
	}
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
		if other != a.Host && resource.SameLabel(other, a.Host) && len(c.Hosts[other].GetFingerprint()) > 0 && resource.HostMatches(other, a.Host) {
			return denied("host %q could not be told from %q; join under that name, or revoke it first", a.Host, other)
		}
	}
	if !token.Reusable {
		c.record(&pb.Record{Decision: &pb.Record_TokenSpent{TokenSpent: token.Digest}})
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
