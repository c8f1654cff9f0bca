package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/query"
)

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if refusal := wire.RefusalOf(err); refusal == nil || !strings.Contains(refusal.Message, words) {
		t.Errorf("got %v, want a refusal that says %q", err, words)
	}
}

func TestARepeatedSubmitGetsTheSameJobEvenAfterItEndedAndTheServerRestarted(t *testing.T) {
	r := newCluster(t)
	job := r.submit(alice, &pb.JobSpec{})
	r.settle()
	r.end("node1", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	r.checkpoint()
	r.restart()
	r.submits--
	if again := r.submit(alice, &pb.JobSpec{}); again != job || r.State.Jobs.Len() != 0 {
		t.Errorf("job %d came back as %d, and %d are queued", job, again, r.State.Jobs.Len())
	}
}

func TestTheScriptWaitsUntilEveryOtherHostIsReady(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{Parallelism: slots(6)})
	for _, other := range []string{"node2", "node3"} {
		if orders := r.hosts["node1"].orders; len(orders) > 0 {
			t.Fatalf("before %s is ready, the first host is told %v", other, orders)
		}
		r.obey(other)
		r.commit()
	}
	if orders := r.hosts["node1"].orders; len(orders) != 1 || len(orders[0].Grant.GetPeers()) != 3 {
		t.Errorf("the first host is told %v", orders)
	}
}

func TestAHostCannotEndAnotherHostsRunOrReadItsScript(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{})
	r.settle()
	r.end("node2", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	r.commit()
	if len(r.State.Runs) != 1 {
		t.Error("the run has ended")
	}
	fetch := &pb.FetchRequest{Run: 1, Digest: r.State.Runs[1].Environment}
	r.must(query.MayFetch(r.State, "node1", fetch))
	wantRefusal(t, query.MayFetch(r.State, "node2", fetch), "no such run")
}

func TestRootOnANodeHasNoPower(t *testing.T) {
	r := newCluster(t)
	job := r.submit(root, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	intruder := r.from("node1", root)
	_, err := r.trySubmit(intruder, &pb.JobSpec{})
	wantRefusal(t, err, "only from admin hosts")
	_, err = r.Jobs.Alter(intruder, &pb.AlterRequest{Job: job, Spec: proto.CloneOf(r.State.Job(id.Job(job)).Spec())}, admission.Inputs{})
	wantRefusal(t, err, "must be at least owner")
	wantRefusal(t, r.Enrolment.Revoke(intruder, "node2"), "not an admin host")
	if page, _ := r.status(intruder, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SCRIPT}); len(page.Private) > 0 {
		t.Error("it sees the environment of root's job")
	}
}

func TestAnOperatorCannotChangeWhatAnothersJobRuns(t *testing.T) {
	r := newCluster(t)
	_, err := r.Configuration.Change(r.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{{New: &pb.Object{Kind: pb.Kind_KIND_OPERATOR, Name: "bob"}}}})
	r.must(err)
	job := r.submit(alice, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	spec := proto.CloneOf(r.State.Job(id.Job(job)).Spec())
	spec.Command.Arguments = [][]byte{[]byte("more")}
	_, err = r.Jobs.Alter(r.as(bob), &pb.AlterRequest{Job: job, Spec: spec}, admission.Inputs{})
	wantRefusal(t, err, "only its owner or a manager")
	spec.Command.Arguments, spec.Priority = nil, 100
	_, err = r.Jobs.Alter(r.as(bob), &pb.AlterRequest{Job: job, Spec: spec}, admission.Inputs{})
	r.must(err)
}

func TestJobsThatShareASchedSpecKeepTheirOwnSpecsThroughACheckpointAndARestart(t *testing.T) {
	r := newCluster(t)
	specs := map[id.Job]*pb.JobSpec{}
	for _, user := range []*pb.User{alice, bob} {
		spec := &pb.JobSpec{Context: []*pb.Variable{{Name: []byte(user.Name)}}, Origin: []byte("/home/" + user.Name), Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: "60"}}}}
		job := id.Job(r.submit(user, spec, pb.Hold_HOLD_USER))
		specs[job] = proto.CloneOf(r.State.Job(job).Spec())
	}
	for _, step := range []func(){r.checkpoint, r.restart} {
		step()
		for job, want := range specs {
			if got := r.State.Job(job); !proto.Equal(got.Spec(), want) || got.SchedSpec != r.State.Job(1).SchedSpec {
				t.Errorf("job %d has %v with a SchedSpec at %p, want %v", job, got.Spec(), got.SchedSpec, want)
			}
		}
	}
}

func TestTokens(t *testing.T) {
	r := newCluster(t)
	join := func(host, secret string) error {
		return r.Enrolment.Join(core.Applicant{Host: host, Secret: []byte(secret), Fingerprint: []byte("new key of " + host)})
	}
	for secret, request := range map[string]*pb.IssueTokenRequest{"once": {}, "often": {Reusable: true}, "named": {Host: "node1"}} {
		request.Lifetime = durationpb.New(time.Hour)
		r.must(r.Enrolment.IssueToken(r.as(root), request, []byte(secret)))
	}
	wantRefusal(t, join("head", "often"), "is an admin host")
	wantRefusal(t, join("node1", "often"), "is connected")
	wantRefusal(t, join("node4", "named"), "is for host")
	r.must(join("node4", "once"))
	wantRefusal(t, join("node5", "once"), "used or expired")
	r.must(join("node5", "often"))
	r.must(join("node1", "named"))
	wantRefusal(t, auth.Enrolled(r.State, trust.Caller{Host: "node1", Fingerprint: []byte("node1")}), "revoked or replaced")
	r.pass(2 * time.Hour)
	wantRefusal(t, join("node6", "often"), "used or expired")
}

