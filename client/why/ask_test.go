package why

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/client/clienttest"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

func ask(t *testing.T, number id.Job, task *uint32) (*Answer, error) {
	cluster, err := client.Dial()
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	return Ask(t.Context(), cluster, number, task)
}

func expectReport(t *testing.T, answer *Answer, parts ...string) {
	t.Helper()
	var text strings.Builder
	if err := answer.Report(noon).Write(&text); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(text.String(), part) {
			t.Errorf("%q is not in\n%s", part, &text)
		}
	}
}

func waiting(job *pb.JobStatus, tasks *pb.WaitingTasks) *pb.JobStatus {
	tasks.Tasks = []*pb.Range{taskset.Single(1)}
	job.Id, job.Name, job.Owner, job.Slots, job.Waiting = cmp.Or(job.Id, 7), []byte("j"), "ann", 1, []*pb.WaitingTasks{tasks}
	job.Submitted, job.Spec = timestamppb.New(noon.Add(-time.Hour)), cmp.Or(job.Spec, new(pb.JobSpec))
	return job
}

func TestWaitsAreExplained(t *testing.T) {
	full := &pb.Obstacle{Kind: pb.Obstacle_KIND_SLOTS, Reason: "it has no free slot", Places: []string{"all.q@n1", "all.q@n2"}, PlaceCount: 2}
	barred := &pb.Obstacle{Kind: pb.Obstacle_KIND_ACCESS, Reason: "ann may not use it", Places: []string{"a.q@n1", "b.q@n1"}, PlaceCount: 30}
	for _, test := range []struct {
		job  *pb.JobStatus
		want []string
	}{
		{waiting(&pb.JobStatus{}, &pb.WaitingTasks{Holds: []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_SYSTEM}}),
			[]string{"Job 7 (j) is held: it has a user hold and a system hold.", "at 11:00:00 (1 h ago) by ann", "`qrls 7`", "`qrls -h s 7`"}},
		{waiting(&pb.JobStatus{Spec: &pb.JobSpec{NotBefore: timestamppb.New(noon.Add(25 * time.Hour))}}, &pb.WaitingTasks{WaitsForTime: true}),
			[]string{"waits for its start time, on 2030-01-03 at 13:00:00 (in 1 d 1 h).", "`qalter -a TIME 7`"}},
		{waiting(&pb.JobStatus{Spec: &pb.JobSpec{NotBefore: timestamppb.New(noon.Add(time.Hour))}, StartEstimate: &pb.StartEstimate{Start: timestamppb.New(noon.Add(2 * time.Hour))}}, &pb.WaitingTasks{WaitsForTime: true}),
			[]string{"waits for its start time, at 13:00:00 (in 1 h), and should start at 14:00:00 (in 2 h)."}},
		{waiting(&pb.JobStatus{Obstacles: []*pb.Obstacle{
			{Kind: pb.Obstacle_KIND_QUOTA, Reason: "a quota", Effect: pb.Obstacle_EFFECT_NONE}, {Kind: pb.Obstacle_KIND_RESERVED, Reason: "a reservation"},
			{Kind: pb.Obstacle_KIND_RESOURCE, Reason: "a licence", Effect: pb.Obstacle_EFFECT_BINDS},
		}}, &pb.WaitingTasks{}), []string{"waits for resources: a licence.", "In its way  a reservation\n"}},
		// The obstacle that may go away leads, though the other is in more places.
		{waiting(&pb.JobStatus{Obstacles: []*pb.Obstacle{barred, full}, StartEstimate: &pb.StartEstimate{Start: timestamppb.New(noon.Add(time.Minute)), Ahead: []uint64{3, 4}, AheadCount: 2}}, &pb.WaitingTasks{}),
			[]string{"waits for resources, and should start at 12:01:00 (in 1 min): all.q on 2 hosts has no free slot.",
				"for each of 30 queue instances (a.q@n1, b.q@n1 and 28 more), ann may not use it", "jobs 3 and 4, which go first"}},
		{waiting(&pb.JobStatus{Obstacles: []*pb.Obstacle{full}, StartEstimate: &pb.StartEstimate{Unforeseen: pb.StartEstimate_UNFORESEEN_RUN_WITHOUT_LIMIT, Unlimited: 1}}, &pb.WaitingTasks{}),
			[]string{"cannot be foreseen: 1 running task in its way has no time limit"}},
		{waiting(&pb.JobStatus{Obstacles: []*pb.Obstacle{full}, StartEstimate: &pb.StartEstimate{Unforeseen: pb.StartEstimate_UNFORESEEN_BOOT, BootingHosts: []string{"n3"}}}, &pb.WaitingTasks{}),
			[]string{"Job 7 (j) waits for n3 to boot.", "as soon as the hosts that it needs have booted"}},
		{waiting(&pb.JobStatus{Never: true, Obstacles: []*pb.Obstacle{full}, Remedies: []string{"ask for less", "wait"}}, &pb.WaitingTasks{}),
			[]string{"can never run on the cluster as it is configured", "To make it fit, ask for less.\nOr else, wait.\n"}},
		{waiting(&pb.JobStatus{Errors: []*pb.TaskError{{Task: 1, Verdict: &pb.Verdict{ExitStatus: 100}}}}, &pb.WaitingTasks{Failed: true}),
			[]string{"is in the error state: it exited with status 100, which asks for that.", "`gridiron retry 7`"}},
	} {
		answer, _ := report(t, test.job)
		expectReport(t, answer, test.want...)
	}
}

