package listing

import (
	"bufio"
	"strings"

	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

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
					t.rowsXML(w, "running", shares[detail.Instance(q)])
				})
			}
		})
		w.Element("job_info", func(w render.XML) {
			t.rowsXML(w, "pending", pendingRows(l.Live))
			t.rowsXML(w, "zombie", finishedRows(l.Finished))
		})
	})
}

func (opt Options) queueXML(w render.XML, q *pb.QueueStatus) {
	w.Text("name", detail.Instance(q))
	w.Text("qtype", queueType(q))
	w.Text("slots_used", number(q.Used))
	w.Text("slots_resv", number(q.Reserved))
	w.Text("slots_total", number(q.Slots))
	w.Optional("load_avg", opt.load(q, 5))
	w.Optional("arch", q.Arch)
	w.Optional("state", QueueState(q))
	w.Optional("load-alarm-reason", strings.Join(opt.alarms(q), "\n"))
	w.Optional("suspend-alarm-reason", strings.Join(opt.suspendAlarms(q), "\n"))
	for _, message := range opt.errors(q) {
		w.Text("message", message)
	}
	for _, o := range opt.offers(q.Offers) {
		w.Text("resource", detail.Value(o), "name", o.Name, "type", detail.Dominance(o))
	}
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
	w.Text(render.IfElse(r.run != nil, "JAT_start_time", "JB_submission_time"), r.time().AsTime().Local().Format(detail.XMLTimeLayout))
	w.Optional("JB_deadline", render.If(t.Urgency, r.deadline(detail.XMLTimeLayout)))
	if t.Tickets {
		t.ticketsXML(w, r)
	}
	if !t.ByQueue {
		w.Text("queue_name", r.queue)
	}
	w.Optional("master", r.role)
	w.Text("slots", number(r.slots))
	w.Optional("tasks", r.taskList())
	if t.Requests {
		detail.RequestsXML(w, r.job, r.run.GetAllocation(), t.Definitions, !t.NoBinding)
	}
}

func (t *jobTable) ticketsXML(w render.XML, r *row) {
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
