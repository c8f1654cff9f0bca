// Package engine holds back all that the core decides until that is durable.
//
// While one batch of decisions is being committed the next builds up, so a lone request waits
// for one commit and a thousand share one. Like the core, the engine has no I/O, clock or
// goroutine: the server drives it with real ones, and the simulation with its own.
//
// A request comes in through Submit or Handle, Next hands out the commit, and Complete
// takes its outcome and sends the replies and the orders.
package engine

import (
	"errors"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/state"
)

// ErrNotLeader says that another server has committed since this one loaded the state, or may have.
var ErrNotLeader = status.Error(codes.Unavailable, "this server does not lead the cluster")

// Engine is for one goroutine. Call Load first.
type Engine struct {
	Head state.Head
	// Replicated says that another server may take the lead, so that even a read must be confirmed.
	Replicated bool
	// Store names the file that commits go to, for messages.
	Store string
	// Released is called with the core's output once that is durable.
	Released func(*core.Output)

	core  *core.Core
	links map[string]Link
	// waiting holds the requests whose decisions are in the batch that is building up.
	waiting []waiter
	// committing is nil while the disk is idle.
	committing      *batch
	lastCommit      uint64
	sinceCheckpoint sinceCheckpoint
	// startedRuns is set if the last scheduling pass started something.
	startedRuns bool

	// storeError is why the store cannot be written. Until it can, memory stays as it is on disk.
	storeError error
	// retry is the batch that finds out whether the store can be written again. While backingOff, it waits for the next tick.
	retry      *batch
	backingOff bool
	// stall says what the commit under way is waiting for, once that has taken too long.
	stall error
	// slowAt is when a stalled commit last finished.
	slowAt time.Time
}

// Work is what must succeed before the replies and orders of a batch are sent.
type Work struct {
	// Commit is nil if there is nothing to store. Then it need only be confirmed that this server leads.
	Commit *pb.Commit
}

type batch struct {
	Work
	core.Output
	waiting []waiter
	began   time.Time
}

// Load starts from the state on disk, whose last commit has the given number.
func (e *Engine) Load(loaded *state.State, lastCommit uint64, now time.Time) {
	e.core, e.lastCommit, e.sinceCheckpoint = core.New(loaded, e.Head, now), lastCommit, sinceCheckpoint{}
}

// Core returns the core, for a look that need not wait for the disk.
func (e *Engine) Core() *core.Core { return e.core }

// StoreError is why the store cannot be written, or nil.
func (e *Engine) StoreError() error { return e.storeError }

// Tick does what depends on the time alone. Call it about once a second.
func (e *Engine) Tick() {
	e.backingOff = false
	if e.storeError != nil {
		return
	}
	e.watchCommit()
	// A stalled server turns hosts away, so for the core it stands still.
	if e.stall == nil {
		e.core.Tick()
	}
}

// Schedule starts what can start, and reports whether that took a scheduling pass.
func (e *Engine) Schedule() (passed bool) {
	// During a commit, a pass that has started nothing is not repeated. The pass before the next commit covers all changes at once.
	if e.storeError != nil || e.committing != nil && !e.startedRuns {
		return false
	}
	before := e.core.State.LastRun
	passed = e.core.Dispatcher.Schedule()
	e.startedRuns = e.core.State.LastRun != before
	return passed
}

// MayWait reports whether there is something to store, and no reply is held back for it.
func (e *Engine) MayWait() bool {
	return e.core.Pending() && len(e.waiting) == 0 && e.storeError == nil
}

// Next returns the work for all that has been decided, or nil if some is under way or none is needed. Pass its outcome to Complete.
func (e *Engine) Next() *Work {
	if e.committing != nil || e.backingOff {
		return nil
	}
	next := e.retry
	if next == nil {
		e.Schedule()
		next = e.gather()
	}
	if next.Commit == nil && (!e.Replicated || len(next.waiting) == 0) {
		e.release(next)
		return nil
	}
	next.began = e.core.State.Now()
	e.committing = next
	return &next.Work
}

func (e *Engine) gather() *batch {
	// Raft's confirmation of the lead may be a moment old. That will do for a read, but an order needs a commit, if only an empty one.
	firstCommit := e.sinceCheckpoint.taken.IsZero()
	stores := firstCommit || e.core.Pending() || e.Replicated && e.core.Ordering()
	next := &batch{Output: e.core.Take(), waiting: e.waiting}
	e.waiting = nil
	if !stores {
		return next
	}
	next.Commit = &pb.Commit{Number: e.lastCommit + 1, Blobs: next.Blobs, Accounting: next.Accounting, LastSequence: e.core.State.LastSequence, Audit: next.Audit}
	next.Commit.PrivateJobs = new(e.core.State.Config().Server.PrivateJobs)
	e.sinceCheckpoint.add(&next.Output)
	if now := e.core.State.Now(); e.sinceCheckpoint.due(now, e.core.State.RunsToRewrite()) {
		next.Commit.Checkpoint, next.Commit.KeepSince, next.Commit.KeepDaysSince = e.core.State.Checkpoint(), e.core.KeepSince(), e.core.KeepDaysSince()
		e.sinceCheckpoint = sinceCheckpoint{taken: now}
	} else {
		next.Commit.Records = next.Records
	}
	return next
}