func TestAPredecessorInTheErrorStateIsNamed(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	s.State.Jobs = []*pb.JobStatus{
		waiting(&pb.JobStatus{Pending: []*pb.Dependency{{Job: 5, Event: pb.Dependency_EVENT_ENDED}, {Job: 6, Event: pb.Dependency_EVENT_SUCCEEDED}}}, &pb.WaitingTasks{WaitsForJobs: true}),
		waiting(&pb.JobStatus{Id: 5}, &pb.WaitingTasks{Holds: []pb.Hold{pb.Hold_HOLD_USER}}),
		waiting(&pb.JobStatus{Id: 6}, &pb.WaitingTasks{Failed: true}),
	}
	answer, err := ask(t, 7, nil)
	if err != nil {
		t.Fatal(err)
	}
	expectReport(t, answer, "waits for job 6, which is stuck in the error state.", "`gridiron why 6` explains that job.")
	want := []string{"it waits for job 6 (j) to succeed; that is in the error state", "it waits for job 5 (j) to end; that is held"}
	if !slices.Equal(answer.Remarks(), want) {
		t.Errorf("qstat would add %q", answer.Remarks())
	}
}

func TestAForgottenJobIsExplainedFromTheAccounting(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	record := func(minutes time.Duration, disposition pb.Disposition, verdict *pb.Verdict) *pb.AccountingRecord {
		return &pb.AccountingRecord{
			Job: 7, Name: []byte("j"), Owner: "bob", Queue: "all.q", Host: "n1", Slots: 1, Disposition: disposition, Verdict: verdict,
			Started: timestamppb.New(noon.Add(-time.Hour)), Ended: timestamppb.New(noon.Add(-minutes * time.Minute)),
		}
	}
	s.Records = []*pb.AccountingRecord{
		record(50, pb.Disposition_DISPOSITION_REQUEUED, &pb.Verdict{Cause: pb.Cause_CAUSE_HOST_LOST}),
		record(5, pb.Disposition_DISPOSITION_DONE, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 127}),
		{Job: 7, Launch: "1.n2"},
	}
	s.State.Deliveries = []*pb.Delivery{{Job: 7, Source: "n1", Outputs: []*pb.Output{{Host: "head", Path: []byte("/out"), Problem: "disk full"}}}}
	s.State.Operator = false
	answer, err := ask(t, 7, nil)
	if err != nil {
		t.Fatal(err)
	}
	expectReport(t, answer, "Job 7 (j) failed with exit status 127.", "55 min", "cannot find a command", "on n1, it was cut short: a host was lost",
		"are shown only to bob and to managers", "head:/out waits on n1: disk full")
	if answer.Retryable {
		t.Error("the server no longer has the script, and the job is another user's")
	}
}

func TestWhatDoesNotExistIsAnError(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	s.Records = []*pb.AccountingRecord{{Job: 7}}
	expect := func(job id.Job, task *uint32, want string) {
		t.Helper()
		if _, err := ask(t, job, task); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	expect(8, nil, "job 8 does not exist")
	expect(0, nil, "job 0 does not exist")
	expect(7, new(uint32(2)), "job 7 has no task 2")
	s.State.HiddenJobs = []uint64{7}
	expect(7, nil, "denied")
}

func TestALimitOfTheQueueIsShownWithWhatWasUsed(t *testing.T) {
	answer, _ := report(t, nil, &pb.AccountingRecord{
		Job: 7, Slots: 1, Started: timestamppb.New(noon), Ended: timestamppb.New(noon), Usage: &pb.Usage{PeakMemoryBytes: 1 << 20},
		Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_MEMORY_LIMIT, Used: 3 << 29, Limit: &pb.Limit{Kind: pb.Limit_KIND_MEMORY, Name: "h_vmem", Value: 1 << 30}},
	})
	expectReport(t, answer, "1.5 GiB of 1 GiB allowed (h_vmem=1G)", "with `-l h_vmem=2G`")
}

func TestTheUseOfGPUsIsShown(t *testing.T) {
	answer, _ := report(t, nil, &pb.AccountingRecord{
		Job: 7, Slots: 1, Started: timestamppb.New(noon), Ended: timestamppb.New(noon), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED},
		Usage: &pb.Usage{GpuTime: durationpb.New(90 * time.Second), PeakGpuMemoryBytes: 3 << 30},
	})
	expectReport(t, answer, "1 min 30 s", "Peak GPU memory  3 GiB")
}
