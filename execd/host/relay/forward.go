package relay

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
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
	if err := copyMessages(command, server); !errors.Is(err, io.EOF) {
		return Retriable(err)
	}
	return nil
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

// Route is where a call goes, and for whom.
type Route struct {
	Identity *trust.Identity
	// To is the process's host. Without it, the call goes to Leader, which finds that host.
	To     *pb.Contact
	Leader *grpc.ClientConn
	Caller trust.Caller
	Target *pb.Target
	// KillDelay, if it is set, gives the kill_delay to send with a hangup.
	KillDelay func() *durationpb.Duration
}

// ReadOpening identifies the user of a new stream, and reads where the stream is to go.
func ReadOpening(stream rpc.Remote_AttachServer) (trust.Caller, *pb.Target, error) {
	who, err := trust.IdentifyUser(stream.Context())
	if err != nil {
		return who, nil, err
	}
	opening, err := stream.Recv()
	return who, opening.GetTarget(), err
}

// PickHost finds the one of a job's hosts that a launch names.
func PickHost(hosts []*pb.Contact, name string) (*pb.Contact, error) {
	var granted []string
	for _, contact := range hosts {
		if pattern.Plain(name) && pattern.HostMatches(name, contact.Host) {
			return contact, nil
		}
		granted = append(granted, contact.Host)
	}
	slices.Sort(granted)
	return nil, wire.Refuse(pb.Problem_KIND_DENIED, "host %q is not one of the job's hosts, which are: %s", name, strings.Join(granted, ", "))
}

// Attach relays a command's streams to a process, until either side ends. If the command goes away, the process gets a hangup,
// unless that is only because this daemon is stopping.
func Attach(daemon context.Context, command rpc.Remote_AttachServer, route Route) (err error) {
	conn, next := route.Leader, "the server"
	if route.To != nil {
		if conn, err = DialHost(route.Identity, route.To); err != nil {
			return err
		}
		defer conn.Close()
		next = "host " + route.To.Host
	}
	ctx, cancel := context.WithCancel(daemon)
	defer cancel()
	if ctx, err = trust.OnBehalfOf(ctx, route.Caller.User); err != nil {
		return err
	}
	process, err := rpc.NewRemoteClient(conn).Attach(ctx)
	if err != nil {
		return Retriable(status.Errorf(status.Code(err), "cannot reach %s: %s", next, status.Convert(err).Message()))
	}
	go func() {
		request, err := &pb.AttachRequest{Target: route.Target}, error(nil)
		for ; err == nil; request, err = command.Recv() {
			if process.Send(request) != nil {
				return
			}
		}
		// Send no hangup if this daemon is stopping: it has closed the command's connection itself. A cancelled call might still carry one.
		// Nor can any daemon but the command's own tell that it has gone.
		if daemon.Err() != nil || !route.Caller.Local() {
			cancel()
			return
		}
		hangup := &pb.AttachRequest{Hangup: true}
		if route.KillDelay != nil {
			hangup.KillDelay = route.KillDelay()
		}
		if process.Send(hangup) == nil {
			time.AfterFunc(wire.LinkTimeout, cancel)
		}
	}()
	for {
		response, err := process.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return Retriable(err)
		}
		// If this fails, keep receiving until the other daemon has acted on the hangup.
		_ = command.Send(response)
	}
}
