package admin

import (
	"os"
	"slices"

	"gridiron/client/cli"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
)

// Qstart lets queues start or route their jobs.
func Qstart(args []string) int { return switchQueues("qstart", config.Started, "True", args) }

// Qstop keeps them from that.
func Qstop(args []string) int { return switchQueues("qstop", config.Started, "False", args) }

// Qenable lets queues accept jobs.
func Qenable(args []string) int { return switchQueues("qenable", config.Enabled, "True", args) }

// Qdisable keeps them from that.
func Qdisable(args []string) int { return switchQueues("qdisable", config.Enabled, "False", args) }

func switchQueues(name, attribute, value string, args []string) int {
	const synopsis = "[QUEUE][@SERVER]..."
	cluster, queues, status := begin(name, synopsis, pbs.Options[struct{}]{}, nil, args)
	if cluster == nil {
		return status
	}
	defer cluster.Close()
	if len(queues) == 0 || slices.Contains(queues, "") {
		cli.Say(os.Stderr, "usage: %s %s", name, synopsis)
		return failure
	}
	for _, queue := range queues {
		err := change(cluster, name, os.Stderr, func(d *objects.Draft) error {
			return assign(d, objects.Queue, queue, objects.Assignment{Name: attribute, Operator: objects.Set, Value: value})
		})
		if err != nil {
			cli.Say(os.Stderr, "%s: %v %s", name, pbs.Explain(err), queue)
			status = failure
		}
	}
	return status
}
