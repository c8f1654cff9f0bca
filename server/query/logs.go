package query

import (
	"bytes"
	"maps"
	"os"
	"slices"

	"gridiron/execd/host/filetransfer"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
)

// Log says where one stream of one run can be read.
type Log struct {
	Run id.Run
	// Read is nil if there is nothing to read. It is for the daemon at Contact or, without one, for the server itself.
	Read    *pb.ReadRequest
	Contact *pb.Contact
	// Live is set while the task waits or runs.
	Live bool
}

func notYours(job uint64) error {
	return wire.Denied("only its owner and managers may read the output of job %d", job)
}

func checkTask(request *pb.LogsRequest, array bool) error {
	if array && request.Task == nil {
		return wire.Invalid("job %d is an array; name one of its tasks, as %[1]d.TASK", request.Job)
	} else if !array && request.Task != nil {
		return wire.Invalid("job %d is not an array", request.Job)
	}
	return nil
}

// RunningLog finds the output of a task that is running. For any other, the accounting knows.
func RunningLog(c *core.Core, caller auth.Caller, request *pb.LogsRequest) (Log, error) {
	job, task := c.State.Job(id.Job(request.Job)), id.Task(1)
	switch {
	case job == nil:
		return Log{}, nil
	case !caller.SeesInside(job):
		return Log{}, notYours(request.Job)
	case job.SchedSpec.Session != nil:
		return Log{}, wire.Invalid("job %d is interactive, and its output is not kept", job.ID)
	case request.Task != nil:
		task = id.Task(*request.Task)
	}
	run := job.Runs[task]
	if err := checkTask(request, job.Array()); err != nil || run == nil {
		return Log{Live: job.IsUnfinished(task)}, err
	}
	files := job.Spec().Files
	destination := files.GetDeliverOutput()
	if files.GetMerge() && files.MergeIntoError || !files.GetMerge() && request.Kind == pb.Output_KIND_STANDARD_ERROR {
		destination = files.GetDeliverError()
	}
	read := readOfRun(request, run.ID, job.Owner, destination != nil)
	read.Follow = request.Follow
	return Log{Run: run.ID, Read: read, Contact: c.State.Contact(run.First().Host), Live: true}, nil
}

// readOfRun ignores an earlier run's bookmark for spooled output, since each run has its own files there. Other files are appended to.
func readOfRun(request *pb.LogsRequest, run id.Run, owner *pb.User, spooled bool) *pb.ReadRequest {
	read := &pb.ReadRequest{Run: uint64(run), Kind: request.Kind, UnlessMerged: request.UnlessMerged, Owner: owner.Name, Uid: &owner.Uid}
	if !spooled || request.Bookmark.GetRun() == read.Run {
		read.Offset = request.Bookmark.GetOffset()
	}
	return read
}

// EndedLog finds what a run has left.
func EndedLog(c *core.Core, caller auth.Caller, request *pb.LogsRequest, record *pb.AccountingRecord) (log Log, err error) {
	own := caller.Trusted && caller.User.Name == record.Owner
	if !own && !caller.Manager {
		return log, notYours(request.Job)
	}
	if err := checkTask(request, record.Array); err != nil {
		return log, err
	}
	log.Run = id.Run(record.Run)
	outputs, delivery := record.Outputs, c.State.Deliveries[log.Run]
	if delivery.GetLost() {
		outputs = delivery.Outputs
	}
	output := filetransfer.Pick(outputs, request.Kind, request.UnlessMerged)
	if stillKept(delivery, output) {
		if !caller.Manager && !caller.Is(delivery.Owner) {
			return log, notYours(request.Job)
		}
		log.Read, log.Contact = readOfRun(request, log.Run, delivery.Owner, true), c.State.Contact(delivery.Source)
		return log, nil
	}
	if output == nil || request.UnlessMerged && output.Kind == pb.Output_KIND_STANDARD_ERROR && sharesFile(outputs, output) {
		if delivery.GetLost() {
			// An empty stream, where the record alone would say that nothing is known of it.
			log.Read = &pb.ReadRequest{Path: []byte(os.DevNull), Owner: record.Owner}
		}
		return log, nil
	}
	log.Read = &pb.ReadRequest{Path: output.Path, Name: output.Name, Owner: record.Owner, Offset: offsetIn(output, record.Run, request.Bookmark)}
	if own {
		log.Read.Uid = &caller.User.Uid
	}
	log.Contact, err = c.Servers.ContactOf(output.Host)
	return log, err
}

