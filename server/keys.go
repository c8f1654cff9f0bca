package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/statedir"
	"gridiron/server/storage"
)

// keys holds the authority's key, for the services that hand it out or replace it.
type keys struct {
	*authority.Keyring
	disk *storage.Storage
	log  *slog.Logger
	// rotating keeps tokens from being issued, and servers from joining, while the key is replaced.
	rotating sync.RWMutex
}

// adopt makes the prepared key the present one, if it has this fingerprint.
func (k *keys) adopt(fingerprint []byte) error {
	adopted, err := k.Adopt(fingerprint)
	if adopted {
		k.log.Info("the authority's key has been replaced")
		statedir.NoteRotations(k.disk, k.Present(), k.log)
	}
	return err
}

// keyService issues tokens, and replaces the authority's key as authority.proto describes.
type keyService struct {
	users   *userCalls
	keys    *keys
	servers *membership
	hosts   hostCaller
}

func (s keyService) IssueToken(ctx context.Context, request *pb.IssueTokenRequest) (*pb.IssueTokenResponse, error) {
	s.keys.rotating.RLock()
	defer s.keys.rotating.RUnlock()
	token := trust.Token{Addresses: []string{s.servers.Address}, Authority: s.keys.Present().Fingerprint(), Secret: make([]byte, trust.SecretSize), Server: request.Server}
	for _, other := range s.servers.others() {
		token.Addresses = append(token.Addresses, other.Address)
	}
	rand.Read(token.Secret)
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.IssueTokenResponse, error) {
		return &pb.IssueTokenResponse{Token: token.String()}, c.Enrolment.IssueToken(caller, request, token.Secret)
	})
}

func (s keyService) Authority(ctx context.Context, _ *pb.AuthorityRequest) (*pb.AuthorityResponse, error) {
	return ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (*pb.AuthorityResponse, error) {
		present := s.keys.Present()
		response := &pb.AuthorityResponse{Fingerprint: present.Fingerprint(), Since: timestamppb.New(present.Since())}
		if len(present.Authorities) == 1 {
			return response, caller.Manages()
		}
		response.LaggingHosts, response.AbsentHosts = c.Enrolment.HostsWithout(present.Fingerprint())
		if q := s.servers.quorum.Load(); q != nil {
			response.LaggingServers = q.ServersWithout(present.Fingerprint())
		}
		return response, caller.Manages()
	})
}

func (s keyService) Rotate(ctx context.Context, request *pb.RotateRequest) (*pb.RotateResponse, error) {
	if _, err := ask(ctx, s.users, managersOnly); err != nil {
		return nil, err
	}
	s.keys.rotating.Lock()
	defer s.keys.rotating.Unlock()
	if !bytes.Equal(request.From, s.keys.Present().Fingerprint()) {
		return &pb.RotateResponse{}, nil
	}
	next, err := s.keys.Propose()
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
	if _, err := change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (struct{}, error) {
		return struct{}{}, c.Enrolment.RevokeAllTokens(caller)
	}); err != nil {
		return nil, err
	}
	return &pb.RotateResponse{}, s.keys.adopt(next.Fingerprint())
}

// prepareServers begins with this server, so that no other server has a key which this server's next proposal would not follow.
func (s keyService) prepareServers(ctx context.Context, file []byte) error {
	if err := s.keys.Prepare(file); err != nil {
		return wire.Refuse(pb.Problem_KIND_STORAGE, "the new key cannot be stored, so the old one stays: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout+time.Second)
	defer cancel()
	for _, server := range s.servers.others() {
		if err := s.hosts.call(server, func(conn *grpc.ClientConn) error {
			_, err := rpc.NewPeersClient(conn).Prepare(ctx, &pb.PrepareRequest{Authority: file})
			return err
		}); err != nil {
			return wire.NotFound("server %s has not taken the new key, so the old one stays; every server must be up and of this release, or be removed first: %s",
				server.Host, status.Convert(err).Message())
		}
	}
	return nil
}
