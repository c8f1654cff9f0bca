package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
)

// addBackfill adds the slots that are kept for waiting jobs, and what a trial job would get beside them.
func (l *listing) addBackfill() error {
	scheduler, trial := l.Dispatcher.Scheduler, l.request.Trial
	if l.request.Backfill {
		l.page.Backfill = slices.DeleteFunc(scheduler.Outlook().Reservations(), func(r *pb.BackfillReservation) bool {
			return !l.viewer.Sees(l.State.Job(id.Job(r.Job)).Owner.Name)
		})
	}
	if trial == nil {
		return nil
	}
	requests, err := l.trialRequests(trial)
	switch {
	case err != nil:
		return err
	case trial.Slots == 0:
		l.page.Windows = scheduler.Outlook().Windows(requests)
		return nil
	}
	// An estimate is too dear to make for every queue, so the first that could run the job stands for all.
	var never []*pb.Obstacle
	for _, request := range requests {
		obstacles := l.State.Cluster.Query(request).Never()
		if obstacles == nil {
			l.page.TrialStart = scheduler.EstimateTrial(request, l.Dispatcher)
			return nil
		}
		never = append(never, obstacles...)
	}
	return admission.Unsuitable(never)
}

// trialRequests reads a trial job once for each queue and partition that it could be sent to, the default queue first.
func (l *listing) trialRequests(trial *pb.TrialJob) (requests []*sched.Request, _ error) {
	cluster, user := l.State.Config(), l.caller.User
	if trial.User != nil {
		user = trial.User
	}
	queues := slices.DeleteFunc(slices.Sorted(maps.Keys(cluster.Queues)), func(queue string) bool {
		return !cluster.IsExecutionQueue(queue) || trial.Queue != "" && queue != trial.Queue
	})
	if i := slices.Index(queues, cluster.Server.DefaultQueue); i > 0 {
		queues[0], queues[i] = queues[i], queues[0]
	}
	switch {
	case trial.User != nil && !l.viewer.SeesAll():
		return nil, wire.Denied("this cluster keeps jobs private, so only an operator may ask for another user or group")
	case trial.Queue != "" && len(queues) == 0:
		return nil, wire.NotFound("there is no execution queue %.100q", trial.Queue)
	case trial.Slots > reslist.MaxCount:
		return nil, wire.PastLimit("a job may have at most %d slots", reslist.MaxCount)
	}
	// No job spans two partitions, so each has windows of its own.
	partitions := cluster.Partitions
	if trial.Partition != "" || partitions == nil {
		partitions = []string{trial.Partition}
	}
	for _, queue := range queues {
		job := config.CredentialsOf(user, "", trial.Account, "", queue)
		qos := cmp.Or(trial.Qos, cluster.Choices(job, func(p *config.CredentialPolicy) config.Choices { return p.QOS }).Default)
		for _, partition := range partitions {
			spec := trialSpec(trial, queue, l.caller.Host)
			spec.Qos, spec.Parallelism.Partitions = qos, strings.Fields(partition)
			request, err := sched.NewRequest(cluster, user, spec)
			if err != nil {
				return nil, wire.Invalid("%v", err)
			}
			requests = append(requests, request)
		}
	}
	return requests, nil
}

// trialSpec lacks single_queue, so that the search holds the job to the queue's rules of admission.
func trialSpec(trial *pb.TrialJob, queue, host string) *pb.JobSpec {
	slots := &pb.Range{First: trial.Slots, Last: trial.Slots, Step: 1}
	if trial.Slots == 0 {
		slots.First, slots.Last = 1, reslist.MaxCount
	}
	spec := &pb.JobSpec{
		Queue: queue, Account: trial.Account, SubmitHost: host, Hard: &pb.ResourceRequest{Queues: []string{queue}},
		Parallelism: &pb.Parallelism{Slots: []*pb.Range{slots}, Properties: trial.Properties},
	}
	if trial.Duration != nil {
		spec.Hard.Resources = []*pb.Resource{{Name: reslist.RunTime, Value: fmt.Sprint(trial.Duration.Seconds)}}
	}
	return spec
}
