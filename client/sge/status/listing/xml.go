package listing

import (
	"bufio"
	"strings"

	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// JobsXML is JobsText as XML. Both of its sections are there even when empty.
func (l *Listing) JobsXML(out *bufio.Writer) {
	detail.QstatDocument(out, "job_info", "qstat", func(w render.XML) {
		w.Element("queue_info", func(w render.XML) {
			if !l.ByQueue {
				l.rowsXML(w, "running", l.running())
				return
			}
			shares := l.shares()
			for _, q := range l.ShownQueues() {
				w.Element("Queue-List", func(w render.XML) {
					l.queueXML(w, q)
					l.rowsXML(w, "running", shares[detail.Instance(q)])
				})
			}
		})
		w.Element("job_info", func(w render.XML) {
			l.rowsXML(w, "pending", l.pending())
			l.rowsXML(w, "zombie", l.finished())
		})
	})
}

func (f Form) queueXML(w render.XML, q *pb.QueueStatus) {
	w.Text("name", detail.Instance(q))
	w.Text("qtype", queueType(q))
	w.Text("slots_used", number(q.Used))
	w.Text("slots_resv", number(q.Reserved))
	w.Text("slots_total", number(q.Slots))
	w.Optional("load_avg", f.load(q, 5))
	w.Optional("arch", q.Arch)
	w.Optional("state", QueueState(q))
	w.Optional("load-alarm-reason", strings.Join(f.alarms(q), "\n"))
	w.Optional("suspend-alarm-reason", strings.Join(f.suspendAlarms(q), "\n"))
	for _, message := range f.errors(q) {
		w.Text("message", message)
	}
	for _, o := range f.offers(q.Offers) {
		w.Text("resource", detail.Value(o), "name", o.Name, "type", detail.Dominance(o))
	}
}

func (l *Listing) rowsXML(w render.XML, state string, rows []row) {
	for r := range l.lines(rows) {
		w.Element("job_list", func(w render.XML) { l.rowXML(w, r) }, "state", state)
	}
}

func (l *Listing) rowXML(w render.XML, r *row) {
	f, s := l.Form, r.standing
	w.Text("JB_job_number", number(r.job.Id))
	w.Text("JAT_prio", decimal(s.GetScore(), 5))
	w.Optional("JAT_ntix", render.If(f.Tickets || f.Priorities, decimal(s.GetRelativeTickets(), 5)))
	w.Optional("JB_nppri", render.If(f.Priorities, decimal(s.GetRelativePriority(), 5)))
	w.Optional("JB_nurg", render.If(f.Urgency || f.Priorities, decimal(s.GetRelativeUrgency(), 5)))
	if f.Urgency {
		w.Text("JB_rrcontr", decimal(s.GetResourceUrgency(), 0))
		w.Text("JB_wtcontr", decimal(s.GetWaitingUrgency(), 0))
		w.Text("JB_dlcontr", decimal(s.GetDeadlineUrgency(), 0))
	}
	w.Optional("JB_priority", render.If(f.Priorities, number(r.job.Priority)))
	w.Text("JB_name", string(r.job.Name))
	w.Text("JB_owner", r.job.Owner)
	if f.Tickets {
		w.Text("JB_project", r.job.Project)
		w.Text("JB_department", r.job.Department)
	} else if f.Requests {
		w.Optional("JB_project", r.job.Project) // Open OnDemand looks for it here
	}
	w.Text("state", r.state)
	stamp := "JB_submission_time"
	if r.run != nil {
		stamp = "JAT_start_time"
	}
	w.Text(stamp, r.time().AsTime().Local().Format(detail.XMLTimeLayout))
	w.Optional("JB_deadline", render.If(f.Urgency, r.deadline(detail.XMLTimeLayout)))
	if f.Tickets {
		l.ticketsXML(w, r)
	}
	if !f.ByQueue {
		w.Text("queue_name", r.queue)
	}
	w.Optional("master", r.role)
	w.Text("slots", number(r.slots))
	w.Optional("tasks", r.taskList())
	if f.Requests {
		detail.RequestsXML(w, r.job, r.run.GetAllocation(), f.Definitions, !f.NoBinding)
	}
}

func (l *Listing) ticketsXML(w render.XML, r *row) {
	if u, known := r.usage(); known {
		w.Text("cpu_usage", decimal(u.CPU, 5))
		w.Text("mem_usage", decimal(u.Memory, 5))
		w.Text("io_usage", decimal(u.IO, 5))
	}
	w.Text("tickets", decimal(tickets(r.standing), 0))
	w.Text("JB_override_tickets", number(r.job.Spec.GetOverrideTickets()))
	w.Text("JB_jobshare", number(r.job.Spec.GetShare()))
	w.Text("otickets", decimal(r.standing.GetOverrideTickets(), 0))
	w.Text("ftickets", decimal(r.standing.GetFunctionalTickets(), 0))
	w.Text("stickets", decimal(r.standing.GetShareTreeTickets(), 0))
	w.Text("JAT_share", decimal(l.share(r), 5))
}
