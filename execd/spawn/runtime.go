package spawn

// This file tunes the Go runtime of a program that starts many short-lived processes.

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// defaultSlack is the kernel's timer slack. Every process that this package starts gets it back.
	defaultSlack = 50 * time.Microsecond
	// maxIdleWorkers is about how many of the goroutines that Go has started may wait for another task.
	maxIdleWorkers = 16
)

// RelaxTimers lets this program's timers fire a little late. Go's monitor thread otherwise
// wakes many times whenever the program has woken, which is much of the cost of a short task.
func RelaxTimers() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(2*time.Millisecond), 0) // not supported under cgo
}

// ReserveThreads starts that many threads and leaves them idle, for the runtime never gives one back.
// A Go program dies if it needs a new thread on a host that is out of process ids.
func ReserveThreads(count int) {
	var started, ended sync.WaitGroup
	started.Add(count)
	for range count {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
}

var (
	idleWorkers atomic.Int32
	tasks       = make(chan func())
)

// Go is like the go statement, but reuses an idle goroutine. Growing a new stack for each step of each short task adds up.
func Go(task func()) {
	select {
	case tasks <- task:
	default:
		go func() {
			for task(); idleWorkers.Load() < maxIdleWorkers; task() {
				idleWorkers.Add(+1)
				task = <-tasks
				idleWorkers.Add(-1)
			}
		}()
	}
}
