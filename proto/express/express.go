// Package express submits a job in one exchange on a daemon's local socket, without HTTP/2.
//
// For a process that makes one call, setting up gRPC at both ends costs more than all the rest of a
// submit. The caller sends a zero byte, which no gRPC connection begins with, and a SubmitRequest after its
// length. The answer is a google.rpc.Status after its length and then, if that is OK, the SubmitResponse.
package express

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const opening = 0

// Submit fails as Cluster.Submit does. With codes.Unavailable the job may be queued all the same, so the same request must come again.
func Submit(ctx context.Context, socket string, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	encoded, err := request.MarshalVT()
	if err != nil {
		return nil, err
	}
	answer, _ := exchange(ctx, socket, protowire.AppendBytes([]byte{opening}, encoded)) // what did come may be whole
	verdict, n := protowire.ConsumeBytes(answer)
	if failure := new(rpcstatus.Status); len(verdict) > 0 && proto.Unmarshal(verdict, failure) == nil {
		return nil, status.ErrorProto(failure)
	}
	// A daemon that has only gRPC greets with a frame, whose first two bytes would pass for an empty answer.
	if encoded, m := protowire.ConsumeBytes(answer[max(n, 0):]); n > 0 && m > 0 && n+m == len(answer) {
		return decode(encoded)
	}
	return nil, status.Error(codes.Unavailable, "the daemon gave no answer")
}

// decode reads the usual answer, a job and the cluster's name, without building protobuf's tables.
func decode(encoded []byte) (*pb.SubmitResponse, error) {
	const jobTag, headTag = 1<<3 | byte(protowire.VarintType), 5<<3 | byte(protowire.BytesType)
	rest, _ := bytes.CutPrefix(encoded, []byte{jobTag})
	job, n := protowire.ConsumeVarint(rest)
	rest, named := bytes.CutPrefix(rest[max(n, 0):], []byte{headTag})
	if head, m := protowire.ConsumeString(rest); named && m == len(rest) && encoded[0] == jobTag {
		return &pb.SubmitResponse{Job: job, Head: head}, nil
	}
	response := new(pb.SubmitResponse)
	return response, proto.Unmarshal(encoded, response)
}

func exchange(ctx context.Context, socket string, frame []byte) ([]byte, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}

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
	if first, err := peek(conn.(*net.UnixConn)); err != nil || first != opening {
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

// serve says nothing to a request that it cannot read. The caller then tries gRPC, which has words for that.
func (l lane) serve(ctx context.Context, conn net.Conn) {
	reader, request := bufio.NewReader(conn), new(pb.SubmitRequest)
	_, _ = reader.Discard(1)
	if (protodelim.UnmarshalOptions{MaxSize: wire.MaxMessage}).UnmarshalFrom(reader, request) != nil {
		return
	}
	response, err := l.handle(ctx, request)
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
