// Package vault is all that one server keeps on disk: the store, and the accounting that is derived from it.
package vault

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/ledger"
	"gridiron/server/state"
	"gridiron/server/store"
)

// The files of a state folder, besides the ledger's.
const (
	StoreFile     = "server.db"
	AuthorityFile = "authority.pem"
)

// Vault is safe for concurrent use.
type Vault struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	Dir    string
	// writing keeps a commit and a copy from overtaking each other on their way to the ledger.
	writing sync.Mutex
}

// Open opens the files in a folder, or makes them.
func Open(dir string, log *slog.Logger) (v *Vault, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	// The authority is made after the store. Starting afresh would end every job on every host.
	v, path := &Vault{Dir: dir}, filepath.Join(dir, StoreFile)
	if info, err := os.Stat(path); exists(filepath.Join(dir, AuthorityFile)) && (os.IsNotExist(err) || err == nil && info.Size() == 0) {
		return nil, boltfile.Damaged(path, fmt.Errorf("it is missing or empty, though %s shows that a cluster lived here", AuthorityFile))
	}
	if v.Store, err = store.Open(path); err != nil {
		return nil, err
	}
	if v.Ledger, err = ledger.Open(dir, log); err != nil {
		return nil, errors.Join(err, v.Store.Close())
	}
	if err := v.account(); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// account hands the ledger what a crash or a failure may have kept from it.
func (v *Vault) account() error {
	endings, err := v.Store.Unaccounted()
	if err == nil {
		v.Ledger.Append(endings)
	}
	return err
}

// Close copies what is left to the accounting.
func (v *Vault) Close() error { return errors.Join(v.Ledger.Close(), v.Store.Close()) }

// Commit returns once all of it is on disk, and its endings can be read from the Ledger.
func (v *Vault) Commit(commit *pb.Commit) error {
	v.writing.Lock()
	defer v.writing.Unlock()
	if err := v.Store.Commit(commit, v.Ledger.Copied()); err != nil {
		// After a failed sync, it may be there all the same.
		return errors.Join(err, v.account())
	}
	if v.Ledger.Append(commit.Endings); commit.KeepSince != nil {
		v.Ledger.Expire(commit.KeepSince.AsTime())
	}
	return nil
}

// Load rebuilds the state, and gives the number of its last commit.
func (v *Vault) Load() (*state.State, uint64, error) {
	loaded, commit, err := v.Store.Load()
	if err != nil {
		return nil, 0, err
	}
	if accounted := v.Ledger.Last(); accounted > loaded.LastEnding {
		// New endings would be taken for ones that it has, and job numbers would repeat.
		return nil, 0, fmt.Errorf("the accounting has %d endings and the store knows of %d, so they are not of one time: "+
			"put back the matching server.db, or move the accounting files away", accounted, loaded.LastEnding)
	}
	return loaded, commit, nil
}
