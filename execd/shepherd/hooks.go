package shepherd

import (
	"fmt"

	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

var hookNames = map[pb.Step]string{
	pb.Step_STEP_PROLOG: "prolog", pb.Step_STEP_PARALLEL_START: "start_proc_args",
	pb.Step_STEP_PARALLEL_STOP: "stop_proc_args", pb.Step_STEP_EPILOG: "epilog",
	pb.Step_STEP_SUSPEND: "suspend_method", pb.Step_STEP_RESUME: "resume_method", pb.Step_STEP_TERMINATE: "terminate_method",
}

// hooks runs the programs before and after the command: the administrator's, and the owner's own.
type hooks struct {
	plan    *plan.Plan
	starter starter
	// fail notes a reason for the run to end.
	fail func(*pb.Verdict)
}

// run runs the administrator's hook for a step, if there is one, and reports whether all is well.
func (h hooks) run(step pb.Step) bool {
	hook, closes := h.plan.HookFor(step), step >= pb.Step_STEP_PARALLEL_STOP
	if hook == nil {
		return true
	}
	status, verdict := h.wait(func() spawn.Process { return h.plan.Hook(hook) })
	if lost := verdict.GetStep(); closes && (lost == pb.Step_STEP_FILES || lost == pb.Step_STEP_DIRECTORY) {
		// A job that has removed its own folder has not failed, nor does it escape the clean-up.
		status, verdict = h.wait(func() spawn.Process { return plan.Detached(h.plan.Hook(hook)) })
	}
	switch {
	case status != 0:
		verdict = failed(step, "%s %s exited with status %d", hookNames[step], hook.Words[0], status)
		verdict.HookStatus = status
	case verdict.GetStep() == pb.Step_STEP_EXEC:
		verdict = failed(step, "%s: %s", hookNames[step], verdict.Detail)
		verdict.HookStatus = statusNotFound
	case closes && verdict.GetStep() != pb.Step_STEP_UNSPECIFIED:
		verdict = failed(step, "%s: %s", hookNames[step], verdict.Detail) // under the step that failed, the job might be run again
	}
	h.fail(verdict)
	return verdict == nil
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
	status, verdict := h.wait(func() spawn.Process { return h.plan.OwnHook(step, path) })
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
		h.wait(func() spawn.Process { return h.plan.Remark(line) })
	}
}

// wait runs a process to its end and gives its exit status, or else the verdict on why it did not start.
func (h hooks) wait(describe func() spawn.Process) (status uint32, _ *pb.Verdict) {
	process, verdict := h.starter.startWithRetries(describe)
	if process != nil {
		<-process.done
		status, _ = process.exit()
	}
	return status, verdict
}
