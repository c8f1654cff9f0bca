package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// manager is one run of qmgr.
type manager struct {
	commands                     []string
	abort, echo, rehearse, quiet bool

	cluster *client.Client
	stderr  io.Writer
	active  map[pb.Kind][]string
	failed  bool
}

var qmgrOptions = pbs.Options[manager]{
	{Letter: 'a', Help: "Stop at the first error.", Set: switchOn(func(m *manager) *bool { return &m.abort })},
	{Letter: 'c', Argument: "DIRECTIVE", Help: "Run this, and not standard input.", Set: func(m *manager, text string) error {
		m.commands = append(m.commands, text)
		return nil
	}},
	{Letter: 'e', Help: "Print each directive before it runs.", Set: switchOn(func(m *manager) *bool { return &m.echo })},
	{Letter: 'n', Help: "Only check the syntax.", Set: switchOn(func(m *manager) *bool { return &m.rehearse })},
	{Letter: 'z', Help: "Print no errors or warnings.", Set: switchOn(func(m *manager) *bool { return &m.quiet })},
}

var errStop = errors.New("qmgr has been told to stop")

// Qmgr shows and changes queues, nodes and the server.
func Qmgr(args []string) int {
	m := &manager{stderr: os.Stderr, active: map[pb.Kind][]string{}}
	cluster, servers, status := begin("qmgr", "[SERVER]", qmgrOptions, m, args)
	if m.cluster = cluster; cluster == nil {
		return status
	}
	defer cluster.Close()
	if m.quiet {
		m.stderr = io.Discard
	}
	if len(servers) > 0 && !m.rehearse {
		m.run(directive.Directive{Verb: directive.Active, Kind: objects.Server, Names: servers})
	}
	var err error
	switch {
	case m.failed:
	case m.commands != nil:
		err = m.line(strings.Join(m.commands, "\n"))
	default:
		err = m.converse()
	}
	if err != nil && !errors.Is(err, errStop) {
		m.complain("qmgr: %v", err)
	}
	if m.failed {
		return failure
	}
	return 0
}

func (m *manager) complain(format string, args ...any) {
	m.failed = true
	cli.Say(m.stderr, format, args...)
}

func (m *manager) converse() error {
	prompt := "Qmgr: "
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		prompt, m.echo = "", true
	}
	fmt.Print("Max open servers: 9\n", prompt)
	return directive.Scan("standard input", os.Stdin, func(_ int, line string) error {
		err := m.line(line)
		if err == nil {
			fmt.Print(prompt)
		}
		return err
	})
}

func (m *manager) line(line string) error {
	for _, text := range directive.Split(line) {
		if m.echo {
			cli.Say(os.Stdout, "%s", strings.ReplaceAll(text, "\t", " "))
		}
		switch d, err := directive.Parse(text); {
		case err != nil:
			if m.complain("qmgr: %v", err); errors.Is(err, directive.ErrVerb) {
				m.complain("Try 'help' if you are having trouble.")
			}
		case d.Verb == directive.Quit:
			return errStop
		case d.Verb == directive.Help:
			fmt.Print(help())
		case !m.rehearse:
			m.run(d)
		}
		if m.failed && m.abort {
			return errStop
		}
	}
	return nil
}

// check reports what went wrong with one object.
func (m *manager) check(word string, err error) bool {
	if err != nil {
		name, _, _ := strings.Cut(word, "@")
		m.complain("qmgr obj=%s svr=default: %v", name, pbs.Explain(err))
	}
	return err == nil
}

func (m *manager) run(d directive.Directive) {
	d = m.complete(d)
	switch {
	case d.Verb == directive.Active:
		m.activate(d)
	case d.Verb == directive.List, d.Verb == directive.Print:
		m.show(d)
	case len(d.Names) == 0 && d.Verb == directive.Create:
		m.complain("qmgr: Syntax error - name the %s", directive.Nouns[d.Kind])
	case len(d.Names) == 0:
		m.complain("qmgr: No Active %ss, nothing done.", title(d.Kind))
	case d.Verb == directive.Unset && len(d.Assignments) == 0:
		m.complain("qmgr: Syntax error - name an attribute to unset")
	default:
		for _, word := range d.Names {
			err := change(m.cluster, "qmgr", m.stderr, func(draft *objects.Draft) error { return carryOut(draft, d, word) })
			if !m.check(word, err) && m.abort {
				return
			}
		}
	}
}

// complete tells attributes from names, and fills in the objects of a directive that names none.
func (m *manager) complete(d directive.Directive) directive.Directive {
	takesNames := d.Verb == directive.Unset || d.Verb == directive.List || d.Verb == directive.Print
	if takesNames && len(d.Names) > 0 && len(d.Assignments) == 0 {
		known := objects.CheckName(d.Kind, d.Names[0]) == nil
		if d.Kind == objects.Server && (known || d.Verb == directive.Unset || strings.Contains(d.Names[0], "_")) || known && m.active[d.Kind] != nil {
			for _, name := range d.Names {
				d.Assignments = append(d.Assignments, objects.Assignment{Name: name})
			}
			d.Names = nil
		}
	}
	switch {
	case len(d.Names) > 0, d.Verb == directive.Active, d.Verb == directive.Create:
	case m.active[d.Kind] != nil:
		d.Names = m.active[d.Kind]
	case d.Kind == objects.Server, d.Verb == directive.List, d.Verb == directive.Print:
		d.Names = []string{""}
	}
	return d
}

func carryOut(draft *objects.Draft, d directive.Directive, word string) error {
	if d.Verb == directive.Create || d.Verb == directive.Delete {
		if strings.HasPrefix(word, "@") {
			return pbs.BadValue.With("name each one to " + string(d.Verb))
		}
		names, err := resolve(draft.Cluster, d.Kind, word)
		act := map[directive.Verb]func(pb.Kind, string) error{directive.Create: draft.Create, directive.Delete: draft.Delete}[d.Verb]
		for _, name := range names {
			if err == nil {
				err = act(d.Kind, name)
			}
		}
		if err != nil || d.Verb == directive.Delete {
			return err
		}
	}
	return assign(draft, d.Kind, word, d.Assignments...)
}

func (m *manager) activate(d directive.Directive) {
	if len(d.Names) == 0 {
		cli.Say(os.Stdout, "Active %ss: %s", directive.Nouns[d.Kind], strings.Join(m.active[d.Kind], ","))
		return
	}
	c, err := objects.Read(context.Background(), m.cluster)
	if !m.check("", err) {
		return
	}
	m.active[d.Kind] = nil
	for _, word := range d.Names {
		if names, err := existing(c, d.Kind, word); m.check(word, err) {
			m.active[d.Kind] = append(m.active[d.Kind], names...)
		}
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
