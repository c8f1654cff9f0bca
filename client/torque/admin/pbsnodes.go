package admin

import (
	"bufio"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
)

// nodeRequest is one run of pbsnodes.
type nodeRequest struct {
	all, brief, notes, xml, quiet bool
	server                        string
	changes                       []objects.Assignment
	appended                      string

	stderr io.Writer
	failed bool
}

func setState(operator objects.Operator) func(*nodeRequest, string) error {
	return func(r *nodeRequest, _ string) error {
		r.changes = append(r.changes, objects.Assignment{Name: objects.State, Operator: operator, Value: objects.Offline})
		return nil
	}
}

var pbsnodesOptions = pbs.Options[nodeRequest]{
	{Letter: 'a', Help: "List all attributes. This is the default.", Set: switchOn(func(r *nodeRequest) *bool { return &r.all })},
	{Letter: 'x', Help: "List them as XML.", Set: switchOn(func(r *nodeRequest) *bool { return &r.xml })},
	{Letter: 'l', Help: "List the nodes that are down or offline, or in the state that follows: all, active, busy, down, free, job-exclusive, offline, up.",
		Set: switchOn(func(r *nodeRequest) *bool { return &r.brief })},
	{Letter: 'n', Help: "With -l, show notes.", Set: switchOn(func(r *nodeRequest) *bool { return &r.notes })},
	{Letter: 'o', Help: "Take nodes offline. Their jobs go on.", Set: setState(objects.Add)},
	{Letter: 'c', Help: "Bring them back.", Set: setState(objects.Remove)},
	{Letter: 'r', Help: "The same as -c.", Set: setState(objects.Remove)},
	{Letter: 'N', Argument: "NOTE", Help: "Set their note. An empty one, or n, removes it.", Set: func(r *nodeRequest, note string) error {
		if note == "n" {
			note = ""
		}
		r.changes = append(r.changes, objects.Assignment{Name: config.Note, Operator: objects.Set, Value: note})
		return nil
	}},
	{Letter: 'A', Argument: "NOTE", Help: "Add to their note.", Set: func(r *nodeRequest, note string) error {
		r.appended = note
		return nil
	}},
	{Letter: 'q', Help: "Print no errors.", Set: switchOn(func(r *nodeRequest) *bool { return &r.quiet })},
	{Letter: 's', Argument: "SERVER", Help: "The server, which must be this cluster's.", Set: func(r *nodeRequest, server string) error {
		r.server = server
		return nil
	}},
}

// Pbsnodes shows nodes, and takes them out of use and back.
func Pbsnodes(args []string) int {
	r := &nodeRequest{stderr: os.Stderr}
	cluster, words, status := begin("pbsnodes", "[NODE|:PROPERTY]...", pbsnodesOptions, r, args)
	if cluster == nil {
		return min(status, 1)
	}
	defer cluster.Close()
	if r.quiet {
		r.stderr = io.Discard
	}
	switch changing := r.changes != nil || r.appended != ""; {
	case !changing:
		r.check(r.show(cluster, words))
	case len(words) == 0 || r.all || r.brief || r.xml:
		r.check(errors.New("-o, -c, -r, -N and -A take the names of nodes, and do not go with -a, -l or -x"))
	default:
		for _, word := range words {
			r.check(change(cluster, "pbsnodes", r.stderr, func(d *objects.Draft) error { return r.mark(d, word+"@"+r.server) }))
		}
	}
	if r.failed {
		return 1
	}
	return 0
}

func (r *nodeRequest) check(err error) {
	if err != nil {
		r.failed = true
		cli.Say(r.stderr, "pbsnodes: %v", pbs.Explain(err))
	}
}

func (r *nodeRequest) mark(d *objects.Draft, word string) error {
	if strings.HasPrefix(word, "@") { // an empty variable in a script must not close the cluster
		return objects.ErrUnknownNode
	}
	nodes, err := existing(d.Cluster, objects.Node, word)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		err := assign(d, objects.Node, node, r.changes...)
		if note := r.appended; err == nil && note != "" {
			if d.Node(node).Value(config.Note) != "" {
				note = ", " + note
			}
			err = d.Assign(objects.Node, node, objects.Assignment{Name: config.Note, Operator: objects.Add, Value: note})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stateFilter gives the test that a word after -l stands for, or nil.
func stateFilter(c *objects.Cluster, word string) func(node string) bool {
	in := func(states ...string) func(string) bool {
		return func(node string) bool {
			return slices.ContainsFunc(c.States(node), func(state string) bool { return slices.Contains(states, state) })
		}
	}
	closed := in(objects.Down, objects.Offline)
	switch word = strings.ToLower(word); word {
	case "":
		return closed
	case "all":
		return func(string) bool { return true }
	case "up":
		return func(node string) bool { return !closed(node) }
	case "active":
		return func(node string) bool { return c.Used(node) > 0 }
	case "busy":
		return in(objects.Exclusive)
	case objects.Down, objects.Free, objects.Offline, objects.Exclusive, "job-sharing", "reserve", "unknown", "state-unknown":
		return in(word)
	}
	return nil
}

func (r *nodeRequest) show(cluster *client.Client, words []string) error {
	c, err := objects.Survey(context.Background(), cluster, objects.Node)
	if err != nil {
		return err
	}
	if len(c.Nodes()) == 0 {
		return pbs.Code{Text: "Server has no node list"}.With("no node has joined")
	}
	passes := stateFilter(c, "")
	if r.brief && len(words) > 0 && stateFilter(c, words[0]) != nil {
		passes, words = stateFilter(c, words[0]), words[1:]
	}
	if len(words) == 0 {
		words = []string{""}
	}
	var nodes []string
	for _, word := range words {
		some, err := existing(c, objects.Node, word+"@"+r.server)
		nodes = append(nodes, some...)
		r.check(err)
	}
	if r.brief {
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return !passes(node) })
	}
	out := bufio.NewWriter(os.Stdout)
	switch {
	case len(nodes) == 0 && r.failed:
	case r.xml:
		writeXML(out, c, nodes)
	case r.brief:
		writeStates(out, c, nodes, r.notes)
	default:
		writeBlocks(out, c, nodes)
	}
	return out.Flush()
}

func writeBlocks(out *bufio.Writer, c *objects.Cluster, nodes []string) {
	for _, node := range nodes {
		fmt.Fprintln(out, node)
		for _, a := range c.Node(node) {
			cli.Say(out, "     %s = %s", a.Name, a.Value())
		}
		fmt.Fprintln(out)
	}
}

func writeStates(out *bufio.Writer, c *objects.Cluster, nodes []string, notes bool) {
	for _, node := range nodes {
		all := c.Node(node)
		if note := all.Value(config.Note); notes && note != "" {
			cli.Say(out, "%-20s %-26s %s", node, all.Value(objects.State), note)
		} else {
			cli.Say(out, "%-20s %s", node, all.Value(objects.State))
		}
	}
}

func writeXML(out *bufio.Writer, c *objects.Cluster, nodes []string) {
	element := func(name, text string) {
		fmt.Fprintf(out, "<%s>", name)
		_ = xml.EscapeText(out, []byte(cli.Printable(text))) // Flush reports it
		fmt.Fprintf(out, "</%s>", name)
	}
	out.WriteString("<Data>")
	for _, node := range nodes {
		out.WriteString("<Node>")
		element("name", node)
		for _, a := range c.Node(node) {
			element(a.Name, a.Value())
		}
		out.WriteString("</Node>")
	}
	out.WriteString("</Data>\n")
}
