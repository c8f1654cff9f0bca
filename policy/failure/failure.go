// Package failure tells what failed first in a run. It is apart from package explain so that the shepherd need not link all of that.
package failure

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"gridiron/proto/pb"
)

// MaxCrashes is how many of a run's crashes are kept.
const MaxCrashes = 8

// Evidence is what a crash says about why a run failed, the strongest first.
type Evidence uint8

// The kinds of evidence.
const (
	// A faulted process brought a signal on itself.
	Faulted Evidence = iota
	// A failed rank called MPI_Abort, exited with an error, could not start, or died of a signal that no launcher sends.
	Failed
	LauncherFailed
	// An unfinalized rank exited with status 0, but without MPI_Finalize. That is an error only if the launcher takes it for one.
	Unfinalized
	// A killed process died of SIGTERM or SIGKILL, which is how a launcher ends the other ranks when one has failed.
	KilledRank
	// A signalled process is no rank, and its script may have sent the signal on purpose.
	signalled
)

// EvidenceOf sorts a crash into its kind.
func EvidenceOf(crash *pb.Crash) Evidence {
	exited := crash.Kind == pb.Crash_KIND_EXITED
	switch {
	case crash.Fault:
		return Faulted
	case exited && crash.Rank == nil:
		return LauncherFailed
	case exited && crash.ExitStatus == 0:
		return Unfinalized
	case crash.Kind != pb.Crash_KIND_UNSPECIFIED:
		return Failed
	case crash.Rank == nil:
		return signalled
	case Killed(crash):
		return KilledRank
	}
	return Failed
}

// Killed reports whether a process died of a signal that launchers send.
func Killed(crash *pb.Crash) bool {
	return crash.Signal == uint32(syscall.SIGTERM) || crash.Signal == uint32(syscall.SIGKILL)
}

// Find gives the first crash of a kind, or nil.
func Find(crashes []*pb.Crash, wanted Evidence) *pb.Crash {
	if at := slices.IndexFunc(crashes, func(crash *pb.Crash) bool { return EvidenceOf(crash) == wanted }); at >= 0 {
		return crashes[at]
	}
	return nil
}

// Merge joins two lists of a run's crashes, and puts what failed first at the front. It keeps the earliest of each kind
// of evidence, so the same crash comes first however many others there are, and in whatever order the hosts report.
func Merge(a, b []*pb.Crash) []*pb.Crash {
	all := slices.Concat(a, b)
	if len(all) < 2 {
		return all
	}
	slices.SortStableFunc(all, func(x, y *pb.Crash) int { return x.Time.AsTime().Compare(y.Time.AsTime()) })
	first, order := firstFailure(all), map[*pb.Crash]int{}
	for _, crash := range all {
		order[crash] = int(EvidenceOf(crash))
		if Find(all, EvidenceOf(crash)) != crash {
			order[crash] += int(signalled) + 1
		}
	}
	order[first] = -1
	slices.SortStableFunc(all, func(x, y *pb.Crash) int { return cmp.Compare(order[x], order[y]) })
	return all[:min(len(all), MaxCrashes)]
}

// firstFailure picks from crashes that are in the order of their times.
func firstFailure(crashes []*pb.Crash) *pb.Crash {
	launcher, firstKilled := Find(crashes, LauncherFailed), Find(crashes, KilledRank)
	for _, crash := range crashes {
		switch kind := EvidenceOf(crash); {
		case kind == Faulted, kind == Failed, kind == Unfinalized && Answered(crash, crashes):
			return crash
		case crash == firstKilled && passesOn(launcher, crash.Signal):
			return crash
		}
	}
	if launcher != nil {
		return launcher
	}
	return crashes[max(0, slices.IndexFunc(crashes, func(crash *pb.Crash) bool { return EvidenceOf(crash) != Unfinalized }))]
}

// passesOn reports whether a launcher's status shows that somebody else has killed a rank. It never passes on a signal that it has sent.
// Some add 128 to it, as a shell does. Hydra, which ends ranks with SIGKILL, gives up with 255 when that hits a rank on one of several hosts.
func passesOn(launcher *pb.Crash, signal uint32) bool {
	status := uint32(launcher.GetExitStatus())
	return status%128 == signal || status == 255 && signal == uint32(syscall.SIGKILL)
}

// Answered reports whether a launcher has taken the end of a rank for an error, and so has failed or killed another soon after.
func Answered(rank *pb.Crash, crashes []*pb.Crash) bool {
	const soon = 5 * time.Second
	return slices.ContainsFunc(crashes, func(crash *pb.Crash) bool {
		kind, after := EvidenceOf(crash), crash.Time.AsTime().Sub(rank.Time.AsTime())
		return (kind == LauncherFailed || kind == KilledRank) && after >= 0 && after < soon
	})
}

// Afterwards reports whether the step that failed is a hook that runs after the command.
func Afterwards(verdict *pb.Verdict) bool {
	step := verdict.GetStep()
	return step == pb.Step_STEP_PARALLEL_STOP || step == pb.Step_STEP_EPILOG || step == pb.Step_STEP_OWN_EPILOGUE
}
