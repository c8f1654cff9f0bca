// Package torque runs the Torque commands that show and control jobs. The commands are in the folders below.
package torque

import (
	"bufio"
	"context"
	"os"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/torque/pbs"
)

// Call is one call of a command, which is connected to the cluster.
type Call struct {
	Ctx     context.Context
	Cluster *client.Client
	Out     *bufio.Writer

	command string
	status  int
}

// Run reads a command line into settings, and calls body with the operands. It returns the exit status of the last failure, or 0.
func Run[T any](c pbs.Command[T], settings *T, args []string, body func(*Call, []string) error) int {
	return c.Run(settings, args, func(operands []string) int {
		call := &Call{command: c.Name, Out: new(bufio.Writer)}
		call.Fail(remote.Run(os.Stdout, func(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
			call.Ctx, call.Cluster, call.Out = ctx, cluster, out
			return body(call, operands)
		}))
		return call.status
	})
}

// Fail reports an error in Torque's words, after what has been printed so far. It ignores nil.
func (c *Call) Fail(err error) {
	if err != nil {
		problem := pbs.Explain(err)
		c.Out.Flush()
		cli.Say(os.Stderr, "%s: %v", c.command, problem)
		c.status = problem.Status
	}
}
