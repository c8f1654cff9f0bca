package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/quorum"
	"gridiron/server/store"
)

// convene makes this server one of several, unless member is nil.
func (a *api) convene(ctx context.Context, member *quorum.Member) error {
	if member == nil {
		return nil
	}
	q, err := quorum.Open(ctx, quorum.Config{Member: member, Address: a.Advertise, Vault: a.vault, Identity: a.identity, Follows: a.follow, Log: a.Log})
	a.quorum.Store(q)
	return err
}

// follow takes what the leader says at a check-in.
func (a *api) follow(leader *pb.CheckInResponse) error {
	a.publishDialect(leader.Dialect)
	return a.adoptAuthority(leader.Authority)
}

// lead is the engine's goroutine.
func (a *api) lead(ctx context.Context) (err error) {
	for reluctance := time.Duration(0); a.quorum.Load() == nil; {
		joined, err := a.ruleAlone(ctx, reluctance)
		if err != nil || ctx.Err() != nil {
			return err
		}
		if !joined {
			continue
		}
		if err := a.found(ctx); err != nil {
			return err
		}
		reluctance = time.Minute // a try that has failed, as on a full disk, has cost every host its link
	}
	q := a.quorum.Load()
	defer func() { err = errors.Join(err, q.Close()) }()
	a.engine.Replicated = true
	for term := q.Lead(); term != nil; term = q.Lead() {
		if err := a.rule(ctx, term); err != nil {
			return err
		}
	}
	return nil
}

// ruleAlone serves one reign, and reports whether that has ended because another server asks to join.
func (a *api) ruleAlone(ctx context.Context, reluctance time.Duration) (joined bool, err error) {
	term, end := context.WithCancel(ctx)
	defer end()
	go func() {
		select {
		case <-time.After(reluctance):
		case <-term.Done():
			return
		}
		select {
		case <-a.company:
			end()
		case <-term.Done():
		}
	}()
	err = a.rule(ctx, term)
	return term.Err() != nil, err
}

// found makes this server a quorum of one. If the disk does not let it, it stays alone.
func (a *api) found(ctx context.Context) error {
	if err := quorum.Found(a.vault, a.Host, a.Advertise); err != nil {
		a.Log.Error("cannot take in another server", "error", err)
	}
	member, err := quorum.Find(a.StateDir)
	if err != nil {
		return err
	}
	return a.convene(ctx, member)
}

// load replaces all that is in memory with what is on disk.
func (a *api) load() error {
	loaded, number, err := a.vault.Load()
	if err == nil {
		a.engine.Load(loaded, number, time.Now())
		a.describeServers()
	}
	return err
}

// describeServers tells the core what the servers keep outside the State.
func (a *api) describeServers() {
	a.engine.Core().SetAuthority(a.keyring.Present().Fingerprint())
	if q := a.quorum.Load(); q != nil {
		a.engine.Core().SetServers(q.Servers())
	}
}

// rule serves one reign. The term ends no later than ctx.
func (a *api) rule(ctx, term context.Context) error {
	if err := a.load(); err != nil {
		return err
	}
	a.Log.Info("leading", "jobs", a.engine.Core().Jobs.Len())
	r := &reign{make(chan func(), 256), make(chan struct{})}
	a.throne.set(r)
	go a.summon(term, r, a.engine.Core().Contacts())

	cause, err := a.turn(term, r)
	if ctx.Err() != nil {
		cause = errStopping
	} else if err == nil {
		a.Log.Warn("no longer leading", "cause", cause)
	}
	a.throne.set(nil)
	a.engine.StepDown(cause)
	a.wakeAll()
	close(r.over)
	return err
}

// commitGap is the least time between the starts of commits that no command waits for, given the endings in the
// last. On a quick disk, a stream of endings would otherwise get a commit each, and pay for it in CPU time.
func (a *api) commitGap(endings int) time.Duration {
	if a.engine.Core().Pressing() || len(a.watchers) > 0 {
		return min(time.Duration(endings)*3*time.Millisecond, 8*time.Millisecond)
	}
	return 20 * time.Millisecond // no job waits for it either
}

