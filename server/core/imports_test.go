package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func taskRange(first, last uint32) []*pb.Range {
	return []*pb.Range{{First: first, Last: last, Step: 1}}
}

// foreignJob is one of alice's, which has waited since the year 2000 for the jobs that are named.
func foreignJob(number uint64, after ...string) *pb.ImportedJob {
	spec := &pb.JobSpec{Name: []byte("old"), Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("old.sh")}}
	wire.SetNamedJobs(spec, false, after)
	return &pb.ImportedJob{
		Job: number, Owner: alice, Host: "login", Request: &pb.SubmitRequest{Spec: spec, Script: []byte("true\n")},
		Inheritance: &pb.Inheritance{Submitted: &timestamppb.Timestamp{Seconds: 95e7}, Waiting: taskRange(1, 1)},
	}
}

func (r *cluster) importWork(request *pb.ImportRequest) *pb.ImportResponse {
	r.t.Helper()
	response, err := r.Import(r.as(root), proto.CloneOf(request), nil)
	r.must(err)
	r.commit()
	return response
}

func (r *cluster) importJobs(jobs ...*pb.ImportedJob) *pb.ImportResponse {
	r.t.Helper()
	return r.importWork(&pb.ImportRequest{LastJob: 100, Work: &pb.ImportedWork{Jobs: jobs}})
}

