package core_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
)

// asking makes a spec from a queue and words such as nodes=2:ppn=2.
func asking(queue string, resources ...string) *pb.JobSpec {
	spec := &pb.JobSpec{Queue: queue, SingleQueue: true, GracefulKill: true, ListedAfterEnd: true, RunFollowsChanges: true, Hard: &pb.ResourceRequest{}}
	for _, item := range resources {
		name, value, _ := strings.Cut(item, "=")
		spec.Hard.Resources = append(spec.Hard.Resources, &pb.Resource{Spelling: &pb.Resource{Name: name, Value: value}})
	}
	return spec
}

// revise sets attributes of an object, which it makes if need be.
func (r *cluster) revise(kind pb.Kind, name string, pairs ...string) *pb.Change {
	key := config.Key{Kind: kind, Name: name}
	object := proto.CloneOf(cmp.Or(r.State.Objects[key], config.Template(key)))
	for i := 0; i < len(pairs); i += 2 {
		config.Set(object, pairs[i], pairs[i+1])
	}
	return &pb.Change{Old: r.State.Objects[key], New: object}
}

func (r *cluster) apply(changes ...*pb.Change) {
	r.t.Helper()
	_, err := r.Configuration.Change(r.as(root), &pb.ConfigureRequest{Changes: changes})
	r.must(err)
	r.commit()
}

func (r *cluster) openQueue(name string, pairs ...string) {
	changes := []*pb.Change{r.revise(pb.Kind_KIND_ADMISSION, name, append([]string{"enabled", "True", "started", "True"}, pairs...)...)}
	if config.Find(changes[0].New, "queue_type").GetValue() != "Route" {
		changes = append(changes, r.revise(pb.Kind_KIND_QUEUE, name, config.HostList, "@allhosts", config.Slots, "np", "load_thresholds", config.None))
	}
	r.apply(changes...)
}

// placeOf gives where a job's first task runs, or else its queue.
func (r *cluster) placeOf(number uint64) string {
	job := r.State.Job(id.Job(number))
	if runs := job.SortedRuns(); len(runs) > 0 {
		var shares []string
		for _, share := range runs[0].Allocation.Shares {
			shares = append(shares, fmt.Sprintf("%s@%s*%d", share.Queue, share.Host, share.Slots))
		}
		return strings.Join(shares, " ")
	}
	if job.SchedSpec.SingleQueue {
		return job.SchedSpec.Queue
	}
	return ""
}

func (r *cluster) wantPlace(number uint64, want string) {
	r.t.Helper()
	if got := r.placeOf(number); got != want {
		r.t.Fatalf("job %d is in %q, want %q", number, got, want)
	}
}

// exit ends the first running task of a job.
func (r *cluster) exit(number uint64, status uint32) {
	r.settle()
	run := r.State.Job(id.Job(number)).SortedRuns()[0]
	r.end(run.First().Host, run.Id, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status})
	r.settle()
}

func wantRule(t *testing.T, err error, rule pb.Problem_Rule) {
	t.Helper()
	if refusal := wire.RefusalOf(err); refusal == nil || refusal.Rule != rule {
		t.Errorf("got %v, want a refusal under %s", err, rule)
	}
}

func TestQueuesThatShareAHostNeverUseMoreThanItsProcessors(t *testing.T) {
	r := newCluster(t)
	r.openQueue("a")
	r.openQueue("b")
	r.wantPlace(r.submit(alice, &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: []string{"all.q"}}}), "all.q@node1*1")
	r.wantPlace(r.submit(alice, asking("a", "nodes=2:ppn=2")), "a@node2*2 a@node3*2")
	r.wantPlace(r.submit(alice, asking("b")), "b@node1*1")
	r.wantPlace(r.submit(alice, asking("b")), "b")
}

func TestNodesAreDistinctHostsAndOnlySelectedChunksMayShare(t *testing.T) {
	r := newCluster(t)
	r.wantPlace(r.submit(alice, asking("", "nodes=4")), "all.q")
	shared := r.submit(alice, asking("", "select=4:ncpus=1"))
	r.wantPlace(shared, "all.q@node1*2 all.q@node2*2")
	r.exit(shared, 0)
	r.wantPlace(r.submit(alice, asking("", "select=2:ncpus=1")), "all.q@node1*1 all.q@node2*1")
	r.wantPlace(r.submit(alice, asking("", "naccesspolicy=singlejob")), "all.q@node3*1")
	r.wantPlace(r.submit(alice, asking("", "procs=2")), "all.q@node1*1 all.q@node2*1")
	r.wantPlace(r.submit(alice, asking("")), "all.q")
}

