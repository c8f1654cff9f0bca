package why

import (
	"gridiron/policy/accounting"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Ended is how a run ended, or how tasks were taken away while they waited.
type Ended struct {
	*pb.Ending
	Reason Reason
	// Uses is empty if it never began.
	Uses []Use
}

var reasonOfCause = map[pb.Cause]Reason{
	pb.Cause_CAUSE_DELETED: Deleted, pb.Cause_CAUSE_HANGUP: Deleted, pb.Cause_CAUSE_RESCHEDULED: Deleted,
	pb.Cause_CAUSE_TIME_LIMIT: TimeLimit, pb.Cause_CAUSE_CPU_LIMIT: CPULimit, pb.Cause_CAUSE_MEMORY_LIMIT: MemoryLimit,
	pb.Cause_CAUSE_HOST_LOST: HostLost, pb.Cause_CAUSE_DEPENDENCY_FAILED: DependencyFailed,
}

// OfEnding judges an accounting record.
func OfEnding(ending *pb.Ending) Finding {
	ended := &Ended{Ending: ending, Reason: reasonOfVerdict(ending.Verdict)}
	if ending.Started != nil && ended.Reason != StartFailed {
		ended.Uses = uses(ending.Requisition, ending.Asked, ending.Slots, jobattr.Walltime(ending), ending.Usage)
		for i := range ended.Uses {
			ended.Uses[i].heed(ending.Verdict)
		}
	}
	return Finding{Reason: ended.Reason, Ended: ended}
}

func reasonOfVerdict(verdict *pb.Verdict) Reason {
	switch reason, imposed := reasonOfCause[verdict.GetCause()]; {
	case imposed:
		return reason
	case verdict.GetCause() == pb.Cause_CAUSE_STEP_FAILED && !failedAfterwards(verdict):
		return StartFailed
	case verdict.GetSignal() != 0:
		return Signal
	case verdict.GetExitStatus() != 0:
		return ExitStatus
	}
	return Completed
}

// failedAfterwards reports whether a hook failed once the command had had its turn.
func failedAfterwards(verdict *pb.Verdict) bool {
	step := verdict.GetStep()
	return step == pb.Step_STEP_PARALLEL_STOP || step == pb.Step_STEP_EPILOG || step == pb.Step_STEP_OWN_EPILOGUE
}

func (e *Ended) succeeded() bool { return e.Reason == Completed && !failedAfterwards(e.Verdict) }

// Hosts lists those that it had, beginning with the script's.
func (e *Ended) Hosts() []string { return hostsOf(jobattr.Allocation(e.Ending)) }

func (f Finding) culprit() *pb.Crash {
	if f.Ended == nil {
		return accounting.Culprit(f.Crashes(), nil)
	}
	return accounting.Culprit(f.Crashes(), f.Ended.Verdict)
}
