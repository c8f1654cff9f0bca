package server

import (
	"context"
	"crypto/rand"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/core"
)

func (s clusterService) IssueToken(ctx context.Context, request *pb.IssueTokenRequest) (*pb.IssueTokenResponse, error) {
	s.rotating.RLock()
	defer s.rotating.RUnlock()
	token := trust.Token{Addresses: s.addresses(), Authority: s.keyring.Present().Fingerprint(), Secret: make([]byte, trust.SecretSize), Server: request.Server}
	rand.Read(token.Secret)
	return change(ctx, s.api, request, func(c *core.Core, caller core.Caller) (*pb.IssueTokenResponse, error) {
		return &pb.IssueTokenResponse{Token: token.String()}, c.IssueToken(caller, request, token.Secret)
	})
}

func (s clusterService) Tokens(ctx context.Context, _ *pb.TokensRequest) (*pb.TokensResponse, error) {
	return ask(ctx, s.api, (*core.Core).ListTokens)
}

func (s clusterService) RevokeToken(ctx context.Context, request *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	return change(ctx, s.api, request, with((*core.Core).RevokeToken, request))
}
