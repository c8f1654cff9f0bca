package core

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
)

// IssueToken lets whoever knows the secret join. Only its digest is kept.
func (e *Enrolment) IssueToken(caller auth.Caller, request *pb.IssueTokenRequest, secret []byte) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	life := request.Lifetime.AsDuration()
	if life <= 0 {
		return wire.Invalid("a token's lifetime must be positive")
	}
	if request.Server && request.Reusable {
		return wire.Invalid("a server's token cannot be reusable")
	}
	digest := sha256.Sum256(secret)
	e.record(&pb.Record{Decision: &pb.Record_TokenIssued{TokenIssued: &pb.Token{
		Digest: digest[:], Expires: timestamppb.New(e.now().Add(life)), Reusable: request.Reusable, Host: strings.ToLower(request.Host), Server: request.Server,
		Issuer: caller.Address(),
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
	case token.Host != "" && !pattern.HostMatches(token.Host, host):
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
				Id: string(id), Expires: token.Expires, Reusable: token.Reusable, Server: token.Server, Host: token.Host, Issuer: token.Issuer, Joined: joined[id],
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
