package hostfs

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// AsUser calls work with a user's rights in place of root's. Goroutines that work starts do not have them.
//
// Linux keeps an identity for each thread, so this costs six system calls where a process would cost milliseconds.
func AsUser(uid uint32, gids []uint32, work func() error) error {
	if os.Getuid() != 0 {
		return work()
	}
	groups, err := os.Getgroups()
	if err != nil {
		return err
	}
	gid, own := uint32(os.Getgid()), make([]uint32, len(groups))
	for i, group := range groups {
		own[i] = uint32(group)
	}
	runtime.LockOSThread()
	defer func() {
		if err := errors.Join(setEffective(unix.SYS_SETRESUID, 0), setGroups(gid, own)); err != nil && os.Geteuid() != 0 {
			panic("a thread cannot become root again: " + err.Error())
		}
		runtime.UnlockOSThread()
	}()
	if err := errors.Join(setGroups(gids[0], gids), setEffective(unix.SYS_SETRESUID, uid)); err != nil {
		return fmt.Errorf("can't become uid %d: %w", uid, err)
	}
	return work()
}

// setGroups makes raw system calls, because package syscall would change every thread.
func setGroups(primary uint32, groups []uint32) error {
	list := unsafe.Pointer(unsafe.SliceData(groups)) //nolint:gosec // a raw call takes a raw pointer
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(list), 0); errno != 0 {
		return errno
	}
	return setEffective(unix.SYS_SETRESGID, primary)
}

// setEffective keeps the real and saved ids, so that the thread can become root again and the user cannot signal it.
func setEffective(call uintptr, id uint32) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}