// turn goes on until the reign ends, and says why it has.
func (a *api) turn(term context.Context, r *reign) (cause, err error) {
	ticker, gap := time.NewTicker(time.Second), time.NewTimer(0)
	defer ticker.Stop()
	works, outcomes := make(chan *engine.Work, 1), make(chan error, 1)
	defer close(works)
	go func() {
		for work := range works {
			outcomes <- a.perform(term, work)
		}
	}()
	var lastWork time.Time
	for e, busy, endings := a.engine, false, 0; ; {
		a.gate.follow(e.Core())
		a.publishDialect(e.Core().Site().Server.Dialect)
		if began := time.Now(); e.Schedule() {
			a.events.Scheduling.Observe(time.Since(began).Seconds())
		}
		if rest := a.commitGap(endings) - time.Since(lastWork); !busy && rest > 0 && e.MayWait() {
			gap.Reset(rest)
		} else if work := e.Next(); work != nil {
			gap.Stop()
			works <- work
			busy, lastWork, endings = true, time.Now(), len(work.Commit.GetAccounting())
		}
		select {
		case request := <-r.requests:
			e.Core().SetTime(time.Now())
			request()
			for range len(r.requests) {
				(<-r.requests)()
			}
		case <-ticker.C:
			e.Core().SetTime(time.Now())
			a.describeServers()
			a.tick()
		case <-gap.C:
		case failure := <-outcomes:
			if busy = false; errors.Is(failure, engine.ErrNotLeader) {
				return failure, nil
			} else if err := a.conclude(failure); err != nil {
				return errStopping, err
			}
		case <-term.Done():
			if busy {
				e.Complete(<-outcomes) // so that those who wait for it have their answer
			}
			return engine.ErrNotLeader, nil
		}
	}
}

func (a *api) tick() {
	stalled := a.engine.Stall() != nil
	a.engine.Tick()
	if stall := a.engine.Stall(); stall != nil && !stalled {
		// The log may be on the same disk.
		go a.Log.Error("a commit is taking too long; commands wait", "cause", status.Convert(stall).Message())
	}
}

func (a *api) perform(term context.Context, work *engine.Work) error {
	if began := time.Now(); work.Commit != nil {
		defer func() { a.events.Commit.Observe(time.Since(began).Seconds()) }()
	}
	if q := a.quorum.Load(); q != nil {
		return q.Do(term, work)
	}
	err := a.vault.Commit(work.Commit)
	if errors.Is(err, store.ErrAlreadyStored) {
		return fmt.Errorf("%w: an earlier try was stored after all", engine.ErrNotLeader)
	}
	return err
}

func (a *api) conclude(failure error) error {
	switch troubled := a.engine.StoreError() != nil; {
	case failure != nil && !troubled:
		a.Log.Error("cannot write the store; new work is refused, and running jobs go on", "error", failure)
	case failure == nil && troubled:
		a.Log.Info("can write the store again")
	case failure == nil && a.engine.Stall() != nil:
		a.Log.Info("the commit is done, and commands are answered again")
	}
	if failure != nil {
		a.events.CommitFailures.Inc()
	}
	if a.engine.Complete(failure) {
		return nil
	}
	a.wakeAll()
	if err := a.load(); err != nil {
		return fmt.Errorf("after a failed write: %w", err)
	}
	return nil
}

// released does what has waited for a commit, besides the replies and the orders.
func (a *api) released(done *core.Output) {
	for _, job := range done.Touched {
		a.wake(job)
	}
	for _, notice := range done.Mail {
		a.post.Send(notice)
	}
	a.events.Committed(done.Records, done.Starts, done.Endings)
}

// watch gives a channel that is closed at the job's next change. It is for the engine's goroutine.
func (a *api) watch(job id.Job) <-chan struct{} {
	if a.watchers[job] == nil {
		a.watchers[job] = make(chan struct{})
	}
	return a.watchers[job]
}

func (a *api) wake(job id.Job) {
	if changed := a.watchers[job]; changed != nil {
		close(changed)
		delete(a.watchers, job)
	}
}

func (a *api) wakeAll() {
	for job := range a.watchers {
		a.wake(job)
	}
}