// Complete takes the outcome of the work. It reports false if memory was ahead of the disk and has been
// thrown away. Load must then be called before anything else.
func (e *Engine) Complete(failure error) (sound bool) {
	done := e.committing
	if e.stall != nil {
		e.stall, e.slowAt = nil, e.core.State.Now()
	}
	switch {
	case errors.Is(failure, ErrNotLeader):
		e.StepDown(failure)
	case failure != nil:
		return e.writeFailed(failure)
	default:
		e.committing = nil
		if e.storeError != nil {
			// The hosts' reports were ignored meanwhile. On a new link they repeat them.
			e.storeError, e.retry = nil, nil
			e.dropLinks(status.Error(codes.Unavailable, "the server can write its store again"))
		}
		if done.Commit != nil {
			e.lastCommit = done.Commit.Number
		}
		e.release(done)
	}
	return failure == nil
}

// writeFailed keeps the hosts' links, so that the commands which come over them are told why they are refused.
func (e *Engine) writeFailed(failure error) (sound bool) {
	retrying := e.storeError != nil
	e.storeError = wire.Refuse(pb.Problem_KIND_STORAGE, "the server cannot write its store, and takes no new work until it can: %v", failure)
	e.backingOff = true
	if retrying {
		e.retry, e.committing = e.committing, nil
		return true
	}
	// A write that found no room has stored nothing. A write that failed in its sync may have stored everything.
	refusal := e.storeError
	if !errors.Is(failure, syscall.ENOSPC) && !errors.Is(failure, syscall.EDQUOT) && !errors.Is(failure, syscall.EFBIG) {
		refusal = wire.Refuse(pb.Problem_KIND_STORAGE, "%v. This request may have been stored all the same; look before you repeat it", e.storeError)
	}
	e.discard(func(w waiter) error {
		if w.intent == Reads {
			return status.Error(codes.Unavailable, e.storeError.Error())
		}
		return refusal
	})
	return false
}

// StepDown throws away all that is in memory. Callers and hosts try again, and so learn what was stored.
func (e *Engine) StepDown(cause error) {
	e.discard(func(waiter) error { return cause })
	e.dropLinks(cause)
	e.storeError, e.retry, e.backingOff, e.stall = nil, nil, false, nil
}

func (e *Engine) discard(answer func(waiter) error) {
	if e.committing != nil {
		e.waiting = append(e.committing.waiting, e.waiting...)
	}
	for _, w := range e.waiting {
		w.answer(answer(w))
	}
	e.core, e.waiting, e.committing = nil, nil, nil
}

// release sends the orders and replies of a durable batch. It first takes back each job whose submitter would not learn its number.
func (e *Engine) release(done *batch) {
	for i := range done.waiting {
		if w := &done.waiting[i]; w.submitted != 0 && (w.answered || w.gone()) && e.core.Jobs.Retract(w.submitted, &done.Output) {
			w.answer(errClientGone)
		}
	}
	for host, orders := range done.Orders {
		if link := e.links[host]; link != nil {
			link.Post(orders...)
		}
	}
	for _, w := range done.waiting {
		w.answer(nil)
	}
	e.Released(&done.Output)
}

// A checkpoint bounds what a restart must replay, and frees the scripts of jobs that have left.
const (
	checkpointRecords = 10_000
	checkpointAge     = time.Minute
	checkpointBytes   = 64 << 20
	// A job's row holds all of its runs, so with many runs checkpoints must be rarer.
	recordsEachRun = 8
	bytesEachRun   = 4 << 10
)

// sinceCheckpoint counts what has been committed since the last checkpoint.
type sinceCheckpoint struct {
	taken          time.Time
	records, bytes int
}

// add does not measure the starts and ends of runs, which are by far the most records, and whose size no user chooses.
func (s *sinceCheckpoint) add(out *core.Output) {
	s.records += len(out.Records)
	for _, blob := range out.Blobs {
		s.bytes += len(blob.Value)
	}
	for _, record := range out.Records {
		switch record.Decision.(type) {
		case *pb.Record_Started, *pb.Record_PartEnded, *pb.Record_RunEnded:
		default:
			s.bytes += record.SizeVT()
		}
	}
}

func (s *sinceCheckpoint) due(now time.Time, runs int) bool {
	return s.records >= checkpointRecords+recordsEachRun*runs || s.bytes >= checkpointBytes+bytesEachRun*runs || now.Sub(s.taken).Abs() >= checkpointAge
}
