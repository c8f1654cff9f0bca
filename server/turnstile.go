package server

import (
	"context"
	"sync"

	"google.golang.org/grpc/status"
)

// turnsEach is how many of one user's requests may be in the engine's queue or in a commit. The rest
// wait here, so another user's request finds few ahead of it, and a short commit, however many are sent.
const turnsEach = 3

type turnstile struct {
	mu    sync.Mutex
	users map[string]*turns
}

type turns struct {
	taken  chan struct{}
	asking int
}

// enter waits for a turn, and gives the function that ends it.
func (t *turnstile) enter(ctx context.Context, user string) (leave func(), err error) {
	own := t.count(user, +1)
	select {
	case own.taken <- struct{}{}:
		return sync.OnceFunc(func() {
			<-own.taken
			t.count(user, -1)
		}), nil
	case <-ctx.Done():
		t.count(user, -1)
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

func (t *turnstile) count(user string, by int) *turns {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users == nil {
		t.users = map[string]*turns{}
	}
	own := t.users[user]
	if own == nil {
		own = &turns{taken: make(chan struct{}, turnsEach)}
		t.users[user] = own
	}
	if own.asking += by; own.asking == 0 {
		delete(t.users, user)
	}
	return own
}
