package client

import (
	"cmp"
	"context"
	"slices"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// Inspect looks into a running job on each of its hosts, and gives them by task, a run's first host first.
// A host that does not answer is there too, with a problem.
func (c *Client) Inspect(ctx context.Context, request *pb.InspectRequest) ([]*pb.Inspection, error) {
	var all []*pb.Inspection
	err := follow(ctx, c, c.patience, func(ctx context.Context) (rpc.Cluster_InspectClient, error) {
		all = nil
		return c.cluster.Inspect(ctx, request)
	}, func(one *pb.Inspection) bool {
		all = append(all, one)
		return true
	})
	slices.SortFunc(all, func(a, b *pb.Inspection) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Position, b.Position))
	})
	return all, err
}

// Broadcast copies what read sends into a running job's scratch folder on each of its hosts. After a break, read is called again.
func (c *Client) Broadcast(ctx context.Context, to *pb.BroadcastRequest, read func(send func(*pb.Piece) error) error) (response *pb.BroadcastResponse, err error) {
	var readErr error
	err = c.persist(ctx, c.patience, func() error {
		// The hosts drop the file that they are at if the call is cancelled.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.cluster.Broadcast(ctx)
		if err != nil {
			return err
		}
		// CloseAndRecv tells why, if sending fails.
		sendErr := stream.Send(to)
		if sendErr == nil {
			err = read(func(piece *pb.Piece) error {
				sendErr = stream.Send(&pb.BroadcastRequest{Piece: piece})
				return sendErr
			})
		}
		if err != nil && sendErr == nil {
			readErr = err
			return nil
		}
		response, err = stream.CloseAndRecv()
		return err
	})
	return response, cmp.Or(readErr, err)
}
