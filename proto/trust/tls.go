package trust

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"

	"gridiron/proto/pb"
)

// The name in a certificate tells its role, wherever its holder is reached.
// A host's own name is the certificate's common name.
const (
	ServerRole = "server.gridiron"
	HostRole   = "host.gridiron"
)

// Fingerprint identifies a certificate's key, which renewal keeps.
func Fingerprint(certificate *x509.Certificate) []byte {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return sum[:]
}

// Identity is a daemon's certificate and the authority that it trusts.
type Identity struct {
	authority *x509.CertPool
	current   atomic.Pointer[tls.Certificate]
}

// NewIdentity takes a certificate whose Leaf is set.
func NewIdentity(authority *x509.Certificate, certificate *tls.Certificate) *Identity {
	identity := &Identity{authority: x509.NewCertPool()}
	identity.authority.AddCert(authority)
	identity.Replace(certificate)
	return identity
}

// Replace gives later connections a renewed certificate.
func (i *Identity) Replace(certificate *tls.Certificate) { i.current.Store(certificate) }

// Certificate is the one in use.
func (i *Identity) Certificate() *tls.Certificate { return i.current.Load() }

// Due reports whether the certificate has had half of its life.
func (i *Identity) Due(now time.Time) bool {
	leaf := i.Certificate().Leaf
	return now.Sub(leaf.NotBefore) > leaf.NotAfter.Sub(now)
}

func (i *Identity) config() *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		RootCAs:              i.authority,
		ClientCAs:            i.authority,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return i.Certificate(), nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return i.Certificate(), nil },
	}
}

// Serving gives credentials for a listener that takes the cluster's daemons alone.
func (i *Identity) Serving() credentials.TransportCredentials {
	return i.serving(tls.RequireAndVerifyClientCert)
}

func (i *Identity) serving(clients tls.ClientAuthType) credentials.TransportCredentials {
	config := i.config()
	config.ClientAuth = clients
	return credentials.NewTLS(config)
}

// CallingServer gives credentials that accept servers alone.
func (i *Identity) CallingServer() credentials.TransportCredentials {
	config := i.config()
	config.ServerName = ServerRole
	return credentials.NewTLS(config)
}

// CallingHost gives credentials that accept that one host.
func (i *Identity) CallingHost(contact *pb.Contact) credentials.TransportCredentials {
	config := i.config()
	if config.ServerName = HostRole; contact.Server {
		config.ServerName = ServerRole
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if leaf := state.PeerCertificates[0]; leaf.Subject.CommonName != contact.Host || !contact.Server && !bytes.Equal(Fingerprint(leaf), contact.Fingerprint) {
			return fmt.Errorf("the daemon at %s is not that of host %s", contact.Address, contact.Host)
		}
		return nil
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
			authority := state.PeerCertificates[len(state.PeerCertificates)-1]
			if !bytes.Equal(Fingerprint(authority), token.Authority) {
				return errors.New("it is not the server that made the token")
			}
			roots := x509.NewCertPool()
			roots.AddCert(authority)
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerRole})
			return err
		},
	})
}
