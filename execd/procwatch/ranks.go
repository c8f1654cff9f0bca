package procwatch

import (
	"slices"
	"strings"
	"syscall"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// This file tells how an MPI program fails other than by a signal. What each process did is reported as it is. Which of them was
// first, and which were only ended by the launcher, can be told only once all hosts have been heard: see failure.Merge.

// Launchers are known by how their names begin, since distributions add to them, as in mpirun.openmpi. They start their ranks through daemons.
var (
	launchers       = []string{"mpirun", "mpiexec", "orterun", "prterun"}
	launcherDaemons = []string{"orted", "prted", hydraDaemon}
)

const hydraDaemon = "hydra_pmi_proxy"

// The statuses of a process that never reached its program: the loader's or a shell's, and that of Hydra's copy of itself.
const (
	statusNotFound   = 127
	statusHydraNoRun = 255
)

func (p *process) isLauncher() bool {
	return p != nil && p.execs > 0 && slices.ContainsFunc(launchers, func(name string) bool { return strings.HasPrefix(p.short, name) })
}

func (p *process) startsRanks() bool {
	return p.isLauncher() || p != nil && p.execs > 0 && slices.Contains(launcherDaemons, p.short)
}

// The caller of each method below holds mu.

// followMPI prepares for the end of a process that has just become a launcher or a rank.
func (w *Watcher) followMPI(p *process) {
	if p.dead || p.attached {
		return
	}
	if p.startsRanks() || p.rankID.valid {
		w.connector.hearAllExits(true)
	}
	if p.isLauncher() && p.messages == nil {
		p.messages = markMessages(p.pid, w.files)
	}
	if p.rankID.valid && p.execs > 0 {
		w.calls.watch(p, w.files)
	}
}

// failureOf describes the end of a rank or a launcher that has not died by a signal of its own, or gives nil if that is no failure.
func (w *Watcher) failureOf(p *process, status syscall.WaitStatus, calls calls) *Death {
	parent, code := w.processes[p.parent], status.ExitStatus()
	crash := &pb.Crash{
		Kind: pb.Crash_KIND_EXITED, Pid: uint32(p.pid), Program: []byte(p.program), Rank: p.rankID.number(),
		ExitStatus: int32(max(code, 0)), Time: timestamppb.New(p.ended),
	}
	switch {
	case !calls.aborted.IsZero():
		crash.Kind, crash.Time = pb.Crash_KIND_ABORTED, timestamppb.New(calls.aborted)
	case w.isRank(p) && (code > 0 || code == 0 && calls.unfinalized):
	case code <= 0 || p.rankID.valid:
		return nil
	case p.isLauncher():
		return &Death{Crash: crash, Messages: p.messages, Began: p.created}
	case parent.startsRanks() && p.execs > 0 && code == statusNotFound:
		crash.Kind, crash.Problem = pb.Crash_KIND_NOT_STARTED, "a shared library or a command was not found (exit status 127)"
	case parent.startsRanks() && parent.short == hydraDaemon && p.execs == 0 && code == statusHydraNoRun:
		crash.Kind, crash.Program, crash.Problem = pb.Crash_KIND_NOT_STARTED, nil, "the launcher could not execute the program"
	default:
		return nil
	}
	return &Death{Crash: crash}
}

// isRank reports whether a process is the launcher's own child, or the MPI program that such a child wraps. Their other children only inherit the number.
func (w *Watcher) isRank(p *process) bool {
	top, depth := p, 0
	for up := w.processes[p.parent]; p.rankID.valid && up != nil && up.rankID == p.rankID && depth < len(w.processes); up = w.processes[up.parent] {
		if up.linksMPI {
			return false
		}
		top, depth = up, depth+1
	}
	return p.rankID.valid && (top == p || p.linksMPI && p.execs > 0)
}

// excuseWrappers notes that a rank's program has failed, so that its wrappers are not reported for passing that on.
func (w *Watcher) excuseWrappers(p *process) {
	for up := w.processes[p.parent]; p.rankID.valid && up != nil && up.rankID == p.rankID && !up.rankFailed && !up.linksMPI; up = w.processes[up.parent] {
		up.rankFailed = true
	}
}
