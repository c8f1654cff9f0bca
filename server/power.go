package server

import (
	"context"
	"errors"
	"slices"

	"gridiron/execd/host/program"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// powerCallsAtOnce keeps a large cluster from starting a thousand programs in one second.
const powerCallsAtOnce = 64

// callPowerProgram runs in a goroutine of its own, and tells the core how the program has ended.
func (l *loop) callPowerProgram(call core.PowerCall) {
	ctx, cancel := context.WithDeadlineCause(l.hosts.daemon, call.Deadline, errors.New("it had not ended within boot_timeout"))
	defer cancel()
	err := l.powerCalls.Acquire(ctx, 1)
	if err == nil {
		err = program.Run(ctx, call.Program.User, append(slices.Clip(call.Program.Words), call.Host))
		l.powerCalls.Release(1)
	}
	problem := ""
	if err != nil {
		problem = wire.Text(err.Error())
		l.log.Warn("a power program has failed", "host", call.Host, "error", problem)
	}
	// If the core does not hear of it, it goes by the timeout.
	_, _ = decide(l.hosts.daemon, l.leadership, engine.Changes, func(c *core.Core) (struct{}, error) {
		c.Power.Called(call, problem)
		return struct{}{}, nil
	})
}
