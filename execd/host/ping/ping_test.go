package ping

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"gridiron/proto/grpcserver"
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

func TestOnlyADaemonOfTheExpectedKindCountsAsAnAnswer(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "node1"}, DNSNames: []string{trust.HostRole}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	own := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, public, key))))
	identity := trust.NewIdentity(trust.Authorities{own}, &tls.Certificate{Certificate: [][]byte{own.Raw}, PrivateKey: key, Leaf: own})
	limiter := grpcserver.NewLimiter("node1", slog.New(slog.DiscardHandler))
	service := New(identity, limiter, func(context.Context) *pb.PingResponse { return &pb.PingResponse{State: "well"} })
	server, listener := limiter.NetworkServer(identity.Serving()), must(net.Listen("tcp", "127.0.0.1:0"))
	rpc.RegisterPingsServer(server, service)
	go func() { _ = server.Serve(t.Context(), listener) }()

	request := &pb.PingRequest{Address: listener.Addr().String()}
	if got, err := service.ask(t.Context(), request); got.GetState() != "well" || got.Clients != 1 || !got.Started.AsTime().Equal(service.started) {
		t.Errorf("got %v, %v", got, err)
	}
	refused := func(want string) {
		t.Helper()
		if _, err := service.ask(t.Context(), request); wire.KindOf(err) != pb.Problem_KIND_NOT_FOUND || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	request.Server = true
	refused("not " + trust.ServerRole)
	server.Stop()
	refused("connection refused")
}
