// Package engine holds back all that the core decides until that is durable.
//
// While one batch is being committed the next builds up, so a lone request waits for one
// commit and a thousand share one. Like the core it has no I/O, clock or goroutine: the
// server drives it with real ones, and the simulation with its own.
package engine

import (
	"errors"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/state"
)

// A checkpoint bounds what a restart must replay, and frees the scripts of jobs that have left.
const (
	checkpointRecords = 10_000
	checkpointAge     = time.Minute
	checkpointBytes   = 64 << 20
	// A job's row holds all of its runs, so with many of them checkpoints must be rarer.
	recordsEachRun = 8
	bytesEachRun   = 4 << 10
)

// ErrNotLeader is how work ends when somebody else has committed since the state was loaded, or may have.
var ErrNotLeader = status.Error(codes.Unavailable, "this server does not lead the cluster")

var errAbandoned = status.Error(codes.Unavailable, "the caller went away before the answer")

// Intent says whether a request may decide anything.
type Intent bool

// Only the first are answered while the store cannot be written.
const (
	Reads   Intent = false
	Changes Intent = true
)

// Engine is for one goroutine. Begin comes first.
type Engine struct {
	Head core.Head
	// Replicated says that another server may take the lead, so that even a read must be confirmed.
	Replicated bool
	// Store names the file that commits go to, for messages.
	Store string
	// Released hears of what has become durable.
	Released func(*core.Output)

	core  *core.Core
	links map[string]Link
	// waiting is for the batch that is building up.
	waiting []waiter
	// committing is nil while the disk is idle.
	committing *batch
	// number is that of the last commit.
	number         uint64
	logged         int
	lastCheckpoint time.Time
	// written is the size of what users have had stored since then.
	written int
	// fruitful is set if the last pass started something.
	fruitful bool

	// trouble is why the store cannot be written. Until it can, memory stays as it is on disk,
	// and the probe is tried again at every tick.
	trouble error
	probe   *batch
	resting bool
	// stall says what the commit under way is waiting for, once that has taken too long.
	stall error
	// slowAt is when such a commit was last done.
	slowAt time.Time
}

// Request is one question or command.
type Request struct {
	Intent
	Decide func(*core.Core)
	// Reply is called once all that Decide saw or did is durable, or never will be, or is taking too long.
	Reply func(error)
	// Abandoned, unless it is nil, reports whether the caller has gone. A job that Decide submitted is then taken back.
	Abandoned func() bool
}

type waiter struct {
	Request
	// submitted is the job that it has made, if any.
	submitted id.Job
	answered  bool
}

// answer gives the first answer alone.
func (w *waiter) answer(err error) {
	if !w.answered {
		w.answered = true
		w.Reply(err)
	}
}

// gone reports whether a success would reach nobody.
func (w *waiter) gone() bool { return w.answered || w.Abandoned != nil && w.Abandoned() }

// Work is what must succeed before a batch is let out.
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

// Load starts from what is on disk, up to a commit.
func (e *Engine) Load(loaded *state.State, number uint64, now time.Time) {
	e.core, e.number, e.lastCheckpoint = core.New(loaded, e.Head, now), number, time.Time{}
}

// Core is for looking at without waiting for the disk.
func (e *Engine) Core() *core.Core { return e.core }

// StoreError is why the store cannot be written, or nil.
func (e *Engine) StoreError() error { return e.trouble }

// Handle decides a request, unless its caller has gone or the store is in no state for it.
func (e *Engine) Handle(request Request) {
	switch {
	case e.trouble != nil && request.Intent == Changes:
		request.Reply(e.trouble)
		return
	case e.trouble != nil:
		request.Decide(e.core)
		request.Reply(nil)
		return
	case e.stall != nil:
		request.Reply(e.stall)
		return
	case request.Abandoned != nil && request.Abandoned():
		request.Reply(errAbandoned)
		return
	}
	w, lastJob := waiter{Request: request}, e.core.LastJob
	request.Decide(e.core)
	if e.core.LastJob != lastJob {
		w.submitted = e.core.LastJob
	}
	if e.committing != nil && !e.core.Pending() && !e.Replicated {
		e.committing.waiting = append(e.committing.waiting, w)
	} else {
		e.waiting = append(e.waiting, w)
	}
}

// Tick does what depends on the time alone. Call it about once a second.
func (e *Engine) Tick() {
	e.resting = false
	if e.trouble != nil {
		return
	}
	e.watchCommit()
	// A stalled server turns hosts away, so for the core it stands still.
	if e.stall == nil {
		e.core.Tick()
	}
}

// Schedule starts what can start, and reports whether it had to look.
func (e *Engine) Schedule() (passed bool) {
	// Nothing can be committed meanwhile, so passes that start nothing might as well be one.
	if e.trouble != nil || e.committing != nil && !e.fruitful {
		return false
	}
	before := e.core.LastRun
	passed = e.core.Schedule()
	e.fruitful = e.core.LastRun != before
	return passed
}

// MayWait reports whether there is something to store, and no reply is held back for it.
func (e *Engine) MayWait() bool { return e.core.Pending() && len(e.waiting) == 0 && e.trouble == nil }

