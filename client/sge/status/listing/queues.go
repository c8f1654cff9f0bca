package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// notAvailable stands for what a host has not reported.
const notAvailable = "-NA-"

// QueueState gives the state letters of a queue instance.
func QueueState(q *pb.QueueStatus) string {
	return render.If(len(q.Alarms) > 0, "a") + render.If(len(q.SuspendAlarms) > 0, "A") + render.If(q.CalendarSuspended, "C") + render.If(q.CalendarDisabled, "D") +
		render.If(q.Disabled, "d") + render.If(q.Unreachable, "u") + render.If(len(q.Errors) > 0, "E") + render.If(q.Subordinated, "S") + render.If(q.Suspended, "s")
}

func queueType(q *pb.QueueStatus) string {
	return cmp.Or(render.If(q.Batch, "B")+render.If(q.Interactive, "I")+render.If(q.Parallel, "P")+render.If(q.Checkpointing, "C"), "N")
}

func slotCounts(q *pb.QueueStatus) string {
	return fmt.Sprintf("%d/%d/%d", q.Reserved, q.Used, q.Slots)
}

// load formats the load of a queue instance. It is empty if the host has not reported one.
func (opt Options) load(q *pb.QueueStatus, places int) string {
	if opt.LoadName == "" {
		return render.If(q.Load != nil, decimal(q.GetLoad(), places))
	}
	offer := findOffer(q.Offers, opt.LoadName)
	return render.If(offer != nil, decimal(detail.Amount(offer), places))
}

func (opt Options) queueText(out *bufio.Writer, q *pb.QueueStatus) {
	fmt.Fprintf(out, "%-*.*s %-5s %-14s %-8s %-13.13s %s\n", opt.QueueWidth, opt.QueueWidth, jobinfo.Instance(q), queueType(q), slotCounts(q),
		cmp.Or(opt.load(q, 2), notAvailable), cli.Printable(cmp.Or(q.Arch, notAvailable)), QueueState(q))
	for _, reason := range slices.Concat(opt.alarms(q), opt.suspendAlarms(q), opt.errors(q), opt.closures(q)) {
		fmt.Fprintf(out, "\t%s\n", cli.Printable(reason))
	}
	for _, o := range opt.offers(q.Offers) {
		fmt.Fprintf(out, "\t%s:%s=%s\n", detail.Dominance(o), o.Name, cli.Printable(detail.Value(o)))
	}
}

func (opt Options) alarms(q *pb.QueueStatus) []string {
	unreachable := render.If(q.Unreachable, []string{"error: host " + q.Host + " is not connected to the server"})
	return render.If(strings.Contains(opt.Explain, "a"), append(unreachable, exceeded("load", q.Alarms)...))
}

func (opt Options) suspendAlarms(q *pb.QueueStatus) []string {
	return render.If(strings.Contains(opt.Explain, "A"), exceeded("suspend", q.SuspendAlarms))
}

func exceeded(threshold string, alarms []string) []string {
	return render.Map(alarms, func(alarm string) string {
		return "alarm hl:" + strings.Replace(alarm, " against a threshold of ", " "+threshold+"-threshold=", 1)
	})
}

func (opt Options) errors(q *pb.QueueStatus) []string {
	return render.If(strings.Contains(opt.Explain, "E"), q.Errors)
}

// closures come with any letter, since Grid Engine has none for the state d.
func (opt Options) closures(q *pb.QueueStatus) []string {
	return render.If(opt.Explain != "", q.Closures)
}

// offers picks the resources to list.
func (opt Options) offers(all []*pb.Offer) []*pb.Offer {
	return jobinfo.Offers(render.If(opt.Resources, all), opt.ResourceNames)
}

func findOffer(offers []*pb.Offer, name string) *pb.Offer {
	return render.Find(offers, func(o *pb.Offer) bool { return o.Name == name || o.Shortcut == name })
}

