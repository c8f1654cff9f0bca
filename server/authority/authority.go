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
	"io/fs"
	"time"

	"gridiron/proto/trust"
)

const (
	year          = 365 * 24 * time.Hour
	authorityLife = 50 * year
	// Certificates are renewed at half of this, so a host may be off for a year and still come back.
	certificateLife = 2 * year
	// clockSkew lets a host whose clock is behind use a new certificate.
	clockSkew = 24 * time.Hour
)

// Authority signs the certificates of the server and the hosts.
type Authority struct {
	Certificate *x509.Certificate
	key         crypto.PrivateKey
}

// Open reads the authority from its file, which it makes the first time.
func Open(path string) (*Authority, error) {
	own, certificate, err := trust.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(path)
	} else if err != nil {
		return nil, err
	}
	return &Authority{certificate, own.PrivateKey}, nil
}

func create(path string) (*Authority, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	self := template("Gridiron cluster authority", authorityLife)
	self.IsCA, self.BasicConstraintsValid, self.MaxPathLenZero, self.KeyUsage = true, true, true, x509.KeyUsageCertSign
	certificate, err := (&Authority{self, key}).sign(self, public)
	if err != nil {
		return nil, err
	}
	return &Authority{certificate, key}, trust.Save(path, key, certificate.Raw)
}

func template(name string, life time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(life)}
}

func (a *Authority) sign(template *x509.Certificate, public crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.Certificate, public, a.key)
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
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw, a.Certificate.Raw}, PrivateKey: key, Leaf: leaf}, nil
}
