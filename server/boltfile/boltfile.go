// Package boltfile opens the server's bbolt files, which may be damaged or mostly empty.
package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"gridiron/execd/host/hostfs"
)

// Shrink rewrites a file only if at least this many bytes of it, and at least half, are free.
const minReclaimed = 16 << 20

// ErrDamaged is wrapped by every error for which a file's content is to blame.
var ErrDamaged = errors.New("is damaged")

// Damage names a file and what is wrong with it.
type Damage struct {
	Path  string
	Fault error
}

func (d Damage) Error() string   { return fmt.Sprintf("%s %v: %v", d.Path, ErrDamaged, d.Fault) }
func (d Damage) Unwrap() []error { return []error{ErrDamaged, d.Fault} }

func Damaged(path string, fault error) error { return Damage{path, fault} }

// Guard runs a function that reads a file. At a bad page bbolt panics or reads beyond the file's end, and Guard turns both into a Damage.
func Guard(path string, read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = Damaged(path, fmt.Errorf("a page cannot be read (%v)", fault))
		}
	}()
	return read()
}

// View runs a read-only transaction under Guard.
func View(db *bolt.DB, read func(*bolt.Tx) error) error {
	return Guard(db.Path(), func() error { return db.View(read) })
}

// Key encodes a number so that keys sort as their numbers do.
func Key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func CreateBuckets(tx *bolt.Tx, names []string) error {
	for _, name := range names {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}

func Open(path string) (db *bolt.DB, err error) {
	var file *os.File
	options := &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	err = Guard(path, func() (err error) {
		db, err = bolt.Open(path, 0o600, options)
		// The operating system's errors have this method, and bbolt's own do not.
		_, system := errors.AsType[interface {
			error
			Timeout() bool
		}](err)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, bolterrors.ErrTimeout):
			return fmt.Errorf("%s is in use by another server", path)
		case system:
			return fmt.Errorf("%s: %w", path, err)
		}
		return Damaged(path, err)
	})
	if err != nil {
		// After a panic, bbolt still holds its lock. Otherwise it has closed the file, and these do nothing.
		_, _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close()
		return nil, err
	}
	if err := errors.Join(View(db, checkSize), hostfs.Sync(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func checkSize(tx *bolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err == nil && info.Size() < tx.Size() {
		return Damaged(tx.DB().Path(), fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size()))
	}
	return err
}

// Shrink rewrites a file that is mostly free pages, and returns the new one. In any other case, as when the disk has
// no room for the copy, it returns db: bbolt reuses free pages, so the file is only larger than it need be.
//
//nolint:nilerr // as above
func Shrink(db *bolt.DB) (*bolt.DB, error) {
	info, err := os.Stat(db.Path())
	free := int64(db.Stats().FreePageN) * int64(db.Info().PageSize)
	if err != nil || free < minReclaimed || free < info.Size()/2 {
		return db, nil
	}
	draft, err := Draft(db.Path())
	if err != nil {
		return db, nil
	}
	if Guard(db.Path(), func() error { return bolt.Compact(draft, db, 16<<20) }) != nil {
		Discard(draft)
		return db, nil
	}
	return Replace(db, draft)
}

// Draft creates an empty file that is to replace the one at path.
func Draft(path string) (*bolt.DB, error) {
	path += ".draft"
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return bolt.Open(path, 0o600, &bolt.Options{NoSync: true, FreelistType: bolt.FreelistMapType})
}

func Discard(draft *bolt.DB) {
	path := draft.Path()
	_, _ = draft.Close(), os.Remove(path) // the next Draft removes what is left
}

// Install closes a draft and gives it its final name. If that fails, the draft is removed.
func Install(draft *bolt.DB, path string) error {
	from := draft.Path()
	defer os.Remove(from)
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(from, path)
}

// Replace is Install over a file that is open. It returns the handle to use from then on, and closes the others.
func Replace(db, draft *bolt.DB) (*bolt.DB, error) {
	path := db.Path()
	if err := Install(draft, path); err != nil {
		return db, err
	}
	opened, err := Open(path)
	if closed := db.Close(); err != nil {
		return db, errors.Join(err, closed)
	}
	return opened, nil
}

// Unmap frees the resident memory that reading a whole file has taken. The pages stay in the kernel's cache.
func Unmap(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED) // it is only advice
}
