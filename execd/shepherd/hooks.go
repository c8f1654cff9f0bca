package shepherd

import (
	"fmt"
	"time"

	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

var hookNames = map[pb.Step]string{
	pb.Step_STEP_PROLOG: "prolog", pb.Step_STEP_PARALLEL_START: "start_proc_args",
	pb.Step_STEP_PARALLEL_STOP: "stop_proc_args", pb.Step_STEP_EPILOG: "epilog",
	pb.Step_STEP_SUSPEND: "suspend_method", pb.Step_STEP_RESUME: "resume_method", pb.Step_STEP_TERMINATE: "terminate_method",
}

// hook runs the hook of a step, if there is one, and reports whether all is well.
func (r *run) hook(step pb.Step) bool {
	hook := r.plan.HookFor(step)
	if hook == nil {
		return true
	}
	process, verdict := r.startPatiently(func() spawn.Process { return r.plan.Hook(hook) })
	if lost := verdict.GetStep(); step >= pb.Step_STEP_PARALLEL_STOP && (lost == pb.Step_STEP_FILES || lost == pb.Step_STEP_DIRECTORY) {
		// A job that has removed its own folder has not failed, nor does it escape the clean-up.
		process, verdict = r.startPatiently(func() spawn.Process { return plan.Detached(r.plan.Hook(hook)) })
	}
	switch {
	case process != nil:
		<-process.done
		if status, _ := process.exit(); status != 0 {
			verdict = failed(step, "%s %s exited with status %d", hookNames[step], hook.Words[0], status)
			verdict.HookStatus = status
		}
	case verdict.Step == pb.Step_STEP_EXEC:
		verdict = failed(step, "%s: %s", hookNames[step], verdict.Detail)
		verdict.HookStatus = statusNotFound
	case step >= pb.Step_STEP_PARALLEL_STOP && verdict.Step != pb.Step_STEP_UNSPECIFIED:
		verdict = failed(step, "%s: %s", hookNames[step], verdict.Detail) // not one for which the job would run again
	}
	r.conclude(verdict)
	return verdict == nil
}

// ownPrologue runs the owner's, if there is one, and reports whether the command may follow.
func (r *run) ownPrologue() bool {
	verdict := r.ownHook(pb.Step_STEP_OWN_PROLOGUE, "prologue", r.plan.Spec.Command.Prologue)
	r.conclude(verdict)
	return verdict == nil
}

// ownEpilogue cannot undo the command's success, which other jobs may depend on.
func (r *run) ownEpilogue() {
	r.ownHook(pb.Step_STEP_OWN_EPILOGUE, "epilogue", r.plan.Spec.Command.Epilogue)
}

// ownHook tells the owner of a failure, and gives the verdict on it.
func (r *run) ownHook(step pb.Step, name string, path []byte) *pb.Verdict {
	if len(path) == 0 {
		return nil
	}
	process, verdict := r.startPatiently(func() spawn.Process { return r.plan.OwnHook(step, path) })
	switch {
	case process != nil:
		<-process.done
		status, _ := process.exit()
		if status == 0 {
			return nil
		}
		verdict = failed(step, "its %s %s exited with status %d", name, path, status)
		verdict.HookStatus = status
	case verdict.Step == pb.Step_STEP_EXEC:
		verdict = failed(step, "its %s: %s", name, verdict.Detail)
	default:
		return verdict
	}
	r.remark(fmt.Sprintf("gridiron: job %d: %s", r.plan.Job, verdict.Detail))
	return verdict
}

// noteOutcome gives the plan what the epilogues are told.
func (r *run) noteOutcome(status, signal uint32) {
	reaped, apart := r.family.used(false)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plan.Outcome = plan.Outcome{
		Status: status, Signal: signal, Elapsed: time.Since(r.meter.since),
		CPU: max(r.meter.cpu, cpuOf(&reaped)+apart), PeakMemory: max(r.meter.peak, uint64(reaped.Maxrss)<<10),
	}
}

// remarkOnLimit tells the owner, once, if a limit has ended the run.
func (r *run) remarkOnLimit() {
	r.mu.Lock()
	verdict := r.verdict
	due := isLimit(verdict.GetCause()) && !r.meter.remarked
	if due {
		r.meter.remarked, r.phase = true, closing
		r.hurry()
	}
	r.mu.Unlock()
	if due {
		r.remark(r.plan.LimitRemark(verdict))
	}
}

// remark adds a line to the standard error of a batch job.
func (r *run) remark(line string) {
	if r.session != nil {
		return
	}
	if process, _ := r.startPatiently(func() spawn.Process { return r.plan.Remark(line) }); process != nil {
		<-process.done
	}
}
