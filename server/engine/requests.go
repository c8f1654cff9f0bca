package engine

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
)

// Intent says whether a request may change anything.
type Intent bool

// While the store cannot be written, only Reads are answered.
const (
	Reads   Intent = false
	Changes Intent = true
)

// Client is whoever waits for the answer to a request.
type Client struct {
	// Reply is called once all that the request saw or did is durable, or never will be, or is taking too long.
	Reply func(error)
	// Gone, unless it is nil, reports whether the client has stopped waiting.
	Gone func() bool
}

func (c Client) gone() bool { return c.Gone != nil && c.Gone() }

var errClientGone = status.Error(codes.Unavailable, "the caller went away before the answer")

// Submission is a job on its way to the core, and the core's answer on its way back.
type Submission struct {
	Who          trust.Caller
	Request      *pb.SubmitRequest
	Verification admission.Verification
	Inputs       admission.Inputs

	Response *pb.SubmitResponse
	Refusal  error
}

// Submit has the core decide on a job. If the client has gone by the time that the job is durable, the job is taken back.
func (e *Engine) Submit(s *Submission, client Client) {
	if err := e.checkRequest(Changes, client); err != nil {
		client.Reply(err)
		return
	}
	w, lastJob := waiter{Client: client, intent: Changes}, e.core.State.LastJob
	caller, err := auth.Authorize(e.core.State, s.Who)
	if err == nil {
		err = e.core.Act(caller, s.Request, func() (err error) {
			s.Response, err = e.core.Jobs.Submit(caller, s.Request, s.Inputs, s.Verification)
			return err
		})
	}
	s.Refusal = err
	if e.core.State.LastJob != lastJob {
		w.submitted = e.core.State.LastJob
	}
	e.holdReply(w)
}

// Handle has the core decide on any other request.
func (e *Engine) Handle(intent Intent, client Client, decide func(*core.Core)) {
	if err := e.checkRequest(intent, client); err != nil {
		client.Reply(err)
		return
	}
	decide(e.core)
	e.holdReply(waiter{Client: client, intent: intent})
}

// checkRequest refuses a request that the store is in no state for, or whose client has gone.
func (e *Engine) checkRequest(intent Intent, client Client) error {
	switch {
	case e.storeError != nil && intent == Reads:
		return nil
	case e.storeError != nil || e.stall != nil:
		return cmp.Or(e.storeError, e.stall)
	case client.gone():
		return errClientGone
	}
	return nil
}

// holdReply has a reply wait for the first commit that makes durable all that its request may have seen.
func (e *Engine) holdReply(w waiter) {
	switch {
	case e.storeError != nil:
		w.Reply(nil) // memory is as it is on disk
	case e.committing != nil && !e.core.Pending() && !e.Replicated:
		e.committing.waiting = append(e.committing.waiting, w)
	default:
		e.waiting = append(e.waiting, w)
	}
}

// waiter is a request that has been decided, and whose reply waits for a commit.
type waiter struct {
	Client
	intent Intent
	// submitted is the job that the request has created, if any.
	submitted id.Job
	answered  bool
}

// answer replies, unless that has been done.
func (w *waiter) answer(err error) {
	if !w.answered {
		w.answered = true
		w.Reply(err)
	}
}
