package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/metrics"
	"gridiron/server/query"
)

// localService is what a server does for its own host, as an exec daemon does for a node. It passes the host's
// commands on to the leader, carries the sessions of interactive jobs, and asks who may move files.
type localService struct {
	rpc.UnsafeRemoteServer
	daemon  context.Context
	users   *userCalls
	servers *membership
	submit  submitService
	events  *metrics.Events
}

// forwarding passes the commands of a follower's host on to the leader.
func (s localService) forwarding() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			switch leader, err := s.users.leader(); {
			case leader == nil && err == nil || !relay.IsCommand(info.FullMethod):
				return handle(ctx, request)
			case err != nil:
				return nil, err
			default:
				return relay.ForwardUnary(ctx, info.FullMethod, request, leader)
			}
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			switch leader, err := s.users.leader(); {
			case leader == nil && err == nil || !relay.IsCommand(info.FullMethod):
				return handle(service, stream)
			case err != nil:
				return err
			default:
				return relay.Forward(stream, leader)
			}
		}),
	}
}

// fastSubmit takes a submit that has come without gRPC, and does for it what the interceptors do for a call.
func (s localService) fastSubmit(ctx context.Context, request *pb.SubmitRequest) (response proto.Message, err error) {
	if leader, err := s.users.leader(); err != nil {
		return nil, err
	} else if leader != nil {
		return relay.ForwardUnary(ctx, rpc.Cluster_Submit_FullMethodName, request, leader)
	}
	began := time.Now()
	response, err = s.submit.Submit(ctx, request)
	s.events.Answered(rpc.Cluster_Submit_FullMethodName, began, err)
	return response, err
}

func (s localService) Attach(stream rpc.Remote_AttachServer) error {
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	target := opening.Target
	if target.GetLaunch() != nil {
		return wire.NotFound("job %d does not run on host %s", target.Job, s.servers.host)
	}
	who, err := trust.IdentifyUser(stream.Context())
	if err != nil {
		return err
	}
	contact, err := s.locate(stream.Context(), target.GetJob())
	if err != nil {
		return err
	}
	return relay.Attach(s.daemon, stream, relay.Route{Identity: s.servers.Identity, To: contact, User: who.User, Target: target})
}

func (s localService) locate(ctx context.Context, job uint64) (*pb.Contact, error) {
	if leader, err := s.users.leader(); err != nil {
		return nil, err
	} else if leader != nil {
		contact, err := rpc.NewNodesClient(leader).Locate(ctx, &pb.LocateRequest{Job: job})
		return contact, relay.Retriable(err)
	}
	return ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (*pb.Contact, error) {
		return query.Locate(c.State, caller.Host, id.Job(job))
	})
}

// permit says as whom this host may read and write files for another host.
func (s localService) permit(ctx context.Context, request *pb.PermitRequest) (owner *pb.User, err error) {
	if leader, err := s.users.leader(); err != nil {
		return nil, err
	} else if leader != nil {
		owner, err = rpc.NewNodesClient(leader).Permit(ctx, request)
		return owner, relay.Retriable(err)
	}
	return decide(ctx, s.users.leadership, engine.Reads, func(c *core.Core) (*pb.User, error) { return c.Deliveries.Permit(s.servers.host, request) })
}
