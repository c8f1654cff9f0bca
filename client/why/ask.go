package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gridiron/client"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// These keep the answer quick whatever the job's size.
const (
	// MaxRecords is how many of a job's accounting records are read, the newest first.
	MaxRecords      = 20_000
	maxPredecessors = 20
	inspectPatience = 3 * time.Second
)

// Ask explains a job, or one task of an array, however long ago it ended.
func Ask(ctx context.Context, cluster *client.Client, number id.Job, task *uint32) (*Answer, error) {
	picture, err := cluster.Status(ctx, &pb.StatusRequest{
		Detail: pb.StatusRequest_DETAIL_FULL, Jobs: [][]byte{fmt.Append(nil, number)}, Ended: pb.StatusRequest_ENDED_REMEMBERED, Deliveries: true, Advice: true,
	})
	if err != nil {
		return nil, err
	} else if len(picture.HiddenJobs) > 0 {
		return nil, fmt.Errorf("denied: job %d is somebody else's, and this cluster keeps jobs private", number)
	}
	var job *pb.JobStatus
	if len(picture.Jobs) > 0 {
		job = picture.Jobs[0]
	}
	refresh(ctx, cluster, job, task)
	// The accounting comes second, so that a job which ends in between is in one of the two.
	endings, partial, err := readEndings(ctx, cluster, number, task)
	if err != nil {
		return nil, err
	}
	answer, err := judge(ctx, cluster, job, endings, task)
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
	answer.Redacted = answer.Owner != picture.User && !picture.Operator
	answer.Retryable = answer.Retryable && !answer.Redacted
	answer.Deliveries = slices.DeleteFunc(picture.Deliveries, func(parcel *pb.Delivery) bool { return answer.Task != nil && parcel.Task != *answer.Task })
	return answer, nil
}

// About explains the tasks that wait or run, from a status that was taken in full and with advice. It does not read the accounting.
func About(ctx context.Context, cluster *client.Client, job *pb.JobStatus) (*Answer, error) {
	return judge(ctx, cluster, job, nil, nil)
}

// refresh asks the hosts of a single run how it is doing now. Where the caller may not, or a host is slow, what they last reported stands.
func refresh(ctx context.Context, cluster *client.Client, job *pb.JobStatus, task *uint32) {
	at := slices.IndexFunc(job.GetRuns(), func(run *pb.RunStatus) bool { return !job.Array || task != nil && run.Task == *task })
	if at < 0 || job.Runs[at].SilentHosts != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, inspectPatience)
	defer cancel()
	run := job.Runs[at]
	inspections, _ := cluster.Inspect(ctx, &pb.InspectRequest{Job: job.Id, Task: task})
	for _, inspection := range inspections {
		if fresh := inspection.Health; fresh != nil {
			fresh.Host = inspection.Host
			run.Health = append(slices.DeleteFunc(run.Health, func(old *pb.RunHealth) bool { return old.Host == fresh.Host }), fresh)
		}
	}
}

func exists(ctx context.Context, cluster *client.Client, number id.Job) bool {
	for _, err := range cluster.Accounting(ctx, &pb.AccountingRequest{Job: uint64(number), Unstarted: true, Newest: 1}) {
		return err == nil
	}
	return false
}

// readEndings leaves out launches. Partial says that there may be older ones.
func readEndings(ctx context.Context, cluster *client.Client, number id.Job, task *uint32) (endings []*pb.AccountingRecord, partial bool, _ error) {
	if number == 0 {
		return nil, false, nil // the accounting takes that for every job
	}
	request := &pb.AccountingRequest{Job: uint64(number), Unstarted: true, Newest: MaxRecords}
	if task != nil {
		request.Tasks = []*pb.Range{taskset.Single(*task)}
	}
	read := 0
	for ending, err := range cluster.Accounting(ctx, request) {
		if read++; err != nil {
			return nil, false, err
		} else if ending.Launch == "" {
			endings = append(endings, ending)
		}
	}
	return endings, read == MaxRecords, nil
}

