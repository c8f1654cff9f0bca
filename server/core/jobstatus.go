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
}

// Private gives the digests of a job's environment and, if it was asked for, its script.
type Private struct{ Environment, Script []byte }

// Status describes jobs, queues and hosts.
func (c *Core) Status(caller Caller, request *pb.StatusRequest) (Picture, error) {
	c.Schedule() // so that nothing is seen to wait for no reason
	picture := Picture{Private: map[id.Job]Private{}, StatusResponse: &pb.StatusResponse{
		User: caller.User.Name, Host: caller.Host, FinishedJobs: uint32(c.Site().Settings.FinishedJobs),
	}}
	place, err := c.readPlace(request.Place)
	if err != nil {
		return picture, invalid("%v", err)
	}
	if request.Queues {
		picture.Queues = c.queueStatuses(place, request.Offers)
	}
	if request.Hosts {
		picture.Hosts = c.hostStatuses(place)
	}
	if request.Quotas {
		picture.Quotas = c.quotaStatuses(caller, request, place)
	}
	if request.Reservations {
		picture.Reservations = c.reservationStatuses()
	}
	if request.Detail == pb.StatusRequest_DETAIL_UNSPECIFIED {
		return picture, nil
	}
	var jobs []*state.Job
	if jobs, picture.UnknownJobs = c.pickJobs(caller, request); len(jobs) == 0 {
		return picture, nil // without ranking everybody else's
	}
	standings := c.backlog.Standings(c.Cluster)
	for _, job := range jobs {
		status := c.jobStatus(job, place, request.Detail)
		if status == nil {
			continue
		}
		if status.Standing = standings.Waiting(job.ID); status.Standing == nil && len(job.Runs) > 0 {
			status.Standing = standings.Running(c.request(job), job.Submitted)
		}
		picture.Jobs = append(picture.Jobs, status)
		if request.Detail >= pb.StatusRequest_DETAIL_FULL && (caller.Manager || caller.owns(job)) {
			private := Private{Environment: job.Environment}
			if request.Detail == pb.StatusRequest_DETAIL_SCRIPT {
				private.Script = job.Script
			}
			picture.Private[job.ID] = private
		}
	}
	return picture, nil
}

func (c *Core) pickJobs(caller Caller, request *pb.StatusRequest) (jobs []*state.Job, unknown [][]byte) {
	users := request.Users
	if request.AllUsers {
		users = []string{"*"}
	} else if len(users) == 0 {
		users = []string{caller.User.Name}
	}
	if len(request.Jobs) == 0 {
		return c.find(nil, users), nil
	}
	for _, word := range request.Jobs {
		found := c.find(word, users)
		if len(found) == 0 {
			unknown = append(unknown, word)
		}
		jobs = append(jobs, found...)
	}
	slices.SortFunc(jobs, byNumber)
	return slices.Compact(jobs), unknown
}

// jobStatus gives nil for a job that has nothing to do with the place.
func (c *Core) jobStatus(job *state.Job, place *place, detail pb.StatusRequest_Detail) *pb.JobStatus {
	spec := job.Spec
	status := &pb.JobStatus{
		Id: uint64(job.ID), Name: spec.Name, Owner: job.Owner.Name, Submitted: timestamppb.New(job.Submitted), Array: job.Array(),
		Priority: spec.Priority, Slots: uint32(sched.FewestSlots(spec)), Project: spec.Project, Department: c.Site().Department(job.Owner),
	}
	for _, run := range job.SortedRuns() {
		if place.holds(run) {
			status.Runs = append(status.Runs, c.runStatus(run, detail))
		}
	}
	if !job.Waiting.Empty() && c.couldRunIn(place, job) {
		status.Waiting = c.waitingTasks(job)
	}
	if status.Runs == nil && status.Waiting == nil {
		return nil
	}
	if detail >= pb.StatusRequest_DETAIL_SPEC {
		c.addSpec(status, job)
	}
	if detail >= pb.StatusRequest_DETAIL_FULL {
		status.Errors = job.Errors
		status.Obstacles, status.Never = c.obstacles(job)
	}
	return status
}

func (c *Core) addSpec(status *pb.JobStatus, job *state.Job) {
	status.Spec, status.Revision, status.User, status.SubmitHost = job.Spec, job.Revision, job.Owner, job.Host
	status.After, status.AfterTasks = c.Live(job.After), c.Live(job.AfterTasks)
	for _, successor := range c.Successors(job.ID) {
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
		ThresholdSuspended: c.isThrottled(run), Deleted: run.Verdict.GetCause() == pb.Cause_CAUSE_DELETED,
	}
	for _, hold := range everyHold {
		if run.Job.Held[hold].Has(run.Task) {
			status.Holds = append(status.Holds, hold)
		}
	}
	if progress := c.progress[run.ID]; progress != nil && detail >= pb.StatusRequest_DETAIL_SPEC {
		for _, usage := range progress.usage {
			status.Usage = state.AddUsage(status.Usage, usage)
		}
	}
	return status
}

// waitingTasks sorts a job's waiting tasks into groups that wait alike.
func (c *Core) waitingTasks(job *state.Job) []*pb.WaitingTasks {
	groups := []taskset.Set{job.Waiting}
	blocked := c.WaitingForTasks(job)
	for _, trait := range append(job.Held[:], blocked, job.Failed, job.Restarted) {
		for i := 0; !trait.Empty() && i < len(groups); i++ {
			if with, without := groups[i].Intersect(trait), groups[i].Minus(trait); !with.Empty() && !without.Empty() {
				groups[i] = without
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
	request := c.request(job)
	if obstacles = c.Cluster.Never(request); obstacles != nil || c.startable(job).Empty() {
		return obstacles, obstacles != nil
	}
	if limit, reached := c.concurrency(job); reached {
		return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_CONCURRENCY, Reason: fmt.Sprintf("at most %d of its tasks may run at once", limit)}}, false
	}
	if obstacles = c.Cluster.NotNow(request); obstacles != nil {
		return obstacles, false
	}
	return []*pb.Obstacle{{Kind: pb.Obstacle_KIND_RESERVED, Reason: "the free slots are kept for a job that is ahead of it"}}, false
}

// News tells how a job stands, for those who wait for it. It is nil once the job has left.
func (c *Core) News(number id.Job) (*pb.WatchResponse, error) {
	job := c.Job(number)
	switch {
	case number == 0 || number > c.LastJob:
		return nil, noSuchJob(uint64(number))
	case job == nil:
		return nil, nil
	}
	news := &pb.WatchResponse{}
	for _, run := range job.Runs {
		news.Host = run.First().Host
		break
	}
	if job.Left.Minus(job.Failed).Empty() {
		news.Stuck = &pb.TaskError{Task: uint32(job.Failed.First()), Verdict: &pb.Verdict{Detail: "its tasks are in the error state"}}
		if len(job.Errors) > 0 {
			news.Stuck = job.Errors[0]
		}
	}
	return news, nil
}
