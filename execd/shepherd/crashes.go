package shepherd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/contain"
	"gridiron/execd/corefile"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/plan"
	"gridiron/execd/procwatch"
	"gridiron/execd/stack"
	"gridiron/proto/pb"
)

const (
	// maxCrashes is how many of a run's crashes a host tells of, and maxCores how many cores it keeps.
	maxCrashes, maxCores = 8, 3
	// coreTimeout is how long the end of a run waits for its cores to be saved and read.
	coreTimeout = 5 * time.Minute
)

// crashLog records the crashes of a run on this host, keeps their cores and reads their backtraces.
type crashLog struct {
	plan    *plan.Plan
	watcher *procwatch.Watcher
	work    context.Context
	// examining counts the cores that are being saved or read. That is given up when alive ends.
	examining sync.WaitGroup
	alive     context.Context
	giveUp    context.CancelFunc
	// quiet is closed once the run's processes are gone, after which nothing more is killed.
	quiet chan struct{}

	mu      sync.Mutex
	crashes []*pb.Crash
	cores   int
}

func (l *crashLog) begin(cgroup contain.Cgroup) {
	l.quiet = make(chan struct{})
	l.alive, l.giveUp = context.WithCancel(context.Background())
	l.watcher.Begin(cgroup, l.add)
}

// add keeps the first few crashes. When the list is full, a fault takes the place of a death by any other signal.
func (l *crashLog) add(death procwatch.Death) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := len(l.crashes) - 1; i >= 0 && death.Fault && len(l.crashes) == maxCrashes; i-- {
		if !l.crashes[i].Fault {
			l.crashes = slices.Delete(l.crashes, i, i+1)
		}
	}
	if len(l.crashes) == maxCrashes {
		return
	}
	death.Host = l.plan.Node.Host
	l.crashes = append(l.crashes, death.Crash)
	if corefile.Dumps(syscall.Signal(death.Signal)) {
		l.examining.Go(func() { l.examine(death) })
	}
}

// examine keeps a crash's core and reads its backtrace, or notes why it cannot.
func (l *crashLog) examine(death procwatch.Death) {
	path, defect, err := l.keepCore(death)
	note := func(backtrace *pb.Stack, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		text := defect
		if err != nil {
			text = strings.TrimPrefix(defect+"; "+err.Error(), "; ")
		}
		death.Core, death.CoreNote, death.Backtrace = []byte(path), strings.ToValidUTF8(text, "\uFFFD"), backtrace
	}
	note(nil, err)
	if err != nil {
		return
	}
	// The debugger is a child of the shepherd like any other, so the end of the work kills it. It then gets a second try.
	stacks, err := stack.OfCore(l.work, l.plan.Account(), death.Executable, path)
	if err != nil && l.work.Err() != nil {
		<-l.quiet
		stacks, err = stack.OfCore(l.alive, l.plan.Account(), death.Executable, path)
	}
	note(append(stacks, nil)[0], err)
}

func (l *crashLog) keepCore(death procwatch.Death) (path, defect string, err error) {
	pattern, err := corefile.HostPattern()
	if err != nil {
		return "", "", err
	}
	p, folders := l.plan, l.plan.Paths.CoreFolders()
	search := corefile.Search{
		Pattern: pattern, PID: death.Pid, Folders: append(death.Folders, folders[0]), Scratch: p.Scratch,
		Limit: cmp.Or(death.CoreLimit, p.Ceilings.CoreLimit(p.Limits)),
	}
	err = hostfs.AsUser(p.Account().User.Uid, p.Account().Gids, func() error {
		core, err := search.Find()
		if err != nil {
			return err
		}
		defer core.Close()
		l.mu.Lock()
		l.cores++
		tooMany := l.cores > maxCores
		l.mu.Unlock()
		if tooMany {
			return errors.New("only the first three cores on each host are kept")
		}
		defect = core.Defect
		path, err = core.Keep(l.alive, fmt.Sprintf("core.%d.%s.%d", p.Job, p.Node.Host, death.Pid), folders)
		return err
	})
	return path, defect, err
}

// finish waits for the cores that are being examined. It comes once every process is dead, and before the scratch folder goes.
func (l *crashLog) finish() {
	if l.quiet == nil {
		return // the run never got as far as begin
	}
	l.watcher.End()
	close(l.quiet)
	defer l.giveUp()
	if l.list(pb.Cause_CAUSE_UNSPECIFIED) != nil {
		done := make(chan struct{})
		go func() { l.examining.Wait(); close(done) }()
		closedWithin(done, coreTimeout)
	}
}

// list copies the crashes. If a limit ended the run, it leaves out the signals with which the kernel enforces limits by itself.
func (l *crashLog) list(cause pb.Cause) (crashes []*pb.Crash) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, crash := range l.crashes {
		if signal := syscall.Signal(crash.Signal); !isLimit(cause) || signal != syscall.SIGKILL && signal != syscall.SIGXCPU {
			crashes = append(crashes, proto.CloneOf(crash))
		}
	}
	return crashes
}
