package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// column is one column of the job table. Headings do not always sit above their values, as tools know them.
type column struct {
	shown   bool
	heading string
	// width is positive for text, which is cut to fit, and negative for numbers, which are set right and never cut.
	width int
	value func(*row) string
}

// jobColumns are those that a continuing line leaves blank.
func (f Form) jobColumns() []column {
	return []column{
		{true, "job-ID ", -7, func(r *row) string { return number(r.job.Id) }},
		{true, "prior  ", -7, relative((*pb.JobPriority).GetScore)},
		{f.Priorities || f.Urgency, "nurg   ", -7, relative((*pb.JobPriority).GetRelativeUrgency)},
		{f.Priorities, "npprior", -7, relative((*pb.JobPriority).GetRelativePriority)},
		{f.Priorities || f.Tickets, "ntckts ", -7, relative((*pb.JobPriority).GetRelativeTickets)},
		{f.Urgency, "urg", -8, whole(urgency)},
		{f.Urgency, "rrcontr", -8, whole((*pb.JobPriority).GetResourceUrgency)},
		{f.Urgency, "wtcontr", -8, whole((*pb.JobPriority).GetWaitingUrgency)},
		{f.Urgency, "dlcontr", -8, whole((*pb.JobPriority).GetDeadlineUrgency)},
		{f.Priorities, " ppri", -5, func(r *row) string { return number(r.job.Priority) }},
		{true, "name", 10, func(r *row) string { return string(r.job.Name) }},
		{true, "user", 12, func(r *row) string { return r.job.Owner }},
		{f.Tickets, "project", 16, func(r *row) string { return cmp.Or(r.job.Project, "NA") }},
		{f.Tickets, "department", 10, func(r *row) string { return cmp.Or(r.job.Department, "NA") }},
		{true, "state", 5, func(r *row) string { return r.state }},
		{!f.Tickets || f.Urgency || f.Priorities || f.SlotUsage, "submit/start at", 19, moments()},
		{f.Urgency, " deadline", 19, func(r *row) string { return r.deadline(detail.TimeLayout) }},
	}
}

// moments writes a row's time. Jobs come by the hundred within a second.
func moments() func(*row) string {
	second, text := int64(0), ""
	return func(r *row) string {
		if at := r.time(); at.GetSeconds() != second || text == "" {
			second, text = at.GetSeconds(), at.AsTime().Local().Format(detail.TimeLayout)
		}
		return text
	}
}

// placeColumns are the rest, up to the tasks.
func (l *Listing) placeColumns() []column {
	f := l.Form
	return []column{
		{f.Tickets, "cpu        mem     io     ", -26, func(r *row) string {
			if u, known := r.usage(); known {
				return fmt.Sprintf("%s%s %.5f %.5f", render.If(u.CPU < 86400, "0:"), detail.Clock(u.CPU), u.Memory, u.IO)
			}
			return render.If(r.run != nil, "NA         NA      NA     ")
		}},
		{f.Tickets, "tckts", -5, whole(tickets)},
		{f.Tickets, "ovrts", -5, func(r *row) string { return number(r.job.Spec.GetOverrideTickets()) }},
		{f.Tickets, "otckt", -5, whole((*pb.JobPriority).GetOverrideTickets)},
		{f.Tickets, "ftckt", -5, whole((*pb.JobPriority).GetFunctionalTickets)},
		{f.Tickets, "stckt", -5, whole((*pb.JobPriority).GetShareTreeTickets)},
		{f.Tickets, "share", 5, func(r *row) string { return decimal(l.share(r), 2) }},
		{!f.ByQueue, "queue", f.QueueWidth, func(r *row) string { return r.queue }},
		{!f.EachSlot, "slots", -5, func(r *row) string { return number(r.slots) }},
		{f.EachSlot, "master", 6, func(r *row) string { return r.role }},
	}
}

// jobTable writes rows in the columns of a form.
type jobTable struct {
	*Listing
	out        *bufio.Writer
	job, place []column
}

