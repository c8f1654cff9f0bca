package server

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/page"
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
	users   *userCalls
	servers *membership
	keyring *authority.Keyring
	// engine may be used only inside a decision.
	engine *engine.Engine
}

func (s serversService) Servers(ctx context.Context, _ *pb.ServersRequest) (*pb.ServersResponse, error) {
	return ask(ctx, s.users, func(*core.Core, auth.Caller) (*pb.ServersResponse, error) {
		servers := s.servers.status()
		if failure := s.engine.StoreError(); failure != nil && !s.engine.Replicated {
			servers[0].Trouble = failure.Error()
		}
		return &pb.ServersResponse{Servers: servers}, nil
	})
}

func (s serversService) Dismiss(ctx context.Context, request *pb.DismissRequest) (*pb.DismissResponse, error) {
	q := s.servers.quorum.Load()
	if _, err := ask(ctx, s.users, managersOnly); err != nil {
		return nil, err
	} else if q == nil {
		return nil, wire.Invalid("%s is the cluster's only server", s.servers.host)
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

// peersService answers other servers.
type peersService struct {
	rpc.UnsafePeersServer
	leadership *leadership
	servers    *membership
	keys       *keys
	dialect    *dialectFile
	pages      *page.Pages
}

func identifyServer(ctx context.Context) (host string, err error) {
	who, err := trust.Identify(ctx)
	if err == nil && !who.Server {
		err = wire.Denied("host %s is not a server", who.Host)
	}
	return who.Host, err
}

// Enlist lets a new server join: it redeems the token for the authority's file.
func (s peersService) Enlist(ctx context.Context, request *pb.EnlistRequest) (*pb.EnlistResponse, error) {
	s.keys.rotating.RLock()
	defer s.keys.rotating.RUnlock()
	q := s.servers.quorum.Load()
	// Up may sleep after an election, so it is called here and not in the loop.
	up := q != nil && q.Up(request.Host)
	if _, err := decide(ctx, s.leadership, engine.Changes, func(c *core.Core) (struct{}, error) { return struct{}{}, c.Enrolment.JoinServer(request, up) }); err != nil {
		s.servers.Log.Warn("refused a server", "host", request.Host, "error", err)
		return nil, err
	}
	// An earlier server of that name must be removed first. The new one has an empty disk, and would break the earlier one's promises to Raft.
	if q != nil {
		if err := q.Remove(ctx, request.Host); err != nil {
			return nil, err
		}
	}
	authority, err := s.keys.Present().File()
	return &pb.EnlistResponse{Authority: authority}, err
}

var errBootstrapping = status.Error(codes.Unavailable, "the first server is getting ready for others")

func (s peersService) CheckIn(ctx context.Context, request *pb.CheckInRequest) (*pb.CheckInResponse, error) {
	host, err := identifyServer(ctx)
	q, response := s.servers.quorum.Load(), &pb.CheckInResponse{}
	switch {
	case err != nil:
		return nil, err
	case request.Protocol != wire.Protocol:
		return nil, wire.ProtocolMismatch("server "+host, request.Protocol)
	case q == nil && !request.Newcomer:
		return nil, wire.Denied("server %s has gone on alone; move this server's files away and join it again", s.servers.host)
	case q == nil:
		select {
		case s.servers.joinRequested <- struct{}{}:
		default:
		}
		return nil, errBootstrapping
	}
	if t, _ := s.leadership.current(); t == nil {
		return nil, engine.ErrNotLeader
	}
	// An earlier leader may have finished a rotation without this server's hearing of it.
	if err := s.keys.adopt(request.Authority); err != nil {
		return nil, err
	}
	response.Authority = s.keys.Present().Fingerprint()
	response.Dialect, _ = s.dialect.dialect.Load().(string)
	response.Votes, err = q.CheckIn(ctx, host, request)
	return response, err
}

func (s peersService) Copy(request *pb.CopyRequest, stream rpc.Peers_CopyServer) error {
	if _, err := identifyServer(stream.Context()); err != nil {
		return err
	}
	return s.servers.Storage.Copy(request.Sequence, stream.Send)
}

func (s peersService) Tunnel(stream rpc.Peers_TunnelServer) error {
	if _, err := identifyServer(stream.Context()); err != nil {
		return err
	} else if q := s.servers.quorum.Load(); q != nil {
		return q.Serve(stream)
	}
	return status.Errorf(codes.Unavailable, "server %s is alone", s.servers.host)
}

func (s peersService) Prepare(ctx context.Context, request *pb.PrepareRequest) (*pb.PrepareResponse, error) {
	if _, err := identifyServer(ctx); err != nil {
		return nil, err
	}
	return &pb.PrepareResponse{}, s.keys.Prepare(request.Authority)
}

func (s peersService) Page(ctx context.Context, request *pb.PageRequest) (*pb.PageResponse, error) {
	host, err := identifyServer(ctx)
	if err != nil {
		return nil, err
	}
	return s.pages.Render(ctx, request, trust.Caller{User: request.User, Host: host, Server: true})
}
