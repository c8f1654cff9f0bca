package directive

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/torque/objects"
)

// Pick gives the attributes that the directive names, or all if it names none.
func (d Directive) Pick(all objects.Attributes) objects.Attributes {
	return slices.DeleteFunc(all, func(a objects.Attribute) bool {
		base, _, _ := strings.Cut(a.Name, ".")
		return len(d.Assignments) > 0 && !slices.ContainsFunc(d.Assignments, func(wanted objects.Assignment) bool {
			return strings.EqualFold(wanted.Name, a.Name) || strings.EqualFold(wanted.Name, base)
		})
	})
}

// Write prints the directives that would make the named objects. For the whole server, that includes its queues.
func Write(out *bufio.Writer, c *objects.Cluster, d Directive, names []string) {
	heading := func(text string) { fmt.Fprintf(out, "#\n# %s\n#\n", text) }
	switch d.Kind {
	case objects.Server:
		if len(d.Assignments) == 0 {
			Write(out, c, Directive{Kind: objects.Queue}, c.Queues())
		}
		heading("Set server attributes.")
		writeSettings(out, "server", d.Pick(c.Server()))
		return
	case objects.Queue:
		heading("Create queues and set their attributes.")
	case objects.Node:
		heading("Create nodes and set their properties.")
	}
	for _, name := range names {
		object := Nouns[d.Kind] + " " + name
		heading("Create and define " + object)
		fmt.Fprintln(out, "create", object)
		writeSettings(out, object, d.Pick(c.Of(d.Kind, name)))
	}
}

func writeSettings(out *bufio.Writer, object string, all objects.Attributes) {
	for _, a := range slices.DeleteFunc(all, func(a objects.Attribute) bool { return a.ReadOnly }) {
		operator := "="
		for _, item := range a.Items {
			for _, piece := range Quote(item) {
				fmt.Fprintln(out, "set", object, a.Name, operator, piece)
				operator = "+="
			}
		}
	}
}
