package e2e

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"gridiron/execd/host/certfile"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// call connects to a daemon with the certificate of another, or with none.
func (c *cluster) call(t *testing.T, from, to string) *grpc.ClientConn {
	t.Helper()
	own, authority, err := certfile.Load(filepath.Join(c.dir, cmp.Or(from, "node1"), "host.pem"))
	address, credentials := c.address+":6460", trust.NewIdentity(authority, own).CallingServer()
	if number, isNode := strings.CutPrefix(to, "node"); isNode {
		other, _, _ := certfile.Load(filepath.Join(c.dir, to, "host.pem"))
		address = c.address + ":646" + number
		credentials = trust.NewIdentity(authority, own).CallingHost(&pb.Contact{Host: to, Fingerprint: trust.Fingerprint(other.Leaf)})
	} else if from == "" {
		credentials = trust.Joining(trust.Token{Authority: authority.Fingerprint()})
	}
	conn, dialErr := rpc.Dial(address, credentials)
	if err := errors.Join(err, dialErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestOnlyARunsFirstHostMovesItsFilesAndOnlyItsOwnerReadsThem(t *testing.T) {
	c, err := newCluster()
	defer func() {
		if err := c.stop(t.Log); err != nil {
			t.Error(err)
		}
	}()
	self, selfErr := user.Current()
	dir := t.TempDir()
	path := []byte(filepath.Join(dir, "file"))
	if err := errors.Join(err, selfErr, os.WriteFile(string(path), []byte("text"), 0o600), c.shell(`cd "$1"; export GRIDIRON_DIALECT=torque
		echo 'echo up; sleep 300' | qsub -l nodes=node1 -e "node2:$1/"; until gridiron logs 1 | grep -q up; do sleep 0.05; done`, dir)); err != nil {
		t.Fatal(err)
	}
	check := func(what string, err error, allowed bool) {
		t.Helper()
		if allowed && err != nil || !allowed && wire.KindOf(err) != pb.Problem_KIND_DENIED {
			t.Errorf("%s: %v; allowed: %v", what, err, allowed)
		}
	}

	for _, try := range []struct {
		from, to string
		run      uint64
		allowed  bool
	}{
		{"node1", "server", 1, true}, {"node1", "node2", 1, true},
		{"node1", "node3", 1, false}, // the job does not name it
		{"node1", "server", 2, false}, {"node2", "server", 1, false}, {"node3", "node2", 1, false}, {"", "server", 1, false},
	} {
		courier, address := rpc.NewFileTransferClient(c.call(t, try.from, try.to)), &pb.Address{Run: try.run, Path: path}
		route := " from " + try.from + " to " + try.to
		pieces, err := courier.Get(t.Context(), &pb.GetRequest{Address: address})
		check("Get"+route, first(pieces, err), try.allowed)
		put, err := courier.Put(t.Context())
		if err == nil {
			_ = put.Send(&pb.PutRequest{Address: address})
			_, err = put.Recv()
			_ = put.CloseSend()
		}
		check("Put"+route, err, try.allowed)
		pieces, err = courier.Read(t.Context(), &pb.ReadRequest{Path: path, Owner: self.Username})
		check("Read"+route, first(pieces, err), false)
	}

	logs := func(who *pb.User) error {
		ctx, _ := trust.OnBehalfOf(t.Context(), who)
		return first(rpc.NewClusterClient(c.call(t, "node3", "server")).Logs(ctx, &pb.LogsRequest{Job: 1, Kind: pb.Output_KIND_STANDARD_OUTPUT}))
	}
	for _, state := range []string{"running", "ended"} {
		check("the owner's Logs, "+state, logs(&pb.User{Name: self.Username, Uid: uint32(os.Getuid())}), true)
		check("a stranger's Logs, "+state, logs(&pb.User{Name: "stranger", Uid: 54321}), false)
		if err := c.shell(`qdel 1; gridiron logs -f 1`); err != nil {
			t.Fatal(err)
		}
	}
	pieces, err := rpc.NewFileTransferClient(c.call(t, "node1", "server")).Get(t.Context(), &pb.GetRequest{Address: &pb.Address{Run: 1, Path: path}})
	check("Get after the run", first(pieces, err), false)
}

// first gives the error that a stream opens with.
func first[Message any](stream grpc.ServerStreamingClient[Message], err error) error {
	if err == nil {
		_, err = stream.Recv()
	}
	return err
}
