package grpcserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Handler gives a message that reads as a SubmitResponse. Its context names the caller as gRPC's does.
type Handler func(context.Context, *pb.SubmitRequest) (proto.Message, error)

// WithFastSubmit has the listener of an Server take such submits too, until ctx ends.
func WithFastSubmit(ctx context.Context, local credentials.TransportCredentials, handle Handler) credentials.TransportCredentials {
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
	if first, err := peek(conn.(socket)); err != nil || first != wire.FastSubmitMarker {
		return conn, who, err
	}
	defer conn.Close()
	l.serve(peer.NewContext(l.daemon, &peer.Peer{AuthInfo: who}), conn.(socket))
	return nil, nil, credentials.ErrConnDispatched
}

func peek(conn socket) (byte, error) {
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

// whileConnected gives a context that ends when the caller hangs up, or has ended if it has already. The caller has nothing more to send.
func whileConnected(ctx context.Context, conn socket) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	raw, err := conn.SyscallConn()
	if err != nil {
		return ctx, cancel
	}
	hungUp := func(fd uintptr) bool {
		polled := []unix.PollFd{{Fd: int32(fd)}}
		if _, err := unix.Poll(polled, 0); err != nil || polled[0].Revents&unix.POLLHUP == 0 {
			return false
		}
		cancel()
		return true
	}
	_ = raw.Control(func(fd uintptr) { hungUp(fd) })
	// Nearly every submit is answered sooner, and so costs no goroutine.
	watch := time.AfterFunc(10*time.Millisecond, func() { _ = raw.Read(hungUp) }) // it fails once the connection is closed
	return ctx, func() { watch.Stop(); cancel() }
}

func (l lane) serve(ctx context.Context, conn socket) {
	reader, request := bufio.NewReader(conn), new(pb.SubmitRequest)
	_, _ = reader.Discard(1)
	var response proto.Message
	size, err := binary.ReadUvarint(reader)
	if err != nil {
		return
	}
	done, err := Receive(ctx, conn, reader, size, request)
	defer done()
	if err == nil {
		ctx, cancel := whileConnected(ctx, conn)
		defer cancel()
		response, err = l.handle(ctx, request)
	}
	if l.daemon.Err() != nil && err != nil {
		return
	}
	var answer bytes.Buffer
	if _, _ = protodelim.MarshalTo(&answer, status.Convert(err).Proto()); err == nil {
		_, _ = protodelim.MarshalTo(&answer, response)
	}
	_ = conn.SetDeadline(time.Now().Add(wire.LinkTimeout))
	_, _ = conn.Write(answer.Bytes())
}
