package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// column is one column of the job table. As in Grid Engine, a heading does not always sit above its values.
type column struct {
	shown   bool
	heading string
	// width is positive for text, which is cut to fit, and negative for numbers, which are set right and never cut.
	width int
	value func(*row) string
}

// jobColumns describe the job. A line that continues another leaves them blank.
func (opt Options) jobColumns() []column {
	return []column{
		{true, "job-ID ", -opt.Layout.JobWidth, func(r *row) string { return number(r.job.Id) }},
		{true, "prior  ", -7, priorityColumn((*pb.JobPriority).GetScore, 5)},
		{opt.Priorities || opt.Urgency, "nurg   ", -7, priorityColumn((*pb.JobPriority).GetRelativeUrgency, 5)},
		{opt.Priorities, "npprior", -7, priorityColumn((*pb.JobPriority).GetRelativePriority, 5)},
		{opt.Priorities || opt.Tickets, "ntckts ", -7, priorityColumn((*pb.JobPriority).GetRelativeTickets, 5)},
		{opt.Urgency, "urg", -8, priorityColumn(urgency, 0)},
		{opt.Urgency, "rrcontr", -8, priorityColumn((*pb.JobPriority).GetResourceUrgency, 0)},
		{opt.Urgency, "wtcontr", -8, priorityColumn((*pb.JobPriority).GetWaitingUrgency, 0)},
		{opt.Urgency, "dlcontr", -8, priorityColumn((*pb.JobPriority).GetDeadlineUrgency, 0)},
		{opt.Priorities, " ppri", -5, func(r *row) string { return number(r.job.Priority) }},
		{true, "name", 10, func(r *row) string { return string(r.job.Name) }},
		{true, "user", 12, func(r *row) string { return r.job.Owner }},
		{opt.Tickets, "project", 16, func(r *row) string { return cmp.Or(r.job.Project, "NA") }},
		{opt.Tickets, "department", 10, func(r *row) string { return cmp.Or(r.job.Department, "NA") }},
		{true, "state", 5, func(r *row) string { return r.state }},
		{!opt.Tickets || opt.Urgency || opt.Priorities || opt.SlotUsage, "submit/start at", 19, timeColumn()},
		{opt.Urgency, " deadline", 19, func(r *row) string { return render.Time(r.job.Spec.GetDeadline(), detail.TimeLayout) }},
	}
}

func urgency(s *pb.JobPriority) float64 {
	return s.GetResourceUrgency() + s.GetWaitingUrgency() + s.GetDeadlineUrgency()
}

func tickets(s *pb.JobPriority) float64 {
	return s.GetOverrideTickets() + s.GetFunctionalTickets() + s.GetShareTreeTickets()
}

// priorityColumn shows a part of a row's priority, with so many decimals.
func priorityColumn(part func(*pb.JobPriority) float64, places int) func(*row) string {
	return func(r *row) string { return decimal(part(r.priority), places) }
}

// timeColumn shows a row's time. It keeps the last text, since hundreds of jobs may share a second.
func timeColumn() func(*row) string {
	second, text := int64(0), ""
	return func(r *row) string {
		if at := r.time(); at.GetSeconds() != second || text == "" {
			second, text = at.GetSeconds(), at.AsTime().Local().Format(detail.TimeLayout)
		}
		return text
	}
}

// placeColumns describe where and how the job runs. Only the tasks follow them.
func (t *jobTable) placeColumns() []column {
	return []column{
		{t.Tickets, "cpu        mem     io     ", -26, func(r *row) string {
			if u, known := r.usage(); known {
				return fmt.Sprintf("%s%s %.5f %.5f", render.If(u.CPU < 86400, "0:"), detail.Clock(u.CPU), u.Memory, u.IO)
			}
			return render.If(r.run != nil, "NA         NA      NA     ")
		}},
		{t.Tickets, "tckts", -5, priorityColumn(tickets, 0)},
		{t.Tickets, "ovrts", -5, func(r *row) string { return number(r.job.Spec.GetOverrideTickets()) }},
		{t.Tickets, "otckt", -5, priorityColumn((*pb.JobPriority).GetOverrideTickets, 0)},
		{t.Tickets, "ftckt", -5, priorityColumn((*pb.JobPriority).GetFunctionalTickets, 0)},
		{t.Tickets, "stckt", -5, priorityColumn((*pb.JobPriority).GetShareTreeTickets, 0)},
		{t.Tickets, "share", 5, func(r *row) string { return decimal(t.share(r), 2) }},
		{!t.ByQueue, "queue", t.QueueWidth, func(r *row) string { return r.queue }},
		{t.showsClass(), "jclass", t.Layout.ClassWidth, func(r *row) string { return r.job.Class }},
		{!t.EachSlot, "slots", -5, func(r *row) string { return number(r.slots) }},
		{t.EachSlot, "master", 6, func(r *row) string { return r.role }},
	}
}

