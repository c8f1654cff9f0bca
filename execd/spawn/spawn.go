// Package spawn starts a job's process as os/exec cannot: with resource limits,
// and with its folder and files opened as the job's owner.
package spawn

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const defaultUmask = 0o022

// Process describes what to start. It gets a session of its own and default signal handling.
type Process struct {
	// Programs are tried in turn, as a shell tries the folders of its PATH.
	Programs  []string
	Arguments []string
	Variables []string
	Directory string
	Streams   [3]Stream
	// Terminal makes the standard input its controlling terminal.
	Terminal bool
	// Owner enters the folder and opens the files. RunAs, if it is not nil, then runs the program,
	// and whatever is not a regular file is replaced by /dev/null: a pipe or a device could stall it or make it fail.
	Owner, RunAs *User
	Limits       []Limit
	Nice         int
	// Umask, if it is not nil, replaces 022 for the Owner. It never applies to RunAs.
	Umask *uint32
	// Processors are the only ones that the process may run on. With none, it has the caller's.
	Processors []uint32
	Memory     MemoryPolicy
	// Cgroup is the one that the process starts in, or nil for the caller's.
	Cgroup *Cgroup
	// OwnMemory keeps the child from sharing the caller's memory before its program runs. A cgroup with
	// a memory limit needs that, since the kernel kills every process that shares memory with its victim.
	OwnMemory bool
}

// Cgroup is an open cgroup, of either version.
type Cgroup struct {
	// Folder is for version 2, where a process is born in its cgroup.
	Folder *os.File
	// Tasks are for version 1, where it joins by writing to the file of that name in each hierarchy.
	Tasks []*os.File
	// NotForRoot is one of the Tasks that a program of root's does not join, or nil.
	NotForRoot *os.File
}

// Close closes the files.
func (c *Cgroup) Close() (err error) {
	if c.Folder != nil {
		err = c.Folder.Close()
	}
	for _, tasks := range c.Tasks {
		err = errors.Join(err, tasks.Close())
	}
	return err
}

// Stream is a file to open or, without a Path, a descriptor to duplicate. The streams are set up in order, so FD 1 means the new output.
type Stream struct {
	Path string
	FD   int
}

// User is an identity. Only root can take on another than its own.
type User struct {
	UID uint32
	// GIDs holds every group, the primary one first.
	GIDs []uint32
}

// Limit is one resource limit. It can be no higher than the caller's hard one.
type Limit struct {
	Resource int
	unix.Rlimit
}

// Stage is what a process was doing when it failed to start.
type Stage uint32

// The first three are the opening of the streams.
const (
	OpenInput Stage = iota
	OpenOutput
	OpenError
	SetUp
	BecomeUser
	EnterDirectory
	SetLimits
	SetAffinity
	SetMemoryPolicy
	Execute
)

// Failure says why a process did not reach its program.
type Failure struct {
	Stage Stage
	Errno syscall.Errno
}

func (f *Failure) Error() string { return f.Errno.Error() }

// Child is a process that has been forked. The caller must call Started, and reap it whatever that says.
type Child struct {
	PID    int
	report *os.File
	// args is kept from the garbage collector while the child may be reading it.
	args *childArgs
}

// Fork starts a process. It returns at once, however long the child takes to open its files.
func Fork(p Process) (*Child, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	report := os.NewFile(uintptr(pipe[0]), "report")
	defer unix.Close(pipe[1])
	r, err := prepare(p, pipe[1])
	if err != nil {
		return nil, errors.Join(&Failure{Execute, syscall.EINVAL}, report.Close())
	}
	pid, errno := forkAndExec(r)
	runtime.KeepAlive(p.Cgroup)
	if errno != 0 {
		return nil, errors.Join(&Failure{SetUp, errno}, report.Close())
	}
	return &Child{int(pid), report, r}, nil
}

