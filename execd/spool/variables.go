package spool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"gridiron/proto/pb"
)

// variablesFile has the name that Grid Engine's hooks know. It is never changed in place: whoever
// could write to the last one, and may still have it open, has no hold on the next.
const variablesFile = "environment"

// ShowVariables writes the job's variables, for some users to read and none but root to change. They may hold
// secrets, so on a file system without access control lists only root can read them.
func (f Folder) ShowVariables(text []byte, readers []uint32) error {
	return f.replaceVariables(text, func(path string) error { return permit(path, 0o6, 0o4, readers) })
}

// LendVariables writes the job's variables, for one user to read and change.
func (f Folder) LendVariables(text []byte, user *pb.User) error {
	return f.replaceVariables(text, func(path string) error { return chown(path, user) })
}

// replaceVariables leaves no file if it fails, since a hook must not take a stale one for its own.
// It does not rename a new file over the old, at which ext4 would begin to write it to the disk.
func (f Folder) replaceVariables(text []byte, open func(path string) error) error {
	path := f.Path(variablesFile)
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	err := os.WriteFile(path, text, 0o600)
	if err == nil {
		err = open(path)
	}
	if err != nil {
		f.RemoveVariables()
	}
	return err
}

// ReadVariables reads what a hook has made of the file, which must be a regular one of at most that size.
func (f Folder) ReadVariables(limit int) ([]byte, error) {
	file, err := os.OpenFile(f.Path(variablesFile), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: file.Name(), Err: errors.New("not a regular file")}
	}
	text, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(text) > limit {
		return nil, fmt.Errorf("%s has grown past %d bytes", file.Name(), limit)
	}
	return text, err
}

// RemoveVariables lets the folder be used again.
func (f Folder) RemoveVariables() {
	_ = os.Remove(f.Path(variablesFile)) // what stays goes with the folder
}
