package render

import (
	"bufio"
	"fmt"
	"strings"

	"gridiron/client/cli"
)

var entities = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&apos;", `"`, "&quot;",
	"\n", "&#10;", "\r", "&#13;", "\t", "&#9;", "\uFFFE", `\ufffe`, "\uFFFF", `\uffff`,
)

// EscapeXML makes any bytes fit for an element or an attribute. What XML cannot hold is spelt as a Go escape.
func EscapeXML(text string) string { return cli.Printable(entities.Replace(text)) }

// XML writes one element to a line. Tools read these documents with regular expressions,
// so the indentation and the quotes must be exact, which encoding/xml does not allow.
//
// Attributes are passed as name, value, name, value. Write errors show when Out is flushed.
type XML struct {
	Out *bufio.Writer
	// Indent precedes each element, and Step is added to it for the element's children.
	Indent, Step string
	// Quote encloses the values of attributes.
	Quote string
}

// Document writes a whole document. The root's attributes are written as they are.
func (w XML) Document(root, attributes string, body func(XML)) {
	fmt.Fprintf(w.Out, "<?xml version='1.0'?>\n<%s %s>\n", root, attributes)
	body(w)
	fmt.Fprintf(w.Out, "</%s>\n", root)
}

func (w XML) Element(name string, body func(XML), attributes ...string) {
	w.open(name, attributes)
	w.Out.WriteString(">\n")
	body(XML{w.Out, w.Indent + w.Step, w.Step, w.Quote})
	w.Out.WriteString(w.Indent + "</" + name + ">\n")
}

func (w XML) Text(name, text string, attributes ...string) {
	w.Raw(name, EscapeXML(text), attributes...)
}

// Raw is Text for content that must not be escaped.
func (w XML) Raw(name, content string, attributes ...string) {
	w.open(name, attributes)
	w.Out.WriteString(">" + content + "</" + name + ">\n")
}

// Empty writes an element that has nothing but attributes.
func (w XML) Empty(name string, attributes ...string) {
	w.open(name, attributes)
	w.Out.WriteString("/>\n")
}

// Optional is Text, but writes nothing if the text is empty.
func (w XML) Optional(name, text string, attributes ...string) {
	if text != "" {
		w.Text(name, text, attributes...)
	}
}

// Zeros writes elements that hold 0.
func (w XML) Zeros(names ...string) {
	for _, name := range names {
		w.Text(name, "0")
	}
}

func (w XML) open(name string, attributes []string) {
	w.Out.WriteString(w.Indent + "<" + name)
	for i := 0; i+1 < len(attributes); i += 2 {
		w.Out.WriteString(" " + attributes[i] + "=" + w.Quote + EscapeXML(attributes[i+1]) + w.Quote)
	}
}

// List writes an element with a child for each item, or nothing if there is no item.
func List[Item any](w XML, name, child string, items []Item, body func(XML, Item)) {
	Group(w, name, items, func(w XML, item Item) {
		w.Element(child, func(w XML) { body(w, item) })
	})
}

// Group is List for a body that writes each child itself.
func Group[Item any](w XML, name string, items []Item, body func(XML, Item)) {
	if len(items) == 0 {
		return
	}
	w.Element(name, func(w XML) {
		for _, item := range items {
			body(w, item)
		}
	})
}
