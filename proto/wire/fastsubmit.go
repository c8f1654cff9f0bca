package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"

	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// FastSubmitMarker is the first byte of a fast submit. No gRPC connection begins with it.
const FastSubmitMarker = 0

// FastSubmit submits a job in one exchange on a daemon's local socket, without HTTP/2. For a process that
// makes one call, setting up gRPC at both ends costs more than all the rest of a submit.
//
// The caller sends FastSubmitMarker, and a SubmitRequest after its length. The answer is a google.rpc.Status
// after its length and then, if that is OK, the SubmitResponse after its length.
//
// The errors are those of Cluster.Submit. After codes.Unavailable the job may be queued all the same, so the caller must resend the same request.
func FastSubmit(ctx context.Context, socket string, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	encoded, err := request.MarshalVT()
	if err != nil {
		return nil, err
	}
	answer, connErr := exchange(ctx, socket, protowire.AppendBytes([]byte{FastSubmitMarker}, encoded)) // the answer may be complete in spite of an error
	encodedStatus, n := protowire.ConsumeBytes(answer)
	if failure := new(rpcstatus.Status); len(encodedStatus) > 0 && proto.Unmarshal(encodedStatus, failure) == nil {
		return nil, status.ErrorProto(failure)
	}
	if encoded, m := protowire.ConsumeBytes(answer[max(n, 0):]); n > 0 && m > 0 && n+m == len(answer) {
		return decodeSubmitResponse(encoded)
	}
	return nil, status.Error(codes.Unavailable, cmp.Or(connErr, errors.New("the daemon gave no answer")).Error())
}

// decodeSubmitResponse reads the usual answer, a job and the cluster's name, without building protobuf's tables.
func decodeSubmitResponse(encoded []byte) (*pb.SubmitResponse, error) {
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
	_, _ = conn.Write(frame) // a daemon that stops reading may have answered with the reason
	return io.ReadAll(conn)
}
