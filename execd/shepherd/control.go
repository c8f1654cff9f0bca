package shepherd

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// closingTimeout is how long each hook after the command may take, once the run is meant to be over.
const closingTimeout = 5 * time.Minute

var errStopped = errors.New("the job is ending")

// phase is how far a run has come. It only moves forward.
type phase uint8

const (
	working phase = iota // processes may start
	killed               // all that runs is being killed, and nothing may start
	closing              // the work is over, and the hooks that follow the command run
	over                 // nothing is left, and nothing may be signalled
)

// control decides whether a run's processes may start, and signals them. Its lock puts forks, signals
// and the reasons to end in one order. The lock also guards the parts that point to the control.
type control struct {
	plan   *plan.Plan
	tree   *processTree
	cgroup runCgroup
	// redirect leads a process's spooled streams through the shepherd.
	redirect func(*spawn.Process)
	// work ends when the phase is no longer working.
	work     context.Context
	stopWork context.CancelFunc

	mu    sync.Mutex
	phase phase
	// verdict is the first reason to end that came up.
	verdict *pb.Verdict
	// warning is the last signal that the command got for a limit.
	warning *pb.LimitWarning
	// command is the job's own process, once it has one. earlySignals are those that a user sent before that.
	command      *child
	earlySignals []syscall.Signal
	// frozen is set while the processes are stopped by SIGSTOP, and draining once they have all had SIGTERM.
	frozen, draining bool
	// closingHook is the latest process of the closing phase. closingTimed is set once closingTimeout applies.
	closingHook  *child
	closingTimed bool
	// timers are stopped at the end, or a long time limit would keep a short run in memory.
	timers map[*time.Timer]bool
}

func (c *control) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// fail notes a reason to end, unless there is one already. A nil verdict does nothing.
func (c *control) fail(verdict *pb.Verdict) {
	c.locked(func() { c.verdict = cmp.Or(c.verdict, verdict) })
}

// ending reports whether the work is over, or is being ended by force.
func (c *control) ending() (ending bool) {
	c.locked(func() { ending = c.phase != working || c.draining })
	return ending
}

// fork makes a process in the run's cgroup.
func (c *control) fork(process spawn.Process, as role) (*child, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == killed || c.phase == over || c.phase == working && c.draining || c.phase == closing && as == attachedProcess {
		return nil, errStopped
	}
	if err := c.cgroup.restore(); err != nil {
		return nil, err
	}
	process.Cgroup, process.OwnMemory = c.cgroup.folder, c.cgroup.limit != nil
	c.redirect(&process)
	forked, err := c.tree.fork(process, as)
	if c.phase == closing {
		c.closingHook = forked
	}
	if err == nil && c.frozen {
		forked.signal(syscall.SIGSTOP)
	}
	return forked, err
}

// end stops the timers, and returns once every process of the run is gone.
func (c *control) end() {
	c.locked(func() {
		// After a kill, some kernels would kill the cgroup's next process at its birth.
		c.cgroup.reusable = c.verdict == nil && closed(c.tree.whenEmpty()) && c.cgroup.folder != nil && c.cgroup.limit == nil
		c.phase = over
		for timer := range c.timers {
			timer.Stop()
		}
	})
	c.stopWork()
	c.tree.watcher.ExpectEnd()
	c.tree.killAndWait(c.cgroup.Cgroup)
}

// The caller of each method below holds mu.

// after calls do later with mu held, unless the run is over by then.
func (c *control) after(delay time.Duration, do func()) (timer *time.Timer) {
	timer = time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		wanted := c.timers[timer]
		delete(c.timers, timer)
		if wanted && c.phase != over {
			do()
		}
	})
	c.timers[timer] = true
	return timer
}

// cancel stops a timer of after's, even one that has fired and waits for the lock. The timer may be nil.
func (c *control) cancel(timer *time.Timer) {
	if c.timers[timer] {
		timer.Stop()
		delete(c.timers, timer)
	}
}

// every is after, again and again.
func (c *control) every(period time.Duration, do func()) {
	c.after(period, func() {
		do()
		c.every(period, do)
	})
}

func (c *control) setCommand(command *child) {
	c.command, c.plan.Arguments.PID = command, command.PID
	for _, signal := range c.earlySignals {
		c.signal(signal)
	}
}

// signal signals the command's process group, from which launchers pass signals on to their ranks.
func (c *control) signal(signal syscall.Signal) {
	c.tree.watcher.Expect(signal)
	if c.command != nil {
		c.command.signal(signal)
	}
}

// announce signals the command for a limit, and notes that in case it dies of the signal.
func (c *control) announce(limit *pb.Limit, signal syscall.Signal, used uint64) {
	if c.command != nil && !closed(c.command.done) {
		c.warning = &pb.LimitWarning{Limit: limit, Signal: uint32(signal), Used: used}
	}
	c.signal(signal)
}

// warn sends the signal that the site has chosen, or else the usual one.
func (c *control) warn(chosen *uint32, usual syscall.Signal) {
	if chosen != nil {
		usual = syscall.Signal(*chosen)
	}
	c.signal(usual)
}

// forward passes on a user's signal, or keeps it until the command has started. The other hosts only note that it is coming.
func (c *control) forward(signal syscall.Signal) {
	c.signal(signal)
	if c.command == nil && c.plan.First() {
		c.earlySignals = append(c.earlySignals, signal)
	}
}

// kill ends the work at once. After the command's end it kills only what the command left behind.
func (c *control) kill(verdict *pb.Verdict) {
	switch c.phase {
	case working:
		c.phase, c.verdict = killed, cmp.Or(c.verdict, verdict)
		c.killAllBut(nil)
		c.stopWork()
	case closing:
		c.killAllBut(c.closingHook)
		c.limitClosingHooks()
	}
}

// limitClosingHooks kills whichever hook is running, each time that closingTimeout has passed.
func (c *control) limitClosingHooks() {
	if !c.closingTimed {
		c.closingTimed = true
		c.every(closingTimeout, func() { c.killAllBut(nil) })
	}
}

// killAllBut spares one child's session, if any. It does not use cgroup.kill, since hooks may still have to start in the cgroup.
func (c *control) killAllBut(spared *child) {
	session := 0
	if spared != nil {
		session = spared.PID
	}
	c.tree.watcher.ExpectEnd()
	if contain.KillAllButDumps(c.cgroup.Cgroup, session) {
		c.after(contain.DumpTimeout, func() { contain.KillDumps(c.cgroup.Cgroup) })
	}
}

func closed[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// closedWithin waits for a channel to close, and reports false if the time ran out first.
func closedWithin[T any](c <-chan T, timeout time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(timeout):
		return false
	}
}
