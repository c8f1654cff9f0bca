// Package why explains a job: why it waits, how it is doing, or how it ended.
//
// Ask fetches the facts and draws conclusions from them, which make an Answer.
// An Answer holds no sentences: Report and Remarks put it into words, and package jsonview encodes it.
package why

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gridiron/client/dialect"
	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Answer is what is known of a job, or of one task of an array.
type Answer struct {
	Job         id.Job
	Task        *uint32
	Name, Owner string
	// Torque is set for a job that was submitted in Torque's dialect. Advice then names Torque's commands.
	Torque bool

	// For a whole array, the Finding is that of the group which matters most.
	Finding
	// Summary is present for a whole array.
	Summary *Summary
	// Attempts are the runs before the present or last one, oldest first.
	Attempts []*Ended
	// Deliveries hold the output that is still to be delivered.
	Deliveries []*pb.Delivery
	// Retryable is set if the server still has the script, and the caller may retry a failed task.
	Retryable bool
	// Redacted is set if the caller is neither the job's owner nor an operator, and so is not shown its crashes.
	Redacted bool
}

// Finding is the state of a task, and its reason. Exactly one of Wait, Run and Ended is set.
type Finding struct {
	Reason explain.Reason
	Wait   *Wait
	Run    *Run
	Ended  *Ended
}

// Failed reports whether the task is over without having succeeded.
func (f Finding) Failed() bool {
	return f.Ended != nil && f.Ended.Reason != explain.Completed
}

// ExpectedStart is zero unless the task waits and its start can be estimated.
func (f Finding) ExpectedStart() time.Time {
	if f.Wait != nil && f.Wait.Estimate.GetStart() != nil {
		return f.Wait.Estimate.Start.AsTime()
	}
	return time.Time{}
}

// These limits keep the answer quick, whatever the size of the job.
const (
	// MaxRecords is how many of a job's accounting records are read, the newest first.
	MaxRecords      = 20_000
	maxPredecessors = 20
	inspectTimeout  = 3 * time.Second
)

// Ask explains a job, or one task of an array, however long ago it ended.
func Ask(ctx context.Context, cluster Cluster, number id.Job, task *uint32) (*Answer, error) {
	status, err := cluster.Status(ctx, &pb.StatusRequest{
		Detail: pb.StatusRequest_DETAIL_FULL, Jobs: [][]byte{fmt.Append(nil, number)}, Ended: pb.StatusRequest_ENDED_REMEMBERED, Deliveries: true,
		Advice: true, AdviceTask: task,
	})
	if err != nil {
		return nil, err
	} else if len(status.HiddenJobs) > 0 {
		return nil, fmt.Errorf("denied: job %d is somebody else's, and this cluster keeps jobs private", number)
	}
	job := cmp.Or(status.Jobs...) // nil once the server has forgotten it
	refresh(ctx, cluster, job, task)
	// The accounting comes second, so that a job which ends in between is in one of the two.
	records, partial, err := readRecords(ctx, cluster, number, task)
	if err != nil {
		return nil, err
	}
	answer, err := explainJob(ctx, cluster, job, records, task)
	switch {
	case err != nil:
		return nil, err
	case answer == nil && task != nil && (job != nil || exists(ctx, cluster, number)):
		return nil, fmt.Errorf("job %d has no task %d", number, *task)
	case answer == nil:
		return nil, fmt.Errorf("job %d does not exist: it is neither in the queue nor in the accounting", number)
	}
	if answer.Summary != nil {
		answer.Summary.Partial = partial
	}
	answer.Redacted = answer.Owner != status.User && !status.Operator
	answer.Retryable = answer.Retryable && !answer.Redacted
	answer.Deliveries = slices.DeleteFunc(status.Deliveries, func(delivery *pb.Delivery) bool { return answer.Task != nil && delivery.Task != *answer.Task })
	return answer, nil
}

// About explains the tasks of a job that wait or run. The status must have been fetched in full and with advice.
// About does not read the accounting.
func About(ctx context.Context, cluster Cluster, job *pb.JobStatus) (*Answer, error) {
	return explainJob(ctx, cluster, job, nil, nil)
}

// refresh asks the hosts of a single run for its health. If the caller may not ask, or a host is slow, the last report is kept.
func refresh(ctx context.Context, cluster Cluster, job *pb.JobStatus, task *uint32) {
	run := render.Find(job.GetRuns(), func(run *pb.RunStatus) bool { return !job.Array || task != nil && run.Task == *task })
	if run == nil || run.SilentHosts != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	inspections, _ := cluster.Inspect(ctx, &pb.InspectRequest{Job: job.Id, Task: task})
	for _, inspection := range inspections {
		if fresh := inspection.Health; fresh != nil {
			fresh.Host = inspection.Host
			run.Health = append(slices.DeleteFunc(run.Health, func(old *pb.RunHealth) bool { return old.Host == fresh.Host }), fresh)
		}
	}
}

func exists(ctx context.Context, cluster Cluster, number id.Job) bool {
	for _, err := range cluster.Accounting(ctx, &pb.AccountingRequest{Job: uint64(number), Unstarted: true, Newest: 1}) {
		return err == nil
	}
	return false
}

