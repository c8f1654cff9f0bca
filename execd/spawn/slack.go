package spawn

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// usualSlack is the kernel's, which every process that is started here gets back.
const usualSlack = 50 * time.Microsecond

// Slacken lets this program's timers fire a little late. Go's monitor thread otherwise
// wakes every 20 µs whenever the program has woken, which for short tasks is much of its work.
func Slacken() {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(2*time.Millisecond), 0) // it cannot, under cgo
}
