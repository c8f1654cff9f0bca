package spool

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"gridiron/execd/fsguard"
	"gridiron/proto/pb"
)

// The names of a run's streams in its folder.
const (
	OutputFile = "output"
	ErrorFile  = "error"
)

// LargestStream gives the size of the largest stream of any run in a spool.
func LargestStream(spool string) (size uint64) {
	runs, _ := List(spool) // on failure there is nothing to compare
	for _, run := range runs {
		for _, name := range []string{OutputFile, ErrorFile} {
			if info, err := os.Lstat(Of(spool, run).Path(name)); err == nil {
				size = max(size, uint64(info.Size()))
			}
		}
	}
	return size
}

// Stream is the file in which a job's standard output or error waits to be delivered.
type Stream struct {
	file  *os.File
	owner *pb.User
	// Size is how much has been written to it.
	Size uint64
}

// MakeStream creates an empty file that only the user can read and write.
func MakeStream(path string, user *pb.User) (*Stream, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := chown(path, user); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Stream{file: file, owner: user}, nil
}

// FreeSpace is what a user could still write on the stream's file system.
func (s *Stream) FreeSpace() uint64 {
	var stat syscall.Statfs_t
	_ = syscall.Fstatfs(int(s.file.Fd()), &stat) // on failure there is no bound, and a write tells what is wrong
	return freeSpace(&stat)
}

func (s *Stream) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	s.Size += uint64(n)
	return n, err
}

// Close closes the file, and first restores it if it has been removed or replaced meanwhile.
func (s *Stream) Close() error {
	written, _ := s.file.Stat()
	if there, _ := os.Lstat(s.file.Name()); os.SameFile(written, there) {
		return s.file.Close()
	}
	defer s.file.Close()
	if err := Folder(filepath.Dir(s.file.Name())).Restore(); err != nil {
		return err
	}
	again, err := MakeStream(s.file.Name(), s.owner)
	if err != nil {
		return err
	}
	_, err = io.Copy(again, io.NewSectionReader(s.file, 0, int64(s.Size)))
	return errors.Join(err, again.file.Close())
}

// CheckFreeSpace fails if a user could write next to nothing in a folder. Root's writes, or a new folder, may still succeed there.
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
