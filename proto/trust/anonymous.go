package trust

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
)

// What a connection without a certificate gets. A join takes under a kilobyte, and may wait out an election.
const (
	MaxAnonymousBytes = 16 << 10
	AnonymousTimeout  = time.Minute
)

// ServingJoins gives credentials for a listener at which hosts join, and which so must let in callers that have no certificate.
func (i *Identity) ServingJoins() credentials.TransportCredentials {
	return welcome{i.serving(tls.VerifyClientCertIfGiven)}
}

type welcome struct {
	credentials.TransportCredentials
}

func (w welcome) Clone() credentials.TransportCredentials { return w }

func (w welcome) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	// A timer, since gRPC clears a deadline after the handshake.
	eviction := time.AfterFunc(AnonymousTimeout, func() { _ = raw.Close() })
	conn, who, err := w.TransportCredentials.ServerHandshake(raw)
	if err != nil || len(who.(credentials.TLSInfo).State.VerifiedChains) > 0 {
		eviction.Stop()
		return conn, who, err
	}
	return &stranger{conn, eviction, MaxAnonymousBytes}, who, nil
}

// stranger counts below gRPC, whose own limits are for one message and for all callers alike.
type stranger struct {
	net.Conn
	eviction *time.Timer
	left     int
}

func (s *stranger) Read(buffer []byte) (int, error) {
	if s.left == 0 {
		return 0, errors.New("a caller without a certificate has sent more than a join takes")
	}
	n, err := s.Conn.Read(buffer[:min(len(buffer), s.left)])
	s.left -= n
	return n, err
}

func (s *stranger) Close() error {
	s.eviction.Stop()
	return s.Conn.Close()
}