// Next gives the work for all that has been decided, unless some is under way or none is needed. Conclude must follow it.
func (e *Engine) Next() *Work {
	if e.committing != nil || e.resting {
		return nil
	}
	next := e.probe
	if next == nil {
		e.Schedule()
		next = e.gather()
	}
	if next.Commit == nil && (!e.Replicated || len(next.waiting) == 0) {
		e.release(next)
		return nil
	}
	next.began = e.core.Cluster.Now
	e.committing = next
	return &next.Work
}

func (e *Engine) gather() *batch {
	// Raft's own confirmation may be a moment old. That will do for a read, but not for an order.
	opening := e.lastCheckpoint.IsZero()
	stores := opening || e.core.Pending() || e.Replicated && e.core.Ordering()
	next := &batch{Output: e.core.Take(), waiting: e.waiting}
	if e.waiting = nil; !stores {
		return next
	}
	next.Commit = &pb.Commit{Number: e.number + 1, Blobs: next.Blobs, Accounting: next.Endings, LastSequence: e.core.LastEnding, Audit: next.Deeds}
	next.Commit.PrivateJobs = new(e.core.Site().Server.PrivateJobs)
	now := e.core.Cluster.Now
	e.logged += len(next.Records)
	e.written += requestedBytes(&next.Output)
	runs := e.core.RunsToRewrite()
	if e.logged < checkpointRecords+recordsEachRun*runs && e.written < checkpointBytes+bytesEachRun*runs && now.Sub(e.lastCheckpoint).Abs() < checkpointAge {
		next.Commit.Records = next.Records
	} else {
		next.Commit.Checkpoint, next.Commit.KeepSince = e.core.Checkpoint(), e.core.KeepSince()
		e.logged, e.written, e.lastCheckpoint = 0, 0, now
	}
	return next
}

// requestedBytes leaves out the starts and endings of runs, which are the most records by far, and whose size no user chooses.
func requestedBytes(out *core.Output) (size int) {
	for _, blob := range out.Blobs {
		size += len(blob.Value)
	}
	for _, record := range out.Records {
		switch record.Decision.(type) {
		case *pb.Record_Started, *pb.Record_PartEnded, *pb.Record_RunEnded:
		default:
			size += proto.Size(record)
		}
	}
	return size
}

// Complete takes the outcome of the work. If memory is now ahead of the disk it is
// thrown away, and Begin must come before anything else.
func (e *Engine) Complete(failure error) (sound bool) {
	done := e.committing
	if e.stall != nil {
		e.stall, e.slowAt = nil, e.core.Cluster.Now
	}
	switch {
	case errors.Is(failure, ErrNotLeader):
		e.StepDown(failure)
	case failure != nil:
		return e.stumble(failure)
	default:
		if e.committing = nil; e.trouble != nil {
			// Nothing that the hosts said meanwhile was heard.
			e.trouble, e.probe = nil, nil
			e.dropLinks(status.Error(codes.Unavailable, "the server can write its store again"))
		}
		if done.Commit != nil {
			e.number = done.Commit.Number
		}
		e.release(done)
	}
	return failure == nil
}

// stumble keeps the links, so that the commands which they carry hear why they are refused.
func (e *Engine) stumble(failure error) (sound bool) {
	probing := e.trouble != nil
	e.trouble = wire.Refuse(pb.Problem_KIND_STORAGE, "the server cannot write its store, and takes no new work until it can: %v", failure)
	if e.resting = true; probing {
		e.probe, e.committing = e.committing, nil
		return true
	}
	// A write for which there is no room has left nothing. One that failed in its sync may have.
	refusal := e.trouble
	if !errors.Is(failure, syscall.ENOSPC) && !errors.Is(failure, syscall.EDQUOT) && !errors.Is(failure, syscall.EFBIG) {
		refusal = wire.Refuse(pb.Problem_KIND_STORAGE, "%v. This request may have been stored all the same; look before you repeat it", e.trouble)
	}
	e.abandon(func(w waiter) error {
		if w.Intent == Reads {
			return status.Error(codes.Unavailable, e.trouble.Error())
		}
		return refusal
	})
	return false
}

// StepDown throws away all that is in memory. Callers and hosts try again, and learn what is so.
func (e *Engine) StepDown(cause error) {
	e.abandon(func(waiter) error { return cause })
	e.dropLinks(cause)
	e.trouble, e.probe, e.resting, e.stall = nil, nil, false, nil
}

func (e *Engine) abandon(answer func(waiter) error) {
	if e.committing != nil {
		e.waiting = append(e.committing.waiting, e.waiting...)
	}
	for _, w := range e.waiting {
		w.answer(answer(w))
	}
	e.core, e.waiting, e.committing = nil, nil, nil
}

func (e *Engine) release(done *batch) {
	for i := range done.waiting {
		if w := &done.waiting[i]; w.submitted != 0 && w.gone() && e.core.Retract(w.submitted, &done.Output) {
			w.answer(errAbandoned)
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
