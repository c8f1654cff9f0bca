package core

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

var everyHold = []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}

// Picture is the answer to a StatusRequest.
type Picture struct {
	*pb.StatusResponse
	// Private holds what the caller may also see, and is still to be read from the store.
	Private map[id.Job]Private
	// Next is where MoreJobs goes on; 0 if there are no more.
	Next id.Job
}

// Private gives the digests of a job's environment and, if it was asked for, its script.
type Private struct{ Environment, Script []byte }

// Status describes jobs, queues and hosts.
func (c *Core) Status(caller Caller, request *pb.StatusRequest) (Picture, error) {
	c.Schedule() // so that nothing is seen to wait for no reason
	picture := Picture{Private: map[id.Job]Private{}, StatusResponse: &pb.StatusResponse{
		User: caller.User.Name, Host: caller.Host, Head: c.ClusterName(), Operator: caller.Operator, FinishedJobs: uint32(c.Site().Settings.FinishedJobs),
	}}
	place, err := c.readPlace(request.Place)
	if err != nil {
		return picture, invalid("%v", err)
	}
	if request.Queues {
		picture.Queues = c.queueStatuses(c.Viewer(caller), place, request.Offers)
	}
	if request.Hosts {
		picture.Hosts = c.hostStatuses(c.Viewer(caller), place)
	}
	if request.Quotas {
		picture.Quotas = c.quotaStatuses(caller, request, place)
	}
	if request.Reservations {
		picture.Reservations = c.reservationStatuses(caller)
	}
	if request.Deliveries {
		picture.Deliveries = c.parcelsOf(caller, request.Jobs)
	}
	if request.Detail != pb.StatusRequest_DETAIL_UNSPECIFIED {
		c.addJobs(&picture, caller, request, place, 0)
	}
	return picture, nil
}

// MoreJobs gives the next page of a long listing. Between two pages, others have their turn.
func (c *Core) MoreJobs(caller Caller, request *pb.StatusRequest, from id.Job) (Picture, error) {
	picture := Picture{Private: map[id.Job]Private{}, StatusResponse: &pb.StatusResponse{}}
	place, err := c.readPlace(request.Place)
	if err != nil {
		return picture, invalid("%v", err)
	}
	c.addJobs(&picture, caller, request, place, from)
	return picture, nil
}

func (c *Core) parcelsOf(caller Caller, jobs [][]byte) []*pb.Delivery {
	return slices.DeleteFunc(c.troubledParcels(), func(parcel *pb.Delivery) bool {
		return !caller.Operator && !caller.is(parcel.Owner) ||
			len(jobs) > 0 && !slices.ContainsFunc(jobs, func(word []byte) bool { return string(word) == fmt.Sprint(parcel.Job) })
	})
}

func (c *Core) addJobs(picture *Picture, caller Caller, request *pb.StatusRequest, place *place, from id.Job) {
	jobs := c.pickNamed(picture, caller, request)
	if len(request.Jobs) == 0 {
		jobs, picture.Next = c.pickPage(caller, request, from)
	}
	if len(jobs) == 0 {
		return // without ranking everybody else's
	}
	standings := c.scheduler.Priorities()
	for _, job := range jobs {
		status := c.jobStatus(job, place, request.Detail)
		if status == nil {
			continue
		}
		if status.Priorities = standings.Waiting(job.ID); status.Priorities == nil && len(job.Runs) > 0 {
			status.Priorities = standings.Running(c.request(job), job.Submitted)
		}
		picture.Jobs = append(picture.Jobs, status)
		full := request.Detail >= pb.StatusRequest_DETAIL_FULL
		if full && request.Advice && from == 0 && len(picture.Jobs) <= maxAdvised {
			c.advise(status, job)
		}
		c.hideFrom(caller, status, job)
		if !full {
			continue
		}
		if c.addVitals(status, job, caller.Manager || caller.owns(job)); caller.Manager || caller.owns(job) {
			private := Private{Environment: job.Environment}
			if request.Detail == pb.StatusRequest_DETAIL_SCRIPT {
				private.Script = job.Script
			}
			picture.Private[job.ID] = private
		}
	}
}

// jobStatus gives nil for a job that has nothing to do with the place.
func (c *Core) jobStatus(job *state.Job, place *place, detail pb.StatusRequest_Detail) *pb.JobStatus {
	spec := job.Outline
	status := &pb.JobStatus{
		Id: uint64(job.ID), Name: job.Name, Owner: job.Owner.Name, Submitted: timestamppb.New(job.Submitted), Array: job.Array(),
		Priority: spec.Priority, Slots: uint32(sched.FewestSlots(spec)), Project: spec.Project, Department: c.Site().Department(job.Owner),
		Counts: job.Tally, Left: job.LastEnding.GetEnded(), LastRecord: job.LastEnding, Queue: spec.QueueRequest.GetQueue(),
	}
	for _, run := range job.SortedRuns() {
		if place.holds(run) {
			status.Runs = append(status.Runs, c.runStatus(run, detail))
		}
	}
	if !job.Waiting.Empty() && c.couldRunIn(place, job) {
		status.Waiting = c.waitingTasks(job)
	}
	if status.Runs == nil && status.Waiting == nil && status.Left == nil {
		return nil
	}
	if detail >= pb.StatusRequest_DETAIL_SPEC {
		c.addSpec(status, job)
		// A listing needs it to tell a job that will try again from one that is stuck.
		if failure := stagingFailure(job); failure != nil {
			status.Errors = []*pb.TaskError{failure}
		}
	}
	if detail >= pb.StatusRequest_DETAIL_FULL {
		status.Errors = job.Errors
		status.Obstacles, status.Never = c.obstacles(job)
	}
	return status
}

