package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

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
	length := 50 + l.QueueWidth
	if l.Tickets {
		out.WriteString("    s     A     S     C     u     a     d     D     c     o     E")
		length += 6 * len(queueStates)
	}
	out.WriteByte('\n')
	writeRule(out, "-", length)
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

// XML is Text as XML.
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
