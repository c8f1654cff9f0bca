package shepherd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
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
	"gridiron/policy/failure"
	"gridiron/proto/pb"
)

const (
	// maxCores is how many cores of a run a host keeps.
	maxCores = 3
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
	// launcher is the first that has failed.
	launcher *procwatch.Death
}

func (l *crashLog) begin(cgroup contain.Cgroup) {
	l.quiet = make(chan struct{})
	l.alive, l.giveUp = context.WithCancel(context.Background())
	l.watcher.Begin(cgroup, ownerFiles{l.plan}, l.add)
}

// add keeps the few crashes that say most.
func (l *crashLog) add(death procwatch.Death) {
	l.mu.Lock()
	defer l.mu.Unlock()
	death.Host = cmp.Or(death.Host, l.plan.Node.Host)
	l.crashes = failure.Merge(l.crashes, []*pb.Crash{death.Crash})
	if len(death.Messages) > 0 && l.launcher == nil {
		l.launcher = &death
	}
	if slices.Contains(l.crashes, death.Crash) && corefile.Dumps(syscall.Signal(death.Signal)) {
		l.examining.Go(func() { l.examine(death) })
	}
}

// readMessages adds the rank that a failed launcher could not start. It comes once all output has been written.
func (l *crashLog) readMessages() {
	crash := l.launcher.FailedStart(ownerFiles{l.plan})
	l.mu.Lock()
	defer l.mu.Unlock()
	if crash != nil {
		l.crashes = failure.Merge(l.crashes, []*pb.Crash{crash})
	}
}

// ownerFiles opens files with the rights of a run's owner.
type ownerFiles struct{ plan *plan.Plan }

func (o ownerFiles) Open(path string) (file *os.File, err error) {
	account := o.plan.Account()
	err = hostfs.AsUser(account.User.Uid, account.Gids, func() error {
		// Opening a device or a pipe may do something, or block.
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return cmp.Or(err, os.ErrInvalid)
		}
		file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
		return err
	})
	return file, err
}

func (o ownerFiles) Outputs() (paths []string) {
	for _, output := range o.plan.Outputs.Written() {
		paths = append(paths, string(output.Path))
	}
	return paths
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
	if l.launcher != nil {
		l.examining.Go(l.readMessages)
	}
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
