package explain

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"gridiron/proto/pb"
)

// maxCrashes is how many of a run's crashes are kept.
const maxCrashes = 8

// MergeCrashes joins the crashes that two hosts saw. Faults come before other signals, which are often a launcher's reaction to a fault.
func MergeCrashes(a, b []*pb.Crash) []*pb.Crash {
	all := slices.Concat(a, b)
	rank := func(crash *pb.Crash) int {
		if crash.Fault {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(x, y *pb.Crash) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), x.Time.AsTime().Compare(y.Time.AsTime()))
	})
	return all[:min(len(all), maxCrashes)]
}

// Culprit gives the crash that explains how a run went, or nil. The verdict is nil while the run goes on.
// A script may send a signal on purpose, so a signal that is not a fault counts only if the script then failed.
func Culprit(crashes []*pb.Crash, verdict *pb.Verdict) *pb.Crash {
	if len(crashes) > 0 && (crashes[0].Fault || verdict.GetCause() == pb.Cause_CAUSE_EXITED && verdict.ExitStatus != 0 && !DiedOfWarning(verdict)) {
		return crashes[0]
	}
	return nil
}

// DescribeCrash gives a clause such as: rank 6 (solver) on node2 died of SIGSEGV.
func DescribeCrash(crash *pb.Crash) string {
	process := cmp.Or(string(crash.GetProgram()), "a process")
	if crash != nil && crash.Rank != nil {
		process = fmt.Sprintf("rank %d (%s)", *crash.Rank, process)
	}
	return fmt.Sprintf("%s on %s died of %s", process, crash.GetHost(), SignalName(crash.GetSignal()))
}

// SignalName gives SIGSEGV for 11.
func SignalName(signal uint32) string {
	return cmp.Or(unix.SignalName(syscall.Signal(signal)), fmt.Sprint("signal ", signal))
}
