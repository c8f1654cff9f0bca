package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/mail"
	"gridiron/server/metrics"
	"gridiron/server/storage"
	"gridiron/server/store"
)

var errStopping = status.Error(codes.Unavailable, "the server is stopping")

// loop is the goroutine that owns the engine. It runs the requests in the term's queue, schedules, and has the commits written.
type loop struct {
	engine     *engine.Engine
	leadership *leadership
	servers    *membership
	disk       *storage.Storage
	keyring    *authority.Keyring
	hosts      hostCaller
	powerCalls *semaphore.Weighted
	log        *slog.Logger

	// These are kept up with the core's settings, or told of what has been committed.
	verifier *verifierQueue
	dialect  *dialectFile
	watchers jobWatchers
	mail     *mail.Sender
	events   *metrics.Events
}

// run leads alone until another server joins, and from then on whenever Raft elects this server.
func (l *loop) run(ctx context.Context) (err error) {
	for delay := time.Duration(0); l.servers.quorum.Load() == nil; {
		term, cancel := l.servers.untilJoined(ctx, delay)
		err := l.lead(ctx, term)
		joined := term.Err() != nil
		cancel()
		if err != nil || ctx.Err() != nil {
			return err
		} else if !joined {
			continue
		}
		if err := l.servers.bootstrap(ctx); err != nil {
			return err
		}
		delay = time.Minute // every try costs all hosts their links, so a try that fails, as on a full disk, is not soon repeated
	}
	q := l.servers.quorum.Load()
	defer func() { err = errors.Join(err, q.Close()) }()
	l.engine.Replicated = true
	for term := q.Lead(); term != nil; term = q.Lead() {
		if err := l.lead(ctx, term); err != nil {
			return err
		}
	}
	return nil
}

// lead serves one term, which ends no later than ctx.
func (l *loop) lead(ctx, term context.Context) error {
	if err := l.load(); err != nil {
		return err
	}
	l.log.Info("leading", "jobs", l.engine.Core().State.Jobs.Len())
	t := l.leadership.begin()
	go l.notifyNodes(term, t, l.engine.Core().State.Contacts())

	cause, err := l.serve(term, t)
	if ctx.Err() != nil {
		cause = errStopping
	} else if err == nil {
		l.log.Warn("no longer leading", "cause", cause)
	}
	l.leadership.end()
	l.engine.StepDown(cause)
	l.watchers.wakeAll()
	close(t.over)
	return err
}

// notifyNodes tells the hosts that this server leads. They would find out by themselves, but only once their old connections and
// ARP entries had timed out. It goes on calling the hosts that stay away, since a host that was down may not know this address.
func (l *loop) notifyNodes(term context.Context, t *term, contacts []*pb.Contact) {
	for reminder := false; ; reminder = true {
		l.hosts.notify(term, contacts, &pb.NotifyRequest{Address: l.servers.Address, Reminder: reminder})
		select {
		case <-time.After(wire.LinkTimeout):
		case <-t.over:
			return
		}
		if l.leadership.peek(term, func(e *engine.Engine) { contacts = e.DisconnectedHosts() }) != nil {
			return
		}
	}
}

// load replaces all that is in memory with what is on disk.
func (l *loop) load() error {
	loaded, lastCommit, err := l.disk.Load()
	if err == nil {
		l.engine.Load(loaded, lastCommit, time.Now())
		l.describeServers()
	}
	return err
}

// describeServers tells the core what the servers keep outside the State.
func (l *loop) describeServers() {
	l.engine.Core().Servers.SetAuthority(l.keyring.Present().Fingerprint())
	if q := l.servers.quorum.Load(); q != nil {
		l.engine.Core().Servers.Set(q.Servers())
	}
}

// serve goes on until the term ends, and returns the cause. An error is fatal to the server.
func (l *loop) serve(term context.Context, t *term) (cause, err error) {
	ticker, gap := time.NewTicker(time.Second), time.NewTimer(0)
	defer ticker.Stop()
	works, outcomes := make(chan *engine.Work, 1), make(chan error, 1)
	defer close(works)
	go func() {
		for work := range works {
			outcomes <- l.commit(term, work)
		}
	}()
	var lastWork time.Time
	for e, busy, ended := l.engine, false, 0; ; {
		l.verifier.setEnabled(admission.HasVerifier(e.Core().State))
		l.dialect.publish(e.Core().State.Config().Server.Dialect)
		began := time.Now()
		if passed := e.Schedule(); passed {
			l.events.Scheduling.Observe(time.Since(began).Seconds())
			l.endTurn(term, metrics.SchedulingTurn, began)
		}
		began = time.Now()
		if rest := l.commitGap(ended) - time.Since(lastWork); !busy && rest > 0 && e.MayWait() {
			gap.Reset(rest)
		} else if work := e.Next(); work != nil {
			gap.Stop()
			works <- work
			busy, lastWork, ended = true, time.Now(), len(work.Commit.GetAccounting())
			l.endTurn(term, metrics.CommitTurn, began)
		}
		select {
		case request := <-t.queue:
			e.Core().SetTime(time.Now())
			l.handle(request)
			for range len(t.queue) {
				l.handle(<-t.queue)
			}
		case <-ticker.C:
			l.tick(term)
		case <-gap.C:
		case failure := <-outcomes:
			busy = false
			if errors.Is(failure, engine.ErrNotLeader) {
				return failure, nil
			} else if err := l.complete(term, failure); err != nil {
				return errStopping, err
			}
		case <-term.Done():
			if busy {
				e.Complete(<-outcomes) // the commit's clients get their answers
			}
			return engine.ErrNotLeader, nil
		}
	}
}

