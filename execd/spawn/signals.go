package spawn

import (
	"os/signal"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalSet has bit N-1 set for signal N, as the kernel's has.
type signalSet uint64

const catchable = ^signalSet(1<<(unix.SIGKILL-1) | 1<<(unix.SIGSTOP-1))

// ignoredSignals are those that this program ignores, by its own choice or its parent's.
func ignoredSignals() signalSet { return ignoredAtFirst() | signalsWhere(isIgnoredByGo) }

// ignoredAtFirst asks the kernel, since Go does not know all that a parent has left ignored, such as SIGTSTP.
var ignoredAtFirst = sync.OnceValue(func() signalSet { return signalsWhere(isIgnored) })

func isIgnoredByGo(number syscall.Signal) bool { return signal.Ignored(number) }

func isIgnored(number syscall.Signal) bool {
	const ignore = 1
	var action [4]uintptr // a struct sigaction, which begins with the handler
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), 0, uintptr(unsafe.Pointer(&action)), signalSetSize, 0, 0)
	return action[0] == ignore
}

func signalsWhere(test func(syscall.Signal) bool) (set signalSet) {
	for number := syscall.Signal(1); number <= signalCount; number++ {
		if test(number) {
			set |= 1 << (number - 1)
		}
	}
	return set & catchable
}
