package contain

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// DumpTimeout is how long a kill waits for a process that is writing its core, which SIGKILL would cut short.
const DumpTimeout = 2 * time.Minute

// dumping reports whether a process is writing its core.
func dumping(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nCoreDumping:\t1"))
}

// AwaitDumps returns once no process of the run is writing its core, or after DumpPatience.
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

// KillDumps kills those that are writing their cores, and no others.
func KillDumps(c Cgroup) {
	signalUnless(c, 0, syscall.SIGKILL, func(pid int) bool { return !dumping(pid) })
}
