package contain

import (
	"fmt"
	"os"
	"sync"

	"github.com/prometheus/procfs"
)

// Processes lists the caller's run: the cgroup's members or, without one, the caller's descendants.
func Processes(c Cgroup) []int {
	if pids, err := c.members(); err == nil {
		return pids
	}
	return Descendants()
}

// Descendants lists the processes below the caller.
func Descendants() []int {
	childrenOf := listedChildren
	if !kernelListsChildren() {
		childrenOf = scannedChildren()
	}
	found, seen := []int{os.Getpid()}, map[int]bool{}
	for i := 0; i < len(found); i++ {
		for _, child := range childrenOf(found[i]) {
			if !seen[child] { // a reused pid must not make a loop
				found, seen[child] = append(found, child), true
			}
		}
	}
	return found[1:]
}

var kernelListsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// listedChildren reads the kernel's lists. Its cost grows with the run's processes, where that of scannedChildren grows with the machine's.
func listedChildren(pid int) (children []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		listing, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		children = append(children, parsePIDs(string(listing))...)
	}
	return children
}

func scannedChildren() func(pid int) []int {
	all, _ := procfs.AllProcs()
	children := map[int][]int{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
		}
	}
	return func(pid int) []int { return children[pid] }
}

// Named lists the processes with that command name which have the caller's user and are not in another container.
func Named(name string) (found []procfs.Proc) {
	const longestName = 15 // the kernel cuts it
	all, _ := procfs.AllProcs()
	own, _ := os.Readlink("/proc/self/ns/pid")
	for _, process := range all {
		if command, _ := process.Comm(); command != name[:min(len(name), longestName)] {
			continue
		}
		status, err := process.NewStatus()
		namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", process.PID))
		if err == nil && status.UIDs[0] == uint64(os.Getuid()) && namespace == own {
			found = append(found, process)
		}
	}
	return found
}