// judge gives nil if there is no such job or task.
func judge(ctx context.Context, cluster *client.Client, job *pb.JobStatus, endings []*pb.AccountingRecord, task *uint32) (*Answer, error) {
	others, err := readPredecessors(ctx, cluster, job)
	if err != nil {
		return nil, err
	}
	answer, err := answerOf(job, others, endings, task)
	if answer != nil && answer.Wait != nil && err == nil {
		answer.Wait.Closed, err = readClosed(ctx, cluster, answer.Wait)
	}
	return answer, err
}

func readPredecessors(ctx context.Context, cluster *client.Client, job *pb.JobStatus) ([]*pb.JobStatus, error) {
	if len(job.GetWaiting()) == 0 {
		return nil, nil
	}
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL}
	for _, number := range awaited(job, maxPredecessors) {
		request.Jobs = append(request.Jobs, fmt.Append(nil, number))
	}
	if request.Jobs == nil {
		return nil, nil
	}
	picture, err := cluster.Status(ctx, request)
	return picture.GetJobs(), err
}

func readClosed(ctx context.Context, cluster *client.Client, wait *Wait) ([]*pb.QueueStatus, error) {
	place := &pb.Place{}
	for _, obstacle := range wait.Obstacles {
		if obstacle.Kind == pb.Obstacle_KIND_UNAVAILABLE {
			place.Queues = append(place.Queues, obstacle.Places...)
		}
	}
	if place.Queues == nil {
		return nil, nil
	}
	picture, err := cluster.Status(ctx, &pb.StatusRequest{Queues: true, Place: place})
	return picture.GetQueues(), err
}

// answerOf judges the evidence. Job is nil once the server has forgotten it; endings are oldest first.
func answerOf(job *pb.JobStatus, others []*pb.JobStatus, endings []*pb.AccountingRecord, task *uint32) (answer *Answer, err error) {
	var last *pb.AccountingRecord
	if len(endings) > 0 {
		last = endings[len(endings)-1]
	}
	answer = &Answer{
		Job: id.Job(cmp.Or(job.GetId(), last.GetJob())), Task: task, Owner: cmp.Or(job.GetOwner(), last.GetOwner()),
		Name:          cmp.Or(string(job.GetName()), string(last.GetName())),
		Requisitioned: job.GetSpec().GetQueueRequest() != nil || last.GetQueueRequest() != nil,
		Retryable:     job != nil && job.Spec.GetSession() == nil,
	}
	// Imported records say only by their task number that they are of an array.
	array := job.GetArray() || last.GetArray() || last.GetTask() > 0
	live := liveGroups(job, task, others)
	switch {
	case len(live) == 0 && last == nil, task != nil && !array:
		return nil, nil
	case array && task == nil:
		if answer.Summary, err = summarise(live, endings, cmp.Or(job.GetCounts(), last.GetCounts())); err != nil || len(answer.Summary.Groups) == 0 {
			return nil, err
		}
		answer.Finding = answer.Summary.lead()
		return answer, nil
	case len(live) > 0:
		answer.Finding = live[0].Finding
	default:
		answer.Finding, endings = OfRecord(last), endings[:len(endings)-1]
	}
	for _, ending := range endings {
		if answer.Run == nil || ending.Run != answer.Run.Id {
			answer.Attempts = append(answer.Attempts, OfRecord(ending).Ended)
		}
	}
	// The job's status tells of a hundred tasks in the error state, and the accounting of all.
	if answer.Reason == explain.Error && answer.Wait.Error.Verdict == nil && last != nil {
		answer.Wait.Error = &pb.TaskError{Task: last.Task, Time: last.Ended, Verdict: last.Verdict}
	}
	return answer, nil
}

// lead is the finding that stands for the whole array.
func (s *Summary) lead() Finding {
	lead := s.Groups[0].Finding
	if lead.Reason == explain.Completed && !lead.Failed() && s.Failed > 0 {
		lead.Reason = explain.ExitStatus // it did not complete, though the failures lie too far back to say more
	}
	return lead
}
