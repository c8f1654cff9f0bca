package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// notAvailable stands for what a host has not reported.
const notAvailable = "-NA-"

// QueueState gives the state letters of a queue instance.
func QueueState(q *pb.QueueStatus) string {
	return when(len(q.Alarms) > 0, "a") + when(q.Disabled, "d") + when(q.Unreachable, "u") + when(len(q.Errors) > 0, "E") + when(q.Suspended, "s")
}

func queueType(q *pb.QueueStatus) string {
	return cmp.Or(when(q.Batch, "B")+when(q.Interactive, "I")+when(q.Parallel, "P"), "N")
}

func occupancy(q *pb.QueueStatus) string { return fmt.Sprintf("0/%d/%d", q.Used, q.Slots) }

// ShownQueues are the queue instances to list.
func (l *Listing) ShownQueues() []*pb.QueueStatus {
	return slices.DeleteFunc(slices.Clone(l.Queues), func(q *pb.QueueStatus) bool { return l.SkipIdle && q.Used == 0 })
}

// load is empty if the host has not reported one.
func (f Form) load(q *pb.QueueStatus, places int) string {
	if f.LoadName == "" {
		return when(q.Load != nil, decimal(q.GetLoad(), places))
	}
	offer := find(q.Offers, f.LoadName)
	return when(offer != nil, decimal(amount(offer), places))
}

func (f Form) queueHeading(out *bufio.Writer) {
	fmt.Fprintf(out, "%-*s qtype resv/used/tot. %-8.8s arch          states\n", f.QueueWidth, "queuename", cli.Printable(cmp.Or(f.LoadName, "load_avg")))
}

func (f Form) queueText(out *bufio.Writer, q *pb.QueueStatus) {
	fmt.Fprintf(out, "%-*.*s %-5s %-14s %-8s %-13.13s %s\n", f.QueueWidth, f.QueueWidth, Instance(q), queueType(q), occupancy(q),
		cmp.Or(f.load(q, 2), notAvailable), cli.Printable(cmp.Or(q.Arch, notAvailable)), QueueState(q))
	for _, reason := range slices.Concat(f.alarms(q), f.errors(q)) {
		fmt.Fprintf(out, "\t%s\n", cli.Printable(reason))
	}
	for _, o := range f.offers(q.Offers) {
		fmt.Fprintf(out, "\t%s:%s=%s\n", dominance(o), o.Name, cli.Printable(value(o)))
	}
}

func (f Form) alarms(q *pb.QueueStatus) (reasons []string) {
	if !strings.Contains(f.Explain, "a") {
		return nil
	}
	if q.Unreachable {
		reasons = append(reasons, "error: host "+q.Host+" is not connected to the server")
	}
	for _, alarm := range q.Alarms {
		reasons = append(reasons, "alarm hl:"+strings.Replace(alarm, " against ", " load-threshold=", 1))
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

// dominance is two letters: where a value is set, and what kind it is.
func dominance(o *pb.Offer) string {
	return when(o.Level == pb.Offer_LEVEL_GLOBAL, "g") + when(o.Level == pb.Offer_LEVEL_HOST, "h") + when(o.Level == pb.Offer_LEVEL_QUEUE, "q") +
		when(o.Source == pb.Offer_SOURCE_LOAD, "l") + when(o.Source == pb.Offer_SOURCE_FIXED, "f") + when(o.Source == pb.Offer_SOURCE_CONSUMABLE, "c")
}

// amount is an offer's number, of whatever type.
func amount(o *pb.Offer) float64 {
	if o.GetFlag() {
		return 1
	}
	return float64(o.GetInteger()) + o.GetNumber() + o.GetSeconds() + o.GetBytes()
}

func value(o *pb.Offer) string {
	if math.IsInf(amount(o), 1) {
		return "infinity"
	}
	switch v := o.Value.(type) {
	case *pb.Offer_Text:
		return v.Text
	case *pb.Offer_Integer:
		return number(v.Integer)
	case *pb.Offer_Seconds:
		return detail.Clock(v.Seconds)
	case *pb.Offer_Bytes:
		return detail.Size(v.Bytes, 3)
	}
	return decimal(amount(o), 6)
}
