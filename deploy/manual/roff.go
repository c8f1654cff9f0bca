package manual

import (
	"fmt"
	"strings"

	"gridiron/proto/wire"
)

// page builds a man page in roff. Its methods escape their text, so that no text is read as a roff request.
type page struct {
	strings.Builder
	name    string
	section int
}

var escaper = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n.", "\n\\&.")

func escape(text string) string { return `\&` + escaper.Replace(text) }

func newPage(name string, section int, summary string) *page {
	p := &page{name: name, section: section}
	// Names are neither hyphenated nor stretched, so that they can be searched for and copied.
	fmt.Fprintf(p, ".TH %s %d \"\" \"Gridiron %s\" \"Gridiron Manual\"\n.nh\n.ad l\n", strings.ToUpper(name), section, wire.Version)
	p.heading("Name")
	fmt.Fprintf(p, "%s \\- %s\n", name, escaper.Replace(summary))
	return p
}

func (p *page) heading(text string)   { fmt.Fprintf(p, ".SH %s\n", strings.ToUpper(text)) }
func (p *page) paragraph(text string) { fmt.Fprintf(p, ".PP\n%s\n", escape(text)) }
func (p *page) example(text string)   { fmt.Fprintf(p, ".PP\n.EX\n%s\n.EE\n", escape(text)) }

func term(name, argument string) string {
	return strings.TrimSuffix(`\fB`+escape(name)+`\fR \fI`+escape(argument), ` \fI\&`) + `\fR`
}

func (p *page) usage(name, rest string) { fmt.Fprintf(p, ".PP\n%s\n", term(name, rest)) }

func (p *page) item(name, argument, help string) {
	fmt.Fprintf(p, ".TP\n%s\n%s\n", term(name, argument), escape(help))
}

// seeAlso ends a page with related man pages, and with the pages of the installed manual that guides names.
func (p *page) seeAlso(guides string, pages ...string) {
	p.heading("See also")
	p.paragraph(strings.Join(pages, ", "))
	p.paragraph("In share/doc/gridiron, under /usr or wherever Gridiron is installed: " + guides)
}
