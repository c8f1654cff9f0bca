package admission

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

const maxDependencies = 10_000

func badDependency(d *pb.Dependency, format string, args ...any) error {
	return wire.Invalid("job %d %s", d.Job, fmt.Sprintf(format, args...)).Under(pb.Problem_RULE_DEPENDENCY, fmt.Sprint(d.Job))
}

// Added gives the dependencies on a job's number that a list has gained, each once.
func Added(after, before []*pb.Dependency) (added []*pb.Dependency) {
	type identity struct {
		Subject
		event pb.Dependency_Event
		count uint32
	}
	seen := map[identity]bool{}
	for i, d := range slices.Concat(before, after) {
		key := identity{subjectOf(d), d.Event, d.Count}
		if i >= len(before) && !seen[key] && len(d.Jobs) == 0 {
			added = append(added, d)
		}
		seen[key] = true
	}
	return added
}

// checkPredecessors comes before anything is changed, since the request may have to come again with more History.
func (c *Candidate) checkPredecessors(caller auth.Caller) error {
	byNumber := 0
	for i, d := range slices.Concat(c.spec.Dependencies, c.spec.Dependants) {
		named := len(d.Jobs) > 0
		if pb.Dependency_Event_name[int32(d.Event)] == "" || d.Event == pb.Dependency_EVENT_UNSPECIFIED || !named && d.TaskByTask ||
			named && (d.Event != pb.Dependency_EVENT_ENDED || d.Job != 0 || d.Task != nil || d.Count != 0 || i >= len(c.spec.Dependencies)) {
			return wire.Invalid("an unknown kind of dependency")
		}
		if !named {
			byNumber++
		}
	}
	if byNumber > maxDependencies {
		return wire.PastLimit("a job may have at most %d dependencies", maxDependencies)
	}
	added := Added(c.spec.Dependencies, c.before.GetDependencies())
	if err := c.checkVisible(caller.Viewer(c.state), added); err != nil {
		return err
	}
	return c.checkHistory(added)
}

// checkVisible refuses a new dependency that would tell how a hidden job fares, or what tasks it has.
// Waiting for the end of a whole job tells nothing new.
func (c *Candidate) checkVisible(viewer auth.Viewer, added []*pb.Dependency) error {
	if viewer.SeesAll() {
		return nil
	}
	const private = "is not one of yours, and this cluster keeps jobs private: wait for the end of all of it, with afterany or -hold_jid"
	earlier := wire.NamedJobs(c.before, true)
	for _, word := range wire.NamedJobs(c.spec, true) {
		number, numeric := state.JobNumber(word)
		if other := c.state.Job(number); numeric && other != nil && !viewer.Sees(other.Owner.Name) && !slices.Contains(earlier, word) {
			return wire.Denied("job %d %s", number, private)
		}
	}
	var needs NeedsHistory
	for _, d := range added {
		job, own := c.state.Known(id.Job(d.Job)), Subject{Job: id.Job(d.Job), owner: viewer.User}
		switch counts := c.inputs.History[own]; {
		case d.Event == pb.Dependency_EVENT_ENDED && d.Task == nil && d.Count == 0:
		case d.Job == 0 || id.Job(d.Job) > c.state.LastJob || job != nil && viewer.Sees(job.Owner.Name):
		case job == nil && counts == nil:
			needs = append(needs, own)
		case job != nil || (state.Progress{TaskCounts: counts}).Total() == 0:
			return badDependency(d, private)
		}
	}
	return needs.orNil()
}

// checkHistory makes sure that it is known how far each dependency's subject has come.
func (c *Candidate) checkHistory(dependencies []*pb.Dependency) error {
	var needs NeedsHistory
	for _, d := range dependencies {
		switch progress, known := c.progressOf(subjectOf(d)); {
		case d.Job == 0 || id.Job(d.Job) > c.state.LastJob:
			return badDependency(d, "has never existed")
		case !known:
			needs = append(needs, subjectOf(d))
		case progress.Total() == 0 && d.Task != nil:
			return badDependency(d, "has no task %d", d.GetTask())
		case progress.Total() == 0:
			return badDependency(d, "is not in the accounting, so nobody knows how it ended")
		case int(d.Count) > progress.Total():
			return badDependency(d, "has %d tasks, and not %d", progress.Total(), d.Count)
		}
	}
	return needs.orNil()
}

