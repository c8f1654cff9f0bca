package admission

import (
	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// Subject is a job, or one task of it, that a dependency is about.
type Subject struct {
	Job    id.Job
	Task   id.Task
	Single bool
	// owner, if it is set, leaves out the records of anybody else.
	owner string
}

func subjectOf(d *pb.Dependency) Subject {
	return Subject{Job: id.Job(d.Job), Task: id.Task(d.GetTask()), Single: d.Task != nil}
}

// Query picks the subject's records from the accounting.
func (s Subject) Query() *pb.AccountingRequest {
	query := &pb.AccountingRequest{Job: uint64(s.Job), Unstarted: true}
	if s.Single {
		query.Tasks = []*pb.Range{{First: uint32(s.Task), Last: uint32(s.Task), Step: 1}}
	}
	return query
}

// History is what the accounting says of subjects that are over. Only a retry changes that, so it can be read on another goroutine.
type History map[Subject]*pb.TaskCounts

// Add counts one of a subject's records.
func (h History) Add(subject Subject, record *pb.AccountingRecord) {
	tasks := 1
	if unstarted, err := taskset.New(record.Unstarted); err == nil && !unstarted.Empty() {
		tasks = unstarted.Len()
	}
	// After a retry, a task has ended more than once, and the last time counts.
	switch {
	case record.Launch != "" || record.Disposition != pb.Disposition_DISPOSITION_DONE || subject.owner != "" && subject.owner != record.Owner:
	case subject.Single:
		h[subject] = &pb.TaskCounts{}
		state.Count(h[subject], record, 1)
	case record.Counts != nil:
		h[subject] = proto.CloneOf(record.Counts)
	default:
		state.Count(h[subject], record, tasks)
	}
}

// NeedsHistory asks for the same request again, with these subjects in its History.
type NeedsHistory []Subject

func (NeedsHistory) Error() string { return "the accounting has not been read" }

func (n NeedsHistory) orNil() error {
	if n == nil {
		return nil
	}
	return n
}

// progressOf tells how far a subject has come, and reports false if the History lacks it.
func (c *Candidate) progressOf(subject Subject) (state.Progress, bool) {
	switch job := c.state.Known(subject.Job); {
	case job != nil && !subject.Single:
		return job.Progress(), true
	case job != nil && job.Runs[subject.Task] != nil:
		return state.Progress{Unfinished: 1, Running: 1}, true
	case job != nil && job.IsUnfinished(subject.Task):
		return state.Progress{Unfinished: 1}, true
	}
	counts := c.inputs.History[subject]
	return state.Progress{TaskCounts: counts}, counts != nil
}
