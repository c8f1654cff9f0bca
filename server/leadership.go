package server

import (
	"cmp"
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"gridiron/server/core"
	"gridiron/server/engine"
)

// term is a stretch of time in which this server leads. A lone server has one until another joins it.
type term struct {
	// queue takes the functions that the loop is to run.
	queue chan queuedRequest
	// over is closed once the loop runs no more of them.
	over chan struct{}
}

// leadership is the way from any goroutine to the loop, for as long as this server leads.
type leadership struct {
	servers *membership

	mu sync.Mutex
	// term is nil while this server does not lead, and began is closed while it does.
	term  *term
	began chan struct{}
}

func (l *leadership) begin() *term {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term = &term{make(chan queuedRequest, 256), make(chan struct{})}
	close(l.began)
	return l.term
}

func (l *leadership) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term, l.began = nil, make(chan struct{})
}

func (l *leadership) current() (t *term, began <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term, l.began
}

// leader returns the connection to the server that this one follows, or why there is none. Both are nil if this server leads, or is alone.
func (l *leadership) leader() (*grpc.ClientConn, error) {
	if t, _ := l.current(); t == nil && l.servers.quorum.Load() != nil {
		return l.servers.quorum.Load().Leader()
	}
	return nil, nil
}

// await returns the present term, or waits for the next.
func (l *leadership) await(ctx context.Context) (*term, error) {
	for {
		t, began := l.current()
		if t != nil {
			return t, nil
		}
		select {
		case <-began:
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

// enqueue hands a function to the loop, and does not wait for it to run. Once over is closed, a function that has not run never will.
func (l *leadership) enqueue(ctx context.Context, run func(*engine.Engine)) (over <-chan struct{}, err error) {
	t, _ := l.current()
	if t == nil && l.servers.quorum.Load() != nil {
		return nil, engine.ErrNotLeader
	} else if t == nil {
		// A lone server is about to lead.
		if t, err = l.await(ctx); err != nil {
			return nil, err
		}
	}
	select {
	case t.queue <- queuedRequest{ctx, run}:
		return t.over, nil
	case <-t.over:
		return nil, engine.ErrNotLeader
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// call has the loop run a function, and waits for the reply to the client that the function is given.
func (l *leadership) call(ctx context.Context, run func(*engine.Engine, engine.Client)) error {
	replies := make(chan error, 1)
	client := engine.Client{Reply: func(err error) { replies <- err }, Gone: func() bool { return ctx.Err() != nil }}
	over, err := l.enqueue(ctx, func(e *engine.Engine) { run(e, client) })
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

// decide has the loop run a function on the core, and returns once all that the function saw or did is durable.
func decide[Answer any](ctx context.Context, l *leadership, intent engine.Intent, run func(*core.Core) (Answer, error)) (Answer, error) {
	var answer, none Answer
	var refusal error
	err := l.call(ctx, func(e *engine.Engine, client engine.Client) {
		e.Handle(intent, client, func(c *core.Core) { answer, refusal = run(c) })
	})
	if err := cmp.Or(err, refusal); err != nil {
		return none, err
	}
	return answer, nil
}

// peek has the loop run a function that changes nothing. It waits for no commit, so nobody may act on what the function sees.
func (l *leadership) peek(ctx context.Context, run func(*engine.Engine)) error {
	return l.call(ctx, func(e *engine.Engine, client engine.Client) {
		run(e)
		client.Reply(nil)
	})
}
