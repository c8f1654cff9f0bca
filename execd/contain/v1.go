package contain

// In version 1 each controller has a hierarchy of its own, or shares one with a few others. In each,
// OWN/NAME/runs-N holds run N, and the daemon stays in OWN. Only a run with a limit joins that of memory.

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/cgroups"
	cgroupfs "github.com/opencontainers/cgroups/fs"
	"github.com/opencontainers/cgroups/fscommon"
	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
	"gridiron/policy/id"
)

const (
	// freezer is the one controller that a run must have. It also tells who the members are, since systemd leaves its hierarchy alone.
	freezer           Controller = "freezer"
	cpuacct           Controller = "cpuacct"
	devicesController Controller = "devices"

	// These are values of cpu.shares.
	minShares, defaultShares, maxShares = 2, 1024, 1 << 18
)

// v1 has the folders of a cgroup of version 1.
type v1 map[Controller]string

// name has a line for each controller. The kernel allows no newline in the name of a cgroup.
func (c v1) name() Cgroup {
	var name strings.Builder
	for _, controller := range slices.Sorted(maps.Keys(c)) {
		fmt.Fprintf(&name, "%s:%s\n", controller, c[controller])
	}
	return Cgroup(name.String())
}

func parseV1(name Cgroup) v1 {
	c := v1{}
	for line := range strings.Lines(string(name)) {
		controller, folder, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		c[Controller(controller)] = folder
	}
	return c
}

func delegateV1(name string) (Cgroup, error) {
	c := v1{}
	for _, controller := range []Controller{freezer, cpuacct, devicesController, CPUController, MemoryController} {
		own, err := cgroups.GetOwnCgroupPath(string(controller))
		if err == nil {
			err = makeOwn(filepath.Join(own, name))
		}
		if err == nil {
			c[controller] = filepath.Join(own, name)
		} else if controller == freezer {
			return "", fmt.Errorf("%w, and in v1: %w", errNoV2, err)
		}
	}
	return c.name(), nil
}

func (c v1) has(controller Controller) bool { return c[controller] != "" }

func (v1) enable(controller Controller) error {
	return fmt.Errorf("the %s controller is not mounted, or the daemon may not write to it", controller)
}

func (c v1) forRun(run id.Run, limited bool) Cgroup {
	below := v1{}
	for controller, folder := range c {
		if limited || controller != MemoryController {
			below[controller] = fmt.Sprintf("%s/runs-%d", folder, run)
		}
	}
	return below.name()
}

func (c v1) folders() []string { return slices.Compact(slices.Sorted(maps.Values(c))) }

func (c v1) runFolders() (folders []string) {
	for _, folder := range c.folders() {
		folders = append(folders, subfolders(folder, "")...)
	}
	return folders
}

func (c v1) open() (*spawn.Cgroup, error) {
	opened := new(spawn.Cgroup)
	for _, folder := range c.folders() {
		tasks, err := cgroups.OpenFile(folder, "tasks", os.O_WRONLY)
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		opened.Tasks = append(opened.Tasks, tasks)
		if folder == c[devicesController] && folder != c[freezer] {
			opened.NotForRoot = tasks
		}
	}
	return opened, nil
}

func (c v1) members() ([]int, error) { return cgroups.GetPids(c[freezer]) }

// kill freezes the members, so that none can fork while they are signalled. If some will not freeze, it signals them all the same.
func (c v1) kill() {
	become := func(state cgroups.FreezerState) {
		_ = new(cgroupfs.FreezerGroup).Set(c[freezer], &cgroups.Resources{Freezer: state})
	}
	become(cgroups.Frozen)
	defer become(cgroups.Thawed)
	members, _ := c.members()
	for _, pid := range members {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
	}
}

func (c v1) cpu() time.Duration {
	nanoseconds, _ := fscommon.GetCgroupParamUint(c[cpuacct], "cpuacct.usage")
	return time.Duration(nanoseconds)
}