func TestChunksTakeDistinctHosts(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{Parallelism: &pb.Parallelism{Chunks: []*pb.Chunk{
		{Hosts: 1, SlotsPerHost: 2, Resources: []*pb.Resource{{Name: "hostname", Value: "node3"}}},
		{Hosts: 2, SlotsPerHost: 1},
	}}})
	want := &pb.Allocation{Shares: []*pb.Share{
		{Queue: "all.q", Host: "node3", Slots: 2}, {Queue: "all.q", Host: "node1", Slots: 1}, {Queue: "all.q", Host: "node2", Slots: 1},
	}}
	if got := r.State.Runs[1].Allocation; !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTwoNamesForOneResourceCountAsTheLast(t *testing.T) {
	r := newCluster(t)
	response, err := r.trySubmit(r.as(alice), &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h", Value: "node1"}, {Name: "hostname", Value: "node2"}}}})
	r.must(err)
	r.commit()
	if response.Never != nil || r.State.Runs[1].First().Host != "node2" {
		t.Errorf("it was told %v, and runs in %v", response.Never, r.State.Runs[1].Allocation)
	}
}

func TestAJobNumberWithOtherUsersPicksNothing(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	response, err := r.Control.Jobs(r.as(root), &pb.ControlRequest{
		Action: pb.ControlRequest_ACTION_DELETE, Users: []string{"bob"}, Selectors: []*pb.Selector{{Job: []byte("1")}},
	})
	r.must(err)
	if response.Outcomes[0].Result != pb.Outcome_RESULT_NO_SUCH_JOB || r.State.Jobs.Len() != 1 {
		t.Errorf("got %v", response.Outcomes)
	}
}

func TestAParallelJobThatLosesAHostBeforeItsScriptBeginsWaitsAgain(t *testing.T) {
	r := newCluster(t)
	job := r.submit(alice, &pb.JobSpec{Parallelism: slots(6), Rerunnable: proto.Bool(false)})
	r.reboot("node2")
	r.connect("node2")
	r.settle()
	if r.State.Job(id.Job(job)) == nil || r.jobs()[0].Waiting[0].Restarted {
		t.Errorf("it stands as %v, after %v", r.jobs(), r.records)
	}
}

func TestTasksThatWaitDifferentlyAreListedOnceEach(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 100, Step: 1}}, Parallelism: slots(99)}, pb.Hold_HOLD_USER)
	_, err := r.Control.Jobs(r.as(alice), &pb.ControlRequest{
		Action: pb.ControlRequest_ACTION_RELEASE, Holds: []pb.Hold{pb.Hold_HOLD_USER},
		Selectors: []*pb.Selector{{Job: []byte("1"), Tasks: []*pb.Range{{First: 1, Last: 20, Step: 1}}}},
	})
	r.must(err)
	if groups := r.jobs()[0].Waiting; len(groups) != 2 || groups[0].Tasks[0].Last != 20 || groups[1].Tasks[0].First != 21 {
		t.Errorf("got %v", groups)
	}
}

func TestASecondForcedDeletionFreesTheSlotsOfARunThatWillNotEnd(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{})
	r.settle()
	for _, left := range []int{1, 0} {
		_, err := r.Control.Jobs(r.as(root), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Force: true, Selectors: []*pb.Selector{{Job: []byte("1")}}})
		r.must(err)
		if len(r.State.Runs) != left {
			t.Fatalf("%d runs are left, want %d", len(r.State.Runs), left)
		}
	}
}

func TestASweepUnderWayDoesNotHideThatAHostHasReturned(t *testing.T) {
	r := newCluster(t)
	r.cut("node2")
	job := r.submit(alice, &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "hostname", Value: "node2"}}}})
	for i := range 20_000 {
		_, err := r.trySubmit(r.as(alice), &pb.JobSpec{Parallelism: slots(7), Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(1 + i)}}}})
		r.must(err)
	}
	r.commit()
	r.pass(time.Second)
	r.must(r.Hosts.Connected("node2", &pb.Hello{Protocol: wire.Protocol, Boot: "first", Slots: 2}))
	r.pass(time.Second)
	if len(r.State.Job(id.Job(job)).Runs) != 1 {
		t.Error("its job still waits")
	}
}

func TestAHugeArrayStartsOverSeveralTurnsUnlessItMustStartAtOnce(t *testing.T) {
	const tasks = 60_000
	for _, immediate := range []bool{false, true} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_QUEUE, "all.q", fmt.Sprint("slots ", tasks))
		r.set(pb.Kind_KIND_SETTINGS, config.Global, "max_aj_instances 0")
		environment, err := admission.EnvironmentBlob(nil)
		r.must(err)
		_, err = r.Jobs.Submit(r.as(alice), &pb.SubmitRequest{RequestId: make([]byte, 16), Immediate: immediate, Spec: &pb.JobSpec{
			Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")}, Tasks: []*pb.Range{{First: 1, Last: tasks, Step: 1}},
		}}, admission.Inputs{Environment: environment}, admission.Verification{})
		r.must(err)
		turns := 0
		for r.Dispatcher.Schedule() {
			turns++
		}
		if len(r.State.Runs) != tasks || (turns > 1) == immediate {
			t.Errorf("immediate is %v: %d tasks run after %d more turns", immediate, len(r.State.Runs), turns)
		}
	}
}
