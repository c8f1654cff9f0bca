// Package storage joins the two things that a server keeps on disk: the store, and the accounting ledger that is fed from it.
package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"gridiron/execd/host/hostfs"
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
	// writing keeps the records of a commit and of a copy in order on their way to the ledger.
	writing sync.Mutex
}

// Open opens the files in a folder, or creates them.
func Open(dir string, log *slog.Logger) (*Storage, error) {
	st, stored, err := openStore(dir)
	if err != nil {
		return nil, err
	}
	l, err := ledger.Open(dir, stored, log)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return &Storage{Store: st, Ledger: l, Dir: dir}, nil
}

// openStore creates a store only where no cluster has lived. Starting afresh would end every job on every host.
func openStore(dir string) (_ *store.Store, stored ledger.Stored, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, stored, err
	}
	path := filepath.Join(dir, StoreFile)
	if info, err := os.Stat(path); os.IsNotExist(err) || err == nil && info.Size() == 0 {
		// The store is created before any of these.
		for _, name := range []string{AuthorityFile, ledger.IndexFile, RaftFolder, ledger.TextFile} {
			if hostfs.Exists(filepath.Join(dir, name)) && (name != ledger.TextFile || ledger.WroteText(dir)) {
				return nil, stored, boltfile.Damaged(path, fmt.Errorf("it is missing or empty, though %s shows that a cluster lived here", name))
			}
		}
	}
	st, err := store.Open(path)
	if err != nil {
		return nil, stored, err
	}
	if stored, err = storedIn(st); err != nil {
		return nil, stored, errors.Join(err, st.Close())
	}
	return st, stored, nil
}

func storedIn(s *store.Store) (ledger.Stored, error) {
	position, err := s.Position()
	if err != nil {
		return ledger.Stored{}, err
	}
	records, err := s.Unaccounted()
	return ledger.Stored{Last: position.LastSequence, Records: records, Private: position.PrivateJobs}, err
}

// catchUp hands the ledger the records that a crash or a failure may have kept from it.
func (s *Storage) catchUp() error {
	stored, err := storedIn(s.Store)
	if err == nil {
		s.feed(stored.Private, stored.Records)
	}
	return err
}

// feed sets the mode of the text file before it hands over the records whose lines go there.
func (s *Storage) feed(private *bool, records []*pb.AccountingRecord) {
	if private != nil {
		s.Ledger.SetPrivate(*private)
	}
	s.Ledger.Append(records)
}

// Close copies the remaining records to the accounting files, and closes all files.
func (s *Storage) Close() error { return errors.Join(s.Ledger.Close(), s.Store.Close()) }

// Commit returns once the commit is on disk, and its accounting records can be read from the Ledger.
func (s *Storage) Commit(commit *pb.Commit) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.Store.Commit(commit, s.Ledger.Copied()); err != nil {
		// After a failed sync, the commit may be on disk all the same.
		return errors.Join(err, s.catchUp())
	}
	s.feed(commit.PrivateJobs, commit.Accounting)
	if commit.KeepSince != nil {
		s.Ledger.Expire(commit.KeepSince.AsTime())
	}
	if commit.KeepDaysSince != nil {
		s.Ledger.ExpireDays(commit.KeepDaysSince.AsTime())
	}
	return nil
}

// ErrOlderStore says that the accounting has come further than the store. New records would be taken for
// ones that the accounting has, and job numbers would repeat.
var ErrOlderStore = errors.New("it is an older copy")

// Load rebuilds the state, and returns it with the number of its last commit.
func (s *Storage) Load() (*state.State, uint64, error) {
	loaded, commit, err := s.Store.Load()
	if err != nil {
		return nil, 0, err
	}
	if accounted := s.Ledger.Last(); accounted > loaded.LastSequence {
		return nil, 0, s.olderStore("it knows of %d accounting records, and %s has %d", loaded.LastSequence, ledger.IndexFile, accounted)
	}
	return loaded, commit, nil
}

// CheckText refuses a store that is older than the accounting's text file. Only a lone server calls it, since one of
// several gets the later commits from the others.
func (s *Storage) CheckText() error {
	if s.Ledger.TextAhead {
		return s.olderStore("the file %s has jobs that ended later than any which it knows of", ledger.TextFile)
	}
	return nil
}

func (s *Storage) olderStore(format string, args ...any) error {
	return boltfile.Damaged(filepath.Join(s.Dir, StoreFile), fmt.Errorf("%w: %s", ErrOlderStore, fmt.Sprintf(format, args...)))
}
