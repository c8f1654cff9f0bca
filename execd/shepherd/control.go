package shepherd

import (
	"cmp"
	"syscall"
	"time"

	"gridiron/execd/contain"
	"gridiron/proto/pb"
)

// closingPatience is how long the hooks that follow the command may take, once the run is meant to be over.
const closingPatience = 5 * time.Minute

// pause is a suspension, which is due once its notice has passed.
type pause struct {
	wanted, due bool
	notice      *time.Timer
}

// obey brings about what the server wants. It is told again after every break, so a repeat does nothing.
func (r *run) obey(order *pb.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if order.Signal != 0 {
		r.pass(syscall.Signal(order.Signal))
	}
	if order.RunTime != nil {
		r.changeRunTime(order.RunTime.AsDuration())
	}
	switch order.Want {
	case pb.Order_WANT_RUN:
		r.thaw()
	case pb.Order_WANT_SUSPEND:
		r.suspend()
	case pb.Order_WANT_STOP:
		r.stop(order)
	}
}

// The rest of this file needs the lock.

// warn signals the command's process group, from which launchers pass signals on to their ranks.
func (r *run) warn(signal syscall.Signal) {
	if r.family.census.Expect(signal); r.command != nil {
		r.command.signal(signal)
	}
}

// pass keeps a user's signal until there is a command to take it. The other hosts hear of it only so as to expect it.
func (r *run) pass(signal syscall.Signal) {
	if r.warn(signal); r.command == nil && r.plan.First() {
		r.unpassed = append(r.unpassed, signal)
	}
}

func (r *run) suspend() {
	if r.pause.wanted || r.phase != working {
		return
	}
	r.pause.wanted = true
	freeze := func() {
		r.pause.due = r.pause.wanted
		r.inTurn(r.settle)
	}
	if !r.plan.Spec.Notify {
		freeze()
		return
	}
	r.warn(syscall.SIGUSR1)
	r.pause.notice = r.after(r.plan.Notice.AsDuration(), freeze)
}

func (r *run) thaw() {
	if r.pause.notice != nil {
		r.pause.notice.Stop()
	}
	due := r.pause.due
	if r.pause = (pause{}); due {
		r.inTurn(r.settle)
	}
}

// settle suspends or resumes the processes, if they are not as the pause has them.
func (r *run) settle() {
	if r.suspended == r.pause.due {
		return
	}
	if r.suspended = r.pause.due; r.suspended {
		if r.frozen = !r.method(pb.Step_STEP_SUSPEND, syscall.SIGSTOP); r.frozen {
			contain.Signal(r.pen.Cgroup, syscall.SIGSTOP)
		}
		return
	}
	// A method would not know of all that SIGSTOP has reached.
	wasFrozen := r.frozen
	if r.frozen = false; !r.method(pb.Step_STEP_RESUME, syscall.SIGCONT) || wasFrozen {
		contain.Signal(r.pen.Cgroup, syscall.SIGCONT)
	}
}

// promptCheckpoints asks the command to save its work at each interval, while it is at work.
func (r *run) promptCheckpoints() {
	if checkpoint := r.plan.Checkpoint; checkpoint.GetSignal() != 0 && checkpoint.Interval.AsDuration() > 0 {
		r.after(checkpoint.Interval.AsDuration(), func() {
			if !r.suspended && r.verdict == nil {
				r.warn(syscall.Signal(checkpoint.Signal))
			}
			r.promptCheckpoints()
		})
	}
}

// stop ends the run for a reason that the server knows, so the verdict has no cause unless the owner is to be told of a limit.
func (r *run) stop(order *pb.Order) {
	r.family.census.ExpectEnd()
	repeated := r.verdict != nil
	r.verdict, r.plan.KillDelay = cmp.Or(r.verdict, order.Verdict, &pb.Verdict{}), cmp.Or(order.KillDelay, r.plan.KillDelay)
	switch {
	case r.phase == closing:
		r.hurry()
	case order.Verdict != nil && order.Verdict.Cause != pb.Cause_CAUSE_TIME_LIMIT:
		r.kill(nil)
	case r.phase != working, repeated && r.plan.Spec.Notify:
	case !r.plan.Spec.Notify || r.plan.First() && r.command == nil:
		r.terminate(nil)
	default:
		r.thaw()
		r.warn(syscall.SIGUSR2)
		r.after(r.plan.Notice.AsDuration(), func() { r.terminate(nil) })
		if !r.plan.First() {
			// The ranks here have the same time to save their work as the script has.
			go func() {
				r.launches.wait()
				r.mu.Lock()
				defer r.mu.Unlock()
				r.kill(nil)
			}()
		}
	}
}

// kill ends the work at once. Once the command is over, that is only what it left behind.
func (r *run) kill(verdict *pb.Verdict) {
	switch r.phase {
	case working:
		r.phase, r.verdict = killed, cmp.Or(r.verdict, verdict)
		r.killAll(nil)
		r.stopWork()
	case closing:
		r.killAll(r.closer)
		r.hurry()
	}
}

// hurry kills whichever closing hook runs each time that closingPatience is up.
func (r *run) hurry() {
	if !r.hurried {
		r.hurried = true
		r.after(closingPatience, func() {
			r.killAll(nil)
			r.hurried = false
			r.hurry()
		})
	}
}

// killAll leaves cgroup.kill for the end, since hooks may still have to start in the cgroup.
func (r *run) killAll(spared *child) {
	session := 0
	if spared != nil {
		session = spared.PID
	}
	r.family.census.ExpectEnd()
	contain.SignalOutside(r.pen.Cgroup, session, syscall.SIGSTOP)
	if contain.KillAllButDumps(r.pen.Cgroup, session) {
		r.after(contain.DumpTimeout, func() { contain.KillDumps(r.pen.Cgroup) })
	}
}
