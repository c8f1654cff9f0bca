package core

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
)

// Enrolment says which hosts and servers belong to the cluster: it issues tokens, redeems them, and revokes keys.
type Enrolment struct {
	*Journal
	hosts   *Hosts
	servers *Servers
}

// Applicant is a host that wants to join.
type Applicant struct {
	Host                string
	Secret, Fingerprint []byte
	// OnHead is set if it calls from the server's own machine.
	OnHead bool
}

// Join enrols a host, which makes it a submit host.
func (e *Enrolment) Join(a Applicant) error {
	earlier, digest := e.State.Hosts[a.Host], sha256.Sum256(a.Secret)
	if bytes.Equal(earlier.GetFingerprint(), a.Fingerprint) && bytes.Equal(earlier.GetToken(), digest[:]) {
		return nil // the first answer was lost
	}
	token, err := e.tokenFor(a.Host, a.Secret, false)
	if err != nil {
		return err
	}
	if privileged := e.config().AdminHosts[a.Host] || a.Host == e.State.Head.Name; token.Host == "" && (e.State.Connected(a.Host) || privileged && (!a.OnHead || a.Host != e.State.Head.Name)) {
		return wire.Denied("host %q is connected or is an admin host, so it needs a token from `gridiron token --host %s`", a.Host, a.Host)
	}
	for other := range e.State.Hosts {
		if other != a.Host && pattern.SameLabel(other, a.Host) && len(e.State.Hosts[other].GetFingerprint()) > 0 && pattern.HostMatches(other, a.Host) {
			return wire.Denied("host %q could not be told from %q; join under that name, or revoke it first", a.Host, other)
		}
	}
	if !token.Reusable {
		e.dropToken(token)
	}
	listed := e.config().SubmitHosts[a.Host]
	if earlier == nil && !listed {
		e.configure([]*pb.Change{{New: &pb.Object{Kind: pb.Kind_KIND_SUBMIT_HOST, Name: a.Host}}})
	}
	// A host that the administrator has described, or that has joined for good before, is not the token's to remove.
	if earlier == nil && token.Ephemeral && e.config().Hosts[a.Host] == nil && !listed || earlier.GetEphemeral() {
		enrolment := &pb.Enrolment{Host: a.Host}
		proto.Merge(enrolment, earlier)
		enrolment.Ephemeral, e.hosts.silence.heard[a.Host] = token.Ephemeral, e.now()
		e.setEnrolment(enrolment)
	}
	e.setKey(a.Host, a.Fingerprint, token.Digest)
	e.audit("enrol host %s", quoted(a.Host))
	return nil
}

// Revoke shuts a host's daemon out. Its runs are lost, since it can never report on them.
func (e *Enrolment) Revoke(caller auth.Caller, host string) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	if e.State.Hosts[host] == nil {
		return wire.NotFound("no host has joined as %q", host)
	}
	e.setKey(host, nil, nil)
	e.hosts.silence.reviewHost(host)
	return nil
}

func (e *Enrolment) setKey(host string, fingerprint, token []byte) {
	enrolment := &pb.Enrolment{Host: host}
	proto.Merge(enrolment, e.State.Hosts[host])
	enrolment.Fingerprint, enrolment.Token = fingerprint, token
	e.setEnrolment(enrolment)
	e.hosts.Disconnected(host)
}

// JoinServer redeems a token for a server. The token stays, so that the same request may come again.
// Up says that another server of that name is running.
func (e *Enrolment) JoinServer(request *pb.EnlistRequest, up bool) error {
	token, err := e.tokenFor(request.Host, request.Secret, true)
	switch {
	case err != nil:
		return err
	case request.Protocol != wire.Protocol:
		return wire.ProtocolMismatch("new server", request.Protocol)
	case len(request.RequestId) == 0:
		return wire.Invalid("a request needs an id")
	case up || request.Host == e.State.Head.Name:
		return wire.Denied("a server named %q is running", request.Host)
	case bytes.Equal(token.RequestId, request.RequestId):
		return nil
	case token.RequestId != nil:
		return errStaleToken
	}
	token = proto.CloneOf(token)
	token.RequestId, token.Host = request.RequestId, request.Host
	e.record(&pb.Record{Decision: &pb.Record_TokenIssued{TokenIssued: token}})
	e.servers.setClusterName(e.State.ClusterName())
	e.audit("enlist server %s", quoted(request.Host))
	e.servers.listAsHead(request.Host)
	return nil
}

// HostsWithout lists the enrolled hosts that have not said that they trust an authority, and those of them that have no link.
func (e *Enrolment) HostsWithout(authority []byte) (lagging, absent []string) {
	for _, host := range slices.Sorted(maps.Keys(e.State.Hosts)) {
		if enrolment := e.State.Hosts[host]; len(enrolment.Fingerprint) == 0 || bytes.Equal(enrolment.Authority, authority) {
			continue
		}
		lagging = append(lagging, host)
		if !e.State.Connected(host) {
			absent = append(absent, host)
		}
	}
	return lagging, absent
}

