package server

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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
	leadership *leadership
	servers    *membership
	keys       *keys
	dialect    *dialectFile
}

func identifyServer(ctx context.Context) (host string, err error) {
	who, err := trust.Identify(ctx)
	if err == nil && !who.Server {
		err = wire.Refuse(pb.Problem_KIND_DENIED, "denied: host %s is not a server", who.Host)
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
	if err := s.leadership.decide(ctx, engine.Changes, func(c *core.Core) error { return c.Enrolment.JoinServer(request, up) }); err != nil {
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
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: server %s has gone on alone; move this server's files away and join it again", s.servers.host)
	case q == nil:
		select {
		case s.servers.joinRequested <- struct{}{}:
		default:
		}
		return nil, errBootstrapping
	}
	if s.leadership.following() {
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
