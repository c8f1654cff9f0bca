package shepherd

// This file runs the scripts in the node's mom_priv, whose exit statuses mean what they do in Torque.

import (
	"context"
	"log"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// statusAbort is the status with which a prologue on the first host ends its job.
const statusAbort = 1

// nodePrologues runs the node's prologues, and reports whether the run may go on. An Unfit verdict has the job tried again.
func (h hooks) nodePrologues() bool {
	for _, hook := range h.plan.Hooks {
		if hook.Step != pb.Step_STEP_NODE_PROLOGUE {
			continue
		}
		verdict := h.runNodeHook(hook, h.wait)
		if verdict == nil {
			continue
		}
		if verdict.Step == hook.Step {
			verdict.Unfit = verdict.HookStatus != statusAbort || !h.plan.First()
		}
		h.fail(verdict)
		return false
	}
	return true
}

// afterwards runs the node's epilogues, or its precancel script. Their failure changes nothing.
func (h hooks) afterwards(step pb.Step) {
	for _, hook := range h.plan.Hooks {
		if hook.Step != step {
			continue
		}
		if verdict := h.runNodeHook(hook, h.waitAnywhere); verdict != nil {
			log.Printf("job %d: %s", h.plan.Job, verdict.Detail)
		}
	}
}

func (h hooks) runNodeHook(hook *pb.Hook, wait func(context.Context, func() spawn.Process) (uint32, *pb.Verdict)) *pb.Verdict {
	ctx, cancel := context.WithTimeout(context.Background(), hook.Timeout.AsDuration())
	defer cancel()
	status, verdict := wait(ctx, func() spawn.Process { return h.plan.NodeHook(hook) })
	switch {
	case status == 0:
		return verdict
	case ctx.Err() != nil:
		verdict = failed(hook.Step, "%s was killed after %s, which is $prologalarm in the node's config", hook.Words[0], hook.Timeout.AsDuration())
	default:
		verdict = failed(hook.Step, "%s exited with status %d", hook.Words[0], status)
	}
	verdict.HookStatus = status
	return verdict
}
