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
	// For a launcher: where its messages are, and when it started.
	Messages []Mark
	Began    time.Time
}

// expectations is what the shepherd has told the Watcher. It has a lock of its own, so that no kill waits for /proc.
type expectations struct {
	mu   sync.Mutex
	sent map[syscall.Signal]time.Time
	// last is when the last signal was sent. ending is when the run began to be ended, if it has.
	last, ending time.Time
	reaped       []exit
}

// Expect says that the run is about to get a signal. A death by that signal is no crash,
// and neither is a death by the SIGTERM or SIGKILL that a launcher sends in answer.
func (w *Watcher) Expect(signal syscall.Signal) {
	w.expect(func(e *expectations) { e.last = time.Now(); e.sent[signal] = e.last })
}

// ExpectEnd says that the run is being ended. From now on only a fault is a crash.
func (w *Watcher) ExpectEnd() {
	w.expect(func(e *expectations) { e.ending = cmp.Or(e.ending, time.Now()) })
}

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
	if status != 0 {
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
	e.sent, e.last, e.ending = map[syscall.Signal]time.Time{}, time.Time{}, time.Time{}
}

// explains reports whether a death is no crash. The signal is 0 for an exit with a status, which a program may choose when it is signalled.
func (e *expectations) explains(signal syscall.Signal, at time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	follows := func(sent time.Time) bool { return !at.Before(sent) && at.Sub(sent) < expectWindow }
	switch {
	case signal == syscall.SIGPIPE, time.Since(e.sent[signal]) < expectWindow:
		return true
	case slices.Contains(faults, signal):
		return false
	case !e.ending.IsZero() && !at.Before(e.ending):
		return true
	}
	return (signal == 0 || signal == syscall.SIGTERM || signal == syscall.SIGKILL) && follows(e.last)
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

// recordExit reports a crash, unless it was expected. The caller holds mu.
func (w *Watcher) recordExit(p *process, status syscall.WaitStatus) {
	w.poller.unwatch(p)
	p.dead = true
	calls := w.calls.take(p)
	if p.attached || p.statusKnown || status == 0 && calls == noCalls {
		return
	}
	p.statusKnown, p.ended = true, cmp.Or(p.ended, time.Now())
	var death *Death
	if status.Signaled() && (calls.aborted.IsZero() || slices.Contains(faults, status.Signal())) {
		death = w.deathBy(status.Signal(), p)
	} else {
		death = w.failureOf(p, status, calls)
	}
	if death == nil || p.rankFailed && !death.Fault || w.expected.explains(syscall.Signal(death.Signal), death.Time.AsTime()) {
		return
	}
	if death.Fault || p.linksMPI && status != 0 {
		w.excuseWrappers(p)
	}
	w.report(*death)
}

// deathBy describes a death by a signal. The caller holds mu.
func (w *Watcher) deathBy(signal syscall.Signal, p *process) *Death {
	death := &Death{Executable: p.executable, Folders: []string{p.folder}, CoreLimit: p.coreLimit, Crash: &pb.Crash{
		Pid: uint32(p.pid), Program: []byte(p.program), Rank: p.rankID.number(),
		Signal: uint32(signal), Fault: slices.Contains(faults, signal), Time: timestamppb.New(p.ended),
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
	return death
}
