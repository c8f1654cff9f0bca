package access

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

func TestOversizedRequestsAreRefusedAtEveryListener(t *testing.T) {
	c := newCluster(t)
	check(c.join(desk, c.joinToken))
	c.startExecd(desk, 0)
	large := func(size int) *pb.SubmitRequest {
		request := submission(&pb.JobSpec{})
		request.Script = make([]byte, size)
		return request
	}
	tooLarge := large(wire.MaxMessage)
	sockets := []string{c.path(head, hostfs.ServerSocket), c.path(desk, hostfs.ExecdSocket)}
	for _, commands := range []rpc.ClusterClient{c.commands, rpc.NewClusterClient(c.dialSocket(sockets[0], owner)), rpc.NewClusterClient(c.dialSocket(sockets[1], owner))} {
		if _, err := commands.Submit(c.by(owner), tooLarge); status.Code(err) != codes.ResourceExhausted {
			t.Errorf("got %v", err)
		}
	}
	_, err := wire.FastSubmit(t.Context(), sockets[0], large(wire.MaxScript+1))
	wantError(t, err, "larger than the limit")

	// A fast submit refuses at the length alone.
	for _, socket := range sockets {
		conn := must(net.Dial("unix", socket))
		defer conn.Close()
		check(conn.SetDeadline(time.Now().Add(timeout)))
		must(conn.Write(binary.AppendUvarint([]byte{0}, wire.MaxMessage+1)))
		if answer, err := io.ReadAll(conn); err != nil || !bytes.Contains(answer, []byte("larger than the limit")) {
			t.Errorf("got %q, %v", answer, err)
		}
	}
	if job := c.submit(&pb.JobSpec{}); job != 1 {
		t.Errorf("the first job that fits is number %d", job)
	}
}

// The limit on its time is tested in proto/trust, on a fake clock.
func TestAnAnonymousCallerIsCutOffOnceItHasSaidMoreThanAJoinTakes(t *testing.T) {
	c := newCluster(t)
	check(c.join(first, c.joinToken))
	bulky := &pb.JoinRequest{CertificateRequest: make([]byte, 1<<20)}
	_, err := rpc.NewNodesClient(c.dialServer(trust.Joining(c.joinToken))).Join(t.Context(), bulky)
	if status.Code(err) != codes.Unavailable {
		t.Errorf("an anonymous megabyte was read: %v", err)
	}
	_, err = rpc.NewNodesClient(c.from(first)).Join(t.Context(), bulky)
	wantError(t, err, "a bad certificate request")
}
