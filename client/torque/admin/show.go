package admin

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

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
		for _, a := range slices.DeleteFunc(objects.Table(kind), func(a config.Attribute) bool { return a.Support != config.Honoured }) {
			text += fmt.Sprintf("  %-20s %s\n", a.Name, a.Help)
		}
	}
	return text
}
