// Package lane is a daemon's end of package express.
package lane

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/express"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Handler gives a message that reads as a SubmitResponse. Its context names the caller as gRPC's does.
type Handler func(context.Context, *pb.SubmitRequest) (proto.Message, error)

// Beside has a gRPC server's listener take such submits too, until ctx ends.
func Beside(ctx context.Context, local credentials.TransportCredentials, handle Handler) credentials.TransportCredentials {
	return lane{local, ctx, handle}
}

type lane struct {
	credentials.TransportCredentials
	daemon context.Context
	handle Handler
}

func (l lane) Clone() credentials.TransportCredentials { return l }

func (l lane) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, who, err := l.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(l.daemon, func() { _ = conn.Close() })()
	if first, err := peek(conn.(*net.UnixConn)); err != nil || first != express.Opening {
		return conn, who, err
	}
	defer conn.Close()
	l.serve(peer.NewContext(l.daemon, &peer.Peer{AuthInfo: who}), conn)
	return nil, nil, credentials.ErrConnDispatched
}

func peek(conn *net.UnixConn) (byte, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var first [1]byte
	var n int
	err = raw.Read(func(fd uintptr) bool {
		var err error
		n, _, err = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err == nil && n < 1 {
		err = io.EOF
	}
	return first[0], err
}

func (l lane) serve(ctx context.Context, conn net.Conn) {
	reader, request := bufio.NewReader(conn), new(pb.SubmitRequest)
	_, _ = reader.Discard(1)
	var response proto.Message
	err := protodelim.UnmarshalOptions{MaxSize: wire.MaxMessage}.UnmarshalFrom(reader, request)
	if _, large := errors.AsType[*protodelim.SizeTooLargeError](err); large {
		err = wire.Refuse(pb.Problem_KIND_LIMIT, "the job is larger than the limit of %d MiB", wire.MaxMessage>>20)
	} else if err != nil {
		err = wire.Refuse(pb.Problem_KIND_INVALID, "the request cannot be read: %v", err)
	} else {
		response, err = l.handle(ctx, request)
	}
	if l.daemon.Err() != nil && err != nil {
		return
	}
	var answer bytes.Buffer
	if _, _ = protodelim.MarshalTo(&answer, status.Convert(err).Proto()); err == nil {
		_, _ = protodelim.MarshalTo(&answer, response)
	}
	_ = conn.SetDeadline(time.Now().Add(wire.Silence))
	_, _ = conn.Write(answer.Bytes())
}
