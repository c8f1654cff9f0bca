package trust

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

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

// Fingerprint gives the fingerprint of the newest authority.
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
	if !peerIsServer(state) {
		return nil
	}
	if !slices.ContainsFunc(state.VerifiedChains, func(chain []*x509.Certificate) bool { return Authorities(chain).Has(a.Fingerprint()) }) {
		return errors.New("the server's certificate is from a key of the authority that has been replaced")
	}
	return nil
}
