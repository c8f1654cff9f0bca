package query

import (
	"bytes"
	"maps"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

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
	if parts == nil {
		return nil, wire.NotFound("job %d is not running", number)
	}
	return parts, nil
}

// Recipients lists the parts of the one run that files are broadcast to. Only its owner may, since they are written in that name.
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
