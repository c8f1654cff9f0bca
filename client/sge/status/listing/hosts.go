package listing

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/status/markup"
	"gridiron/proto/pb"
)

// hostColumn shows one load value.
type hostColumn struct {
	resource, element, heading, format string
	topology                           bool
}

func (f Form) hostColumns() []hostColumn {
	return slices.DeleteFunc([]hostColumn{
		{"arch", "arch_string", "ARCH", " %-12.12s", false},
		{"num_proc", "num_proc", "NCPU", " %4s", false},
		{"m_socket", "m_socket", "NSOC", " %4s", true},
		{"m_core", "m_core", "NCOR", " %4s", true},
		{"m_thread", "m_thread", "NTHR", " %4s", true},
		{"load_avg", "load_avg", "LOAD", " %5s", false},
		{"mem_total", "mem_total", "MEMTOT", " %7s", false},
		{"mem_used", "mem_used", "MEMUSE", " %7s", false},
		{"swap_total", "swap_total", "SWAPTO", " %7s", false},
		{"swap_used", "swap_used", "SWAPUS", " %7s", false},
	}, func(c hostColumn) bool { return c.topology && f.NoBinding })
}

func (c hostColumn) value(host *pb.HostStatus) string {
	offer := find(host.Offers, c.resource)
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

// hostValue differs from value in giving whole numbers decimals too.
func hostValue(o *pb.Offer) string {
	if _, whole := o.Value.(*pb.Offer_Integer); whole {
		return decimal(detail.Amount(o), 6)
	}
	return detail.Value(o)
}

func (l *Listing) queuesByHost() map[string][]*pb.QueueStatus {
	queues := map[string][]*pb.QueueStatus{}
	for _, q := range l.Queues {
		queues[q.Host] = append(queues[q.Host], q)
	}
	return queues
}

// HostsText writes qhost's list. With ByQueue it lists each host's queues, and it lists whatever jobs there are.
func (l *Listing) HostsText(out *bufio.Writer) {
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
	rule(out, "-", len(heading))

	jobs, shares, queues, headed := l.jobTable(out), l.shares(), l.queuesByHost(), l.ByQueue
	for _, host := range l.Hosts {
		fmt.Fprintf(out, hostFormat, host.Name)
		for _, c := range columns {
			fmt.Fprintf(out, c.format, cli.Printable(c.value(host)))
		}
		out.WriteByte('\n')
		for i, o := range l.offers(host.Offers) {
			label := when(i == 0 && len(l.ResourceNames) > 0, "    Host Resource(s):   ")
			fmt.Fprintf(out, "%s   %s:%s=%s\n", label, detail.Dominance(o), o.Name, cli.Printable(hostValue(o)))
		}
		for _, q := range queues[host.Name] {
			out.WriteString(when(l.ByQueue, fmt.Sprintf("   %-20s %-5s %-13s %s\n", q.Queue, queueType(q), occupancy(q), QueueState(q))))
			rows := shares[detail.Instance(q)]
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

// HostsXML is HostsText as XML.
func (l *Listing) HostsXML(out *bufio.Writer) {
	fmt.Fprintf(out, "%s<qhost xmlns:xsd=\"%sqhost/qhost.xsd\">\n", markup.Declaration, markup.Schemas)
	shares, queues := l.shares(), l.queuesByHost()
	for _, host := range l.Hosts {
		fmt.Fprintf(out, " <host name='%s'>\n", markup.Escape(host.Name))
		for _, c := range l.hostColumns() {
			fmt.Fprintf(out, "   <hostvalue name='%s'>%s</hostvalue>\n", c.element, markup.Escape(c.value(host)))
		}
		for _, o := range l.offers(host.Offers) {
			fmt.Fprintf(out, "   <resourcevalue name='%s' dominance='%s'>%s</resourcevalue>\n", markup.Escape(o.Name), detail.Dominance(o), markup.Escape(hostValue(o)))
		}
		for _, q := range queues[host.Name] {
			if l.ByQueue {
				hostQueueXML(out, q)
			}
			for _, r := range shares[detail.Instance(q)] {
				l.hostJobXML(out, &r)
			}
		}
		out.WriteString(" </host>\n")
	}
	out.WriteString("</qhost>\n")
}

func hostQueueXML(out *bufio.Writer, q *pb.QueueStatus) {
	name := markup.Escape(q.Queue)
	put := func(key, value string) {
		fmt.Fprintf(out, "   <queuevalue qname='%s' name='%s'>%s</queuevalue>\n", name, key, value)
	}
	fmt.Fprintf(out, " <queue name='%s'>\n", name)
	put("qtype_string", queueType(q))
	put("slots_used", number(q.Used))
	put("slots", number(q.Slots))
	put("slots_resv", number(q.Reserved))
	put("state_string", QueueState(q))
	out.WriteString(" </queue>\n")
}

func (f Form) hostJobXML(out *bufio.Writer, r *row) {
	put := func(key, value string) {
		if value != "" {
			fmt.Fprintf(out, "   <jobvalue jobid='%d' name='%s'>%s</jobvalue>\n", r.job.Id, key, value)
		}
	}
	fmt.Fprintf(out, " <job name='%d'>\n", r.job.Id)
	put("priority", "'"+decimal(r.standing.GetScore(), 6)+"'")
	put("qinstance_name", markup.Escape(r.queue))
	put("job_name", markup.Escape(string(r.job.Name)))
	put("job_owner", markup.Escape(r.job.Owner))
	put("job_state", r.state)
	put("start_time", number(r.time().GetSeconds()))
	put("queue_name", when(!f.ByQueue, markup.Escape(r.queue)))
	put("pe_master", r.role)
	put("taskid", r.taskList())
	out.WriteString(" </job>\n")
}
