package certfile

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// chainOf gives so many authorities, the newest first, and the key of that one.
func chainOf(t *testing.T, length int) (key ed25519.PrivateKey, chain [][]byte) {
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	for range length {
		public, next, _ := ed25519.GenerateKey(nil)
		if key == nil {
			key = next
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
		if err != nil {
			t.Fatal(err)
		}
		key, chain = next, append([][]byte{der}, chain...)
	}
	return key, chain
}

func TestAFileIsReadBackAndHasTheOldestFormatThatHoldsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "host.pem")
	for length, header := range map[int]string{1: format1, 3: format2} {
		key, chain := chainOf(t, length)
		if err := Save(path, key, chain...); err != nil {
			t.Fatal(err)
		}
		own, authorities, err := Load(path)
		if err != nil || !key.Equal(own.PrivateKey) || len(authorities) != length {
			t.Errorf("got %d of %d authorities, and %v", len(authorities), length, err)
		}
		if content, _ := os.ReadFile(path); !bytes.HasPrefix(content, []byte(header)) {
			t.Errorf("%d authorities begin with %.40q", length, content)
		}
	}
}

func TestADamagedFileIsRefusedByName(t *testing.T) {
	key, chain := chainOf(t, 2)
	whole, err := Encode(key, chain...)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "host.pem")
	for content, want := range map[string]string{
		strings.Replace(string(whole), "format 2", "format 3", 1): " is not in a format",
		string(whole[:100]): " is damaged",
		string(whole[:bytes.LastIndex(whole, []byte("-----BEGIN"))]): " is damaged: it is cut short",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := Load(path); err == nil || !strings.HasPrefix(err.Error(), path+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
