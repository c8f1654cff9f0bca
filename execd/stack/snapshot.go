package stack

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gridiron/proto/pb"
)

const (
	// stopTimeout is how long threads may take to stop. A thread that waits for a disk or a file server does not stop.
	stopTimeout = 3 * time.Second
	maxThreads  = 1024
)

// thread is a thread that is being traced.
type thread struct {
	id int
	// registers is nil until the thread has stopped.
	registers []byte
}

// Snapshot stops a process for as long as it takes to copy its registers and stacks: those of its main thread, or of all.
//
// Under Yama's ptrace_scope=1 only root and a process's ancestors may trace it, and no
// exception is inherited by a launcher's children. A shepherd is such an ancestor, so it makes the copy,
// and only of a process that the owner could have traced without Yama. The caller's
// reaper will be told of the stops by wait4, and must not take them for deaths.
//
// PTRACE_SEIZE sends no SIGSTOP, so however the tracing ends, the process is left running or suspended as it was.
func Snapshot(pid int, owner uint32, allThreads bool) *pb.Snapshot {
	snapshot, err := snapshot(pid, owner, allThreads)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return &pb.Snapshot{Problem: "it has ended"}
	} else if err != nil {
		return &pb.Snapshot{Problem: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	}
	return snapshot
}

func snapshot(pid int, owner uint32, allThreads bool) (*pb.Snapshot, error) {
	process, err := procfs.NewProc(pid)
	if err == nil {
		err = checkOwner(process, owner)
	}
	if err != nil {
		return nil, err
	}
	var copied *image
	done := lockProcess(pid)
	onSpareThread(func() (clean bool) {
		var threads []*thread
		if threads, err = seize(pid, allThreads); err != nil {
			return true
		}
		awaitStops(threads)
		copied, err = copyStopped(process, owner, threads)
		clean = true
		for _, t := range threads {
			clean = t.release() && clean
		}
		return clean
	})
	done()
	if err != nil {
		return nil, err
	}
	defer copied.memory.Close()
	return copied.complete(), nil
}

// tracing holds a channel for each process that is being traced, since a process can have only one tracer.
var tracing sync.Map

func lockProcess(pid int) (done func()) {
	own := make(chan struct{})
	for other, taken := tracing.LoadOrStore(pid, own); taken; other, taken = tracing.LoadOrStore(pid, own) {
		<-other.(chan struct{})
	}
	return func() {
		tracing.Delete(pid)
		close(own)
	}
}

// onSpareThread gives work a thread to itself, as ptrace needs, and ends that thread unless work leaves it clean.
// A traced thread that has not stopped is released only when its tracer ends.
func onSpareThread(work func() (clean bool)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// Go never ends the main thread. While it is held here, the next try gets another.
			onSpareThread(work)
		} else if !work() {
			return
		}
		runtime.UnlockOSThread()
	}()
	<-done
}

func copyStopped(process procfs.Proc, owner uint32, threads []*thread) (*image, error) {
	if threads[0].registers == nil {
		return nil, whyNotStopped(process)
	}
	m, err := openImage(process)
	if err != nil {
		return nil, err
	}
	// The process may have run a set-user-ID program since the first check. The open memory file stays with the program that it was opened on.
	if err = checkOwner(process, owner); err == nil {
		err = m.keepStacks(slices.DeleteFunc(slices.Clone(threads), func(t *thread) bool { return t.registers == nil }))
	}
	if err != nil {
		return nil, errors.Join(err, m.memory.Close())
	}
	return m, nil
}

func procPath(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

// checkOwner applies the kernel's own rule for tracing. The kernel gives the /proc files of a process that has asked not to be traced, or has changed its identity, to root.
func checkOwner(process procfs.Proc, owner uint32) error {
	status, err := process.NewStatus()
	if err != nil {
		return err
	}
	info, err := os.Stat(procPath(process.PID, "mem"))
	if err != nil {
		return err
	}
	uid := uint64(owner)
	if status.UIDs != [...]uint64{uid, uid, uid, uid} {
		return errors.New("it runs as another user")
	} else if info.Sys().(*syscall.Stat_t).Uid != owner || owner != 0 && status.CapPrm != 0 {
		return errors.New("it has privileges, or has asked not to be traced")
	}
	return nil
}

// seize begins to trace the threads, and asks them to stop. It gives the main thread first.
func seize(pid int, allThreads bool) ([]*thread, error) {
	if err := unix.PtraceSeize(pid); errors.Is(err, unix.EPERM) {
		return nil, errors.New("it may not be traced: a debugger has it already, or the host forbids it, as with kernel.yama.ptrace_scope=3")
	} else if err != nil {
		return nil, err
	}
	threads := []*thread{{id: pid}}
	if allThreads {
		others, _ := procfs.AllThreads(pid) // on failure the process has ended
		for _, other := range others {
			if other.PID != pid && len(threads) < maxThreads && unix.PtraceSeize(other.PID) == nil {
				threads = append(threads, &thread{id: other.PID})
			}
		}
	}
	for _, t := range threads {
		_ = unix.PtraceInterrupt(t.id) // on failure, awaitStops gets no registers
	}
	return threads, nil
}

// awaitStops asks for registers until it gets them, since wait4 would race with the caller's reaper.
func awaitStops(threads []*thread) {
	deadline := time.Now().Add(stopTimeout)
	for _, t := range threads {
		for pause := 50 * time.Microsecond; !t.readRegisters() && unix.Kill(t.id, 0) == nil && time.Now().Before(deadline); pause = min(2*pause, 10*time.Millisecond) {
			time.Sleep(pause)
		}
	}
}

func whyNotStopped(process procfs.Proc) error {
	if stat, err := process.Stat(); err != nil || stat.State == "Z" {
		return os.ErrNotExist
	}
	if place, _ := process.Wchan(); place != "" {
		return fmt.Errorf("it is stuck in the kernel, in %s", place)
	}
	return errors.New("it is stuck in the kernel")
}

//nolint:gosec // ptrace takes raw pointers
func (t *thread) readRegisters() bool {
	registers := make([]byte, unsafe.Sizeof(unix.PtraceRegs{}))
	vector := unix.Iovec{Base: &registers[0]}
	vector.SetLen(len(registers))
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(t.id), unix.NT_PRSTATUS, uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno == 0 {
		t.registers = registers[:vector.Len]
	}
	return errno == 0
}

// release detaches from the thread. It hands back the signal that the thread was about to take, if that is what it stopped for.
//
//nolint:gosec // ptrace takes raw pointers
func (t *thread) release() bool {
	var info unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(t.id), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	if info.Code>>8 == unix.PTRACE_EVENT_STOP {
		info.Signo = 0
	}
	if errno == 0 {
		_, _, errno = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(t.id), 0, uintptr(info.Signo), 0, 0)
	}
	return errno == 0
}
