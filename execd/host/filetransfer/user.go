// Package filetransfer reads and writes users' files for jobs, as those users, and
// carries them between daemons. The protocol is in files.proto.
package filetransfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// User is a job's owner, as this host knows them.
type User struct {
	uid uint32
	// gids holds every group, first the one that new files get.
	gids []uint32
	home string
}

// LookUp finds a job's owner. group, if it is one of theirs, replaces the primary one.
func LookUp(ctx context.Context, owner *pb.User, group string) (*User, error) {
	return lookUp(ctx, owner, group, true)
}

func lookUp(ctx context.Context, owner *pb.User, group string, checkUID bool) (*User, error) {
	ctx, cancel := context.WithTimeout(ctx, passwd.OwnerTimeout)
	defer cancel()
	account, err := passwd.OwnerOrLast(ctx, owner, group)
	if err == nil && checkUID {
		err = passwd.CheckUID(account, owner)
	}
	if err == nil {
		err = passwd.CheckBecome(account)
	}
	if err != nil {
		return nil, err
	}
	return &User{account.User.Uid, account.Gids, string(account.Home)}, nil
}

// Do calls work with the user's rights in place of root's. Goroutines that work starts do not have them.
func (u *User) Do(work func() error) error { return hostfs.AsUser(u.uid, u.gids, work) }

// absolute takes a relative path from the home folder.
func (u *User) absolute(path []byte) string {
	if filepath.IsAbs(string(path)) {
		return string(path)
	}
	return join(u.home, strings.TrimPrefix(string(path), "~/"))
}

// join does not clean the path as filepath.Join would, since only the kernel knows what ".." means after a link.
func join(folder, name string) string {
	if name == "" {
		return folder
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}

// open never waits for the other end of a pipe. It also refuses a file that the user cannot reach by its
// real name, since /proc/self would hand the daemon's own files to any of its threads.
func open(path string, flags int) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if errors.Is(err, syscall.ENXIO) {
		return nil, nil, openError(path, "nobody reads from it")
	} else if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !reachableByName(file, info) {
		err = &fs.PathError{Op: "open", Path: path, Err: syscall.EACCES}
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func reachableByName(file *os.File, info fs.FileInfo) (ok bool) {
	raw, err := file.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		named, err := os.Stat(name)
		ok = err == nil && os.SameFile(info, named) && !strings.HasPrefix(name, "/proc/")
	}) == nil && ok
}

func openError(path, why string) error {
	return &fs.PathError{Op: "open", Path: path, Err: errors.New(why)}
}

// Explain words an error for a job's owner. It leaves out the path if that is the one they know it to be about.
func Explain(err error, known string) string {
	text := err.Error()
	failure, hasPath := errors.AsType[*fs.PathError](err)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		text = strings.ToUpper(errno.Error()[:1]) + errno.Error()[1:] // as strerror has it
	} else if hasPath {
		text = failure.Err.Error()
	}
	if hasPath && failure.Path != known {
		text = failure.Path + ": " + text
	}
	return wire.Text(text)
}
