package relay

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// identity is that of every daemon here.
var identity = func() *trust.Identity {
	public, key, _ := ed25519.GenerateKey(nil)
	sign := func(template, parent *x509.Certificate, public any) *x509.Certificate {
		template.NotAfter = time.Now().Add(time.Hour)
		return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, public, key))))
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true}
	authority := sign(template, template, public)
	public, own, _ := ed25519.GenerateKey(nil)
	leaf := sign(&x509.Certificate{Subject: pkix.Name{CommonName: "head"}, DNSNames: []string{trust.ServerRole}}, authority, public)
	return trust.NewIdentity(trust.Authorities{authority}, &tls.Certificate{Certificate: [][]byte{leaf.Raw, authority.Raw}, PrivateKey: own, Leaf: leaf})
}()

// remote is a daemon on another host.
type remote struct {
	rpc.UnimplementedNodesServer
	rpc.UnimplementedClusterServer
	rpc.UnimplementedRemoteServer
	leads    bool
	address  string
	attached chan *pb.AttachRequest
}

func (r *remote) Seek(ctx context.Context, _ *pb.SeekRequest) (*pb.SeekResponse, error) {
	if !r.leads {
		<-ctx.Done()
	}
	return &pb.SeekResponse{}, ctx.Err()
}

func (r *remote) Status(request *pb.StatusRequest, stream rpc.Cluster_StatusServer) error {
	who, err := trust.IdentifyUser(stream.Context())
	for _, job := range request.Jobs {
		err = errors.Join(err, stream.Send(&pb.StatusResponse{User: who.User.GetName(), Head: string(job)}))
	}
	if err != nil {
		return err
	}
	return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "no more")
}

func (r *remote) Attach(stream rpc.Remote_AttachServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		r.attached <- request
		if request.Hangup {
			return nil
		}
		_ = stream.Send(&pb.AttachResponse{Data: request.Data})
	}
}

func serve(t *testing.T, server *grpc.Server, listener net.Listener) string {
	t.Cleanup(server.Stop)
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

func startRemote(t *testing.T, leads bool) *remote {
	r, server := &remote{leads: leads, attached: make(chan *pb.AttachRequest, 10)}, grpc.NewServer(grpc.Creds(identity.ServingJoins()))
	rpc.RegisterNodesServer(server, r)
	rpc.RegisterClusterServer(server, r)
	rpc.RegisterRemoteServer(server, r)
	r.address = serve(t, server, must(net.Listen("tcp", "127.0.0.1:0")))
	return r
}

// startLocal gives the connection of ann's command to a daemon that handles every call alike.
func startLocal(t *testing.T, handle func(grpc.ServerStream) error) *grpc.ClientConn {
	creds := trust.PeerCredentials(func(context.Context, uint32) (*pb.User, error) { return &pb.User{Name: "ann"}, nil })
	server := grpc.NewServer(grpc.Creds(creds), grpc.UnknownServiceHandler(func(_ any, command grpc.ServerStream) error { return handle(command) }))
	conn := must(rpc.Dial("unix:"+serve(t, server, must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))), insecure.NewCredentials()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestACommandReachesTheLeaderInItsUsersName(t *testing.T) {
	follower, leader := startRemote(t, false), startRemote(t, true)
	conn := must(DialLeader(t.Context(), []string{follower.address, leader.address}, identity.CallingServer()))
	defer conn.Close()
	if !strings.HasSuffix(conn.Target(), leader.address) {
		t.Fatalf("%s is taken for the leader", conn.Target())
	}
	cluster := rpc.NewClusterClient(startLocal(t, func(command grpc.ServerStream) error { return Forward(command, conn) }))
	stream := must(cluster.Status(t.Context(), &pb.StatusRequest{Jobs: [][]byte{[]byte("1"), []byte("2")}}))
	for _, job := range []string{"1", "2"} {
		if page, err := stream.Recv(); page.GetUser() != "ann" || page.GetHead() != job {
			t.Errorf("got %v and %v", page, err)
		}
	}
	if _, err := stream.Recv(); wire.KindOf(err) != pb.Problem_KIND_NOT_FOUND {
		t.Errorf("the refusal arrives as %v", err)
	}
	_ = conn.Close()
	if _, err := must(cluster.Status(t.Context(), &pb.StatusRequest{})).Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("over a closed link: got %v", err)
	}
}

func TestAJoinIsTriedAgainUnlessItIsRefused(t *testing.T) {
	token := trust.Token{Addresses: []string{startRemote(t, true).address}, Authority: identity.Authorities().Fingerprint()}
	refusal, election := wire.Refuse(pb.Problem_KIND_DENIED, "used up"), status.Error(codes.Unavailable, "an election")
	for want, outcomes := range map[string][]error{"": {election, nil}, "used up": {refusal}, "cannot reach the server": {election, election, election}} {
		err := Join(t.Context(), token, func(context.Context, *grpc.ClientConn) (err error) {
			err, outcomes = outcomes[0], outcomes[1:]
			return err
		})
		if len(outcomes) > 0 || (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v with %d tries left, want %q", err, len(outcomes), want)
		}
	}
}

func TestAProcessGetsAHangupWhenItsCommandGoes(t *testing.T) {
	host := startRemote(t, false)
	route := Route{
		Identity: identity, To: &pb.Contact{Host: "head", Address: host.address, Server: true}, Caller: trust.Caller{User: &pb.User{Name: "ann"}}, Target: &pb.Target{Job: 7},
		KillDelay: func() *durationpb.Duration { return durationpb.New(time.Minute) },
	}
	conn := startLocal(t, func(command grpc.ServerStream) error {
		return Attach(t.Context(), &grpc.GenericServerStream[pb.AttachRequest, pb.AttachResponse]{ServerStream: command}, route)
	})
	stream := must(rpc.NewRemoteClient(conn).Attach(t.Context()))
	_ = stream.Send(&pb.AttachRequest{Data: []byte("input")}) // if this fails, so does Recv
	for _, want := range []string{"", "input"} {
		if echo := must(stream.Recv()); string(echo.Data) != want {
			t.Errorf("got %q, want %q", echo.Data, want)
		}
	}
	_ = conn.Close()
	first, _, last := <-host.attached, <-host.attached, <-host.attached
	if first.Target.GetJob() != 7 || !last.Hangup || last.KillDelay.AsDuration() != time.Minute {
		t.Errorf("the host heard %v first, and %v last", first, last)
	}
}
