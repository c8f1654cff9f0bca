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
	"gridiron/server/mail"
	"gridiron/server/state"
)

// Files go from host to host. The server only says who may move them, and as
// whom, and remembers what has not arrived.

// keeper describes a run whose files the host has: it is the run's first host, or still holds a parcel.
func (c *Core) keeper(host string, number id.Run) (*pb.Delivery, error) {
	if run := c.OnHost[host][number]; run != nil && run.First().Host == host {
		return state.ParcelOf(run, nil), nil
	}
	if parcel := c.Parcels[number]; parcel != nil && parcel.Source == host && !arrived(parcel) {
		return parcel, nil
	}
	return nil, denied("host %q has no files of run %d", host, number)
}

// Route tells a host how to reach another that one of its runs names.
func (c *Core) Route(host string, request *pb.RouteRequest) (*pb.RouteResponse, error) {
	if _, err := c.keeper(host, id.Run(request.Run)); err != nil {
		return nil, err
	}
	contact, err := c.ContactOf(request.Host)
	return &pb.RouteResponse{Contact: contact}, err
}

// Permit says as whom a host may read and write files for the daemon that asks it to.
func (c *Core) Permit(host string, request *pb.PermitRequest) (*pb.User, error) {
	keeper := request.Source.GetHost()
	if known := c.Hosts[keeper].GetFingerprint(); len(known) == 0 || !bytes.Equal(known, request.Source.Fingerprint) {
		return nil, denied("the certificate of host %q is revoked or replaced", keeper)
	}
	parcel, err := c.keeper(keeper, id.Run(request.Run))
	if err != nil {
		return nil, err
	}
	if host != keeper && !slices.ContainsFunc(parcel.Hosts, func(named string) bool { return pattern.HostMatches(named, host) }) {
		return nil, denied("job %d moves no files to or from host %q", parcel.Job, host)
	}
	return parcel.Owner, nil
}

func (c *Core) setParcel(parcel *pb.Delivery) {
	c.record(&pb.Record{Decision: &pb.Record_DeliveryChanged{DeliveryChanged: parcel}})
}

// takeParcel hears how delivery is getting on.
func (c *Core) takeParcel(host string, news *pb.Delivery) {
	if known := c.Parcels[id.Run(news.GetRun())]; known != nil && known.Source == host {
		parcel := proto.CloneOf(known)
		parcel.Outputs = news.Outputs
		if !parcel.Lost && len(news.Outputs) > 0 {
			parcel.Outputs = append(state.Undelivered(news.Outputs), c.losses(known, news.Outputs)...)
		}
		if !proto.Equal(parcel, known) {
			c.setParcel(parcel)
		}
	}
}

// losses gives the files of a parcel that its keeper no longer has: it lists them as missing, or not at all.
// The owner, who was told that they would be tried again, gets a mail about those that are news.
func (c *Core) losses(parcel *pb.Delivery, listed []*pb.Output) (lost []*pb.Output) {
	var fresh []*pb.Output
	for _, output := range parcel.Outputs {
		alike := func(now *pb.Output) bool { return now.Kind == output.Kind && now.Host == output.Host } // the path may change on arrival
		missing := func(now *pb.Output) bool { return alike(now) && now.Missing && bytes.Equal(now.Path, output.Path) }
		if output.Missing {
			lost = append(lost, output)
		} else if !slices.ContainsFunc(listed, alike) || slices.ContainsFunc(listed, missing) {
			output = proto.CloneOf(output)
			output.Missing, output.Problem = true, fmt.Sprintf("host %s no longer has it, and has not reported it as delivered", parcel.Source)
			fresh = append(fresh, output)
		}
	}
	if fresh != nil {
		c.mailLosses(parcel, fresh)
	}
	return append(lost, fresh...)
}

func (c *Core) mailLosses(parcel *pb.Delivery, outputs []*pb.Output) {
	ending := &pb.AccountingRecord{Job: parcel.Job, Task: parcel.Task, Owner: parcel.Owner.Name, Host: parcel.Source, Outputs: outputs}
	switch job := c.Known(id.Job(parcel.Job)); {
	case job == nil:
		c.mailOwner(parcel.Owner, outputs[0].Host, nil, mail.Undelivered, ending)
	case !job.Spec().Mail.GetNever():
		ending.Name, ending.Array, ending.SubmitHost = job.Spec().Name, job.Array(), job.Host
		c.mail(job, mail.Undelivered, ending)
	}
}

// arrived reports whether a parcel is only the record of where a lost run's files have gone, or of files that its keeper has lost.
func arrived(parcel *pb.Delivery) bool { return state.Undelivered(parcel.Outputs) == nil }

// dropParcelsNotAt gives up those that a host turns out not to have, and the records of jobs that are forgotten.
func (c *Core) dropParcelsNotAt(host string, hello *pb.Hello) {
	for _, run := range slices.Sorted(maps.Keys(c.Parcels)) {
		parcel := c.Parcels[run]
		switch {
		case arrived(parcel) && c.Known(id.Job(parcel.Job)) == nil:
			c.setParcel(&pb.Delivery{Run: parcel.Run})
		case arrived(parcel), parcel.Source != host, slices.Contains(hello.Deliveries, parcel.Run), slices.Contains(hello.Runs, parcel.Run):
		case parcel.Lost:
			c.setParcel(&pb.Delivery{Run: parcel.Run})
		default:
			parcel = proto.CloneOf(parcel)
			parcel.Outputs = c.losses(parcel, nil)
			c.setParcel(parcel)
		}
	}
}

// sortedParcels gives what is still to arrive.
func (c *Core) sortedParcels() []*pb.Delivery { return slices.DeleteFunc(c.troubledParcels(), arrived) }

// troubledParcels gives that, and what a keeper has lost.
func (c *Core) troubledParcels() (parcels []*pb.Delivery) {
	for _, run := range slices.Sorted(maps.Keys(c.Parcels)) {
		parcel := c.Parcels[run]
		if parcel.Lost {
			parcel = proto.CloneOf(parcel)
			parcel.Outputs = state.Undelivered(parcel.Outputs)
		}
		if len(parcel.Outputs) > 0 {
			parcels = append(parcels, parcel)
		}
	}
	return parcels
}

// warnOfStrangers tells of each newly named host that files cannot travel to or from. It may yet join, so that is no refusal.
func (c *Core) warnOfStrangers(files, before *pb.Files) (warnings []string) {
	known := hostsNamed(before)
	for _, host := range hostsNamed(files) {
		if _, found := slices.BinarySearch(known, host); found || host == "" {
			continue
		}
		if _, err := c.ContactOf(host); err != nil {
			warnings = append(warnings, fmt.Sprintf("%v, so the job's files cannot go to it or come from it", err))
		}
	}
	return warnings
}

// hostsNamed gives each once, in order.
func hostsNamed(files *pb.Files) []string {
	hosts := []string{files.GetDeliverOutput().GetHost(), files.GetDeliverError().GetHost()}
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut()) {
		hosts = append(hosts, transfer.Remote.GetHost())
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// expectOutput lets a lost host deliver, when it returns, what a task that will not run again had written.
func (c *Core) expectOutput(run *state.Run) {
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
		parcel := state.ParcelOf(run, outputs)
		parcel.Lost = true
		c.setParcel(parcel)
	}
}