// stillKept reports whether a stream still lies on the host that wrote it.
func stillKept(delivery *pb.Delivery, stream *pb.Output) bool {
	return slices.ContainsFunc(state.Undelivered(delivery.GetOutputs()), func(kept *pb.Output) bool { return kept.Kind == stream.GetKind() })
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

// RunPart is one run on one host, and how to reach that.
type RunPart struct {
	Run  id.Run
	Task id.Task
	*pb.Contact
}

// Parts lists where a job, or one task of it, runs now, for its owner or a manager. A run's first host comes first.
func Parts(s *state.State, caller auth.Caller, number id.Job, task *uint32) (parts []RunPart, err error) {
	job := s.Job(number)
	switch {
	case number == 0 || number > s.LastJob:
		return nil, wire.NoSuchJob(uint64(number))
	case job == nil:
		return nil, wire.NotFound("job %d has ended", number).Under(pb.Problem_RULE_ENDED, "")
	case !caller.SeesInside(job):
		return nil, caller.Viewer(s).NotOwner(job)
	case task != nil && *task != 1 && !job.Array():
		return nil, wire.Invalid("job %d is not an array", number)
	}
	for _, run := range job.SortedRuns() {
		if task != nil && job.Array() && id.Task(*task) != run.Task {
			continue
		}
		left := maps.Clone(run.Parts)
		for _, share := range run.Allocation.Shares {
			if _, there := left[share.Host]; there {
				parts = append(parts, RunPart{run.ID, run.Task, s.Contact(share.Host)})
				delete(left, share.Host)
			}
		}
	}
	if parts == nil && len(job.Runs) > 0 && task != nil {
		return nil, wire.NotFound("job %d.%d is not running", number, *task)
	} else if parts == nil {
		return nil, wire.NotFound("job %d is not running", number)
	}
	return parts, nil
}

// Recipients lists the parts of the one run that files are broadcast to, or a process is launched in. Only its owner may, since that is done in that name.
func Recipients(s *state.State, caller auth.Caller, number id.Job, task *uint32) ([]RunPart, error) {
	caller.Manager = false
	parts, err := Parts(s, caller, number, task)
	if err == nil && task == nil && s.Job(number).Array() {
		return nil, wire.Invalid("job %d is an array: name one of its tasks, such as %[1]d.%d", number, parts[0].Task)
	}
	return parts, err
}

// MayFetch allows a host the script and environment of its own runs alone.
func MayFetch(s *state.State, host string, request *pb.FetchRequest) error {
	run := s.OnHost[host][id.Run(request.Run)]
	if run == nil || !bytes.Equal(request.Digest, run.Job.Script) && !bytes.Equal(request.Digest, run.Environment) {
		return wire.Denied("host %q has no such run", host)
	}
	return nil
}

// Locate finds where a session runs, for the host that it was submitted from.
func Locate(s *state.State, host string, number id.Job) (*pb.Contact, error) {
	job := s.Job(number)
	switch {
	case job != nil && (job.SchedSpec.Session == nil || job.Host != host):
		return nil, wire.Denied("job %d is not an interactive job from host %q", number, host)
	case job == nil || len(job.Runs) == 0:
		return nil, wire.NotFound("job %d is not running", number)
	}
	return s.Contact(job.Runs[1].First().Host), nil
}
