package server

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/quorum"
)

// membership is this server's place among the cluster's servers.
type membership struct {
	quorum.Config
	host string
	// quorum is nil while the server is alone.
	quorum atomic.Pointer[quorum.Quorum]
	// joinRequested tells a lone server that another wants to join it.
	joinRequested chan struct{}
}

// open starts to take part in Raft, unless member is nil.
func (m *membership) open(ctx context.Context, member *quorum.Member) error {
	if member == nil {
		return nil
	}
	q, err := quorum.Open(ctx, member, m.Config)
	m.quorum.Store(q)
	return err
}

// untilJoined returns a context that ends when another server asks to join, but no sooner than after a delay.
func (m *membership) untilJoined(ctx context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(delay, func() {
		select {
		case <-m.joinRequested:
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() { timer.Stop(); cancel() }
}

// bootstrap makes a lone server a quorum of one. If its disk does not allow that, the server stays alone.
func (m *membership) bootstrap(ctx context.Context) error {
	if err := quorum.Bootstrap(m.Storage, m.host, m.Address); err != nil {
		m.Log.Error("cannot take in another server", "error", err)
	}
	member, err := quorum.Find(m.Storage.Dir)
	if err != nil {
		return err
	}
	return m.open(ctx, member)
}

// others lists the other servers.
func (m *membership) others() []*pb.Contact {
	if q := m.quorum.Load(); q != nil {
		return slices.DeleteFunc(q.Servers(), func(server *pb.Contact) bool { return server.Host == m.host })
	}
	return nil
}

// status describes all servers. Only the leader knows of the others.
func (m *membership) status() []*pb.ServerStatus {
	if q := m.quorum.Load(); q != nil {
		return q.Status()
	}
	return []*pb.ServerStatus{{Host: m.host, Address: m.Address, Role: pb.ServerStatus_ROLE_LEADER, Release: wire.Version, Up: true}}
}

// serversService takes the commands about the servers themselves.
type serversService struct {
	users   *dispatcher
	servers *membership
	keyring *authority.Keyring
}

func (s serversService) Servers(ctx context.Context, _ *pb.ServersRequest) (*pb.ServersResponse, error) {
	servers, err := ask(ctx, s.users, func(*core.Core, auth.Caller) ([]*pb.ServerStatus, error) { return s.servers.status(), nil })
	if err == nil && s.servers.quorum.Load() == nil {
		err = s.users.peek(ctx, func(e *engine.Engine) {
			if failure := e.StoreError(); failure != nil {
				servers[0].Trouble = failure.Error()
			}
		})
	}
	return &pb.ServersResponse{Servers: servers}, err
}

func (s serversService) Dismiss(ctx context.Context, request *pb.DismissRequest) (*pb.DismissResponse, error) {
	q := s.servers.quorum.Load()
	if _, err := ask(ctx, s.users, managersOnly); err != nil {
		return nil, err
	} else if q == nil {
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "%s is the cluster's only server", s.servers.host)
	}
	if err := q.MayRemove(request.Host); err != nil {
		return nil, err
	}
	if request.Host != s.servers.host {
		if _, err := change(ctx, s.users, request, managersOnly); err != nil {
			return nil, err
		}
	}
	return &pb.DismissResponse{}, q.Remove(ctx, request.Host)
}

func (s serversService) Backup(request *pb.BackupRequest, stream rpc.Cluster_BackupServer) error {
	name, err := change(stream.Context(), s.users, request, managersOnly)
	if err != nil {
		return err
	}
	authority, err := s.keyring.Present().File()
	if err != nil {
		return err
	}
	if err := stream.Send(&pb.CopyPart{Header: &pb.CopyHeader{Name: name, Taken: timestamppb.Now(), Authority: authority}}); err != nil {
		return err
	}
	return s.servers.Storage.Copy(0, stream.Send)
}
