package procwatch

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
)

const (
	noPidfd = -1
	// maxPidfds bounds the open descriptors. A process past that number waits for a scan at which one is free.
	maxPidfds = 4096
)

// poller is an epoll that holds every source of events: the perf rings, the connector, and a pidfd for each process.
type poller struct {
	epoll, pidfds int
	// skipPidfds is set where the connector reports exits.
	skipPidfds bool
}

func (e *poller) add(fd, pid int) error {
	return unix.EpollCtl(e.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(pid)})
}

// watch opens a pidfd for a process, if it needs one and can have one.
func (e *poller) watch(p *process) {
	if p.pidfd != noPidfd || p.dead || e.skipPidfds || e.pidfds >= maxPidfds {
		return
	}
	if fd, err := unix.PidfdOpen(p.pid, 0); err == nil {
		p.pidfd, e.pidfds = fd, e.pidfds+1
		if e.add(fd, p.pid) != nil {
			e.unwatch(p)
		}
	}
}

func (e *poller) unwatch(p *process) {
	if p.pidfd != noPidfd {
		// Closing alone would leave it in the epoll while a child that has yet to exec has a copy.
		_ = unix.EpollCtl(e.epoll, unix.EPOLL_CTL_DEL, p.pidfd, nil)
		_ = syscall.Close(p.pidfd)
		p.pidfd, e.pidfds = noPidfd, e.pidfds-1
	}
}

// exit is the end of a process, as its reaper or the connector tells it.
type exit struct {
	pid, parent int
	status      syscall.WaitStatus
}

// Limitation says which crashes a Watcher cannot see on this host, or gives nil.
func Limitation() error {
	var missing error
	if !pidfdsKeepStatus() {
		if fallback, err := openConnector(); err == nil {
			fallback.close()
		} else {
			missing = fmt.Errorf("a crash that its parent keeps quiet about is seldom seen: that takes Linux 6.15, or the process connector (%w)", err)
		}
	}
	if b, err := openPerfEvents(); err == nil {
		b.close()
	} else if missing == nil {
		missing = fmt.Errorf("a process that crashes in its first %v may go unseen: %w", slowPause, err)
	}
	return missing
}

// pidfdsKeepStatus reports whether a pidfd tells the status of a reaped process. It tries that on a
// child with no program to run, since distributions bring features to older kernels.
var pidfdsKeepStatus = sync.OnceValue(func() bool {
	child, err := spawn.Fork(spawn.Process{})
	if err != nil {
		return false
	}
	_ = child.Started()
	fd, err := unix.PidfdOpen(child.PID, 0)
	_, _ = syscall.Wait4(child.PID, nil, syscall.WALL, nil)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, known := reapedStatus(fd)
	return known
})

func hasExited(pidfd int) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return n > 0 || errors.Is(err, unix.EINTR) && hasExited(pidfd)
}

// reapedStatus gives the exit status, which the kernel knows only once the process has been reaped.
func reapedStatus(pidfd int) (status syscall.WaitStatus, known bool) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(pidfd), unix.PIDFD_GET_INFO, uintptr(unsafe.Pointer(&info))) //nolint:gosec // a raw call takes a raw pointer
	return syscall.WaitStatus(info.Exit_code), errno == 0 && info.Mask&unix.PIDFD_INFO_EXIT != 0
}

// statusOf finds how a process ended, be it a zombie or reaped. It tries again if the process is between the two.
func statusOf(p *process) (status syscall.WaitStatus) {
	const tries = 3
	for range tries {
		if status, known := reapedStatus(p.pidfd); known {
			return status
		}
		if fields, _ := statFields(p.pid); len(fields) > statExitCode && fields[statState] == "Z" {
			code, _ := strconv.Atoi(fields[statExitCode])
			return syscall.WaitStatus(code)
		}
		runtime.Gosched()
	}
	return 0
}
