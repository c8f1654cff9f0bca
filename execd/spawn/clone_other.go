// The race detector would run its own code in a child that shares the parent's memory.
//go:build !amd64 || race

package spawn

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// childStack is not needed by a child that has a copy of the parent's.
type childStack struct{}

//go:norace
//go:nosplit
func clone(r *childArgs) (pid uintptr, errno syscall.Errno) {
	if r.clone.flags == 0 {
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	} else {
		pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE3, uintptr(unsafe.Pointer(&r.clone)), unsafe.Sizeof(r.clone), 0, 0, 0, 0)
	}
	if pid == 0 && errno == 0 {
		childMain(r)
	}
	return pid, errno
}
