// Package procwatch keeps track of the processes of a shepherd's run: what each
// is, whether it works, and how it dies, even where its parent keeps that to itself.
//
// A process can be asked about only while it exists. So the Watcher hears of each fork from the kernel
// (perf.go), at once opens a pidfd that will tell how the process ended (exits.go), and reads what the
// process is after each exec (process.go). A periodic scan finds any that this has missed (scan.go).
// MPI ranks and their launchers can also fail without a signal (ranks.go, calls.go, messages.go).
package procwatch

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/contain"
	"gridiron/proto/pb"
)

const (
	// Each event is charged eventCost. A run whose charges are more than eventBudget ahead of the
	// clock is a fork storm. The Watcher then pauses for stormPause, and leaves the run to the scans.
	eventCost   = 300 * time.Microsecond
	eventBudget = 6 * time.Second
	stormPause  = 100 * time.Millisecond
)

// budget bounds the work that a run's forks can cause. It is the time up to which that work has been charged.
type budget struct{ until time.Time }

func (b *budget) exhausted() bool { return time.Until(b.until) > eventBudget }

// charge pays for one event, or reports false if the budget is exhausted.
func (b *budget) charge() bool {
	if b.exhausted() {
		return false
	}
	b.until = time.Now().Add(max(0, time.Until(b.until)) + eventCost)
	return true
}

// Watcher serves one run after another.
type Watcher struct {
	// perf is nil where the kernel does not tell of forks. connector is nil where pidfds do its work.
	perf      *perfEvents
	connector *connector
	self      int
	// forks are carried out on the thread whose descendants perf follows.
	forks    chan func()
	expected expectations
	attached attachedChildren
	health   atomic.Pointer[pb.RunHealth]

	// mu is held while /proc is read, which a process that is stuck in the kernel can hold up.
	mu     sync.Mutex
	poller poller
	// processes is nil between runs.
	processes          map[int]*process
	cgroup             contain.Cgroup
	files              Files
	calls              callWatch
	report             func(Death)
	timer              *time.Timer
	budget             budget
	lastFork, lastScan time.Time
}

// Open makes a Watcher. It must come before anything that reaps the caller's children.
func Open() (*Watcher, error) {
	var fallback *connector
	if !pidfdsKeepStatus() {
		fallback, _ = openConnector() // the daemon has logged what is lacking
	}
	return open(openPerfEvents, fallback)
}

func open(openPerf func() (*perfEvents, error), fallback *connector) (w *Watcher, err error) {
	w = &Watcher{connector: fallback, self: os.Getpid(), forks: make(chan func()), poller: poller{skipPidfds: fallback != nil}}
	w.expected.reset()
	if w.poller.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	go func() {
		runtime.LockOSThread()
		for fork := range w.forks {
			fork()
		}
	}()
	w.Fork(func() { w.perf, _ = openPerf() })
	sources := w.perf.descriptors()
	if fallback != nil {
		sources = append(sources, fallback.socket)
	}
	for _, fd := range sources {
		if err := w.poller.add(fd, 0); err != nil {
			return nil, err
		}
	}
	// The runtime's own poller waits on the epoll, since a thread in a system call would keep the only processor for a while.
	if err := unix.SetNonblock(w.poller.epoll, true); err != nil {
		return nil, err
	}
	file, err := os.NewFile(uintptr(w.poller.epoll), "procwatch").SyscallConn()
	if err == nil {
		go func() { _ = file.Read(w.wake) }()
	}
	return w, err
}

// Fork calls fork in such a way that the Watcher hears of the child and all its descendants.
func (w *Watcher) Fork(fork func()) {
	done := make(chan struct{})
	w.forks <- func() { fork(); close(done) }
	<-done
}

// Begin starts on a run. It calls report for each crash, which must neither block nor call the Watcher.
func (w *Watcher) Begin(cgroup contain.Cgroup, files Files, report func(Death)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp() // drop what is left of the last run
	w.expected.reset()
	w.attached.reset()
	w.health.Store(nil)
	now := time.Now()
	w.calls.reset()
	w.processes, w.cgroup, w.files, w.report = map[int]*process{}, cgroup, files, report
	w.budget, w.lastFork, w.lastScan = budget{}, now, now
	w.timer = time.AfterFunc(w.pause(), w.tick)
}

// End reports the last crashes of a run whose processes are all dead.
func (w *Watcher) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	w.timer.Stop()
	for _, p := range w.processes {
		w.poller.unwatch(p)
	}
	w.calls.reset()
	w.connector.hearAllExits(false)
	w.processes, w.files, w.report = nil, nil, nil
}

func (w *Watcher) wake(uintptr) (done bool) {
	w.mu.Lock()
	w.catchUp()
	storm := w.budget.exhausted()
	w.mu.Unlock()
	if storm {
		time.Sleep(stormPause)
	}
	return false
}

// The caller of each method below holds mu.

// catchUp takes in all that the kernel has to tell. It reads a process's execs after learning
// of its exit and before recording that exit, so that a crash is reported under the process's last name.
func (w *Watcher) catchUp() {
	var ready [64]unix.EpollEvent
	for more := true; more; {
		n, err := unix.EpollWait(w.poller.epoll, ready[:], 0)
		exits := append(w.expected.takeReaped(), w.connector.read()...)
		fresh := w.takeEvents(w.perf.read())
		more = err == unix.EINTR
		for _, event := range ready[:max(n, 0)] {
			if p := w.processes[int(event.Fd)]; p != nil && p.pidfd != noPidfd && hasExited(p.pidfd) {
				w.recordExit(p, statusOf(p))
				more = true
			}
		}
		for _, exit := range exits {
			w.takeExit(exit)
		}
		more = more || fresh && !w.budget.exhausted()
	}
}

// takeEvents applies forks and execs, and reports whether any process was new.
func (w *Watcher) takeEvents(events []event) (fresh bool) {
	if w.processes == nil {
		return false
	}
	var changed, loaded []*process
	for _, item := range events {
		p := w.processes[item.pid]
		if item.kind == exited {
			p.noteEnd(item)
			continue
		}
		if !w.budget.charge() {
			break
		}
		if item.kind == lost {
			w.scanForNew()
			continue
		} else if p == nil || item.kind == forked && p.pidfd == noPidfd {
			p, fresh = w.add(item.pid, item.parent), true
		}
		p.apply(item)
		if !p.identified {
			changed = append(changed, p)
		}
		if item.kind == executed && p.startsRanks() || item.kind == mapped && isMPILibrary(item.name) {
			loaded = append(loaded, p)
		}
	}
	w.identifyAll(changed)
	for _, p := range loaded {
		w.followMPI(p)
	}
	return fresh
}

func (w *Watcher) identifyAll(changed []*process) {
	for _, p := range changed {
		// Short tasks would pay for reading /proc. That is not worth it for a mere copy of a parent, or for what the caller has just started.
		if !p.identified && p.execs > 0 && (p.parent != w.self || p.execs > 1) {
			p.identify()
			if p.rankID.valid {
				w.connector.hearAllExits(true)
			}
		}
	}
}

// add records a new process. It is taken for a copy of its parent until it is seen to exec.
func (w *Watcher) add(pid, parent int) *process {
	w.lastFork = time.Now()
	p := &process{pid: pid, parent: parent, pidfd: noPidfd, created: w.lastFork, busy: w.lastFork}
	if from := w.processes[parent]; from != nil {
		p.identity = from.identity
	}
	p.attached = p.attached || w.attached.has(pid)
	w.processes[pid] = p
	if parent != w.self { // the caller reports its own children through Reaped
		w.poller.watch(p)
	}
	return p
}
