package status

import (
	"bufio"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/policy/jobattr"
)

// Long values are folded at this column, and go on after a tab.
const (
	foldAt   = 78
	tabWidth = 8
)

// block prints the attributes of a job, a queue or the server.
func block(out *bufio.Writer, heading string, attributes []jobattr.Attribute, folded bool) {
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

// fold breaks a value before an item that does not fit, and inside one that still does not.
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

func (v *viewer) full(entries iter.Seq[entry], folded bool) {
	for e := range entries {
		block(v.out, "Job Id: "+e.id.String(), v.attributes(e, false), folded)
	}
}

// xml keeps the document on one line, where tools look for it.
func (v *viewer) xml(entries iter.Seq[entry]) {
	opening := "<?xml version=\"1.0\"?>\n<Data>"
	for e := range entries {
		fmt.Fprintf(v.out, "%s<Job><Job_Id>%s</Job_Id>", opening, render.EscapeXML(e.id.String()))
		elements(v.out, v.attributes(e, true))
		v.out.WriteString("</Job>")
		opening = ""
	}
	if opening == "" {
		v.out.WriteString("</Data>\n")
	}
}

// elements nests neighbours such as Resource_List.mem and Resource_List.nodes in one parent.
func elements(out *bufio.Writer, attributes []jobattr.Attribute) {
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

// elementName makes the name of a site's own resource fit for XML.
func elementName(name string) string {
	letter := func(r rune) bool { return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	return render.IfElse(strings.IndexFunc(name, letter) == 0, "", "_") + strings.Map(func(r rune) rune {
		if letter(r) || strings.ContainsRune("0123456789.-", r) {
			return r
		}
		return '_'
	}, name)
}
