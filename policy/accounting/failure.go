package accounting

import (
	"slices"

	"gridiron/proto/pb"
)

// Failure is Grid Engine's `failed` code: what went wrong around a job. A job that merely exits with a bad status has none.
type Failure int64

// The codes that do not belong to one step of a run.
const (
	NoFailure   Failure = 0
	HostLost    Failure = 21
	Migrated    Failure = 24
	Rescheduled Failure = 25
	ErrorState  Failure = 30
	OverLimit   Failure = 37
	Killed      Failure = 100
	// Univa has these in place of OverLimit.
	OverRunTime Failure = 44
	OverMemory  Failure = 52
)

// stepFailures has the code of each step. Where two steps share one, the code is read back as the first.
var stepFailures = []Failure{
	pb.Step_STEP_UNSPECIFIED:    1,
	pb.Step_STEP_HOST:           3,
	pb.Step_STEP_USER:           7,
	pb.Step_STEP_PROLOG:         8,
	pb.Step_STEP_OWN_PROLOGUE:   8,
	pb.Step_STEP_NODE_PROLOGUE:  8,
	pb.Step_STEP_PARALLEL_START: 10,
	pb.Step_STEP_LIMITS:         11,
	pb.Step_STEP_PARALLEL_STOP:  13,
	pb.Step_STEP_EPILOG:         15,
	pb.Step_STEP_OWN_EPILOGUE:   15,
	pb.Step_STEP_FILES:          26,
	pb.Step_STEP_STAGE_IN:       26,
	pb.Step_STEP_EXEC:           27,
	pb.Step_STEP_DIRECTORY:      28,
}

// failureWords also has the codes that Gridiron never gives, since imported files have them.
var failureWords = [...]string{
	1:  "assumedly before job",
	2:  "on executing shepherd",
	3:  "before writing config",
	4:  "before writing pid",
	5:  "on reading config file",
	6:  "setting processor set",
	7:  "before prolog",
	8:  "in prolog",
	9:  "before pestart",
	10: "in pestart",
	11: "before job",
	12: "before pestop",
	13: "in pestop",
	14: "before epilog",
	15: "in epilog",
	16: "releasing processor set",
	17: "through signal",
	18: "shepherd returned error",
	19: "before writing exit_status",
	20: "found unexpected error file",
	22: "removed manually",
	26: "opening input/output file",
	27: "searching requested shell",
	28: "changing into working directory",
	29: "AFS setup",
	36: "checking configured daemons",
	38: "adding supplementary group",
	46: "execd enforced h_vmem limit",

	HostLost:    "in recognizing job",
	Migrated:    "migrating",
	Rescheduled: "rescheduling",
	ErrorState:  "application error returned",
	OverLimit:   "qmaster enforced h_rt, h_cpu, or h_vmem limit",
	Killed:      "assumedly after job",
	OverRunTime: "execd enforced h_rt limit",
	OverMemory:  "cgroups enforced memory limit",
}

// String gives the words that follow the code in listings and in mail.
func (f Failure) String() string {
	if f <= 0 || int(f) >= len(failureWords) || failureWords[f] == "" {
		return "unknown reason"
	}
	return failureWords[f]
}

func FailureOf(e *pb.AccountingRecord) Failure {
	if line := e.GetLine(); line != nil {
		return Failure(line.Failed)
	}
	switch verdict := e.GetVerdict(); verdict.GetCause() {
	case pb.Cause_CAUSE_STEP_FAILED:
		if step := int(verdict.Step); step >= 0 && step < len(stepFailures) && stepFailures[step] != NoFailure {
			return stepFailures[step]
		}
		return stepFailures[pb.Step_STEP_UNSPECIFIED]
	case pb.Cause_CAUSE_TIME_LIMIT, pb.Cause_CAUSE_CPU_LIMIT, pb.Cause_CAUSE_MEMORY_LIMIT, pb.Cause_CAUSE_SCRATCH_LIMIT:
		if verdict.Limit.GetName() == "m_mem_free" { // only Univa has that limit
			return OverMemory
		}
		return OverLimit
	case pb.Cause_CAUSE_SPOOL_FAILED:
		return stepFailures[pb.Step_STEP_FILES]
	case pb.Cause_CAUSE_HOST_LOST:
		return HostLost
	case pb.Cause_CAUSE_RESCHEDULED:
		if verdict.Migrates {
			return Migrated
		}
		return Rescheduled
	case pb.Cause_CAUSE_DELETED, pb.Cause_CAUSE_HANGUP:
		return Killed
	}
	switch {
	case e.Disposition == pb.Disposition_DISPOSITION_REQUEUED:
		return Rescheduled
	case e.Disposition == pb.Disposition_DISPOSITION_PARKED:
		return ErrorState
	case e.Verdict.GetSignal() != 0:
		return Killed
	}
	return NoFailure
}

// verdict is the reverse of FailureOf. Where a code stands for several causes, it names none.
func (f Failure) verdict(exitStatus uint32) (*pb.Verdict, pb.Disposition) {
	verdict, disposition := &pb.Verdict{ExitStatus: exitStatus}, pb.Disposition_DISPOSITION_DONE
	if f != NoFailure {
		verdict.Detail = f.String()
		if exitStatus > 128 {
			verdict.Signal = exitStatus - 128
		}
	}
	switch f {
	case NoFailure, Killed:
		verdict.Cause = pb.Cause_CAUSE_EXITED
	case ErrorState:
		verdict.Cause, disposition = pb.Cause_CAUSE_EXITED, pb.Disposition_DISPOSITION_PARKED
	case Migrated, Rescheduled:
		verdict.Cause, verdict.Migrates, disposition = pb.Cause_CAUSE_RESCHEDULED, f == Migrated, pb.Disposition_DISPOSITION_REQUEUED
	case HostLost:
		verdict.Cause = pb.Cause_CAUSE_HOST_LOST
	}
	if step := slices.Index(stepFailures, f); step >= 0 && f != NoFailure {
		verdict.Cause, verdict.Step = pb.Cause_CAUSE_STEP_FAILED, pb.Step(step)
	}
	return verdict, disposition
}
