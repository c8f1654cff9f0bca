package shepherd

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/contain"
	"gridiron/execd/procwatch"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// family is the shepherd's children, those that it adopts included. It alone reaps them.
type family struct {
	census *procwatch.Watcher

	mu       sync.Mutex
	children map[int]*child
	// extinct is closed while there is no child, and so no descendant.
	extinct chan struct{}
	// reaped is what the dead have used; apart is the CPU time of those that are accounted by themselves.
	reaped syscall.Rusage
	apart  time.Duration
}

// child is a process that the shepherd started.
type child struct {
	*spawn.Child
	family *family
	apart  bool
	// done is closed once the rest is set.
	done   chan struct{}
	status syscall.WaitStatus
	usage  syscall.Rusage
}

func newFamily(watcher *procwatch.Watcher) *family {
	f := &family{census: watcher, children: map[int]*child{}, extinct: make(chan struct{})}
	close(f.extinct)
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		for range deaths {
			f.reap()
		}
	}()
	return f
}

func closed[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (f *family) fork(process spawn.Process, apart bool) (*child, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var forked *spawn.Child
	var err error
	f.census.Fork(func() { forked, err = spawn.Fork(process) })
	if err != nil {
		return nil, err
	}
	if closed(f.extinct) {
		f.extinct = make(chan struct{})
	}
	c := &child{Child: forked, family: f, apart: apart, done: make(chan struct{})}
	f.children[c.PID] = c
	return c, nil
}

func (f *family) reap() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, &usage)
		if errors.Is(err, syscall.ECHILD) && !closed(f.extinct) {
			close(f.extinct)
		}
		if pid <= 0 {
			return
		} else if status.Stopped() {
			continue // for a snapshot
		}
		f.census.Reaped(pid, status)
		c := f.children[pid]
		if c != nil && c.apart {
			f.apart += cpuOf(&usage)
		} else {
			addRusage(&f.reaped, &usage)
		}
		if c != nil {
			c.status, c.usage = status, usage
			close(c.done)
			delete(f.children, pid)
		}
	}
}

// extinction is closed once no descendant is left.
func (f *family) extinction() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.extinct
}

// exterminate returns once no descendant is left. One that is stuck in the
// kernel holds it up, and with it the slots, which it is still using.
func (f *family) exterminate(cgroup contain.Cgroup) {
	if !closed(f.extinction()) {
		contain.AwaitDumps(cgroup)
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		extinct := f.extinction()
		if closed(extinct) {
			return
		}
		cgroup.Kill()
		if cgroup == "" || pause > 10*time.Millisecond {
			contain.Signal("", syscall.SIGKILL)
		}
		select {
		case <-extinct:
		case <-time.After(pause):
		}
	}
}

// used gives what the dead have used, and starts a new count if asked to.
func (f *family) used(reset bool) (reaped syscall.Rusage, apart time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	reaped, apart = f.reaped, f.apart
	if reset {
		f.reaped, f.apart = syscall.Rusage{}, 0
	}
	return reaped, apart
}

// signal reaches the child's process group, for as long as the child's pid is its own.
func (c *child) signal(sig syscall.Signal) {
	c.family.mu.Lock()
	defer c.family.mu.Unlock()
	if !closed(c.done) && syscall.Kill(-c.PID, sig) != nil {
		_ = syscall.Kill(c.PID, sig) // it has not made its session yet
	}
}

// exit tells how a child that is done ended.
func (c *child) exit() (status, signal uint32) {
	if c.status.Signaled() {
		return 128 + uint32(c.status.Signal()), uint32(c.status.Signal())
	}
	return uint32(c.status.ExitStatus()), 0
}

func cpuOf(u *syscall.Rusage) time.Duration { return time.Duration(u.Utime.Nano() + u.Stime.Nano()) }

func addRusage(sum, u *syscall.Rusage) {
	sum.Utime = syscall.NsecToTimeval(sum.Utime.Nano() + u.Utime.Nano())
	sum.Stime = syscall.NsecToTimeval(sum.Stime.Nano() + u.Stime.Nano())
	sum.Maxrss = max(sum.Maxrss, u.Maxrss)
	sum.Minflt += u.Minflt
	sum.Majflt += u.Majflt
	sum.Inblock += u.Inblock
	sum.Oublock += u.Oublock
	sum.Nvcsw += u.Nvcsw
	sum.Nivcsw += u.Nivcsw
}

func usageOf(u *syscall.Rusage) *pb.Usage {
	return &pb.Usage{
		UserTime: durationpb.New(time.Duration(u.Utime.Nano())), SystemTime: durationpb.New(time.Duration(u.Stime.Nano())),
		MaxRssBytes: uint64(u.Maxrss) << 10, PeakMemoryBytes: uint64(u.Maxrss) << 10,
		MinorFaults: uint64(u.Minflt), MajorFaults: uint64(u.Majflt), BlocksIn: uint64(u.Inblock), BlocksOut: uint64(u.Oublock),
		VoluntarySwitches: uint64(u.Nvcsw), InvoluntarySwitches: uint64(u.Nivcsw),
	}
}
