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

// expectWindow is how long after a signal of ours a death is put down to it.
const expectWindow = 10 * time.Second

// faults are the signals that a process brings on itself.
var faults = []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS}

// Death is a crash, with what it takes to find its core.
type Death struct {
	*pb.Crash
	Executable string
	// Folders are where it may have been working, the likeliest first.
	Folders []string
	// CoreLimit is the soft limit and the hard one; nil if they are not known.
	CoreLimit *unix.Rlimit
}

// expectations is what the shepherd tells the census. It has a lock of its own, so that no kill waits for /proc.
type expectations struct {
	mu     sync.Mutex
	sent   map[syscall.Signal]time.Time
	last   time.Time
	ending bool
	reaped []exit
}

// Expect says that the run is about to get a signal. A death by that is no crash, nor one by what a launcher sends in answer.
func (c *Watcher) Expect(signal syscall.Signal) {
	c.expect(func(e *expectations) { e.last = time.Now(); e.sent[signal] = e.last })
}

// ExpectEnd says that the run is being ended. From now on only a fault is a crash.
func (c *Watcher) ExpectEnd() { c.expect(func(e *expectations) { e.ending = true }) }

// expect first judges those that have died already, unless that is under way.
func (c *Watcher) expect(note func(*expectations)) {
	if c.mu.TryLock() {
		c.catchUp()
		c.mu.Unlock()
	}
	c.expected.mu.Lock()
	defer c.expected.mu.Unlock()
	note(&c.expected)
}

// Reaped tells of a child of the caller's own, whose status every kernel gives.
func (c *Watcher) Reaped(pid int, status syscall.WaitStatus) {
	if status.Signaled() {
		c.expected.mu.Lock()
		defer c.expected.mu.Unlock()
		if c.expected.reaped = append(c.expected.reaped, exit{pid: pid, status: status}); len(c.expected.reaped) == 1 {
			go c.wake(0)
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

// takeExit needs the lock. The connector tells even of a process that was never seen, which is ours if its parent is.
func (c *Watcher) takeExit(e exit) {
	m, parent := c.processes[e.pid], c.processes[e.parent]
	if m == nil && parent != nil && !parent.dead {
		m = c.add(e.pid, e.parent)
		m.short, m.program, m.executable = "", "", ""
	}
	if m != nil {
		c.recordExit(m, e.status)
	}
}

// recordExit needs the lock.
func (c *Watcher) recordExit(m *process, status syscall.WaitStatus) {
	c.closePidfd(m)
	if m.dead = true; m.signalKnown || !status.Signaled() {
		return
	}
	if m.signalKnown = true; c.expected.explains(status.Signal()) {
		return
	}
	death := Death{Executable: m.executable, Folders: []string{m.folder}, CoreLimit: m.coreLimit, Crash: &pb.Crash{
		Pid: uint32(m.pid), Program: []byte(m.program), Rank: m.rankID.number(),
		Signal: uint32(status.Signal()), Fault: slices.Contains(faults, status.Signal()), Time: timestamppb.Now(),
	}}
	if parent := c.processes[m.parent]; parent != nil {
		if !parent.dead {
			parent.readCoreSettings()
		}
		if death.Folders = append(death.Folders, parent.folder); !m.identified {
			death.CoreLimit = cmp.Or(parent.coreLimit, m.coreLimit)
			slices.Reverse(death.Folders)
		}
	}
	c.report(death)
}
