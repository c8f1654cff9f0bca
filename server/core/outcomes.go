package core

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// This file is about dependencies on what other jobs do. Those on their leaving alone are in depend.go.

const maxDependencies = 10_000

// Subject is a job, or one task of it.
type Subject struct {
	Job    id.Job
	Task   id.Task
	Single bool
	// owner, if it is set, leaves out the endings of anybody else.
	owner string
}

func subjectOf(d *pb.Dependency) Subject {
	return Subject{Job: id.Job(d.Job), Task: id.Task(d.GetTask()), Single: d.Task != nil}
}

// Query picks its endings from the accounting.
func (s Subject) Query() *pb.AccountingRequest {
	query := &pb.AccountingRequest{Job: uint64(s.Job), Unstarted: true}
	if s.Single {
		query.Tasks = []*pb.Range{{First: uint32(s.Task), Last: uint32(s.Task), Step: 1}}
	}
	return query
}

// History is what the accounting says of subjects that are over. It is read at leisure, since only a retry changes it.
type History map[Subject]*pb.TaskCounts

// Add counts one of a subject's endings.
func (h History) Add(subject Subject, ending *pb.AccountingRecord) {
	tasks := 1
	if unstarted, err := taskset.New(ending.Unstarted); err == nil && !unstarted.Empty() {
		tasks = unstarted.Len()
	}
	// After a retry, a task has ended more than once, and the last time counts.
	switch {
	case ending.Launch != "" || ending.Disposition != pb.Disposition_DISPOSITION_DONE || subject.owner != "" && subject.owner != ending.Owner:
	case subject.Single:
		h[subject] = &pb.TaskCounts{}
		state.Count(h[subject], ending, 1)
	case ending.Counts != nil:
		h[subject] = proto.CloneOf(ending.Counts)
	default:
		state.Count(h[subject], ending, tasks)
	}
}

// NeedsHistory asks for the same request again, with these in its History.
type NeedsHistory []Subject

func (NeedsHistory) Error() string { return "the accounting has not been read" }

// standing is how far a subject has come.
type standing struct {
	*pb.TaskCounts
	left, running int
}

func standingOfJob(job *state.Job) standing {
	return standing{job.Tally, job.Remaining(), len(job.Runs)}
}

func (c *Core) standingOf(subject Subject, history History) (standing, bool) {
	switch job := c.Known(subject.Job); {
	case job != nil && !subject.Single:
		return standingOfJob(job), true
	case job != nil && job.Runs[subject.Task] != nil:
		return standing{left: 1, running: 1}, true
	case job != nil && job.Owes(subject.Task):
		return standing{left: 1}, true
	}
	return standing{TaskCounts: history[subject]}, history[subject] != nil
}

func (s standing) total() int { return int(s.GetSucceeded()+s.GetFailed()) + s.left }

// judge says whether a dependency has come true, and whether it still can.
func (s standing) judge(d *pb.Dependency) (met, possible bool) {
	done, wanted := s.total()-s.left, s.total()
	if d.Count > 0 {
		wanted = int(d.Count)
	}
	switch d.Event {
	case pb.Dependency_EVENT_STARTED:
		return int(s.GetRan())+s.running >= wanted, int(s.GetRan())+s.left >= wanted
	case pb.Dependency_EVENT_SUCCEEDED:
		done = int(s.GetSucceeded())
	case pb.Dependency_EVENT_FAILED:
		if done = int(s.GetFailed()); d.Count == 0 {
			return s.left == 0 && done > 0, done+s.left > 0
		}
	}
	return done >= wanted, done+s.left >= wanted
}

func badDependency(d *pb.Dependency, format string, args ...any) error {
	return refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_DEPENDENCY, fmt.Sprint(d.Job), "job %d %s", d.Job, fmt.Sprintf(format, args...))
}

// without gives each dependency once, leaving out the excepted ones.
func without(all, except []*pb.Dependency) []*pb.Dependency {
	type identity struct {
		Subject
		event pb.Dependency_Event
		count uint32
	}
	key := func(d *pb.Dependency) identity { return identity{subjectOf(d), d.Event, d.Count} }
	seen := map[identity]bool{}
	for _, d := range except {
		seen[key(d)] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(d *pb.Dependency) bool {
		repeated := seen[key(d)]
		seen[key(d)] = true
		return repeated
	})
}

// checkHistory comes before anything is changed, since the request may have to come again.
func (c *Core) checkHistory(before, after *pb.JobSpec, history History) error {
	if len(after.GetDependencies())+len(after.GetDependants()) > maxDependencies {
		return pastLimit("a job may have at most %d dependencies", maxDependencies)
	}
	var needs NeedsHistory
	for _, d := range slices.Concat(after.GetDependencies(), after.GetDependants()) {
		if pb.Dependency_Event_name[int32(d.Event)] == "" || d.Event == pb.Dependency_EVENT_UNSPECIFIED {
			return invalid("an unknown kind of dependency")
		}
	}
	for _, d := range without(after.GetDependencies(), before.GetDependencies()) {
		switch s, known := c.standingOf(subjectOf(d), history); {
		case d.Job == 0 || id.Job(d.Job) > c.LastJob:
			return badDependency(d, "has never existed")
		case !known:
			needs = append(needs, subjectOf(d))
		case s.total() == 0 && d.Task != nil:
			return badDependency(d, "has no task %d", d.GetTask())
		case s.total() == 0:
			return badDependency(d, "is not in the accounting, so nobody knows how it ended")
		case int(d.Count) > s.total():
			return badDependency(d, "has %d tasks, and not %d", s.total(), d.Count)
		}
	}
	if needs != nil {
		return needs
	}
	return nil
}

