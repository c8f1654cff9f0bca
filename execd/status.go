package execd

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gridiron/execd/contain"
	"gridiron/execd/gpu"
	"gridiron/execd/plan"
	"gridiron/execd/procwatch"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

const statusFile = "execd.json"

// Status is what only a daemon can find out about its host. Its file lies beside the socket, for any user's `gridiron doctor`.
type Status struct {
	Version, Host, Advertise, Spool string
	Servers                         []string
	Slots                           uint16
	NotBefore, NotAfter             time.Time
	Ceilings                        plan.Ceilings
	Cgroup                          contain.Cgroup
	Root                            bool
	GPUs                            *gpu.Inventory
	// Each of these says why the host lacks something, or is empty. NoLogind is about keeping jobs' shared memory at a logout.
	NoCgroup, NoMemoryController, NoCPUController, NoDeviceFilter, NoCrashDetection, NoLogind, NoOwnShm string
	// SharedShm is as in pb.HostSettings.
	SharedShm bool
}

// ReadStatus gives the status of the last daemon that ran in a folder.
func ReadStatus(runtimeDir string) (*Status, error) {
	text, err := os.ReadFile(filepath.Join(runtimeDir, statusFile))
	if err != nil {
		return nil, err
	}
	status := new(Status)
	return status, json.Unmarshal(text, status)
}

// EnrolledStatus is what the state folder tells of a daemon that has not run since the host booted. Only the folder's owner can read that.
func EnrolledStatus(stateDir string) (*Status, error) {
	identity, servers, err := loadEnrolment(stateDir)
	if err != nil {
		return nil, err
	}
	return new(statusOf(stateDir, identity, servers)), nil
}

func statusOf(stateDir string, identity *trust.Identity, servers []string) Status {
	leaf := identity.Certificate().Leaf
	return Status{Host: leaf.Subject.CommonName, Servers: servers, Spool: filepath.Join(stateDir, "spool"), NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter}
}

// The daemons of a private cluster share a process, so these probe the kernel once, and log the answer once.
var crashLimitation, logCrashLimitation = sync.OnceValue(procwatch.Limitation), sync.Once{}

// complete adds what only a running daemon knows.
func (s *Status) complete(config Config) (err error) {
	s.Version, s.Advertise, s.Slots, s.Root = wire.Version, config.Advertise, config.Slots, os.Getuid() == 0
	if err := crashLimitation(); err != nil {
		s.NoCrashDetection = err.Error()
		logCrashLimitation.Do(func() { config.Log.Warn("this host cannot see every crash", "reason", err) })
	}
	s.Ceilings, err = plan.RaiseCeilings()
	return err
}

// publishStatus only logs a failure, since no job depends on the file.
func (d *daemon) publishStatus() {
	d.publishing.Lock()
	defer d.publishing.Unlock()
	leaf := d.identity.Certificate().Leaf
	d.status.NotBefore, d.status.NotAfter, d.status.GPUs = leaf.NotBefore, leaf.NotAfter, d.gpus.Inventory()
	path := filepath.Join(d.RuntimeDir, statusFile)
	text, err := json.Marshal(d.status)
	if err := errors.Join(err, os.WriteFile(path+".new", text, 0o644), os.Rename(path+".new", path)); err != nil {
		d.Log.Warn("cannot describe this host for gridiron doctor", "error", err)
	}
}

// bootID gives pb.Hello's boot. While it stays the same, the server resends a run that the host does not list. When it changes,
// such a run is lost. So it is made of facts that no lost or stale file can change: the kernel's boot, the start of a container,
// and the identity of the results folder, without which a run could be missing from the list. The file at path only displays the id.
func bootID(path, results string) (string, error) {
	// Jobs that were sent under a random id, which the first release kept in the file, go on under it until the next boot.
	if kept, _ := os.ReadFile(path); regexp.MustCompile(`^[A-Z2-7]{26}$`).Match(kept) {
		return string(kept), nil
	}
	var folder unix.Stat_t
	kernel, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err := errors.Join(err, unix.Stat(results, &folder)); err != nil {
		return "", err
	}
	var birth unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, results, 0, unix.STATX_BTIME, &birth); err != nil && !errors.Is(err, unix.ENOSYS) { // before Linux 4.11
		return "", err
	}
	first, _ := procfs.NewProc(1)
	container, _ := first.Stat() // hidepid may hide it from a user, whose daemon then does without
	boot := fmt.Sprintf("boot-%.16x", sha256.Sum256(fmt.Append(kernel, container.Starttime, folder.Ino, birth.Btime.Sec, birth.Btime.Nsec)))
	_ = os.WriteFile(path, []byte(boot), 0o644) // nothing depends on it
	return boot, nil
}
