package shepherd

import (
	"context"
	"fmt"
	"syscall"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// checkpoints has a job save its work, by its checkpoint environment's signal or commands. control.mu guards it.
// The commands run one at a time, and have no time limit but the job's: writing out its memory can take long.
type checkpoints struct {
	control    *control
	hooks      hooks
	suspension *suspension

	// saved is set while the task has a checkpoint to start again from. fate is what the server wants done with that.
	saved bool
	fate  pb.Order_Checkpoint
	// last is closed once every command that has been queued has ended. abandon kills them.
	last    chan struct{}
	wanted  context.Context
	abandon context.CancelFunc
}

// begin starts the periodic checkpoints, once the command runs. The caller holds the lock.
func (k *checkpoints) begin() {
	c, grant := k.control, k.control.plan.Checkpoint
	if grant.GetInterval().AsDuration() <= 0 {
		return
	}
	c.every(grant.Interval.AsDuration(), func() {
		switch {
		case k.suspension.applied || c.verdict != nil || closed(c.command.done):
		case c.plan.HookFor(pb.Step_STEP_CHECKPOINT) == nil && grant.Signal != 0:
			c.signal(syscall.Signal(grant.Signal))
		case c.plan.HookFor(pb.Step_STEP_CHECKPOINT) != nil && (k.last == nil || closed(k.last)):
			k.save(pb.Step_STEP_CHECKPOINT, func(bool) {})
		}
	})
}

// canMigrate reports whether there is a migr_command, and a job for it to save. The caller holds the lock.
func (k *checkpoints) canMigrate() bool {
	c := k.control
	return c.plan.HookFor(pb.Step_STEP_MIGRATE) != nil && c.phase == working && c.command != nil && !closed(c.command.done)
}

// migrating reports whether the job is being left to its migr_command. The caller holds the lock.
func (k *checkpoints) migrating() bool { return k.fate == pb.Order_CHECKPOINT_MIGRATE }

// migrate runs the migr_command, which is to save the job and end it. If the job is still
// there after the notify time, or the command fails, it calls terminate. The caller holds the lock.
func (k *checkpoints) migrate(terminate func()) {
	c := k.control
	k.suspension.resume()
	k.save(pb.Step_STEP_MIGRATE, func(succeeded bool) {
		if succeeded {
			c.after(c.plan.Notice.AsDuration(), terminate)
		} else {
			terminate()
		}
	})
}

// save runs a command once those before it have ended, and then calls then with the lock held.
func (k *checkpoints) save(step pb.Step, then func(succeeded bool)) {
	previous, done := k.last, make(chan struct{})
	if previous == nil {
		k.wanted, k.abandon = context.WithCancel(k.control.work)
	}
	k.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		succeeded := k.run(k.wanted, step)
		k.control.locked(func() {
			k.saved = k.saved || succeeded
			then(succeeded)
		})
	}()
}

// run runs one of the commands, unless ctx ends first. It tells the owner of a failure, since the job may now lose its work.
func (k *checkpoints) run(ctx context.Context, step pb.Step) bool {
	p := k.control.plan
	status, verdict := k.hooks.waitAnywhere(ctx, func() spawn.Process { return p.CheckpointCommand(p.HookFor(step)) })
	switch {
	case ctx.Err() != nil:
	case verdict != nil:
		k.hooks.remark(fmt.Sprintf("gridiron: job %d: its %s: %s", p.Job, hookNames[step], verdict.Detail))
	case status != 0:
		k.hooks.remark(fmt.Sprintf("gridiron: job %d: its %s exited with status %d", p.Job, hookNames[step], status))
	}
	return verdict == nil && status == 0
}

// wait returns once no command is saving the job, which has ended. Only a migration is worth finishing then.
func (k *checkpoints) wait() {
	var last chan struct{}
	k.control.locked(func() {
		last = k.last
		if last != nil && !k.migrating() {
			k.abandon()
		}
	})
	if last != nil {
		<-last
	}
}

// clean runs the clean_command, unless the task is to go on from its checkpoint.
func (k *checkpoints) clean() {
	kept := false
	k.control.locked(func() {
		kept = k.fate != pb.Order_CHECKPOINT_UNSPECIFIED
		k.saved = k.saved && kept
	})
	if !kept && k.control.plan.HookFor(pb.Step_STEP_CLEAN) != nil {
		k.run(context.Background(), pb.Step_STEP_CLEAN)
	}
}
