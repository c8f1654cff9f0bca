package procwatch

import (
	"cmp"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// expectWindow is how long after a signal from the shepherd a death is put down to that signal.
const expectWindow = 10 * time.Second

// faults are the signals that a process brings on itself.
var faults = []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS}

// Death is a crash, with what it takes to find its core.
type Death struct {
	*pb.Crash
	Executable string
	// Folders are where the process may have been working, the likeliest first.
	Folders []string
	// CoreLimit is nil if the limit on core files is not known.
	CoreLimit *unix.Rlimit
}

// expectations is what the shepherd has told the Watcher. It has a lock of its own, so that no kill waits for /proc.
type expectations struct {
	mu     sync.Mutex
	sent   map[syscall.Signal]time.Time
	last   time.Time
	ending bool
	reaped []exit
}

// Expect says that the run is about to get a signal. A death by that signal is no crash,
// and neither is a death by the SIGTERM or SIGKILL that a launcher sends in answer.
func (w *Watcher) Expect(signal syscall.Signal) {
	w.expect(func(e *expectations) { e.last = time.Now(); e.sent[signal] = e.last })
}

// ExpectEnd says that the run is being ended. From now on only a fault is a crash.
func (w *Watcher) ExpectEnd() { w.expect(func(e *expectations) { e.ending = true }) }

// expect first records the deaths that came before, so that they are not excused. It skips that if the Watcher is busy.
func (w *Watcher) expect(note func(*expectations)) {
	if w.mu.TryLock() {
		w.catchUp()
		w.mu.Unlock()
	}
	w.expected.mu.Lock()
	defer w.expected.mu.Unlock()
	note(&w.expected)
}

// Reaped tells of the end of one of the caller's own children. Every kernel gives their status.
func (w *Watcher) Reaped(pid int, status syscall.WaitStatus) {
	if status.Signaled() {
		w.expected.mu.Lock()
		defer w.expected.mu.Unlock()
		w.expected.reaped = append(w.expected.reaped, exit{pid: pid, status: status})
		if len(w.expected.reaped) == 1 {
			go w.wake(0)
		}
	}
}

func (e *expectations) takeReaped() (reaped []exit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	reaped, e.reaped = e.reaped, nil
	return reaped
}

func (e *expectations) reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sent, e.last, e.ending = map[syscall.Signal]time.Time{}, time.Time{}, false
}

// explains reports whether a death by a signal is no crash.
func (e *expectations) explains(signal syscall.Signal) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case signal == syscall.SIGPIPE, time.Since(e.sent[signal]) < expectWindow:
		return true
	case slices.Contains(faults, signal):
		return false
	}
	return e.ending || (signal == syscall.SIGTERM || signal == syscall.SIGKILL) && time.Since(e.last) < expectWindow
}

// takeExit records an exit. The connector tells even of a process that was never seen, which is the run's if its parent is. The caller holds mu.
func (w *Watcher) takeExit(e exit) {
	p, parent := w.processes[e.pid], w.processes[e.parent]
	if p == nil && parent != nil && !parent.dead {
		p = w.add(e.pid, e.parent)
		p.short, p.program, p.executable = "", "", ""
	}
	if p != nil {
		w.recordExit(p, e.status)
	}
}

// recordExit reports a crash, unless the signal was expected. The caller holds mu.
func (w *Watcher) recordExit(p *process, status syscall.WaitStatus) {
	w.poller.unwatch(p)
	p.dead = true
	if p.attached || p.signalKnown || !status.Signaled() {
		return
	}
	p.signalKnown = true
	if w.expected.explains(status.Signal()) {
		return
	}
	death := Death{Executable: p.executable, Folders: []string{p.folder}, CoreLimit: p.coreLimit, Crash: &pb.Crash{
		Pid: uint32(p.pid), Program: []byte(p.program), Rank: p.rankID.number(),
		Signal: uint32(status.Signal()), Fault: slices.Contains(faults, status.Signal()), Time: timestamppb.Now(),
	}}
	if parent := w.processes[p.parent]; parent != nil {
		if !parent.dead {
			parent.readCoreSettings()
		}
		death.Folders = append(death.Folders, parent.folder)
		if !p.identified {
			death.CoreLimit = cmp.Or(parent.coreLimit, p.coreLimit)
			slices.Reverse(death.Folders)
		}
	}
	w.report(death)
}
