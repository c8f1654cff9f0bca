package server

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// summon tells the hosts that this server leads. They would find out by themselves, but only once their old connections
// and ARP entries had timed out. It goes on with those that stay away, since one that was down may not know this address.
func (a *api) summon(term context.Context, r *reign, contacts []*pb.Contact) {
	for reminder := false; ; reminder = true {
		a.ring(term, contacts, &pb.NotifyRequest{Address: a.Advertise, Reminder: reminder})
		select {
		case <-time.After(wire.LinkTimeout):
		case <-r.over:
			return
		}
		absent := make(chan []*pb.Contact, 1)
		if a.call(term, func(reply func(error)) { absent <- a.engine.DisconnectedHosts(); reply(nil) }) != nil {
			return
		}
		contacts = <-absent
	}
}

func (a *api) ring(ctx context.Context, contacts []*pb.Contact, request *pb.NotifyRequest) {
	var group errgroup.Group
	group.SetLimit(256)
	for _, contact := range contacts {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			if conn, err := relay.DialHost(a.identity, contact); err == nil {
				defer conn.Close()
				_, _ = rpc.NewNotificationsClient(conn).Notify(ctx, request) // the host may be down
			}
			return nil
		})
	}
}
