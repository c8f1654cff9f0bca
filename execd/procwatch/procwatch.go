// Package procwatch keeps track of the processes of a shepherd's run: what each
// is, whether it works, and how it dies, even where its parent keeps that to itself.
//
// A process can be asked about only while it exists, so the census hears of each
// birth from the kernel (births.go), at once takes a pidfd that will tell how it ended
// (exits.go), and notes who it is after each exec (identity.go). A roll call finds any that this missed.
package procwatch

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/contain"
	"gridiron/proto/pb"
)

const (
	// maxPidfds bounds the descriptors. A process past that waits for a roll call at which one is free.
	maxPidfds = 4096
	// Each piece of news is charged newsCost. A run that is more than newsCredit ahead of
	// the clock is a fork storm, which is left to the roll call while the census rests.
	eventCost   = 300 * time.Microsecond
	eventBudget = 6 * time.Second
	stormPause  = 100 * time.Millisecond
)

// Watcher serves one run after another.
type Watcher struct {
	// perf is nil where the kernel does not tell of them, and connector where pidfds do its work.
	perf      *perfEvents
	connector *connector
	// epoll holds those two and every pidfd.
	epoll int
	self  int
	// forks are carried out on the thread whose offspring births tells of.
	forks    chan func()
	expected expectations
	health   atomic.Pointer[pb.RunHealth]

	// mu is held while /proc is read, which a process that is stuck in the kernel can hold up.
	mu sync.Mutex
	// processes is nil between runs.
	processes map[int]*process
	pidfds    int
	cgroup    contain.Cgroup
	report    func(Death)
	timer     *time.Timer
	// charged is the time up to which news has been paid for.
	charged, lastFork, lastScan time.Time
}

// Open must come before anything that reaps the caller's children.
func Open() (*Watcher, error) {
	var fallback *connector
	if !pidfdsKeepStatus() {
		fallback, _ = openConnector() // the daemon has logged what is lacking
	}
	return open(openPerfEvents, fallback)
}

func open(openPerf func() (*perfEvents, error), fallback *connector) (c *Watcher, err error) {
	c = &Watcher{connector: fallback, self: os.Getpid(), forks: make(chan func())}
	c.expected.reset()
	if c.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	go func() {
		runtime.LockOSThread()
		for fork := range c.forks {
			fork()
		}
	}()
	c.Fork(func() { c.perf, _ = openPerf() })
	sources := c.perf.descriptors()
	if fallback != nil {
		sources = append(sources, fallback.socket)
	}
	for _, fd := range sources {
		if err := c.listenTo(fd, 0); err != nil {
			return nil, err
		}
	}
	// The runtime's own poller waits on it, since a thread in a system call would keep the only processor for a while.
	if err := unix.SetNonblock(c.epoll, true); err != nil {
		return nil, err
	}
	poller, err := os.NewFile(uintptr(c.epoll), "census").SyscallConn()
	if err == nil {
		go func() { _ = poller.Read(c.wake) }()
	}
	return c, err
}

func (c *Watcher) listenTo(fd, pid int) error {
	return unix.EpollCtl(c.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(pid)})
}

// Fork calls fork in such a way that the census hears of the child and all its descendants.
func (c *Watcher) Fork(fork func()) {
	done := make(chan struct{})
	c.forks <- func() { fork(); close(done) }
	<-done
}

// Begin starts on a run. Report is called for each crash, and must neither wait nor call the census.
func (c *Watcher) Begin(cgroup contain.Cgroup, report func(Death)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp() // on what is left of the last run
	c.expected.reset()
	c.health.Store(nil)
	now := time.Now()
	c.processes, c.cgroup, c.report = map[int]*process{}, cgroup, report
	c.charged, c.lastFork, c.lastScan = now, now, now
	c.timer = time.AfterFunc(c.pause(), c.tick)
}

// End reports the last crashes of a run whose processes are all dead.
func (c *Watcher) End() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	c.timer.Stop()
	for _, m := range c.processes {
		c.closePidfd(m)
	}
	c.processes, c.report = nil, nil
}

func (c *Watcher) wake(uintptr) (done bool) {
	c.mu.Lock()
	c.catchUp()
	storm := c.inStorm()
	c.mu.Unlock()
	if storm {
		time.Sleep(stormPause)
	}
	return false
}

// The rest of this file needs the lock.

func (c *Watcher) inStorm() bool { return time.Until(c.charged) > eventBudget }

// catchUp takes in all that the kernel has to tell. What a process did is read after its
// death is known and before that is judged, so that it is judged under its last name.
func (c *Watcher) catchUp() {
	var ready [64]unix.EpollEvent
	for more := true; more; {
		n, err := unix.EpollWait(c.epoll, ready[:], 0)
		exits := append(c.expected.takeReaped(), c.connector.read()...)
		fresh := c.takeEvents(c.perf.read())
		more = err == unix.EINTR
		for _, event := range ready[:max(n, 0)] {
			if m := c.processes[int(event.Fd)]; m != nil && m.pidfd != noPidfd && hasExited(m.pidfd) {
				c.recordExit(m, statusOf(m))
				more = true
			}
		}
		for _, exit := range exits {
			c.takeExit(exit)
		}
		more = more || fresh && !c.inStorm()
	}
}

// takeEvents reports whether any process was new to it.
func (c *Watcher) takeEvents(events []event) (fresh bool) {
	if c.processes == nil {
		return false
	}
	if now := time.Now(); c.charged.Before(now) {
		c.charged = now
	}
	var changed []*process
	for _, item := range events {
		if c.inStorm() {
			break
		}
		c.charged = c.charged.Add(eventCost)
		m := c.processes[item.pid]
		if item.kind == lost {
			c.scanForNew()
			continue
		} else if m == nil || item.kind == forked && m.pidfd == noPidfd {
			m, fresh = c.add(item.pid, item.parent), true
		}
		if m.apply(item); !m.identified {
			changed = append(changed, m)
		}
	}
	for _, m := range changed {
		// Neither a copy of its parent nor what the caller has just started is worth a look, which short tasks would pay for.
		if !m.identified && m.execs > 0 && (m.parent != c.self || m.execs > 1) {
			m.identify()
		}
	}
	return fresh
}

// add takes a process for a copy of its parent, until it is seen to be otherwise.
func (c *Watcher) add(pid, parent int) *process {
	c.lastFork = time.Now()
	m := &process{pid: pid, parent: parent, pidfd: noPidfd, created: c.lastFork, busy: c.lastFork}
	if from := c.processes[parent]; from != nil {
		m.identity = from.identity
	}
	if c.processes[pid] = m; parent != c.self { // else Reaped will tell
		c.openPidfd(m)
	}
	return m
}

func (c *Watcher) openPidfd(m *process) {
	if m.pidfd != noPidfd || m.dead || c.connector != nil || c.pidfds >= maxPidfds {
		return
	}
	if fd, err := unix.PidfdOpen(m.pid, 0); err == nil {
		m.pidfd = fd
		if c.pidfds++; c.listenTo(fd, m.pid) != nil {
			c.closePidfd(m)
		}
	}
}

func (c *Watcher) closePidfd(m *process) {
	if m.pidfd != noPidfd {
		// Closing would not do while a child that has yet to exec has a copy.
		_ = unix.EpollCtl(c.epoll, unix.EPOLL_CTL_DEL, m.pidfd, nil)
		_ = syscall.Close(m.pidfd)
		m.pidfd = noPidfd
		c.pidfds--
	}
}