// resolveDependencies works out what the job still waits for.
func (c *Candidate) resolveDependencies() error {
	job, before, after, definition := c.job, c.before, c.spec, c.result.Definition
	definition.After = c.lookUpJobs(false, c.lookUp, job.After)
	definition.AfterTasks = c.lookUpJobs(true, c.lookUpTasks, job.AfterTasks)
	if err := c.checkTaskByTask(); err != nil {
		return err
	}
	definition.Awaited = max(job.Awaited+after.Awaited, before.GetAwaited()) - before.GetAwaited()
	definition.Pending = Added(job.Pending, Added(before.GetDependencies(), after.Dependencies))
	unjudged := Added(after.Dependencies, before.GetDependencies())
	if c.reason == Retried {
		// Nothing has kept these up to date since the job left.
		definition.Pending, unjudged = nil, job.Pending
	}
	for _, d := range unjudged {
		progress, _ := c.progressOf(subjectOf(d))
		switch met, possible := progress.Meets(d); {
		case !possible && c.reason == Retried:
			return badDependency(d, "did not %s as this one needs, so retry that first", state.EventVerbs[d.Event])
		case !possible:
			c.result.Failed, definition.Pending = d, append(definition.Pending, d) // a retry must wait for it again
		case !met:
			definition.Pending = append(definition.Pending, d)
		}
	}
	return c.checkCycles(state.WaitsOf(definition).Predecessors())
}

// lookUpJobs gives the jobs that the spec's names stand for now. Names that have not been given anew keep their earlier jobs.
func (c *Candidate) lookUpJobs(taskByTask, given bool, earlier []uint64) (numbers []uint64) {
	words, owner := wire.NamedJobs(c.spec, taskByTask), c.job.Owner.Name
	if !given && slices.Equal(words, wire.NamedJobs(c.before, taskByTask)) {
		return earlier
	}
	for _, word := range words {
		found := c.state.Find(word, []string{owner})
		_, numeric := state.JobNumber(word)
		if len(found) == 0 && !numeric {
			c.warn("no job of %s is named %q, so that holds nothing back", owner, word)
		}
		for _, other := range found {
			if numeric || other != c.job {
				numbers = append(numbers, uint64(other.ID))
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (c *Candidate) checkTaskByTask() error {
	if len(c.spec.Tasks) == 0 && wire.NamedJobs(c.spec, true) != nil {
		return wire.Invalid("only an array job can wait for another task by task")
	}
	for _, number := range c.state.Live(c.result.Definition.AfterTasks) {
		if other := c.state.Job(id.Job(number)); !other.Array() || extent(other.SchedSpec.Tasks) != extent(c.spec.Tasks) {
			return wire.Invalid("to wait task by task, this array job must have the same range of tasks as job %d", number)
		}
	}
	return nil
}

// extent is the lowest and highest task that an array was submitted with.
func extent(tasks []*pb.Range) [2]uint32 {
	low, high := tasks[0].First, uint32(0)
	for _, r := range tasks {
		low, high = min(low, r.First), max(high, r.Last)
	}
	return [2]uint32{low, high}
}

// checkCycles also applies the rules for the jobs that this one names as its dependants.
func (c *Candidate) checkCycles(predecessors []uint64) error {
	job := c.job
	if job.ID != 0 && c.state.Reaches(predecessors, job.ID) {
		return wire.Invalid("job %d would wait for itself: that is a dependency cycle", job.ID).Under(pb.Problem_RULE_DEPENDENCY, "")
	}
	for _, d := range Added(c.spec.Dependants, c.before.GetDependants()) {
		switch other := c.state.Job(id.Job(d.Job)); {
		case other != nil && (other.Owner.Uid != job.Owner.Uid || other.Owner.Name != job.Owner.Name):
			return badDependency(d, "belongs to somebody else")
		case other == nil || len(other.Runs) > 0 || d.Task != nil || d.Count > 0:
			return badDependency(d, "is not a whole job that still waits")
		case other == job || c.state.Reaches(predecessors, other.ID):
			return badDependency(d, "would wait for itself: that is a dependency cycle")
		}
	}
	return nil
}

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
