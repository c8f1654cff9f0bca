package mompriv

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridiron/proto/wire"
)

// rereadPeriod is how soon an idle node notices a change in its folder. A job's start reads the folder afresh.
const rereadPeriod = 5 * time.Second

// Monitor follows a node's folder, runs its health check, and knows what keeps the node from starting jobs.
type Monitor struct {
	log *slog.Logger
	// variables gives the health check's environment. changed is called when the fault has changed.
	variables func() []string
	changed   func()
	wake      chan struct{}

	// checking is held while the health check runs.
	checking sync.Mutex
	// checksAtEnd is as the folder was last read. It spares most jobs a second reading.
	checksAtEnd atomic.Bool

	mu          sync.Mutex
	path        string
	downOnError bool
	last        checkResult
	fault       string
	warned      []string
}

// NewMonitor has no folder until Configure gives it one.
func NewMonitor(log *slog.Logger, variables func() []string, changed func()) *Monitor {
	return &Monitor{log: log, variables: variables, changed: changed, wake: make(chan struct{}, 1)}
}

// Configure sets the folder, which is "" for none, and the server's down_on_error.
func (m *Monitor) Configure(path string, downOnError bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.path, m.downOnError = path, downOnError
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Fault says why the node must start no jobs, or is "".
func (m *Monitor) Fault() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

// Run follows the folder until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for pause := rereadPeriod; ; {
		select {
		case <-time.After(pause):
		case <-m.wake:
		case <-ctx.Done():
			return
		}
		folder, err := m.read()
		pause = rereadPeriod
		if err == nil && folder.CheckScript != "" {
			pause = min(pause, folder.statusUpdateTime)
			err = m.check(ctx, &folder, folder.isDue)
		}
		m.setFault(err)
	}
}

// BeforeJob gives the folder for a job that is about to start, or else the reason why it must not.
// The job waits for a check that is asked for at each start, and for the first check of all.
func (m *Monitor) BeforeJob(ctx context.Context) (Folder, error) {
	folder, err := m.read()
	if err == nil && folder.CheckScript != "" {
		err = m.check(ctx, &folder, unlessBegunSince(time.Now(), folder.checkAtStart))
	}
	m.setFault(err)
	return folder, err
}

// AfterJob runs a check that is asked for at each job's end.
func (m *Monitor) AfterJob(ctx context.Context) {
	if !m.checksAtEnd.Load() {
		return
	}
	if folder, err := m.read(); err == nil && folder.CheckScript != "" && folder.checkAtEnd {
		m.setFault(m.check(ctx, &folder, unlessBegunSince(time.Now(), true)))
	}
}

// unlessBegunSince lets the jobs that wait together share one check.
func unlessBegunSince(asked time.Time, wanted bool) func(checkResult) bool {
	return func(last checkResult) bool { return wanted && last.began.Before(asked) }
}

// isDue repeats a failed check even if only jobs set it off, since the node gets no more of those.
func (c *Config) isDue(last checkResult) bool {
	interval := c.checkInterval
	if interval == 0 && last.message != "" {
		interval = 1
	}
	return interval > 0 && time.Since(last.began) >= time.Duration(interval)*c.statusUpdateTime
}

func (m *Monitor) read() (Folder, error) {
	m.mu.Lock()
	path, downOnError := m.path, m.downOnError
	m.mu.Unlock()
	folder, err := Read(path)
	if err == nil {
		err = folder.vet()
	}
	folder.downOnError = folder.downOnError || downOnError
	m.checksAtEnd.Store(folder.checkAtEnd)
	m.warn(folder.Ignored)
	return folder, err
}

// warn logs only what is new.
func (m *Monitor) warn(ignored []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, what := range ignored {
		if !slices.Contains(m.warned, what) {
			m.log.Warn("something in mom_priv is left out", "what", what)
		}
	}
	m.warned = ignored
}

// check runs the health check if it is due or new, and gives the error that closes the node.
func (m *Monitor) check(ctx context.Context, folder *Folder, due func(last checkResult) bool) error {
	if folder.checkInterval == 0 && !folder.checkAtStart && !folder.checkAtEnd {
		return nil
	}
	isDue := func() bool { last := m.lastResult(); return last.script != folder.CheckScript || due(last) }
	if isDue() {
		m.checking.Lock()
		if isDue() {
			result := runCheck(ctx, folder.CheckScript, m.variables())
			if ctx.Err() == nil { // a daemon that stops has learnt nothing of the node
				m.takeResult(result)
			}
		}
		m.checking.Unlock()
	}
	if message := m.lastResult().message; message != "" && folder.downOnError {
		return errors.New(message)
	}
	return nil
}

func (m *Monitor) lastResult() checkResult {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

func (m *Monitor) takeResult(result checkResult) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if result.message != "" && result.message != m.last.message {
		m.log.Warn("the health check has failed", "message", result.message)
	}
	if result.unrun != "" && result.unrun != m.last.unrun {
		m.log.Warn("the health check cannot be run", "reason", result.unrun)
	}
	m.last = result
}

func (m *Monitor) setFault(cause error) {
	fault := ""
	if cause != nil {
		fault = wire.Text(cause.Error())
	}
	m.mu.Lock()
	was := m.fault
	m.fault = fault
	m.mu.Unlock()
	switch fault {
	case was:
		return
	case "":
		m.log.Info("this host can start jobs again", "was", was)
	default:
		m.log.Error("this host cannot start jobs", "reason", fault)
	}
	m.changed()
}
