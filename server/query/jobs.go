package query

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
)

// jobStatus gives nil for a job that has nothing to do with the place.
func jobStatus(c *core.Core, job *state.Job, place *place, detail pb.StatusRequest_Detail) *pb.JobStatus {
	spec := job.SchedSpec
	status := &pb.JobStatus{
		Id: uint64(job.ID), Name: job.Name, Owner: job.Owner.Name, Submitted: timestamppb.New(job.Submitted), Array: job.Array(),
		Priority: spec.Priority, Slots: uint32(reslist.FewestSlots(spec.Parallelism)), Project: spec.Project, Department: c.State.Config().Department(job.Owner),
		Class: spec.Class, Counts: job.Counts, Left: job.LastRecord.GetEnded(), LastRecord: job.LastRecord,
	}
	if spec.SingleQueue {
		status.Queue = spec.Queue
	}
	for _, run := range job.SortedRuns() {
		if place.holds(run) {
			status.Runs = append(status.Runs, runStatus(c, run, detail))
		}
	}
	if !job.Waiting.Empty() && place.suits(c, job) {
		status.Waiting = waitingTasks(c, job)
	}
	if status.Runs == nil && status.Waiting == nil && status.Left == nil {
		return nil
	}
	if detail >= pb.StatusRequest_DETAIL_SPEC {
		addSpec(c, status, job)
		// A listing needs this error to tell a job that will try again from one that is stuck.
		if failure := job.StagingFailure(); failure != nil {
			status.Errors = []*pb.TaskError{failure}
		}
	}
	return status
}

func addSpec(c *core.Core, status *pb.JobStatus, job *state.Job) {
	status.Spec, status.Revision, status.User, status.SubmitHost = job.Spec(), job.Revision, job.Owner, job.Host
	status.Pending, status.Awaited = job.Pending, job.Awaited
	status.Blocked = c.State.Imports.Adoption(job.ID).GetBlocked()
}

// addRelatedJobs adds the jobs that a job waits for and those that wait for it. It gives how many it has looked at.
func addRelatedJobs(s *state.State, status *pb.JobStatus, job *state.Job) (work int) {
	status.After, status.AfterTasks, status.Before = s.LiveAfter(job), s.Live(job.AfterTasks), s.Successors(job.ID)
	for _, number := range s.Dependants(job.ID) {
		dependant := s.Job(number)
		for _, d := range dependant.Pending {
			if id.Job(d.Job) == job.ID {
				status.Dependants = append(status.Dependants, &pb.Dependency{Event: d.Event, Job: uint64(number), Task: d.Task, Count: d.Count})
			}
		}
		if slices.Contains(dependant.AfterTasks, uint64(job.ID)) {
			status.BeforeTasks = append(status.BeforeTasks, uint64(number))
		}
		work += len(dependant.Pending) + len(dependant.AfterTasks)
	}
	return work + len(job.After) + len(job.AfterTasks) + len(status.Before)
}

func runStatus(c *core.Core, run *state.Run, detail pb.StatusRequest_Detail) *pb.RunStatus {
	queueSuspended, preempted := c.Runs.QueueSuspended(run), c.Runs.Preempted(run)
	live, environment := c.Runs.Live(run), c.State.Config().Environment(run.Allocation.ParallelEnvironment)
	status := &pb.RunStatus{
		Task: uint32(run.Task), Started: run.Dispatched, Allocation: run.Allocation, ScriptTakesSlot: run.Job.SchedSpec.Parallelism == nil || environment != nil && environment.JobIsFirstTask,
		Restarted: run.Job.Restarted.Has(run.Task), Suspended: run.Suspended, QueueSuspended: queueSuspended || preempted, Preempted: preempted,
		ThresholdSuspended: live.Throttled, Deleted: run.Verdict.GetCause() == pb.Cause_CAUSE_DELETED, Stopping: run.Verdict != nil, Id: run.Id,
		Deadline: run.DeadlineAt(c.State.Now()), Suspensions: run.Suspensions, Holds: holdsOn(run.Job, run.Task), BeingPreempted: run.Verdict.GetPreempted(),
	}
	if detail >= pb.StatusRequest_DETAIL_SPEC {
		status.Usage, status.Pid = live.Usage(), live.PID
	}
	return status
}

func holdsOn(job *state.Job, task id.Task) (holds []pb.Hold) {
	for _, hold := range state.EveryHold {
		if job.Held[hold].Has(task) {
			holds = append(holds, hold)
		}
	}
	return holds
}

// addHealth keeps programs and paths from those who may not see inside the job.
func addHealth(c *core.Core, status *pb.RunStatus, run *state.Run, inside bool) {
	status.SilentHosts, status.Limits = silentHosts(c.State, run), run.InForce
	for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
		if health := proto.CloneOf(c.Runs.Live(run).Health[host]); health != nil {
			health.Host = host
			if !inside {
				health.Crashes = nil
			}
			status.Health = append(status.Health, health)
		}
	}
}

