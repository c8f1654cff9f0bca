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

	"gridiron/execd/spawn"
	"gridiron/policy/id"
)

// Cgroup is a folder in the version 2 hierarchy. The empty one stands for none.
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
	if _, err := os.Stat(filepath.Join(path, "cgroup.kill")); err != nil {
		return "", errors.Join(errors.New("this kernel has no cgroup.kill"), os.Remove(path))
	}
	return Cgroup(path), nil
}

// ForRun names the cgroup below this one that a run is the first to have.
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
	if err := os.Mkdir(string(c), 0o755); err != nil {
		if err := os.MkdirAll(string(c), 0o755); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(string(c), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Kill kills every member. Make no process in the cgroup afterwards: some kernels would kill it at birth.
func (c Cgroup) Kill() {
	if c != "" {
		_ = c.write("cgroup.kill", "1") // then it is gone already
	}
}

// Remove fails while the cgroup has members.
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

// CPU is the time that its members have ever used; 0 if that is not known.
func (c Cgroup) CPU() time.Duration {
	return time.Duration(c.counters("cpu.stat")["usage_usec"]) * time.Microsecond
}

func (c Cgroup) members() ([]int, error) {
	listing, err := c.read("cgroup.procs")
	var pids []int
	for word := range strings.FieldsSeq(listing) {
		if pid, _ := strconv.Atoi(word); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func (c Cgroup) read(name string) (string, error) {
	if c == "" {
		return "", fs.ErrNotExist
	}
	content, err := os.ReadFile(string(c) + "/" + name)
	return string(content), err
}
