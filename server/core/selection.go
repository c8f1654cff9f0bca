package core

import (
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// selection is some tasks of a job, as one of a request's selectors has found them. The job is nil if it found none.
type selection struct {
	selector int
	job      *state.Job
	tasks    taskset.Set
	// named is set if the caller gave the tasks, and so should hear of them.
	named bool
}

func (s selection) outcome(result pb.Outcome_Result, tasks taskset.Set) []*pb.Outcome {
	outcome := &pb.Outcome{Result: result, Job: uint64(s.job.ID)}
	if s.named {
		outcome.Tasks = tasks.Ranges()
	}
	return []*pb.Outcome{outcome}
}

func runOutcome(run *state.Run, result pb.Outcome_Result) *pb.Outcome {
	outcome := &pb.Outcome{Result: result, Job: uint64(run.Job.ID), Host: run.First().Host}
	if run.Job.Array() {
		outcome.Tasks = []*pb.Range{taskset.Single(uint32(run.Task))}
	}
	return outcome
}

func runsOf(job *state.Job, tasks taskset.Set) []*state.Run {
	return slices.DeleteFunc(job.SortedRuns(), func(run *state.Run) bool { return !tasks.Has(run.Task) })
}

// selectJobs finds everything before anything is done, so that a bad range does nothing at all.
func selectJobs(s *state.State, caller auth.Caller, request *pb.ControlRequest) (selections []selection, err error) {
	users, viewer := request.Users, caller.Viewer(s)
	if len(users) == 0 {
		users = []string{caller.User.Name}
	}
	cost := selectionCost{state: s, caller: caller, request: request, holes: map[id.Job]int{}}
	for i, selector := range request.Selectors {
		// A number is anybody's job, unless users were named. A hidden job is never found by its owner or its name.
		jobs := slices.DeleteFunc(s.Find(string(selector.Job), users), func(job *state.Job) bool {
			return len(request.Users) > 0 && (!state.MatchesAny(users, job.Owner.Name) || !viewer.Sees(job.Owner.Name))
		})
		if len(jobs) == 0 {
			number, _ := state.JobNumber(string(selector.Job))
			ended, _ := s.Remembered.Get(number)
			selections = append(selections, selection{selector: i, job: ended})
		}
		for _, job := range jobs {
			found := selection{selector: i, job: job, tasks: job.Unfinished()}
			if len(selector.Tasks) > 0 && viewer.Sees(job.Owner.Name) {
				if found.tasks, err = found.tasks.Select(selector.Tasks); err != nil {
					return nil, wire.Invalid("%v", err)
				}
				found.named = job.Array()
			}
			if err := cost.add(found); err != nil {
				return nil, err
			}
			selections = append(selections, found)
		}
	}
	return selections, nil
}

// selectionCost adds up what a request would cost, while its selections are still being made.
type selectionCost struct {
	state              *state.State
	caller             auth.Caller
	request            *pb.ControlRequest
	selections, pieces int
	// holes has, for each job, the pieces that the request may add, and growth has what they come to.
	holes  map[id.Job]int
	growth config.Storage
}

// add refuses a request that selects without end, or that would cut more holes into arrays than their owner has room for.
func (c *selectionCost) add(s selection) error {
	const maxRepeats, maxPieces = 4, 10 * taskset.MaxPieces
	c.selections++
	if s.named {
		c.pieces += max(s.tasks.Pieces()-1, 0)
	}
	cutsHoles := []pb.ControlRequest_Action{pb.ControlRequest_ACTION_DELETE, pb.ControlRequest_ACTION_HOLD, pb.ControlRequest_ACTION_RELEASE}
	switch {
	case c.selections > len(c.request.Selectors)+maxRepeats*c.state.Jobs.Len():
		return wire.PastLimit("the request names every job more than %d times", maxRepeats)
	case c.pieces > maxPieces:
		return wire.PastLimit("the tasks that the request names break into more than %d separate pieces, which is the limit", maxPieces)
	case !s.named || !c.caller.Is(s.job.Owner) || !slices.Contains(cutsHoles, c.request.Action):
		return nil
	}
	before := s.job.Growth(nil, c.holes[s.job.ID])
	c.holes[s.job.ID] += s.tasks.Pieces()
	c.growth = c.growth.Plus(s.job.Growth(nil, c.holes[s.job.ID]), +1).Plus(before, -1)
	return admission.CheckGrowth(c.state, c.caller.User.Name, c.growth)
}
