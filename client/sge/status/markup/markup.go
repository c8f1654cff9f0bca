// Package markup writes XML in Grid Engine's layout: one element to a line, as
// the tools that read it by regular expression need.
package markup

import (
	"bufio"
	"fmt"
	"strings"

	"gridiron/client/cli"
)

// Declaration is the first line of every document.
const Declaration = "<?xml version='1.0'?>\n"

// Schemas starts the name by which a document's schema is known. Nothing fetches it.
const Schemas = "http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/"

var entities = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&apos;", `"`, "&quot;",
	"\n", "&#10;", "\r", "&#13;", "\t", "&#9;", "\uFFFE", `\ufffe`, "\uFFFF", `\uffff`,
)

// Escape makes any bytes fit for an element or an attribute. What XML cannot hold is spelt as a Go escape.
func Escape(text string) string { return cli.Printable(entities.Replace(text)) }

// Writer writes the inside of a document. Attributes are given as name, value, name, value.
type Writer struct {
	out          *bufio.Writer
	indent, step string
}

// Document writes a whole qstat document. Errors show when out is flushed.
func Document(out *bufio.Writer, root, schema string, body func(Writer)) {
	Root(out, root, `  xmlns:xsd="`+Schemas+"qstat/"+schema+`.xsd"`, "  ", body)
}

// Root writes a document whose root has these attributes, and whose levels are indented by step.
func Root(out *bufio.Writer, name, attributes, step string, body func(Writer)) {
	fmt.Fprintf(out, "%s<%s%s>\n", Declaration, name, attributes)
	body(Writer{out, step, step})
	fmt.Fprintf(out, "</%s>\n", name)
}

// Element writes an element that holds others.
func (w Writer) Element(name string, body func(Writer), attributes ...string) {
	w.open(name, attributes)
	w.out.WriteString(">\n")
	body(Writer{w.out, w.indent + w.step, w.step})
	w.out.WriteString(w.indent + "</" + name + ">\n")
}

// Text writes an element that holds text.
func (w Writer) Text(name, text string, attributes ...string) {
	w.open(name, attributes)
	w.out.WriteString(">" + Escape(text) + "</" + name + ">\n")
}

// Empty writes an element that has nothing but attributes.
func (w Writer) Empty(name string, attributes ...string) {
	w.open(name, attributes)
	w.out.WriteString("/>\n")
}

// Optional is Text, unless there is none.
func (w Writer) Optional(name, text string) {
	if text != "" {
		w.Text(name, text)
	}
}

// Zeros writes elements that hold 0.
func (w Writer) Zeros(names ...string) {
	for _, name := range names {
		w.Text(name, "0")
	}
}

func (w Writer) open(name string, attributes []string) {
	w.out.WriteString(w.indent + "<" + name)
	for i := 0; i+1 < len(attributes); i += 2 {
		w.out.WriteString(" " + attributes[i] + `="` + Escape(attributes[i+1]) + `"`)
	}
}

// List writes an element with a child for each item, or nothing if there is no item.
func List[Item any](w Writer, name, child string, items []Item, body func(Writer, Item)) {
	Group(w, name, items, func(w Writer, item Item) {
		w.Element(child, func(w Writer) { body(w, item) })
	})
}

// Group is List for a body that writes each child itself.
func Group[Item any](w Writer, name string, items []Item, body func(Writer, Item)) {
	if len(items) == 0 {
		return
	}
	w.Element(name, func(w Writer) {
		for _, item := range items {
			body(w, item)
		}
	})
}