func (opt Options) showsClass() bool { return !opt.ByQueue && opt.Layout.ClassWidth > 0 }

// jobTable writes rows in the columns that the options choose.
type jobTable struct {
	Options
	out        *bufio.Writer
	job, place []column
	// allTickets is the sum over the listed jobs.
	allTickets float64
}

func newJobTable(out *bufio.Writer, options Options, jobs []*pb.JobStatus) *jobTable {
	t := &jobTable{Options: options, out: out}
	for _, job := range jobs {
		t.allTickets += tickets(job.Priorities)
	}
	hidden := func(c column) bool { return !c.shown }
	t.job, t.place = slices.DeleteFunc(t.jobColumns(), hidden), slices.DeleteFunc(t.placeColumns(), hidden)
	return t
}

// share is a row's part of the tickets of all listed jobs.
func (t *jobTable) share(r *row) float64 { return tickets(r.priority) / cmp.Or(t.allTickets, 1) }

func (t *jobTable) heading() {
	for _, c := range slices.Concat(t.job, t.place) {
		t.cell(c.heading, max(c.width, -c.width))
	}
	t.out.WriteString("ja-task-ID " + render.If(t.SlotUsage, "task-ID state cpu        mem     io      stat failed ") + "\n")
}

// ruleLength is as long as the plain heading, and grows by about as much as the heading does.
func (opt Options) ruleLength() int {
	return 83 + opt.QueueWidth + render.If(opt.showsClass(), opt.Layout.ClassWidth+1) + render.If(opt.EachSlot, 1) + render.If(opt.SlotUsage, 53) + render.If(opt.Tickets, 79) + render.If(opt.Urgency, 64) + render.If(opt.Priorities, 35)
}

func (t *jobTable) rows(margin string, rows []row) {
	for r := range t.lines(rows) {
		t.out.WriteString(margin)
		for _, c := range t.job {
			t.cell(render.If(!r.continues, c.value(r)), c.width)
		}
		for _, c := range t.place {
			t.cell(c.value(r), c.width)
		}
		t.out.WriteString(cmp.Or(r.taskList(), "       "))
		if t.SlotUsage && r.run.GetAllocation().GetParallelEnvironment() != "" {
			if u, known := r.usage(); known {
				fmt.Fprintf(t.out, "%16s%-5s %s %.5f %.5f ", "", r.state, detail.Clock(u.CPU), u.Memory, u.IO)
			}
		}
		t.out.WriteByte('\n')
		if t.Requests && !r.continues {
			detail.RequestsText(t.out, r.job, r.run.GetAllocation(), t.Definitions, !t.NoBinding)
		}
	}
}

