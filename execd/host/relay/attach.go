package relay

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// Route is where a call goes, and for whom.
type Route struct {
	Identity *trust.Identity
	To       *pb.Contact
	User     *pb.User
	Target   *pb.Target
	// KillDelay, if it is set, gives the kill_delay to send with a hangup.
	KillDelay func() *durationpb.Duration
}

// Attach relays a command's streams to a process, until either side ends. If the command goes away, the process gets a hangup,
// unless that is only because this daemon is stopping.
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
		// Send no hangup if this daemon is stopping: it has closed the command's connection itself. A cancelled call might still carry one.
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
		// If this fails, keep receiving until the other daemon has acted on the hangup.
		_ = command.Send(response)
	}
}
