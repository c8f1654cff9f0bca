package spool

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"syscall"

	"gridiron/execd/fsguard"
)

// CheckFreeSpace fails where a user could write next to nothing. Root, or a new folder, may still fit there.
func CheckFreeSpace(dir string) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	if freeSpace(&stat) < MinFreeSpace {
		return &fs.PathError{Op: "write in", Path: dir, Err: syscall.ENOSPC}
	}
	return nil
}

// freeSpace is what a user could still write. A file system with no blocks has no fixed size.
func freeSpace(stat *syscall.Statfs_t) uint64 {
	if stat.Blocks == 0 {
		return math.MaxUint64
	}
	return stat.Bavail * uint64(stat.Bsize)
}

// Probe tests that something can be written in a folder.
func Probe(dir string) error {
	return fsguard.Do(dir, func() error {
		file, err := os.CreateTemp(dir, ".gridiron-probe")
		if err != nil {
			return err
		}
		_, err = file.Write(make([]byte, MinFreeSpace))
		return errors.Join(err, file.Close(), os.Remove(file.Name()), CheckFreeSpace(dir))
	})
}
