package server

import (
	"context"
	"sync"

	"google.golang.org/grpc/status"

	"gridiron/proto/trust"
)

// requestsEachUser is how many of one user's requests may be in the loop's queue or in a commit. The rest wait in the
// limiter. So however many one user sends, another user's request finds few ahead of it, and a short commit.
const requestsEachUser = 3

// userLimiter is a semaphore for each user.
type userLimiter struct {
	mu    sync.Mutex
	users map[string]*userSlots
}

type userSlots struct {
	taken chan struct{}
	// requests counts those that have a slot or wait for one.
	requests int
}

// enter identifies the user behind a call, and waits for one of their slots. Leave frees the slot, and may be called twice.
func (l *userLimiter) enter(ctx context.Context) (who trust.Caller, leave func(), err error) {
	if who, err = trust.IdentifyUser(ctx); err == nil {
		leave, err = l.acquire(ctx, who.User.Name)
	}
	return who, leave, err
}

func (l *userLimiter) acquire(ctx context.Context, user string) (release func(), err error) {
	slots := l.count(user, +1)
	select {
	case slots.taken <- struct{}{}:
		return sync.OnceFunc(func() {
			<-slots.taken
			l.count(user, -1)
		}), nil
	case <-ctx.Done():
		l.count(user, -1)
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

func (l *userLimiter) count(user string, by int) *userSlots {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == nil {
		l.users = map[string]*userSlots{}
	}
	slots := l.users[user]
	if slots == nil {
		slots = &userSlots{taken: make(chan struct{}, requestsEachUser)}
		l.users[user] = slots
	}
	slots.requests += by
	if slots.requests == 0 {
		delete(l.users, user)
	}
	return slots
}
