package explain

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/proto/pb"
)

// maxCrashes is how many of a run's crashes are kept.
const maxCrashes = 8

// evidence is what a crash says about why a run failed, the strongest first.
type evidence uint8

const (
	// A faulted process brought a signal on itself.
	faulted evidence = iota
	// A failed rank called MPI_Abort, exited with an error, could not start, or died of a signal that no launcher sends.
	failed
	launcherFailed
	// An unfinalized rank exited with status 0, but without MPI_Finalize. That is an error only if the launcher takes it for one.
	unfinalized
	// A killed process died of SIGTERM or SIGKILL, which is how a launcher ends the other ranks when one has failed.
	killedRank
	// A signalled process is no rank, and its script may have sent the signal on purpose.
	signalled
)

func evidenceOf(crash *pb.Crash) evidence {
	exited := crash.Kind == pb.Crash_KIND_EXITED
	switch {
	case crash.Fault:
		return faulted
	case exited && crash.Rank == nil:
		return launcherFailed
	case exited && crash.ExitStatus == 0:
		return unfinalized
	case crash.Kind != pb.Crash_KIND_UNSPECIFIED:
		return failed
	case crash.Rank == nil:
		return signalled
	case killed(crash):
		return killedRank
	}
	return failed
}

func killed(crash *pb.Crash) bool {
	return crash.Signal == uint32(syscall.SIGTERM) || crash.Signal == uint32(syscall.SIGKILL)
}

func find(crashes []*pb.Crash, wanted evidence) *pb.Crash {
	if at := slices.IndexFunc(crashes, func(crash *pb.Crash) bool { return evidenceOf(crash) == wanted }); at >= 0 {
		return crashes[at]
	}
	return nil
}

// MergeCrashes joins two lists of a run's crashes, and puts what failed first at the front. It keeps the earliest of each kind
// of evidence, so the same crash comes first however many others there are, and in whatever order the hosts report.
func MergeCrashes(a, b []*pb.Crash) []*pb.Crash {
	all := slices.Concat(a, b)
	if len(all) < 2 {
		return all
	}
	slices.SortStableFunc(all, func(x, y *pb.Crash) int { return x.Time.AsTime().Compare(y.Time.AsTime()) })
	first, order := firstFailure(all), map[*pb.Crash]int{}
	for _, crash := range all {
		order[crash] = int(evidenceOf(crash))
		if find(all, evidenceOf(crash)) != crash {
			order[crash] += int(signalled) + 1
		}
	}
	order[first] = -1
	slices.SortStableFunc(all, func(x, y *pb.Crash) int { return cmp.Compare(order[x], order[y]) })
	return all[:min(len(all), maxCrashes)]
}

// firstFailure picks from crashes that are in the order of their times.
func firstFailure(crashes []*pb.Crash) *pb.Crash {
	launcher, firstKilled := find(crashes, launcherFailed), find(crashes, killedRank)
	for _, crash := range crashes {
		switch kind := evidenceOf(crash); {
		case kind == faulted, kind == failed, kind == unfinalized && answered(crash, crashes):
			return crash
		case crash == firstKilled && passesOn(launcher, crash.Signal):
			return crash
		}
	}
	if launcher != nil {
		return launcher
	}
	return crashes[max(0, slices.IndexFunc(crashes, func(crash *pb.Crash) bool { return evidenceOf(crash) != unfinalized }))]
}

// passesOn reports whether a launcher's status shows that somebody else has killed a rank. It never passes on a signal that it has sent.
// Hydra, which ends ranks with SIGKILL, gives up with 255 when that hits a rank on one of several hosts.
func passesOn(launcher *pb.Crash, signal uint32) bool {
	status := uint32(launcher.GetExitStatus())
	return status%signalStatus == signal || status == 255 && signal == uint32(syscall.SIGKILL)
}

// answered reports whether a launcher has taken the end of a rank for an error, and so has failed or killed another soon after.
func answered(rank *pb.Crash, crashes []*pb.Crash) bool {
	const soon = 5 * time.Second
	return slices.ContainsFunc(crashes, func(crash *pb.Crash) bool {
		kind, after := evidenceOf(crash), crash.Time.AsTime().Sub(rank.Time.AsTime())
		return (kind == launcherFailed || kind == killedRank) && after >= 0 && after < soon
	})
}

// Culprit gives the crash that explains how a run went, or nil. The verdict is nil while the run goes on.
func Culprit(crashes []*pb.Crash, verdict *pb.Verdict) *pb.Crash {
	if len(crashes) == 0 {
		return nil
	}
	first, cause := crashes[0], verdict.GetCause()
	kind := evidenceOf(first)
	certain := kind == faulted || kind == failed || kind == unfinalized && answered(first, crashes)
	switch {
	case certain && (cause == pb.Cause_CAUSE_TIME_LIMIT || cause == pb.Cause_CAUSE_DELETED):
		return first // every host expects these ends, so the rank had failed before, and the rest may have hung for it
	case stopped(verdict):
		return find(crashes, faulted) // once one host has ended its ranks, those on the others may fail for that alone
	case certain, kind == killedRank && find(crashes, launcherFailed) != nil, kind != unfinalized && verdict.GetExitStatus() != 0:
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
	culprit, launched := Culprit(crashes, verdict), find(crashes, launcherFailed) != nil || find(crashes, killedRank) != nil
	if culprit != nil {
		failures = []*pb.Crash{culprit}
	}
	for _, crash := range crashes {
		switch kind := evidenceOf(crash); {
		case crash == culprit, kind == unfinalized:
		case (culprit != nil || stopped(verdict)) && (kind == launcherFailed || launched && killed(crash)):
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
	case evidenceOf(crash) == unfinalized:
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
