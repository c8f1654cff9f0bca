package trust

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// fileHeader stands before the PEM blocks, where PEM readers allow text.
const fileHeader = "Gridiron credentials, format 1\n"

// Save replaces a file, all at once and durably, with a key and its chain of DER certificates.
func Save(path string, key crypto.PrivateKey, chain ...[]byte) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	content := append([]byte(fileHeader), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...)
	for _, certificate := range chain {
		content = append(content, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return Replace(path, content)
}

// Replace writes a file that only its owner may read, all at once and durably.
func Replace(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".credentials")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Load reads what Save wrote. The authority is the last of the chain.
func Load(path string) (own *tls.Certificate, authority *x509.Certificate, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	if !bytes.HasPrefix(content, []byte(fileHeader)) {
		return nil, nil, fmt.Errorf("%s is not in a format that this release reads", path)
	}
	pair, err := tls.X509KeyPair(content, content)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	authority, err = x509.ParseCertificate(pair.Certificate[len(pair.Certificate)-1])
	return &pair, authority, err
}
