package state

import (
	"encoding/binary"
	"slices"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
)

// stage is a list of jobs that others wait for to leave, as with -hold_jid. All that wait for the same list share one stage.
// So where M jobs wait for N, the index has M + N entries, and only the last of the N to leave concerns the M.
type stage struct {
	key  string
	jobs []uint64
	// live counts the jobs that have not left.
	live    int
	waiters btree.Set[id.Job]
}

// waiters finds the jobs that wait for a job.
type waiters struct {
	stages map[string]*stage
	// stagesOf has the stages that each job is in, whether or not it has left, since a retry brings a job back.
	stagesOf map[id.Job]map[*stage]bool
	// dependants has, for each job, the jobs that wait for its tasks one by one, or for something that it does.
	dependants map[id.Job]map[id.Job]bool
}

func stageKey(jobs []uint64) string {
	key := make([]byte, 0, 3*len(jobs))
	for _, number := range jobs {
		key = binary.AppendUvarint(key, number)
	}
	return string(key)
}

func (s *State) indexWaits(job *Job) {
	for _, number := range job.followed() {
		insert(s.waiters.dependants, id.Job(number), job.ID, true)
	}
	if len(job.After) == 0 {
		return
	}
	key := stageKey(job.After)
	shared := s.waiters.stages[key]
	if shared == nil {
		shared = &stage{key: key, jobs: slices.Clip(job.After), live: len(s.Live(job.After))}
		s.waiters.stages[key] = shared
		for _, number := range job.After {
			insert(s.waiters.stagesOf, id.Job(number), shared, true)
		}
	}
	shared.waiters.Insert(job.ID)
	job.After, job.stage = shared.jobs, shared
}

func (s *State) unindexWaits(job *Job) {
	for _, number := range job.followed() {
		remove(s.waiters.dependants, id.Job(number), job.ID)
	}
	shared := job.stage
	if shared == nil {
		return
	}
	job.stage = nil
	shared.waiters.Delete(job.ID)
	if shared.waiters.Len() == 0 {
		delete(s.waiters.stages, shared.key)
		for _, number := range shared.jobs {
			remove(s.waiters.stagesOf, id.Job(number), shared)
		}
	}
}

// countInStages follows a job's coming (+1) or leaving (-1), and touches the jobs that this holds back or releases.
func (s *State) countInStages(job id.Job, change int) {
	for shared := range s.waiters.stagesOf[job] {
		before := shared.live
		shared.live += change
		if before == 0 || shared.live == 0 {
			s.effects.Touched = append(s.effects.Touched, shared.waiters.Keys()...)
		}
	}
}

// touchTaskByTask touches the jobs that wait for a job's tasks one by one.
func (s *State) touchTaskByTask(job id.Job) {
	for dependant := range s.waiters.dependants[job] {
		if len(s.Job(dependant).AfterTasks) > 0 {
			s.effects.Touched = append(s.effects.Touched, dependant)
		}
	}
}

// Dependants lists the jobs that have a job in their AfterTasks or Pending.
func (s *State) Dependants(job id.Job) (list []id.Job) {
	for dependant := range s.waiters.dependants[job] {
		list = append(list, dependant)
	}
	slices.Sort(list)
	return list
}

// Successors lists the jobs that have a job in their After.
func (s *State) Successors(job id.Job) (list []uint64) {
	for shared := range s.waiters.stagesOf[job] {
		list = slices.Grow(list, shared.waiters.Len())
		for waiter := range shared.waiters.Scan {
			list = append(list, uint64(waiter))
		}
	}
	slices.Sort(list)
	return list
}

// IsAwaited reports whether any job waits for this one, in any way.
func (s *State) IsAwaited(job id.Job) bool {
	return len(s.waiters.stagesOf[job])+len(s.waiters.dependants[job]) > 0
}

// LiveAfter is Live for a job's After. The result may be shared.
func (s *State) LiveAfter(job *Job) []uint64 {
	if job.stage != nil && job.stage.live == len(job.After) {
		return job.After
	}
	return s.Live(job.After)
}

// Reaches reports whether any of the jobs is the target or waits for it, however indirectly.
func (s *State) Reaches(jobs []uint64, target id.Job) bool {
	if !s.IsAwaited(target) {
		return slices.Contains(jobs, uint64(target))
	}
	seen, seenStages := map[id.Job]bool{}, map[*stage]bool{}
	for jobs = slices.Clone(jobs); len(jobs) > 0; jobs = jobs[1:] {
		job := s.Job(id.Job(jobs[0]))
		if job == nil || seen[job.ID] {
			continue
		}
		seen[job.ID], jobs = true, append(jobs, job.followed()...)
		if !seenStages[job.stage] {
			seenStages[job.stage], jobs = true, append(jobs, job.After...)
		}
	}
	return seen[target]
}