func (l *Listing) jobTable(out *bufio.Writer) jobTable {
	hidden := func(c column) bool { return !c.shown }
	return jobTable{l, out, slices.DeleteFunc(l.jobColumns(), hidden), slices.DeleteFunc(l.placeColumns(), hidden)}
}

func (t jobTable) heading() {
	for _, c := range slices.Concat(t.job, t.place) {
		t.cell(c.heading, max(c.width, -c.width))
	}
	t.out.WriteString("ja-task-ID " + render.If(t.SlotUsage, "task-ID state cpu        mem     io      stat failed ") + "\n")
}

// ruleLength is as long as the plain heading, and grows by about as much as the heading does.
func (f Form) ruleLength() int {
	return 83 + f.QueueWidth + render.If(f.EachSlot, 1) + render.If(f.SlotUsage, 53) + render.If(f.Tickets, 79) + render.If(f.Urgency, 64) + render.If(f.Priorities, 35)
}

func (t jobTable) rows(margin string, rows []row) {
	for r := range t.lines(rows) {
		t.out.WriteString(margin)
		for _, c := range t.job {
			t.cell(render.If(!r.continues, c.value(r)), c.width)
		}
		for _, c := range t.place {
			t.cell(c.value(r), c.width)
		}
		t.tasks(r)
		if t.Requests && !r.continues {
			detail.RequestsText(t.out, r.job, r.run.GetAllocation(), t.Definitions, !t.NoBinding)
		}
	}
}

// tasks ends a line.
func (t jobTable) tasks(r *row) {
	t.out.WriteString(cmp.Or(r.taskList(), "       "))
	if t.SlotUsage && r.run.GetAllocation().GetParallelEnvironment() != "" {
		if u, known := r.usage(); known {
			fmt.Fprintf(t.out, "%16s%-5s %s %.5f %.5f ", "", r.state, detail.Clock(u.CPU), u.Memory, u.IO)
		}
	}
	t.out.WriteByte('\n')
}

func (t jobTable) cell(text string, width int) {
	text = cli.Printable(text)
	room := max(width, -width) - utf8.RuneCountInString(text)
	padding := strings.Repeat(" ", max(room, 0))
	switch {
	case width < 0:
		t.out.WriteString(padding)
		t.out.WriteString(text)
	case room < 0:
		t.out.WriteString(string([]rune(text)[:width]))
	default:
		t.out.WriteString(text)
		t.out.WriteString(padding)
	}
	t.out.WriteByte(' ')
}

func rule(out *bufio.Writer, character string, length int) {
	out.WriteString(strings.Repeat(character, length) + "\n")
}

// JobsText writes qstat's list of jobs. Without a job or a queue to show it writes nothing.
func (l *Listing) JobsText(out *bufio.Writer) {
	t := l.jobTable(out)
	if l.ByQueue {
		t.byQueue()
	} else if running, pending, finished := l.running(), l.pending(), l.finished(); len(running)+len(pending)+len(finished) > 0 {
		t.heading()
		rule(out, "-", l.ruleLength())
		t.rows("", running)
		t.rows("", pending)
		t.rows("", finished)
	}
}

func (t jobTable) byQueue() {
	dashes, hashes := 51+t.QueueWidth+render.If(t.Tickets, 108), 76+render.If(t.Tickets, 110)
	shares := t.shares()
	for i, q := range t.ShownQueues() {
		if i == 0 {
			t.queueHeading(t.out)
		}
		rule(t.out, "-", dashes)
		t.queueText(t.out, q)
		t.rows("", shares[detail.Instance(q)])
	}
	section := func(banner string, rows []row) {
		if len(rows) > 0 {
			t.out.WriteByte('\n')
			rule(t.out, "#", hashes)
			t.out.WriteString(banner + "\n")
			rule(t.out, "#", hashes)
			t.rows("", rows)
		}
	}
	section(strings.Repeat(" - PENDING JOBS", 5), t.pending())
	section(" -"+strings.Repeat("-  FINISHED JOBS  ", 4)+"--  ", t.finished())
}
