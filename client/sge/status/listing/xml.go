package listing

import (
	"bufio"
	"strings"

	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/status/markup"
	"gridiron/proto/pb"
)

// JobsXML is JobsText as XML. Both of its sections are there even when empty.
func (l *Listing) JobsXML(out *bufio.Writer) {
	markup.Document(out, "job_info", "qstat", func(w markup.Writer) {
		w.Element("queue_info", func(w markup.Writer) {
			if !l.ByQueue {
				l.rowsXML(w, "running", l.running())
				return
			}
			shares := l.shares()
			for _, q := range l.ShownQueues() {
				w.Element("Queue-List", func(w markup.Writer) {
					l.queueXML(w, q)
					l.rowsXML(w, "running", shares[Instance(q)])
				})
			}
		})
		w.Element("job_info", func(w markup.Writer) {
			l.rowsXML(w, "pending", l.pending())
			l.rowsXML(w, "zombie", l.finished())
		})
	})
}

func (f Form) queueXML(w markup.Writer, q *pb.QueueStatus) {
	w.Text("name", Instance(q))
	w.Text("qtype", queueType(q))
	w.Text("slots_used", number(q.Used))
	w.Zeros("slots_resv")
	w.Text("slots_total", number(q.Slots))
	w.Optional("load_avg", f.load(q, 5))
	w.Optional("arch", q.Arch)
	w.Optional("state", QueueState(q))
	w.Optional("load-alarm-reason", strings.Join(f.alarms(q), "\n"))
	for _, message := range f.errors(q) {
		w.Text("message", message)
	}
	for _, o := range f.offers(q.Offers) {
		w.Text("resource", value(o), "name", o.Name, "type", dominance(o))
	}
}

func (l *Listing) rowsXML(w markup.Writer, state string, rows []row) {
	for r := range l.lines(rows) {
		w.Element("job_list", func(w markup.Writer) { l.rowXML(w, r) }, "state", state)
	}
}

func (f Form) rowXML(w markup.Writer, r *row) {
	w.Text("JB_job_number", number(r.job.Id))
	w.Text("JAT_prio", decimal(r.prior, 5))
	w.Optional("JAT_ntix", when(f.Tickets || f.Priorities, "0.00000"))
	w.Optional("JB_nppri", when(f.Priorities, decimal(r.prior, 5)))
	w.Optional("JB_nurg", when(f.Urgency || f.Priorities, "0.00000"))
	if f.Urgency {
		w.Zeros("JB_rrcontr", "JB_wtcontr", "JB_dlcontr")
	}
	w.Optional("JB_priority", when(f.Priorities, number(r.job.Priority)))
	w.Text("JB_name", string(r.job.Name))
	w.Text("JB_owner", r.job.Owner)
	if f.Tickets {
		w.Text("JB_project", r.job.Project)
		w.Text("JB_department", r.job.Department)
	}
	w.Text("state", r.state)
	stamp := "JB_submission_time"
	if r.run != nil {
		stamp = "JAT_start_time"
	}
	w.Text(stamp, r.time().AsTime().Local().Format("2006-01-02T15:04:05"))
	if f.Tickets {
		ticketsXML(w, r)
	}
	if !f.ByQueue {
		w.Text("queue_name", r.queue)
	}
	w.Optional("master", r.role)
	w.Text("slots", number(r.slots))
	w.Optional("tasks", r.taskList())
	if f.Requests {
		detail.RequestsXML(w, r.job, r.run.GetAllocation(), !f.NoBinding)
	}
}

func ticketsXML(w markup.Writer, r *row) {
	if u, known := r.usage(); known {
		w.Text("cpu_usage", decimal(u.CPU, 5))
		w.Text("mem_usage", decimal(u.Memory, 5))
		w.Text("io_usage", decimal(u.IO, 5))
	}
	w.Zeros("tickets", "JB_override_tickets", "JB_jobshare", "otickets", "ftickets", "stickets")
	w.Text("JAT_share", "0.00000")
}
