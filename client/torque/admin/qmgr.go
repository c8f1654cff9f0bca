package admin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// qmgr holds the options and the state of one call of the command.
type qmgr struct {
	commands                       []string
	abort, echo, syntaxOnly, quiet bool

	cluster *client.Client
	stderr  io.Writer
	active  map[pb.Kind][]string
	failed  bool
}

var qmgrCommand = pbs.Command[qmgr]{Name: "qmgr", Operands: "[SERVER]", Options: pbs.Options[qmgr]{
	pbs.Flag('a', "Stop at the first error.", func(m *qmgr) { m.abort = true }),
	pbs.Text('c', "DIRECTIVE", "Run this, and not standard input.", func(m *qmgr, text string) { m.commands = append(m.commands, text) }),
	pbs.Flag('e', "Print each directive before it runs.", func(m *qmgr) { m.echo = true }),
	pbs.Flag('n', "Only check the syntax.", func(m *qmgr) { m.syntaxOnly = true }),
	pbs.Flag('z', "Print no errors or warnings.", func(m *qmgr) { m.quiet = true }),
}}

// errStop ends the reading of directives. It is never printed.
var errStop = errors.New("quit, or an error under -a")

// Qmgr shows and changes queues, nodes and the server.
func Qmgr(args []string) int {
	m := &qmgr{active: map[pb.Kind][]string{}}
	return run(qmgrCommand, m, args, m.main)
}

func (m *qmgr) main(cluster *client.Client, servers []string) int {
	m.cluster, m.stderr = cluster, render.IfElse[io.Writer](m.quiet, io.Discard, os.Stderr)
	if len(servers) > 0 && !m.syntaxOnly {
		m.run(directive.Directive{Verb: directive.Active, Kind: objects.Server, Names: servers})
	}
	var err error
	switch {
	case m.failed:
	case m.commands != nil:
		err = m.runLine(strings.Join(m.commands, "\n"))
	default:
		err = m.readInput()
	}
	if err != nil && !errors.Is(err, errStop) {
		m.failf("qmgr: %v", err)
	}
	return render.If(m.failed, statusFailed)
}

func (m *qmgr) failf(format string, args ...any) {
	m.failed = true
	cli.Say(m.stderr, format, args...)
}

func (m *qmgr) readInput() error {
	prompt := "Qmgr: "
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		prompt, m.echo = "", true
	}
	fmt.Print("Max open servers: 9\n", prompt)
	return directive.Scan("standard input", os.Stdin, func(_ int, line string) error {
		err := m.runLine(line)
		if err == nil {
			fmt.Print(prompt)
		}
		return err
	})
}

func (m *qmgr) runLine(line string) error {
	for _, text := range directive.Split(line) {
		if m.echo {
			cli.Say(os.Stdout, "%s", strings.ReplaceAll(text, "\t", " "))
		}
		switch d, err := directive.Parse(text); {
		case err != nil:
			m.failf("qmgr: %v", err)
			if errors.Is(err, directive.ErrVerb) {
				m.failf("Try 'help' if you are having trouble.")
			}
		case d.Verb == directive.Quit:
			return errStop
		case d.Verb == directive.Help:
			fmt.Print(help())
		case !m.syntaxOnly:
			m.run(d)
		}
		if m.failed && m.abort {
			return errStop
		}
	}
	return nil
}

// report prints an error about the object that a word names. It ignores nil.
func (m *qmgr) report(word string, err error) {
	if err != nil {
		name, _, _ := strings.Cut(word, "@")
		m.failf("qmgr obj=%s svr=default: %v", name, pbs.Explain(err))
	}
}

func (m *qmgr) run(d directive.Directive) {
	d = m.complete(d)
	switch {
	case d.Verb == directive.Active:
		m.activate(d)
	case d.Verb == directive.List, d.Verb == directive.Print:
		m.show(d)
	case len(d.Names) == 0 && d.Verb == directive.Create:
		m.failf("qmgr: Syntax error - name the %s", directive.Nouns[d.Kind])
	case len(d.Names) == 0:
		m.failf("qmgr: No Active %ss, nothing done.", title(d.Kind))
	case d.Verb == directive.Unset && len(d.Assignments) == 0:
		m.failf("qmgr: Syntax error - name an attribute to unset")
	default:
		for _, word := range d.Names {
			err := change(m.cluster, "qmgr", m.stderr, func(draft *objects.Draft) error { return apply(draft, d, word) })
			m.report(word, err)
			if err != nil && m.abort {
				return
			}
		}
	}
}

