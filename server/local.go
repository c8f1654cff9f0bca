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
	response, err = s.submit.Submit(context.WithValue(ctx, methodKey{}, rpc.Cluster_Submit_FullMethodName), request)
	s.events.Answered(rpc.Cluster_Submit_FullMethodName, began, err)
	return response, err
}

// Attach also serves other hosts' daemons, for launches in jobs that they have no part in.
func (s localService) Attach(stream rpc.Remote_AttachServer) error {
	who, target, err := relay.ReadOpening(stream)
	if err != nil {
		return err
	}
	route := relay.Route{Identity: s.servers.Identity, Caller: who, Target: target}
	switch {
	case target.GetLaunch() != nil:
		err = s.routeLaunch(stream.Context(), &route)
	case who.Local():
		route.To, err = s.locate(stream.Context(), target.GetJob())
	default:
		err = wire.Denied("a session goes straight to its job's host")
	}
	if err != nil {
		return err
	}
	return relay.Attach(s.daemon, stream, route)
}

// routeLaunch leads a job's owner, and nobody else, to one of its hosts.
func (s localService) routeLaunch(ctx context.Context, route *relay.Route) (err error) {
	// Only the leader knows whether another host may still speak for its users, so a follower passes on no call but its own host's.
	if route.Caller.Local() {
		if route.Leader, err = s.users.leader(); route.Leader != nil || err != nil {
			return err
		}
	}
	target, task := route.Target, &route.Target.Task
	if target.WithoutTask {
		task = nil
	}
	parts, err := ask(ctx, s.users, func(c *core.Core, caller auth.Caller) ([]query.RunPart, error) {
		return query.Recipients(c.State, caller, id.Job(target.Job), task)
	})
	if err != nil {
		return err
	}
	var hosts []*pb.Contact
	for _, part := range parts {
		if target.Run == 0 || target.Run == uint64(part.Run) {
			hosts, target.Run, target.Task = append(hosts, part.Contact), uint64(part.Run), uint32(part.Task)
		}
	}
	if hosts == nil {
		return wire.NotFound("job %d has been stopped and started again", target.Job)
	}
	if target.Launch.Attached && target.Launch.Host == "" {
		target.Launch.Host = hosts[0].Host
	}
	route.To, err = relay.PickHost(hosts, target.Launch.Host)
	return err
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
