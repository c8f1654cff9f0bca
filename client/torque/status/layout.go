package status

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
)

// blank is a cell with nothing to show.
const blank = " -- "

const briefHeading = `Job ID                    Name             User            Time Use S Queue
------------------------- ---------------- --------------- -------- - -----
`

// shortID drops as much of the server's name as does not fit. What is left is still an id.
func (q *query) shortID(e entry, width int) string {
	text := e.id.String()
	if q.long || len(text) <= width {
		return text
	}
	return strings.TrimSuffix(text[:max(width, strings.Index(text, "."))], ".")
}

// brief writes a row of the usual table, and the heading above the first.
func (q *query) brief(sess *session, e entry, first bool) {
	const nameWidth, ellipsis = 16, "..."
	name, used := []rune(cli.Printable(e.name())), "0"
	if len(name) > nameWidth && !q.long {
		name = append([]rune(ellipsis), name[len(name)-nameWidth+len(ellipsis):]...)
	}
	if e.started() != nil {
		used = reslist.Clock(jobattr.CPUTime(e.usage()))
	}
	sess.Out.WriteString(render.If(first, briefHeading))
	cli.Say(sess.Out, "%-25s  %-16s %-15s %8s %c %-15s", q.shortID(e, 25), string(name), e.Owner, used, e.state, e.queue())
}

const wideHeading = `                                                                                  Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------
`

const diskHeading = `                                                          Req'd       Req'd       Elap
Job ID                  Username    Queue     NDS   TSK   Memory      Time    S   Time     BIG  FAST   PFS
----------------------- ----------- -------- ----- ------ --------- --------- - --------- ----- ----- -----
`

// wide is brief for the table of -a.
func (q *query) wide(sess *session, e entry, first bool) {
	if first {
		fmt.Fprintf(sess.Out, "\n%s: \n%s", sess.snapshot.Head, render.IfElse(q.disks, diskHeading, wideHeading))
	}
	sess.Out.WriteString(q.wideRow(sess, e))
	if q.hosts {
		hosts := cmp.Or(jobattr.ExecHost(e.allocation()), blank)
		sess.Out.WriteString(render.IfElse(q.oneLine, "   "+hosts, "\n"+foldHosts(hosts)))
	}
	sess.Out.WriteByte('\n')
	if q.comments {
		cli.Say(sess.Out, "   %s", cmp.Or(e.comment(), blank))
	}
}

func (q *query) wideRow(sess *session, e entry) string {
	resources := e.resources()
	hosts := resources.Value(reslist.Nodect)
	if granted := jobattr.Hosts(e.allocation()); hosts == "" && granted != nil {
		hosts = fmt.Sprint(len(granted))
	}
	session := render.IfElse(e.sessionID() != 0, fmt.Sprint(e.sessionID()), blank)
	elapsed := render.IfElse(e.run != nil, reslist.Clock(uint64(e.elapsed(sess.now).Seconds())), blank)
	cut := func(text string, width int) string {
		return fmt.Sprintf("%-*s", width, render.IfElse(q.long, text, fmt.Sprintf("%.*s", width, text)))
	}
	who := fmt.Sprintf("%-23s %s %s", q.shortID(e, 23), cut(e.Owner, 11), cut(e.queue(), 8))
	amounts := fmt.Sprintf("%5s %6d %9s %9s %c %9s", cmp.Or(hosts, blank), e.processors(),
		q.size(cmp.Or(resources.Value(reslist.Memory), resources.Value("vmem"))),
		cmp.Or(resources.Value(reslist.Walltime), resources.Value("cput"), blank), e.state, elapsed)
	if q.disks {
		return cli.Printable(fmt.Sprintf("%s %s %5s %5[3]s %5[3]s", who, amounts, blank))
	}
	return cli.Printable(fmt.Sprintf("%s %s %6s %s", who, cut(cli.Printable(e.name()), 16), session, amounts))
}

// unit is what -G and -M show sizes in.
type unit struct {
	bytes  uint64
	suffix string
}

// size shows an amount in the unit of -G or -M. It rounds up, so that a small request does not look like none.
func (q *query) size(text string) string {
	bytes, err := reslist.Size.Amount(text)
	if err != nil || q.unit.bytes == 0 {
		return cmp.Or(text, blank)
	}
	return fmt.Sprint((bytes+q.unit.bytes-1)/q.unit.bytes, q.unit.suffix)
}

// foldHosts breaks exec_host before a "+".
func foldHosts(hosts string) string {
	const margin = "   "
	terms := render.Map(strings.Split(hosts, "+"), func(term string) string { return "+" + term })
	terms[0] = terms[0][1:]
	return margin + render.Wrap(terms, foldAt-len(margin), "\n"+margin)
}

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
