package access

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/host/certfile"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/statedir"
)

const stale = "the token is unknown, used or expired"

func (c *cluster) enlist(h host, token trust.Token) error {
	return statedir.Join(c.t.Context(), c.path(h, ""), string(h), token)
}

func TestATokenAdmitsOnlyWhatItWasMadeFor(t *testing.T) {
	c := newCluster(t)
	for _, servers := range []bool{false, true} {
		redeem, misuse := c.join, c.enlist
		if servers {
			redeem, misuse = misuse, redeem
		}
		one, two := host(unique()), host(unique())

		wantError(t, redeem(one, c.token(&pb.IssueTokenRequest{Server: servers, Lifetime: durationpb.New(time.Nanosecond)})), stale)
		token := c.token(&pb.IssueTokenRequest{Server: servers})
		for _, secret := range [][]byte{nil, make([]byte, trust.SecretSize), digest(string(token.Secret))} {
			forged := token
			forged.Secret = secret
			wantError(t, redeem(one, forged), stale)
		}
		wantError(t, misuse(one, token), stale)
		wantError(t, redeem(one, c.token(&pb.IssueTokenRequest{Server: servers, Host: string(two)})), "the token is for host")

		// None of that has spent it.
		if err := redeem(one, token); err != nil {
			t.Fatal(err)
		}
		wantError(t, redeem(two, token), "denied: the token is")
		check(os.RemoveAll(c.path(one, "")))
		wantError(t, redeem(one, token), stale)
	}
	_, err := c.commands.IssueToken(c.by(root), &pb.IssueTokenRequest{Server: true, Reusable: true, Lifetime: durationpb.New(time.Hour)})
	wantError(t, err, "cannot be reusable")
}

func TestATokenIsNotShownToAnotherClustersServer(t *testing.T) {
	ours, theirs := newCluster(t), newCluster(t)
	misled := ours.joinToken
	misled.Addresses = theirs.joinToken.Addresses
	wantError(t, ours.join(first, misled), "it is not the server that made the token")
}

func TestTheNameOfAnAdminHostOrAConnectedOneTakesItsOwnToken(t *testing.T) {
	c := newCluster(t)
	c.configure(added(pb.Kind_KIND_ADMIN_HOST, string(desk)))
	replaced := c.fakeNode(first)
	for _, h := range []host{desk, first} {
		wantError(t, c.join(h, c.joinToken), "needs a token from")
		check(c.join(h, c.token(&pb.IssueTokenRequest{Host: string(h)})))
	}
	_, err := replaced.nodes.Renew(t.Context(), &pb.RenewRequest{})
	wantError(t, err, "revoked or replaced")
}

func TestARevokedHostLosesItsLinkAndCannotRenew(t *testing.T) {
	c := newCluster(t)
	node := c.fakeNode(first)
	job := c.submit(&pb.JobSpec{})
	run := node.next().Run
	c.revoke(first)

	node.Post(result(run))
	wantError(t, <-node.broken, "revoked or replaced")
	endings := all(c.commands.Accounting(c.by(root), &pb.AccountingRequest{Job: job}))[0].Records
	if len(endings) != 1 || endings[0].Verdict.Cause != pb.Cause_CAUSE_HOST_LOST {
		t.Errorf("its word has ended a job: %v", endings)
	}
	// The connection is the one that it had before.
	_, err := node.nodes.Renew(t.Context(), &pb.RenewRequest{})
	wantError(t, err, "revoked or replaced")
	_, err = node.nodes.Fetch(t.Context(), &pb.FetchRequest{Run: run, Digest: digest(script)})
	wantError(t, err, "revoked or replaced")
	_, err = node.nodes.Join(t.Context(), &pb.JoinRequest{Host: string(first), CertificateRequest: certificateRequest(c.certificate(first).PrivateKey)})
	wantError(t, err, stale)
	_, err = rpc.NewNodesClient(c.dialServer(c.presenting(must(c.authority.ForServer(string(head)))).CallingServer())).Permit(t.Context(),
		&pb.PermitRequest{Run: run, Source: &pb.Contact{Host: string(first), Fingerprint: trust.Fingerprint(c.certificate(first).Leaf)}})
	wantError(t, err, "revoked or replaced")
}

