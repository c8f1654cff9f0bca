package spool

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"gridiron/proto/pb"
)

// The names of a run's streams in its folder.
const (
	OutputFile = "output"
	ErrorFile  = "error"
)

// LargestStream gives the size of the largest in a spool, of any run.
func LargestStream(spool string) (size uint64) {
	runs, _ := List(spool) // then it has none to compare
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

// FreeSpace is what a user could still write on its file system.
func (s *Stream) FreeSpace() uint64 {
	var stat syscall.Statfs_t
	_ = syscall.Fstatfs(int(s.file.Fd()), &stat) // then there is no bound, and a write tells what is wrong
	return freeSpace(&stat)
}

func (s *Stream) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	s.Size += uint64(n)
	return n, err
}

// Close puts the file back if it has been removed or replaced meanwhile.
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
