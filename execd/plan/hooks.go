package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/policy/jobattr/exitstatus"
	"gridiron/proto/pb"
)

// HookArguments builds the command lines of hooks. The shepherd fills in its fields as the run goes on.
type HookArguments struct {
	// PID is the command's, once it has started.
	PID     int
	Outcome Outcome

	part *Part
}

// Outcome is how the command ended, and what the run had used on this host by then.
type Outcome struct {
	// Verdict is nil unless something other than the command has ended the run.
	Verdict        *pb.Verdict
	Status, Signal uint32
	Elapsed, CPU   time.Duration
	PeakMemory     uint64
}

// hookWords are the $variables of a hook's command line.
var hookWords = map[string]*pb.Binding{
	"host":        {Fact: pb.Fact_FACT_HOST},
	"job_owner":   {Fact: pb.Fact_FACT_USER},
	"job_id":      {Fact: pb.Fact_FACT_JOB},
	"job_name":    {Fact: pb.Fact_FACT_JOB_NAME},
	"ja_task_id":  {Fact: pb.Fact_FACT_TASK, Otherwise: []byte("0")},
	"queue":       {Fact: pb.Fact_FACT_QUEUE},
	"pe":          {Fact: pb.Fact_FACT_PARALLEL_ENVIRONMENT, Otherwise: []byte{}},
	"pe_hostfile": {Fact: pb.Fact_FACT_HOST_FILE, Otherwise: []byte{}},
	"pe_slots":    {Fact: pb.Fact_FACT_SLOTS},
	"ckpt_dir":    {Fact: pb.Fact_FACT_CHECKPOINT_DIRECTORY},
	"stdin_path":  {Fact: pb.Fact_FACT_INPUT},
	"stdout_path": {Fact: pb.Fact_FACT_OUTPUT},
	"stderr_path": {Fact: pb.Fact_FACT_ERROR},
	"sge_root":    {Fact: pb.Fact_FACT_ROOT},
	"sge_cell":    {Otherwise: []byte("default")},
}

// expand fills in the $variables of a hook's words. No shell sees them, so a job's name stays one argument.
func (h *HookArguments) expand(hook *pb.Hook, known facts) []string {
	words := make([]string, len(hook.Words))
	for i, word := range hook.Words {
		words[i] = substitute(word, func(name string) (string, bool) {
			switch binding := hookWords[name]; {
			case binding != nil:
				return valueOf(binding, known)
			case name == "merge_stderr":
				return cmp.Or(when(h.part.Spec.Files.GetMerge(), "1"), "0"), true
			case name == "processors":
				return h.part.QueueProcessors, true
			case name == "ckpt_signal" && h.part.Checkpoint != nil:
				return cmp.Or(strings.TrimPrefix(unix.SignalName(syscall.Signal(h.part.Checkpoint.Signal)), "SIG"), fmt.Sprint(h.part.Checkpoint.Signal)), true
			case name == "job_pid" && hook.Step >= pb.Step_STEP_SUSPEND && !aroundLaunch(hook.Step):
				return strconv.Itoa(h.PID), true
			}
			return "", false
		})
	}
	return words
}

func aroundLaunch(step pb.Step) bool {
	return step == pb.Step_STEP_LAUNCH_PROLOG || step == pb.Step_STEP_LAUNCH_EPILOG
}

// positional gives the arguments that Torque passes to a prologue or an epilogue. Other steps have none.
func (h *HookArguments) positional(step pb.Step) []string {
	p := h.part
	who := []string{fullID(p), p.Owner.Name, p.Account().User.Group, string(p.Spec.Name)}
	request, queue, script := p.ResourceList, p.fact(pb.Fact_FACT_QUEUE), p.fact(pb.Fact_FACT_SCRIPT)
	switch step {
	case pb.Step_STEP_PROLOG, pb.Step_STEP_NODE_PROLOGUE, pb.Step_STEP_OWN_PROLOGUE:
		return append(who, request, queue, p.Spec.Account, script)
	case pb.Step_STEP_EPILOG, pb.Step_STEP_NODE_EPILOGUE, pb.Step_STEP_PRECANCEL, pb.Step_STEP_OWN_EPILOGUE:
		return append(who, strconv.Itoa(h.PID), request, h.Outcome.usage(), queue, p.Spec.Account, h.Outcome.status(), script)
	}
	return nil
}

// fullID is the job's id as a prologue expects it: 7.head, or 7[2].head.
func fullID(p *Part) string {
	return fmt.Sprintf("%d%s.%s", p.Job, when(len(p.Spec.Tasks) > 0, fmt.Sprintf("[%d]", p.Task)), p.Server)
}

func (o Outcome) usage() string {
	clock := func(d time.Duration) string {
		return fmt.Sprintf("%02d:%02d:%02d", int(d.Hours()), int(d.Minutes())%60, int(d.Seconds())%60)
	}
	return fmt.Sprintf("cput=%s,vmem=%dkb,walltime=%s,mem=%[2]dkb,energy_used=0", clock(o.CPU), o.PeakMemory>>10, clock(o.Elapsed))
}

// status is the job's exit_status, as far as this host knows it.
func (o Outcome) status() string {
	verdict := &pb.Verdict{Cause: cmp.Or(o.Verdict.GetCause(), pb.Cause_CAUSE_EXITED), Step: o.Verdict.GetStep(), ExitStatus: o.Status, Signal: o.Signal}
	status, _ := exitstatus.Of(&pb.AccountingRecord{Verdict: verdict})
	return strconv.Itoa(status)
}
