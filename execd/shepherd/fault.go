package shepherd

// Whose fault a failed start is. The job's: it waits in the error state. The host's, for
// this owner (Unfit): the server tries other hosts. The host's (STEP_HOST): it is set aside.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"gridiron/execd/fsguard"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// errHung is a process that was killed while a file system kept it from its program.
var errHung = fmt.Errorf("a file system has not answered for %s", fsguard.Timeout)

// awaitProgram is c.Started, but a job that could still start elsewhere does not wait for a mount that hangs.
func (r *run) awaitProgram(c *child) error {
	r.mu.Lock()
	movable := r.phase == working && r.command == nil && r.session == nil && r.plan.First()
	r.mu.Unlock()
	if !movable {
		return c.Started()
	}
	for {
		if err := c.StartedBy(time.Now().Add(fsguard.Timeout)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if waitsForFileSystem(c.PID) {
			c.signal(syscall.SIGKILL)
			_ = c.Started() // which now only waits for its death
			return errHung
		}
	}
}

// waitsForFileSystem is false of a process that is suspended or opens a named pipe, either of which may take for ever.
func waitsForFileSystem(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, _ := process.Stat()
	channel, _ := process.Wchan()
	return stat.State == "D" || channel == "request_wait_answer" // which is where FUSE waits
}

// hung is STEP_HOST too, so that a file server that is away from every host costs no job.
func hung(process spawn.Process) *pb.Verdict {
	verdict := failed(pb.Step_STEP_HOST, "can't enter %s, open its files or load its program: %v", process.Directory, errHung)
	verdict.Unfit = true
	return verdict
}

// outOfMeans reports whether no process could have started.
func outOfMeans(failure *spawn.Failure) bool {
	return failure.Stage == spawn.SetUp || failure.Errno == syscall.ENFILE || failure.Errno == syscall.EMFILE
}

// lacking reports whether the host lacks something of the owner's, where the job is not just mistaken.
func (r *run) lacking(process spawn.Process, failure *spawn.Failure) bool {
	switch failure.Errno {
	case syscall.ESTALE, syscall.EIO, syscall.EROFS, syscall.ENOSPC, syscall.ENOTCONN, syscall.EHOSTDOWN, syscall.ETIMEDOUT, syscall.ENOMEM:
		return true
	case syscall.ENOENT:
		if failure.Stage == spawn.EnterDirectory {
			return r.unmounted(process.Directory)
		} else if failure.Stage <= spawn.OpenError {
			return r.unmounted(process.Streams[failure.Stage].Path)
		}
	}
	return failure.Stage == spawn.BecomeUser
}

// unmounted reports whether a missing path breaks off above the owner's home, or at what looks like a bare mount point.
func (r *run) unmounted(path string) bool {
	var last syscall.Stat_t
	missing := filepath.Clean(path)
	for missing != filepath.Dir(missing) && syscall.Stat(filepath.Dir(missing), &last) != nil {
		missing = filepath.Dir(missing)
	}
	const separator, linksOfALeaf = string(os.PathSeparator), 2
	return strings.HasPrefix(string(r.plan.Account().Home)+separator, missing+separator) ||
		last.Uid == 0 && last.Nlink == linksOfALeaf && last.Mode&0o022 == 0 && r.plan.Owner.Uid != 0
}
