package shepherd

import (
	"context"
	"fmt"
	"log"
	"syscall"

	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

var hookNames = map[pb.Step]string{
	pb.Step_STEP_PROLOG: "prolog", pb.Step_STEP_PARALLEL_START: "start_proc_args",
	pb.Step_STEP_PARALLEL_STOP: "stop_proc_args", pb.Step_STEP_EPILOG: "epilog",
	pb.Step_STEP_SUSPEND: "suspend_method", pb.Step_STEP_RESUME: "resume_method", pb.Step_STEP_TERMINATE: "terminate_method",
	pb.Step_STEP_LAUNCH_PROLOG: "per_pe_task_prolog", pb.Step_STEP_LAUNCH_EPILOG: "per_pe_task_epilog",
	pb.Step_STEP_CHECKPOINT: "ckpt_command", pb.Step_STEP_MIGRATE: "migr_command", pb.Step_STEP_CLEAN: "clean_command",
}

// hooks runs the programs before and after the command: the administrator's, and the owner's own.
type hooks struct {
	plan      *plan.Plan
	starter   starter
	variables variableFile
	// fail notes a reason for the run to end.
	fail func(*pb.Verdict)
}

// run runs the administrator's hook for a step around the command, if there is one, and reports whether all is well.
func (h hooks) run(step pb.Step) bool {
	hook := h.plan.HookFor(step)
	if hook == nil {
		return true
	}
	var verdict *pb.Verdict
	if step < pb.Step_STEP_PARALLEL_STOP {
		verdict = h.open(hook)
	} else {
		verdict = h.close(hook)
	}
	h.fail(verdict)
	return verdict == nil
}

// open runs a hook before the command, and takes the variables that it hands to the job.
func (h hooks) open(hook *pb.Hook) *pb.Verdict {
	takeBack, err := h.variables.lend(hook)
	if err != nil {
		return spoolUnwritable(err)
	}
	if verdict := h.attempt(hook, h.wait); verdict != nil {
		return verdict
	}
	if err := takeBack(); err != nil {
		return failed(hook.Step, "%s %s: %v", hookNames[hook.Step], hook.Words[0], err)
	}
	return spoolUnwritable(h.variables.show())
}

// close runs a hook after the command. It cleans up, so it runs even if it cannot be shown the job's variables.
func (h hooks) close(hook *pb.Hook) *pb.Verdict {
	takeBack, err := h.variables.lend(hook)
	if err != nil {
		log.Printf("job %d: %s: %v", h.plan.Job, hookNames[hook.Step], err)
	}
	verdict := h.attempt(hook, h.waitAnywhere)
	if step := verdict.GetStep(); step != pb.Step_STEP_UNSPECIFIED && step != hook.Step {
		return failed(hook.Step, "%s: %s", hookNames[hook.Step], verdict.Detail) // under the step that failed, the job might be run again
	}
	if hook.Step != pb.Step_STEP_EPILOG {
		_ = takeBack() // the epilog then has the variables as they were
	}
	return verdict
}

// aroundLaunch runs the hook before or after a launch, if there is one. Its failure is the launch's alone.
func (h hooks) aroundLaunch(step pb.Step) *pb.Verdict {
	if hook := h.plan.HookFor(step); hook != nil {
		return h.attempt(hook, h.waitAnywhere)
	}
	return nil
}

// attempt runs an administrator's hook by way of wait, and gives the verdict if it fails.
func (h hooks) attempt(hook *pb.Hook, wait func(context.Context, func() spawn.Process) (uint32, *pb.Verdict)) *pb.Verdict {
	ctx, name := context.Background(), hookNames[hook.Step]
	if limit := h.plan.HookTimeout; limit != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit.AsDuration())
		defer cancel()
	}
	status, verdict := wait(ctx, func() spawn.Process { return h.plan.Hook(hook) })
	switch {
	case status != 0 && ctx.Err() != nil:
		verdict = failed(hook.Step, "%s %s was killed after %s, which is SCRIPT_TIMEOUT in execd_params", name, hook.Words[0], h.plan.HookTimeout.AsDuration())
	case status != 0:
		verdict = failed(hook.Step, "%s %s exited with status %d", name, hook.Words[0], status)
	case verdict.GetStep() == pb.Step_STEP_EXEC:
		verdict, status = failed(hook.Step, "%s: %s", name, verdict.Detail), statusNotFound
	default:
		return verdict
	}
	verdict.HookStatus = status
	return verdict
}

// ownPrologue runs the owner's prologue, if there is one, and reports whether the command may follow.
func (h hooks) ownPrologue() bool {
	verdict := h.runOwn(pb.Step_STEP_OWN_PROLOGUE, "prologue", h.plan.Spec.Command.Prologue)
	h.fail(verdict)
	return verdict == nil
}

// ownEpilogue runs the owner's epilogue. Its failure cannot undo the command's success, which other jobs may depend on.
func (h hooks) ownEpilogue() {
	h.runOwn(pb.Step_STEP_OWN_EPILOGUE, "epilogue", h.plan.Spec.Command.Epilogue)
}

// runOwn runs a hook of the owner's. It tells the owner of a failure, and gives the verdict on that.
func (h hooks) runOwn(step pb.Step, name string, path []byte) *pb.Verdict {
	if len(path) == 0 {
		return nil
	}
	status, verdict := h.wait(context.Background(), func() spawn.Process { return h.plan.OwnHook(step, path) })
	switch {
	case status != 0:
		verdict = failed(step, "its %s %s exited with status %d", name, path, status)
		verdict.HookStatus = status
	case verdict.GetStep() == pb.Step_STEP_EXEC:
		verdict = failed(step, "its %s: %s", name, verdict.Detail)
	default:
		return verdict
	}
	h.remark(fmt.Sprintf("gridiron: job %d: %s", h.plan.Job, verdict.Detail))
	return verdict
}

// remark adds a line to the standard error of a batch job.
func (h hooks) remark(line string) {
	if h.plan.Spec.Session == nil {
		h.wait(context.Background(), func() spawn.Process { return h.plan.Remark(line) })
	}
}

// wait runs a process to its end and gives its exit status, or else the verdict on why it did not start. It kills the process if ctx ends.
func (h hooks) wait(ctx context.Context, describe func() spawn.Process) (status uint32, _ *pb.Verdict) {
	process, verdict := h.starter.startWithRetries(describe)
	if process != nil {
		defer context.AfterFunc(ctx, func() { process.signal(syscall.SIGKILL) })()
		<-process.done
		status, _ = process.exit()
	}
	return status, verdict
}

// waitAnywhere is wait for a process that can do without the job's folder and files.
// A job that has removed its own folder has not failed, nor does it escape the clean-up.
func (h hooks) waitAnywhere(ctx context.Context, describe func() spawn.Process) (uint32, *pb.Verdict) {
	status, verdict := h.wait(ctx, describe)
	if lost := verdict.GetStep(); lost == pb.Step_STEP_FILES || lost == pb.Step_STEP_DIRECTORY {
		return h.wait(ctx, func() spawn.Process { return plan.Detached(describe()) })
	}
	return status, verdict
}
