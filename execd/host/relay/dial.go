// Package relay connects a daemon to those of other hosts, and forwards the calls of commands: to the leading server,
// or to the exec daemon that has a process.
package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/nss"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// Keepalive lets a daemon's server notice a host that has vanished in the middle of a quiet stream.
var Keepalive = []grpc.ServerOption{
	grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: wire.LinkTimeout / 2}),
	grpc.KeepaliveParams(keepalive.ServerParameters{Time: wire.LinkTimeout, Timeout: wire.LinkTimeout}),
}

// DialServer prepares a connection to a daemon, whose name the C library resolves. Its calls end if the daemon's host vanishes.
func DialServer(address string, creds credentials.TransportCredentials) (*grpc.ClientConn, error) {
	pings := keepalive.ClientParameters{Time: wire.LinkTimeout, Timeout: wire.LinkTimeout}
	return rpc.Dial(address, creds, grpc.WithKeepaliveParams(pings), grpc.WithContextDialer(nss.Dial))
}

// DialHost is DialServer for the daemon of one particular host.
func DialHost(identity *trust.Identity, to *pb.Contact) (*grpc.ClientConn, error) {
	return DialServer(to.Address, identity.CallingHost(to))
}

// DialLeader connects to the leading server. It asks all of them, and each answers only once it leads, so nobody polls during an election.
func DialLeader(ctx context.Context, addresses []string, creds credentials.TransportCredentials) (*grpc.ClientConn, error) {
	if len(addresses) == 1 {
		return DialServer(addresses[0], creds)
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout)
	defer cancel()
	leader := make(chan *grpc.ClientConn, 1)
	var asking sync.WaitGroup
	var handshakeFailure atomic.Value
	for _, address := range addresses {
		conn, err := DialServer(address, creds)
		if err != nil {
			continue
		}
		asking.Go(func() {
			_, err := rpc.NewNodesClient(conn).Seek(ctx, &pb.SeekRequest{}, grpc.WaitForReady(true))
			// gRPC gives the cause of a failed connection as text alone.
			if _, cause, found := strings.Cut(status.Convert(err).Message(), "authentication handshake failed: "); found {
				handshakeFailure.Store("; the handshake with " + address + " failed: " + strings.TrimSuffix(cause, `"`))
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
	asking.Wait()
	if len(leader) == 0 {
		handshake, _ := handshakeFailure.Load().(string)
		return nil, status.Errorf(codes.Unavailable, "none of the servers %s leads; most of them must be up, reach each other, and have room on disk%s", strings.Join(addresses, ", "), handshake)
	}
	return <-leader, nil
}

// Join calls the leader for a host that has only a token. It tries again if an election interrupts the call.
func Join(ctx context.Context, token trust.Token, call func(context.Context, *grpc.ClientConn) error) error {
	ctx, cancel := context.WithTimeout(ctx, trust.AnonymousTimeout)
	defer cancel()
	for tries := 1; ; tries++ {
		leader, err := dialLeaderToJoin(ctx, token)
		reached := err == nil
		if reached {
			err = call(ctx, leader)
			_ = leader.Close()
		}
		switch refusal := wire.RefusalOf(err); {
		case err == nil:
			return nil
		case refusal != nil:
			return refusal
		case !reached || tries == 3:
			return fmt.Errorf("cannot reach the server that the token names, %s: %s", strings.Join(token.Addresses, " or "), status.Convert(err).Message())
		}
	}
}

// dialLeaderToJoin also waits for a single server to lead. It stops leading for a moment while a second server joins.
func dialLeaderToJoin(ctx context.Context, token trust.Token) (*grpc.ClientConn, error) {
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
