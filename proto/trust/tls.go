package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"

	"gridiron/proto/pb"
)

// A certificate's DNS name is its holder's role, so that it is valid at any address. The host's own name is the common name.
const (
	ServerRole = "server.gridiron"
	HostRole   = "host.gridiron"
)

// Fingerprint identifies a certificate's key, which renewal keeps.
func Fingerprint(certificate *x509.Certificate) []byte {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return sum[:]
}

// Identity is a daemon's certificate and the authorities that it trusts. The zero value needs Replace first.
type Identity struct {
	current atomic.Pointer[credential]
}

type credential struct {
	certificate *tls.Certificate
	authorities Authorities
	// untilRotation ends when the daemon learns of a newer authority.
	untilRotation context.Context
	rotated       context.CancelFunc
}

// NewIdentity takes a certificate whose Leaf is set.
func NewIdentity(authorities Authorities, certificate *tls.Certificate) *Identity {
	identity := new(Identity)
	identity.Replace(authorities, certificate)
	return identity
}

// Replace gives later connections a renewed certificate, and perhaps a newer authority. Calls must not overlap.
func (i *Identity) Replace(authorities Authorities, certificate *tls.Certificate) {
	old, renewed := i.current.Load(), &credential{certificate: certificate, authorities: authorities}
	if old != nil && old.authorities.Has(authorities.Fingerprint()) {
		renewed.untilRotation, renewed.rotated = old.untilRotation, old.rotated
		i.current.Store(renewed)
		return
	}
	renewed.untilRotation, renewed.rotated = context.WithCancel(context.Background())
	i.current.Store(renewed)
	if old != nil {
		old.rotated()
	}
}

func (i *Identity) Certificate() *tls.Certificate { return i.current.Load().certificate }

func (i *Identity) Authorities() Authorities { return i.current.Load().authorities }

// RenewalDue reports whether half of the certificate's life has passed.
func (i *Identity) RenewalDue(now time.Time) bool {
	leaf := i.Certificate().Leaf
	return now.Sub(leaf.NotBefore) > leaf.NotAfter.Sub(now)
}

// config stays valid after a rotation, since every later authority's chain leads to a certificate in the pool.
func (i *Identity) config() *tls.Config {
	pool := i.Authorities().pool()
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		RootCAs:              pool,
		ClientCAs:            pool,
		VerifyConnection:     func(state tls.ConnectionState) error { return i.Authorities().verifyServer(state) },
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return i.Certificate(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return i.Certificate(), nil },
	}
}

// CallingServer gives credentials for a connection that must reach a server.
func (i *Identity) CallingServer() credentials.TransportCredentials { return i.CallingRole(ServerRole) }

// CallingRole gives credentials for a connection that may reach any of the cluster's daemons of one role.
func (i *Identity) CallingRole(role string) credentials.TransportCredentials {
	config := i.config()
	config.ServerName = role
	return credentials.NewTLS(config)
}

// CallingHost gives credentials for a connection that must reach the daemon of that one host.
func (i *Identity) CallingHost(contact *pb.Contact) credentials.TransportCredentials {
	config := i.config()
	config.ServerName = HostRole
	if contact.Server {
		config.ServerName = ServerRole
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if leaf := state.PeerCertificates[0]; leaf.Subject.CommonName != contact.Host || !contact.Server && !bytes.Equal(Fingerprint(leaf), contact.Fingerprint) {
			return fmt.Errorf("the daemon at %s is not that of host %s", contact.Address, contact.Host)
		}
		return i.Authorities().verifyServer(state)
	}
	return credentials.NewTLS(config)
}

// Joining gives credentials for a host that has only a token. They accept the
// server whose authority the token pins.
func Joining(token Token) credentials.TransportCredentials {
	return credentials.NewTLS(&tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // the chain is verified below, against the pinned authority
		VerifyConnection: func(state tls.ConnectionState) error {
			shown := state.PeerCertificates
			pinned := indexOf(shown, token.Authority)
			if pinned < 1 {
				return errors.New("it is not the server that made the token")
			}
			later := x509.NewCertPool()
			for _, certificate := range shown[1:pinned] {
				later.AddCert(certificate)
			}
			_, err := shown[0].Verify(x509.VerifyOptions{Roots: Authorities{shown[pinned]}.pool(), Intermediates: later, DNSName: ServerRole})
			return err
		},
	})
}

// Authorities are the certificates that a cluster's authority has had, the newest first. Each is signed by the next, and the last by itself.
type Authorities []*x509.Certificate

// AuthoritiesIn picks the authorities out of a chain of DER certificates.
func AuthoritiesIn(chain [][]byte) (Authorities, error) {
	var authorities Authorities
	for _, der := range chain {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		if certificate.IsCA {
			authorities = append(authorities, certificate)
		}
	}
	if len(authorities) == 0 {
		return nil, errors.New("it is cut short before the authority's certificate")
	}
	for i, certificate := range authorities {
		if certificate.CheckSignatureFrom(authorities[min(i+1, len(authorities)-1)]) != nil {
			return nil, errors.New("it is cut short, or its certificates do not belong together")
		}
	}
	return authorities, nil
}

