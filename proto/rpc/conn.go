package rpc

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"

	"gridiron/proto/wire"
)

const (
	// A fixed window spares the pings with which gRPC would size it.
	window = 1 << 20
	// readBuffer is small since a server may have twenty thousand connections.
	readBuffer = 4 << 10
)

// NewServer makes a gRPC server that does not limit its callers. Daemons get theirs from package grpcserver.
func NewServer(creds credentials.TransportCredentials, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(creds), grpc.MaxRecvMsgSize(wire.MaxMessage), grpc.ReadBufferSize(readBuffer),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4 * window),
	}, options...)...)
}

// Serve serves until ctx ends.
func Serve(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// Dial prepares a connection, which is made at the first call and made again soon after a break.
func Dial(address string, creds credentials.TransportCredentials, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	retry := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second}
	return grpc.NewClient("passthrough:///"+address, append(options,
		grpc.WithTransportCredentials(creds), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: wire.LinkTimeout}),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4*window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessage)))...)
}
