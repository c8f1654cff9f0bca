package procwatch

import (
	"cmp"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// aftermath is how long after a signal of ours a death is put down to it.
const aftermath = 10 * time.Second

// faults are the signals that a process brings on itself.
var faults = []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS}

// Death is a crash, with what it takes to find its core.
type Death struct {
	*pb.Crash
	Executable string
	// Folders are where it may have been working, the likeliest first.
	Folders []string
	// CoreLimit is the soft limit and the hard one; nil if they are not known.
	CoreLimit *[2]uint64
}

// excuses is what the shepherd tells the census. It has a lock of its own, so that no kill waits for /proc.
type excuses struct {
	mu        sync.Mutex
	sent      map[syscall.Signal]time.Time
	last      time.Time
	dismissed bool
	reaped    []exit
}

// Expect says that the run is about to get a signal. A death by that is no crash, nor one by what a launcher sends in answer.
func (c *Census) Expect(signal syscall.Signal) {
	c.excuse(func(e *excuses) { e.last = time.Now(); e.sent[signal] = e.last })
}

// Dismiss says that the run is being ended. From now on only a fault is a crash.
func (c *Census) Dismiss() { c.excuse(func(e *excuses) { e.dismissed = true }) }

// excuse first judges those that have died already, unless that is under way.
func (c *Census) excuse(note func(*excuses)) {
	if c.mu.TryLock() {
		c.catchUp()
		c.mu.Unlock()
	}
	c.excuses.mu.Lock()
	defer c.excuses.mu.Unlock()
	note(&c.excuses)
}

// Reaped tells of a child of the caller's own, whose status every kernel gives.
func (c *Census) Reaped(pid int, status syscall.WaitStatus) {
	if status.Signaled() {
		c.excuses.mu.Lock()
		defer c.excuses.mu.Unlock()
		if c.excuses.reaped = append(c.excuses.reaped, exit{pid: pid, status: status}); len(c.excuses.reaped) == 1 {
			go c.wake(0)
		}
	}
}

func (e *excuses) takeReaped() (reaped []exit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	reaped, e.reaped = e.reaped, nil
	return reaped
}

func (e *excuses) reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sent, e.last, e.dismissed = map[syscall.Signal]time.Time{}, time.Time{}, false
}

func (e *excuses) cover(signal syscall.Signal) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case signal == syscall.SIGPIPE, time.Since(e.sent[signal]) < aftermath:
		return true
	case slices.Contains(faults, signal):
		return false
	}
	return e.dismissed || (signal == syscall.SIGTERM || signal == syscall.SIGKILL) && time.Since(e.last) < aftermath
}

// takeExit needs the lock. The connector tells even of a process that was never seen, which is ours if its parent is.
func (c *Census) takeExit(e exit) {
	m, parent := c.members[e.pid], c.members[e.parent]
	if m == nil && parent != nil && !parent.dead {
		m = c.adopt(e.pid, e.parent)
		m.short, m.program, m.executable = "", "", ""
	}
	if m != nil {
		c.bury(m, e.status)
	}
}

// bury needs the lock.
func (c *Census) bury(m *member, status syscall.WaitStatus) {
	c.release(m)
	if m.dead = true; m.judged || !status.Signaled() {
		return
	}
	if m.judged = true; c.excuses.cover(status.Signal()) {
		return
	}
	death := Death{Executable: m.executable, Folders: []string{m.folder}, CoreLimit: m.coreLimit, Crash: &pb.Crash{
		Pid: uint32(m.pid), Program: []byte(m.program), Rank: m.seat.number(),
		Signal: uint32(status.Signal()), Fault: slices.Contains(faults, status.Signal()), Time: timestamppb.Now(),
	}}
	if parent := c.members[m.parent]; parent != nil {
		if !parent.dead {
			parent.locate()
		}
		if death.Folders = append(death.Folders, parent.folder); !m.known {
			death.CoreLimit = cmp.Or(parent.coreLimit, m.coreLimit)
			slices.Reverse(death.Folders)
		}
	}
	c.report(death)
}
