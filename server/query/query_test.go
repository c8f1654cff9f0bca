package query_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/query"
	"gridiron/server/state"
)

// cluster has one slot, on node1.
type cluster struct {
	*core.Core
	*testing.T
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCluster(t *testing.T) cluster {
	rows := []*pb.Row{{Row: &pb.Row_Enrolment{Enrolment: &pb.Enrolment{Host: "node1", Fingerprint: []byte("key")}}}}
	s := must(state.Restore(slices.Values(rows), slices.Values(rows[:0]), slices.Values([]*pb.Record{})))
	c := cluster{core.New(s, state.Head{Name: "head", User: "root"}, time.Unix(1e9, 0)), t}
	if err := c.Hosts.Connected("node1", &pb.Hello{Protocol: wire.Protocol, Boot: "first", Slots: 1}); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c cluster) as(user string) auth.Caller {
	return must(auth.Authorize(c.State, trust.Caller{User: &pb.User{Name: user}}))
}

func (c cluster) submit(user string, spec *pb.JobSpec, holds ...pb.Hold) {
	spec.Name, spec.Command = []byte("job"), &pb.Command{Kind: pb.Command_KIND_SHELL_LINE, Path: []byte("PASSWORD=secret login")}
	request := &pb.SubmitRequest{RequestId: []byte(rand.Text())[:16], Spec: spec, Holds: holds}
	must(c.Jobs.Submit(c.as(user), request, admission.Inputs{Environment: must(admission.EnvironmentBlob(nil))}, admission.Verification{}))
	c.Dispatcher.Schedule()
}

func (c cluster) status(user string, jobs ...string) query.Page {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, AllUsers: true}
	for _, job := range jobs {
		request.Jobs = append(request.Jobs, []byte(job))
	}
	return must(query.Status(c.Core, c.as(user), request, 0))
}

func TestALongListingComesInPagesThatMissNothing(t *testing.T) {
	c := newCluster(t)
	for i := range 2100 {
		c.submit([]string{"alice", "bob", "carol"}[i%3], &pb.JobSpec{}, pb.Hold_HOLD_USER)
	}
	listed, pages := map[uint64]bool{}, 0
	for from := id.Job(0); from != 0 || pages == 0; pages++ {
		page := must(query.Status(c.Core, c.as("alice"), &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, Users: []string{"alice", "b*"}}, from))
		for _, job := range page.Jobs {
			listed[job.Id] = true
		}
		from = page.Next
	}
	if len(listed) != 1400 || listed[3] || pages != 3 {
		t.Errorf("%d jobs on %d pages", len(listed), pages)
	}
}

func TestAWaitingJobSaysWhyInAListingAndInASurvey(t *testing.T) {
	c := newCluster(t)
	c.submit("alice", &pb.JobSpec{})
	c.submit("alice", &pb.JobSpec{})
	c.submit("alice", &pb.JobSpec{Parallelism: &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 9, Last: 9, Step: 1}}}})
	c.submit("alice", &pb.JobSpec{}, pb.Hold_HOLD_USER)
	var got []string
	for _, job := range c.status("alice").Jobs {
		got = append(got, fmt.Sprint(len(job.Runs), " ", job.Obstacles != nil, " ", job.Never))
	}
	if want := []string{"1 false false", "0 true false", "0 true true", "0 false false"}; !slices.Equal(got, want) {
		t.Errorf("runs, obstacles and never are %q", got)
	}
	survey := query.Survey(func(turn func(*core.Core)) error { turn(c.Core); return nil })
	if snapshot := must(survey.Snapshot()); snapshot.Slots.Used != 1 || len(snapshot.Pending) != 3 || snapshot.Reasons[explain.Never].Jobs != 1 {
		t.Errorf("the snapshot is %+v", snapshot)
	}
}

func TestOthersSeeNoArgumentsAndInAPrivateClusterNoJob(t *testing.T) {
	c := newCluster(t)
	c.submit("alice", &pb.JobSpec{})
	c.submit("bob", &pb.JobSpec{Dependencies: []*pb.Dependency{{Event: pb.Dependency_EVENT_ENDED, Jobs: []byte("1")}}})
	if page := c.status("bob", "1"); string(page.Jobs[0].Spec.Command.Path) != "PASSWORD" || len(page.Private) != 0 {
		t.Errorf("bob sees %v", page)
	}
	if page := c.status("alice", "1"); string(page.Jobs[0].Spec.Command.Path) != "PASSWORD=secret login" || len(page.Private) != 1 || len(page.Jobs[0].Before) != 1 {
		t.Errorf("alice sees %v", page)
	}

	key := config.Key{Kind: pb.Kind_KIND_SERVER, Name: config.Global}
	must(c.Configuration.Change(c.as("root"), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: c.State.Objects[key], New: config.Template(key, "query_other_jobs", "False")}}}))
	if page := c.status("alice", "job", "2"); len(page.Jobs) != 1 || len(page.Jobs[0].Before) != 0 || !slices.Equal(page.HiddenJobs, []uint64{2}) {
		t.Errorf("in a private cluster, alice sees %v", page)
	}
	if _, err := query.News(c.Core, c.as("bob").Viewer(c.State), 1); err == nil {
		t.Error("bob may watch alice's job")
	}
}

func TestARunIsOpenToItsOwnerManagersAndItsHostAlone(t *testing.T) {
	c := newCluster(t)
	c.submit("alice", &pb.JobSpec{})
	for user, want := range map[string][3]bool{"alice": {true, true, true}, "root": {true, true, false}, "bob": {}} {
		log, _ := query.RunningLog(c.Core, c.as(user), &pb.LogsRequest{Job: 1})
		parts, _ := query.Parts(c.State, c.as(user), 1, nil)
		recipients, _ := query.Recipients(c.State, c.as(user), 1, nil)
		if got := [3]bool{log.Read != nil, parts != nil, recipients != nil}; got != want {
			t.Errorf("%s may read, inspect and broadcast: %v", user, got)
		}
	}
	own := &pb.FetchRequest{Run: 1, Digest: c.State.Job(1).Environment}
	if query.MayFetch(c.State, "node1", own) != nil || query.MayFetch(c.State, "node2", own) == nil || query.MayFetch(c.State, "node1", &pb.FetchRequest{Run: 1, Digest: []byte("other")}) == nil {
		t.Error("the wrong host may fetch the job's environment")
	}
}
