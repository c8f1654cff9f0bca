// Package storage is all that one server keeps on disk: the store, and the accounting that is derived from it.
package storage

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
	RaftFolder    = "raft"
)

// Storage is safe for concurrent use.
type Storage struct {
	Store  *store.Store
	Ledger *ledger.Ledger
	Dir    string
	// writing keeps a commit and a copy from overtaking each other on their way to the ledger.
	writing sync.Mutex
}

// Open opens the files in a folder, or makes them.
func Open(dir string, log *slog.Logger) (*Storage, error) {
	s, err := OpenStore(dir)
	if err != nil {
		return nil, err
	}
	stored, err := storedIn(s)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	l, err := ledger.Open(dir, stored, log)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &Storage{Store: s, Ledger: l, Dir: dir}, nil
}

// OpenStore makes a store only where no cluster has lived. Starting afresh would end every job on every host.
func OpenStore(dir string) (*store.Store, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, StoreFile)
	if info, err := os.Stat(path); os.IsNotExist(err) || err == nil && info.Size() == 0 {
		// The store is made before any of these.
		for _, name := range []string{AuthorityFile, ledger.IndexFile, RaftFolder, ledger.TextFile} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil && (name != ledger.TextFile || ledger.WroteText(dir)) {
				return nil, boltfile.Damaged(path, fmt.Errorf("it is missing or empty, though %s shows that a cluster lived here", name))
			}
		}
	}
	return store.Open(path)
}

func storedIn(s *store.Store) (ledger.Stored, error) {
	position, err := s.Position()
	if err != nil {
		return ledger.Stored{}, err
	}
	endings, err := s.Unaccounted()
	return ledger.Stored{Last: position.LastSequence, Endings: endings, Private: position.PrivateJobs}, err
}

// account hands the ledger what a crash or a failure may have kept from it.
func (v *Storage) account() error {
	stored, err := storedIn(v.Store)
	if err == nil {
		v.tell(stored.Private, stored.Endings)
	}
	return err
}

// tell gives the ledger the mode of its text file before the lines that go there.
func (v *Storage) tell(private *bool, endings []*pb.AccountingRecord) {
	if private != nil {
		v.Ledger.SetPrivate(*private)
	}
	v.Ledger.Append(endings)
}

// Close copies what is left to the accounting.
func (v *Storage) Close() error { return errors.Join(v.Ledger.Close(), v.Store.Close()) }

// Commit returns once all of it is on disk, and its endings can be read from the Ledger.
func (v *Storage) Commit(commit *pb.Commit) error {
	v.writing.Lock()
	defer v.writing.Unlock()
	if err := v.Store.Commit(commit, v.Ledger.Copied()); err != nil {
		// After a failed sync, it may be there all the same.
		return errors.Join(err, v.account())
	}
	v.tell(commit.PrivateJobs, commit.Accounting)
	if commit.KeepSince != nil {
		v.Ledger.Expire(commit.KeepSince.AsTime())
	}
	return nil
}

// ErrOlderStore says that the accounting has come further than the store. New endings would be taken for ones that it has, and job numbers would repeat.
var ErrOlderStore = errors.New("it is an older copy")

// Load rebuilds the state, and gives the number of its last commit.
func (v *Storage) Load() (*state.State, uint64, error) {
	loaded, commit, err := v.Store.Load()
	if err != nil {
		return nil, 0, err
	}
	if accounted := v.Ledger.Last(); accounted > loaded.LastEnding {
		return nil, 0, v.olderStore("it knows of %d endings, and %s has %d", loaded.LastEnding, ledger.IndexFile, accounted)
	}
	return loaded, commit, nil
}

// CheckText is for a server that is alone. One of several gets the later commits from the others.
func (v *Storage) CheckText() error {
	if v.Ledger.TextAhead() {
		return v.olderStore("the file %s has jobs that ended later than any which it knows of", ledger.TextFile)
	}
	return nil
}

func (v *Storage) olderStore(format string, args ...any) error {
	return boltfile.Damaged(filepath.Join(v.Dir, StoreFile), fmt.Errorf("%w: %s", ErrOlderStore, fmt.Sprintf(format, args...)))
}
