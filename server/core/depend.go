package core

import (
	"fmt"
	"slices"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// resolveDependencies turns the words in a spec into the jobs that they stand for now.
func (c *Core) resolveDependencies(a applicant, terms *pb.JobDefinition) (warnings []string, err error) {
	job := a.Job
	resolve := func(given bool, words, earlierWords [][]byte, earlier []uint64) []uint64 {
		if !given && slices.EqualFunc(words, earlierWords, slices.Equal) {
			return earlier
		}
		var numbers []uint64
		for _, word := range words {
			found := c.find(word, []string{job.Owner.Name})
			if _, numeric := jobNumber(word); len(found) == 0 && !numeric {
				warnings = append(warnings, fmt.Sprintf("no job of %s is named %q, so that holds nothing back", job.Owner.Name, word))
			}
			for _, other := range found {
				if _, numeric := jobNumber(word); numeric || other != job {
					numbers = append(numbers, uint64(other.ID))
				}
			}
		}
		slices.Sort(numbers)
		return slices.Compact(numbers)
	}
	before, spec := job.Spec(), terms.Spec
	terms.After = resolve(a.afterGiven, spec.After, before.GetAfter(), job.After)
	terms.AfterTasks = resolve(a.afterTasksGiven, spec.AfterTasks, before.GetAfterTasks(), job.AfterTasks)
	if len(spec.AfterTasks) > 0 && len(spec.Tasks) == 0 {
		return nil, invalid("only an array job can wait for another task by task")
	}
	for _, number := range c.Live(terms.AfterTasks) {
		if other := c.Job(id.Job(number)); !other.Array() || extent(other.Outline) != extent(spec) {
			return nil, invalid("to wait task by task, this array job must have the same range of tasks as job %d", number)
		}
	}
	return warnings, nil
}

// extent is the lowest and highest task that an array was submitted with.
func extent(spec *pb.JobSpec) [2]uint32 {
	low, high := spec.Tasks[0].First, uint32(0)
	for _, r := range spec.Tasks {
		low, high = min(low, r.First), max(high, r.Last)
	}
	return [2]uint32{low, high}
}

// reaches reports whether any of the jobs is the target or waits for it, however indirectly.
func (c *Core) reaches(jobs []uint64, target id.Job) bool {
	seen := map[id.Job]bool{}
	for ; len(jobs) > 0; jobs = jobs[1:] {
		if job := c.Job(id.Job(jobs[0])); job != nil && !seen[job.ID] {
			seen[job.ID] = true
			jobs = append(jobs, job.Predecessors()...)
		}
	}
	return seen[target]
}
