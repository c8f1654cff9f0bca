package server

import (
	"context"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/query"
)

// clusterService answers commands, from this host's socket or through another host's daemon.
type clusterService struct {
	rpc.UnsafeClusterServer
	submitService
	commandService
	importService
	statusService
	historyService
	runService
	keyService
	serversService
}

// commandService takes the commands that the core answers by itself.
type commandService struct{ users *userCalls }

func (s commandService) Control(ctx context.Context, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.ControlResponse, error) {
		return c.Control.Jobs(caller, request)
	})
}

func (s commandService) GetConfig(ctx context.Context, request *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	return ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (*pb.GetConfigResponse, error) {
		return query.Config(c.State, caller, request), nil
	})
}

func (s commandService) Configure(ctx context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.ConfigureResponse, error) {
		return c.Configuration.Change(caller, request)
	})
}

func (s commandService) ControlQueues(ctx context.Context, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.ControlQueuesResponse, error) {
		return c.Control.Queues(caller, request)
	})
}

func (s commandService) Drain(ctx context.Context, request *pb.DrainRequest) (*pb.DrainResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.DrainResponse, error) {
		return c.Maintenance.Drain(caller, request)
	})
}

func (s commandService) Reserve(ctx context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.ReserveResponse, error) {
		return c.Reservations.Reserve(caller, request)
	})
}

func (s commandService) CancelReservations(ctx context.Context, request *pb.CancelReservationsRequest) (*pb.CancelReservationsResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.CancelReservationsResponse, error) {
		return c.Reservations.Cancel(caller, request)
	})
}

func (s commandService) Revoke(ctx context.Context, request *pb.RevokeRequest) (*pb.RevokeResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.RevokeResponse, error) {
		return &pb.RevokeResponse{}, c.Enrolment.Revoke(caller, request.Host)
	})
}

func (s commandService) Tokens(ctx context.Context, _ *pb.TokensRequest) (*pb.TokensResponse, error) {
	return ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (*pb.TokensResponse, error) {
		return c.Enrolment.ListTokens(caller)
	})
}

func (s commandService) RevokeToken(ctx context.Context, request *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.RevokeTokenResponse, error) {
		return c.Enrolment.RevokeToken(caller, request)
	})
}
