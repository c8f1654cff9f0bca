package contain

// The kernel gives a controller to a cgroup's children only while the cgroup has no process
// of its own, and weighs only siblings against each other. So a daemon that was delegated OWN lays it out like this:
//
//	OWN/gridiron-daemon   the daemon and its shepherds
//	OWN/NAME-run-N        run N, if it has a memory limit
//	OWN/NAME-runs-N       run N, and any that follow it at once, if they have none
//	OWN/NAME/runs-N       the same, on a host without the cpu controller
//
// systemd puts a restarted daemon in OWN, so the unit takes the controllers back after each
// stop. No level below OWN passes them on, or the kernel would refuse that.

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"gridiron/execd/spawn"
	"gridiron/policy/id"
)

const (
	daemonLeaf = "gridiron-daemon"
	// defaultWeight and maxWeight are values of cpu.weight.
	defaultWeight, maxWeight = 100, 10000
)

var errNoV2 = errors.New("this kernel has no cgroup v2 with clone3 and cgroup.kill")

// v2 is the folder of a cgroup of version 2. If it is empty, it has no files.
type v2 string

func delegateV2(name string) (Cgroup, error) {
	self, err := procfs.Self()
	if err != nil {
		return "", err
	}
	mounts, mountsErr := self.MountInfo()
	memberships, err := self.Cgroups()
	if err := errors.Join(mountsErr, err); err != nil {
		return "", err
	}
	mount := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return m.FSType == "cgroup2" })
	own := slices.IndexFunc(memberships, func(c procfs.Cgroup) bool { return c.HierarchyID == 0 })
	if own < 0 || mount < 0 && !spawn.HasClone3() {
		return "", errNoV2
	} else if mount < 0 {
		return "", errors.New("cgroup v2 is not mounted")
	}
	given := strings.TrimSuffix(memberships[own].Path, "/"+daemonLeaf)
	path := filepath.Join(mounts[mount].MountPoint, strings.TrimPrefix(given, mounts[mount].Root), name)
	if err := makeOwn(path); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(path, "cgroup.kill")); err != nil {
		return "", errors.Join(errNoV2, os.Remove(path))
	} else if !spawn.HasClone3() {
		return "", errors.Join(errors.New("a sandbox hides clone3"), os.Remove(path))
	}
	return Cgroup(path), nil
}

func (c v2) parent() v2 {
	if c == "" {
		return ""
	}
	return v2(filepath.Dir(string(c)))
}

func (c v2) lists(file string, controller Controller) bool {
	controllers, _ := c.read(file)
	return slices.Contains(strings.Fields(controllers), string(controller))
}

func (c v2) has(controller Controller) bool {
	return c.parent().lists("cgroup.subtree_control", controller)
}

func (c v2) enable(controller Controller) error {
	own := c.parent()
	switch members, _ := own.members(); {
	case !own.lists("cgroup.controllers", controller):
		return fmt.Errorf("the %s controller is not delegated", controller)
	case slices.ContainsFunc(members, func(pid int) bool { return pid != os.Getpid() }):
		return fmt.Errorf("the daemon shares %s with other processes", own)
	}
	leaf := own + "/" + daemonLeaf
	if err := os.Mkdir(string(leaf), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := leaf.write("cgroup.procs", strconv.Itoa(os.Getpid())); err != nil {
		return err
	}
	if err := own.write("cgroup.subtree_control", "+"+string(controller)); err != nil || controller != CPUController {
		return err
	}
	return leaf.weigh(maxWeight / defaultWeight) // the daemon needs little, but must not wait for it on a full host
}

func (c v2) forRun(run id.Run, limited bool) Cgroup {
	switch {
	case c == "":
		return ""
	case limited:
		return Cgroup(fmt.Sprintf("%s-run-%d", c, run))
	case c.has(CPUController):
		return Cgroup(fmt.Sprintf("%s-runs-%d", c, run))
	}
	return Cgroup(fmt.Sprintf("%s/runs-%d", c, run))
}

func (c v2) folders() []string {
	if c == "" {
		return nil
	}
	return []string{string(c)}
}

func (c v2) runFolders() []string {
	return append(subfolders(string(c), ""), subfolders(string(c.parent()), filepath.Base(string(c))+"-run")...)
}

func (c v2) open() (*spawn.Cgroup, error) {
	folder, err := os.OpenFile(string(c), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return &spawn.Cgroup{Folder: folder}, nil
}

func (c v2) members() ([]int, error) {
	listing, err := c.read("cgroup.procs")
	return parsePIDs(listing), err
}

func (c v2) kill() { _ = c.write("cgroup.kill", "1") } // it fails only if the cgroup is gone

// cpu is usage_usec, with which cpu.stat begins.
func (c v2) cpu() time.Duration {
	if c == "" {
		return 0
	}
	return time.Duration(secondNumber(string(c)+"/cpu.stat")) * time.Microsecond
}

func (c v2) weigh(weight float64) error {
	return c.write("cpu.weight", strconv.Itoa(min(max(1, int(math.Round(weight*defaultWeight))), maxWeight)))
}

func (c v2) limitMemory(limit uint64) (MemoryLimit, error) {
	if err := c.write("memory.swap.max", "0"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(c.write("memory.oom.group", "1"), c.write("memory.max", strconv.FormatUint(limit, 10))); err != nil {
		return nil, err
	}
	return v2Limit{c}, nil
}

type v2Limit struct{ v2 }

func (l v2Limit) Used() (used uint64, known bool) {
	group, _ := l.read("memory.oom.group")
	stat := l.counters("memory.stat")
	return stat["anon"] + stat["shmem"], strings.TrimSpace(group) == "1"
}

func (l v2Limit) OOMKilled() (peak uint64, killed bool) {
	if events := l.counters("memory.events"); events["oom"] == 0 {
		return 0, false
	}
	text, _ := l.read("memory.peak") // since Linux 5.19
	peak, _ = strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	return peak, true
}

func (l v2Limit) Lift() { _ = l.write("memory.max", "max") } // on failure the controller is gone, and the limit with it

func (c v2) counters(file string) map[string]uint64 {
	text, _ := c.read(file)
	counters := map[string]uint64{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		counters[name], _ = strconv.ParseUint(value, 10, 64)
	}
	return counters
}

func (c v2) read(name string) (string, error) {
	if c == "" {
		return "", fs.ErrNotExist
	}
	content, err := os.ReadFile(string(c) + "/" + name)
	return string(content), err
}

func (c v2) write(name, value string) error {
	if c == "" {
		return fs.ErrNotExist
	}
	return overwrite(string(c)+"/"+name, value)
}

// overwrite writes to one of the kernel's files. Unlike os.WriteFile, it never tries to create it.
func overwrite(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
