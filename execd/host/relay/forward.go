package relay

import (
	"context"
	"errors"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"gridiron/proto/rpc"
	"gridiron/proto/trust"
)

// IsCommand reports whether a method is one of those that any daemon forwards to the leader.
func IsCommand(method string) bool {
	return strings.HasPrefix(method, "/"+rpc.Cluster_ServiceDesc.ServiceName+"/")
}

func onBehalfOfCaller(command context.Context) (context.Context, error) {
	who, err := trust.IdentifyUser(command)
	if err != nil {
		return nil, err
	}
	return trust.OnBehalfOf(command, who.User)
}

// Forward passes a command's call to the leader, in the name of its user. It decodes the messages as empty ones,
// whose unknown fields keep every byte.
func Forward(command grpc.ServerStream, leader *grpc.ClientConn) error {
	ctx, err := onBehalfOfCaller(command.Context())
	if err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(command)
	server, err := leader.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return Retriable(err)
	}
	// Every call sends all of its requests first. If the server stops listening, its answer says why.
	if err := copyMessages(server, command); !errors.Is(err, io.EOF) {
		return Retriable(err)
	}
	_ = server.CloseSend()
	err = copyMessages(command, server)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return Retriable(err)
}

// ForwardUnary is Forward for a single request that has been read already.
func ForwardUnary(command context.Context, method string, request any, leader *grpc.ClientConn) (proto.Message, error) {
	ctx, err := onBehalfOfCaller(command)
	if err != nil {
		return nil, err
	}
	response := new(emptypb.Empty)
	return response, Retriable(leader.Invoke(ctx, method, request, response))
}

type messages interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func copyMessages(to, from messages) (err error) {
	for err == nil {
		message := new(emptypb.Empty)
		if err = from.RecvMsg(message); err == nil {
			err = to.SendMsg(message)
		}
	}
	return err
}

// Retriable tells a command to try again after a call that ended because its connection was closed.
func Retriable(err error) error {
	if status.Code(err) == codes.Canceled {
		return status.Error(codes.Unavailable, "the link to the server broke")
	}
	return err
}