// Started waits until the child runs its program or has died, and gives a *Failure if it said why it could not.
func (c *Child) Started() error { return c.StartedBy(time.Time{}) }

// StartedBy is Started, but may give os.ErrDeadlineExceeded. The caller must then ask again.
func (c *Child) StartedBy(deadline time.Time) error {
	defer runtime.KeepAlive(c.args)
	var words [8]byte
	_ = c.report.SetReadDeadline(deadline) // a pipe supports deadlines
	_, err := io.ReadFull(c.report, words[:])
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	defer c.report.Close()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return &Failure{Stage(binary.NativeEndian.Uint32(words[:])), syscall.Errno(binary.NativeEndian.Uint32(words[4:]))}
}

// prepare lays out all that the child needs, since the child may not allocate.
func prepare(p Process, report int) (*childArgs, error) {
	r := &childArgs{report: uintptr(report), limits: p.Limits, nice: p.Nice, umask: defaultUmask, terminal: p.Terminal, streams: p.Streams, signals: catchable}
	if os.Getuid() == 0 {
		r.owner, r.runAs = p.Owner, p.RunAs
	}
	if len(p.Processors) > 0 {
		r.affinity = unix.NewCPUSet(int(slices.Max(p.Processors)) + 1)
		for _, processor := range p.Processors {
			r.affinity.Set(int(processor))
		}
	}
	r.memory, r.nodes = p.Memory, nodesFor(p)
	if p.Umask != nil {
		r.umask = *p.Umask
	}
	if p.Cgroup != nil {
		if folder := p.Cgroup.Folder; folder != nil {
			r.clone = cloneArgs{flags: unix.CLONE_INTO_CGROUP | unix.CLONE_CLEAR_SIGHAND, exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(folder.Fd())}
			r.signals = ignoredSignals() // the kernel resets only those that have a handler
		}
		user := cmp.Or(p.RunAs, p.Owner)
		for _, tasks := range p.Cgroup.Tasks {
			if tasks != p.Cgroup.NotForRoot || user != nil && user.UID != 0 {
				r.cgroupTasks = append(r.cgroupTasks, tasks.Fd())
			}
		}
		r.ownMemory, r.self = p.OwnMemory, '0'
	}
	var errs [4]error
	r.programs, errs[0] = syscall.SlicePtrFromStrings(p.Programs)
	r.arguments, errs[1] = syscall.SlicePtrFromStrings(p.Arguments)
	r.variables, errs[2] = syscall.SlicePtrFromStrings(p.Variables)
	r.paths, errs[3] = syscall.SlicePtrFromStrings([]string{p.Streams[0].Path, p.Streams[1].Path, p.Streams[2].Path, p.Directory, os.DevNull})
	return r, errors.Join(errs[:]...)
}

// HasClone3 reports whether a process can be born in a Cgroup's Folder. Old kernels lack that call, and container sandboxes hide it.
func HasClone3() bool {
	_, _, errno := unix.RawSyscall(unix.SYS_CLONE3, 0, 0, 0)
	return errno == unix.EINVAL
}

// Output runs a helper program, and gives the first megabytes of each of its streams. When ctx ends, it kills
// the program but does not wait for it: a program that is stuck in a driver or on a file server cannot even be killed.
func Output(ctx context.Context, command *exec.Cmd) (output, stderr string, err error) {
	var streams [2]limitedBuffer
	command.Stdout, command.Stderr = &streams[0], &streams[1]
	if err := command.Start(); err != nil {
		return "", "", err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	select {
	case err := <-ended:
		return string(streams[0]), string(streams[1]), err
	case <-ctx.Done():
		_ = command.Process.Kill() // it may just have ended
		return "", "", ctx.Err()
	}
}

// limitedBuffer fails when it is full, which closes the program's pipe.
type limitedBuffer []byte

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if len(*b)+len(data) > 8<<20 {
		return 0, io.ErrShortWrite
	}
	*b = append(*b, data...)
	return len(data), nil
}
