package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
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

func occupancy(q *pb.QueueStatus) string { return fmt.Sprintf("%d/%d/%d", q.Reserved, q.Used, q.Slots) }

// ShownQueues are the queue instances to list.
func (l *Listing) ShownQueues() []*pb.QueueStatus {
	return slices.DeleteFunc(slices.Clone(l.Queues), func(q *pb.QueueStatus) bool { return l.SkipIdle && q.Used == 0 })
}

// load is empty if the host has not reported one.
func (f Form) load(q *pb.QueueStatus, places int) string {
	if f.LoadName == "" {
		return render.If(q.Load != nil, decimal(q.GetLoad(), places))
	}
	offer := find(q.Offers, f.LoadName)
	return render.If(offer != nil, decimal(detail.Amount(offer), places))
}

func (f Form) queueHeading(out *bufio.Writer) {
	fmt.Fprintf(out, "%-*s qtype resv/used/tot. %-8.8s arch          states\n", f.QueueWidth, "queuename", cli.Printable(cmp.Or(f.LoadName, "load_avg")))
}

func (f Form) queueText(out *bufio.Writer, q *pb.QueueStatus) {
	fmt.Fprintf(out, "%-*.*s %-5s %-14s %-8s %-13.13s %s\n", f.QueueWidth, f.QueueWidth, detail.Instance(q), queueType(q), occupancy(q),
		cmp.Or(f.load(q, 2), notAvailable), cli.Printable(cmp.Or(q.Arch, notAvailable)), QueueState(q))
	for _, reason := range slices.Concat(f.alarms(q), f.suspendAlarms(q), f.errors(q)) {
		fmt.Fprintf(out, "\t%s\n", cli.Printable(reason))
	}
	for _, o := range f.offers(q.Offers) {
		fmt.Fprintf(out, "\t%s:%s=%s\n", detail.Dominance(o), o.Name, cli.Printable(detail.Value(o)))
	}
}

func (f Form) alarms(q *pb.QueueStatus) (reasons []string) {
	if !strings.Contains(f.Explain, "a") {
		return nil
	}
	if q.Unreachable {
		reasons = append(reasons, "error: host "+q.Host+" is not connected to the server")
	}
	return append(reasons, exceeded("load", q.Alarms)...)
}

func (f Form) suspendAlarms(q *pb.QueueStatus) []string {
	return render.If(strings.Contains(f.Explain, "A"), exceeded("suspend", q.SuspendAlarms))
}

func exceeded(threshold string, alarms []string) (reasons []string) {
	for _, alarm := range alarms {
		reasons = append(reasons, "alarm hl:"+strings.Replace(alarm, " against a threshold of ", " "+threshold+"-threshold=", 1))
	}
	return reasons
}

func (f Form) errors(q *pb.QueueStatus) []string {
	if !strings.Contains(f.Explain, "E") {
		return nil
	}
	return q.Errors
}

// offers picks the resources to list.
func (f Form) offers(all []*pb.Offer) []*pb.Offer {
	if !f.Resources {
		return nil
	}
	return Named(all, f.ResourceNames)
}

// Named picks offers by name or shortcut, or all of them if there is no name.
func Named(offers []*pb.Offer, names []string) []*pb.Offer {
	return slices.DeleteFunc(slices.Clone(offers), func(o *pb.Offer) bool {
		return len(names) > 0 && !slices.Contains(names, o.Name) && !slices.Contains(names, o.Shortcut)
	})
}

func find(offers []*pb.Offer, name string) *pb.Offer {
	if i := slices.IndexFunc(offers, func(o *pb.Offer) bool { return o.Name == name || o.Shortcut == name }); i >= 0 {
		return offers[i]
	}
	return nil
}
