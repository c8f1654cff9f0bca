package shepherd

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

const (
	// latePatience is how long a folder or file may take to appear, as one made on another host can over NFS.
	latePatience = 8 * time.Second
	latePause    = 250 * time.Millisecond
	// statusNotFound is what a shell gives for a command that it cannot run.
	statusNotFound = 127
)

var errStopped = errors.New("the job is ending")

func failed(step pb.Step, format string, args ...any) *pb.Verdict {
	return &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: step, Detail: strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")}
}

// start returns once the process runs its program. Apart keeps its usage out of the run's own.
func (r *run) start(process spawn.Process, apart bool) (*child, error) {
	c, err := r.fork(process, apart)
	if err != nil {
		return nil, err
	}
	if err := r.awaitProgram(c); err != nil {
		<-c.done
		return nil, err
	}
	return c, nil
}

func (r *run) fork(process spawn.Process, apart bool) (*child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.phase == killed || r.phase == over || r.phase == working && r.dismissed {
		return nil, errStopped
	}
	process.Cgroup, process.OwnMemory = r.pen.folder, r.bound.limit != nil
	r.output.redirect(&process)
	c, err := r.family.fork(process, apart)
	if r.phase == closing {
		r.closer = c
	}
	if err == nil && r.frozen {
		c.signal(syscall.SIGSTOP)
	}
	return c, err
}

// startPatiently starts a process that writes to the job's files, or gives the verdict on why it could not.
func (r *run) startPatiently(describe func() spawn.Process) (*child, *pb.Verdict) {
	for deadline := time.Now().Add(latePatience); ; {
		process := describe()
		c, err := r.start(process, false)
		if err == nil {
			return c, nil
		}
		failure, _ := errors.AsType[*spawn.Failure](err)
		switch {
		case failure == nil:
		case failure.Errno == syscall.EISDIR && failure.Stage <= spawn.OpenError && r.noteFolder(process.Streams[failure.Stage].Path):
			continue
		case mayPass(failure) && time.Now().Before(deadline):
			select {
			case <-time.After(latePause):
				continue
			case <-r.work.Done():
			}
		}
		return nil, r.explain(process, err)
	}
}

// noteFolder takes the lock because launches read the plan too.
func (r *run) noteFolder(path string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.plan.NoteFolder(path)
}

func mayPass(failure *spawn.Failure) bool {
	switch failure.Errno {
	case syscall.ENOENT:
		return failure.Stage != spawn.Execute
	case syscall.ESTALE, syscall.EAGAIN, syscall.ENOMEM, syscall.ENFILE:
		return true
	}
	return false
}

// explain words the reason that a process did not start, and says whose fault that is.
func (r *run) explain(process spawn.Process, err error) *pb.Verdict {
	failure, ok := errors.AsType[*spawn.Failure](err)
	switch {
	case errors.Is(err, errStopped):
		return &pb.Verdict{Detail: err.Error()}
	case errors.Is(err, errHung):
		return hung(process)
	case !ok || outOfMeans(failure):
		return failed(pb.Step_STEP_HOST, "can't start a process: %v", err)
	}
	verdict := r.describe(process, failure)
	verdict.Unfit = r.lacking(process, failure)
	return verdict
}

func (r *run) describe(process spawn.Process, failure *spawn.Failure) *pb.Verdict {
	reason := failure.Error()
	reason = strings.ToUpper(reason[:1]) + reason[1:] // as strerror has it
	switch failure.Stage {
	case spawn.BecomeUser:
		return failed(pb.Step_STEP_USER, "can't become user %s: %s", r.plan.Owner.Name, reason)
	case spawn.SetLimits:
		return failed(pb.Step_STEP_LIMITS, "can't set the limits and the priority: %s", reason)
	case spawn.SetAffinity:
		return failed(pb.Step_STEP_LIMITS, "can't bind it to the processors %v: %s", process.Processors, reason)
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
	if strings.HasPrefix(program, string(r.plan.Spool)+string(os.PathSeparator)) {
		shebang, _, _ := bytes.Cut(r.assignment.Script[:min(len(r.assignment.Script), 256)], []byte("\n"))
		return failed(pb.Step_STEP_EXEC, "can't run the script, whose first line is %q: %s", shebang, reason)
	}
	return failed(pb.Step_STEP_EXEC, `can't run "%s": %s`, program, reason)
}
