//go:build linux && (amd64 || arm64 || ppc64le || riscv64)

package spawn

// Between fork and exec the child is a thread of a Go program with no runtime
// behind it. So nothing below may allocate, grow the stack, write a pointer or
// take a lock: it is raw system calls on what prepare has laid out.
// The directive go:nosplit also turns off the pointer checks of a race build.

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These block signals and forbid stack growth around a fork, as in package syscall.
//
//go:linkname beforeFork syscall.runtime_BeforeFork
func beforeFork()

//go:linkname afterFork syscall.runtime_AfterFork
func afterFork()

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, _, _, _, exitSignal, stack, stackSize, _, _, _, cgroup uint64
}

// childArgs is all that the child uses between fork and exec.
type childArgs struct {
	clone                          cloneArgs
	programs, arguments, variables []*byte // each ends with nil
	paths                          []*byte // of the three streams, the folder and /dev/null
	streams                        [3]Stream
	terminal, ownMemory            bool
	owner, runAs                   *User
	limits                         []Limit
	nice                           int
	umask                          uint32
	affinity, nodes                unix.CPUSetDynamic
	memory                         MemoryPolicy
	report                         uintptr
	// cgroupTasks are the descriptors of Cgroup.Tasks. Whoever writes self to one joins its cgroup.
	cgroupTasks []uintptr
	self        byte
	// signals are those that the child must give their default action.
	signals signalSet
	// zeros is both a struct sigaction for SIG_DFL and an empty signal mask.
	zeros   [4]uint64
	failure [2]uint32
	stat    unix.Stat_t
	stack   childStack
}

const (
	signalCount   = 64
	signalSetSize = signalCount / 8
	statusNoStart = 127
)

//go:norace
//go:noinline
func forkAndExec(r *childArgs) (pid uintptr, errno syscall.Errno) {
	beforeFork()
	pid, errno = clone(r)
	afterFork()
	return pid, errno
}

// childMain is all that the child does. It never returns.
//
//go:norace
//go:nosplit
func childMain(r *childArgs) {
	r.setUp()
	r.openFiles()
	r.execute()
}

// must makes a system call, and ends the child with a report if that fails.
//
//go:norace
//go:nosplit
func (r *childArgs) must(stage Stage, call, a, b, c, d uintptr) uintptr {
	result, _, errno := syscall.RawSyscall6(call, a, b, c, d, 0, 0)
	if errno != 0 {
		r.fail(stage, errno)
	}
	return result
}

//go:norace
//go:nosplit
func (r *childArgs) fail(stage Stage, errno syscall.Errno) {
	r.failure[0], r.failure[1] = uint32(stage), uint32(errno)
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, r.report, uintptr(unsafe.Pointer(&r.failure)), unsafe.Sizeof(r.failure), 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, statusNoStart, 0, 0, 0, 0, 0)
}

//go:norace
//go:nosplit
func (r *childArgs) setUp() {
	for _, tasks := range r.cgroupTasks {
		r.must(SetUp, unix.SYS_WRITE, tasks, uintptr(unsafe.Pointer(&r.self)), 1, 0)
	}
	zeros := uintptr(unsafe.Pointer(&r.zeros))
	for signal := uintptr(1); signal <= signalCount; signal++ {
		if r.signals>>(signal-1)&1 != 0 {
			r.must(SetUp, unix.SYS_RT_SIGACTION, signal, zeros, 0, signalSetSize)
		}
	}
	r.must(SetUp, unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeros, 0, signalSetSize)
	r.must(SetUp, unix.SYS_SETSID, 0, 0, 0, 0)
	r.must(SetUp, unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(defaultSlack), 0, 0)
	r.must(SetUp, unix.SYS_UMASK, uintptr(r.umask), 0, 0, 0)
	if r.nice != 0 {
		r.must(SetLimits, unix.SYS_SETPRIORITY, unix.PRIO_PROCESS, 0, uintptr(r.nice), 0)
	}
	if len(r.affinity) > 0 {
		r.must(SetAffinity, unix.SYS_SCHED_SETAFFINITY, 0, uintptr(len(r.affinity))*unsafe.Sizeof(r.affinity[0]), uintptr(unsafe.Pointer(&r.affinity[0])), 0)
	}
	if len(r.nodes) > 0 {
		r.must(SetMemoryPolicy, unix.SYS_SET_MEMPOLICY, uintptr(r.memory), uintptr(unsafe.Pointer(&r.nodes[0])), 8*uintptr(len(r.nodes))*unsafe.Sizeof(r.nodes[0]), 0)
	}
}

