// Package contain finds, measures and signals all the processes of a run.
//
// A shepherd is a subreaper, so its descendants are exactly its run's processes.
// Where it can have one, a cgroup adds a kill that no fork outruns, CPU time
// that nobody waited for, and a hold on the processes if the shepherd itself dies.
package contain

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
	"gridiron/policy/id"
)

// Cgroup names a cgroup, in a form that can be stored. In version 2 that is the path of its folder.
// The empty Cgroup stands for a host that has none.
type Cgroup string

// Controller is a part of the kernel that acts on the members of a cgroup.
type Controller string

// These are the controllers that a host may have for its runs.
const (
	CPUController    Controller = "cpu"
	MemoryController Controller = "memory"
)

// version is what differs between the two versions of cgroups. The methods of Cgroup describe it.
type version interface {
	has(Controller) bool
	enable(Controller) error
	forRun(run id.Run, limited bool) Cgroup
	// folders are the cgroup's own, and runFolders those of its runs.
	folders() []string
	runFolders() []string
	open() (*spawn.Cgroup, error)
	members() ([]int, error)
	kill()
	cpu() time.Duration
	weigh(weight float64) error
	denyDevices(denied []uint64) error
	limitMemory(limit uint64) (MemoryLimit, error)
}

func (c Cgroup) version() version {
	if c.IsV1() {
		return parseV1(c)
	}
	return v2(c)
}

// IsV1 reports whether the cgroup is of version 1.
func (c Cgroup) IsV1() bool { return c != "" && c[0] != '/' }

// Delegate makes a cgroup with that name below the caller's own. It turns to version 1 only if the kernel
// has no version 2 that could hold a run, and not if that is merely hidden from the caller, or closed to it.
func Delegate(name string) (Cgroup, error) {
	c, err := delegateV2(name)
	if errors.Is(err, errNoV2) {
		return delegateV1(name)
	}
	return c, err
}

// Has reports whether the runs of a cgroup from Delegate can have a controller.
func (c Cgroup) Has(controller Controller) bool { return c.version().has(controller) }

// Enable makes Has true, or says why it cannot. It may move the caller to another cgroup.
func (c Cgroup) Enable(controller Controller) error {
	if c.Has(controller) {
		return nil
	}
	return c.version().enable(controller)
}

// ForRun names the cgroup of a run, given one from Delegate. Later runs may reuse it under that name.
func (c Cgroup) ForRun(run id.Run) Cgroup { return c.version().forRun(run, false) }

// ForLimitedRun is ForRun for a run that is to have a MemoryLimit.
func (c Cgroup) ForLimitedRun(run id.Run) Cgroup { return c.version().forRun(run, true) }

// Make creates the cgroup and opens it, for processes to start in. It gives nil for the empty Cgroup.
func (c Cgroup) Make() (*spawn.Cgroup, error) {
	if c == "" {
		return nil, nil
	}
	for _, folder := range c.version().folders() {
		if os.Mkdir(folder, 0o755) == nil { // MkdirAll would cost every run one more system call
			continue
		}
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
	}
	return c.version().open()
}

// Exists reports whether nothing of the cgroup is missing.
func (c Cgroup) Exists() bool {
	return !slices.ContainsFunc(c.version().folders(), func(folder string) bool { return syscall.Access(folder, syscall.F_OK) != nil })
}

// Remove removes the cgroup. It fails while the cgroup has members.
func (c Cgroup) Remove() (failures error) {
	for _, folder := range c.version().folders() {
		if err := os.Remove(folder); !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// RemoveAll removes a cgroup from Delegate and those of its runs, but for any that have members.
func (c Cgroup) RemoveAll() {
	for _, folder := range c.version().runFolders() {
		_ = os.Remove(folder)
	}
	_ = c.Remove()
}

// subfolders gives the paths of the folders in parent whose names have a prefix.
func subfolders(parent, prefix string) (paths []string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, parent+"/"+entry.Name())
		}
	}
	return paths
}

// Kill kills every member. Make no process in the cgroup afterwards: some kernels would kill it at birth.
func (c Cgroup) Kill() { c.version().kill() }

// CPU is the time that the cgroup's members have ever used, or 0 if that is not known.
func (c Cgroup) CPU() time.Duration { return c.version().cpu() }

// DefaultWeight is the weight of a new cgroup, in the unit of Weigh. The kernel allows a hundred times that,
// so on a host with more processors the unit is smaller, and a run can still weigh as much as it has processors.
func DefaultWeight() float64 { return max(1, float64(runtime.NumCPU())/100) }

// Weigh sets the cgroup's claim on the processors while other runs want them too. It fails without the cpu controller.
func (c Cgroup) Weigh(weight float64) error { return c.version().weigh(weight / DefaultWeight()) }

// MemoryLimit is a limit that the kernel holds the members of a cgroup to.
type MemoryLimit interface {
	// Used is what the members hold that the kernel cannot drop: not the page cache, but files in a tmpfs.
	// It is not known if the controller has been taken away, which happens when a daemon restarts.
	Used() (used uint64, known bool)
	// OOMKilled reports whether the kernel has killed for this limit, and not because the host ran out of memory.
	// The kernel has dropped the page cache by then, so the peak is real use.
	OOMKilled() (peak uint64, killed bool)
	Lift()
}

// LimitMemory has all members killed once they need more than limit. They cannot evade that by swapping.
func (c Cgroup) LimitMemory(limit uint64) (MemoryLimit, error) {
	// Jobs inherit the daemon's exemption from the OOM killer, and an exempt job would hang at its limit.
	if adjustment, _ := os.ReadFile("/proc/self/oom_score_adj"); strings.TrimSpace(string(adjustment)) == "-1000" {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-999"), 0) // anybody may raise it
	}
	return c.version().limitMemory(limit)
}

func (c Cgroup) members() ([]int, error) { return c.version().members() }

func parsePIDs(listing string) (pids []int) {
	for word := range strings.FieldsSeq(listing) {
		if pid, _ := strconv.Atoi(word); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// makeOwn makes the cgroup at path, or takes the one that is there, unless another user's daemon left it.
func makeOwn(path string) error {
	if err := os.Mkdir(path, 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return &fs.PathError{Op: "write in", Path: path, Err: err}
	}
	return nil
}
