package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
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
		ctx, _ := trust.OnBehalfOf(t.Context(), try.who)
		check("Inspect by "+try.who.Name, first(cluster.Inspect(ctx, &pb.InspectRequest{Job: 1, Stacks: true})), try.looks)
		_, err := broadcast(ctx, cluster.Broadcast, "input")
		check("Broadcast by "+try.who.Name, err, try.copies)
	}

	// A host takes neither call from any but the server, even for the owner.
	ctx, _ := trust.OnBehalfOf(t.Context(), owner)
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

func TestAHungHostOrOneWithoutADebuggerCostsOnlyItsOwnStacks(t *testing.T) {
	needProgram(t, "eu-stack", "gdb")
	c, err := newCluster()
	defer func() {
		if err := c.stop(t.Log); err != nil {
			t.Error(err)
		}
	}()
	getent, lookErr := exec.LookPath("getent")
	bare, usual := t.TempDir(), os.Getenv("PATH")
	if err := errors.Join(err, lookErr, os.Symlink(getent, filepath.Join(bare, "getent")), c.shell(`
		echo 'for host in node1 node2 node3; do $SGE_ROOT/bin/$ARC/qrsh -inherit $host exec sleep 300 & done; wait' | qsub -o /dev/null -j y -pe mpi 6
		until [ "$(gridiron ps 1 | grep -c '  sleep 300')" = 3 ]; do sleep 0.05; done`)); err != nil {
		t.Fatal(err)
	}
	c.crash("node3")
	t.Setenv("PATH", bare)
	err = c.start("node3")
	t.Setenv("PATH", usual)
	if err := errors.Join(err, c.shell(`until gridiron ps 1; do sleep 0.05; done`), c.daemons["node2"].Process.Signal(syscall.SIGSTOP)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.daemons["node2"].Process.Signal(syscall.SIGCONT) }()
	if err := c.shell(`said=$(gridiron stacks 1 2>&1) && exit 1; echo "$said"
		for want in '^sleep .*on node1]' 'node2.*\(cannot be reached\|no answer\)' 'node3: .*install the package elfutils'; do
			echo "$said" | grep -q "$want" || exit
		done`); err != nil {
		t.Error(err)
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
