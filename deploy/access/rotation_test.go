package access

import (
	"os"
	"testing"

	"google.golang.org/grpc"

	"gridiron/client"
	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/authority"
	"gridiron/server/storage"
)

func TestAReplacedKeyIsRefusedEvenOnAnOpenConnection(t *testing.T) {
	c := newCluster(t)
	check(c.join(first, c.joinToken))
	c.startExecd(first, 1)
	node := &pb.Contact{Host: string(first), Address: must(execd.ReadStatus(c.path(first, ""))).Advertise, Fingerprint: trust.Fingerprint(c.certificate(first).Leaf)}

	// A removed server has the old key, and can make a successor of its own with it.
	kept := c.path(head, "kept.pem")
	check(os.WriteFile(kept, must(os.ReadFile(c.path(head, storage.AuthorityFile))), 0o600))
	removed := must(authority.OpenKeyring(kept, "head2"))
	old := c.presenting(removed.Identity.Certificate())
	ownSuccessor := c.presenting(must(must(removed.Propose()).ForServer("head2")))
	calls := func(server, host *grpc.ClientConn) [2]error {
		_, asServer := rpc.NewClusterClient(server).Tokens(c.by(root), &pb.TokensRequest{})
		_, atHost := rpc.NewNotificationsClient(host).Notify(t.Context(), &pb.NotifyRequest{Reminder: true})
		return [2]error{asServer, atHost}
	}
	openServer, openHost := c.dialServer(old.CallingServer()), c.dial(node.Address, old.CallingHost(node))
	if got := calls(openServer, openHost); got != [2]error{} {
		t.Fatalf("before the rotation: %v", got)
	}

	c.configure(added(pb.Kind_KIND_MANAGER, owner.Name)) // the caller, unless the test runs as root
	local := must(client.DialSocket(c.path(head, hostfs.ServerSocket)))
	defer local.Close()
	check(local.Rotate(t.Context(), c.authority.Fingerprint()))
	eventually(t, "the host took the key", func() bool { return len(must(local.Authority(t.Context())).LaggingHosts) == 0 })

	for name, got := range map[string][2]error{
		"an open connection":     calls(openServer, openHost),
		"a new connection":       calls(c.dialServer(old.CallingServer()), c.dial(node.Address, old.CallingHost(node))),
		"a successor of its own": calls(c.dialServer(ownSuccessor.CallingServer()), c.dial(node.Address, ownSuccessor.CallingHost(node))),
	} {
		if got[0] == nil || got[1] == nil {
			t.Errorf("%s: the server answers %v, and the host %v", name, got[0], got[1])
		}
	}
	present := must(authority.Open(c.path(head, storage.AuthorityFile)))
	member := c.presenting(must(present.ForServer("head2")))
	if got := calls(c.dialServer(member.CallingServer()), c.dial(node.Address, member.CallingHost(node))); got != [2]error{} {
		t.Errorf("with the new key: %v", got)
	}
}
