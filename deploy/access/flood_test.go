package access

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"testing"

	"google.golang.org/grpc"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// fillCalls opens broadcasts that never say anything, each of which counts as many, until one is refused.
func fillCalls(ctx context.Context, conn *grpc.ClientConn) error {
	refusals := make(chan error, 2000)
	for range cap(refusals) {
		stream := must(rpc.NewClusterClient(conn).Broadcast(ctx))
		go func() { refusals <- stream.RecvMsg(new(pb.BroadcastResponse)) }()
	}
	return <-refusals
}

func TestOneUsersFloodThroughANodeShutsOutNobodyElse(t *testing.T) {
	c := newCluster(t)
	check(c.join(desk, c.joinToken))
	c.startExecd(desk, 0)
	socket := c.path(desk, hostfs.ExecdSocket)
	wantError(t, fillCalls(t.Context(), c.dialSocket(socket, owner)), "too many")

	commands, ctx := rpc.NewClusterClient(c.from(desk)), c.by(other)
	if canBe(other) {
		commands, ctx = rpc.NewClusterClient(c.dialSocket(socket, other)), t.Context()
	}
	must(commands.Submit(ctx, submission(&pb.JobSpec{}, pb.Hold_HOLD_USER)))
	wantRoom(ctx, t, commands)
}

// wantRoom makes a call like those of the flood, which gets as far as looking for its job only if there is room for it.
func wantRoom(ctx context.Context, t *testing.T, commands rpc.ClusterClient) {
	t.Helper()
	stream := must(commands.Broadcast(ctx))
	_ = stream.Send(&pb.BroadcastRequest{Job: 7}) // CloseAndRecv tells why, if this fails
	if _, err := stream.CloseAndRecv(); wire.KindOf(err) != pb.Problem_KIND_NOT_FOUND {
		t.Errorf("got %v", err)
	}
}

func TestARevokedHostCannotUseUpTheShareOfAUser(t *testing.T) {
	c := newCluster(t)
	check(c.join(desk, c.joinToken))
	check(c.join(first, c.joinToken))
	c.startExecd(desk, 0)
	c.revoke(first)
	wantError(t, fillCalls(c.by(owner), c.from(first)), "too many")
	wantRoom(c.by(owner), t, rpc.NewClusterClient(c.from(desk)))
}

func TestSilentAnonymousCallersKeepNoHostOut(t *testing.T) {
	c := newCluster(t)
	for range grpcserver.MaxAnonymous() + 10 {
		defer must(net.Dial("tcp", c.joinToken.Addresses[0])).Close()
	}
	check(c.join(desk, c.joinToken))
	c.startExecd(desk, 0)
}

func TestRequestsThatStopHalfwayHoldUpOnlyTheirUsersLargeOnes(t *testing.T) {
	c := newCluster(t)
	socket, refusals := c.path(head, hostfs.ServerSocket), make(chan string, 100)
	for range cap(refusals) {
		var conn net.Conn
		as(owner, func() { conn = must(net.Dial("unix", socket)) })
		defer conn.Close()
		must(conn.Write(binary.AppendUvarint([]byte{wire.FastSubmitMarker}, wire.MaxScript)))
		go func() {
			answer := make([]byte, 1000)
			n, _ := conn.Read(answer)
			refusals <- string(answer[:n])
		}()
	}
	wantError(t, fmt.Errorf("%q", <-refusals), "(max_request_bytes)")

	must(rpc.NewClusterClient(c.dialSocket(socket, owner)).Submit(t.Context(), submission(&pb.JobSpec{})))
	large := submission(&pb.JobSpec{})
	large.Script = make([]byte, wire.MaxScript)
	must(c.commands.Submit(c.by(other), large))
}
