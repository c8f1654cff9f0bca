package client

import (
	"context"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// Ping has this host's daemon ask another daemon, or itself, how it is doing.
func (c *Client) Ping(ctx context.Context, request *pb.PingRequest) (*pb.PingResponse, error) {
	return call(ctx, c, rpc.NewPingsClient(c.conn).Ping, request)
}