func TestACertificateNearItsEndIsRenewedAsTheSameHostsAndNoMore(t *testing.T) {
	c := newCluster(t)
	check(c.join(first, c.joinToken))
	c.redate(first, time.Now().AddDate(-2, 0, 0), time.Now().Add(10*timeout))
	old := c.certificate(first)
	renewed := must(rpc.NewNodesClient(c.from(first)).Renew(c.by(root), &pb.RenewRequest{}))
	check(certfile.Save(c.path(first, "host.pem"), old.PrivateKey, renewed.Certificate, renewed.Authority))

	leaf := c.certificate(first).Leaf
	if leaf.NotAfter.Before(time.Now().AddDate(1, 11, 0)) || !bytes.Equal(trust.Fingerprint(leaf), trust.Fingerprint(old.Leaf)) ||
		leaf.Subject.CommonName != string(first) || leaf.IsCA || !slices.Equal(leaf.DNSNames, []string{trust.HostRole}) {
		t.Errorf("it is for %s as %s, until %s", leaf.Subject, leaf.DNSNames, leaf.NotAfter)
	}
	must(rpc.NewClusterClient(c.from(first)).Servers(c.by(other), &pb.ServersRequest{}))
}

func TestAKeyWhoseCertificateHasRunOutNeedsANewToken(t *testing.T) {
	c := newCluster(t)
	token := c.token(&pb.IssueTokenRequest{})
	check(c.join(first, token))
	nodes := rpc.NewNodesClient(c.dialServer(trust.Joining(token)))
	again := &pb.JoinRequest{Secret: token.Secret, Host: string(first), CertificateRequest: certificateRequest(c.certificate(first).PrivateKey)}
	if _, err := nodes.Join(t.Context(), again); err != nil {
		t.Errorf("a join whose answer was lost cannot be repeated: %v", err)
	}

	c.redate(first, time.Now().AddDate(-2, 0, 0), time.Now().Add(-time.Minute))
	if _, err := rpc.NewNodesClient(c.from(first)).Renew(t.Context(), &pb.RenewRequest{}); err == nil {
		t.Error("it was renewed")
	}
	again.Secret = nil
	_, err := nodes.Join(t.Context(), again)
	wantError(t, err, stale)
	check(c.join(first, c.joinToken))
}

func TestANodeCannotPassForAServer(t *testing.T) {
	c := newCluster(t)
	for _, h := range []host{trust.ServerRole, head} {
		check(c.join("disguise", c.joinToken))
		own := c.certificate("disguise")
		request := &pb.JoinRequest{Secret: c.token(&pb.IssueTokenRequest{Host: string(h)}).Secret, Host: string(h), CertificateRequest: certificateRequest(own.PrivateKey)}
		own.Certificate = [][]byte{must(rpc.NewNodesClient(c.from("disguise")).Join(t.Context(), request)).Certificate}
		peers := rpc.NewPeersClient(c.dialServer(c.presenting(own).CallingServer()))
		_, err := peers.CheckIn(t.Context(), &pb.CheckInRequest{Protocol: wire.Protocol})
		wantError(t, err, "is not a server")
	}
}

func TestAFollowerForwardsAsAnAdminHostAndItsRemovalIsLogged(t *testing.T) {
	c := newCluster(t)
	check(c.enlist(second, c.token(&pb.IssueTokenRequest{Server: true})))
	c.startServer(second)
	for _, u := range slices.DeleteFunc(slices.Clone(users), func(u *pb.User) bool { return !canBe(u) }) {
		commands := rpc.NewClusterClient(c.dialSocket(c.path(second, hostfs.ServerSocket), u))
		var seen *pb.Caller
		eventually(t, "the follower answered", func() bool {
			response, _ := commands.GetConfig(c.by(root), &pb.GetConfigRequest{})
			seen = response.GetCaller()
			return seen != nil
		})
		if who := (caller{head, u}); seen.User.Name != u.Name || seen.Host != string(second) || seen.Manager != managers(who) || seen.Operator != operators(who) {
			t.Errorf("%s is taken for %v", u.Name, seen)
		}
	}
	eventually(t, "it was removed", func() bool {
		_, err := c.commands.Dismiss(c.by(manager), &pb.DismissRequest{Host: string(second)})
		return err == nil
	})
	c.wantAudit(`enlist server "second"`, `remove server "second"`)
}
