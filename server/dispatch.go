package server

import (
	"context"
	"sync"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/trust"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// userCalls takes users' requests to the loop, a few of each user's at a time.
type userCalls struct {
	*leadership
	limiter userLimiter
}

// decision answers a user's request. The loop runs it.
type decision[Answer any] = func(*core.Core, auth.Caller) (Answer, error)

// managersOnly is a decision that only checks the caller. It returns the cluster's name.
func managersOnly(c *core.Core, caller auth.Caller) (string, error) {
	return c.State.ClusterName(), caller.Manages()
}

// ask runs a decision that changes nothing, for the user behind a call.
func ask[Answer any](ctx context.Context, d *userCalls, run decision[Answer]) (Answer, error) {
	return dispatch(ctx, d, engine.Reads, run)
}

// change runs a decision that may change something, and has the request noted in the audit log.
func change[Answer any](ctx context.Context, d *userCalls, request proto.Message, run decision[Answer]) (Answer, error) {
	return dispatch(ctx, d, engine.Changes, func(c *core.Core, caller auth.Caller) (answer Answer, err error) {
		err = c.Act(caller, request, func() error {
			answer, err = run(c, caller)
			return err
		})
		return answer, err
	})
}

func dispatch[Answer any](ctx context.Context, d *userCalls, intent engine.Intent, run decision[Answer]) (none Answer, err error) {
	who, leave, err := d.limiter.enter(ctx)
	if err != nil {
		return none, err
	}
	defer leave()
	return decide(ctx, d.leadership, intent, func(c *core.Core) (Answer, error) {
		if intent == engine.Reads {
			defer leave() // a read adds nothing to the commit that it then waits for
		}
		caller, err := auth.Authorize(c.State, who)
		if err != nil {
			return none, err
		}
		return run(c, caller)
	})
}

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
