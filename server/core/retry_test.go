package core_test

import (
	"fmt"
	"testing"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/core"
)

func (r *cluster) retry(user *pb.User, number uint64) (string, error) {
	return r.retryWith(user, &pb.RetryRequest{Job: number})
}

func (r *cluster) retryWith(user *pb.User, request *pb.RetryRequest) (string, error) {
	r.commit()
	failures := new(core.Failures)
	for _, record := range r.records {
		if record.Job == request.Job {
			failures.Add(record)
		}
	}
	response, err := r.Jobs.Retry(r.as(user), request, failures, nil)
	r.commit()
	text := ""
	for _, tasks := range response.GetTasks() {
		text += fmt.Sprintf("%d-%d ", tasks.First, tasks.Last)
	}
	return text, err
}

func TestRetryRunsOnlyTheFailedTasksAgainAndThenTheirDependants(t *testing.T) {
	r := newCluster(t)
	array := r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 4, Step: 1}}})
	dependant := r.submit(alice, after(pb.Dependency_EVENT_SUCCEEDED, array))
	for _, status := range []uint32{1, 0, 1, 1} {
		r.exit(array, status)
	}
	r.checkpoint()
	r.restart()
	r.connect("node1")
	_, err := r.retry(bob, array)
	wantRefusal(t, err, "belongs to alice")
	_, err = r.retry(alice, dependant)
	wantRefusal(t, err, "retry that first")

	for _, step := range []struct {
		job  uint64
		want string
		exit []uint32
	}{{array, "1-1 3-4 ", []uint32{0, 1}}, {array, "3-3 ", nil}, {array, "", nil}, {dependant, "1-1 ", nil}} {
		if got, err := r.retry(alice, step.job); got != step.want || err != nil {
			t.Fatalf("got %q and %v, want %q", got, err, step.want)
		}
		for _, status := range step.exit {
			r.exit(array, status)
		}
	}
	r.wantPlace(dependant, "")
	r.exit(array, 0)
	r.exit(array, 0)
	r.wantPlace(dependant, "all.q@node1*1")
}

func TestAJobThatWasSubmittedAfterItsDependencyFailedStillWaitsForItWhenRetried(t *testing.T) {
	r := newCluster(t)
	first := r.submit(alice, &pb.JobSpec{})
	r.exit(first, 1)
	dependant := r.submit(alice, after(pb.Dependency_EVENT_SUCCEEDED, first))
	_, err := r.retry(alice, dependant)
	wantRefusal(t, err, "retry that first")
	for _, job := range []uint64{first, dependant} {
		if _, err := r.retry(alice, job); err != nil {
			t.Fatal(err)
		}
	}
	r.wantPlace(dependant, "")
	r.exit(first, 0)
	r.wantPlace(dependant, "all.q@node1*1")
}

func TestARetryWithANewRequestLeavesTheRunsThatHaveBegunAsTheyWere(t *testing.T) {
	r := newCluster(t)
	asking := func(value string) *pb.ResourceRequest {
		return &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: value}}}
	}
	array := r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 2, Step: 1}}, Hard: asking("60")})
	r.exit(array, 1)
	revision := r.State.Job(id.Job(array)).Revision
	_, err := r.retryWith(alice, &pb.RetryRequest{Job: array, Hard: asking("120"), Revision: revision + 1})
	wantRefusal(t, err, "has changed meanwhile")
	_, err = r.retryWith(alice, &pb.RetryRequest{Job: array, Hard: asking("soon"), Revision: revision})
	wantRefusal(t, err, "soon")
	if got, err := r.retryWith(alice, &pb.RetryRequest{Job: array, Hard: asking("120"), Revision: revision}); got != "1-1 " || err != nil {
		t.Fatalf("got %q and %v", got, err)
	}
	r.checkpoint()
	r.restart()
	for _, host := range hostNames {
		r.connect(host)
	}
	r.exit(array, 0)
	r.exit(array, 0)
	r.commit()
	got := map[uint32]explain.Figures{}
	for _, record := range r.records {
		got[record.Task] = explain.FiguresOf(record)
	}
	for task, want := range map[uint32]time.Duration{1: 2 * time.Minute, 2: time.Minute} {
		if got[task].TimeLimit != want || got[task].TimeAsked != want {
			t.Errorf("task %d has %+v, want %s", task, got[task], want)
		}
	}
}

func TestAHostThatLacksAUserCostsNoJobButAJobThatFailsEverywhereIsBlamed(t *testing.T) {
	r := newCluster(t)
	fail := func(number uint64) {
		r.settle()
		run := r.State.Job(id.Job(number)).Runs[1]
		r.end(run.First().Host, run.Id, &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_USER, Unfit: true})
		r.pass(time.Second)
	}
	number := r.submit(alice, &pb.JobSpec{})
	fail(number)
	r.wantPlace(number, "all.q@node2*1")
	r.wantPlace(r.submit(alice, onNode1()), "")
	r.wantPlace(r.submit(bob, onNode1()), "all.q@node1*1")
	r.pass(time.Minute)
	r.wantPlace(number+1, "all.q@node1*1")

	fail(number)
	fail(number)
	if job := r.State.Job(id.Job(number)); job.Failed.Empty() || len(r.State.Cluster.Hosts["node2"].Excluded) > 0 {
		t.Errorf("the job is %v", job)
	}
}
