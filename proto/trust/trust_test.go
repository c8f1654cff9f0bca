package trust

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/proto/pb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// authority is one key of a cluster's authority, and its chain.
type authority struct {
	key ed25519.PrivateKey
	Authorities
}

// certify signs a new key. Without a role it is an authority's, and the zero authority signs that with itself.
func (a authority) certify(name string, roles ...string) (ed25519.PrivateKey, *x509.Certificate) {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: roles, IsCA: roles == nil, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour),
	}
	parent, signer := template, key
	if a.key != nil {
		parent, signer = a.Authorities[0], a.key
	}
	return key, must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, public, signer))))
}

func (a authority) successor() authority {
	key, certificate := a.certify(rand.Text())
	return authority{key, append(Authorities{certificate}, a.Authorities...)}
}

func (a authority) identity(name, role string) *Identity {
	key, leaf := a.certify(name, role)
	return NewIdentity(a.Authorities, &tls.Certificate{Certificate: append([][]byte{leaf.Raw}, a.Chain()...), PrivateKey: key, Leaf: leaf})
}

// connect gives the server's end of a connection, and the context that a handler would have.
func connect(t *testing.T, caller, server credentials.TransportCredentials) (net.Conn, context.Context, error) {
	listener := must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	defer listener.Close()
	far, near := must(net.Dial("unix", listener.Addr().String())), must(listener.Accept())
	t.Cleanup(func() { _, _ = far.Close(), near.Close() })
	callerErr := make(chan error)
	go func() {
		// gRPC passes the name that the credentials ask for.
		_, _, err := caller.ClientHandshake(t.Context(), caller.Info().ServerName, far) //nolint:staticcheck // as gRPC does
		callerErr <- err
	}()
	conn, info, err := server.ServerHandshake(near)
	return conn, peer.NewContext(t.Context(), &peer.Peer{AuthInfo: info}), errors.Join(err, <-callerErr)
}

func TestWhoMayConnectToWhom(t *testing.T) {
	ours, theirs := authority{}.successor(), authority{}.successor()
	head, node, other := ours.identity("head", ServerRole), ours.identity("node", HostRole), ours.identity("other", HostRole)
	contact := &pb.Contact{Host: "node", Fingerprint: Fingerprint(node.Certificate().Leaf)}
	foreign := NewIdentity(ours.Authorities, theirs.identity("node", HostRole).Certificate())
	for name, c := range map[string]struct {
		caller, server credentials.TransportCredentials
		want           bool
	}{
		"a node to the server":              {node.CallingServer(), head.Serving(), true},
		"a node to a node, as the server":   {other.CallingServer(), node.Serving(), false},
		"a node to the node that it means":  {other.CallingHost(contact), node.Serving(), true},
		"a node to another key of its name": {other.CallingHost(contact), ours.identity("node", HostRole).Serving(), false},
		"another cluster's node":            {foreign.CallingServer(), head.Serving(), false},
		"a token to its server":             {Joining(Token{Authority: ours.Fingerprint()}), head.ServingJoins(), true},
		"a token to a closed listener":      {Joining(Token{Authority: ours.Fingerprint()}), head.Serving(), false},
		"another cluster's token":           {Joining(Token{Authority: theirs.Fingerprint()}), head.ServingJoins(), false},
	} {
		if _, _, err := connect(t, c.caller, c.server); (err == nil) != c.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARotationShutsOutTheServersOfTheOldKey(t *testing.T) {
	old := authority{}.successor()
	rotated := old.successor()
	node, deposed := old.identity("node", HostRole), old.identity("head", ServerRole)
	contact := &pb.Contact{Host: "node", Fingerprint: Fingerprint(node.Certificate().Leaf)}
	listener := node.Serving()
	conn, _, err := connect(t, deposed.CallingHost(contact), listener)
	if err != nil {
		t.Fatal(err)
	}
	node.Replace(rotated.Authorities, node.Certificate())
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the open connection gives %v", err)
	}
	if _, _, err := connect(t, deposed.CallingHost(contact), listener); err == nil {
		t.Error("the old server has connected again")
	}
	if _, _, err := connect(t, rotated.identity("head", ServerRole).CallingHost(contact), listener); err != nil {
		t.Errorf("a server with the new key: %v", err)
	}
}

func TestADaemonIsNamedByItsCertificateAndNamesItsUser(t *testing.T) {
	ca := authority{}.successor()
	_, ctx, _ := connect(t, ca.identity("node", HostRole).CallingServer(), ca.identity("head", ServerRole).Serving())
	if who, err := IdentifyUser(ctx); err == nil || who.Host != "node" || who.Server || who.Local() {
		t.Errorf("with no user: got %v and %v", who, err)
	}
	headers, _ := metadata.FromOutgoingContext(must(OnBehalfOf(ctx, &pb.User{Name: "ann"})))
	if who, err := IdentifyUser(metadata.NewIncomingContext(ctx, headers)); err != nil || who.User.Name != "ann" {
		t.Errorf("got %v and %v", who, err)
	}
}

func TestALocalCallerIsRefusedOnlyIfTheNameServiceHasAnswered(t *testing.T) {
	for lookupErr, want := range map[error]codes.Code{nil: codes.OK, io.EOF: codes.PermissionDenied, status.Error(codes.Unavailable, "down"): codes.Unavailable} {
		creds := PeerCredentials(func(_ context.Context, uid uint32) (*pb.User, error) { return &pb.User{Uid: uid}, lookupErr })
		_, ctx, _ := connect(t, creds, creds)
		if who, err := Identify(ctx); status.Code(err) != want || !who.Local() || int(who.User.Uid) != os.Getuid() {
			t.Errorf("after %v: got %v and %v", lookupErr, who, err)
		}
	}
}

func TestOnlyAWholeTokenIsRead(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		token := Token{
			Addresses: rapid.SliceOfN(rapid.StringMatching(`[a-z.]{1,8}:6460`), 1, 3).Draw(t, "addresses"),
			Authority: rapid.SliceOfN(rapid.Byte(), sha256.Size, sha256.Size).Draw(t, "authority"),
			Secret:    rapid.SliceOfN(rapid.Byte(), SecretSize, SecretSize).Draw(t, "secret"),
			Server:    rapid.Bool().Draw(t, "server"),
		}
		text := token.String()
		if got, err := ParseToken(" " + text + "\r\n"); err != nil || !reflect.DeepEqual(got, token) {
			t.Errorf("got %v and %v", got, err)
		}
		if id, err := ParseTokenID(string(token.ID())); id != token.ID() {
			t.Errorf("the id is read as %q, with %v", id, err)
		}
		cut := rapid.IntRange(1, len(text)-1).Draw(t, "cut")
		for _, damaged := range []string{text[:cut], text[cut:], text[:cut] + "\n" + text[cut:]} {
			if _, err := ParseToken(damaged); err == nil {
				t.Errorf("%q is taken for a token", damaged)
			}
		}
	})
}
