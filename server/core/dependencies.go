package core

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/admission"
	"gridiron/server/state"
)

// dependencies releases the jobs that wait for what others do, and deletes those that can no longer be released.
// Dependencies by name need none of this: the State sees for itself that their jobs have left.
type dependencies struct {
	*Journal
	// events are kept for the next pass, which comes before the next commit.
	events []dependencyEvent
}

// dependencyEvent says that some tasks of a job have started or ended.
type dependencyEvent struct {
	job   *state.Job
	tasks taskset.Set
	// each is how far each of those tasks has come.
	each state.Progress
}

func (d *dependencies) recorded(record *pb.Record, effects state.Effects) {
	if effects.Tasks.Empty() || !d.State.IsAwaited(effects.Job.ID) {
		return
	}
	each := state.Progress{TaskCounts: &pb.TaskCounts{}}
	switch {
	case record.GetStarted() != nil:
		each.Unfinished, each.Running = 1, 1
	case effects.Accounting[0].Disposition == pb.Disposition_DISPOSITION_DONE:
		state.Count(each.TaskCounts, effects.Accounting[0], 1)
	default:
		return
	}
	d.events = append(d.events, dependencyEvent{effects.Job, effects.Tasks, each})
}

// bind makes other jobs wait for a job that has newly named them as its dependants. If one of its own dependencies has failed already, it is deleted.
func (d *dependencies) bind(job *state.Job, before *pb.JobSpec, failed *pb.Dependency) {
	for _, dependant := range admission.Added(job.Spec().Dependants, before.GetDependants()) {
		d.change(id.Job(dependant.Job), &pb.Dependency{Event: dependant.Event, Job: uint64(job.ID)}, false)
		d.events = append(d.events, dependencyEvent{job: job})
	}
	if failed != nil {
		d.fail(job, failed)
	}
}

func (d *dependencies) change(job id.Job, dependency *pb.Dependency, met bool) {
	d.record(&pb.Record{Decision: &pb.Record_DependencyChanged{DependencyChanged: &pb.DependencyChanged{Job: uint64(job), Dependency: dependency, Met: met}}})
}

// settle works through the events, and through those that its own deletions add.
func (d *dependencies) settle() {
	for ; len(d.events) > 0; d.events = d.events[1:] {
		event := d.events[0]
		for _, number := range d.State.Dependants(event.job.ID) {
			d.apply(event, d.State.Job(number))
		}
	}
}

func (d *dependencies) apply(event dependencyEvent, dependant *state.Job) {
	for _, dependency := range dependant.Pending {
		if id.Job(dependency.Job) != event.job.ID || dependency.Task != nil && !event.tasks.Has(id.Task(*dependency.Task)) {
			continue
		}
		progress := event.job.Progress()
		if dependency.Task != nil {
			progress = event.each
		}
		if met, possible := progress.Meets(dependency); met {
			d.change(dependant.ID, dependency, true)
		} else if !possible {
			d.fail(dependant, dependency)
			return
		}
	}
}

// fail deletes what waits of a job whose dependency can no longer come true.
func (d *dependencies) fail(job *state.Job, dependency *pb.Dependency) {
	subject := fmt.Sprint("job ", dependency.Job)
	if dependency.Task != nil {
		subject = fmt.Sprintf("task %d of %s", *dependency.Task, subject)
	} else if dependency.Count > 0 {
		subject = fmt.Sprintf("%d tasks of %s", dependency.Count, subject)
	}
	d.deleteWaiting(job, job.Waiting, &pb.Verdict{
		Cause: pb.Cause_CAUSE_DEPENDENCY_FAILED, Dependency: proto.CloneOf(dependency),
		Detail: fmt.Sprintf("it waited for %s to %s, which can no longer happen", subject, state.EventVerbs[dependency.Event]),
	})
}

// check makes sure that, once all events are settled, no job waits for one that has left.
func (d *dependencies) check() error {
	for _, job := range d.State.Jobs.Values() {
		for _, dependency := range job.Pending {
			if len(d.events) == 0 && !job.Waiting.Empty() && d.State.Job(id.Job(dependency.Job)) == nil {
				return fmt.Errorf("job %d waits for job %d, which has left", job.ID, dependency.Job)
			}
		}
	}
	return nil
}
