package server

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// hostCaller makes the server's calls to other hosts' daemons.
type hostCaller struct {
	// daemon ends when the server stops.
	daemon   context.Context
	identity *trust.Identity
}

// call calls a host's daemon, for a command whose caller the core has checked.
//
// A host that does not answer comes back as a refusal of KIND_NOT_FOUND. The command would take
// codes.Unavailable for the server's own absence, and wait for that to end.
func (h hostCaller) call(contact *pb.Contact, call func(*grpc.ClientConn) error) error {
	conn, err := relay.DialHost(h.identity, contact)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = call(conn); status.Code(err) == codes.Unavailable && h.daemon.Err() == nil {
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "host %s cannot be reached: %s", contact.Host, status.Convert(err).Message())
	}
	return err
}

// notify calls all hosts at once, and does not wait for their answers.
func (h hostCaller) notify(ctx context.Context, contacts []*pb.Contact, request *pb.NotifyRequest) {
	var group errgroup.Group
	group.SetLimit(256)
	for _, contact := range contacts {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return h.call(contact, func(conn *grpc.ClientConn) error { // nobody reads the error, since a host may well be down
				_, err := rpc.NewNotificationsClient(conn).Notify(ctx, request)
				return err
			})
		})
	}
}
