package shepherd

import (
	"cmp"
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

// methodPatience is how long a method's command may take, unless the notice time is longer.
const methodPatience = time.Minute

// inTurn acts once the methods before it have ended, which is at once where a queue has none. It needs the lock, and act has it.
func (r *run) inTurn(act func()) {
	if !slices.ContainsFunc(r.plan.Hooks, func(hook *pb.Hook) bool { return hook.Step >= pb.Step_STEP_SUSPEND }) {
		act()
		return
	}
	previous, done := r.lastTurn, make(chan struct{})
	r.lastTurn = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.phase != over {
			act()
		}
	}()
}

// awaitTurns needs the lock, and lets go of it meanwhile.
func (r *run) awaitTurns() {
	for r.lastTurn != nil && !closed(r.lastTurn) {
		last := r.lastTurn
		r.mu.Unlock()
		<-last
		r.mu.Lock()
	}
}

// method applies the queue's own way to take a step, and reports false if that is left to the plain signal.
// It is called in turn, and lets go of the lock while a command runs.
func (r *run) method(step pb.Step, plain syscall.Signal) bool {
	hook := r.plan.HookFor(step)
	switch {
	case hook == nil || syscall.Signal(hook.Signal) == plain || r.phase != working || r.command == nil || closed(r.command.done):
		return false
	case hook.Signal != 0:
		r.warn(syscall.Signal(hook.Signal))
		return true
	}
	process := r.plan.Hook(hook)
	r.mu.Unlock()
	defer r.mu.Lock()
	err := r.runMethod(process)
	if _, unstarted := errors.AsType[*spawn.Failure](err); unstarted {
		err = r.runMethod(plan.Detached(process)) // the job's folder may be gone
	}
	if err != nil {
		log.Printf("job %d: %s %s: %v", r.plan.Job, hookNames[step], hook.Words[0], err)
	}
	return err == nil
}

func (r *run) runMethod(process spawn.Process) error {
	c, err := r.fork(process, false)
	if err != nil {
		return err
	}
	defer time.AfterFunc(max(methodPatience, r.plan.Notice.AsDuration()), func() { c.signal(syscall.SIGKILL) }).Stop()
	err = c.Started()
	<-c.done
	if status, _ := c.exit(); err == nil && status != 0 {
		return fmt.Errorf("exited with status %d", status)
	}
	return err
}

// dismiss sends SIGTERM to every process, and kills those that outstay the delay. A repeat can only shorten that. It needs the lock.
func (r *run) dismiss(verdict *pb.Verdict) {
	r.after(r.plan.KillDelay.AsDuration(), func() { r.kill(nil) })
	if r.dismissed {
		return
	}
	r.dismissed, r.verdict = true, cmp.Or(r.verdict, verdict)
	r.thaw()
	contain.SignalAtOnce(r.pen.Cgroup, syscall.SIGTERM, r.hungUp)
	r.watchForAbandoned()
	extinct := r.family.extinction()
	go func() {
		<-extinct
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.phase == working {
			r.kill(nil)
		}
	}()
}

// terminate ends the work by the queue's method, and by force once the notice time has passed. It needs the lock.
func (r *run) terminate(verdict *pb.Verdict) {
	r.family.census.ExpectEnd()
	switch hasMethod := r.command != nil && r.plan.HookFor(pb.Step_STEP_TERMINATE) != nil; {
	case r.phase == working && !hasMethod && r.plan.KillDelay != nil:
		r.dismiss(verdict)
	case r.phase != working || !hasMethod:
		r.kill(verdict)
	case !r.terminated:
		r.terminated, r.verdict = true, cmp.Or(r.verdict, verdict)
		r.thaw()
		r.inTurn(func() {
			if r.method(pb.Step_STEP_TERMINATE, syscall.SIGKILL) {
				r.after(r.plan.Notice.AsDuration(), func() { r.kill(nil) })
			} else {
				r.kill(nil)
			}
		})
	}
}
