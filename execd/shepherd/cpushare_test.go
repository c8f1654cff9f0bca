package shepherd_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"gridiron/proto/pb"
)

// spin defines a command that notes its pid in a file, and is runnable until the file "calm" appears.
const spin = `echo 'echo $$ >$1; until [ -e calm ]; do :; done; exec sleep 600' >spin; `

// sharing gives the run some slots on a host that has one for each processor.
func sharing(slots uint32) func(*pb.Grant) {
	return func(grant *pb.Grant) {
		grant.SharesHosts, grant.HostSlots, grant.Allocation.Shares[0].Slots = true, uint32(runtime.NumCPU()), slots
		grant.Nice = int32(ownNice() + 1)
	}
}

func niceOf(pid int) int {
	process, _ := procfs.NewProc(pid)
	stat, _ := process.Stat()
	return stat.Nice
}

func ownNice() int { return niceOf(os.Getpid()) }

// awaitNice waits until a process and its session have nice values that far above the run's.
func (d *daemon) awaitNice(name string, thread, session int) {
	d.Helper()
	pid, base := d.pidIn(name), ownNice()+1
	d.eventually(fmt.Sprintf("%s has %+d, and its session %+d", name, thread, session), func() bool {
		group, _ := os.ReadFile(fmt.Sprintf("/proc/%d/autogroup", pid)) // it is empty or missing where sessions do not compete
		return niceOf(pid) == min(base+thread, 19) && (len(group) == 0 || strings.HasSuffix(string(group), fmt.Sprintf(" nice %d\n", min(base+session, 19))))
	})
}

func (d *daemon) awaitSamples(count int) {
	for range count {
		d.await(func(event *pb.Event) bool { return event.GetUsage() != nil })
	}
}

func TestARunWithTooManyThreadsWeighsNoMoreThanItsSlotsUntilItCalmsDown(t *testing.T) {
	d := newDaemon(t)
	d.must(syscall.Mkfifo(d.path("more"), 0o600))
	d.assign(spin+`sh spin a & nice -n 17 sh spin modest & setsid sh spin apart &
		read _ <more; nice -n 2 sh -c 'echo $$ >late; exec sleep 600' & wait`, sharing(1))
	// Three threads are five steps too many, and greedy enough for a sixth. Two of them share a session, which is three steps.
	d.awaitNice("a", 6, 3)
	d.awaitNice("modest", 17+6, 3)
	d.awaitNice("apart", 6, 6)
	d.must(os.WriteFile(d.path("more"), []byte("\n"), 0))
	d.awaitNice("late", 2+6, 3)
	if os.Getuid() != 0 {
		return // only root may lower a nice value
	}
	d.must(os.WriteFile(d.path("calm"), nil, 0o600))
	for name, own := range map[string]int{"a": 0, "modest": 17, "apart": 0, "late": 2} {
		d.awaitNice(name, own, 0)
	}
}

func TestASessionWeighsAsMuchAsTheSlotsThatItUses(t *testing.T) {
	d := newDaemon(t)
	d.assign(spin+`sh spin a & sh spin b & wait`, sharing(2), func(grant *pb.Grant) { grant.Nice += 3 })
	d.awaitNice("a", 3, 0)
	d.awaitSamples(2)
	d.awaitNice("b", 3, 0)
}

func TestSlotsAreSmallerOnAHostWithMoreOfThemThanProcessors(t *testing.T) {
	d := newDaemon(t)
	d.assign(spin+`exec sh spin a`, sharing(1), func(grant *pb.Grant) { grant.HostSlots *= 2 })
	d.awaitNice("a", 3, 3)
}

func TestARunWithItsHostsToItselfKeepsItsNiceValues(t *testing.T) {
	d := newDaemon(t)
	d.assign(spin+`sh spin a & sh spin b & wait`, sharing(1), func(grant *pb.Grant) { grant.SharesHosts = false })
	pid := d.pidIn("b")
	d.awaitSamples(3)
	if got := niceOf(pid); got != min(ownNice()+1, 19) {
		t.Error("its nice value is", got)
	}
}
