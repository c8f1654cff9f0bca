package listing

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// Hosts is qhost's list. It shows the jobs that it is given and, with ByQueue, each host's queues.
type Hosts struct {
	Options
	Hosts  []*pb.HostStatus
	Queues []*pb.QueueStatus
	Jobs   []*pb.JobStatus
}

// hostColumn shows one load value.
type hostColumn struct {
	resource, element, heading, format string
	topology                           bool
}

func (l Hosts) hostColumns() []hostColumn {
	return slices.DeleteFunc([]hostColumn{
		{"arch", "arch_string", "ARCH", " %-12.12s", false},
		{"num_proc", "num_proc", "NCPU", " %4s", false},
		{"m_socket", "m_socket", "NSOC", " %4s", true},
		{"m_core", "m_core", "NCOR", " %4s", true},
		{"m_thread", "m_thread", "NTHR", " %4s", true},
		{l.Layout.Load, l.Layout.Load, l.Layout.LoadHeading, " %5s", false},
		{"mem_total", "mem_total", "MEMTOT", " %7s", false},
		{"mem_used", "mem_used", "MEMUSE", " %7s", false},
		{"swap_total", "swap_total", "SWAPTO", " %7s", false},
		{"swap_used", "swap_used", "SWAPUS", " %7s", false},
	}, func(c hostColumn) bool { return c.topology && l.NoBinding })
}

func (c hostColumn) value(host *pb.HostStatus) string {
	offer := findOffer(host.Offers, c.resource)
	switch v := offer.GetValue().(type) {
	case nil:
		return "-"
	case *pb.Offer_Bytes:
		return detail.Size(v.Bytes, 1)
	case *pb.Offer_Number:
		return decimal(v.Number, 2)
	}
	return detail.Value(offer)
}

// Text writes the table, or nothing if there is no host.
func (l Hosts) Text(out *bufio.Writer) {
	const hostFormat = "%-23s"
	if len(l.Hosts) == 0 {
		return
	}
	columns := l.hostColumns()
	heading := fmt.Sprintf(hostFormat, "HOSTNAME")
	for _, c := range columns {
		heading += fmt.Sprintf(c.format, c.heading)
	}
	fmt.Fprintln(out, heading)
	writeRule(out, "-", len(heading))

	jobs, headed := newJobTable(out, l.Options, l.Jobs), l.ByQueue
	shares, queues := rowsByInstance(l.Jobs, l.EachSlot), render.GroupBy(l.Queues, (*pb.QueueStatus).GetHost)
	for _, host := range l.Hosts {
		fmt.Fprintf(out, hostFormat, host.Name)
		for _, c := range columns {
			fmt.Fprintf(out, c.format, cli.Printable(c.value(host)))
		}
		out.WriteByte('\n')
		for i, o := range l.offers(host.Offers) {
			label := render.If(i == 0 && len(l.ResourceNames) > 0, "    Host Resource(s):   ")
			fmt.Fprintf(out, "%s   %s:%s=%s\n", label, detail.Dominance(o), o.Name, cli.Printable(detail.DecimalValue(o)))
		}
		for _, q := range queues[host.Name] {
			out.WriteString(render.If(l.ByQueue, fmt.Sprintf("   %-20s %-5s %-13s %s\n", q.Queue, queueType(q), slotCounts(q), QueueState(q))))
			rows := shares[jobinfo.Instance(q)]
			if len(rows) > 0 && !headed {
				out.WriteString("   ")
				jobs.heading()
				out.WriteString("   " + strings.Repeat("-", l.ruleLength()) + "\n")
				headed = true
			}
			jobs.rows("   ", rows)
		}
	}
}

// singleQuoted is the XML layout of qhost and qquota.
func singleQuoted(out *bufio.Writer) render.XML {
	return render.XML{Out: out, Indent: " ", Step: "  ", Quote: "'"}
}

// XML is Text as XML. As in Grid Engine, queues and jobs are indented no further than their host.
func (l Hosts) XML(out *bufio.Writer) {
	shares, queues := rowsByInstance(l.Jobs, l.EachSlot), render.GroupBy(l.Queues, (*pb.QueueStatus).GetHost)
	singleQuoted(out).Document("qhost", `xmlns:xsd="`+detail.Schemas+`qhost/qhost.xsd"`, func(top render.XML) {
		for _, host := range l.Hosts {
			top.Element("host", func(w render.XML) {
				for _, c := range l.hostColumns() {
					w.Text("hostvalue", c.value(host), "name", c.element)
				}
				for _, o := range l.offers(host.Offers) {
					w.Text("resourcevalue", detail.DecimalValue(o), "name", o.Name, "dominance", detail.Dominance(o))
				}
				for _, q := range queues[host.Name] {
					if l.ByQueue {
						hostQueueXML(top, q)
					}
					for _, r := range shares[jobinfo.Instance(q)] {
						l.hostJobXML(top, &r)
					}
				}
			}, "name", host.Name)
		}
	})
}

func hostQueueXML(w render.XML, q *pb.QueueStatus) {
	w.Element("queue", func(w render.XML) {
		put := func(key, value string) { w.Text("queuevalue", value, "qname", q.Queue, "name", key) }
		put("qtype_string", queueType(q))
		put("slots_used", number(q.Used))
		put("slots", number(q.Slots))
		put("slots_resv", number(q.Reserved))
		put("state_string", QueueState(q))
	}, "name", q.Queue)
}

func (l Hosts) hostJobXML(w render.XML, r *row) {
	job := number(r.job.Id)
	w.Element("job", func(w render.XML) {
		put := func(key, value string) { w.Optional("jobvalue", value, "jobid", job, "name", key) }
		w.Raw("jobvalue", "'"+decimal(r.priority.GetScore(), 6)+"'", "jobid", job, "name", "priority")
		put("qinstance_name", r.queue)
		put("job_name", string(r.job.Name))
		put("job_owner", r.job.Owner)
		put("job_state", r.state)
		put("start_time", number(r.time().GetSeconds()))
		put("queue_name", render.If(!l.ByQueue, r.queue))
		put("pe_master", r.role)
		put("taskid", r.taskList())
	}, "name", job)
}
