// Package torque runs the Torque commands that show and control jobs. The commands are in the folders below.
package torque

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/torque/pbs"
)

// Call is one call of a command, and its exit status so far.
type Call struct {
	*remote.Call
	command string
	status  int
	// failures, if it is not nil, gets what would be printed as an error.
	failures *[]error
}

// Run reads a command line into settings, and calls body with the operands. It returns the exit status of the last failure, or 0.
func Run[T any](c pbs.Command[T], settings *T, args []string, body func(*Call, []string) error) int {
	return c.Run(settings, args, func(operands []string) int {
		call := &Call{Call: &remote.Call{Out: new(bufio.Writer)}, command: c.Name}
		call.Fail(remote.Run(os.Stdout, func(connected *remote.Call) error {
			call.Call = connected
			return body(call, operands)
		}))
		return call.status
	})
}

// Do runs the body of a command for a library. It prints nothing, and returns the failures.
func Do(ctx context.Context, cluster *client.Client, body func(*Call) error) error {
	var failures []error
	call := &Call{Call: &remote.Call{Ctx: ctx, Cluster: cluster, Out: bufio.NewWriter(io.Discard)}, failures: &failures}
	call.Fail(body(call))
	return errors.Join(failures...)
}

// Fail reports an error in Torque's words, after what has been printed so far. It ignores nil.
func (c *Call) Fail(err error) {
	if err != nil && c.failures != nil {
		*c.failures = append(*c.failures, pbs.Explain(err))
	} else if err != nil {
		problem := pbs.Explain(err)
		c.Out.Flush()
		cli.Say(os.Stderr, "%s: %v", c.command, problem)
		c.status = problem.Status
	}
}
