package contain

// The kernel gives a controller to a cgroup's children only while the cgroup has no
// process of its own. So a daemon that was delegated OWN lays it out like this:
//
//	OWN/gridiron-daemon   the daemon and its shepherds
//	OWN/NAME/runs-N       run N, and any that follow it at once, with no memory limit: they do not pay for a controller
//	OWN/NAME-run-N        a run with one
//
// systemd puts a restarted daemon in OWN, so the unit takes the controller back after each
// stop. No level below OWN passes the controller on, or the kernel would refuse that.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/id"
)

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

// EnableMemoryController makes CanBound true, if the caller has its cgroup to itself. The caller moves to a leaf.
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
	// Jobs inherit this, and one that is exempt like its daemon would hang at its limit.
	if adjustment, _ := os.ReadFile("/proc/self/oom_score_adj"); strings.TrimSpace(string(adjustment)) == "-1000" {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-999"), 0) // anybody may raise it
	}
	return errors.Join(c.write("memory.oom.group", "1"), c.write("memory.max", strconv.FormatUint(limit, 10)))
}

// LiftLimit lifts the limit.
func (c Cgroup) LiftLimit() { _ = c.write("memory.max", "max") } // else the controller is gone, and the limit with it

// Memory is what the members hold that the kernel cannot drop: not the page cache, but files in a tmpfs.
// It is not known once the controller has been taken away since Bound, as it is to restart a daemon.
func (c Cgroup) Memory() (used uint64, known bool) {
	group, _ := c.read("memory.oom.group")
	stat := c.counters("memory.stat")
	return stat["anon"] + stat["shmem"], strings.TrimSpace(group) == "1"
}

// OOMKilled reports whether the kernel has killed for this cgroup's limit, and not for the host's want.
// It has dropped the page cache by then, so the peak is real use.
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
