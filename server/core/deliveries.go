package core

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Deliveries follows the files of runs, which go from host to host. The server only says
// who may move them, and as whom, and remembers what has not arrived.
type Deliveries struct {
	*Journal
	servers *Servers
}

// keptBy describes a run's files, if the host has them: because it runs the script, or has still to deliver them.
func (d *Deliveries) keptBy(host string, number id.Run) (*pb.Delivery, error) {
	if run := d.State.OnHost[host][number]; run != nil && run.First().Host == host {
		return state.DeliveryOf(run, nil), nil
	}
	if delivery := d.State.Deliveries[number]; delivery != nil && delivery.Source == host && !arrived(delivery) {
		return delivery, nil
	}
	return nil, wire.Denied("host %q has no files of run %d", host, number)
}

// Route tells a host how to reach another that one of its runs names.
func (d *Deliveries) Route(host string, request *pb.RouteRequest) (*pb.RouteResponse, error) {
	if _, err := d.keptBy(host, id.Run(request.Run)); err != nil {
		return nil, err
	}
	contact, err := d.servers.ContactOf(request.Host)
	return &pb.RouteResponse{Contact: contact}, err
}

// Permit says as whom a host may read and write files for the daemon that asks it to.
func (d *Deliveries) Permit(host string, request *pb.PermitRequest) (*pb.User, error) {
	source := request.Source.GetHost()
	if auth.Enrolled(d.State, trust.Caller{Host: source, Fingerprint: request.Source.GetFingerprint()}) != nil {
		return nil, wire.Denied("the certificate of host %q is revoked or replaced", source)
	}
	delivery, err := d.keptBy(source, id.Run(request.Run))
	if err != nil {
		return nil, err
	}
	if host != source && !slices.ContainsFunc(delivery.Hosts, func(named string) bool { return pattern.HostMatches(named, host) }) {
		return nil, wire.Denied("job %d moves no files to or from host %q", delivery.Job, host)
	}
	return delivery.Owner, nil
}

func (d *Deliveries) set(delivery *pb.Delivery) {
	d.record(&pb.Record{Decision: &pb.Record_DeliveryChanged{DeliveryChanged: delivery}})
}

// take records a host's report on the files that it still has to deliver.
func (d *Deliveries) take(host string, news *pb.Delivery) {
	if known := d.State.Deliveries[id.Run(news.GetRun())]; known != nil && known.Source == host {
		delivery := proto.CloneOf(known)
		delivery.Outputs = news.Outputs
		if !delivery.Lost && len(news.Outputs) > 0 {
			delivery.Outputs = append(state.Undelivered(news.Outputs), d.losses(known, news.Outputs)...)
		}
		if !proto.Equal(delivery, known) {
			d.set(delivery)
		}
	}
}

// losses gives the files of a delivery that its source no longer has: it lists them as missing, or not at all.
// The owner, who was told that they would be tried again, gets a mail about each new loss.
func (d *Deliveries) losses(delivery *pb.Delivery, listed []*pb.Output) (lost []*pb.Output) {
	var fresh []*pb.Output
	for _, output := range delivery.Outputs {
		alike := func(now *pb.Output) bool { return now.Kind == output.Kind && now.Host == output.Host } // the path may change on arrival
		missing := func(now *pb.Output) bool { return alike(now) && now.Missing && bytes.Equal(now.Path, output.Path) }
		if output.Missing {
			lost = append(lost, output)
		} else if !slices.ContainsFunc(listed, alike) || slices.ContainsFunc(listed, missing) {
			output = proto.CloneOf(output)
			output.Missing, output.Problem = true, fmt.Sprintf("host %s no longer has it, and has not reported it as delivered", delivery.Source)
			fresh = append(fresh, output)
		}
	}
	if fresh != nil {
		mailer{d.Journal}.lostFiles(delivery, fresh)
	}
	return append(lost, fresh...)
}

