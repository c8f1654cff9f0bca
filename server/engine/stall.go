package engine

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// A disk that hangs gives no error, so the engine times each commit and tells the waiting clients when a commit takes too long.
const (
	// StallTimeout is when reads and submits are told to try again.
	StallTimeout = 5 * time.Second
	// CommandTimeout is when all other commands fail. They are not told to try again, since they might then act twice.
	CommandTimeout = time.Minute
)

// Stall says what the commit under way is waiting for. It is nil unless that commit is taking too long.
func (e *Engine) Stall() error { return e.stall }

func (e *Engine) watchCommit() {
	if e.committing == nil {
		return
	}
	now := e.core.State.Now()
	if now.Before(e.committing.began) {
		e.committing.began = now // the clock was set back
	}
	waited := now.Sub(e.committing.began)
	if waited < StallTimeout {
		return
	}
	awaited := "its disk to take a write to " + e.Store
	if e.Replicated {
		awaited = "most servers' disks to take a commit"
	}
	cause := "the server has been waiting for " + awaited + " for " + waited.Round(time.Second).String() + "; jobs run on, and none starts"
	e.stall = status.Error(codes.Unavailable, cause)

	// A submit that is told to try again is taken back. If that were done every time, a disk that is merely slow would never take a job.
	justSlow := now.Sub(e.slowAt).Abs() < CommandTimeout
	for _, waiting := range [][]waiter{e.committing.waiting, e.waiting} {
		for i := range waiting {
			switch w := &waiting[i]; {
			case w.intent == Reads || w.submitted != 0 && !justSlow:
				w.answer(e.stall)
			case waited >= CommandTimeout:
				w.answer(wire.Refuse(pb.Problem_KIND_STORAGE, "%s. This request may yet be stored; look before you repeat it", cause))
			}
		}
	}
}
