package authority_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"gridiron/proto/trust"
	"gridiron/server/authority"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKeyring(t *testing.T) (*authority.Keyring, string) {
	path := filepath.Join(t.TempDir(), "authority.pem")
	return must(authority.OpenKeyring(path, "head")), path
}

func signedBy(certificate *x509.Certificate, a *authority.Authority) bool {
	return certificate.CheckSignatureFrom(a.Authorities[0]) == nil
}

func TestTheAuthorityIsCreatedOnceAndKeptPrivate(t *testing.T) {
	keyring, path := newKeyring(t)
	if again := must(authority.Open(path)); !bytes.Equal(again.Fingerprint(), keyring.Present().Fingerprint()) {
		t.Error("the second opening gives another authority")
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the file has mode %v", mode)
	}
}

func TestAHostsCertificateDoesNotPassForAServers(t *testing.T) {
	keyring, _ := newKeyring(t)
	public, _, err := ed25519.GenerateKey(nil)
	certificate := must(keyring.Present().ForHost("node1", must(public, err)))
	roots := x509.NewCertPool()
	roots.AddCert(keyring.Present().Authorities[0])
	// A host whose clock is an hour behind can use it too.
	for role, want := range map[string]bool{trust.HostRole: true, trust.ServerRole: false} {
		if _, err := certificate.Verify(x509.VerifyOptions{Roots: roots, DNSName: role, CurrentTime: time.Now().Add(-time.Hour)}); (err == nil) != want {
			t.Errorf("as %s: %v", role, err)
		}
	}
	if certificate.IsCA || certificate.Subject.CommonName != "node1" {
		t.Errorf("the certificate is for %s, and may sign: %t", certificate.Subject, certificate.IsCA)
	}
}

func TestARotationOutlastsARestartAtEachStep(t *testing.T) {
	keyring, path := newKeyring(t)
	first, next := keyring.Present(), must(keyring.Propose())
	if must(keyring.Adopt(next.Fingerprint())) {
		t.Fatal("a key was adopted before it was prepared")
	}
	must(0, keyring.Prepare(must(next.File())))

	keyring = must(authority.OpenKeyring(path, "head"))
	if !bytes.Equal(keyring.Present().Fingerprint(), first.Fingerprint()) || !signedBy(keyring.Identity.Certificate().Leaf, next) {
		t.Fatal("a prepared server must trust the old authority, and show a certificate from the new one")
	}
	if !must(keyring.Adopt(next.Fingerprint())) || must(keyring.Adopt(next.Fingerprint())) {
		t.Fatal("the key must be adopted exactly once")
	}

	present := must(authority.OpenKeyring(path, "head")).Present()
	if !bytes.Equal(present.Fingerprint(), next.Fingerprint()) || !present.Has(first.Fingerprint()) || !signedBy(present.Authorities[0], first) {
		t.Error("the new authority must be the present one, and be signed by the old one")
	}
}

func TestAProposalAfterABrokenRotationSuitsAServerThatHasAdoptedThatOne(t *testing.T) {
	leader, path := newKeyring(t)
	must(0, os.WriteFile(path+".other", must(leader.Present().File()), 0o600))
	other, broken := must(authority.OpenKeyring(path+".other", "head2")), must(leader.Propose())
	must(0, leader.Prepare(must(broken.File())))
	must(0, other.Prepare(must(broken.File())))
	must(other.Adopt(broken.Fingerprint()))
	if err := other.Prepare(must(must(leader.Propose()).File())); err != nil {
		t.Error(err)
	}
}

func TestAnotherClustersKeyIsNotPrepared(t *testing.T) {
	ours, path := newKeyring(t)
	theirs, _ := newKeyring(t)
	if ours.Prepare(must(must(theirs.Propose()).File())) == nil || ours.Prepare([]byte("no key")) == nil {
		t.Error("it was prepared")
	}
	if _, err := os.Stat(path + authority.NextSuffix); err == nil {
		t.Error("it was stored")
	}
}

func TestTheServersCertificateIsRenewedBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keyring, _ := newKeyring(t)
		ctx, cancel := context.WithDeadline(t.Context(), keyring.Identity.Certificate().Leaf.NotAfter)
		defer cancel()
		must(0, keyring.KeepCertified(ctx))
		if left := time.Until(keyring.Identity.Certificate().Leaf.NotAfter); left < 300*24*time.Hour {
			t.Errorf("the certificate has %s left", left)
		}
	})
}
