package server

import (
	"context"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/server/core"
	"gridiron/server/engine"
)

// reign is a stretch in which this server decides. One that is alone has a single one.
type reign struct {
	// requests are run on the engine's goroutine.
	requests chan func()
	over     chan struct{}
}

// throne holds the present reign, if there is one.
type throne struct {
	mu    sync.Mutex
	reign *reign
	// taken is closed while there is.
	taken chan struct{}
}

func (t *throne) look() (*reign, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reign, t.taken
}

func (t *throne) set(r *reign) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reign = r; r != nil {
		close(t.taken)
	} else {
		t.taken = make(chan struct{})
	}
}

// await gives the present reign or the next.
func (t *throne) await(ctx context.Context) (*reign, error) {
	for {
		r, taken := t.look()
		if r != nil {
			return r, nil
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

var errStopping = status.Error(codes.Unavailable, "the server is stopping")

// enqueue has the engine's goroutine run a function, and does not wait for it. The channel is closed if it may never be run.
func (a *api) enqueue(ctx context.Context, request func()) (over <-chan struct{}, err error) {
	r, _ := a.throne.look()
	if r == nil && a.quorum.Load() != nil {
		return nil, engine.ErrNotLeader
	} else if r == nil {
		if r, err = a.throne.await(ctx); err != nil {
			return nil, err
		}
	}
	select {
	case r.requests <- request:
		return r.over, nil
	case <-r.over:
		return nil, engine.ErrNotLeader
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// call runs a function on the engine's goroutine, and waits for its reply.
func (a *api) call(ctx context.Context, request func(reply func(error))) error {
	replies := make(chan error, 1)
	over, err := a.enqueue(ctx, func() { request(func(err error) { replies <- err }) })
	if err != nil {
		return err
	}
	select {
	case err := <-replies:
		return err
	case <-over:
	}
	if len(replies) > 0 {
		return <-replies
	}
	return engine.ErrNotLeader
}

// do runs decide, and returns once all that it saw or did is durable.
func (a *api) do(ctx context.Context, intent engine.Intent, decide func(*core.Core) error) error {
	var refusal error
	if err := a.call(ctx, func(reply func(error)) {
		a.engine.Handle(engine.Request{
			Intent: intent, Decide: func(c *core.Core) { refusal = decide(c) }, Reply: reply, Abandoned: func() bool { return ctx.Err() != nil },
		})
	}); err != nil {
		return err
	}
	return refusal
}
