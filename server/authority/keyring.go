package authority

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"gridiron/execd/host/certfile"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/trust"
)

// NextSuffix is added to the name of the authority's file for the key of a rotation that is under way.
const NextSuffix = ".next"

// Keyring is one server's side of the rotation in authority.proto. It is safe for concurrent use.
type Keyring struct {
	// Identity is the server's own certificate and the authorities that it trusts. The Keyring keeps it up to date.
	Identity   *trust.Identity
	path, host string
	present    atomic.Pointer[Authority]

	mu sync.Mutex
	// next is nil unless the server has prepared for a rotation.
	next *Authority
}

// OpenKeyring reads the authority for the server on a host, and creates it the first time.
func OpenKeyring(path, host string) (*Keyring, error) {
	present, err := Open(path)
	if err != nil {
		return nil, err
	}
	k := &Keyring{path: path, host: host, Identity: new(trust.Identity)}
	k.present.Store(present)
	switch next, err := load(path + NextSuffix); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case next.follows(present):
		k.next = next
	}
	return k, k.certify()
}

func (a *Authority) follows(earlier *Authority) bool {
	return a.Authorities[1:].Has(earlier.Fingerprint())
}

// Present is the authority that the server trusts, signs hosts' certificates with, and hands to new servers and backups.
func (k *Keyring) Present() *Authority { return k.present.Load() }

// KeepCertified gives the server a fresh certificate whenever that is due, until ctx ends.
func (k *Keyring) KeepCertified(ctx context.Context) (err error) {
	for ticks := time.Tick(time.Hour); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if k.Identity.RenewalDue(time.Now()) {
			k.mu.Lock()
			err = k.certify()
			k.mu.Unlock()
		}
	}
	return err
}

func (k *Keyring) certify() error {
	certificate, err := cmp.Or(k.next, k.Present()).ForServer(k.host)
	if err == nil {
		k.Identity.Replace(k.Present().Authorities, certificate)
	}
	return err
}

// Propose makes the authority for a rotation. If an earlier rotation broke off, the new authority follows
// that rotation's, since another server may have adopted it.
func (k *Keyring) Propose() (*Authority, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return cmp.Or(k.next, k.Present()).successor()
}

// Prepare takes the file of a proposed authority. The server then shows a certificate from that, and goes on trusting the present one.
func (k *Keyring) Prepare(file []byte) error {
	own, authorities, err := certfile.Decode(file)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	next := &Authority{authorities, own.PrivateKey}
	if !next.follows(k.Present()) {
		return errors.New("the new key does not follow this server's")
	}
	if err := next.save(k.path + NextSuffix); err != nil {
		return err
	}
	k.next = next
	return k.certify()
}

// Adopt makes the prepared authority the present one, if it has this fingerprint. It reports whether it did so.
func (k *Keyring) Adopt(fingerprint []byte) (bool, error) {
	// Every check-in comes here, and must not wait behind a write to a disk that hangs.
	if k.Present().Has(fingerprint) {
		return false, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next == nil || !bytes.Equal(k.next.Fingerprint(), fingerprint) {
		return false, nil
	}
	if err := os.Rename(k.path+NextSuffix, k.path); err != nil {
		return false, err
	}
	k.present.Store(k.next)
	k.next = nil
	return true, errors.Join(k.certify(), hostfs.Sync(filepath.Dir(k.path)))
}