func TestAJobWaitsInItsRoutingQueueUntilADestinationHasRoom(t *testing.T) {
	r := newCluster(t)
	r.openQueue("short", "resources_max", "walltime=60", "max_user_queuable", "1", "from_route_only", "True", "resources_default", "walltime=30")
	r.openQueue("route", "queue_type", "Route", "route_destinations", "route,nosuch,short")
	first, second := r.submit(alice, asking("route")), r.submit(alice, asking("route"))
	r.wantPlace(first, "short@node1*1")
	r.wantPlace(second, "route")
	_, err := r.trySubmit(r.as(alice), asking("route", "walltime=61"))
	wantRule(t, err, pb.Problem_RULE_NO_ROUTE)
	_, err = r.trySubmit(r.as(alice), asking("short"))
	wantRule(t, err, pb.Problem_RULE_ROUTE_ONLY)

	r.exit(first, 0)
	r.restart()
	r.connect("node1")
	r.pass(time.Second)
	r.wantPlace(second, "short@node1*1")
	if spec := r.State.Job(id.Job(second)).Spec(); reslist.Of(spec).Limit(reslist.RunTime, 1) != 30 || spec.FirstQueue != "route" {
		t.Errorf("it has become %v", spec)
	}
}

func TestAJobThatMayRunAnywhereDoesNotSlipPastAQueuesAdmission(t *testing.T) {
	r := newCluster(t)
	r.openQueue("private", "acl_user_enable", "True", "acl_users", "alice", "resources_max", "walltime=60", "max_running", "1")
	in := func(resources ...*pb.Resource) *pb.JobSpec {
		return &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: []string{"private"}, Resources: resources}}
	}
	_, err := r.trySubmit(r.as(bob), in())
	wantRule(t, err, pb.Problem_RULE_USER_LIST)
	_, err = r.trySubmit(r.as(alice), in(&pb.Resource{Name: "h_rt", Value: "61"}))
	wantRule(t, err, pb.Problem_RULE_ABOVE_MAXIMUM)
	admitted := r.submit(alice, in())
	if run := r.State.Job(id.Job(admitted)).Runs[1]; !run.Deadline.AsTime().Equal(r.now.Add(time.Minute)) {
		t.Errorf("it may run until %v", run.Deadline)
	}
	r.wantPlace(r.submit(alice, in()), "")
}

func TestAJobThatWaitsForItsUsersCapKeepsNoSlotsFromOthers(t *testing.T) {
	r := newCluster(t)
	r.openQueue("fair", "max_user_run", "1")
	r.submit(alice, asking("fair"))
	r.wantPlace(r.submit(alice, asking("fair", "nodes=3:ppn=2")), "fair")
	r.wantPlace(r.submit(bob, asking("fair", "nodes=2:ppn=2")), "fair@node2*2 fair@node3*2")
}

func TestQueuePriorityOutranksAgeAndPreferenceOrdersAUsersOwnJobs(t *testing.T) {
	r := newCluster(t)
	r.openQueue("low")
	r.openQueue("high", "Priority", "1")
	whole := func(queue string, preference int32) uint64 {
		spec := asking(queue, "nodes=3:ppn=2", "walltime=60")
		spec.Preference = preference
		return r.submit(alice, spec)
	}
	running, plain, preferred, high := whole("low", 0), whole("low", 0), whole("low", 1000), whole("high", 0)
	for _, next := range []uint64{high, preferred, plain} {
		r.exit(running, 0)
		running = next
		if len(r.State.Job(id.Job(next)).Runs) == 0 {
			t.Fatalf("job %d was passed over", next)
		}
	}
}

func TestOnlyAnOperatorLengthensARunningJobAndItsHostIsTold(t *testing.T) {
	r := newCluster(t)
	number := r.submit(alice, asking("", "walltime=60"))
	r.settle()
	alter := func(user *pb.User, resources ...string) error {
		job := r.State.Job(id.Job(number))
		spec := proto.CloneOf(job.Spec())
		spec.Hard.Resources = asking("", resources...).Hard.Resources
		_, err := r.Jobs.Alter(r.as(user), &pb.AlterRequest{Job: number, Revision: job.Revision, Spec: spec}, admission.Inputs{})
		return err
	}
	wantRefusal(t, alter(alice, "walltime=61"), "must be operator")
	wantRefusal(t, alter(alice), "must be operator")
	wantRule(t, alter(root, "walltime=60", "nodes=2"), pb.Problem_RULE_RUNNING)
	r.must(alter(root, "walltime=600"))
	r.restart()
	r.must(alter(root, "walltime=700"))
	r.connect("node1")
	if orders := r.hosts["node1"].orders; orders[0].RunTime.AsDuration() != 700*time.Second {
		t.Errorf("the host is told %v", orders)
	}
}

