package shepherd

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/procwatch"
	"gridiron/execd/spawn"
)

// processTree is the shepherd's descendants. It reaps the shepherd's children, adopted ones included, and nothing else may.
type processTree struct {
	watcher *procwatch.Watcher

	mu       sync.Mutex
	children map[int]*child
	// empty is closed while there is no child, and so no descendant.
	empty chan struct{}
	// reaped is what the dead have used, but for the itemised ones, which have accounting records of their own. Only their CPU time is added up.
	reaped   syscall.Rusage
	itemised time.Duration
	floor    rssFloor
}

// role is what a child is to its run.
type role uint8

const (
	ownProcess      role = iota
	itemisedProcess      // a launch with an accounting record, whose usage is kept out of the run's own
	attachedProcess      // the owner's, from outside; neither its crashes nor its descendants' are the run's
)

// child is a process that the shepherd started.
type child struct {
	*spawn.Child
	tree     *processTree
	itemised bool
	// done is closed once the child has been reaped, and status and usage are set.
	done   chan struct{}
	status syscall.WaitStatus
	usage  syscall.Rusage
	// peak is the most that samples have found in the child and its descendants.
	peak memoryPeak
}

func newProcessTree(watcher *procwatch.Watcher) *processTree {
	t := &processTree{watcher: watcher, children: map[int]*child{}, empty: make(chan struct{}), floor: newRSSFloor()}
	close(t.empty)
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			t.reap()
		}
	}()
	return t
}

func (t *processTree) fork(process spawn.Process, as role) (*child, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if closed(t.empty) {
		t.floor.lower()
	}
	var forked *spawn.Child
	var err error
	t.watcher.Fork(func() {
		if as == attachedProcess {
			forked, err = t.watcher.Attach(process)
		} else {
			forked, err = spawn.Fork(process)
		}
	})
	if err != nil {
		return nil, err
	}
	if closed(t.empty) {
		t.empty = make(chan struct{})
	}
	c := &child{Child: forked, tree: t, itemised: as == itemisedProcess, done: make(chan struct{})}
	t.children[c.PID] = c
	return c, nil
}

func (t *processTree) reap() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, &usage)
		if errors.Is(err, syscall.ECHILD) && !closed(t.empty) {
			close(t.empty)
		}
		if pid <= 0 {
			return
		} else if status.Stopped() {
			continue // stack.Snapshot is tracing it
		}
		t.watcher.Reaped(pid, status)
		c := t.children[pid]
		if c != nil {
			t.floor.correct(&usage)
			usage.Maxrss = max(usage.Maxrss, int64(c.peak.Largest>>10), int64(os.Getpagesize()>>10)) // no process has less than a page
		}
		if c != nil && c.itemised {
			t.itemised += cpuOf(&usage)
		} else {
			addRusage(&t.reaped, &usage)
		}
		if c != nil {
			c.status, c.usage = status, usage
			close(c.done)
			delete(t.children, pid)
		}
	}
}

// whenEmpty gives a channel that is closed once no descendant is left.
func (t *processTree) whenEmpty() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.empty
}

// killAndWait kills every descendant, and returns once none is left. A process that is
// stuck in the kernel holds this up, and so keeps the slots, which it is still using.
func (t *processTree) killAndWait(cgroup contain.Cgroup) {
	if !closed(t.whenEmpty()) {
		contain.AwaitDumps(cgroup)
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		empty := t.whenEmpty()
		if closed(empty) {
			return
		}
		cgroup.Kill()
		if cgroup == "" || pause > 10*time.Millisecond {
			contain.Signal("", syscall.SIGKILL)
		}
		closedWithin(empty, pause)
	}
}

// used gives what the dead have used, and starts a new count if asked to.
func (t *processTree) used(reset bool) (reaped syscall.Rusage, itemised time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	reaped, itemised = t.reaped, t.itemised
	if reset {
		t.reaped, t.itemised = syscall.Rusage{}, 0
	}
	return reaped, itemised
}

// notePeaks gives each living child its part of a sample.
func (t *processTree) notePeaks(sample contain.Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pid, c := range t.children {
		c.peak.raise(sample.Children[pid])
	}
}

// noteFirstSize is the only sample of a child that ends within milliseconds. It comes once the child runs its program.
func (c *child) noteFirstSize() {
	c.tree.mu.Lock()
	defer c.tree.mu.Unlock()
	if !closed(c.done) {
		c.peak.raise(contain.Memory{Largest: contain.ResidentSize(c.PID)})
	}
}

// signal signals the child's process group, unless the child has been reaped and its pid may be another's.
func (c *child) signal(sig syscall.Signal) {
	c.tree.mu.Lock()
	defer c.tree.mu.Unlock()
	if !closed(c.done) && syscall.Kill(-c.PID, sig) != nil {
		_ = syscall.Kill(c.PID, sig) // the child has not made its session yet
	}
}

// exit tells how the child ended. The caller must have waited for done.
func (c *child) exit() (status, signal uint32) {
	if c.status.Signaled() {
		return 128 + uint32(c.status.Signal()), uint32(c.status.Signal())
	}
	return uint32(c.status.ExitStatus()), 0
}

func cpuOf(u *syscall.Rusage) time.Duration { return time.Duration(u.Utime.Nano() + u.Stime.Nano()) }

func addRusage(sum, u *syscall.Rusage) {
	sum.Utime = syscall.NsecToTimeval(sum.Utime.Nano() + u.Utime.Nano())
	sum.Stime = syscall.NsecToTimeval(sum.Stime.Nano() + u.Stime.Nano())
	sum.Maxrss = max(sum.Maxrss, u.Maxrss)
	sum.Minflt += u.Minflt
	sum.Majflt += u.Majflt
	sum.Inblock += u.Inblock
	sum.Oublock += u.Oublock
	sum.Nvcsw += u.Nvcsw
	sum.Nivcsw += u.Nivcsw
}

// memoryPeak is the most that some processes have held.
type memoryPeak struct{ contain.Memory }

func (p *memoryPeak) raise(now contain.Memory) {
	p.Resident, p.Largest, p.Aliased = max(p.Resident, now.Resident), max(p.Largest, now.Largest), p.Aliased || now.Aliased
}

// together also counts what one process held between two samples, if its resident size is true.
func (p *memoryPeak) together() uint64 {
	if p.Aliased {
		return p.Resident
	}
	return max(p.Resident, p.Largest)
}
