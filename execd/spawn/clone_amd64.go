//go:build !race

package spawn

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// childStack is far more than the linker lets a chain of nosplit functions use.
type childStack [512]uint64

// clone makes a child that shares the parent's memory, on a stack of its own, which
// spares copying the page tables: a sixth of what a short task costs in all.
// Unlike vfork, it leaves the parent free while the child waits for a slow file.
//
//go:norace
//go:nosplit
func clone(r *childArgs) (uintptr, syscall.Errno) {
	stack, size := uintptr(unsafe.Pointer(&r.stack)), unsafe.Sizeof(r.stack)
	sharing := uintptr(unix.CLONE_VM)
	if r.ownMemory {
		sharing = 0
	}
	if r.clone.flags == 0 {
		return cloneAndRun(unix.SYS_CLONE, sharing|uintptr(unix.SIGCHLD), stack+size, r)
	}
	r.clone.flags |= uint64(sharing)
	r.clone.stack, r.clone.stackSize = uint64(stack), uint64(size)
	return cloneAndRun(unix.SYS_CLONE3, uintptr(unsafe.Pointer(&r.clone)), unsafe.Sizeof(r.clone), r)
}

// cloneAndRun makes the system call, and in the child calls childMain.
func cloneAndRun(call, a, b uintptr, r *childArgs) (pid uintptr, errno syscall.Errno)

// Only the assembly calls childMain, which linters do not see.
var _ = childMain