// silentHosts lists the hosts of a run that have no link.
func silentHosts(s *state.State, run *state.Run) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(run.Parts)), s.Connected)
}

// waitingTasks sorts a job's waiting tasks into groups that wait alike.
func waitingTasks(c *core.Core, job *state.Job) []*pb.WaitingTasks {
	groups := []taskset.Set{job.Waiting}
	blocked := c.State.WaitingForTasks(job)
	for _, trait := range [...]taskset.Set{job.Held[pb.Hold_HOLD_USER], job.Held[pb.Hold_HOLD_OPERATOR], job.Held[pb.Hold_HOLD_SYSTEM], blocked, job.Failed, job.Restarted} {
		for i := 0; !trait.Empty() && i < len(groups); i++ {
			if with := groups[i].Intersect(trait); !with.Empty() && with.Len() < groups[i].Len() {
				groups[i] = groups[i].Minus(trait)
				groups = append(groups, with)
			}
		}
	}
	list := make([]*pb.WaitingTasks, len(groups))
	for i, tasks := range groups {
		sample := tasks.First()
		list[i] = &pb.WaitingTasks{
			Tasks: tasks.Ranges(), WaitsForJobs: c.State.WaitsForJobs(job), WaitsForTime: c.State.WaitsForTime(job),
			WaitsForTasks: blocked.Has(sample), Failed: job.Failed.Has(sample), Restarted: job.Restarted.Has(sample), Holds: holdsOn(job, sample),
		}
	}
	return list
}

// obstacles says why a job's tasks that are free to start do not, or why they never could. Their effects take more searches.
func obstacles(c *core.Core, job *state.Job, withEffects bool) (list []*pb.Obstacle, never bool) {
	if job.Waiting.Empty() {
		return nil, false
	}
	if c.State.InRoutingQueue(job) {
		return only(pb.Obstacle_KIND_QUEUE, fmt.Sprintf(
			"it is in the routing queue %s, which is stopped or whose destinations are full or disabled", job.SchedSpec.Queue)), false
	}
	query := c.State.Cluster.Query(c.Runs.Request(job))
	if list := query.Never(); list != nil {
		return list, true
	}
	if free := c.State.Eligible(job).Len(); job.SchedSpec.TasksStartTogether && 0 < free && free < job.Waiting.Len() {
		return only(pb.Obstacle_KIND_CONCURRENCY, "its tasks start together, and some of them are held, in error or waiting for other tasks"), false
	} else if free == 0 {
		return nil, false
	}
	if c.Dispatcher.Startable(job).Empty() {
		return only(pb.Obstacle_KIND_UNAVAILABLE, "it has just been put back in the queue, and pauses for a second"), false
	}
	if limit, reached := c.State.Concurrency(job); reached {
		return only(pb.Obstacle_KIND_CONCURRENCY, fmt.Sprintf("at most %d of its tasks may run at once", limit)), false
	}
	if victims := c.Dispatcher.Scheduler.Awaited(job.ID); victims != nil {
		return only(pb.Obstacle_KIND_SLOTS, "its room is kept for it, and it starts once "+describeVictims(c.State, victims)+" made way"), false
	}
	ask := query.NotNow
	if withEffects {
		ask = query.Why
	}
	if list := ask(); list != nil {
		return list, false
	}
	return only(pb.Obstacle_KIND_RESERVED, "the free slots are kept for a job that is ahead of it"), false
}

// only is the one obstacle of a job that has no other.
func only(kind pb.Obstacle_Kind, reason string) []*pb.Obstacle {
	return []*pb.Obstacle{{Kind: kind, Reason: reason, Effect: pb.Obstacle_EFFECT_BINDS}}
}

// describeVictims names no job of a private cluster.
func describeVictims(s *state.State, victims []id.Job) string {
	switch {
	case len(victims) > 1:
		return fmt.Sprint(len(victims), " preempted jobs have")
	case s.Config().Server.PrivateJobs:
		return "a preempted job has"
	}
	return fmt.Sprintf("job %d, which is preempted, has", victims[0])
}

// News tells how a job stands, for those who wait for it. It is nil once the job has left.
func News(c *core.Core, viewer auth.Viewer, number id.Job) (*pb.WatchResponse, error) {
	job := c.State.Job(number)
	switch {
	case number == 0 || number > c.State.LastJob || job != nil && !viewer.Sees(job.Owner.Name):
		return nil, wire.NoSuchJob(uint64(number))
	case job == nil:
		return nil, nil
	}
	news := &pb.WatchResponse{}
	for _, run := range job.Runs {
		news.Host = run.First().Host
		break
	}
	if len(job.Runs) == 0 && job.Waiting.Minus(job.Failed).Empty() {
		news.Stuck = &pb.TaskError{Task: uint32(job.Failed.First()), Verdict: &pb.Verdict{Detail: "its tasks are in the error state"}}
		if len(job.Errors) > 0 {
			news.Stuck = job.Errors[0]
		}
	}
	return news, nil
}
