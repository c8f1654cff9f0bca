package sched_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func reasons(obstacles []*pb.Obstacle) string {
	var lines []string
	for _, o := range obstacles {
		lines = append(lines, fmt.Sprint(o.Places, " ", o.Reason))
	}
	return strings.Join(lines, "; ")
}

func TestEachFilterKeepsAJobOutAndGivesItsReason(t *testing.T) {
	instance := config.InstanceName{Queue: "all.q", Host: "n1"}
	queue := func(settings ...string) func(*bench) {
		return func(b *bench) { b.set(pb.Kind_KIND_QUEUE, "all.q", settings...) }
	}
	for _, c := range []struct {
		reason  string
		prepare func(*bench)
		spec    *pb.JobSpec
		never   bool
	}{
		{`[all.q@n1] its pe_list lacks "smp"`, queue("pe_list mpi"), job("smp", 1), true},
		{"[all.q@n1] it takes no serial batch jobs", queue("qtype INTERACTIVE"), job("", 0), true},
		{"[all.q@n1] its user lists keep the job's owner out", queue("user_lists arusers"), job("", 0), true},
		{"[all.q@n1] the job asks for h_rt=61, and it offers only h_rt=00:01:00", queue("h_rt 60"), job("", 0, "h_rt=61"), true},
		{"[all.q@n1] the job asks for other queues", queue(), &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: []string{"other.q"}}}, true},
		{"[all.q@n1] it takes only jobs that ask for h_rt", func(b *bench) { b.set(pb.Kind_KIND_RESOURCE, "h_rt", "requestable FORCED") }, job("", 0), true},
		{`[] parallel environment "smp" has 1 of its 1 slots free, and the job needs 2`,
			func(b *bench) { b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "smp", "slots 1") }, job("smp", 2), true},
		{`[] the user lists of parallel environment "smp" keep the job's owner out`,
			func(b *bench) { b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "smp", "user_lists arusers") }, job("smp", 1), true},
		{"[all.q@n1] its host is out of reach", func(b *bench) { b.Hosts["n1"].Connected = false }, job("", 0), false},
		{"[all.q@n1] it is disabled", func(b *bench) { b.Queues[instance] = &pb.QueueState{Disabled: true} }, job("", 0), false},
		{"[all.q@n1] it is in the error state", func(b *bench) { b.Hosts["n1"].Faults = map[string]string{"": "disk"} }, job("", 0), false},
		{"[all.q@n1] its host is set aside for the job's owner: no home",
			func(b *bench) { b.Hosts["n1"].Excluded = map[string]sched.Exclusion{"alice": {Reason: "no home"}} }, job("", 0), false},
		{"[all.q@n1] its host is overloaded", func(b *bench) {
			queue("load_thresholds np_load_avg=1")(b)
			b.Hosts["n1"].Load = map[string]resource.Value{"np_load_avg": resource.Count(2)}
		}, job("", 0), false},
		{"[all.q@n1] its free slots are in an advance reservation before the job would end", func(b *bench) { b.reserve(b.Now.Add(time.Hour), 2) }, job("", 0), false},
		{"[all.q@n1] it has no free slot", func(b *bench) { b.wantStarts(b.add("bob", job("smp", 2))) }, job("", 0), false},
	} {
		b := newBench(t, 2)
		c.prepare(b)
		q := b.query("alice", c.spec)
		if got := reasons(q.NotNow()); got != c.reason || (q.Never() != nil) != c.never {
			t.Errorf("got %q and never: %v, want %q", got, q.Never() != nil, c.reason)
		}
		b.add("alice", c.spec)
		b.wantStarts()
	}
}

func TestAListingShowsTheOrderOfTheNextPass(t *testing.T) {
	b := newBench(t, 8)
	jobs := []id.Job{b.add("alice", job("", 0)), b.add("bob", job("", 0)), b.add("carol", &pb.JobSpec{Priority: 1})}
	places := func() (places []uint32) {
		for _, number := range jobs {
			places = append(places, b.scheduler.Priorities().Waiting(number).Place)
		}
		return places
	}
	b.scheduler.Rerank()
	if got := places(); !slices.Equal(got, []uint32{2, 2, 1}) {
		t.Errorf("before anybody has used anything: %v", got)
	}
	forced, _ := b.query("alice", job("", 0)).Force(nil)
	b.Charge(99, forced)
	if got := places(); !slices.Equal(got, []uint32{3, 2, 1}) {
		t.Errorf("once alice has a run: %v", got)
	}
	b.wantStarts(jobs[2], jobs[1], jobs[0])
}

