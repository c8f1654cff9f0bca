package core

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// Files go from host to host. The server only says who may move them, and as
// whom, and remembers what has not arrived.

// keeper describes a run whose files the host has: it is the run's first host, or still holds a parcel.
func (c *Core) keeper(host string, number id.Run) (*pb.Parcel, error) {
	if run := c.OnHost[host][number]; run != nil && run.First().Host == host {
		return state.ParcelOf(run, nil), nil
	}
	if parcel := c.Parcels[number]; parcel != nil && parcel.Keeper == host {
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
	keeper := request.Keeper.GetHost()
	if known := c.Hosts[keeper].GetFingerprint(); len(known) == 0 || !bytes.Equal(known, request.Keeper.Fingerprint) {
		return nil, denied("the certificate of host %q is revoked or replaced", keeper)
	}
	parcel, err := c.keeper(keeper, id.Run(request.Run))
	if err != nil {
		return nil, err
	}
	if host != keeper && !slices.ContainsFunc(parcel.Hosts, func(named string) bool { return resource.HostMatches(named, host) }) {
		return nil, denied("job %d moves no files to or from host %q", parcel.Job, host)
	}
	return parcel.Owner, nil
}

func (c *Core) setParcel(parcel *pb.Parcel) {
	c.record(&pb.Record{Decision: &pb.Record_ParcelChanged{ParcelChanged: parcel}})
}

// takeParcel hears how delivery is getting on.
func (c *Core) takeParcel(host string, news *pb.Parcel) {
	if known := c.Parcels[id.Run(news.GetRun())]; known != nil && known.Keeper == host {
		parcel := proto.CloneOf(known)
		if parcel.Outputs = state.Undelivered(news.Outputs); !proto.Equal(parcel, known) {
			c.setParcel(parcel)
		}
	}
}

// dropParcelsNotAt forgets those that a host turns out not to have.
func (c *Core) dropParcelsNotAt(host string, hello *pb.Hello) {
	for _, parcel := range c.sortedParcels() {
		if parcel.Keeper == host && !slices.Contains(hello.Parcels, parcel.Run) && !slices.Contains(hello.Runs, parcel.Run) {
			c.setParcel(&pb.Parcel{Run: parcel.Run})
		}
	}
}

func (c *Core) sortedParcels() []*pb.Parcel {
	return slices.SortedFunc(maps.Values(c.Parcels), func(a, b *pb.Parcel) int { return cmp.Compare(a.Run, b.Run) })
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
	switch files := run.Job.Spec.Files; {
	case files.GetMerge() && files.MergeIntoError:
		expect(pb.Output_KIND_STANDARD_OUTPUT, files.DeliverError)
	case files.GetMerge():
		expect(pb.Output_KIND_STANDARD_OUTPUT, files.DeliverOutput)
	default:
		expect(pb.Output_KIND_STANDARD_OUTPUT, files.GetDeliverOutput())
		expect(pb.Output_KIND_STANDARD_ERROR, files.GetDeliverError())
	}
	for _, transfer := range run.Job.Spec.Files.GetStageOut() {
		expect(pb.Output_KIND_STAGED, transfer.Remote)
	}
	if outputs != nil {
		c.setParcel(state.ParcelOf(run, outputs))
	}
}
