package detail

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Reservations is what qrstat prints.
type Reservations struct {
	List []*pb.ReservationStatus
	// Full shows all that is known of each reservation. Explain adds its problems to the short form.
	Full, Explain bool
	Unknown       []uint64
}

type attribute struct{ name, value string }

// attributes are a reservation's plain values. The first seven are the columns of the short form.
func (rs Reservations) attributes(status *pb.ReservationStatus, layout string) []attribute {
	r, hasProblems := status.Reservation, len(status.Troubles) > 0
	all := []attribute{
		{"id", fmt.Sprint(r.Id)},
		{"name", string(r.Spec.GetName())},
		{"owner", r.Owner.GetName()},
		{"state", cmp.Or(render.If(status.Running && hasProblems, "E"), render.If(status.Running, "r"), render.If(hasProblems, "W"), "w")},
		{"start_time", r.Start.AsTime().Local().Format(layout)},
		{"end_time", r.End.AsTime().Local().Format(layout)},
		{"duration", reslist.Clock(uint64(r.End.GetSeconds() - r.Start.GetSeconds()))},
	}
	if rs.Full || rs.Explain {
		all = append(all, render.Map(status.Troubles, func(problem string) attribute { return attribute{"message", problem} })...)
	}
	if rs.Full {
		all = append(all, attribute{"submission_time", render.Time(r.Submitted, layout)},
			attribute{"group", r.Owner.GetGroup()}, attribute{"account", r.Spec.GetAccount()})
	}
	return all
}

// Text writes a table or, with Full, a block of fields for each reservation.
func (rs Reservations) Text(out *bufio.Writer) {
	if len(rs.Unknown) > 0 {
		fmt.Fprintf(out, "Following advance reservations do not exist:\n%s\n", strings.Join(numbers(rs.Unknown), ", "))
	}
	for i, status := range rs.List {
		if rs.Full {
			rs.fullText(out, status)
			continue
		}
		if i == 0 {
			fmt.Fprintf(out, "ar-id   name       owner        state start at             end at               duration\n%s\n", strings.Repeat("-", 90))
		}
		c := render.Map(rs.attributes(status, TimeLayout), func(a attribute) string { return cli.Printable(a.value) })
		fmt.Fprintf(out, "%7s %-10.10s %-12.12s %-5s %-20s %-20s %s\n", c[0], c[1], c[2], c[3], c[4], c[5], c[6])
		for _, message := range c[7:] {
			fmt.Fprintf(out, "       %s\n", message)
		}
	}
}

func (rs Reservations) fullText(out *bufio.Writer, status *pb.ReservationStatus) {
	r, s := status.Reservation, fieldWriter{out, "", 30}
	fmt.Fprintln(out, strings.Repeat("-", 80))
	for _, a := range rs.attributes(status, TimeLayout) {
		cli.Say(out, "%-*s %s", s.width, a.name, a.value)
	}
	s.field("resource_list", strings.Join(render.Map(r.Spec.GetHard().GetResources(), func(r *pb.Resource) string { return r.Name + "=" + r.Value }), ", "))
	s.field("granted_slots_list", render.Commas(r.Allocation.GetShares(), func(s *pb.Share) string { return fmt.Sprint(jobinfo.Instance(s), "=", s.Slots) }))
	if environment := r.Allocation.GetParallelEnvironment(); environment != "" {
		s.field("granted_parallel_environment", environment+" slots "+options.FormatSlots(r.Spec.GetParallelism().GetSlots()))
	}
	s.field("granted_hosts", commas(r.WholeHosts.GetHosts()))
	s.field("master hard queue_list", commas(r.Spec.GetMasterQueues()))
	s.field("acl_list", commas(r.Users))
	s.field("xacl_list", commas(r.BarredUsers))
}

func (rs Reservations) XML(out *bufio.Writer) {
	render.XML{Out: out, Indent: "   ", Step: "   ", Quote: `"`}.Document("qrstat", `xmlns:xsd="`+Schemas+`qrstat/qrstat.xsd"`, func(w render.XML) {
		for _, number := range numbers(rs.Unknown) {
			w.Element("ar_unknown", func(w render.XML) { w.Text("id", number) })
		}
		for _, status := range rs.List {
			w.Element("ar_summary", func(w render.XML) {
				for _, a := range rs.attributes(status, XMLTimeLayout) {
					if a.value == "" {
						w.Empty(a.name)
					} else {
						w.Text(a.name, a.value)
					}
				}
				if rs.Full {
					grantXML(w, status.Reservation)
				}
			})
		}
	})
}

func grantXML(w render.XML, r *pb.Reservation) {
	render.Group(w, "resource_list", r.Spec.GetHard().GetResources(), func(w render.XML, r *pb.Resource) {
		w.Empty("resource", "name", r.Name, "type", r.Value)
	})
	render.Group(w, "granted_slots_list", r.Allocation.GetShares(), func(w render.XML, s *pb.Share) {
		w.Empty("granted_slots", "queue_instance", jobinfo.Instance(s), "slots", fmt.Sprint(s.Slots))
	})
	if environment := r.Allocation.GetParallelEnvironment(); environment != "" {
		w.Element("granted_parallel_environment", func(w render.XML) {
			w.Text("parallel_environment", environment)
			w.Text("slots", options.FormatSlots(r.Spec.GetParallelism().GetSlots()))
		})
	}
	w.Optional("master_hard_queue_list", commas(r.Spec.GetMasterQueues()))
	render.Group(w, "acl_list", r.Users, func(w render.XML, user string) { w.Empty("acl", "user", user) })
	render.Group(w, "xacl_list", r.BarredUsers, func(w render.XML, user string) { w.Empty("acl", "user", user) })
}