func (c *Core) addSpec(status *pb.JobStatus, job *state.Job) {
	status.Spec, status.Revision, status.User, status.SubmitHost = job.Spec(), job.Revision, job.Owner, job.Host
	status.After, status.AfterTasks = c.Live(job.After), c.Live(job.AfterTasks)
	status.Pending, status.Awaited = job.Pending, job.Awaited
	for _, successor := range c.Successors(job.ID) {
		for _, d := range c.Job(successor).Pending {
			if id.Job(d.Job) == job.ID {
				status.Dependants = append(status.Dependants, &pb.Dependency{Event: d.Event, Job: uint64(successor), Task: d.Task, Count: d.Count})
			}
		}
		if slices.Contains(c.Job(successor).After, uint64(job.ID)) {
			status.Before = append(status.Before, uint64(successor))
		}
		if slices.Contains(c.Job(successor).AfterTasks, uint64(job.ID)) {
			status.BeforeTasks = append(status.BeforeTasks, uint64(successor))
		}
	}
}

func (c *Core) runStatus(run *state.Run, detail pb.StatusRequest_Detail) *pb.RunStatus {
	status := &pb.RunStatus{
		Task: uint32(run.Task), Started: run.Dispatched, Allocation: run.Allocation, ScriptTakesSlot: c.scriptTakesSlot(run),
		Restarted: run.Job.Restarted.Has(run.Task), Suspended: run.Suspended, QueueSuspended: c.queueSuspended(run),
		ThresholdSuspended: c.isThrottled(run), Deleted: run.Verdict.GetCause() == pb.Cause_CAUSE_DELETED, Stopping: run.Verdict != nil, Id: run.Id,
		Deadline: run.Deadline,
	}
	for _, hold := range everyHold {
		if run.Job.Held[hold].Has(run.Task) {
			status.Holds = append(status.Holds, hold)
		}
	}
	if progress := c.progress[run.ID]; progress != nil && detail >= pb.StatusRequest_DETAIL_SPEC {
		status.Usage, status.Pid = c.usageOf(run), progress.pid
	}
	return status
}

// waitingTasks sorts a job's waiting tasks into groups that wait alike.
func (c *Core) waitingTasks(job *state.Job) []*pb.WaitingTasks {
	groups := []taskset.Set{job.Waiting}
	blocked := c.WaitingForTasks(job)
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
			Tasks: tasks.Ranges(), WaitsForJobs: c.WaitsForJobs(job), WaitsForTime: c.waitsForTime(job),
			WaitsForTasks: blocked.Has(sample), Failed: job.Failed.Has(sample), Restarted: job.Restarted.Has(sample),
		}
		for _, hold := range everyHold {
			if job.Held[hold].Has(sample) {
				list[i].Holds = append(list[i].Holds, hold)
			}
		}
	}
	return list
}

// obstacles says why a job's tasks that are free to start do not, or why they never could.
func (c *Core) obstacles(job *state.Job) (obstacles []*pb.Obstacle, never bool) {
	if job.Waiting.Empty() {
		return nil, false
	}
	if c.unrouted(job) {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_QUEUE, Reason: fmt.Sprintf(
			"it is in the routing queue %s, which is stopped or whose destinations are full or disabled", job.Outline.QueueRequest.Queue)}}, false
	}
	request := c.request(job)
	if obstacles = c.Cluster.Query(request).Never(); obstacles != nil || c.startable(job).Empty() {
		return obstacles, obstacles != nil
	}
	if limit, reached := c.concurrency(job); reached {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_CONCURRENCY, Reason: fmt.Sprintf("at most %d of its tasks may run at once", limit)}}, false
	}
	if obstacles = c.Cluster.Query(request).NotNow(); obstacles != nil {
		return obstacles, false
	}
	return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_RESERVED, Reason: "the free slots are kept for a job that is ahead of it"}}, false
}

// News tells how a job stands, for those who wait for it. It is nil once the job has left.
func (c *Core) News(viewer Viewer, number id.Job) (*pb.WatchResponse, error) {
	job := c.Job(number)
	switch {
	case number == 0 || number > c.LastJob || job != nil && !viewer.Sees(job.Owner.Name):
		return nil, noSuchJob(uint64(number))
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
