package server

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// decision answers a user's request, on the engine's goroutine.
type decision[Answer any] = func(*core.Core, core.Caller) (Answer, error)

// with adapts a method of the core that takes its request as it comes.
func with[Request, Answer any](method func(*core.Core, core.Caller, Request) (Answer, error), request Request) decision[Answer] {
	return func(c *core.Core, caller core.Caller) (Answer, error) { return method(c, caller, request) }
}

// managersOnly gives the cluster's name.
func managersOnly(c *core.Core, caller core.Caller) (string, error) {
	return c.ClusterName(), caller.Manages()
}

// ask runs a decision that changes nothing, for the user behind a call.
func ask[Answer any](ctx context.Context, a *api, decide decision[Answer]) (Answer, error) {
	return decideFor(ctx, a, engine.Reads, decide)
}

// change runs one that may, and has the audit log told of the request.
func change[Answer any](ctx context.Context, a *api, request proto.Message, decide decision[Answer]) (Answer, error) {
	return decideFor(ctx, a, engine.Changes, func(c *core.Core, caller core.Caller) (answer Answer, err error) {
		err = c.Act(caller, request, func() error {
			answer, err = decide(c, caller)
			return err
		})
		return answer, err
	})
}

// changeWithHistory reads from the accounting what the core turns out to need, and asks again.
func changeWithHistory[Answer any](ctx context.Context, a *api, request proto.Message, history core.History, decide decision[Answer]) (Answer, error) {
	for {
		answer, err := change(ctx, a, request, decide)
		needs, lacking := errors.AsType[core.NeedsHistory](err)
		if !lacking {
			return answer, err
		}
		for _, subject := range needs {
			history[subject] = &pb.TaskCounts{}
			for ending, err := range a.vault.Ledger.Outcomes(subject.Query()) {
				if err != nil {
					return answer, err
				}
				history.Add(subject, ending)
			}
		}
	}
}

func decideFor[Answer any](ctx context.Context, a *api, intent engine.Intent, decide decision[Answer]) (Answer, error) {
	var answer, none Answer
	who, err := trust.IdentifyUser(ctx)
	if err != nil {
		return none, err
	}
	leave, err := a.turnstile.enter(ctx, who.User.Name)
	if err != nil {
		return none, err
	}
	defer leave()
	if err := a.do(ctx, intent, func(c *core.Core) error {
		if intent == engine.Reads {
			defer leave() // it adds nothing to the commit that it waits for
		}
		caller, err := c.Authorize(who)
		if err == nil {
			answer, err = decide(c, caller)
		}
		return err
	}); err != nil {
		return none, err
	}
	return answer, nil
}
