package core

import (
	"os"
	"slices"

	"gridiron/execd/host/filetransfer"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// Trail leads to one stream of one run.
type Trail struct {
	Run id.Run
	// Read is nil if there is nothing to read. It is for the daemon at Contact or, without one, for the server itself.
	Read    *pb.ReadRequest
	Contact *pb.Contact
	// Live is set while the task waits or runs.
	Live bool
}

// ContactOf finds a host's daemon. It gives nil for the server's own host.
func (c *Core) ContactOf(host string) (*pb.Contact, error) {
	if pattern.HostMatches(host, c.head.Name) {
		return nil, nil
	}
	for _, server := range c.servers {
		if pattern.HostMatches(host, server.Host) {
			return server, nil
		}
	}
	if c.Hosts[host].GetAddress() != "" && len(c.Hosts[host].Fingerprint) > 0 {
		return c.contact(host), nil
	}
	for _, contact := range c.Contacts() {
		if pattern.HostMatches(host, contact.Host) {
			return contact, nil
		}
	}
	return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "no Gridiron daemon has run on host %q", host)
}

func notYours(job uint64) error {
	return denied("only its owner and managers may read the output of job %d", job)
}

func checkTask(request *pb.LogsRequest, array bool) error {
	if array && request.Task == nil {
		return invalid("job %d is an array; name one of its tasks, as %[1]d.TASK", request.Job)
	} else if !array && request.Task != nil {
		return invalid("job %d is not an array", request.Job)
	}
	return nil
}

// TrailOfRun leads to the output of a task that is running. For any other, the accounting knows.
func (c *Core) TrailOfRun(caller Caller, request *pb.LogsRequest) (Trail, error) {
	job, task := c.Job(id.Job(request.Job)), id.Task(1)
	switch {
	case job == nil:
		return Trail{}, nil
	case !caller.Manager && !caller.owns(job):
		return Trail{}, notYours(request.Job)
	case job.Outline.Session != nil:
		return Trail{}, invalid("job %d is interactive, and its output is not kept", job.ID)
	case request.Task != nil:
		task = id.Task(*request.Task)
	}
	run := job.Runs[task]
	if err := checkTask(request, job.Array()); err != nil || run == nil {
		return Trail{Live: job.Owes(task)}, err
	}
	files := job.Spec().Files
	destination := files.GetDeliverOutput()
	if files.GetMerge() && files.MergeIntoError || !files.GetMerge() && request.Kind == pb.Output_KIND_STANDARD_ERROR {
		destination = files.GetDeliverError()
	}
	read := readOfRun(request, run.ID, job.Owner, destination != nil)
	read.Follow = request.Follow
	return Trail{Run: run.ID, Read: read, Contact: c.contact(run.First().Host), Live: true}, nil
}

// readOfRun begins afresh in the spool, where each run has files of its own. Elsewhere a run adds to the last one's.
func readOfRun(request *pb.LogsRequest, run id.Run, owner *pb.User, spooled bool) *pb.ReadRequest {
	read := &pb.ReadRequest{Run: uint64(run), Kind: request.Kind, UnlessMerged: request.UnlessMerged, Owner: owner.Name, Uid: &owner.Uid}
	if !spooled || request.Bookmark.GetRun() == read.Run {
		read.Offset = request.Bookmark.GetOffset()
	}
	return read
}

// TrailOfEnding leads to what a run has left.
func (c *Core) TrailOfEnding(caller Caller, request *pb.LogsRequest, ending *pb.AccountingRecord) (trail Trail, err error) {
	own := caller.trusted && caller.User.Name == ending.Owner
	if !own && !caller.Manager {
		return trail, notYours(request.Job)
	}
	if err := checkTask(request, ending.Array); err != nil {
		return trail, err
	}
	trail.Run = id.Run(ending.Run)
	outputs, parcel := ending.Outputs, c.Parcels[trail.Run]
	if parcel.GetLost() {
		outputs = parcel.Outputs
	}
	output := filetransfer.Pick(outputs, request.Kind, request.UnlessMerged)
	if stillKept(parcel, output) {
		if !caller.Manager && !caller.is(parcel.Owner) {
			return trail, notYours(request.Job)
		}
		trail.Read, trail.Contact = readOfRun(request, trail.Run, parcel.Owner, true), c.contact(parcel.Source)
		return trail, nil
	}
	if output == nil || request.UnlessMerged && output.Kind == pb.Output_KIND_STANDARD_ERROR && sharesFile(outputs, output) {
		if parcel.GetLost() {
			// An empty stream, where the ending alone would say that nothing is known of it.
			trail.Read = &pb.ReadRequest{Path: []byte(os.DevNull), Owner: ending.Owner}
		}
		return trail, nil
	}
	trail.Read = &pb.ReadRequest{Path: output.Path, Name: output.Name, Owner: ending.Owner, Offset: offsetIn(output, ending.Run, request.Bookmark)}
	if own {
		trail.Read.Uid = &caller.User.Uid
	}
	trail.Contact, err = c.ContactOf(output.Host)
	return trail, err
}

// stillKept reports whether a stream still lies on the host that wrote it.
func stillKept(parcel *pb.Delivery, stream *pb.Output) bool {
	return slices.ContainsFunc(state.Undelivered(parcel.GetOutputs()), func(kept *pb.Output) bool { return kept.Kind == stream.GetKind() })
}

func sharesFile(outputs []*pb.Output, errors *pb.Output) bool {
	output := filetransfer.Pick(outputs, pb.Output_KIND_STANDARD_OUTPUT, true)
	return output != nil && output.Problem == "" && output.Host == errors.Host && string(output.Path) == string(errors.Path)
}

// offsetIn finds a reader's place in a file that it may have begun to read in the spool.
func offsetIn(output *pb.Output, run uint64, mark *pb.Bookmark) uint64 {
	switch delivered := output.Name != nil; {
	case !delivered || mark.GetRun() == 0:
		return mark.GetOffset()
	case mark.Run == run:
		return output.Offset + mark.Offset
	}
	return output.Offset
}
