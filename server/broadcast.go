package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"gridiron/policy/id"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/query"
)

const (
	// piecesAhead is how far the fastest host may get ahead of the slowest.
	piecesAhead = 4
	// stallTimeout is how long one host may hold up the others, over one piece or at the end.
	stallTimeout = 3 * wire.LinkTimeout
)

// recipient is one host of a broadcast.
type recipient struct {
	query.RunPart
	pieces chan *pb.Piece
	// done is closed once err is set.
	done chan struct{}
	err  error
}

func (s runService) Broadcast(stream rpc.Cluster_BroadcastServer) error {
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	parts, err := ask(stream.Context(), s.users, func(c *core.Core, caller auth.Caller) ([]query.RunPart, error) {
		return query.Recipients(c.State, caller, id.Job(opening.Job), opening.Task)
	})
	if err != nil {
		return err
	}
	if err := grpcserver.HoldConnections(stream.Context(), len(parts)); err != nil {
		return err
	}
	// Returning early cancels the hosts' calls, and the hosts drop the file that they are writing.
	var feeding sync.WaitGroup
	recipients := make([]*recipient, len(parts))
	for i, part := range parts {
		r := &recipient{RunPart: part, pieces: make(chan *pb.Piece, piecesAhead), done: make(chan struct{})}
		recipients[i] = r
		feeding.Go(func() {
			defer close(r.done)
			r.err = s.hosts.call(r.Contact, func(conn *grpc.ClientConn) error { return r.feed(stream.Context(), conn) })
		})
	}
	if err := distribute(stream, recipients); err != nil {
		return err
	}
	response := &pb.BroadcastResponse{Hosts: uint32(len(parts)), Problems: map[string]string{}}
	feeding.Wait()
	for _, r := range recipients {
		if r.err != nil {
			response.Problems[r.Host] = status.Convert(r.err).Message()
		}
	}
	return stream.SendAndClose(response)
}

// distribute hands each piece to every host that has not failed, until the pieces end or all hosts have failed.
func distribute(from rpc.Cluster_BroadcastServer, recipients []*recipient) error {
	for left := true; left; {
		request, err := from.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		left = false
		for _, r := range recipients {
			select {
			case <-r.done:
				continue
			default:
			}
			select {
			case r.pieces <- request.Piece:
				left = true
			case <-r.done:
			}
		}
	}
	for _, r := range recipients {
		close(r.pieces)
	}
	return nil
}

func (r *recipient) feed(ctx context.Context, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := fmt.Errorf("it has taken nothing for %s", stallTimeout)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(stalled) })
	defer watchdog.Stop()
	host, err := rpc.NewInspectorClient(conn).Receive(ctx)
	if err != nil {
		return err
	}
	// If sending fails, CloseAndRecv tells why.
	for request, more := (&pb.BroadcastRequest{Run: uint64(r.Run)}), true; more && host.Send(request) == nil; {
		watchdog.Stop()
		request = &pb.BroadcastRequest{}
		select {
		case request.Piece, more = <-r.pieces:
		case <-ctx.Done():
			return ctx.Err()
		}
		watchdog.Reset(stallTimeout)
	}
	_, err = host.CloseAndRecv()
	if err != nil && errors.Is(context.Cause(ctx), stalled) {
		return stalled
	}
	return err
}
