package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"syscall"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Job is a handle on a job. The job outlives the handle, and this program.
type Job struct {
	ID id.Job
	// Warnings are what the cluster remarked when it took the job.
	Warnings []string

	cluster *Client
}

// Job gives a handle on any job by its number, whatever submitted it.
func (c *Client) Job(number id.Job) *Job { return &Job{ID: number, cluster: c} }

// Event is one piece of news. Exactly one field is set.
type Event struct {
	// Running is a host on which the job now runs. A job may be over before anybody has seen it run.
	Running string
	// Ended tells of a task that will run no more.
	Ended *Result
	// Stuck says why all that is left of the job waits in the error state, for somebody to clear or cancel it.
	Stuck string
}

// Watch yields events until the job has left. It tells of each task's end once, even if that came
// before the call, and once more for each `gridiron retry`. An error is the last thing yielded.
func (j *Job) Watch(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for news, err := range j.cluster.Watch(ctx, j.ID) {
			if err != nil {
				yield(Event{}, err)
				return
			}
			if !yieldEvents(news, func(event Event) bool { return yield(event, nil) }) {
				return
			}
		}
	}
}

func yieldEvents(news *pb.WatchResponse, yield func(Event) bool) bool {
	for _, record := range news.Records {
		for _, task := range tasksOver(record) {
			if !yield(Event{Ended: resultOf(record, task)}) {
				return false
			}
		}
	}
	if news.Stuck != nil {
		return yield(Event{Stuck: Reason(news.Stuck.Verdict)})
	}
	return news.Host == "" || yield(Event{Running: news.Host})
}

// Wait gives each task's last result, in the order of their numbers, once the job has left. If ctx ends
// first or the job gets stuck, Wait gives the results so far, with an error, and the job stays.
func (j *Job) Wait(ctx context.Context) ([]*Result, error) {
	latest := map[id.Task]*Result{}
	var failure error
	for event, err := range j.Watch(ctx) {
		if event.Stuck != "" {
			failure = fmt.Errorf("job %d is in the error state: %s", j.ID, event.Stuck)
			break
		}
		if event.Ended != nil {
			latest[event.Ended.Task] = event.Ended
		}
		failure = err
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *Result) int { return cmp.Compare(a.Task, b.Task) }), failure
}

// Output copies a task's standard output as it is written, until the task is over. Outside arrays the task is 0.
func (j *Job) Output(ctx context.Context, task id.Task, to io.Writer) error {
	request := &pb.LogsRequest{Job: uint64(j.ID), Kind: pb.Output_KIND_STANDARD_OUTPUT, Follow: true}
	if task > 0 {
		request.Task = new(uint32(task))
	}
	return j.cluster.Logs(ctx, request, to)
}

// Cancel deletes what is left of the job, which may be nothing. [Job.Wait] tells when its processes are gone.
func (j *Job) Cancel(ctx context.Context) error {
	err := j.control(ctx, pb.ControlRequest_ACTION_DELETE)
	if wire.KindOf(err) == pb.Problem_KIND_NOT_FOUND {
		return nil
	}
	return err
}

// Hold keeps the job's waiting tasks from starting.
func (j *Job) Hold(ctx context.Context) error {
	return j.control(ctx, pb.ControlRequest_ACTION_HOLD, pb.Hold_HOLD_USER)
}

// Release undoes [Job.Hold] and [Spec.Held].
func (j *Job) Release(ctx context.Context) error {
	return j.control(ctx, pb.ControlRequest_ACTION_RELEASE, pb.Hold_HOLD_USER)
}

func (j *Job) control(ctx context.Context, action pb.ControlRequest_Action, holds ...pb.Hold) error {
	response, err := j.cluster.Control(ctx, &pb.ControlRequest{Action: action, Holds: holds, Selectors: []*pb.Selector{{Job: fmt.Append(nil, j.ID)}}})
	for _, outcome := range response.GetOutcomes() {
		switch outcome.Result {
		case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_ENDED:
			return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d has ended, or never was", j.ID)
		case pb.Outcome_RESULT_NOT_OWNER:
			return wire.Refuse(pb.Problem_KIND_DENIED, "job %d is somebody else's", j.ID)
		}
	}
	return err
}

// Result is how one task ended.
type Result struct {
	// Task is 0 outside arrays.
	Task id.Task
	// ExitStatus is 128 + N after signal N. It means nothing unless the command ran.
	ExitStatus int
	Signal     syscall.Signal
	// Reason is for people, such as "exit status 3" or "deleted by alice@head".
	Reason string

	// The host, the times and the memory are zero for a task that was deleted while it waited.
	Host              string
	WallTime, CPUTime time.Duration
	PeakMemoryBytes   uint64

	// Record is the whole entry in the accounting. Its Verdict.Cause tells programs what Reason tells people.
	Record *pb.AccountingRecord
}

// Succeeded reports whether the command ran, and exited with status 0.
func (r *Result) Succeeded() bool {
	return r.Record.Verdict.GetCause() == pb.Cause_CAUSE_EXITED && r.ExitStatus == 0
}

// Final reports whether a record is the last for its tasks, which will not run again.
func Final(record *pb.AccountingRecord) bool { return explain.Final(record) }

// Reason words how a run ended.
func Reason(verdict *pb.Verdict) string { return explain.Describe(verdict) }

// tasksOver lists the tasks for which a record is the last.
func tasksOver(record *pb.AccountingRecord) (tasks []id.Task) {
	switch {
	case !Final(record):
		return nil
	case !record.Array || len(record.Unstarted) == 0:
		return []id.Task{id.Task(record.Task)}
	}
	for _, span := range record.Unstarted {
		for task := span.First; task <= span.Last; task += max(span.Step, 1) {
			tasks = append(tasks, id.Task(task))
		}
	}
	return tasks
}

func resultOf(record *pb.AccountingRecord, task id.Task) *Result {
	verdict, usage := record.Verdict, record.Usage
	result := &Result{
		Task: task, ExitStatus: int(verdict.GetExitStatus()), Signal: syscall.Signal(verdict.GetSignal()), Reason: Reason(verdict),
		Host: record.Host, CPUTime: usage.GetUserTime().AsDuration() + usage.GetSystemTime().AsDuration(),
		PeakMemoryBytes: usage.GetPeakMemoryBytes(), Record: record,
	}
	if record.Started != nil {
		result.WallTime = record.Ended.AsTime().Sub(record.Started.AsTime())
	}
	return result
}
