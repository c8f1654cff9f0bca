package shepherd

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// methodTimeout is how long a method's command may take, unless the notify time is longer.
const methodTimeout = time.Minute

// queueMethods runs a queue's suspend_method, resume_method and terminate_method, one at a time. Callers hold control.mu.
type queueMethods struct {
	control *control
	// last is closed once everything that has been queued has ended.
	last chan struct{}
}

// enqueue calls act, with the lock held, once the methods before it have ended. Where the queue has no methods, that is at once.
func (m *queueMethods) enqueue(act func()) {
	c := m.control
	if !slices.ContainsFunc(c.plan.Hooks, func(hook *pb.Hook) bool {
		return pb.Step_STEP_SUSPEND <= hook.Step && hook.Step <= pb.Step_STEP_TERMINATE || hook.Step == pb.Step_STEP_PRECANCEL
	}) {
		act()
		return
	}
	previous, done := m.last, make(chan struct{})
	m.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		c.locked(func() {
			if c.phase != over {
				act()
			}
		})
	}()
}

// wait returns once no method is running or queued. It releases the lock meanwhile.
func (m *queueMethods) wait() {
	for m.last != nil && !closed(m.last) {
		last := m.last
		m.control.mu.Unlock()
		<-last
		m.control.mu.Lock()
	}
}

// apply uses the queue's method for a step, and reports false if the caller must send the plain signal instead.
// It is called through enqueue, and releases the lock while a command runs.
func (m *queueMethods) apply(step pb.Step, plain syscall.Signal) bool {
	c, hook := m.control, m.control.plan.HookFor(step)
	switch {
	case hook == nil || syscall.Signal(hook.Signal) == plain || c.phase != working || c.command == nil || closed(c.command.done):
		return false
	case hook.Signal != 0:
		c.signal(syscall.Signal(hook.Signal))
		return true
	}
	process := c.plan.Hook(hook)
	c.mu.Unlock()
	defer c.mu.Lock()
	err := m.run(process)
	if _, unstarted := errors.AsType[*spawn.Failure](err); unstarted {
		err = m.run(plan.Detached(process)) // the job's folder may be gone
	}
	if err != nil {
		log.Printf("job %d: %s %s: %v", c.plan.Job, hookNames[step], hook.Words[0], err)
	}
	return err == nil
}

func (m *queueMethods) run(process spawn.Process) error {
	method, err := m.control.fork(process, ownProcess)
	if err != nil {
		return err
	}
	defer time.AfterFunc(max(methodTimeout, m.control.plan.Notice.AsDuration()), func() { method.signal(syscall.SIGKILL) }).Stop()
	err = method.Started()
	<-method.done
	if status, _ := method.exit(); err == nil && status != 0 {
		return fmt.Errorf("exited with status %d", status)
	}
	return err
}

// suspension suspends and resumes a run. Callers hold control.mu.
type suspension struct {
	control *control
	methods *queueMethods
	clock   *clock
	// attachments are told when they stop with the job.
	attachments *attachments
	// A suspension is wanted from the order on, due once the notify time has passed, and applied once its turn has come.
	wanted, due, applied bool
	notice               *time.Timer
	// clockRuns is as in the last order. holdsClock is set while the suspension is a reason for the clock to stand still.
	clockRuns, holdsClock bool
}

func (s *suspension) suspend(clockRuns bool) {
	c := s.control
	s.clockRuns = clockRuns
	s.setClock()
	if s.wanted || c.phase != working {
		return
	}
	s.wanted = true
	begin := func() {
		s.due = s.wanted
		s.methods.enqueue(s.apply)
	}
	if !c.plan.Warns(c.plan.SuspendWarning) {
		begin()
		return
	}
	c.warn(c.plan.SuspendWarning, syscall.SIGUSR1)
	s.notice = c.after(c.plan.Notice.AsDuration(), begin)
}

func (s *suspension) resume() {
	s.control.cancel(s.notice)
	wasDue := s.due
	s.wanted, s.due = false, false
	if wasDue {
		s.methods.enqueue(s.apply)
	}
}

func (s *suspension) setClock() {
	holds := s.applied && s.control.plan.Spec.ClockStopsInSuspension && !s.clockRuns
	switch {
	case holds && !s.holdsClock:
		s.clock.stop()
	case !holds && s.holdsClock:
		s.clock.resume()
	}
	s.holdsClock = holds
}

// apply stops or continues the processes, if they are not yet in the state that is due.
func (s *suspension) apply() {
	c := s.control
	switch {
	case s.due && !s.applied:
		s.applied = true
		s.setClock()
		c.frozen = !s.methods.apply(pb.Step_STEP_SUSPEND, syscall.SIGSTOP)
		if c.frozen {
			contain.Signal(c.cgroup.Cgroup, syscall.SIGSTOP)
			s.attachments.tellAll("the job has been suspended, and this goes on when it is resumed")
		}
	case !s.due && s.applied:
		wasFrozen := c.frozen // a method would not know of every process that SIGSTOP has reached
		s.applied, c.frozen = false, false
		s.setClock()
		if !s.methods.apply(pb.Step_STEP_RESUME, syscall.SIGCONT) || wasFrozen {
			contain.Signal(c.cgroup.Cgroup, syscall.SIGCONT)
		}
	}
}
