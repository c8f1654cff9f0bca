package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func selfSigned(t *testing.T) *Identity {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{ServerRole}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	return NewIdentity(Authorities{leaf}, &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf})
}

func TestOnlyACallerWithACertificateMayStayOrSayMuch(t *testing.T) {
	const day, much = 24 * time.Hour, 1 << 20
	for name, c := range map[string]struct {
		certified, silent bool
		sends, heard      int64
		lasts             time.Duration
	}{
		"a member":                           {certified: true, sends: much, heard: much, lasts: day},
		"a newcomer that says much":          {sends: much, heard: MaxAnonymousBytes},
		"a newcomer that waits":              {sends: 100, heard: 100, lasts: AnonymousTimeout},
		"a newcomer that never shakes hands": {silent: true, lasts: AnonymousTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, began := selfSigned(t), time.Now()
				caller := server
				if !c.certified {
					caller = new(Identity)
					caller.Replace(server.Authorities(), &tls.Certificate{})
				}
				near, far := net.Pipe()
				defer near.Close()
				defer time.AfterFunc(day, func() { _ = far.Close() }).Stop()
				if !c.silent {
					go func() {
						if conn, _, err := caller.CallingServer().ClientHandshake(t.Context(), ServerRole, far); err == nil {
							go func() { _, _ = io.Copy(io.Discard, conn) }()
							_, _ = conn.Write(make([]byte, c.sends))
						}
					}()
				}
				var heard int64
				if conn, _, err := server.ServingJoins().ServerHandshake(near); err == nil {
					heard, _ = io.Copy(io.Discard, conn)
				}
				if heard != c.heard || time.Since(began) != c.lasts {
					t.Errorf("%d bytes were read in %s, want %d in %s", heard, time.Since(began), c.heard, c.lasts)
				}
			})
		})
	}
}
