package rpc

import (
	"context"
	"net"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

type largeAnswer struct{ UnimplementedClusterServer }

func (largeAnswer) Submit(context.Context, *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	return &pb.SubmitResponse{Head: string(make([]byte, wire.MaxScript/8))}, nil
}

func TestAConnectionWaitsForItsDaemonAndTakesLargeAnswers(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	conn, err := Dial("unix:"+socket, insecure.NewCredentials())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := NewClusterClient(conn).Submit(t.Context(), &pb.SubmitRequest{}); err == nil {
		t.Fatal("a call succeeded with no daemon")
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	defer server.Stop()
	RegisterClusterServer(server, largeAnswer{})
	go func() { _ = server.Serve(listener) }()
	if response, err := NewClusterClient(conn).Submit(t.Context(), &pb.SubmitRequest{}, grpc.WaitForReady(true)); len(response.GetHead()) != wire.MaxScript/8 {
		t.Errorf("got %d bytes and %v", len(response.GetHead()), err)
	}
}