// become takes on an identity. With a real uid of 0 there is a way back, and the user cannot signal the process.
//
//go:norace
//go:nosplit
func (r *childArgs) become(user *User, realUID uint32) {
	uid, gid := uintptr(user.UID), uintptr(user.GIDs[0])
	r.must(BecomeUser, unix.SYS_SETGROUPS, uintptr(len(user.GIDs)), uintptr(unsafe.Pointer(&user.GIDs[0])), 0, 0)
	r.must(BecomeUser, unix.SYS_SETRESGID, gid, gid, gid, 0)
	r.must(BecomeUser, unix.SYS_SETRESUID, uintptr(realUID), uid, uintptr(realUID), 0)
}

//go:norace
//go:nosplit
func (r *childArgs) openFiles() {
	if r.runAs != nil {
		r.become(r.owner, 0)
	} else if r.owner != nil {
		r.become(r.owner, r.owner.UID)
	}
	r.must(EnterDirectory, unix.SYS_CHDIR, uintptr(unsafe.Pointer(r.paths[3])), 0, 0, 0)
	for i := range uintptr(len(r.streams)) {
		fd := uintptr(r.streams[i].FD)
		if r.streams[i].Path != "" {
			fd = r.open(Stage(i))
		}
		r.must(SetUp, unix.SYS_DUP3, fd, i, 0, 0)
	}
	if r.terminal {
		r.must(SetUp, unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0, 0)
	}
	if r.runAs != nil {
		r.must(BecomeUser, unix.SYS_SETRESUID, 0, 0, 0, 0)
		r.become(r.runAs, r.runAs.UID)
		r.must(SetUp, unix.SYS_UMASK, defaultUmask, 0, 0, 0)
	}
}

//go:norace
//go:nosplit
func (r *childArgs) open(stream Stage) uintptr {
	here, path, flags := unix.AT_FDCWD, r.paths[stream], uintptr(unix.O_NOCTTY|unix.O_CLOEXEC)
	if stream != OpenInput {
		flags |= unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND
	}
	if r.runAs != nil {
		fd, _, errno := syscall.RawSyscall6(unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(path)), flags|unix.O_NONBLOCK, 0o666, 0, 0)
		if errno == 0 {
			r.must(stream, unix.SYS_FSTAT, fd, uintptr(unsafe.Pointer(&r.stat)), 0, 0)
			if r.stat.Mode&unix.S_IFMT == unix.S_IFREG {
				return fd
			}
		} else if errno != syscall.ENXIO { // ENXIO means a pipe that nobody reads
			r.fail(stream, errno)
		}
		path = r.paths[4]
	}
	return r.must(stream, unix.SYS_OPENAT, uintptr(here), uintptr(unsafe.Pointer(path)), flags, 0o666)
}

//go:norace
//go:nosplit
func (r *childArgs) execute() {
	for i := range r.limits {
		r.must(SetLimits, unix.SYS_PRLIMIT64, 0, uintptr(r.limits[i].Resource), uintptr(unsafe.Pointer(&r.limits[i].Rlimit)), 0)
	}
	worst := syscall.ENOENT
	for i := 0; r.programs[i] != nil; i++ {
		_, _, errno := syscall.RawSyscall6(unix.SYS_EXECVE, uintptr(unsafe.Pointer(r.programs[i])),
			uintptr(unsafe.Pointer(&r.arguments[0])), uintptr(unsafe.Pointer(&r.variables[0])), 0, 0, 0)
		if errno != syscall.ENOENT && errno != syscall.ENOTDIR {
			worst = errno
		}
	}
	r.fail(Execute, worst)
}
