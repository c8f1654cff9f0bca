package explain

import (
	"cmp"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"gridiron/policy/failure"
	"gridiron/proto/pb"
)

// Culprit gives the crash that explains how a run went, or nil. The verdict is nil while the run goes on.
func Culprit(crashes []*pb.Crash, verdict *pb.Verdict) *pb.Crash {
	if len(crashes) == 0 {
		return nil
	}
	first, cause := crashes[0], verdict.GetCause()
	kind := failure.EvidenceOf(first)
	certain := kind == failure.Faulted || kind == failure.Failed || kind == failure.Unfinalized && failure.Answered(first, crashes)
	switch {
	case certain && (cause == pb.Cause_CAUSE_TIME_LIMIT || cause == pb.Cause_CAUSE_DELETED):
		return first // every host expects these ends, so the rank had failed before, and the rest may have hung for it
	case stopped(verdict):
		return failure.Find(crashes, failure.Faulted) // once one host has ended its ranks, those on the others may fail for that alone
	case certain, kind == failure.KilledRank && failure.Find(crashes, failure.LauncherFailed) != nil, kind != failure.Unfinalized && verdict.GetExitStatus() != 0:
		return first
	}
	return nil
}

// stopped reports whether something outside a run has ended it.
func stopped(verdict *pb.Verdict) bool {
	return verdict != nil && (!endedByItself(verdict) || DiedOfWarning(verdict))
}

// Aftermath sorts a run's crashes into failures, beginning with any culprit, and the clean-up: the processes
// that a launcher ended because something else had gone wrong, and the launcher itself.
func Aftermath(crashes []*pb.Crash, verdict *pb.Verdict) (failures, cleanup []*pb.Crash) {
	culprit, launched := Culprit(crashes, verdict), failure.Find(crashes, failure.LauncherFailed) != nil || failure.Find(crashes, failure.KilledRank) != nil
	if culprit != nil {
		failures = []*pb.Crash{culprit}
	}
	for _, crash := range crashes {
		switch kind := failure.EvidenceOf(crash); {
		case crash == culprit, kind == failure.Unfinalized:
		case (culprit != nil || stopped(verdict)) && (kind == failure.LauncherFailed || launched && failure.Killed(crash)):
			cleanup = append(cleanup, crash)
		default:
			failures = append(failures, crash)
		}
	}
	return failures, cleanup
}

// DescribeCrash gives a clause such as: rank 6 (solver) on node2 died of SIGSEGV.
func DescribeCrash(crash *pb.Crash) string {
	program := string(crash.Program)
	process := cmp.Or(program, when(crash.Kind == pb.Crash_KIND_NOT_STARTED, "a rank"), "a process")
	if crash.Rank != nil {
		process = fmt.Sprint("rank ", *crash.Rank) + when(program != "", " ("+program+")")
	}
	process += " on " + crash.Host
	switch {
	case crash.Kind == pb.Crash_KIND_ABORTED:
		return process + " called MPI_Abort" + when(crash.ExitStatus != 0, fmt.Sprint(" with error code ", crash.ExitStatus))
	case crash.Kind == pb.Crash_KIND_NOT_STARTED:
		return process + " could not start" + prefixed(": ", crash.Problem)
	case failure.EvidenceOf(crash) == failure.Unfinalized:
		return process + " exited without calling MPI_Finalize"
	case crash.Kind == pb.Crash_KIND_EXITED:
		return fmt.Sprint(process, " exited with status ", crash.ExitStatus)
	}
	return process + " died of " + SignalName(crash.Signal)
}

// SignalName gives SIGSEGV for 11.
func SignalName(signal uint32) string {
	return cmp.Or(unix.SignalName(syscall.Signal(signal)), fmt.Sprint("signal ", signal))
}