// arrived reports whether a delivery is only the record of where a lost run's files have gone, or of files that its source has lost.
func arrived(delivery *pb.Delivery) bool { return state.Undelivered(delivery.Outputs) == nil }

// compare gives up the deliveries that a host turns out not to have, and the records of jobs that are forgotten.
func (d *Deliveries) compare(host string, hello *pb.Hello) {
	for _, run := range slices.Sorted(maps.Keys(d.State.Deliveries)) {
		delivery := d.State.Deliveries[run]
		switch {
		case arrived(delivery) && d.State.Known(id.Job(delivery.Job)) == nil:
			d.set(&pb.Delivery{Run: delivery.Run})
		case arrived(delivery), delivery.Source != host, slices.Contains(hello.Deliveries, delivery.Run), slices.Contains(hello.Runs, delivery.Run):
		case delivery.Lost:
			d.set(&pb.Delivery{Run: delivery.Run})
		default:
			delivery = proto.CloneOf(delivery)
			delivery.Outputs = d.losses(delivery, nil)
			d.set(delivery)
		}
	}
}

// sources has the connected hosts that still have files to deliver.
func (d *Deliveries) sources() map[string]bool {
	hosts := map[string]bool{}
	for _, delivery := range d.State.Deliveries {
		hosts[delivery.Source] = hosts[delivery.Source] || !arrived(delivery) && d.State.Connected(delivery.Source)
	}
	return hosts
}

// Outstanding lists the deliveries with files that are still to arrive, or that their source has lost.
func (d *Deliveries) Outstanding() (deliveries []*pb.Delivery) {
	for _, run := range slices.Sorted(maps.Keys(d.State.Deliveries)) {
		delivery := d.State.Deliveries[run]
		if delivery.Lost {
			delivery = proto.CloneOf(delivery)
			delivery.Outputs = state.Undelivered(delivery.Outputs)
		}
		if len(delivery.Outputs) > 0 {
			deliveries = append(deliveries, delivery)
		}
	}
	return deliveries
}

// unknownHosts warns of each newly named host that files cannot travel to or from. It may yet join, so that is no refusal.
func (d *Deliveries) unknownHosts(files, before *pb.Files) (warnings []string) {
	known := state.HostsNamed(before)
	for _, host := range state.HostsNamed(files) {
		if _, found := slices.BinarySearch(known, host); found || host == "" {
			continue
		}
		if _, err := d.servers.ContactOf(host); err != nil {
			warnings = append(warnings, fmt.Sprintf("%v, so the job's files cannot go to it or come from it", err))
		}
	}
	return warnings
}

// expectOutput lets a lost host deliver, when it returns, what a task that will not run again had written.
func (d *Deliveries) expectOutput(run *state.Run) {
	if run.Ended != nil || len(run.Outputs) > 0 {
		return
	}
	var outputs []*pb.Output
	expect := func(kind pb.Output_Kind, destination *pb.HostPath) {
		if destination != nil {
			outputs = append(outputs, &pb.Output{
				Kind: kind, Host: cmp.Or(destination.Host, run.Job.Host), Path: destination.Path,
				Problem: "host " + run.First().Host + " was lost, and delivers it if it comes back",
			})
		}
	}
	switch files := run.Job.Spec().Files; {
	case files.GetMerge() && files.MergeIntoError:
		expect(pb.Output_KIND_STANDARD_OUTPUT, files.DeliverError)
	case files.GetMerge():
		expect(pb.Output_KIND_STANDARD_OUTPUT, files.DeliverOutput)
	default:
		expect(pb.Output_KIND_STANDARD_OUTPUT, files.GetDeliverOutput())
		expect(pb.Output_KIND_STANDARD_ERROR, files.GetDeliverError())
	}
	for _, transfer := range run.Job.Spec().Files.GetStageOut() {
		expect(pb.Output_KIND_STAGED, transfer.Remote)
	}
	if outputs != nil {
		delivery := state.DeliveryOf(run, outputs)
		delivery.Lost = true
		d.set(delivery)
	}
}
