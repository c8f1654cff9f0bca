// Package admin is Torque's commands for the administrator: qmgr, pbsnodes, and those that open and close queues.
package admin

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

const statusFailed = 2

func Synopses() []cli.Synopsis {
	switches := render.Map([]string{"qstart", "qstop", "qenable", "qdisable"}, func(name string) cli.Synopsis { return queueCommand(name).Synopsis() })
	return append([]cli.Synopsis{qmgrCommand.Synopsis(), pbsnodesCommand.Synopsis()}, switches...)
}

// run reads a command line into settings, connects to the cluster, and returns the exit status of body.
func run[T any](c pbs.Command[T], settings *T, args []string, body func(cluster *client.Client, operands []string) int) int {
	return c.Run(settings, args, func(operands []string) int {
		cluster, err := client.Dial()
		if err != nil {
			cli.Say(os.Stderr, "%s: %v", c.Name, pbs.Explain(err))
			return statusFailed
		}
		defer cluster.Close()
		return body(cluster, operands)
	})
}

// change makes the changes that plan drafts, and prints their warnings.
func change(cluster *client.Client, command string, stderr io.Writer, plan func(*objects.Draft) error) error {
	warnings, err := objects.Change(context.Background(), cluster, plan)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		cli.Say(stderr, "%s: warning: %s", command, warning)
	}
	return nil
}

func checkServer(c *objects.Cluster, name string) error {
	if !c.IsServer(name) {
		return pbs.NoServer.With(fmt.Sprintf("this cluster's server is %s, not %s", c.Head, name))
	}
	return nil
}

// resolve returns the names that NAME[@SERVER] stands for, whether or not those objects exist.
// An empty name stands for all objects of the kind, and :PROPERTY for the nodes that have that property.
func resolve(c *objects.Cluster, kind pb.Kind, word string) ([]string, error) {
	name, server, _ := strings.Cut(word, "@")
	if err := checkServer(c, server); err != nil {
		return nil, err
	}
	switch property, chosen := strings.CutPrefix(name, ":"); {
	case kind == objects.Server:
		return []string{c.Head}, checkServer(c, name)
	case kind == objects.Queue && name == "":
		return c.Queues(), nil
	case kind == objects.Queue:
		return []string{name}, nil
	case name == "" || property == "ALL":
		return c.Nodes(), nil
	case !chosen:
		return []string{c.Host(name)}, nil
	default:
		nodes := slices.DeleteFunc(c.Nodes(), func(node string) bool { return !slices.Contains(c.Node(node).Properties(), property) })
		if len(nodes) == 0 {
			return nil, objects.ErrUnknownNode.With("no node has the property " + property)
		}
		return nodes, nil
	}
}

// existing is resolve for objects that must be there.
func existing(c *objects.Cluster, kind pb.Kind, word string) ([]string, error) {
	names, err := resolve(c, kind, word)
	if kind != objects.Server && slices.ContainsFunc(names, func(name string) bool { return !c.Has(kind, name) }) {
		return nil, objects.ErrUnknown(kind)
	}
	return names, err
}

// assign changes every object that a word stands for.
func assign(d *objects.Draft, kind pb.Kind, word string, assignments ...objects.Assignment) error {
	names, err := resolve(d.Cluster, kind, word)
	for _, name := range names {
		for _, a := range assignments {
			if err == nil {
				err = d.Assign(kind, name, a)
			}
		}
	}
	return err
}

// Qstart lets queues start or route their jobs.
func Qstart(args []string) int { return switchQueues("qstart", config.Started, "True", args) }

// Qstop keeps queues from starting or routing jobs.
func Qstop(args []string) int { return switchQueues("qstop", config.Started, "False", args) }

func Qenable(args []string) int { return switchQueues("qenable", config.Enabled, "True", args) }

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
