package shepherd

import (
	"cmp"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/contain"
	"gridiron/proto/pb"
)

// termination ends a run's work as gently as the job and its queue ask: after a warning,
// by the queue's method, or by SIGTERM and a delay. control.mu guards it.
type termination struct {
	control     *control
	methods     *queueMethods
	suspension  *suspension
	launches    *launches
	attachments *attachments
	checkpoints *checkpoints
	// killDelay is the time from SIGTERM to SIGKILL, or nil if the run gets no SIGTERM.
	killDelay *durationpb.Duration
	// byMethod is set once the terminate_method has been queued.
	byMethod bool
	// precancel is nil unless it has still to run before the first signal. precancelling is set while the signals wait for it.
	precancel     func()
	precancelling bool
	// hungUp holds the process groups that have had SIGTERM for a hangup, until their delay is over.
	hungUp map[int]bool
}

// stop ends the run on the server's order. The server knows why, so the verdict
// has no cause unless the owner is to be told of a limit. The caller holds the lock.
func (t *termination) stop(order *pb.Order) {
	c, notify := t.control, t.control.plan.Warns(t.control.plan.KillWarning)
	c.tree.watcher.ExpectEnd()
	repeated, wasMigrating := c.verdict != nil, t.checkpoints.migrating()
	t.checkpoints.fate = order.Checkpoint
	t.killDelay = cmp.Or(order.KillDelay, t.killDelay)
	// A script that has ended by itself has nothing left to do elsewhere. Its own end stands, or it would run again.
	if toMove := order.Checkpoint != pb.Order_CHECKPOINT_UNSPECIFIED; !toMove || c.phase != closing {
		c.verdict = cmp.Or(c.verdict, order.Verdict, &pb.Verdict{})
	}
	switch {
	case c.phase == closing:
		c.limitClosingHooks()
	case order.Verdict != nil && order.Verdict.Cause != pb.Cause_CAUSE_TIME_LIMIT:
		c.kill(nil)
	case wasMigrating && t.checkpoints.migrating():
	case wasMigrating:
		c.kill(nil) // it has been deleted meanwhile
	case t.checkpoints.migrating() && t.checkpoints.canMigrate():
		t.checkpoints.migrate(func() { t.terminate(nil) })
	case c.phase != working, repeated && notify:
	case !notify || c.plan.First() && c.command == nil:
		t.terminate(nil)
	default:
		t.suspension.resume()
		c.warn(c.plan.KillWarning, syscall.SIGUSR2)
		c.after(c.plan.Notice.AsDuration(), func() { t.terminate(nil) })
		if !c.plan.First() {
			// The ranks here have the same time to save their work as the script has.
			go func() {
				t.launches.wait()
				c.locked(func() { c.kill(nil) })
			}()
		}
	}
}

// terminate ends the work by the queue's method, and by force once the notify time has passed.
// Without a method it drains the run if there is a kill delay, and else kills it. The caller holds the lock.
func (t *termination) terminate(verdict *pb.Verdict) {
	c := t.control
	c.tree.watcher.ExpectEnd()
	switch hasMethod := c.command != nil && c.plan.HookFor(pb.Step_STEP_TERMINATE) != nil; {
	case c.phase == working && t.precancelling:
	case c.phase == working && t.precancel != nil && c.command != nil:
		t.terminateAfterPrecancel(verdict)
	case c.phase == working && !hasMethod && t.killDelay != nil:
		t.drain(verdict)
	case c.phase != working || !hasMethod:
		c.kill(verdict)
	case !t.byMethod:
		t.byMethod, c.verdict = true, cmp.Or(c.verdict, verdict)
		t.suspension.resume()
		t.methods.enqueue(func() {
			if t.methods.apply(pb.Step_STEP_TERMINATE, syscall.SIGKILL) {
				c.after(c.plan.Notice.AsDuration(), func() { c.kill(nil) })
			} else {
				c.kill(nil)
			}
		})
	}
}

func (t *termination) terminateAfterPrecancel(verdict *pb.Verdict) {
	c, precancel := t.control, t.precancel
	t.precancel, t.precancelling, c.verdict = nil, true, cmp.Or(c.verdict, verdict)
	t.suspension.resume()
	t.methods.enqueue(func() {
		precancel()
		t.precancelling = false
		t.terminate(nil)
	})
}

// drain sends SIGTERM to every process, and kills those that outlast the delay. A repeat can only shorten the delay.
func (t *termination) drain(verdict *pb.Verdict) {
	c := t.control
	c.after(t.killDelay.AsDuration(), func() { c.kill(nil) })
	if c.draining {
		return
	}
	c.draining, c.verdict = true, cmp.Or(c.verdict, verdict)
	t.suspension.resume()
	contain.SignalAtOnce(c.cgroup.Cgroup, syscall.SIGTERM, t.hungUp)
	t.attachments.dismiss() // a shell ignores SIGTERM, and would keep the slots for the whole delay
	// A launch must not block on its output while it saves its work. The command that
	// reads that output had SIGTERM too, and word of its death is lost if a daemon was down.
	c.every(hangupTimeout, func() {
		if c.phase == working {
			t.launches.hangUpAbandoned()
		}
	})
	empty := c.tree.whenEmpty()
	go func() {
		<-empty
		c.locked(func() {
			if c.phase == working {
				c.kill(nil)
			}
		})
	}()
}

// hangUp ends a process whose remote command has gone, and waits for it. When a job is stopped, the death of
// that command and the server's order reach this host in either order. Both ways, the process gets one SIGTERM,
// since a second would end whatever is saving its work, and it gets the whole of the delay.
func (t *termination) hangUp(process *child, terminal bool, delay time.Duration) {
	c := t.control
	send := func(signal syscall.Signal) {
		c.tree.watcher.Expect(signal)
		process.signal(signal)
	}
	c.locked(func() {
		delay = max(delay, hangupTimeout, t.killDelay.AsDuration())
		if terminal {
			send(syscall.SIGHUP)
		} else if !c.draining {
			send(syscall.SIGTERM)
			t.hungUp[process.PID] = true
			c.after(delay, func() { delete(t.hungUp, process.PID) })
		}
	})
	if closedWithin(process.done, delay) {
		return
	}
	contain.AwaitDumps(c.cgroup.Cgroup)
	c.mu.Lock()
	killComes := c.draining && c.phase == working
	c.mu.Unlock()
	if !killComes && !closed(process.done) {
		send(syscall.SIGKILL)
	}
	<-process.done
}

// endWork moves on to the closing phase once the command is over, and reports whether the work was killed.
// After an ordinary end the command's leftovers live on for now, since the closing hooks may need them.
func (t *termination) endWork() (wasKilled bool) {
	c := t.control
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining {
		// What the command has started keeps the rest of its delay.
		c.mu.Unlock()
		<-c.work.Done()
		c.mu.Lock()
	}
	t.methods.wait()
	if t.byMethod {
		c.kill(nil)
	}
	wasKilled = c.phase == killed
	t.suspension.resume()
	c.phase = closing
	c.cgroup.liftLimit()
	if c.verdict != nil {
		c.limitClosingHooks()
	}
	c.stopWork()
	return wasKilled
}
