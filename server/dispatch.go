package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// dispatcher takes users' requests to the loop, a few of each user's at a time.
type dispatcher struct {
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
func ask[Answer any](ctx context.Context, d *dispatcher, decide decision[Answer]) (Answer, error) {
	return dispatch(ctx, d, engine.Reads, decide)
}

// change runs a decision that may change something, and has the request noted in the audit log.
func change[Answer any](ctx context.Context, d *dispatcher, request proto.Message, decide decision[Answer]) (Answer, error) {
	return dispatch(ctx, d, engine.Changes, func(c *core.Core, caller auth.Caller) (answer Answer, err error) {
		err = c.Act(caller, request, func() error {
			answer, err = decide(c, caller)
			return err
		})
		return answer, err
	})
}

func dispatch[Answer any](ctx context.Context, d *dispatcher, intent engine.Intent, decide decision[Answer]) (Answer, error) {
	var answer, none Answer
	who, leave, err := d.limiter.enter(ctx)
	if err != nil {
		return none, err
	}
	defer leave()
	if err := d.decide(ctx, intent, func(c *core.Core) error {
		if intent == engine.Reads {
			defer leave() // a read adds nothing to the commit that it then waits for
		}
		caller, err := auth.Authorize(c.State, who)
		if err == nil {
			answer, err = decide(c, caller)
		}
		return err
	}); err != nil {
		return none, err
	}
	return answer, nil
}
