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
	"gridiron/client/render"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
)

// pbsnodes is one run of pbsnodes.
type pbsnodes struct {
	all, brief, notes, xml, quiet bool
	server                        string
	changes                       []objects.Assignment
	appended                      string

	stderr io.Writer
	failed bool
}

func setOffline(operator objects.Operator) func(*pbsnodes) {
	return func(p *pbsnodes) {
		p.changes = append(p.changes, objects.Assignment{Name: objects.State, Operator: operator, Value: objects.Offline})
	}
}

var pbsnodesCommand = pbs.Command[pbsnodes]{Name: "pbsnodes", Operands: "[NODE|:PROPERTY]...", Options: pbs.Options[pbsnodes]{
	pbs.Flag('a', "List all attributes. This is the default.", func(p *pbsnodes) { p.all = true }),
	pbs.Flag('x', "List them as XML.", func(p *pbsnodes) { p.xml = true }),
	pbs.Flag('l', "List the nodes that are down or offline, or in the state that follows: all, active, busy, down, free, job-exclusive, offline, up.", func(p *pbsnodes) { p.brief = true }),
	pbs.Flag('n', "With -l, show notes.", func(p *pbsnodes) { p.notes = true }),
	pbs.Flag('o', "Take nodes offline. Their jobs go on.", setOffline(objects.Add)),
	pbs.Flag('c', "Bring them back.", setOffline(objects.Remove)),
	pbs.Flag('r', "The same as -c.", setOffline(objects.Remove)),
	pbs.Text('N', "NOTE", "Set their note. An empty one, or n, removes it.", func(p *pbsnodes, note string) {
		p.changes = append(p.changes, objects.Assignment{Name: config.Note, Operator: objects.Set, Value: render.If(note != "n", note)})
	}),
	pbs.Text('A', "NOTE", "Add to their note.", func(p *pbsnodes, note string) { p.appended = note }),
	pbs.Flag('q', "Print no errors.", func(p *pbsnodes) { p.quiet = true }),
	pbs.Text('s', "SERVER", "The server, which must be this cluster's.", func(p *pbsnodes, server string) { p.server = server }),
}}

// Pbsnodes shows nodes, and takes them out of use and back.
func Pbsnodes(args []string) int {
	p := new(pbsnodes)
	return min(run(pbsnodesCommand, p, args, p.run), 1) // unlike the other commands, pbsnodes exits with 1 for a misuse too
}

func (p *pbsnodes) run(cluster *client.Client, words []string) int {
	p.stderr = render.IfElse[io.Writer](p.quiet, io.Discard, os.Stderr)
	switch changing := p.changes != nil || p.appended != ""; {
	case !changing:
		p.check(p.show(cluster, words))
	case len(words) == 0 || p.all || p.brief || p.xml:
		p.check(errors.New("-o, -c, -r, -N and -A take the names of nodes, and do not go with -a, -l or -x"))
	default:
		for _, word := range words {
			p.check(change(cluster, "pbsnodes", p.stderr, func(d *objects.Draft) error { return p.update(d, word+"@"+p.server) }))
		}
	}
	return render.If(p.failed, 1)
}

func (p *pbsnodes) check(err error) {
	if err != nil {
		p.failed = true
		cli.Say(p.stderr, "pbsnodes: %v", pbs.Explain(err))
	}
}

func (p *pbsnodes) update(d *objects.Draft, word string) error {
	if strings.HasPrefix(word, "@") { // an empty variable in a script must not close the cluster
		return objects.ErrUnknownNode
	}
	nodes, err := existing(d.Cluster, objects.Node, word)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		err := assign(d, objects.Node, node, p.changes...)
		if err == nil && p.appended != "" {
			note := render.If(d.Node(node).Note() != "", ", ") + p.appended
			err = d.Assign(objects.Node, node, objects.Assignment{Name: config.Note, Operator: objects.Add, Value: note})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stateFilter returns the test that a word after -l stands for, or nil if the word is no state.
func stateFilter(word string) func(objects.NodeInfo) bool {
	in := func(states ...string) func(objects.NodeInfo) bool {
		return func(node objects.NodeInfo) bool {
			return slices.ContainsFunc(node.States(), func(state string) bool { return slices.Contains(states, state) })
		}
	}
	closed := in(objects.Down, objects.Offline)
	switch word := strings.ToLower(word); word {
	case "":
		return closed
	case "all":
		return func(objects.NodeInfo) bool { return true }
	case "up":
		return func(node objects.NodeInfo) bool { return !closed(node) }
	case "active":
		return func(node objects.NodeInfo) bool { return node.Used() > 0 }
	case "busy":
		return in(objects.Exclusive)
	case objects.Down, objects.Free, objects.Offline, objects.Exclusive, "job-sharing", "reserve", "unknown", "state-unknown":
		return in(word)
	}
	return nil
}

func (p *pbsnodes) show(cluster *client.Client, words []string) error {
	c, err := objects.ReadWithStatus(context.Background(), cluster, objects.Node)
	if err != nil {
		return err
	}
	if len(c.Nodes()) == 0 {
		return pbs.Code{Text: "Server has no node list"}.With("no node has joined")
	}
	passes := stateFilter("")
	if p.brief && len(words) > 0 && stateFilter(words[0]) != nil {
		passes, words = stateFilter(words[0]), words[1:]
	}
	if len(words) == 0 {
		words = []string{""}
	}
	var nodes []objects.NodeInfo
	for _, word := range words {
		some, err := existing(c, objects.Node, word+"@"+p.server)
		nodes = append(nodes, render.Map(some, c.Node)...)
		p.check(err)
	}
	if p.brief {
		nodes = render.Filter(nodes, passes)
	}
	out := bufio.NewWriter(os.Stdout)
	switch {
	case len(nodes) == 0 && p.failed:
	case p.xml:
		writeXML(out, nodes)
	case p.brief:
		writeStates(out, nodes, p.notes)
	default:
		writeBlocks(out, nodes)
	}
	return out.Flush()
}

func writeBlocks(out *bufio.Writer, nodes []objects.NodeInfo) {
	for _, node := range nodes {
		fmt.Fprintln(out, node.Name)
		for _, a := range node.Attributes() {
			cli.Say(out, "     %s = %s", a.Name, a.Value())
		}
		fmt.Fprintln(out)
	}
}

func writeStates(out *bufio.Writer, nodes []objects.NodeInfo, notes bool) {
	for _, node := range nodes {
		states := strings.Join(node.States(), ",")
		if notes && node.Note() != "" {
			cli.Say(out, "%-20s %-26s %s", node.Name, states, node.Note())
		} else {
			cli.Say(out, "%-20s %s", node.Name, states)
		}
	}
}

func writeXML(out *bufio.Writer, nodes []objects.NodeInfo) {
	element := func(name, text string) {
		fmt.Fprintf(out, "<%s>", name)
		_ = xml.EscapeText(out, []byte(cli.Printable(text))) // a write error shows at Flush
		fmt.Fprintf(out, "</%s>", name)
	}
	out.WriteString("<Data>")
	for _, node := range nodes {
		out.WriteString("<Node>")
		element("name", node.Name)
		for _, a := range node.Attributes() {
			element(a.Name, a.Value())
		}
		out.WriteString("</Node>")
	}
	out.WriteString("</Data>\n")
}
