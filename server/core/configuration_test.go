package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// set changes or makes an object. Each setting is "NAME VALUE".
func (r *cluster) set(kind pb.Kind, name string, settings ...string) {
	r.t.Helper()
	old := r.State.Objects[config.Key{Kind: kind, Name: name}]
	object := &pb.Object{Kind: kind, Name: name}
	proto.Merge(object, old)
	for _, line := range settings {
		key, value, _ := strings.Cut(line, " ")
		object.Settings = append(slices.DeleteFunc(object.Settings, func(s *pb.Setting) bool { return s.Name == key }), &pb.Setting{Name: key, Value: value})
	}
	_, err := r.Configuration.Change(r.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: old, New: object}}})
	r.must(err)
	r.commit()
}

// told gives what node1 has been told since it was last asked, such as "1 SUSPEND".
func (r *cluster) told() string {
	var words []string
	for _, order := range r.hosts["node1"].orders {
		words = append(words, fmt.Sprint(order.Run, " ", strings.TrimPrefix(order.Want.String(), "WANT_")))
	}
	r.obey("node1")
	return strings.Join(words, ", ")
}

func onNode1() *pb.JobSpec {
	return &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: []string{"all.q@node1"}}}
}

func TestSuspendThresholdsStopTheNewestJobFirstAndResumeItLast(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_QUEUE, "all.q", "suspend_thresholds load_avg=5", "suspend_interval 00:01:00")
	r.submit(alice, onNode1())
	r.submit(alice, onNode1())
	r.settle()
	for _, step := range []struct{ load, want string }{{"9", "2 SUSPEND"}, {"9", "1 SUSPEND"}, {"9", ""}, {"1", "1 RUN"}, {"1", "2 RUN"}, {"1", ""}} {
		r.Hosts.Reported("node1", []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Load: map[string]string{"load_avg": step.load}}}}})
		r.pass(time.Minute)
		if r.told() != step.want {
			t.Fatalf("at a load of %s, want %q", step.load, step.want)
		}
	}
}

func TestASubordinateJobResumesEvenIfTheServerRestartedMeanwhile(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_QUEUE, "urgent.q", "hostlist node1", "subordinate_list all.q")
	r.submit(alice, onNode1())
	r.settle()
	r.submit(bob, &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: []string{"urgent.q"}}})
	if got := r.told(); got != "2 RUN, 1 SUSPEND" {
		t.Fatalf("got %q", got)
	}
	r.restart()
	r.connect("node1")
	r.settle()
	r.end("node1", 2, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	r.commit()
	if r.told() != "1 RUN, 2 FORGET" {
		t.Error("it was not resumed")
	}
}

func TestAReservationOutlastsARestartAndTakesItsJobsWithIt(t *testing.T) {
	r := newCluster(t)
	response, err := r.Reservations.Reserve(r.as(root), &pb.ReserveRequest{RequestId: make([]byte, 16), Duration: durationpb.New(time.Hour), Reservation: &pb.Reservation{
		Start: timestamppb.New(r.now.Add(time.Hour)), Users: []string{"alice"}, Spec: onNode1(),
	}})
	r.must(err)
	_, err = r.trySubmit(r.as(bob), &pb.JobSpec{Reservation: response.Id})
	wantRefusal(t, err, "no access")
	r.submit(alice, &pb.JobSpec{Reservation: response.Id})
	r.submit(alice, &pb.JobSpec{Reservation: response.Id})
	r.checkpoint()
	r.restart()
	r.connect("node1")
	for _, want := range []string{"", "1 RUN", "", "1 STOP"} {
		r.pass(30 * time.Minute)
		if r.told() != want {
			t.Fatalf("at %v, want %q", r.now, want)
		}
		r.settle()
	}
	r.settle()
	if r.State.Jobs.Len() > 0 || len(r.State.Reservations) > 0 {
		t.Errorf("left over: %v", r.jobs())
	}
}

func TestAReservationCannotCarryKeywordsInAnyForm(t *testing.T) {
	r, old := newCluster(t), &pb.JobSpec{}
	fields, err := proto.Marshal(&pb.OldJobSpec{QueueRequest: &pb.OldQueueRequest{Queue: "all.q"}})
	r.must(err)
	old.ProtoReflect().SetUnknown(fields)
	for _, spec := range []*pb.JobSpec{old, {Hard: asking("", "nodes=2").Hard}} {
		_, err := r.Reservations.Reserve(r.as(root), &pb.ReserveRequest{RequestId: make([]byte, 16), Duration: durationpb.New(time.Hour), Reservation: &pb.Reservation{Spec: spec}})
		wantRefusal(t, err, "asks only for")
	}
}

func TestUsageOutlastsARestartUntilAManagerClearsIt(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{})
	r.settle()
	r.pass(time.Hour)
	r.end("node1", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	for _, save := range []func(){r.commit, r.checkpoint} {
		save()
		r.restart()
		if r.State.Cluster.History["alice"][""].GetSlotSeconds() != 3600 {
			t.Errorf("got %v", r.State.Cluster.History)
		}
	}
	_, err := r.Configuration.Change(r.as(bob), &pb.ConfigureRequest{ClearUsage: true})
	wantRefusal(t, err, "must be manager")
	_, err = r.Configuration.Change(r.as(root), &pb.ConfigureRequest{ClearUsage: true})
	r.must(err)
	r.checkpoint()
	r.restart()
	if len(r.State.Cluster.History) > 0 {
		t.Errorf("after it was cleared: %v", r.State.Cluster.History)
	}
}

func TestADeadHostThatHoldsAJobCanGoOnlyAfterTheJob(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, onNode1())
	r.cut("node1")
	group := r.State.Objects[config.Key{Kind: pb.Kind_KIND_HOST_GROUP, Name: "@allhosts"}]
	request := &pb.ConfigureRequest{Changes: []*pb.Change{
		{Old: group, New: &pb.Object{Kind: group.Kind, Name: group.Name, Settings: []*pb.Setting{{Name: "hostlist", Value: "node2 node3"}}}},
		{Old: r.State.Objects[config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: "node1"}]},
	}}
	_, err := r.Configuration.Change(r.as(root), request)
	wantRefusal(t, err, "still running jobs")
	_, err = r.Control.Jobs(r.as(root), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Force: true, Selectors: []*pb.Selector{{Job: []byte("1")}}})
	r.must(err)
	_, err = r.Configuration.Change(r.as(root), request)
	r.must(err)
	r.commit()
	r.restart()
	r.connect("node1")
	if r.State.Config().Hosts["node1"] != nil {
		t.Error("the host has let itself back in")
	}
}

func TestAQueueThatAWaitingJobNamesCannotGo(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, onNode1(), pb.Hold_HOLD_USER)
	_, err := r.Configuration.Change(r.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: r.State.Objects[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "all.q"}]}}})
	wantRefusal(t, err, "still referenced by job 1")
}