func (c v1) weigh(weight float64) error {
	shares := min(max(minShares, uint64(math.Round(weight*defaultShares))), maxShares)
	return new(cgroupfs.CpuGroup).Set(c[CPUController], &cgroups.Resources{CpuShares: shares})
}

func (c v1) limitMemory(limit uint64) (MemoryLimit, error) {
	folder := c[MemoryController]
	// A kernel that does not count swap still keeps from it at a swappiness of 0.
	resources := &cgroups.Resources{Memory: int64(min(limit, math.MaxInt64)), MemorySwappiness: new(uint64(0))}
	if cgroups.PathExists(filepath.Join(folder, "memory.memsw.limit_in_bytes")) {
		resources.MemorySwap = resources.Memory
	}
	alarm, err := watchOOM(folder)
	if err != nil {
		return nil, err
	}
	l := v1Limit{c, alarm}
	if err := new(cgroupfs.MemoryGroup).Set(folder, resources); err != nil {
		l.Lift()
		return nil, err
	}
	go l.killAllAtAlarm()
	return l, nil
}

// watchOOM gives an eventfd that is readable once the kernel is about to kill in a cgroup. Before Linux 4.13, no file tells of that.
func watchOOM(folder string) (*os.File, error) {
	control, err := cgroups.OpenFile(folder, "memory.oom_control", os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if err := cgroups.WriteFile(folder, "cgroup.event_control", fmt.Sprint(fd, control.Fd())); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "oom"), nil
}

func readable(fd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

type v1Limit struct {
	cgroup v1
	// alarm is from watchOOM. Nothing reads it, so it stays readable.
	alarm *os.File
}

// killAllAtAlarm finishes what the kernel begins, which kills only one process. Lift waits for it, by closing the alarm.
func (l v1Limit) killAllAtAlarm() {
	raw, _ := l.alarm.SyscallConn()
	_ = raw.Read(func(fd uintptr) (done bool) { // it fails after Lift
		if !readable(fd) {
			return false
		} else if _, reached := l.peak(); reached {
			l.cgroup.kill()
		}
		return true
	})
}

// peak also tells whether that is within a large page of the limit. If not, the alarm has rung for the limit of a cgroup above.
func (l v1Limit) peak() (peak uint64, reached bool) {
	const largePage = 2 << 20
	folder := l.cgroup[MemoryController]
	peak, _ = fscommon.GetCgroupParamUint(folder, "memory.max_usage_in_bytes")
	withSwap, _ := fscommon.GetCgroupParamUint(folder, "memory.memsw.max_usage_in_bytes")
	limit, err := fscommon.GetCgroupParamUint(folder, "memory.limit_in_bytes")
	peak = max(peak, withSwap)
	return peak, err == nil && peak+largePage >= limit
}

func (l v1Limit) Used() (used uint64, known bool) {
	stats := cgroups.NewStats()
	err := new(cgroupfs.MemoryGroup).GetStats(l.cgroup[MemoryController], stats)
	counts, known := stats.MemoryStats.Stats, err == nil && len(stats.MemoryStats.Stats) > 0
	if shared, counted := counts["shmem"]; counted {
		return counts["rss"] + shared, known
	}
	// Before Linux 4.12, shared memory shows only in the lists of pages.
	return max(counts["rss"], counts["active_anon"]+counts["inactive_anon"]), known
}

func (l v1Limit) OOMKilled() (peak uint64, killed bool) {
	raw, _ := l.alarm.SyscallConn()
	_ = raw.Control(func(fd uintptr) { killed = readable(fd) }) // it fails only after Lift
	if !killed {
		return 0, false
	}
	return l.peak()
}

func (l v1Limit) Lift() {
	_ = l.alarm.Close()                                                                           // first, so that killAllAtAlarm never judges by a lifted limit
	_ = new(cgroupfs.MemoryGroup).Set(l.cgroup[MemoryController], &cgroups.Resources{Memory: -1}) // it fails only if the cgroup is gone
}
