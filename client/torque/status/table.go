package status

import (
	"cmp"
	"fmt"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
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
