package hostfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// ReplaceFile writes a file that only its owner may read, atomically and durably.
func ReplaceFile(path string, content []byte) error {
	return ReplaceFileWith(path, func(file io.Writer) error {
		_, err := file.Write(content)
		return err
	})
}

// ReplaceFileWith is ReplaceFile for what a function writes. If that fails, the old file stays.
func ReplaceFileWith(path string, write func(io.Writer) error) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), ".gridiron-new")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err := errors.Join(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(temporary.Name(), path), Sync(filepath.Dir(path)))
}

// Sync puts a file, or a folder's list of entries, on the disk.
func Sync(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
