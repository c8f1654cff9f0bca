// Package authority is the cluster's own certificate authority.
package authority

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"gridiron/execd/host/certfile"
	"gridiron/proto/trust"
)

const (
	year          = 365 * 24 * time.Hour
	authorityLife = 50 * year
	// Certificates are renewed halfway through this, so a host may be off for a year and still come back.
	certificateLife = 2 * year
	// clockSkew lets a host whose clock is behind use a new certificate.
	clockSkew = 24 * time.Hour
)

// Authority signs the certificates of the server and the hosts. It has only the key of the newest of its Authorities.
type Authority struct {
	trust.Authorities
	key crypto.PrivateKey
}

// Open reads the authority from its file, which it creates the first time.
func Open(path string) (*Authority, error) {
	a, err := load(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return a, err
	}
	if a, err = new(Authority).successor(); err != nil {
		return nil, err
	}
	return a, a.save(path)
}

func load(path string) (*Authority, error) {
	own, authorities, err := certfile.Load(path)
	if err != nil {
		return nil, err
	}
	return &Authority{authorities, own.PrivateKey}, nil
}

func (a *Authority) save(path string) error { return certfile.Save(path, a.key, a.Chain()...) }

func (a *Authority) File() ([]byte, error) { return certfile.Encode(a.key, a.Chain()...) }

// Since is when the present key was made.
func (a *Authority) Since() time.Time { return a.Authorities[0].NotBefore.Add(clockSkew) }

// successor makes an authority with a new key, and signs its certificate. The successor of the zero Authority signs its own.
func (a *Authority) successor() (*Authority, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	own := template(fmt.Sprint("Gridiron cluster authority ", len(a.Authorities)+1), authorityLife)
	own.IsCA, own.BasicConstraintsValid, own.KeyUsage = true, true, x509.KeyUsageCertSign
	signer := a
	if a.key == nil {
		signer = &Authority{trust.Authorities{own}, key}
	}
	certificate, err := signer.sign(own, public)
	if err != nil {
		return nil, err
	}
	return &Authority{append(trust.Authorities{certificate}, a.Authorities...), key}, nil
}

func template(name string, life time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(life)}
}

func (a *Authority) sign(template *x509.Certificate, public crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.Authorities[0], public, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *Authority) issue(name, role string, public crypto.PublicKey) (*x509.Certificate, error) {
	t := template(name, certificateLife)
	t.DNSNames, t.KeyUsage = []string{role}, x509.KeyUsageDigitalSignature
	t.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	return a.sign(t, public)
}

// ForHost certifies a host's key.
func (a *Authority) ForHost(host string, public crypto.PublicKey) (*x509.Certificate, error) {
	return a.issue(host, trust.HostRole, public)
}

// ForServer makes a key and a certificate for the server on the given host.
func (a *Authority) ForServer(host string) (*tls.Certificate, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leaf, err := a.issue(host, trust.ServerRole, public)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: append([][]byte{leaf.Raw}, a.Chain()...), PrivateKey: key, Leaf: leaf}, nil
}
