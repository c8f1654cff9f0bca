package e2e

import (
	"context"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

func TestWhoMayLookIntoAJobAndCopyFilesToIt(t *testing.T) {
	c, err := newCluster()
	defer func() {
		if err := c.stop(t.Log); err != nil {
			t.Error(err)
		}
	}()
	self, selfErr := user.Current()
	if err := errors.Join(err, selfErr, c.shell(`qconf -am boss; qsub -o /dev/null -j y -q all.q@node1 -b y sleep 300
		until gridiron ps 1 | grep -q sleep; do sleep 0.05; done`)); err != nil {
		t.Fatal(err)
	}
	check := func(what string, err error, allowed bool) {
		t.Helper()
		if allowed && err != nil || !allowed && wire.KindOf(err) != pb.Problem_KIND_DENIED {
			t.Errorf("%s: %v; allowed: %v", what, err, allowed)
		}
	}
	owner := &pb.User{Name: self.Username, Uid: uint32(os.Getuid())}
	cluster := rpc.NewClusterClient(c.call(t, "node3", "server"))
	for _, try := range []struct {
		who           *pb.User
		looks, copies bool
	}{
		{owner, true, true},
		{&pb.User{Name: "boss", Uid: 54320}, true, false},
		{&pb.User{Name: "stranger", Uid: 54321}, false, false},
	} {
		ctx, _ := trust.Vouch(t.Context(), try.who)
		check("Inspect by "+try.who.Name, first(cluster.Inspect(ctx, &pb.InspectRequest{Job: 1, Stacks: true})), try.looks)
		_, err := broadcast(ctx, cluster.Broadcast, "input")
		check("Broadcast by "+try.who.Name, err, try.copies)
	}

	// A host takes neither call from any but the server, even for the owner.
	ctx, _ := trust.Vouch(t.Context(), owner)
	for _, from := range []string{"node1", "node2"} {
		host := rpc.NewInspectorClient(c.call(t, from, "node1"))
		_, err := host.Examine(ctx, &pb.ExamineRequest{Run: 1})
		check("Examine from "+from, err, false)
		_, err = broadcast(ctx, host.Receive, "input")
		check("Receive from "+from, err, false)
	}

	response, err := broadcast(ctx, cluster.Broadcast, "../outside")
	if strays, _ := filepath.Glob(c.dir + "/node1/tmp/outside"); err != nil || response.Problems["node1"] == "" || strays != nil {
		t.Errorf("a name outside the folder: %v, %v, %v", response, err, strays)
	}
}

// broadcast sends job 1 an empty file.
func broadcast(ctx context.Context, open func(context.Context, ...grpc.CallOption) (rpc.Cluster_BroadcastClient, error), name string) (*pb.BroadcastResponse, error) {
	stream, err := open(ctx)
	if err != nil {
		return nil, err
	}
	_ = stream.Send(&pb.BroadcastRequest{Job: 1, Run: 1})
	_ = stream.Send(&pb.BroadcastRequest{Piece: &pb.Piece{Entry: &pb.Entry{Base: []byte(name), Mode: 0o600}}})
	return stream.CloseAndRecv()
}
