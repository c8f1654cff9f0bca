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
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// SubmitHandler answers with a SubmitResponse, or a message that encodes as one. Its context names the caller as gRPC's does.
type SubmitHandler func(context.Context, *pb.SubmitRequest) (proto.Message, error)

// WithFastSubmit makes a local Server answer wire.FastSubmit too, until daemon ends.
func WithFastSubmit(daemon context.Context, local credentials.TransportCredentials, handle SubmitHandler) credentials.TransportCredentials {
	return trust.WithHandshake(local, func(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
		accepted, info, err := local.ServerHandshake(raw)
		if err != nil {
			return nil, nil, err
		}
		c := accepted.(*conn)
		socket, err := c.SyscallConn()
		if err != nil {
			return nil, nil, err
		}
		defer context.AfterFunc(daemon, func() { _ = c.Close() })()
		if first, err := peek(socket); err != nil || first != wire.FastSubmitMarker {
			return c, info, err
		}
		defer c.Close()
		c.serveSubmit(peer.NewContext(daemon, &peer.Peer{AuthInfo: info}), socket, handle)
		return nil, nil, credentials.ErrConnDispatched
	})
}

// peek waits for a connection's first byte, and leaves it unread.
func peek(socket syscall.RawConn) (byte, error) {
	var first [1]byte
	var n int
	err := socket.Read(func(fd uintptr) bool {
		var err error
		n, _, err = syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err == nil && n < 1 {
		err = io.EOF
	}
	return first[0], err
}

// whileConnected gives a context that ends when the caller hangs up, or at once if it already has. The request must have been read.
func whileConnected(ctx context.Context, socket syscall.RawConn) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	hungUp := func(fd uintptr) bool {
		polled := []unix.PollFd{{Fd: int32(fd)}}
		if _, err := unix.Poll(polled, 0); err != nil || polled[0].Revents&unix.POLLHUP == 0 {
			return false
		}
		cancel()
		return true
	}
	_ = socket.Control(func(fd uintptr) { hungUp(fd) })
	// The watch starts late, since nearly every submit is answered sooner and so costs no goroutine.
	watch := time.AfterFunc(10*time.Millisecond, func() { _ = socket.Read(hungUp) }) // Read fails once the connection is closed
	return ctx, func() { watch.Stop(); cancel() }
}

func (c *conn) serveSubmit(daemon context.Context, socket syscall.RawConn, handle SubmitHandler) {
	reader, request := bufio.NewReader(c), new(pb.SubmitRequest)
	_, _ = reader.Discard(1) // the marker
	size, err := binary.ReadUvarint(reader)
	if err != nil {
		return
	}
	submit := &call{conn: c, who: caller{principal: c.who}, ctx: daemon, cancel: func() { _ = c.Close() }}
	defer submit.end()
	var response proto.Message
	if err = submit.receiveFrom(reader, size, request); err == nil {
		ctx, cancel := whileConnected(daemon, socket)
		defer cancel()
		response, err = handle(ctx, request)
	}
	if daemon.Err() != nil && err != nil {
		return // with no answer, qsub resends the request to the next daemon
	}
	var answer bytes.Buffer
	_, _ = protodelim.MarshalTo(&answer, status.Convert(err).Proto())
	if err == nil {
		_, _ = protodelim.MarshalTo(&answer, response)
	}
	_ = c.SetDeadline(time.Now().Add(wire.LinkTimeout))
	_, _ = c.Write(answer.Bytes())
}

// receiveFrom reads a request straight from the connection, under the same limits as one that comes through gRPC.
func (c *call) receiveFrom(body io.Reader, size uint64, request proto.Message) error {
	if !c.conn.charge() {
		return c.conn.refuse(c.conn.connections, c.who)
	}
	return c.receive(size, func(size int) (mem.BufferSlice, error) {
		encoded := make(mem.SliceBuffer, size)
		if _, err := io.ReadFull(body, encoded); err != nil {
			return nil, status.Errorf(codes.Unavailable, "the request did not arrive whole: %v", err)
		}
		return mem.BufferSlice{encoded}, nil
	}, request)
}
