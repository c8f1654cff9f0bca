package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"gridiron/execd/host/certfile"
	"gridiron/proto/trust"
)

func TestACertificatePastHalfItsLifeRenewsItselfAndKeepsItsKey(t *testing.T) {
	c, err := newCluster()
	defer func() {
		if err := c.stop(t.Log); err != nil {
			t.Error(err)
		}
	}()
	path := filepath.Join(c.dir, "node1", "host.pem")
	own, _, ownErr := certfile.Load(path)
	ca, authority, caErr := certfile.Load(filepath.Join(c.dir, "server", "authority.pem"))
	if err := errors.Join(err, ownErr, caErr); err != nil {
		t.Fatal(err)
	}
	aged := *own.Leaf
	aged.NotBefore, aged.NotAfter = time.Now().AddDate(-1, 0, 0), time.Now().AddDate(0, 0, 1)
	der, err := x509.CreateCertificate(rand.Reader, &aged, authority[0], aged.PublicKey, ca.PrivateKey)
	c.crash("node1")
	if err := errors.Join(err, certfile.Save(path, own.PrivateKey, der, authority[0].Raw), c.start("node1")); err != nil {
		t.Fatal(err)
	}

	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if renewed, _, err := certfile.Load(path); err == nil && renewed.Leaf.NotAfter.After(time.Now().AddDate(1, 0, 0)) {
			if !bytes.Equal(trust.Fingerprint(renewed.Leaf), trust.Fingerprint(own.Leaf)) {
				t.Error("the key has changed")
			}
			return
		}
	}
	t.Error("it was not renewed")
}
