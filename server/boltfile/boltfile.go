// Package boltfile opens the server's bbolt files, which may be damaged or mostly empty.
package boltfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// A file is rewritten when it has this much free, and that is most of it.
const worthReclaiming = 16 << 20

// ErrDamaged is in every error that a file's content is to blame for.
var ErrDamaged = errors.New("is damaged")

// Damage names a file and what is wrong with it.
type Damage struct {
	Path  string
	Fault error
}

func (d Damage) Error() string   { return fmt.Sprintf("%s %v: %v", d.Path, ErrDamaged, d.Fault) }
func (d Damage) Unwrap() []error { return []error{ErrDamaged, d.Fault} }

// Damaged gives a Damage.
func Damaged(path string, fault error) error { return Damage{path, fault} }

// Guard runs a function that reads a file. On a bad page bbolt panics, or reads beyond the file's end.
func Guard(path string, read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = Damaged(path, fmt.Errorf("a page cannot be read (%v)", fault))
		}
	}()
	return read()
}

// Open opens a file or makes it.
func Open(path string) (db *bolt.DB, err error) {
	var file *os.File
	options := &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
		file, err = os.OpenFile(name, flag, mode)
		return file, err
	}
	err = Guard(path, func() (err error) {
		db, err = bolt.Open(path, 0o600, options)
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
	if err := errors.Join(whole(db), SyncFolder(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func whole(db *bolt.DB) error {
	return Guard(db.Path(), func() error {
		return db.View(func(tx *bolt.Tx) error {
			info, err := os.Stat(db.Path())
			if err == nil && info.Size() < tx.Size() {
				err = Damaged(db.Path(), fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size()))
			}
			return err
		})
	})
}

// Shrink gives the file's free pages back if they are many. Otherwise, and where there is no room for the
// copy, it gives db itself: bbolt reuses such pages, so the file is only larger than it need be.
func Shrink(db *bolt.DB) (*bolt.DB, error) {
	info, err := os.Stat(db.Path())
	free := int64(db.Stats().FreePageN) * int64(db.Info().PageSize)
	if err != nil || free < worthReclaiming || free < info.Size()/2 {
		return db, nil //nolint:nilerr // as above
	}
	draft, err := Draft(db.Path())
	if err != nil {
		return db, nil //nolint:nilerr // as above
	}
	if Guard(db.Path(), func() error { return bolt.Compact(draft, db, 16<<20) }) != nil {
		Discard(draft)
		return db, nil //nolint:nilerr // as above
	}
	return Replace(db, draft)
}

// Draft makes an empty file that is to take the place of another.
func Draft(path string) (*bolt.DB, error) {
	path += ".draft"
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return bolt.Open(path, 0o600, &bolt.Options{NoSync: true, FreelistType: bolt.FreelistMapType})
}

// Discard removes a draft.
func Discard(draft *bolt.DB) {
	path := draft.Path()
	_, _ = draft.Close(), os.Remove(path) // the next Draft does so too
}

// Replace puts a draft in the place of a file. It closes both, and gives whichever is there afterwards.
func Replace(db, draft *bolt.DB) (*bolt.DB, error) {
	path, from := db.Path(), draft.Path()
	err := errors.Join(draft.Sync(), draft.Close())
	if err == nil {
		err = os.Rename(from, path)
	}
	if err != nil {
		return db, errors.Join(err, os.Remove(from))
	}
	opened, err := Open(path)
	if closed := db.Close(); err != nil {
		return db, errors.Join(err, closed)
	}
	return opened, nil
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Unmap takes a file that has been read whole out of the process's resident memory. It stays in the kernel's cache.
func Unmap(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED) // it is only advice
}