// IssueToken lets whoever knows the secret join. Only its digest is kept.
func (e *Enrolment) IssueToken(caller auth.Caller, request *pb.IssueTokenRequest, secret []byte) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	life := request.Lifetime.AsDuration()
	if life <= 0 {
		return wire.Invalid("a token's lifetime must be positive")
	}
	if request.Server && (request.Reusable || request.Ephemeral) {
		return wire.Invalid("a server's token cannot be reusable or ephemeral")
	}
	digest := sha256.Sum256(secret)
	e.record(&pb.Record{Decision: &pb.Record_TokenIssued{TokenIssued: &pb.Token{
		Digest: digest[:], Expires: timestamppb.New(e.now().Add(life)), Reusable: request.Reusable, Host: strings.ToLower(request.Host), Server: request.Server,
		Issuer: caller.Address(), Ephemeral: request.Ephemeral,
	}}})
	return nil
}

var errStaleToken = wire.Denied("the token is unknown, used or expired, or has been revoked; `gridiron token` makes another")

// tokenFor finds the token that lets a host join, as a server or as a node.
func (e *Enrolment) tokenFor(host string, secret []byte, server bool) (*pb.Token, error) {
	digest := sha256.Sum256(secret)
	switch token := e.State.Tokens[string(digest[:])]; {
	case (config.Key{Kind: pb.Kind_KIND_SUBMIT_HOST, Name: host}).CheckName() != nil || host == config.Global || host != strings.ToLower(host):
		return nil, wire.Invalid("%.300q cannot be the name of a host", host)
	case token == nil || token.Server != server || e.expired(token):
		return nil, errStaleToken
	case token.Host != "" && !pattern.HostMatches(token.Host, host) && e.config().Unalias(token.Host) != host:
		return nil, wire.Denied("the token is for host %q, not %q", token.Host, host)
	default:
		return token, nil
	}
}

func (e *Enrolment) expired(token *pb.Token) bool { return token.Expires.AsTime().Before(e.now()) }

func (e *Enrolment) dropToken(token *pb.Token) {
	e.record(&pb.Record{Decision: &pb.Record_TokenSpent{TokenSpent: token.Digest}})
}

// joinedByToken gives, for each token's id, the hosts whose present key it let in.
func (e *Enrolment) joinedByToken() map[trust.TokenID][]string {
	joined := map[trust.TokenID][]string{}
	for _, host := range slices.Sorted(maps.Keys(e.State.Hosts)) {
		if digest := e.State.Hosts[host].Token; len(digest) > 0 {
			id := trust.IDOfDigest(digest)
			joined[id] = append(joined[id], host)
		}
	}
	return joined
}

// ListTokens gives the tokens that still admit somebody, the first to expire first.
func (e *Enrolment) ListTokens(caller auth.Caller) (*pb.TokensResponse, error) {
	if err := caller.Manages(); err != nil {
		return nil, err
	}
	response, joined := &pb.TokensResponse{}, e.joinedByToken()
	for _, token := range e.State.Tokens {
		if id := trust.IDOfDigest(token.Digest); !e.expired(token) && token.RequestId == nil {
			response.Tokens = append(response.Tokens, &pb.TokenStatus{
				Id: string(id), Expires: token.Expires, Reusable: token.Reusable, Server: token.Server, Host: token.Host, Issuer: token.Issuer, Joined: joined[id], Ephemeral: token.Ephemeral,
			})
		}
	}
	slices.SortFunc(response.Tokens, func(a, b *pb.TokenStatus) int {
		return cmp.Or(a.Expires.AsTime().Compare(b.Expires.AsTime()), cmp.Compare(a.Id, b.Id))
	})
	return response, nil
}

// RevokeToken withdraws a token. The hosts that have joined with it stay, and it names them, even if the token is used up already.
func (e *Enrolment) RevokeToken(caller auth.Caller, request *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	if err := caller.Manages(); err != nil {
		return nil, err
	}
	id := trust.TokenID(request.Id)
	response := &pb.RevokeTokenResponse{Joined: e.joinedByToken()[id]}
	for _, token := range e.State.Tokens {
		if trust.IDOfDigest(token.Digest) != id {
			continue
		}
		if token.RequestId != nil {
			response.Joined = []string{token.Host}
		}
		e.dropToken(token)
		return response, nil
	}
	if response.Joined == nil {
		return nil, wire.NotFound("there is no token %.100q; it may have expired, or have been revoked", request.Id)
	}
	return response, nil
}

// RevokeAllTokens is for a rotation of the authority's key.
func (e *Enrolment) RevokeAllTokens(caller auth.Caller) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	for _, digest := range slices.Sorted(maps.Keys(e.State.Tokens)) {
		e.dropToken(e.State.Tokens[digest])
	}
	return nil
}