func (l *loop) handle(request queuedRequest) {
	defer l.endTurn(request.from, metrics.RequestTurn, time.Now())
	request.run(l.engine)
}

// commitGap is the least time between the starts of two commits that no command waits for, given how many runs ended in the
// first. On a quick disk, each of a stream of ending runs would otherwise get a commit of its own, at a cost in CPU time.
func (l *loop) commitGap(ended int) time.Duration {
	if l.engine.Core().Pressing() || len(l.watchers) > 0 {
		return min(time.Duration(ended)*3*time.Millisecond, 8*time.Millisecond)
	}
	return 20 * time.Millisecond // no job waits for the commit either
}

func (l *loop) tick(term context.Context) {
	defer l.endTurn(term, metrics.TickTurn, time.Now())
	l.engine.Core().SetTime(time.Now())
	l.describeServers()
	stalled := l.engine.Stall() != nil
	l.engine.Tick()
	if stall := l.engine.Stall(); stall != nil && !stalled {
		// The log may be on the disk that hangs, so the loop does not wait for it.
		go l.log.Error("a commit is taking too long; commands wait", "cause", status.Convert(stall).Message())
	}
}

// commit runs in a goroutine of its own, while the loop builds up the next batch.
func (l *loop) commit(term context.Context, work *engine.Work) error {
	if began := time.Now(); work.Commit != nil {
		defer func() { l.events.Commit.Observe(time.Since(began).Seconds()) }()
	}
	if q := l.servers.quorum.Load(); q != nil {
		if err := q.Commit(term, work.Commit); err != nil {
			return fmt.Errorf("%w: %w", engine.ErrNotLeader, err)
		}
		return nil
	}
	err := l.disk.Commit(work.Commit)
	if errors.Is(err, store.ErrAlreadyStored) {
		return fmt.Errorf("%w: an earlier try was stored after all", engine.ErrNotLeader)
	}
	return err
}

func (l *loop) complete(term context.Context, failure error) error {
	defer l.endTurn(term, metrics.CommitTurn, time.Now())
	switch failing := l.engine.StoreError() != nil; {
	case failure != nil && !failing:
		l.log.Error("cannot write the store; new work is refused, and running jobs go on", "error", failure)
	case failure == nil && failing:
		l.log.Info("can write the store again")
	case failure == nil && l.engine.Stall() != nil:
		l.log.Info("the commit is done, and commands are answered again")
	}
	if failure != nil {
		l.events.CommitFailures.Inc()
	}
	if sound := l.engine.Complete(failure); sound {
		return nil
	}
	l.watchers.wakeAll()
	if err := l.load(); err != nil {
		return fmt.Errorf("after a failed write: %w", err)
	}
	return nil
}

// released does what has waited for a commit, apart from the replies and the orders, which the engine sends.
func (l *loop) released(done *core.Output) {
	for _, job := range done.Touched {
		l.watchers.wake(job)
	}
	for _, notice := range done.Mail {
		l.mail.Send(notice)
	}
	for _, call := range done.Power {
		go l.callPowerProgram(call)
	}
	l.events.Committed(done.Records, done.Starts, done.Accounting)
}

// jobWatchers lets calls wait for a job's next change. Only the loop's goroutine may use it.
type jobWatchers map[id.Job]chan struct{}

// watch returns a channel that is closed at the job's next change.
func (w jobWatchers) watch(job id.Job) <-chan struct{} {
	if w[job] == nil {
		w[job] = make(chan struct{})
	}
	return w[job]
}

func (w jobWatchers) wake(job id.Job) {
	if changed := w[job]; changed != nil {
		close(changed)
		delete(w, job)
	}
}

func (w jobWatchers) wakeAll() {
	for job := range w {
		w.wake(job)
	}
}
