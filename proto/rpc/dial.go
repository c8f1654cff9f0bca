// Package rpc has the gRPC services, and dials them. It is apart from pb so that the policy, qsub and the shepherd need not link gRPC.
package rpc

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"

	"gridiron/proto/wire"
)

// Flow-control windows have fixed sizes, which spares the pings with which gRPC would choose them.
const (
	streamWindow = 1 << 20
	ConnWindow   = 4 * streamWindow
)

// Dial prepares a connection, which is made at the first call and made again soon after a break.
func Dial(address string, creds credentials.TransportCredentials, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	retry := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second}
	return grpc.NewClient("passthrough:///"+address, append(options,
		grpc.WithTransportCredentials(creds), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: wire.LinkTimeout}),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(ConnWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxMessage), grpc.ForceCodecV2(newAnswerCodec())))...)
}
