package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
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

func (opt Options) queueHeading(out *bufio.Writer) {
	fmt.Fprintf(out, "%-*s qtype resv/used/tot. %-8.8s arch          states\n", opt.QueueWidth, "queuename", cli.Printable(cmp.Or(opt.LoadName, "load_avg")))
}

func (opt Options) queueText(out *bufio.Writer, q *pb.QueueStatus) {
	fmt.Fprintf(out, "%-*.*s %-5s %-14s %-8s %-13.13s %s\n", opt.QueueWidth, opt.QueueWidth, detail.Instance(q), queueType(q), slotCounts(q),
		cmp.Or(opt.load(q, 2), notAvailable), cli.Printable(cmp.Or(q.Arch, notAvailable)), QueueState(q))
	for _, reason := range slices.Concat(opt.alarms(q), opt.suspendAlarms(q), opt.errors(q)) {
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

// offers picks the resources to list.
func (opt Options) offers(all []*pb.Offer) []*pb.Offer {
	if !opt.Resources {
		return nil
	}
	return jobinfo.Offers(all, opt.ResourceNames)
}

func findOffer(offers []*pb.Offer, name string) *pb.Offer {
	if i := slices.IndexFunc(offers, func(o *pb.Offer) bool { return o.Name == name || o.Shortcut == name }); i >= 0 {
		return offers[i]
	}
	return nil
}