func TestMemoryCountsOverAllOfAJobsHosts(t *testing.T) {
	r := newCluster(t)
	number := r.submit(alice, asking("", "nodes=2", "mem=100b", "cput=10"))
	r.settle()
	run := r.State.Job(id.Job(number)).Runs[1]
	for _, host := range []string{"node2", "node1"} {
		usage := map[uint64]*pb.Usage{run.Id: {MemoryBytes: 60, UserTime: durationpb.New(time.Second)}}
		r.Hosts.Reported(host, []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Usage: usage}}}})
	}
	if run.Verdict.GetCause() != pb.Cause_CAUSE_MEMORY_LIMIT || run.Verdict.Used != 120 {
		t.Errorf("its verdict is %v", run.Verdict)
	}
}

func TestAnEndedJobIsListedForKeepCompletedAndThenForgotten(t *testing.T) {
	r := newCluster(t)
	good, bad := r.submit(alice, asking("")), r.submit(alice, asking(""))
	r.exit(good, 0)
	r.exit(bad, 1)
	r.checkpoint()
	r.restart()
	count := func(which pb.StatusRequest_Ended) int {
		page, err := r.status(r.as(alice), &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Ended: which})
		r.must(err)
		return len(page.Jobs)
	}
	var got [][2]int
	for _, wait := range []time.Duration{299 * time.Second, time.Second, 7 * 24 * time.Hour} {
		r.pass(wait)
		got = append(got, [2]int{count(pb.StatusRequest_ENDED_LATELY), count(pb.StatusRequest_ENDED_REMEMBERED)})
	}
	if fmt.Sprint(got) != "[[2 2] [0 1] [0 0]]" || len(r.State.Checkpoint().Unused) != 1 {
		t.Errorf("listed and remembered: %v", got)
	}
}

func TestTermsThatNameOneHostAddUpAndThoseWithOnePropertyDoNot(t *testing.T) {
	r := newCluster(t)
	r.wantPlace(r.submit(alice, asking("", "nodes=node3+node1+NODE3.example.org")), "all.q@node3*2 all.q@node1*1")
	response, err := r.trySubmit(r.as(alice), asking("", "nodes=big+big"))
	r.must(err)
	if chunks := r.State.Job(id.Job(response.Job)).SchedSpec.Parallelism.Chunks; len(chunks) != 2 {
		t.Errorf("big+big comes to %v, want two hosts", chunks)
	}
}

func TestAnAlterationCannotSlipPastAQueuesAccessRules(t *testing.T) {
	r := newCluster(t)
	r.openQueue("q", "acl_group_enable", "True", "acl_groups", "lab", "disallowed_types", "nonrerunable")
	spec := asking("q")
	spec.Group, spec.Rerunnable = "lab", new(true)
	carol := &pb.User{Name: "carol", Uid: 2003, Group: "staff", Groups: []string{"staff", "lab"}}
	number := r.submit(carol, spec, pb.Hold_HOLD_USER)
	alter := func(change func(*pb.JobSpec)) error {
		job := r.State.Job(id.Job(number))
		spec := proto.CloneOf(job.Spec())
		change(spec)
		_, err := r.Jobs.Alter(r.as(carol), &pb.AlterRequest{Job: number, Revision: job.Revision, Spec: spec}, admission.Inputs{})
		return err
	}
	wantRule(t, alter(func(spec *pb.JobSpec) { spec.Group = "staff" }), pb.Problem_RULE_GROUP_LIST)
	wantRule(t, alter(func(spec *pb.JobSpec) { spec.Rerunnable = new(false) }), pb.Problem_RULE_KIND_OF_JOB)

	r.apply(r.revise(pb.Kind_KIND_ADMISSION, "q", "acl_groups", "others"))
	r.must(alter(func(spec *pb.JobSpec) { spec.Name = []byte("renamed") }))
}

func TestADeletedDefaultQueueIsNoDefaultQueue(t *testing.T) {
	r := newCluster(t)
	r.apply(&pb.Change{Old: r.State.Objects[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "all.q"}]})
	_, err := r.trySubmit(r.as(alice), asking(""))
	wantRule(t, err, pb.Problem_RULE_NO_DEFAULT_QUEUE)
}
