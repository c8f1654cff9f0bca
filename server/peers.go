package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// peersService answers other servers.
type peersService struct {
	rpc.UnsafePeersServer
	*api
}

func identifyServer(ctx context.Context) (host string, err error) {
	who, err := trust.Identify(ctx)
	if err == nil && !who.Server {
		err = wire.Refuse(pb.Problem_KIND_DENIED, "denied: host %s is not a server", who.Host)
	}
	return who.Host, err
}

func (s peersService) Enlist(ctx context.Context, request *pb.EnlistRequest) (*pb.EnlistResponse, error) {
	s.rotating.RLock()
	defer s.rotating.RUnlock()
	q := s.quorum.Load()
	// Up can wait after an election, and the engine must not wait with it.
	up := q != nil && q.Up(request.Host)
	if err := s.do(ctx, engine.Changes, func(c *core.Core) error { return c.Enlist(request, up) }); err != nil {
		s.Log.Warn("refused a server", "host", request.Host, "error", err)
		return nil, err
	}
	// One that it replaces must go first. With the same name and an empty disk, it would break its word to the others.
	if q != nil {
		if err := q.Dismiss(ctx, request.Host); err != nil {
			return nil, err
		}
	}
	authority, err := s.keyring.Present().File()
	return &pb.EnlistResponse{Authority: authority}, err
}

var errRegrouping = status.Error(codes.Unavailable, "the first server is getting ready for others")

func (s peersService) CheckIn(ctx context.Context, request *pb.CheckInRequest) (*pb.CheckInResponse, error) {
	host, err := identifyServer(ctx)
	q, response := s.quorum.Load(), &pb.CheckInResponse{}
	switch {
	case err != nil:
		return nil, err
	case request.Protocol != wire.Protocol:
		return nil, wire.ProtocolMismatch("server "+host, request.Protocol)
	case q == nil && !request.Newcomer:
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: server %s has gone on alone; move this server's files away and join it again", s.Host)
	case q == nil:
		select {
		case s.company <- struct{}{}:
		default:
		}
		return nil, errRegrouping
	}
	if r, _ := s.throne.look(); r == nil {
		return nil, engine.ErrNotLeader
	}
	// An earlier leader may have finished a rotation without this server's hearing of it.
	if err := s.adoptAuthority(request.Authority); err != nil {
		return nil, err
	}
	response.Authority = s.keyring.Present().Fingerprint()
	response.Dialect, _ = s.dialect.Load().(string)
	response.Votes, err = q.CheckIn(ctx, host, request)
	return response, err
}

func (s peersService) Copy(request *pb.CopyRequest, stream rpc.Peers_CopyServer) error {
	if _, err := identifyServer(stream.Context()); err != nil {
		return err
	}
	return s.vault.Copy(request.Sequence, stream.Send)
}

func (s peersService) Tunnel(stream rpc.Peers_TunnelServer) error {
	if _, err := identifyServer(stream.Context()); err != nil {
		return err
	} else if q := s.quorum.Load(); q != nil {
		return q.Serve(stream)
	}
	return status.Errorf(codes.Unavailable, "server %s is alone", s.Host)
}

// addresses lists all servers, this one first.
func (a *api) addresses() []string {
	addresses := []string{a.Advertise}
	if q := a.quorum.Load(); q != nil {
		for _, server := range q.Servers() {
			if server.Host != a.Host {
				addresses = append(addresses, server.Address)
			}
		}
	}
	return addresses
}

// leader gives the connection to another server that leads, unless this one does.
func (a *api) leader() (conn *grpc.ClientConn, follows bool, err error) {
	q := a.quorum.Load()
	if r, _ := a.throne.look(); q == nil || r != nil {
		return nil, false, nil
	}
	conn, err = q.Leader()
	return conn, true, err
}

// forwarding passes the commands of a follower's host on to the leader.
func (a *api) forwarding() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			switch leader, follows, err := a.leader(); {
			case !follows || !relay.IsCommand(info.FullMethod):
				return handle(ctx, request)
			case err != nil:
				return nil, err
			default:
				return relay.ForwardUnary(ctx, info.FullMethod, request, leader)
			}
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			switch leader, follows, err := a.leader(); {
			case !follows || !relay.IsCommand(info.FullMethod):
				return handle(service, stream)
			case err != nil:
				return err
			default:
				return relay.Forward(stream, leader)
			}
		}),
	}
}

// submitExpress does what the interceptors do for a call by gRPC.
func (a *api) submitExpress(ctx context.Context, request *pb.SubmitRequest) (response proto.Message, err error) {
	leader, follows, err := a.leader()
	if err != nil {
		return nil, err
	} else if follows {
		return relay.ForwardUnary(ctx, rpc.Cluster_Submit_FullMethodName, request, leader)
	}
	began := time.Now()
	response, err = clusterService{api: a}.Submit(ctx, request)
	a.events.Answered(rpc.Cluster_Submit_FullMethodName, began, err)
	return response, err
}