func (opt Options) queueXML(w render.XML, q *pb.QueueStatus) {
	w.Text("name", jobinfo.Instance(q))
	w.Text("qtype", queueType(q))
	w.Text("slots_used", number(q.Used))
	w.Text("slots_resv", number(q.Reserved))
	w.Text("slots_total", number(q.Slots))
	w.Optional("load_avg", opt.load(q, 5))
	w.Optional("arch", q.Arch)
	w.Optional("state", QueueState(q))
	w.Optional("load-alarm-reason", strings.Join(opt.alarms(q), "\n"))
	w.Optional("suspend-alarm-reason", strings.Join(opt.suspendAlarms(q), "\n"))
	for _, message := range slices.Concat(opt.errors(q), opt.closures(q)) {
		w.Text("message", message)
	}
	for _, o := range opt.offers(q.Offers) {
		w.Text("resource", detail.Value(o), "name", o.Name, "type", detail.Dominance(o))
	}
}

// Summary is what qstat -g c lists: a line for each queue, summed over its instances.
type Summary struct {
	Options
	Queues []*pb.QueueStatus
}

// queueStates are the columns that -ext adds to a summary.
var queueStates = []struct{ letter, element string }{
	{"s", "suspend_manual"}, {"A", "suspend_threshold"}, {"S", "suspend_on_subordinate"}, {"C", "suspend_calendar"},
	{"u", "unknown"}, {"a", "load_alarm"}, {"d", "disabled_manual"}, {"D", "disabled_calendar"},
	{"c", "ambiguous"}, {"o", "orphaned"}, {"E", "error"},
}

// slotsInState counts, for each queue, the slots of the instances that show a letter.
func (l Summary) slotsInState() map[[2]string]uint32 {
	slots := map[[2]string]uint32{}
	for _, q := range l.Queues {
		for _, letter := range strings.Split(QueueState(q), "") {
			slots[[2]string{q.Queue, letter}] += q.Slots
		}
	}
	return slots
}

func meanLoad(sum jsonview.ClusterQueue, places int) string {
	if sum.LoadPerProcessor == nil {
		return ""
	}
	return decimal(*sum.LoadPerProcessor, places)
}

// Text writes the table, or nothing if there is no queue.
func (l Summary) Text(out *bufio.Writer) {
	if len(l.Queues) == 0 {
		return
	}
	fmt.Fprintf(out, "%-*s  CQLOAD   USED    RES  AVAIL  TOTAL aoACDS  cdsuE  ", l.QueueWidth, "CLUSTER QUEUE")
	fmt.Fprintln(out, render.If(l.Tickets, "    s     A     S     C     u     a     d     D     c     o     E"))
	writeRule(out, "-", 50+l.QueueWidth+render.If(l.Tickets, 6*len(queueStates)))
	inState := l.slotsInState()
	for _, sum := range jsonview.ClusterQueues(l.Queues) {
		fmt.Fprintf(out, "%-*.*s %7s %6d %6d %6d %6d %6d %6d ", l.QueueWidth, l.QueueWidth, sum.Queue, cmp.Or(meanLoad(sum, 2), notAvailable),
			sum.Used, sum.Reserved, sum.Available, sum.Slots, sum.Overloaded, sum.OutOfService)
		for _, state := range queueStates {
			out.WriteString(render.If(l.Tickets, fmt.Sprintf("%5d ", inState[[2]string{sum.Queue, state.letter}])))
		}
		out.WriteByte('\n')
	}
}

func (l Summary) XML(out *bufio.Writer) {
	inState := l.slotsInState()
	detail.QstatDocument(out, "job_info", "qstat", func(w render.XML) {
		for _, sum := range jsonview.ClusterQueues(l.Queues) {
			w.Element("cluster_queue_summary", func(w render.XML) {
				w.Text("name", sum.Queue)
				w.Optional("load", meanLoad(sum, 5))
				w.Text("used", number(sum.Used))
				w.Text("resv", number(sum.Reserved))
				w.Text("available", number(sum.Available))
				w.Text("total", number(sum.Slots))
				w.Text("temp_disabled", number(sum.Overloaded))
				w.Text("manual_intervention", number(sum.OutOfService))
				for _, state := range queueStates {
					w.Optional(state.element, render.If(l.Tickets, number(inState[[2]string{sum.Queue, state.letter}])))
				}
			})
		}
	})
}
