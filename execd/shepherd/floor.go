package shepherd

import (
	"math"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/prometheus/procfs"

	"gridiron/execd/contain"
)

const (
	// floorMargin covers the error in the kernel's count of resident pages.
	floorMargin = 1 << 20
	// usualGrowth is more than ordinary runs add to a shepherd's size.
	usualGrowth = 12 << 20
)

// rssFloor is the shepherd's own highest resident size. The kernel begins the ru_maxrss of each
// process that the shepherd starts from there, so a figure up to the floor says nothing of the process.
type rssFloor struct {
	atStart, latest uint64
	pace            contain.Pace
}

func newRSSFloor() rssFloor {
	size := ownHighestSize()
	return rssFloor{atStart: size, latest: size}
}

func ownHighestSize() uint64 {
	self, _ := procfs.NewProc(os.Getpid())
	status, err := self.NewStatus()
	if err != nil {
		return math.MaxInt64
	}
	return status.VmHWM
}

// correct drops the ru_maxrss of a process that the shepherd started, unless that is the process's own. Most short tasks cost it no system call.
func (f *rssFloor) correct(usage *syscall.Rusage) {
	size := uint64(usage.Maxrss) << 10
	if size > f.latest+floorMargin {
		f.latest = ownHighestSize()
	}
	if size <= f.latest+floorMargin {
		usage.Maxrss = 0
	}
}

// lower undoes what a large script or environment has added. The shepherd must have no child.
func (f *rssFloor) lower() {
	const resetHighestSize = "5"
	if f.latest <= f.atStart+usualGrowth {
		return
	}
	f.pace.Do(func() {
		debug.FreeOSMemory()
		_ = os.WriteFile("/proc/self/clear_refs", []byte(resetHighestSize), 0) // or else the floor stays high
		f.latest = ownHighestSize()
	})
}
