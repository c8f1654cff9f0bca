package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"gridiron/execd/host/nss"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// DialLeader connects to whichever of the servers leads. Each answers as soon as it does, so nobody polls during an election.
func DialLeader(ctx context.Context, addresses []string, creds credentials.TransportCredentials) (*grpc.ClientConn, error) {
	if len(addresses) == 1 {
		return DialServer(addresses[0], creds)
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout)
	defer cancel()
	leader := make(chan *grpc.ClientConn, 1)
	var seeking sync.WaitGroup
	var untrusted atomic.Value
	for _, address := range addresses {
		conn, err := DialServer(address, creds)
		if err != nil {
			continue
		}
		seeking.Go(func() {
			_, err := rpc.NewNodesClient(conn).Seek(ctx, &pb.SeekRequest{}, grpc.WaitForReady(true))
			// gRPC gives the cause of a failed connection as text alone.
			if _, cause, found := strings.Cut(status.Convert(err).Message(), "authentication handshake failed: "); found {
				untrusted.Store("; the handshake with " + address + " failed: " + strings.TrimSuffix(cause, `"`))
			} else if err == nil {
				select {
				case leader <- conn:
					cancel()
					return
				default:
				}
			}
			_ = conn.Close()
		})
	}
	if seeking.Wait(); len(leader) == 0 {
		handshake, _ := untrusted.Load().(string)
		return nil, status.Errorf(codes.Unavailable, "none of the servers %s leads; most of them must be up, reach each other, and have room on disk%s", strings.Join(addresses, ", "), handshake)
	}
	return <-leader, nil
}

// DialServer prepares a connection whose calls end if the server vanishes.
func DialServer(address string, creds credentials.TransportCredentials) (*grpc.ClientConn, error) {
	return rpc.Dial(address, creds, callerKeepalive, grpc.WithContextDialer(nss.Dial))
}

// IsCommand reports whether a method is one of those that any daemon passes on to the leader.
func IsCommand(method string) bool {
	return strings.HasPrefix(method, "/"+rpc.Cluster_ServiceDesc.ServiceName+"/")
}

func vouchFor(command context.Context) (context.Context, error) {
	who, err := trust.IdentifyUser(command)
	if err != nil {
		return nil, err
	}
	return trust.OnBehalfOf(command, who.User)
}

// Forward relays a command's call, vouching for its user. It reads the
// messages as empty ones, whose unknown fields keep every byte.
func Forward(command grpc.ServerStream, leader *grpc.ClientConn) error {
	ctx, err := vouchFor(command.Context())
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

// ForwardUnary does the same for a request that has been read already.
func ForwardUnary(command context.Context, method string, request any, leader *grpc.ClientConn) (proto.Message, error) {
	ctx, err := vouchFor(command)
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

// Join makes the call with which a host that has only a token joins. It waits out an election.
func Join(ctx context.Context, token trust.Token, call func(context.Context, *grpc.ClientConn) error) error {
	ctx, cancel := context.WithTimeout(ctx, trust.AnonymousTimeout)
	defer cancel()
	for tries := 1; ; tries++ {
		leader, err := seekNamed(ctx, token)
		reached := err == nil
		if reached {
			err = call(ctx, leader)
			_ = leader.Close()
		}
		if refusal := wire.RefusalOf(err); refusal != nil {
			return refusal
		} else if err == nil {
			return nil
		} else if !reached || tries == 3 {
			return fmt.Errorf("cannot reach the server that the token names, %s: %s", strings.Join(token.Addresses, " or "), status.Convert(err).Message())
		}
	}
}

// seekNamed also waits for a lone server to lead, which it does not for a moment when it takes in a second.
func seekNamed(ctx context.Context, token trust.Token) (*grpc.ClientConn, error) {
	leader, err := DialLeader(ctx, token.Addresses, trust.Joining(token))
	if err != nil || len(token.Addresses) > 1 {
		return leader, err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout)
	defer cancel()
	if _, err = rpc.NewNodesClient(leader).Seek(ctx, &pb.SeekRequest{}); err == nil {
		return leader, nil
	} else if status.Code(err) == codes.DeadlineExceeded {
		err = errors.New("it does not answer, or another leads now; a new token names them all")
	}
	_ = leader.Close()
	return nil, err
}
