package shm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// variable tells a shepherd that its mount namespace is its own.
const variable = "GRIDIRON_OWN_MOUNTS"

// Namespaces decides whether a daemon's shepherds get mount namespaces of their own, and knows when those are out of date.
//
// A namespace starts as a copy of the host's. New mounts reach it only below shared ones, and new options such as ro never do.
// So each change of the host's mounts begins a new Epoch, and a shepherd of an earlier one should get no further run.
type Namespaces struct {
	// unable says why this daemon can never have them.
	unable error
	// table is the host's mount table, which polls as urgent once after each change. Go's poller would take that event away.
	table int

	mu    sync.Mutex
	off   bool
	epoch Epoch
}

// Epoch is a span of time in which the mounts and the setting stayed the same.
type Epoch struct {
	number uint64
	own    bool
}

// Without gives Namespaces for a daemon whose jobs share the host's folder, for that reason.
func Without(reason error) *Namespaces { return &Namespaces{unable: reason} }

// NewNamespaces finds out what the caller may do. It is given the folders that the daemon shares with its shepherds.
func NewNamespaces(folders ...string) *Namespaces {
	for _, folder := range folders {
		if resolved, _ := filepath.EvalSymlinks(folder); Holds(resolved) {
			return Without(fmt.Errorf("the exec daemon has %s in it", folder))
		}
	}
	// This child makes a namespace, changes a mount in it, and then finds no program.
	probe := exec.Cmd{Path: os.DevNull + "/none", SysProcAttr: &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}}
	if err := probe.Run(); errors.Is(err, fs.ErrPermission) {
		return Without(errors.New("the exec daemon may not make mount namespaces"))
	} else if !errors.Is(err, unix.ENOTDIR) {
		return Without(fmt.Errorf("the exec daemon cannot make mount namespaces: %w", errors.Unwrap(err)))
	}
	table, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Without(err)
	}
	n := &Namespaces{table: table}
	n.advance()
	return n
}

// TurnOff takes the administrator's setting.
func (n *Namespaces) TurnOff(off bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if off != n.off && n.unable == nil {
		n.off = off
		n.advance()
	}
}

// Unable says why this daemon's jobs can never have a folder of their own, or is nil.
func (n *Namespaces) Unable() error { return n.unable }

// Epoch gives the current one, for one system call.
func (n *Namespaces) Epoch() Epoch {
	if n.unable != nil {
		return Epoch{}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(n.table), Events: unix.POLLPRI}}, 0); ready > 0 && !n.off {
		n.advance()
	}
	return n.epoch
}

func (n *Namespaces) advance() {
	_, obstacle := SurveyMounts()
	n.epoch = Epoch{n.epoch.number + 1, !n.off && obstacle == nil}
}

// SurveyMounts tells whether a running job would see what the host mounts meanwhile, and what in the mounts rules namespaces out.
func SurveyMounts() (propagates bool, obstacle error) {
	mounts, err := procfs.GetMounts()
	if err != nil {
		return false, err
	}
	return survey(mounts)
}

func survey(mounts []*procfs.MountInfo) (propagates bool, obstacle error) {
	if !slices.ContainsFunc(mounts, func(m *procfs.MountInfo) bool { return m.MountPoint == Folder }) {
		obstacle = errors.New("it is not a mount point")
	}
	for _, m := range mounts {
		switch _, shared := m.OptionalFields["shared"]; {
		case m.MountPoint == "/":
			propagates = shared
		case m.FSType == "autofs" && !shared:
			obstacle = fmt.Errorf("what is automounted in %s would not reach them, since that is not a shared mount", m.MountPoint)
		}
	}
	return propagates, obstacle
}

// Apply has a shepherd start as the epoch says. With Unshareflags, Go would make every mount private.
func (e Epoch) Apply(shepherd *exec.Cmd) {
	if e.own {
		shepherd.SysProcAttr.Cloneflags |= unix.CLONE_NEWNS
		shepherd.Env = append(shepherd.Env, variable+"=1")
	}
}