// complete decides whether the first words of a directive are objects or attributes.
// It also fills in the objects of a directive that names none.
func (m *qmgr) complete(d directive.Directive) directive.Directive {
	takesNames := d.Verb == directive.Unset || d.Verb == directive.List || d.Verb == directive.Print
	if takesNames && len(d.Names) > 0 && len(d.Assignments) == 0 {
		known := objects.CheckName(d.Kind, d.Names[0]) == nil
		if d.Kind == objects.Server && (known || d.Verb == directive.Unset || strings.Contains(d.Names[0], "_")) || known && m.active[d.Kind] != nil {
			d.Names, d.Assignments = nil, objects.Named(d.Names)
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

func apply(draft *objects.Draft, d directive.Directive, word string) error {
	if d.Verb == directive.Create || d.Verb == directive.Delete {
		if strings.HasPrefix(word, "@") {
			return pbs.BadValue.With("name each one to " + string(d.Verb))
		}
		names, err := resolve(draft.Cluster, d.Kind, word)
		act := render.IfElse(d.Verb == directive.Create, draft.Create, draft.Delete)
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

func (m *qmgr) activate(d directive.Directive) {
	if len(d.Names) == 0 {
		cli.Say(os.Stdout, "Active %ss: %s", directive.Nouns[d.Kind], strings.Join(m.active[d.Kind], ","))
		return
	}
	c, err := objects.Read(context.Background(), m.cluster)
	m.report("", err)
	if err == nil {
		m.active[d.Kind] = m.choose(c, d)
	}
}

// choose returns the objects that a directive names, and reports those that do not exist.
func (m *qmgr) choose(c *objects.Cluster, d directive.Directive) (chosen []string) {
	for _, word := range d.Names {
		names, err := existing(c, d.Kind, word)
		m.report(word, err)
		chosen = append(chosen, render.If(err == nil, names)...)
	}
	return chosen
}

func title(kind pb.Kind) string {
	noun := directive.Nouns[kind]
	return strings.ToUpper(noun[:1]) + noun[1:]
}

// show carries out list and print.
func (m *qmgr) show(d directive.Directive) {
	c, err := m.read(d)
	if err != nil {
		m.report(d.Names[0], err)
		return
	}
	out := bufio.NewWriter(os.Stdout)
	if chosen := m.choose(c, d); len(chosen) > 0 {
		write := render.IfElse(d.Verb == directive.List, list, directive.Write)
		write(out, c, d, chosen)
	}
	if err := out.Flush(); err != nil {
		m.failf("qmgr: %v", err)
	}
}

// read checks the attributes that a list or a print names, and fetches what it shows.
func (m *qmgr) read(d directive.Directive) (*objects.Cluster, error) {
	for _, wanted := range d.Assignments {
		if err := objects.CheckName(d.Kind, wanted.Name); err != nil {
			return nil, err
		}
	}
	if d.Verb == directive.List {
		return objects.ReadWithStatus(context.Background(), m.cluster, d.Kind)
	}
	return objects.Read(context.Background(), m.cluster)
}

func list(out *bufio.Writer, c *objects.Cluster, d directive.Directive, names []string) {
	for _, name := range names {
		fmt.Fprintln(out, title(d.Kind), name)
		for _, a := range d.Pick(c.Of(d.Kind, name)) {
			fmt.Fprintf(out, "\t%s = %s\n", a.Name, fold(a))
		}
		fmt.Fprintln(out)
	}
}

// fold breaks a long list between its items.
func fold(a objects.Attribute) string {
	const width, tab = 79, 8
	indent := tab + len(a.Name) + len(" = ")
	items := render.Map(a.Items, cli.Printable)
	for i := range len(items) - 1 {
		items[i] += ","
	}
	return render.Wrap(items, width-indent, "\n"+strings.Repeat(" ", indent))
}

func help() string {
	text := `A directive is VERB server|queue|node [NAME,...] [ATTRIBUTE [= VALUE],...]. The first two words may be cut to a letter.
  create   add queues or nodes            delete   remove them
  set      give values, with = += or -=   unset    take values away
  list     show attributes                print    show the directives that would set them
  active   choose the objects of directives that name none
  quit     leave
`
	for _, kind := range []pb.Kind{objects.Server, objects.Queue, objects.Node} {
		text += "\n" + title(kind) + " attributes:\n"
		for _, a := range render.Filter(objects.Table(kind), func(a config.Attribute) bool { return a.Support == config.Honoured }) {
			text += fmt.Sprintf("  %-20s %s\n", a.Name, a.Help)
		}
	}
	return text
}