func (a Authorities) Fingerprint() []byte { return Fingerprint(a[0]) }

// Has reports whether one of the authorities has the fingerprint.
func (a Authorities) Has(fingerprint []byte) bool { return indexOf(a, fingerprint) >= 0 }

func indexOf(chain []*x509.Certificate, fingerprint []byte) int {
	return slices.IndexFunc(chain, func(certificate *x509.Certificate) bool { return bytes.Equal(Fingerprint(certificate), fingerprint) })
}

// Chain gives the certificates in DER.
func (a Authorities) Chain() (chain [][]byte) {
	for _, certificate := range a {
		chain = append(chain, certificate.Raw)
	}
	return chain
}

// pool lifts each authority's limit on path length. A cluster's first certificate has a limit of 0, and must still certify its successors.
func (a Authorities) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range a {
		anchor := *certificate
		anchor.MaxPathLen, anchor.MaxPathLenZero = -1, false
		pool.AddCert(&anchor)
	}
	return pool
}

func isServer(certificate *x509.Certificate) bool {
	return certificate.VerifyHostname(ServerRole) == nil
}

func peerIsServer(state tls.ConnectionState) bool {
	return len(state.PeerCertificates) > 0 && isServer(state.PeerCertificates[0])
}

// verifyServer refuses a server whose certificate does not come from the newest authority, or from one after it.
func (a Authorities) verifyServer(state tls.ConnectionState) error {
	current := func(chain []*x509.Certificate) bool { return Authorities(chain).Has(a.Fingerprint()) }
	if peerIsServer(state) && !slices.ContainsFunc(state.VerifiedChains, current) {
		return errors.New("the server's certificate is from a key of the authority that has been replaced")
	}
	return nil
}

// The limits on a connection without a certificate. A join takes under a kilobyte, and may have to wait for an election.
const (
	MaxAnonymousBytes = 16 << 10
	AnonymousTimeout  = time.Minute
)

// Handshake is a server's side of a new connection.
type Handshake func(raw net.Conn) (net.Conn, credentials.AuthInfo, error)

// WithHandshake gives creds with another server handshake, which usually wraps their own.
func WithHandshake(creds credentials.TransportCredentials, handshake Handshake) credentials.TransportCredentials {
	return customCredentials{creds, handshake}
}

type customCredentials struct {
	credentials.TransportCredentials
	handshake Handshake
}

func (c customCredentials) Clone() credentials.TransportCredentials { return c }

func (c customCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c.handshake(raw)
}

// OnClose gives conn with a Close that first calls hook.
func OnClose(conn net.Conn, hook func()) net.Conn { return &hookedConn{conn, hook} }

type hookedConn struct {
	net.Conn
	hook func()
}

func (c *hookedConn) Close() error {
	c.hook()
	return c.Conn.Close()
}

// Serving gives credentials for a listener that accepts only the cluster's daemons.
func (i *Identity) Serving() credentials.TransportCredentials {
	return i.serving(tls.RequireAndVerifyClientCert)
}

// serving closes the connections from servers when the authority is rotated. The servers that have the new key connect again.
func (i *Identity) serving(clients tls.ClientAuthType) credentials.TransportCredentials {
	config := i.config()
	config.ClientAuth = clients
	creds := credentials.NewTLS(config)
	return WithHandshake(creds, func(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
		untilRotation := i.current.Load().untilRotation
		conn, info, err := creds.ServerHandshake(raw)
		if err != nil || !peerIsServer(info.(credentials.TLSInfo).State) {
			return conn, info, err
		}
		stop := context.AfterFunc(untilRotation, func() { _ = raw.Close() })
		return OnClose(conn, func() { stop() }), info, nil
	})
}

// ServingJoins gives credentials for a listener at which hosts join. It must accept callers that have no certificate yet, so it limits them.
func (i *Identity) ServingJoins() credentials.TransportCredentials {
	creds := i.serving(tls.VerifyClientCertIfGiven)
	return WithHandshake(creds, func(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
		// This is a timer and not a deadline, since gRPC clears the deadline after the handshake.
		timeout := time.AfterFunc(AnonymousTimeout, func() { _ = raw.Close() })
		conn, info, err := creds.ServerHandshake(raw)
		if err != nil || len(info.(credentials.TLSInfo).State.VerifiedChains) > 0 {
			timeout.Stop()
			return conn, info, err
		}
		return &limitedConn{OnClose(conn, func() { timeout.Stop() }), MaxAnonymousBytes}, info, nil
	})
}

// limitedConn counts bytes below gRPC, whose own size limit is for a single message and the same for all callers.
type limitedConn struct {
	net.Conn
	left int
}

func (c *limitedConn) Read(buffer []byte) (int, error) {
	if c.left == 0 {
		return 0, errors.New("a caller without a certificate has sent more than a join takes")
	}
	n, err := c.Conn.Read(buffer[:min(len(buffer), c.left)])
	c.left -= n
	return n, err
}
