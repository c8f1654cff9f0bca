// Package ping tells how a daemon is doing. It needs no leader, so the answer about one daemon never depends on a third.
package ping

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/host/relay"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// Service answers other daemons about this one, and asks them for this host's commands.
type Service struct {
	rpc.UnsafePingsServer
	identity *trust.Identity
	limiter  *grpcserver.Limiter
	examine  func(context.Context) *pb.PingResponse
	started  time.Time
}

// New is called as the daemon starts. examine fills in what only one kind of daemon knows.
func New(identity *trust.Identity, limiter *grpcserver.Limiter, examine func(context.Context) *pb.PingResponse) *Service {
	return &Service{identity: identity, limiter: limiter, examine: examine, started: time.Now()}
}

func (s *Service) Ping(ctx context.Context, request *pb.PingRequest) (*pb.PingResponse, error) {
	switch who, err := trust.Identify(ctx); {
	case err != nil:
		return nil, err
	case request.Address != "" && !who.Local():
		return nil, wire.Denied("a daemon asks others only for its own host's commands")
	case request.Address != "":
		return s.ask(ctx, request)
	}
	response := s.examine(ctx)
	response.Started, response.Uptime = timestamppb.New(s.started), durationpb.New(time.Since(s.started))
	response.Clients, response.State = uint32(s.limiter.Connections()), wire.Text(response.State)
	return response, nil
}

func (s *Service) ask(ctx context.Context, request *pb.PingRequest) (*pb.PingResponse, error) {
	role := trust.HostRole
	if request.Server {
		role = trust.ServerRole
	}
	conn, err := relay.DialServer(request.Address, s.identity.CallingRole(role))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout)
	defer cancel()
	response, err := rpc.NewPingsClient(conn).Ping(ctx, &pb.PingRequest{})
	switch deadline, _ := ctx.Deadline(); {
	case err == nil:
		return response, nil
	case time.Now().After(deadline):
		return nil, wire.NotFound("%s has not answered within %s", request.Address, wire.LinkTimeout)
	}
	// This is a refusal, since the command would take codes.Unavailable for the absence of this daemon.
	cause := status.Convert(err).Message()
	if _, inner, wrapped := strings.Cut(cause, `desc = "transport: `); wrapped {
		cause = strings.TrimSuffix(inner, `"`)
	}
	return nil, wire.NotFound("%s", cause)
}
