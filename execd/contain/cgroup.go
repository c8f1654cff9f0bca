// Package contain finds, measures and signals all the processes of a run.
//
// A shepherd is a subreaper, so its descendants are exactly its run's processes.
// Where it can have one, a cgroup adds a kill that no fork outruns, CPU time
// that nobody waited for, and a hold on the processes if the shepherd itself dies.
package contain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
	"gridiron/policy/id"
)

// Cgroup is a folder in the version 2 hierarchy. The empty Cgroup stands for a host that has none.
type Cgroup string

// Delegate makes a cgroup with that name below the caller's own.
func Delegate(name string) (Cgroup, error) {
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
	if mount < 0 || own < 0 || !spawn.CanUseCgroups() {
		return "", errors.New("cgroup v2 or clone3 is not available")
	}
	given := strings.TrimSuffix(memberships[own].Path, "/"+daemonLeaf)
	path := filepath.Join(mounts[mount].MountPoint, strings.TrimPrefix(given, mounts[mount].Root), name)
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	// Another user's daemon may have left it behind.
	if err := unix.Access(path, unix.W_OK); err != nil {
		return "", &fs.PathError{Op: "write in", Path: path, Err: err}
	}
	if _, err := os.Stat(filepath.Join(path, "cgroup.kill")); err != nil {
		return "", errors.Join(errors.New("this kernel has no cgroup.kill"), os.Remove(path))
	}
	return Cgroup(path), nil
}

// ForRun names a run's cgroup below this one. Later runs may reuse it under that name.
func (c Cgroup) ForRun(run id.Run) Cgroup {
	if c == "" {
		return ""
	}
	return Cgroup(fmt.Sprintf("%s/runs-%d", c, run))
}

// Make creates the cgroup and opens it, for processes to be born in.
func (c Cgroup) Make() (*os.File, error) {
	if c == "" {
		return nil, nil
	}
	if os.Mkdir(string(c), 0o755) != nil { // MkdirAll would cost every run one more system call
		if err := os.MkdirAll(string(c), 0o755); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(string(c), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Kill kills every member. Make no process in the cgroup afterwards: some kernels would kill it at birth.
func (c Cgroup) Kill() {
	if c != "" {
		_ = c.write("cgroup.kill", "1") // it fails only if the cgroup is gone
	}
}

// Remove removes the cgroup. It fails while the cgroup has members.
func (c Cgroup) Remove() error {
	if c == "" {
		return nil
	}
	if err := os.Remove(string(c)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveAll removes the cgroup and those below it, but for any that have members.
func (c Cgroup) RemoveAll() {
	entries, _ := os.ReadDir(string(c))
	for _, entry := range entries {
		if entry.IsDir() {
			_ = (c + "/" + Cgroup(entry.Name())).Remove()
		}
	}
	_ = c.Remove()
}

// CPU is the time that the cgroup's members have ever used, or 0 if that is not known.
func (c Cgroup) CPU() time.Duration {
	return time.Duration(c.counters("cpu.stat")["usage_usec"]) * time.Microsecond
}

func (c Cgroup) members() ([]int, error) {
	listing, err := c.read("cgroup.procs")
	return parsePIDs(listing), err
}

func parsePIDs(listing string) (pids []int) {
	for word := range strings.FieldsSeq(listing) {
		if pid, _ := strconv.Atoi(word); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (c Cgroup) read(name string) (string, error) {
	if c == "" {
		return "", fs.ErrNotExist
	}
	content, err := os.ReadFile(string(c) + "/" + name)
	return string(content), err
}

// The kernel gives a controller to a cgroup's children only while the cgroup has no
// process of its own. So a daemon that was delegated OWN lays it out like this:
//
//	OWN/gridiron-daemon   the daemon and its shepherds
//	OWN/NAME/runs-N       run N, and any that follow it at once, with no memory limit: they do not pay for a controller
//	OWN/NAME-run-N        a run with one
//
// systemd puts a restarted daemon in OWN, so the unit takes the controller back after each
// stop. No level below OWN passes the controller on, or the kernel would refuse that.

const daemonLeaf = "gridiron-daemon"

func (c Cgroup) parent() Cgroup { return Cgroup(filepath.Dir(string(c))) }

func (c Cgroup) listsMemory(file string) bool {
	controllers, _ := c.read(file)
	return slices.Contains(strings.Fields(controllers), "memory")
}

// CanLimitMemory reports whether the runs of a cgroup from Delegate can have the memory controller.
func (c Cgroup) CanLimitMemory() bool {
	return c != "" && c.parent().listsMemory("cgroup.subtree_control")
}

// EnableMemoryController makes CanLimitMemory true, if the caller has its cgroup to itself. The caller moves to a leaf.
func (c Cgroup) EnableMemoryController() error {
	own := c.parent()
	switch members, _ := own.members(); {
	case c.CanLimitMemory():
		return nil
	case c == "" || !own.listsMemory("cgroup.controllers"):
		return errors.New("the memory controller is not delegated")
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
	return own.write("cgroup.subtree_control", "+memory")
}

// ForLimitedRun names the cgroup of a run that has the memory controller.
func (c Cgroup) ForLimitedRun(run id.Run) Cgroup { return Cgroup(fmt.Sprintf("%s-run-%d", c, run)) }

// LimitMemory has the kernel kill all members once they need more than limit. They cannot evade that by swapping.
func (c Cgroup) LimitMemory(limit uint64) error {
	if err := c.write("memory.swap.max", "0"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Jobs inherit the daemon's exemption from the OOM killer, and an exempt job would hang at its limit.
	if adjustment, _ := os.ReadFile("/proc/self/oom_score_adj"); strings.TrimSpace(string(adjustment)) == "-1000" {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-999"), 0) // anybody may raise it
	}
	return errors.Join(c.write("memory.oom.group", "1"), c.write("memory.max", strconv.FormatUint(limit, 10)))
}

// LiftLimit lifts the limit.
func (c Cgroup) LiftLimit() { _ = c.write("memory.max", "max") } // on failure the controller is gone, and the limit with it

// Memory is what the members hold that the kernel cannot drop: not the page cache, but files in a tmpfs.
// The count is not known if the controller has been taken away since LimitMemory, which happens when a daemon restarts.
func (c Cgroup) Memory() (used uint64, known bool) {
	group, _ := c.read("memory.oom.group")
	stat := c.counters("memory.stat")
	return stat["anon"] + stat["shmem"], strings.TrimSpace(group) == "1"
}

// OOMKilled reports whether the kernel has killed for this cgroup's limit, and not because the host ran out of memory.
// The kernel has dropped the page cache by then, so the peak is real use.
func (c Cgroup) OOMKilled() (peak uint64, killed bool) {
	if events := c.counters("memory.events"); events["oom"] == 0 {
		return 0, false
	}
	text, _ := c.read("memory.peak") // since Linux 5.19
	peak, _ = strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	return peak, true
}

func (c Cgroup) counters(file string) map[string]uint64 {
	text, _ := c.read(file)
	counters := map[string]uint64{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		counters[name], _ = strconv.ParseUint(value, 10, 64)
	}
	return counters
}

func (c Cgroup) write(name, value string) error {
	file, err := os.OpenFile(string(c)+"/"+name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
