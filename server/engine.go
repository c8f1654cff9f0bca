package server

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/policy/id"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/ledger"
	"gridiron/server/mail"
	"gridiron/server/metrics"
	"gridiron/server/store"
)

// A checkpoint bounds what a restart must replay, and frees the scripts of jobs that have left.
const (
	checkpointRecords = 10_000
	checkpointAge     = time.Minute
	// A job's row holds all of its runs, so with many of them checkpoints must be rarer.
	recordsEachRun = 8
)

// engine gives the core its one goroutine, and holds back all that it decides until that is on disk.
//
// While one batch is being committed the next builds up, so a lone request
// waits for one commit and a thousand share one.
type engine struct {
	head       core.Head
	store      *store.Store
	ledger     *ledger.Ledger
	post       *mail.Post
	gate       *gate
	log        *slog.Logger
	events     *metrics.Events
	turnstile  turnstile
	requests   chan func()
	stopped    chan struct{}
	runtimeDir string

	// The rest belongs to the goroutine.
	core     *core.Core
	links    map[string]*link
	watchers map[id.Job]chan struct{}
	// replies wait for the batch that is building up.
	replies []chan<- error
	// committing is nil while the disk is idle.
	committing     *batch
	committed      chan error
	logged         int
	lastCheckpoint time.Time
	dialect        string
}

type batch struct {
	core.Output
	replies []chan<- error
}

var errStopping = status.Error(codes.Unavailable, "the server is stopping")

// load replaces all that is in memory with what is on disk.
func (e *engine) load() error {
	loaded, endings, err := e.store.Load()
	if err != nil {
		return err
	}
	if accounted := e.ledger.Copied(); accounted > loaded.LastEnding {
		// New endings would be taken for ones that it has, and job numbers would repeat.
		return fmt.Errorf("the accounting has %d endings and the store knows of %d, so they are not of one time: "+
			"put back the matching server.db, or move the accounting files away", accounted, loaded.LastEnding)
	}
	e.ledger.Append(endings)
	e.core = core.New(loaded, e.head, time.Now())
	e.logged = checkpointRecords // so that a server that keeps restarting does not keep a growing log
	return nil
}

// enqueue has the goroutine run a function, and does not wait for it.
func (e *engine) enqueue(ctx context.Context, request func()) error {
	select {
	case e.requests <- request:
		return nil
	case <-e.stopped:
		return errStopping
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// do runs decide on the goroutine, and returns once all that it saw or did is durable.
func (e *engine) do(ctx context.Context, decide func(*core.Core) error) error {
	var refusal error
	durable := make(chan error, 1)
	if err := e.enqueue(ctx, func() {
		refusal = decide(e.core)
		if e.committing != nil && !e.core.Pending() {
			e.committing.replies = append(e.committing.replies, durable)
		} else {
			e.replies = append(e.replies, durable)
		}
	}); err != nil {
		return err
	}
	select {
	case err := <-durable:
		if err != nil {
			return err
		}
		return refusal
	case <-e.stopped:
		return errStopping
	}
}

func (e *engine) run(ctx context.Context) error {
	defer close(e.stopped)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for fruitful := false; ; {
		e.gate.follow(e.core)
		e.publishDialect()
		// Nothing can be committed meanwhile, so passes that start nothing might as well be one.
		if before := e.core.LastRun; e.committing == nil || fruitful {
			if began := time.Now(); e.core.Schedule() {
				e.events.Scheduling.Observe(time.Since(began).Seconds())
			}
			fruitful = e.core.LastRun != before
		}
		e.flush()
		select {
		case request := <-e.requests:
			e.core.SetTime(time.Now())
			request()
			for range len(e.requests) {
				(<-e.requests)()
			}
		case <-ticker.C:
			e.core.SetTime(time.Now())
			e.core.Tick()
		case err := <-e.committed:
			if err := e.conclude(err); err != nil {
				return err
			}
		case <-ctx.Done():
			if e.committing != nil {
				return e.conclude(<-e.committed)
			}
			return nil
		}
	}
}

func (e *engine) publishDialect() {
	if dialect := e.core.Site().Server.Dialect; dialect != e.dialect {
		if e.dialect = dialect; wire.PublishDialect(e.runtimeDir, dialect) != nil {
			e.log.Error("cannot tell this host's commands the dialect", "folder", e.runtimeDir)
		}
	}
}

// flush starts a commit of all that has been decided, unless one is under way.
func (e *engine) flush() {
	if e.committing != nil {
		return
	}
	next := &batch{e.core.Take(), e.replies}
	e.replies = nil
	if len(next.Records) == 0 {
		e.release(next)
		return
	}
	write := store.Batch{Records: next.Records, Blobs: next.Blobs, Endings: next.Endings, Accounted: e.ledger.Copied()}
	if e.logged += len(next.Records); e.logged >= checkpointRecords+recordsEachRun*len(e.core.Runs) || time.Since(e.lastCheckpoint) > checkpointAge {
		write.Checkpoint, e.logged, e.lastCheckpoint = e.core.Checkpoint(), 0, time.Now()
	}
	e.committing = next
	go func() {
		began := time.Now()
		err := e.store.Commit(write)
		e.events.Commit.Observe(time.Since(began).Seconds())
		e.committed <- err
	}()
}

// conclude acts on the end of a commit. After a failure, memory is ahead of the
// disk and is thrown away; callers and hosts try again, and learn what is so.
func (e *engine) conclude(failure error) error {
	done := e.committing
	e.committing = nil
	if failure == nil {
		e.release(done)
		return nil
	}
	e.events.CommitFailures.Inc()
	e.log.Error("cannot write the store", "error", failure)
	failure = status.Errorf(codes.Unavailable, "the server cannot write its store: %v", failure)
	for _, reply := range append(done.replies, e.replies...) {
		reply <- failure
	}
	e.replies = nil
	for _, l := range e.links {
		l.drop(failure)
	}
	clear(e.links)
	for job := range e.watchers {
		e.wake(job)
	}
	time.Sleep(time.Second) // everybody is about to ask for the same write again
	if err := e.load(); err != nil {
		return fmt.Errorf("after a failed write: %w", err)
	}
	return nil
}

func (e *engine) release(done *batch) {
	// A job is in the accounting before anybody hears that it has left.
	e.ledger.Append(done.Endings)
	for host, orders := range done.Orders {
		if l := e.links[host]; l != nil {
			l.Post(orders...)
		}
	}
	for _, reply := range done.replies {
		reply <- nil
	}
	for _, job := range done.Touched {
		e.wake(job)
	}
	for _, notice := range done.Mail {
		e.post.Send(notice)
	}
	e.events.Committed(done.Records, done.Starts, done.Endings)
}

// watch gives a channel that is closed at the job's next change.
func (e *engine) watch(job id.Job) <-chan struct{} {
	if e.watchers[job] == nil {
		e.watchers[job] = make(chan struct{})
	}
	return e.watchers[job]
}

func (e *engine) wake(job id.Job) {
	if changed := e.watchers[job]; changed != nil {
		close(changed)
		delete(e.watchers, job)
	}
}
