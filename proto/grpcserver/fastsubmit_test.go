package grpcserver

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

func TestEveryKindOfAnswerArrivesAsItWasGiven(t *testing.T) {
	answers := []*pb.SubmitResponse{{Job: 1 << 40, Head: "head"}, {}, {Head: "head"}, {Job: 7}, {Job: 7, Head: "head", Warnings: []string{"mind"}}, {Job: 7, Dropped: true}}
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := NewLimiter("the test", slog.Default()).LocalServer(WithFastSubmit(t.Context(), trust.PeerCredentials(lookUpUser), func(ctx context.Context, request *pb.SubmitRequest) (proto.Message, error) {
		if who, err := trust.IdentifyUser(ctx); err != nil || who.User.Uid != uint32(os.Getuid()) || request.Immediate {
			return nil, wire.Refuse(pb.Problem_KIND_DENIED, "no")
		}
		return answers[request.Spec.Priority], nil
	}))
	go func() { _ = server.Serve(t.Context(), listener) }()

	for i, want := range answers {
		got, err := wire.FastSubmit(t.Context(), socket, &pb.SubmitRequest{Spec: &pb.JobSpec{Priority: int32(i)}, Script: make([]byte, i<<20)})
		if err != nil || !proto.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	if _, err := wire.FastSubmit(t.Context(), socket, &pb.SubmitRequest{Immediate: true}); wire.KindOf(err) != pb.Problem_KIND_DENIED {
		t.Errorf("a refusal came as %v", err)
	}
	if _, err := wire.FastSubmit(t.Context(), socket, &pb.SubmitRequest{Spec: &pb.JobSpec{Project: "\xff"}}); wire.KindOf(err) != pb.Problem_KIND_INVALID {
		t.Errorf("a request that cannot be read gave %v", err)
	}
	if _, err := wire.FastSubmit(t.Context(), socket+".gone", &pb.SubmitRequest{}); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v, which would not be tried again", err)
	}
}