func TestAnOperatorCanStartAJobOnNamedHostsWhileSchedulingIsOff(t *testing.T) {
	b := newBench(t, 1, 1)
	b.Config.Server.Scheduling = false
	start, _ := b.query("alice", job("", 0)).Force([]string{"n2"})
	if shares := start.Allocation.GetShares(); len(shares) != 1 || shares[0].Host != "n2" {
		t.Fatalf("it gets %v", shares)
	}
	b.Charge(1, start)
	_, obstacles := b.query("alice", job("", 0)).Force([]string{"n2"})
	if got := reasons(obstacles); got != "[all.q@n2] it has no free slot; [all.q@n1] it is not on the hosts that were named" {
		t.Errorf("got %q", got)
	}
}

func TestOneUsersReasonIsNotGivenToAnother(t *testing.T) {
	b := newBench(t, 2)
	b.set(pb.Kind_KIND_SCHEDULER, "global", "maxujobs 1")
	b.set(pb.Kind_KIND_USER_SET, "guests", "entries dave")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "xuser_lists guests")
	b.wantStarts(b.add("alice", job("", 0)))
	explainer := sched.NewExplainer(1000)
	for _, c := range []struct {
		user string
		want explain.Reason
	}{{"dave", explain.Never}, {"alice", explain.Quota}, {"bob", explain.Resources}} {
		if got := explainer.Reason(b.Cluster, b.scheduler.Backlog.ClassOf(b.add(c.user, job("smp", 2)))); got != c.want {
			t.Errorf("%s waits for %q, want %q", c.user, got, c.want)
		}
	}
	if got := sched.NewExplainer(0).Reason(b.Cluster, b.scheduler.Backlog.ClassOf(b.last)); got != "" {
		t.Errorf("without a budget: %q", got)
	}
}

func TestAnOfferIsTheTightestOfItsLevels(t *testing.T) {
	b := newBench(t, 4)
	b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
	b.set(pb.Kind_KIND_EXEC_HOST, "global", "complex_values h_vmem=16G")
	b.set(pb.Kind_KIND_EXEC_HOST, "n1", "complex_values h_vmem=8G")
	b.wantStarts(b.add("alice", job("smp", 2, "h_vmem=3G")))
	host := b.Config.Hosts["n1"]
	offers := b.Offers(host, host.Instances[0])
	memory := offers[slices.IndexFunc(offers, func(o sched.Offer) bool { return o.Name == "h_vmem" })].Message()
	if memory.GetBytes() != 2<<30 || memory.Level != pb.Offer_LEVEL_HOST || memory.Source != pb.Offer_SOURCE_CONSUMABLE {
		t.Errorf("it offers %v", memory)
	}
	want := sched.Consumable{Resource: "h_vmem", Level: pb.Offer_LEVEL_GLOBAL, Capacity: 16 << 30, Used: 6 << 30}
	if got := b.Consumables(nil); !slices.Equal(got, []sched.Consumable{want}) {
		t.Errorf("the cluster has %v", got)
	}
}

func TestAHostOutOfReachOffersOnlyWhatDoesNotVary(t *testing.T) {
	b := newBench(t, 4)
	b.Hosts["n1"].Load = map[string]resource.Value{"arch": {Text: "lx-amd64"}, "load_avg": {Number: 3}, "mem_free": {Number: 1}, "mem_total": {Number: 2}}
	for connected, want := range map[bool][]string{true: {"arch", "load_avg", "mem_free", "mem_total"}, false: {"arch", "mem_total"}} {
		b.Hosts["n1"].Connected = connected
		var got []string
		for _, offer := range b.Offers(b.Config.Hosts["n1"], nil) {
			got = append(got, offer.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("connected %t: it offers %v", connected, got)
		}
	}
}

func TestUsersAreDueTheirFunctionalShares(t *testing.T) {
	b := newBench(t, 1)
	b.set(pb.Kind_KIND_SCHEDULER, "global", "weight_tickets_functional 1000")
	b.set(pb.Kind_KIND_USER, "alice", "fshare 1")
	b.set(pb.Kind_KIND_USER, "bob", "fshare 3")
	b.used("alice", "", time.Hour)
	got := b.UserShares([]sched.Member{{User: &pb.User{Name: "alice"}}, {User: &pb.User{Name: "bob"}}})
	if want := map[string]sched.UserShare{"alice": {Due: 0.25, Used: 1}, "bob": {Due: 0.75}}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
