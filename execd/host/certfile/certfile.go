// Package certfile reads and writes the PEM file that holds a daemon's key and certificates.
package certfile

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/trust"
)

// A file begins with one of these lines, which PEM readers skip. Format 2 is for a file with more than one authority in it.
const (
	format1 = "Gridiron credentials, format 1\n"
	format2 = "Gridiron credentials, format 2\n"
)

// Encode gives the file's content for a key and its chain of DER certificates.
func Encode(key crypto.PrivateKey, chain ...[]byte) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	authorities, err := trust.AuthoritiesIn(chain)
	if err != nil {
		return nil, err
	}
	header := format1
	if len(authorities) > 1 {
		header = format2
	}
	content := append([]byte(header), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...)
	for _, certificate := range chain {
		content = append(content, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})...)
	}
	return content, nil
}

// Save writes the file, atomically and durably.
func Save(path string, key crypto.PrivateKey, chain ...[]byte) error {
	content, err := Encode(key, chain...)
	if err != nil {
		return err
	}
	return hostfs.ReplaceFile(path, content)
}

// Decode reads what Encode wrote. Its errors are worded to follow the file's name.
func Decode(content []byte) (*tls.Certificate, trust.Authorities, error) {
	if !bytes.HasPrefix(content, []byte(format1)) && !bytes.HasPrefix(content, []byte(format2)) {
		return nil, nil, errors.New("is not in a format that this release reads")
	}
	pair, err := tls.X509KeyPair(content, content)
	authorities, chainErr := trust.AuthoritiesIn(pair.Certificate)
	if err := cmp.Or(err, chainErr); err != nil {
		return nil, nil, fmt.Errorf("is damaged: %w", err)
	}
	return &pair, authorities, nil
}

func Load(path string) (*tls.Certificate, trust.Authorities, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	own, authorities, err := Decode(content)
	if err != nil {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	}
	return own, authorities, nil
}