func (t *jobTable) cell(text string, width int) {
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

func writeRule(out *bufio.Writer, character string, length int) {
	out.WriteString(strings.Repeat(character, length) + "\n")
}

type Jobs struct {
	Options
	Live     []*pb.JobStatus
	Finished []*pb.AccountingRecord
	Queues   []*pb.QueueStatus
}

// ShownQueues are the queue instances to list.
func (l Jobs) ShownQueues() []*pb.QueueStatus {
	return render.Filter(l.Queues, func(q *pb.QueueStatus) bool { return !l.SkipIdle || q.Used > 0 })
}

// runningRows has the rows of running jobs, for a list that is not grouped by queue.
func (l Jobs) runningRows() (rows []row) {
	if !l.EachSlot {
		return runRows(l.Live)
	}
	shares := rowsByInstance(l.Live, true)
	for _, q := range l.Queues {
		rows = append(rows, shares[jobinfo.Instance(q)]...)
	}
	return rows
}

// Text writes the table. Without a job or a queue to show it writes nothing.
func (l Jobs) Text(out *bufio.Writer) {
	t := newJobTable(out, l.Options, l.Live)
	if l.ByQueue {
		l.textByQueue(t)
	} else if running, pending, finished := l.runningRows(), pendingRows(l.Live), finishedRows(l.Finished); len(running)+len(pending)+len(finished) > 0 {
		t.heading()
		writeRule(out, "-", l.ruleLength())
		t.rows("", running)
		t.rows("", pending)
		t.rows("", finished)
	}
}

func (l Jobs) textByQueue(t *jobTable) {
	dashes, hashes := 51+t.QueueWidth+render.If(t.Tickets, 108), 76+render.If(t.Tickets, 110)
	shares := rowsByInstance(l.Live, l.EachSlot)
	for i, q := range l.ShownQueues() {
		if i == 0 {
			fmt.Fprintf(t.out, "%-*s qtype resv/used/tot. %-8.8s arch          states\n", t.QueueWidth, "queuename", cli.Printable(cmp.Or(t.LoadName, "load_avg")))
		}
		writeRule(t.out, "-", dashes)
		t.queueText(t.out, q)
		t.rows("", shares[jobinfo.Instance(q)])
	}
	section := func(banner string, rows []row) {
		if len(rows) > 0 {
			t.out.WriteByte('\n')
			writeRule(t.out, "#", hashes)
			t.out.WriteString(banner + "\n")
			writeRule(t.out, "#", hashes)
			t.rows("", rows)
		}
	}
	section(strings.Repeat(" - PENDING JOBS", 5), pendingRows(l.Live))
	section(" -"+strings.Repeat("-  FINISHED JOBS  ", 4)+"--  ", finishedRows(l.Finished))
}

// XML is Text as XML. Both of its sections are there even when empty.
func (l Jobs) XML(out *bufio.Writer) {
	t := newJobTable(out, l.Options, l.Live)
	detail.QstatDocument(out, "job_info", "qstat", func(w render.XML) {
		w.Element("queue_info", func(w render.XML) {
			if !l.ByQueue {
				t.rowsXML(w, "running", l.runningRows())
				return
			}
			shares := rowsByInstance(l.Live, l.EachSlot)
			for _, q := range l.ShownQueues() {
				w.Element("Queue-List", func(w render.XML) {
					l.queueXML(w, q)
					t.rowsXML(w, "running", shares[jobinfo.Instance(q)])
				})
			}
		})
		w.Element("job_info", func(w render.XML) {
			t.rowsXML(w, "pending", pendingRows(l.Live))
			t.rowsXML(w, "zombie", finishedRows(l.Finished))
		})
	})
}

func (t *jobTable) rowsXML(w render.XML, state string, rows []row) {
	for r := range t.lines(rows) {
		w.Element("job_list", func(w render.XML) { t.rowXML(w, r) }, "state", state)
	}
}

func (t *jobTable) rowXML(w render.XML, r *row) {
	s := r.priority
	w.Text("JB_job_number", number(r.job.Id))
	w.Text("JAT_prio", decimal(s.GetScore(), 5))
	w.Optional("JAT_ntix", render.If(t.Tickets || t.Priorities, decimal(s.GetRelativeTickets(), 5)))
	w.Optional("JB_nppri", render.If(t.Priorities, decimal(s.GetRelativePriority(), 5)))
	w.Optional("JB_nurg", render.If(t.Urgency || t.Priorities, decimal(s.GetRelativeUrgency(), 5)))
	if t.Urgency {
		w.Text("JB_rrcontr", decimal(s.GetResourceUrgency(), 0))
		w.Text("JB_wtcontr", decimal(s.GetWaitingUrgency(), 0))
		w.Text("JB_dlcontr", decimal(s.GetDeadlineUrgency(), 0))
	}
	w.Optional("JB_priority", render.If(t.Priorities, number(r.job.Priority)))
	w.Text("JB_name", string(r.job.Name))
	w.Text("JB_owner", r.job.Owner)
	if t.Tickets {
		w.Text("JB_project", r.job.Project)
		w.Text("JB_department", r.job.Department)
	} else if t.Requests {
		w.Optional("JB_project", r.job.Project) // Open OnDemand looks for it here
	}
	w.Text("state", r.state)
	w.Text(render.IfElse(r.run != nil, "JAT_start_time", "JB_submission_time"), r.time().AsTime().Local().Format(t.Layout.XMLTime))
	w.Optional("JB_deadline", render.If(t.Urgency, render.Time(r.job.Spec.GetDeadline(), t.Layout.XMLTime)))
	if t.Tickets {
		if u, known := r.usage(); known {
			w.Text("cpu_usage", decimal(u.CPU, 5))
			w.Text("mem_usage", decimal(u.Memory, 5))
			w.Text("io_usage", decimal(u.IO, 5))
		}
		w.Text("tickets", decimal(tickets(r.priority), 0))
		w.Text("JB_override_tickets", number(r.job.Spec.GetOverrideTickets()))
		w.Text("JB_jobshare", number(r.job.Spec.GetShare()))
		w.Text("otickets", decimal(r.priority.GetOverrideTickets(), 0))
		w.Text("ftickets", decimal(r.priority.GetFunctionalTickets(), 0))
		w.Text("stickets", decimal(r.priority.GetShareTreeTickets(), 0))
		w.Text("JAT_share", decimal(t.share(r), 5))
	}
	if !t.ByQueue {
		w.Text("queue_name", r.queue)
	}
	if t.Layout.ClassWidth > 0 {
		w.Text("jclass_name", r.job.Class)
	}
	w.Optional("master", r.role)
	w.Text("slots", number(r.slots))
	w.Optional("tasks", r.taskList())
	if t.Requests {
		detail.RequestsXML(w, r.job, r.run.GetAllocation(), t.Definitions, !t.NoBinding)
	}
}
