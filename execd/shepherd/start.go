package shepherd

// A failed start is the fault of one of three. If the job's, the job waits in the error state. If this host's
// for this owner alone (Unfit), the server tries other hosts. If the host's (STEP_HOST), the host is set aside.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"gridiron/execd/fsguard"
	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

const (
	// retryTimeout is how long a folder or file may take to appear, as one made on another host can over NFS.
	retryTimeout, retryPause = 8 * time.Second, 250 * time.Millisecond
	// statusNotFound is what a shell gives for a command that it cannot run.
	statusNotFound = 127
)

// errHung says that a process was killed because a file system kept it from reaching its program.
var errHung = fmt.Errorf("a file system has not answered for %s", fsguard.Timeout)

func failed(step pb.Step, format string, args ...any) *pb.Verdict {
	return &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: step, Detail: strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")}
}

// starter starts a run's processes.
type starter struct{ control *control }

// start returns once the process runs its program.
func (s starter) start(process spawn.Process, as role) (*child, error) {
	c, err := s.control.fork(process, as)
	if err != nil {
		return nil, err
	}
	if err := s.awaitProgram(c); err != nil {
		<-c.done
		return nil, err
	}
	c.noteFirstSize()
	return c, nil
}

// startWithRetries starts a process that writes to the job's files, or gives the verdict on why it could not.
// It asks for the process anew at each try, since an output path may turn out to be a folder.
func (s starter) startWithRetries(describe func() spawn.Process) (*child, *pb.Verdict) {
	p := s.control.plan
	for deadline := time.Now().Add(retryTimeout); ; {
		process := describe()
		c, err := s.start(process, ownProcess)
		if err == nil {
			return c, nil
		}
		switch failure, _ := errors.AsType[*spawn.Failure](err); {
		case failure == nil:
		case failure.Errno == syscall.EISDIR && failure.Stage <= spawn.OpenError && p.Outputs.NoteFolder(process.Streams[failure.Stage].Path):
			continue
		case transient(failure) && time.Now().Before(deadline) && !closedWithin(s.control.work.Done(), retryPause):
			continue
		}
		return nil, verdictOnStart(p.Part, process, err)
	}
}

// awaitProgram is forked.Started, but a job that could still start elsewhere does not wait for a mount that hangs.
func (s starter) awaitProgram(forked *child) error {
	c := s.control
	c.mu.Lock()
	movable := c.phase == working && c.command == nil && c.plan.Spec.Session == nil && c.plan.First()
	c.mu.Unlock()
	if !movable {
		return forked.Started()
	}
	for {
		if err := forked.StartedBy(time.Now().Add(fsguard.Timeout)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if waitsForFileSystem(forked.PID) {
			forked.signal(syscall.SIGKILL)
			_ = forked.Started() // this now only waits for its death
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

func transient(failure *spawn.Failure) bool {
	switch failure.Errno {
	case syscall.ENOENT:
		return failure.Stage != spawn.Execute
	case syscall.ESTALE, syscall.EAGAIN, syscall.ENOMEM, syscall.ENFILE:
		return true
	}
	return false
}

// verdictOnStart says why a process did not start, and whose fault that is.
func verdictOnStart(part *plan.Part, process spawn.Process, err error) *pb.Verdict {
	failure, ok := errors.AsType[*spawn.Failure](err)
	switch {
	case errors.Is(err, errStopped):
		return &pb.Verdict{Detail: err.Error()}
	case errors.Is(err, errHung):
		// STEP_HOST as well as Unfit, so that a file server that is down for every host costs no job.
		return unfit(failed(pb.Step_STEP_HOST, "can't enter %s, open its files or load its program: %v", process.Directory, err))
	case !ok || failure.Stage == spawn.SetUp || failure.Errno == syscall.ENFILE || failure.Errno == syscall.EMFILE:
		return failed(pb.Step_STEP_HOST, "can't start a process: %v", err) // no other process could have started either
	}
	verdict := describeFailure(part, process, failure)
	verdict.Unfit = hostLacks(part, process, failure)
	return verdict
}

func unfit(verdict *pb.Verdict) *pb.Verdict {
	verdict.Unfit = true
	return verdict
}

func describeFailure(part *plan.Part, process spawn.Process, failure *spawn.Failure) *pb.Verdict {
	reason := failure.Error()
	reason = strings.ToUpper(reason[:1]) + reason[1:] // as strerror has it
	switch failure.Stage {
	case spawn.BecomeUser:
		return failed(pb.Step_STEP_USER, "can't become user %s: %s", part.Owner.Name, reason)
	case spawn.SetLimits:
		return failed(pb.Step_STEP_LIMITS, "can't set the limits and the priority: %s", reason)
	case spawn.SetAffinity:
		return failed(pb.Step_STEP_LIMITS, "can't bind it to the processors %v: %s", process.Processors, reason)
	case spawn.SetMemoryPolicy:
		return failed(pb.Step_STEP_LIMITS, "can't bind its memory: %s", reason)
	case spawn.EnterDirectory:
		return failed(pb.Step_STEP_DIRECTORY, "can't chdir to %s: %s", process.Directory, reason)
	case spawn.OpenInput:
		return failed(pb.Step_STEP_FILES, `can't open input file "%s": %s`, process.Streams[0].Path, reason)
	case spawn.OpenOutput, spawn.OpenError:
		return failed(pb.Step_STEP_FILES, `can't open output file "%s": %s`, process.Streams[failure.Stage].Path, reason)
	}
	program := process.Arguments[0]
	if len(process.Programs) == 1 {
		program = process.Programs[0]
	}
	if strings.HasPrefix(program, string(part.Spool)+string(os.PathSeparator)) {
		shebang, _, _ := bytes.Cut(part.ScriptText[:min(len(part.ScriptText), 256)], []byte("\n"))
		return failed(pb.Step_STEP_EXEC, "can't run the script, whose first line is %q: %s", shebang, reason)
	}
	return failed(pb.Step_STEP_EXEC, `can't run "%s": %s`, program, reason)
}

// hostLacks reports whether the failure comes of something that this host lacks, and not of a mistake in the job.
func hostLacks(part *plan.Part, process spawn.Process, failure *spawn.Failure) bool {
	switch failure.Errno {
	case syscall.ESTALE, syscall.EIO, syscall.EROFS, syscall.ENOSPC, syscall.ENOTCONN, syscall.EHOSTDOWN, syscall.ETIMEDOUT, syscall.ENOMEM:
		return true
	case syscall.ENOENT:
		if failure.Stage == spawn.EnterDirectory {
			return unmounted(part, process.Directory)
		} else if failure.Stage <= spawn.OpenError {
			return unmounted(part, process.Streams[failure.Stage].Path)
		}
	}
	return failure.Stage == spawn.BecomeUser
}

// unmounted reports whether a missing path breaks off above the owner's home, or at what looks like a bare mount point.
func unmounted(part *plan.Part, path string) bool {
	var last syscall.Stat_t
	missing := filepath.Clean(path)
	for missing != filepath.Dir(missing) && syscall.Stat(filepath.Dir(missing), &last) != nil {
		missing = filepath.Dir(missing)
	}
	const separator, linksOfALeaf = string(os.PathSeparator), 2
	return strings.HasPrefix(string(part.Account().Home)+separator, missing+separator) ||
		last.Uid == 0 && last.Nlink == linksOfALeaf && last.Mode&0o022 == 0 && part.Owner.Uid != 0
}