// resolveOutcomes works out what new terms still wait for, and gives a dependency that has failed already, if any.
func (c *Core) resolveOutcomes(job *state.Job, terms *pb.JobDefinition, history History) (failed *pb.Dependency, err error) {
	before, after := job.Spec(), terms.Spec
	terms.Pending = without(job.Pending, without(before.GetDependencies(), after.Dependencies))
	terms.Awaited = max(job.Awaited+after.Awaited, before.GetAwaited()) - before.GetAwaited()
	for _, d := range without(after.Dependencies, before.GetDependencies()) {
		s, _ := c.standingOf(subjectOf(d), history)
		if met, possible := s.judge(d); !possible {
			failed = d
		} else if !met {
			terms.Pending = append(terms.Pending, d)
		}
	}
	earlier := state.WaitsOf(terms).Predecessors()
	if job.ID != 0 && c.reaches(earlier, job.ID) {
		return nil, refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_DEPENDENCY, "", "job %d would wait for itself: that is a dependency cycle", job.ID)
	}
	for _, d := range without(after.Dependants, before.GetDependants()) {
		switch other := c.Job(id.Job(d.Job)); {
		case other != nil && (other.Owner.Uid != job.Owner.Uid || other.Owner.Name != job.Owner.Name):
			return nil, badDependency(d, "belongs to somebody else")
		case other == nil || len(other.Runs) > 0 || d.Task != nil || d.Count > 0:
			return nil, badDependency(d, "is not a whole job that still waits")
		case other == job || c.reaches(earlier, other.ID):
			return nil, badDependency(d, "would wait for itself: that is a dependency cycle")
		}
	}
	return failed, nil
}

// bindOutcomes finishes what resolveOutcomes began, once the terms are the job's.
func (c *Core) bindOutcomes(job *state.Job, before *pb.JobSpec, failed *pb.Dependency) {
	for _, d := range without(job.Spec().Dependants, before.GetDependants()) {
		c.record(&pb.Record{Decision: &pb.Record_DependencyChanged{DependencyChanged: &pb.DependencyChanged{
			Job: d.Job, Dependency: &pb.Dependency{Event: d.Event, Job: uint64(job.ID)},
		}}})
		c.announce(job, taskset.Set{}, standing{})
	}
	if failed != nil {
		c.abandon(job, failed)
	}
}

// tidings are what some tasks of a job have just done.
type tidings struct {
	job   *state.Job
	tasks taskset.Set
	each  standing
}

// announce keeps tidings for the next pass, which comes before the next commit.
func (c *Core) announce(job *state.Job, tasks taskset.Set, each standing) {
	if c.HasSuccessors(job.ID) {
		c.tidings = append(c.tidings, tidings{job, tasks, each})
	}
}

func (c *Core) announceEnding(job *state.Job, tasks taskset.Set, ending *pb.AccountingRecord) {
	each := standing{TaskCounts: &pb.TaskCounts{}}
	state.Count(each.TaskCounts, ending, 1)
	c.announce(job, tasks, each)
	c.mayRoute = true
}

// spreadTidings releases and deletes dependants, whose own are then due in turn.
func (c *Core) spreadTidings() {
	for ; len(c.tidings) > 0; c.tidings = c.tidings[1:] {
		news := c.tidings[0]
		for _, number := range c.Successors(news.job.ID) {
			c.tell(c.Job(number), news)
		}
	}
}

func (c *Core) tell(dependant *state.Job, news tidings) {
	for _, d := range dependant.Pending {
		s := standingOfJob(news.job)
		if d.Task != nil {
			s = news.each
		}
		if id.Job(d.Job) != news.job.ID || d.Task != nil && !news.tasks.Has(id.Task(*d.Task)) {
			continue
		}
		if met, possible := s.judge(d); met {
			c.record(&pb.Record{Decision: &pb.Record_DependencyChanged{DependencyChanged: &pb.DependencyChanged{Job: uint64(dependant.ID), Dependency: d, Met: true}}})
		} else if !possible {
			c.abandon(dependant, d)
			return
		}
	}
}

var eventVerbs = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "start", pb.Dependency_EVENT_SUCCEEDED: "succeed", pb.Dependency_EVENT_FAILED: "fail", pb.Dependency_EVENT_ENDED: "end",
}

// abandon deletes what waits of a job whose dependency can no longer come true.
func (c *Core) abandon(job *state.Job, d *pb.Dependency) {
	subject := fmt.Sprint("job ", d.Job)
	if d.Task != nil {
		subject = fmt.Sprintf("task %d of %s", *d.Task, subject)
	} else if d.Count > 0 {
		subject = fmt.Sprintf("%d tasks of %s", d.Count, subject)
	}
	c.withdraw(job, job.Waiting, &pb.Verdict{
		Cause: pb.Cause_CAUSE_DEPENDENCY_FAILED, Dependency: proto.CloneOf(d),
		Detail: fmt.Sprintf("it waited for %s to %s, which can no longer happen", subject, eventVerbs[d.Event]),
	})
}

// Check adds to the State's that, once all tidings are spread, no job waits for one that has left.
func (c *Core) Check() error {
	for _, job := range c.Jobs.Values() {
		for _, d := range job.Pending {
			if len(c.tidings) == 0 && !job.Waiting.Empty() && c.Job(id.Job(d.Job)) == nil {
				return fmt.Errorf("job %d waits for job %d, which has left", job.ID, d.Job)
			}
		}
	}
	return c.State.Check()
}
