package contain

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// maxSweeps ends the chase of a process that forks as fast as it is signalled.
const maxSweeps = 20

// Signal signals every process of the run, also those that are born meanwhile.
func Signal(c Cgroup, signal syscall.Signal) { signalUnless(c, 0, signal, spareNone) }

// SignalAtOnce is Signal, but spares some process groups, and stops all processes meanwhile. So no script goes on because its
// child has died first, and what a process starts in answer to the signal does not get it.
func SignalAtOnce(c Cgroup, signal syscall.Signal, sparedGroups map[int]bool) {
	Signal(c, syscall.SIGSTOP)
	signalUnless(c, 0, signal, func(pid int) bool {
		group, _ := unix.Getpgid(pid)
		return sparedGroups[group]
	})
	Signal(c, syscall.SIGCONT)
}

func spareNone(int) bool { return false }

// signalUnless signals each process once, except those of a session (0 for none) and those that spare picks.
func signalUnless(c Cgroup, session int, signal syscall.Signal, spare func(pid int) bool) {
	signalled := map[int]bool{}
	for sweep, fresh := 0, true; fresh && sweep < maxSweeps; sweep++ {
		fresh = false
		for _, pid := range Processes(c) {
			if own, _ := unix.Getsid(pid); !signalled[pid] && (session == 0 || own != session && pid != session) {
				signalled[pid], fresh = true, true
				if !spare(pid) {
					_ = syscall.Kill(pid, signal) // it may have ended by itself
				}
			}
		}
	}
}

// KillOrphans kills a run's processes as a last resort, where there is no cgroup and the shepherd has died.
// It goes by the scratch folder in the processes' environments, since a pid may have been reused.
func KillOrphans(scratch string) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if variables, _ := process.Environ(); slices.Contains(variables, "TMPDIR="+scratch) {
			_ = syscall.Kill(process.PID, syscall.SIGKILL)
		}
	}
}

// DumpTimeout is how long a kill waits for a process that is writing its core, which SIGKILL would cut short.
const DumpTimeout = 2 * time.Minute

// dumping reports whether a process is writing its core.
func dumping(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nCoreDumping:\t1"))
}

// AwaitDumps returns once no process of the run is writing its core, or after DumpTimeout.
func AwaitDumps(c Cgroup) {
	for deadline := time.Now().Add(DumpTimeout); slices.ContainsFunc(Processes(c), dumping) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
}

// KillAllButDumps stops and then kills the run's processes, but for those of one session unless that is 0.
// It spares the processes that are writing their cores, and reports whether there are any.
func KillAllButDumps(c Cgroup, session int) (spared bool) {
	signalUnless(c, session, syscall.SIGSTOP, spareNone)
	signalUnless(c, session, syscall.SIGKILL, func(pid int) bool {
		busy := dumping(pid)
		spared = spared || busy
		return busy
	})
	return spared
}

// KillDumps kills the processes that are writing their cores, and no others.
func KillDumps(c Cgroup) {
	signalUnless(c, 0, syscall.SIGKILL, func(pid int) bool { return !dumping(pid) })
}
