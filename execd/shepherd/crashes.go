package shepherd

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/corefile"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/procwatch"
	"gridiron/execd/stack"
	"gridiron/proto/pb"
)

const (
	// maxCrashes is how many of a run's crashes a host tells of, and maxCores how many cores it keeps.
	maxCrashes = 8
	maxCores   = 3
	// inquestPatience is how long the end of a run waits for its cores to be saved and read.
	inquestPatience = 5 * time.Minute
)

var errTooManyCores = errors.New("only the first three cores on each host are kept")

// crashes are those of the run on this host.
type crashes struct {
	// inquests are under way, each into one core. They give up when patience ends.
	inquests sync.WaitGroup
	patience context.Context
	giveUp   context.CancelFunc
	// swept is closed once the run's processes are gone, and so nothing more will be killed.
	swept chan struct{}

	mu    sync.Mutex
	list  []*pb.Crash
	cores int
}

// watch begins the census. It needs the lock.
func (r *run) watch() {
	c := &r.crashes
	c.swept = make(chan struct{})
	c.patience, c.giveUp = context.WithCancel(context.Background())
	r.family.census.Begin(r.pen.Cgroup, r.noteCrash)
	if soft := r.limit(pb.Limit_KIND_RUN_TIME, false); soft != nil && !r.plan.First() {
		// The first host sends it, and a launcher passes it on.
		r.after(seconds(soft), func() { r.family.census.Expect(syscall.SIGUSR1) })
	}
}

// noteCrash keeps the first few. A fault takes the place of a mere signal.
func (r *run) noteCrash(death procwatch.Death) {
	c := &r.crashes
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := len(c.list) - 1; i >= 0 && death.Fault && len(c.list) == maxCrashes; i-- {
		if !c.list[i].Fault {
			c.list = slices.Delete(c.list, i, i+1)
		}
	}
	if len(c.list) == maxCrashes {
		return
	}
	death.Host = r.assignment.Node.Host
	if c.list = append(c.list, death.Crash); corefile.Dumps(syscall.Signal(death.Signal)) {
		c.inquests.Go(func() { r.inquire(death) })
	}
}

// inquire keeps the core and reads its backtrace, or notes why not.
func (r *run) inquire(death procwatch.Death) {
	c := &r.crashes
	note := func(path, flaw string, backtrace *pb.Stack, err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			flaw = strings.TrimPrefix(flaw+"; "+err.Error(), "; ")
		}
		death.Core, death.CoreNote, death.Backtrace = []byte(path), strings.ToValidUTF8(flaw, "\uFFFD"), backtrace
	}
	path, flaw, err := r.keepCore(death)
	if note(path, flaw, nil, err); err != nil {
		return
	}
	// The debugger is our child like any other, so the end of the work would kill it. It then gets a second turn.
	stacks, err := stack.OfCore(r.work, r.plan.Account(), death.Executable, path)
	if err != nil && r.work.Err() != nil {
		<-c.swept
		stacks, err = stack.OfCore(c.patience, r.plan.Account(), death.Executable, path)
	}
	note(path, flaw, append(stacks, nil)[0], err)
}

func (r *run) keepCore(death procwatch.Death) (path, flaw string, err error) {
	pattern, err := corefile.HostPattern()
	if err != nil {
		return "", "", err
	}
	name, havens := r.plan.CoreHavens(death.Pid)
	search := corefile.Search{Pattern: pattern, PID: death.Pid, Folders: append(death.Folders, havens[0]), Scratch: r.scratch, Limit: death.CoreLimit}
	if search.Limit == nil {
		search.Limit = r.plan.CoreLimit()
	}
	owner := r.plan.Account()
	err = hostfs.AsUser(owner.User.Uid, owner.Gids, func() error {
		core, err := search.Find()
		if err != nil {
			return err
		}
		defer core.Close()
		if !r.crashes.admitCore() {
			return errTooManyCores
		}
		flaw = core.Defect
		path, err = core.Keep(r.crashes.patience, name, havens)
		return err
	})
	return path, flaw, err
}

func (c *crashes) admitCore() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cores++
	return c.cores <= maxCores
}

// closeInquests comes once every process is dead, and before the scratch folder goes.
func (r *run) closeInquests() {
	c := &r.crashes
	if c.swept == nil {
		return
	}
	r.family.census.End()
	close(c.swept)
	defer c.giveUp()
	c.mu.Lock()
	crashed := len(c.list) > 0
	if c.mu.Unlock(); !crashed {
		return
	}
	done := make(chan struct{})
	go func() { c.inquests.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(inquestPatience):
	}
}

// vitals tells how the run is doing here. It needs the lock.
func (r *run) vitals() *pb.RunHealth {
	vitals := new(pb.RunHealth)
	if r.phase != over {
		vitals = r.family.census.Health()
	}
	vitals.Launches = r.launches.started.Load()
	r.crashes.mu.Lock()
	defer r.crashes.mu.Unlock()
	for _, crash := range r.crashes.list {
		// The kernel enforces some limits itself, before we know of it.
		if signal := syscall.Signal(crash.Signal); !isLimit(r.verdict.GetCause()) || signal != syscall.SIGKILL && signal != syscall.SIGXCPU {
			vitals.Crashes = append(vitals.Crashes, proto.CloneOf(crash))
		}
	}
	return vitals
}

// notableVitals is nil for a serial run that is well, which spares the server. It needs the lock.
func (r *run) notableVitals() *pb.RunHealth {
	if vitals := r.vitals(); len(r.plan.Allocation.Shares) > 1 || vitals.Ranks > 0 || vitals.Idle != nil || vitals.Crashes != nil {
		return vitals
	}
	return nil
}
