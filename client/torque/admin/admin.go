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
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

const failure = 2

// begin reads a command line and finds the cluster. Without one, the command is over and has that status.
func begin[T any](name, operands string, table pbs.Options[T], settings *T, args []string) (cluster *client.Client, words []string, status int) {
	words, status, proceed := table.Read(name, operands, settings, args)
	if !proceed {
		return nil, nil, status
	}
	cluster, err := client.Dial()
	if err != nil {
		cli.Say(os.Stderr, "%s: %v", name, err)
		return nil, nil, failure
	}
	return cluster, words, 0
}

func switchOn[T any](field func(*T) *bool) func(*T, string) error {
	return func(settings *T, _ string) error {
		*field(settings) = true
		return nil
	}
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

// resolve gives the objects that NAME[@SERVER] stands for, whether or not they exist.
// Without a name that is all of them, and :PROPERTY is the nodes that have it.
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
		nodes := slices.DeleteFunc(c.Nodes(), func(node string) bool { return !slices.Contains(c.Properties(node), property) })
		if len(nodes) == 0 {
			return nil, objects.ErrUnknownNode.With("no node has the property " + property)
		}
		return nodes, nil
	}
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