// ranInOrder lets everything run, and lists the tasks that have ever ended.
func (r *cluster) ranInOrder() string {
	for _, name := range hostNames {
		r.connect(name)
	}
	for r.settle(); len(r.State.Runs) > 0; r.settle() {
		for _, name := range hostNames {
			for _, run := range r.State.RunsOn(name) {
				r.end(name, run.Id, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
			}
		}
	}
	var tasks []string
	for _, record := range r.records {
		tasks = append(tasks, fmt.Sprint(record.Job, ".", record.Task))
	}
	return strings.Join(tasks, " ")
}

func TestAnImportedJobKeepsItsPastAndRunsOnce(t *testing.T) {
	r := newCluster(t)
	array := foreignJob(40)
	array.Request.Spec.Tasks, array.UserHold = taskRange(1, 9), taskRange(7, 7)
	array.Inheritance.Waiting, array.Inheritance.Failed = taskRange(6, 8), taskRange(8, 8)
	jobs := []*pb.ImportedJob{array, foreignJob(50), foreignJob(30, "50")}
	if response := r.importJobs(jobs...); response.Jobs != 3 {
		t.Fatalf("got %v", response)
	}
	r.restart()
	if job := r.State.Job(30); job.Submitted.Unix() != 95e7 || job.Owner.Name != "alice" || job.Host != "login" {
		t.Errorf("job 30 is %+v", job)
	}
	const want = "40.6 50.0 30.0"
	if got := r.ranInOrder(); got != want && got != "50.0 40.6 30.0" {
		t.Errorf("ran %s, want %s", got, want)
	}

	// Jobs 30 and 50 are forgotten by now.
	r.checkpoint()
	r.restart()
	if response := r.importJobs(jobs...); response.Jobs != 0 || response.Problems != nil || len(strings.Fields(r.ranInOrder())) != 3 {
		t.Errorf("a repeat gives %v, and runs %s", response, r.ranInOrder())
	}
	if number := r.submit(bob, &pb.JobSpec{}); number != 101 {
		t.Errorf("the next job is %d", number)
	}
}

func TestAnImportTellsOfEveryProblemAndChangesNothing(t *testing.T) {
	r := newCluster(t)
	own := r.submit(bob, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	r.importJobs(foreignJob(9))
	lost, scriptless, done, stranger, inProject := foreignJob(11), foreignJob(12), foreignJob(13), foreignJob(9), foreignJob(14)
	lost.Request.Spec.Hard, scriptless.Request.Script = &pb.ResourceRequest{Queues: []string{"gone.q"}}, nil
	done.Inheritance.Waiting, stranger.Owner, inProject.Request.Spec.Project = nil, bob, "new"
	project := config.Key{Kind: pb.Kind_KIND_PROJECT, Name: "new"}
	request := &pb.ImportRequest{
		Changes: []*pb.Change{{New: config.Template(project)}}, LastJob: 200,
		Work: &pb.ImportedWork{Jobs: []*pb.ImportedJob{inProject, foreignJob(own), lost, scriptless, done, stranger, {Job: 15}, {}}},
	}
	records := len(r.log)
	problems := r.importWork(request).Problems
	for i, want := range []string{"1 this cluster has given", "gone.q", "no script", "none of its tasks", "9 this cluster has given", "needs an owner", "0 this"} {
		if i >= len(problems) || !strings.Contains(fmt.Sprint(problems[i].GetJob(), " ", problems[i].Message), want) {
			t.Fatalf("problem %d is not %q in %v", i, want, problems)
		}
	}
	request.Work.Jobs, request.DryRun = request.Work.Jobs[:1], true
	if response := r.importWork(request); response.Jobs != 1 || len(r.log) != records {
		t.Errorf("a dry run gives %v; the log has grown by %v", response, r.log[records:])
	}
	request.DryRun = false
	if _, err := r.Import(r.as(alice), request, nil); wire.KindOf(err) != pb.Problem_KIND_DENIED {
		t.Errorf("a user's import gives %v", err)
	}
	if r.importWork(request).Jobs != 1 || r.State.Job(14) == nil {
		t.Error("a job cannot name a project that comes with it")
	}
}

func TestABlockedJobWaitsUntilALaterImportFreesIt(t *testing.T) {
	r := newCluster(t)
	jobs := []*pb.ImportedJob{foreignJob(21, "11"), foreignJob(22, "12"), foreignJob(23, "11")}
	jobs[2].SystemHold = taskRange(1, 1)
	for _, job := range jobs {
		job.Inheritance.Blocked = taskRange(1, 1)
	}
	r.importJobs(jobs...)
	r.checkpoint()
	r.restart()
	if r.importJobs(jobs...).Released != 0 || r.ranInOrder() != "" {
		t.Fatalf("%s ran too early", r.ranInOrder())
	}

	// Job 11 has ended in the other system. Job 12 has gone back to waiting there, and comes over with a hold.
	for _, job := range jobs {
		job.Inheritance.Blocked = nil
	}
	requeued := foreignJob(12)
	requeued.UserHold = taskRange(1, 1)
	if response := r.importJobs(append([]*pb.ImportedJob{requeued}, jobs...)...); response.Released != 2 || r.ranInOrder() != "21.0" {
		t.Fatalf("got %v, and %s ran", response, r.ranInOrder())
	}
	if !slices.Equal(r.State.Job(22).After, []uint64{12}) {
		t.Errorf("job 22 waits for %v", r.State.Job(22).After)
	}
}

func TestReservationsQueueStatesAndUsageAreImportedOnce(t *testing.T) {
	r := newCluster(t)
	reservation := func(number uint64, start, end time.Duration) *pb.Reservation {
		return &pb.Reservation{
			Id: number, Owner: alice, Spec: &pb.JobSpec{}, Submitted: &timestamppb.Timestamp{Seconds: 1},
			Start: timestamppb.New(r.now.Add(start)), End: timestamppb.New(r.now.Add(end)),
			Allocation: &pb.Allocation{Shares: []*pb.Share{{Queue: "all.q", Host: "node2", Slots: 1}}},
		}
	}
	job := foreignJob(5)
	job.Request.Spec.Reservation = 8
	request := &pb.ImportRequest{Work: &pb.ImportedWork{
		Jobs:         []*pb.ImportedJob{job},
		Reservations: []*pb.Reservation{reservation(9, time.Hour, 2*time.Hour), reservation(8, -time.Hour, time.Hour), reservation(7, -time.Hour, -time.Minute)},
		Queues:       []*pb.QueueState{{Queue: "all.q", Host: "node1", Disabled: true}, {Queue: "all.q", Host: "retired", Suspended: true}},
		Usage:        []*pb.Consumption{{User: "bob", CpuSeconds: 500, Time: timestamppb.New(r.now)}},
	}}
	if response := r.importWork(request); response.Reservations != 2 || response.Problems != nil || r.State.Job(5).Runs[1].First().Host != "node2" {
		t.Fatalf("got %v", response)
	}
	_, err := r.Reservations.Cancel(r.as(root), &pb.CancelReservationsRequest{Reservations: [][]byte{[]byte("9")}})
	r.must(err)
	r.checkpoint()
	r.restart()
	if response := r.importWork(request); response.Reservations != 0 || !slices.Equal(response.SpentReservations, []uint64{9}) {
		t.Errorf("a repeat gives %v", response)
	}
	queues, usage := r.State.Cluster.Queues, r.State.Cluster.History["bob"][""]
	if len(queues) != 1 || !queues[config.InstanceName{Queue: "all.q", Host: "node1"}].GetDisabled() || usage.GetCpuSeconds() != 500 || r.State.LastReservation != id.Reservation(9) {
		t.Errorf("the queues are %v, and bob has used %v", queues, usage)
	}
	request.Work.Reservations = []*pb.Reservation{reservation(8, 0, time.Hour), reservation(10, 0, time.Hour)}
	request.Work.Reservations[0].Submitted.Seconds, request.Work.Reservations[1].Allocation.Shares[0].Host = 2, "retired"
	if problems := r.importWork(request).Problems; len(problems) != 2 {
		t.Errorf("got %v", problems)
	}
}
