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

const noPidfd = -1

// exit is the end of a process, as its reaper or the connector tells it.
type exit struct {
	pid, parent int
	status      syscall.WaitStatus
}

// Limitation says what this host will not tell a census, or gives nil.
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

// pidfdsKeepStatus tries it on a child that has no program to run, since distributions bring features to older kernels.
var pidfdsKeepStatus = sync.OnceValue(func() bool {
	child, err := spawn.Fork(spawn.Process{})
	if err != nil {
		return false
	}
	_ = child.Started()
	fd, err := unix.PidfdOpen(child.PID, 0)
	if _, _ = syscall.Wait4(child.PID, nil, syscall.WALL, nil); err != nil {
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

// reapedStatus is told only once the process has been reaped.
func reapedStatus(pidfd int) (status syscall.WaitStatus, known bool) {
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(pidfd), unix.PIDFD_GET_INFO, uintptr(unsafe.Pointer(&info))) //nolint:gosec // a raw call takes a raw pointer
	return syscall.WaitStatus(info.Exit_code), errno == 0 && info.Mask&unix.PIDFD_INFO_EXIT != 0
}

// statusOf finds how a process ended, be it a zombie or reaped. It tries again for one that is in between.
func statusOf(m *process) (status syscall.WaitStatus) {
	const tries = 3
	for range tries {
		if status, known := reapedStatus(m.pidfd); known {
			return status
		}
		if fields, _ := statFields(m.pid); len(fields) > statExitCode && fields[statState] == "Z" {
			code, _ := strconv.Atoi(fields[statExitCode])
			return syscall.WaitStatus(code)
		}
		runtime.Gosched()
	}
	return 0
}
