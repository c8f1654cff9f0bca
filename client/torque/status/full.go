package status

import (
	"bufio"
	"fmt"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
)

// Long values are folded at this column, and go on after a tab.
const (
	foldAt   = 78
	tabWidth = 8
)

// writeBlock prints the attributes of a job, a queue or the server.
func writeBlock(out *bufio.Writer, heading string, attributes []jobattr.Attribute, folded bool) {
	cli.Say(out, "%s", heading)
	for _, a := range attributes {
		label, value := "    "+a.Name+" = ", cli.Printable(a.Value)
		if folded {
			value = fold(value, len(label))
		}
		out.WriteString(label + value + "\n")
	}
	out.WriteByte('\n')
}

// fold breaks a value before an item that does not fit on the line, and inside an item that is longer than a line.
func fold(value string, column int) string {
	var folded strings.Builder
	for item := range strings.SplitAfterSeq(value, ",") {
		if folded.Len() > 0 && item != "" && column+utf8.RuneCountInString(item) > foldAt {
			folded.WriteString("\n\t")
			column = tabWidth + 1
		}
		for _, r := range item {
			if column >= foldAt && r != ',' {
				folded.WriteString("\n\t")
				column = tabWidth
			}
			folded.WriteRune(r)
			column++
		}
	}
	return folded.String()
}

// writeXML adds a job to a document that stays on one line, where tools look for it.
func writeXML(out *bufio.Writer, job pbs.ID, attributes []jobattr.Attribute, first bool) {
	fmt.Fprintf(out, "%s<Job><Job_Id>%s</Job_Id>", render.If(first, "<?xml version=\"1.0\"?>\n<Data>"), render.EscapeXML(job.String()))
	writeElements(out, attributes)
	out.WriteString("</Job>")
}

// writeElements nests neighbours such as Resource_List.mem and Resource_List.nodes in one parent.
func writeElements(out *bufio.Writer, attributes []jobattr.Attribute) {
	for i, a := range attributes {
		parent, name, nested := strings.Cut(a.Name, ".")
		sibling := func(j int) bool {
			return j >= 0 && j < len(attributes) && strings.HasPrefix(attributes[j].Name, parent+".")
		}
		if !nested {
			name = parent
		} else if !sibling(i - 1) {
			out.WriteString("<" + parent + ">")
		}
		name = elementName(name)
		out.WriteString("<" + name + ">" + render.EscapeXML(a.Value) + "</" + name + ">")
		if nested && !sibling(i+1) {
			out.WriteString("</" + parent + ">")
		}
	}
}

// elementName makes a resource's name, which the administrator may have chosen, valid in XML.
func elementName(name string) string {
	letter := func(r rune) bool { return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	return render.IfElse(strings.IndexFunc(name, letter) == 0, "", "_") + strings.Map(func(r rune) rune {
		if letter(r) || strings.ContainsRune("0123456789.-", r) {
			return r
		}
		return '_'
	}, name)
}
