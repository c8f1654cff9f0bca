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
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Files go from host to host. The server only says who may move them, and as
// whom, and remembers what has not arrived.

// keeper finds the owner of a run whose files the host has: it is the run's first host, or still holds a parcel.
func (c *Core) keeper(host string, number id.Run) (*pb.User, error) {
	if run := c.OnHost[host][number]; run != nil && run.First().Host == host {
		return run.Job.Owner, nil
	}
	if parcel := c.Parcels[number]; parcel.GetKeeper() == host {
		return parcel.Owner, nil
	}
	return nil, denied("host %q has no files of run %d", host, number)
}

// Route tells a host how to reach another that one of its runs names.
func (c *Core) Route(host string, request *pb.RouteRequest) (*pb.RouteResponse, error) {
	if _, err := c.keeper(host, id.Run(request.Run)); err != nil {
		return nil, err
	}
	if resource.HostMatches(request.Host, c.head.Name) {
		return &pb.RouteResponse{}, nil
	}
	for _, contact := range c.Contacts() {
		if resource.HostMatches(request.Host, contact.Host) {
			return &pb.RouteResponse{Contact: contact}, nil
		}
	}
	return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "no Gridiron daemon has run on host %q", request.Host)
}

// Permit says as whom a daemon may read and write files for the one that asks it to.
func (c *Core) Permit(request *pb.PermitRequest) (*pb.User, error) {
	host := request.Keeper.GetHost()
	if known := c.Hosts[host].GetFingerprint(); len(known) == 0 || !bytes.Equal(known, request.Keeper.Fingerprint) {
		return nil, denied("the certificate of host %q is revoked or replaced", host)
	}
	return c.keeper(host, id.Run(request.Run))
}

func (c *Core) setParcel(parcel *pb.Parcel) {
	c.record(&pb.Record{Decision: &pb.Record_ParcelChanged{ParcelChanged: parcel}})
}

// takeParcel hears how delivery is getting on.
func (c *Core) takeParcel(host string, news *pb.Parcel) {
	if known := c.Parcels[id.Run(news.GetRun())]; known.GetKeeper() == host {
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
	files := run.Job.Spec.Files
	destination := cmp.Or(files.GetDeliverOutput(), files.GetDeliverError())
	if destination != nil && run.Ended == nil && run.Outputs == nil {
		c.setParcel(state.ParcelOf(run, []*pb.Output{{
			Kind: pb.Output_KIND_STANDARD_OUTPUT, Host: cmp.Or(destination.Host, run.Job.Host), Path: destination.Path,
			Problem: "host " + run.First().Host + " was lost, and delivers it if it comes back",
		}}))
	}
}