// readRecords reads a job's newest records, and folds those of remote launches into their runs'. Partial says that there may be older ones.
func readRecords(ctx context.Context, cluster Cluster, number id.Job, task *uint32) (records []*pb.AccountingRecord, partial bool, _ error) {
	if number == 0 {
		return nil, false, nil // the accounting takes that for every job
	}
	request := &pb.AccountingRequest{Job: uint64(number), Unstarted: true, Newest: MaxRecords}
	if task != nil {
		request.Tasks = []*pb.Range{taskset.Single(*task)}
	}
	read, launched := 0, map[uint32]*pb.Usage{}
	for record, err := range cluster.Accounting(ctx, request) {
		read++
		if err != nil {
			return nil, false, err
		} else if record.Launch != "" {
			launched[record.Task] = jobattr.WithLaunches(launched[record.Task], record.Usage)
			continue
		}
		// An imported record has no sum of its launches.
		record.Launched = cmp.Or(record.Launched, launched[record.Task])
		delete(launched, record.Task)
		records = append(records, record)
	}
	return records, read == MaxRecords, nil
}

// explainJob is answerOf with the further facts that a waiting job needs. It returns nil if there is no such job or task.
func explainJob(ctx context.Context, cluster Cluster, job *pb.JobStatus, records []*pb.AccountingRecord, task *uint32) (*Answer, error) {
	others, err := readPredecessors(ctx, cluster, job)
	if err != nil {
		return nil, err
	}
	answer, err := answerOf(job, others, records, task)
	if answer != nil && answer.Wait != nil && err == nil {
		answer.Wait.Closed, err = readClosed(ctx, cluster, answer.Wait)
	}
	return answer, err
}

// readPredecessors fetches the first of the jobs that a job waits for.
func readPredecessors(ctx context.Context, cluster Cluster, job *pb.JobStatus) ([]*pb.JobStatus, error) {
	if len(job.GetWaiting()) == 0 {
		return nil, nil
	}
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL}
	for _, p := range predecessors(job, nil) {
		number := fmt.Append(nil, p.Job)
		if len(request.Jobs) < maxPredecessors && !slices.ContainsFunc(request.Jobs, func(other []byte) bool { return bytes.Equal(other, number) }) {
			request.Jobs = append(request.Jobs, number)
		}
	}
	if request.Jobs == nil {
		return nil, nil
	}
	status, err := cluster.Status(ctx, request)
	return status.GetJobs(), err
}

// readClosed fetches the queue instances that are unavailable to a waiting task, to say why they are.
func readClosed(ctx context.Context, cluster Cluster, wait *Wait) ([]*pb.QueueStatus, error) {
	place := &pb.Place{}
	for _, obstacle := range wait.Obstacles {
		if obstacle.Kind == pb.Obstacle_KIND_UNAVAILABLE {
			place.Queues = append(place.Queues, obstacle.Places...)
		}
	}
	if place.Queues == nil {
		return nil, nil
	}
	status, err := cluster.Status(ctx, &pb.StatusRequest{Queues: true, Place: place})
	return status.GetQueues(), err
}

// answerOf draws the conclusions. Job is nil once the server has forgotten it. Records are oldest first.
func answerOf(job *pb.JobStatus, others []*pb.JobStatus, records []*pb.AccountingRecord, task *uint32) (answer *Answer, err error) {
	var last *pb.AccountingRecord
	if len(records) > 0 {
		last = records[len(records)-1]
	}
	answer = &Answer{
		Job: id.Job(cmp.Or(job.GetId(), last.GetJob())), Task: task, Owner: cmp.Or(job.GetOwner(), last.GetOwner()),
		Name:      cmp.Or(string(job.GetName()), string(last.GetName())),
		Torque:    dialect.IsTorque(job.GetSpec()) || dialect.WasTorque(last),
		Retryable: job != nil && job.Spec.GetSession() == nil,
	}
	// An imported record shows only by its task number that it is of an array.
	array := job.GetArray() || last.GetArray() || last.GetTask() > 0
	live := liveGroups(job, task, others)
	switch {
	case len(live) == 0 && last == nil, task != nil && !array:
		return nil, nil
	case array && task == nil:
		answer.Summary, err = summarise(live, records, cmp.Or(job.GetCounts(), last.GetCounts()))
		if err != nil || len(answer.Summary.Groups) == 0 {
			return nil, err
		}
		answer.Finding = answer.Summary.Groups[0].Finding
		if answer.Reason == explain.Completed && answer.Summary.Failed > 0 {
			answer.Reason = explain.ExitStatus // the array did not complete, but its failures are too old to have been read
		}
		return answer, nil
	case len(live) > 0:
		answer.Finding = live[0].Finding
	default:
		answer.Finding, records = OfRecord(last), records[:len(records)-1]
	}
	for _, record := range records {
		if answer.Run == nil || record.Run != answer.Run.Id {
			answer.Attempts = append(answer.Attempts, OfRecord(record).Ended)
		}
	}
	// The job's status has the errors of only a hundred tasks, but the accounting has all.
	if answer.Reason == explain.Error && answer.Wait.Error.Verdict == nil && last != nil {
		answer.Wait.Error = &pb.TaskError{Task: last.Task, Time: last.Ended, Verdict: last.Verdict}
	}
	return answer, nil
}
