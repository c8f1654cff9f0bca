// Package relay passes a command's calls on: to the leading server, or to the exec daemon that has a process.
package relay

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/host/nss"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// Keepalive notices a host that vanished in the middle of a quiet stream. Daemons serve with it.
var Keepalive = []grpc.ServerOption{
	grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: wire.LinkTimeout / 2}),
	grpc.KeepaliveParams(keepalive.ServerParameters{Time: wire.LinkTimeout, Timeout: wire.LinkTimeout}),
}

var callerKeepalive = grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: wire.LinkTimeout, Timeout: wire.LinkTimeout})

// DialHost prepares a connection to a host's daemon, whose calls end if the host vanishes.
func DialHost(identity *trust.Identity, to *pb.Contact) (*grpc.ClientConn, error) {
	return rpc.Dial(to.Address, identity.CallingHost(to), callerKeepalive, grpc.WithContextDialer(nss.Dial))
}

// Route is where a call goes, and for whom.
type Route struct {
	Identity *trust.Identity
	To       *pb.Contact
	User     *pb.User
	Target   *pb.Target
	// KillDelay, if it is set, is asked at a hangup for pb.AttachRequest's kill_delay.
	KillDelay func() *durationpb.Duration
}

// Attach relays until either side ends. If the command went away, and not
// because this daemon is stopping (which daemon.Done tells), the process is hung up on.
func Attach(daemon context.Context, command rpc.Remote_AttachServer, route Route) error {
	conn, err := DialHost(route.Identity, route.To)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(daemon)
	defer cancel()
	if ctx, err = trust.OnBehalfOf(ctx, route.User); err != nil {
		return err
	}
	process, err := rpc.NewRemoteClient(conn).Attach(ctx)
	if err != nil {
		return status.Errorf(status.Code(err), "cannot reach host %s: %s", route.To.Host, status.Convert(err).Message())
	}
	go func() {
		request, err := &pb.AttachRequest{Target: route.Target}, error(nil)
		for ; err == nil; request, err = command.Recv() {
			if process.Send(request) != nil {
				return
			}
		}
		// A stopping daemon closes the command's connection itself, and gRPC may still send on a cancelled call.
		if daemon.Err() != nil {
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
			return err
		}
		// After a failure here, go on until the other daemon has heard the hangup.
		_ = command.Send(response)
	}
}
