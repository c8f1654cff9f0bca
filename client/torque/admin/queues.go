package admin

import (
	"os"
	"slices"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
)

// Qstart lets queues start or route their jobs.
func Qstart(args []string) int { return switchQueues("qstart", config.Started, "True", args) }

// Qstop keeps queues from starting or routing jobs.
func Qstop(args []string) int { return switchQueues("qstop", config.Started, "False", args) }

// Qenable lets queues accept jobs.
func Qenable(args []string) int { return switchQueues("qenable", config.Enabled, "True", args) }

// Qdisable keeps queues from accepting jobs.
func Qdisable(args []string) int { return switchQueues("qdisable", config.Enabled, "False", args) }

func queueCommand(name string) pbs.Command[struct{}] {
	return pbs.Command[struct{}]{Name: name, Operands: queueOperands}
}

const queueOperands = "[QUEUE][@SERVER]..."

// switchQueues is a command that gives one attribute of queues a fixed value.
func switchQueues(name, attribute, value string, args []string) int {
	return run(queueCommand(name), nil, args, func(cluster *client.Client, queues []string) (status int) {
		if len(queues) == 0 || slices.Contains(queues, "") {
			cli.Say(os.Stderr, "usage: %s %s", name, queueOperands)
			return statusFailed
		}
		for _, queue := range queues {
			err := change(cluster, name, os.Stderr, func(d *objects.Draft) error {
				return assign(d, objects.Queue, queue, objects.Assignment{Name: attribute, Operator: objects.Set, Value: value})
			})
			if err != nil {
				cli.Say(os.Stderr, "%s: %v %s", name, pbs.Explain(err), queue)
				status = statusFailed
			}
		}
		return status
	})
}
