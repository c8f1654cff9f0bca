package state

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Live keeps those of some jobs that have not left.
func (s *State) Live(jobs []uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(jobs), func(number uint64) bool { return s.Job(id.Job(number)) == nil })
}

// WaitsForJobs reports whether another job has still to do something first.
func (s *State) WaitsForJobs(job *Job) bool {
	return len(job.Pending) > 0 || job.Awaited > 0 || slices.ContainsFunc(job.After, func(number uint64) bool { return s.Job(id.Job(number)) != nil })
}

// WaitingForTasks gives the waiting tasks whose counterparts in other arrays are not over.
func (s *State) WaitingForTasks(job *Job) taskset.Set {
	var blocked taskset.Set
	for _, number := range job.AfterTasks {
		if other := s.Job(id.Job(number)); other != nil {
			blocked = blocked.Union(job.Waiting.Covering(other.Unfinished()))
		}
	}
	return blocked
}

// Successors lists the jobs that wait for a job or for its tasks.
func (s *State) Successors(job id.Job) []id.Job { return slices.Sorted(maps.Keys(s.successors[job])) }

// HasSuccessors reports whether any job waits for this one.
func (s *State) HasSuccessors(job id.Job) bool { return len(s.successors[job]) > 0 }

func (s *State) dependencyChanged(job *Job, change *pb.DependencyChanged) {
	waits := &Waits{After: job.After, AfterTasks: job.AfterTasks, Awaited: job.Awaited}
	for _, dependency := range job.Pending {
		if !proto.Equal(dependency, change.Dependency) {
			waits.Pending = append(waits.Pending, dependency)
		}
	}
	if !change.Met {
		waits.Pending, waits.Awaited = append(waits.Pending, change.Dependency), max(waits.Awaited, 1)-1
	}
	s.unindexDefinition(job)
	job.Waits = waits
	s.indexDefinition(job)
}

// Progress is how far some tasks have come.
type Progress struct {
	*pb.TaskCounts
	Unfinished, Running int
}

// Progress is that of all of the job's tasks.
func (j *Job) Progress() Progress { return Progress{j.Counts, j.Remaining(), len(j.Runs)} }

// Total counts the tasks.
func (p Progress) Total() int { return int(p.GetSucceeded()+p.GetFailed()) + p.Unfinished }

// Meets says whether a dependency on the tasks has come true, and whether it still can.
func (p Progress) Meets(d *pb.Dependency) (met, possible bool) {
	done, wanted := p.Total()-p.Unfinished, cmp.Or(int(d.Count), p.Total())
	switch d.Event {
	case pb.Dependency_EVENT_STARTED:
		return int(p.GetRan())+p.Running >= wanted, int(p.GetRan())+p.Unfinished >= wanted
	case pb.Dependency_EVENT_SUCCEEDED:
		done = int(p.GetSucceeded())
	case pb.Dependency_EVENT_FAILED:
		done = int(p.GetFailed())
		if d.Count == 0 {
			return p.Unfinished == 0 && done > 0, done+p.Unfinished > 0
		}
	}
	return done >= wanted, done+p.Unfinished >= wanted
}

// EventVerbs name what a dependency waits for, in messages.
var EventVerbs = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "start", pb.Dependency_EVENT_SUCCEEDED: "succeed", pb.Dependency_EVENT_FAILED: "fail", pb.Dependency_EVENT_ENDED: "end",
}
