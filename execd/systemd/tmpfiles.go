// Package systemd keeps the system's housekeeping away from what jobs still use.
package systemd

import (
	"os"
	"syscall"
)

// Lock keeps systemd-tmpfiles from ageing a folder and all in it. It skips
// any folder on which somebody holds a BSD lock (tmpfiles.d(5)). A nil Lock holds nothing.
type Lock struct{ folder *os.File }

// LockFolder locks a folder. It gives nil if the folder is gone, or its file system has no locks.
func LockFolder(path string) *Lock {
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(folder.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		_ = folder.Close()
		return nil
	}
	return &Lock{folder}
}

// Needed reports whether the folder is still there.
func (l *Lock) Needed() bool {
	if l == nil {
		return false
	}
	locked, _ := l.folder.Stat()
	there, _ := os.Lstat(l.folder.Name())
	return os.SameFile(locked, there)
}

// Release lets the folder age again.
func (l *Lock) Release() {
	if l != nil {
		_ = l.folder.Close() // it was only read
	}
}
