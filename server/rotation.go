package server

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/core"
)

// These calls replace the authority's key, as authority.proto describes.

func (s clusterService) Authority(ctx context.Context, _ *pb.AuthorityRequest) (*pb.AuthorityResponse, error) {
	return ask(ctx, s.api, func(c *core.Core, caller core.Caller) (*pb.AuthorityResponse, error) {
		present := s.keyring.Present()
		response := &pb.AuthorityResponse{Fingerprint: present.Fingerprint(), Since: timestamppb.New(present.Since())}
		if len(present.Authorities) == 1 {
			return response, caller.Manages()
		}
		response.LaggingHosts, response.AbsentHosts = c.HostsWithout(present.Fingerprint())
		if q := s.quorum.Load(); q != nil {
			response.LaggingServers = q.ServersWithout(present.Fingerprint())
		}
		return response, caller.Manages()
	})
}

func (s clusterService) Rotate(ctx context.Context, request *pb.RotateRequest) (*pb.RotateResponse, error) {
	if _, err := ask(ctx, s.api, func(c *core.Core, caller core.Caller) (struct{}, error) { return struct{}{}, c.MayRotate(caller) }); err != nil {
		return nil, err
	}
	s.rotating.Lock()
	defer s.rotating.Unlock()
	if !bytes.Equal(request.From, s.keyring.Present().Fingerprint()) {
		return &pb.RotateResponse{}, nil
	}
	next, err := s.keyring.Propose()
	if err != nil {
		return nil, err
	}
	file, err := next.File()
	if err != nil {
		return nil, err
	}
	if err := s.prepareServers(ctx, file); err != nil {
		return nil, err
	}
	// Whoever had the old key may have issued tokens.
	if _, err := change(ctx, s.api, request, func(c *core.Core, caller core.Caller) (struct{}, error) { return struct{}{}, c.RevokeAllTokens(caller) }); err != nil {
		return nil, err
	}
	return &pb.RotateResponse{}, s.adoptAuthority(next.Fingerprint())
}

// prepareServers begins with this one, so that no other has a key which its next proposal would not follow.
func (a *api) prepareServers(ctx context.Context, file []byte) error {
	if err := a.keyring.Prepare(file); err != nil {
		return wire.Refuse(pb.Problem_KIND_STORAGE, "the new key cannot be stored, so the old one stays: %v", err)
	}
	q := a.quorum.Load()
	if q == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout+time.Second)
	defer cancel()
	for _, server := range q.Servers() {
		if server.Host == a.Host {
			continue
		}
		if err := a.callHost(server, func(conn *grpc.ClientConn) error {
			_, err := rpc.NewPeersClient(conn).Prepare(ctx, &pb.PrepareRequest{Authority: file})
			return err
		}); err != nil {
			return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "server %s has not taken the new key, so the old one stays; every server must be up and of this release, or be removed first: %s",
				server.Host, status.Convert(err).Message())
		}
	}
	return nil
}

func (s peersService) Prepare(ctx context.Context, request *pb.PrepareRequest) (*pb.PrepareResponse, error) {
	if _, err := identifyServer(ctx); err != nil {
		return nil, err
	}
	return &pb.PrepareResponse{}, s.keyring.Prepare(request.Authority)
}

func (a *api) adoptAuthority(fingerprint []byte) error {
	adopted, err := a.keyring.Adopt(fingerprint)
	if adopted {
		a.Log.Info("the authority's key has been replaced")
		noteRotations(a.vault, a.keyring.Present(), a.Log)
	}
	return err
}
