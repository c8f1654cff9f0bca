package sched_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func (b *bench) credential(key string, settings ...string) {
	b.set(pb.Kind_KIND_CREDENTIAL, key, settings...)
}

func (b *bench) parameters(settings ...string) {
	b.set(pb.Kind_KIND_PARAMETERS, config.Global, settings...)
}

func (b *bench) setres(name string, from, length time.Duration, users []string, hosts ...string) {
	b.Reserve(&pb.Reservation{
		Id: uint64(len(b.Reservations.ByID) + 1), Start: timestamppb.New(b.Now.Add(from)), End: timestamppb.New(b.Now.Add(from + length)),
		Spec: &pb.JobSpec{Name: []byte(name)}, Users: users, Allocation: new(pb.Allocation), WholeHosts: &pb.WholeHosts{Hosts: hosts},
	})
}

func changed(spec *pb.JobSpec, change func(*pb.JobSpec)) *pb.JobSpec {
	change(spec)
	return spec
}

func nodes(hosts, slots uint32) *pb.JobSpec {
	return changed(job("", 1), func(s *pb.JobSpec) {
		s.Parallelism = &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: hosts, SlotsPerHost: slots}}}
	})
}

func (b *bench) hostsOf(job id.Job) (hosts string) {
	for _, share := range b.running[job].Allocation.GetShares() {
		hosts += share.Host
	}
	return hosts
}

func (b *bench) wantWait(user string, spec *pb.JobSpec, words string) {
	if got := fmt.Sprint(b.query(user, spec).NotNow()); !strings.Contains(got, words) {
		b.t.Fatalf("the job waits since %s, want %q", got, words)
	}
}

func TestNoCredentialEverHoldsMoreThanItsCaps(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b, small := newBench(t, 4, 4, 4, 4), rapid.IntRange(1, 6)
		jobs, slots, hosts := small.Draw(t, "jobs"), 2*small.Draw(t, "slots"), small.Draw(t, "hosts")
		b.credential("USERCFG[DEFAULT]", fmt.Sprint("MAXJOB ", jobs))
		b.credential("ACCOUNTCFG[physics]", fmt.Sprint("MAXPROC ", slots))
		b.credential("CLASSCFG[all.q]", fmt.Sprint("MAXNODE[USER] ", hosts))
		for range 14 {
			spec := nodes(uint32(rapid.IntRange(1, 2).Draw(t, "nodes")), uint32(rapid.IntRange(1, 3).Draw(t, "ppn")))
			if rapid.Bool().Draw(t, "range") {
				spec.Parallelism = &pb.Parallelism{Slots: []*pb.Range{{First: 1, Last: 9, Step: 1}}}
			}
			spec.Account = rapid.SampledFrom([]string{"physics", ""}).Draw(t, "account")
			b.add(rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "user"), spec)
		}
		for started := b.schedule(); started != nil; started = b.schedule() {
			held := map[string]int{}
			for _, h := range b.running {
				held["jobs "+h.User.Name]++
				held["hosts "+h.User.Name] += sched.HostCount(h.Allocation)
				held[h.Account] += sched.Slots(h.Allocation)
			}
			if max(held["jobs ann"], held["jobs bob"]) > jobs || max(held["hosts ann"], held["hosts bob"]) > hosts || held["physics"] > slots {
				t.Fatalf("%v is held", held)
			}
			b.end(started[0])
		}
	})
}

func TestAJobAtACapKeepsNoSlotsFromOthersAndIsToldWhy(t *testing.T) {
	b := newBench(t, 4)
	b.credential("USERCFG[DEFAULT]", "MAXPROC 2")
	b.credential("USERCFG[bob]", "PRIORITY 1")
	first, _ := b.add("bob", nodes(1, 2)), b.add("bob", nodes(1, 2))
	b.wantStarts(first)
	b.wantWait("bob", nodes(1, 2), "MAXPROC is 2 for user bob; running jobs hold 2 processors, and the job needs 2")
	b.wantStarts(b.add("ann", nodes(1, 2)))
	if b.query("ann", nodes(1, 3)).Never() == nil {
		t.Error("a job that is larger than its cap is taken to be able to run")
	}
}

func TestPastASoftLimitJobsRunOnlyWhenNoOthersWait(t *testing.T) {
	b := newBench(t, 4)
	b.parameters("USERWEIGHT 1")
	b.credential("USERCFG[ann]", "PRIORITY 100", "MAXJOB 1,3")
	bob := b.add("bob", job("", 1))
	ann := []id.Job{b.add("ann", job("", 1)), b.add("ann", job("", 1)), b.add("ann", job("", 1)), b.add("ann", job("", 1))}
	b.wantStarts(ann[0], bob, ann[1], ann[2])
}

func TestFairShareIsTheWeightedDistanceFromEachTarget(t *testing.T) {
	b := newBench(t, 5)
	b.parameters("FSPOLICY DEDICATEDPS", "FSUSERWEIGHT 10", "FSACCOUNTWEIGHT 2", "QUEUETIMEWEIGHT 0")
	b.credential("USERCFG[ann]", "FSTARGET 50")
	b.credential("USERCFG[bob]", "FSTARGET 25-")
	b.credential("ACCOUNTCFG[physics]", "FSTARGET 90+")
	physics := func() *pb.JobSpec { return changed(nodes(1, 4), func(s *pb.JobSpec) { s.Account = "physics" }) }
	ann, bob := b.add("ann", physics()), b.add("bob", job("", 1))
	b.wantStarts(ann, bob)
	b.Now = b.Now.Add(time.Hour)
	b.end(ann) // bob's use counts while it runs
	ann, bob = b.add("ann", physics()), b.add("bob", nodes(1, 4))
	priorities := b.scheduler.Priorities()
	if a, o := priorities.Waiting(ann).FairShareUrgency, priorities.Waiting(bob).FairShareUrgency; a != 10*(50-80)+2*(90-80) || o != 0 {
		t.Errorf("fair share gives ann %v and bob %v", a, o)
	}
	b.wantStarts(bob)
	var got []string
	for _, share := range b.FairShares() {
		got = append(got, fmt.Sprint(share.Name, " ", share.Used, "/", share.Target))
	}
	if want := "ann 80/50, bob 20/25, physics 80/90, all.q 100/0"; strings.Join(got, ", ") != want {
		t.Errorf("the shares are %q", got)
	}
}

func TestAShortJobGainsFasterByItsExpansionFactor(t *testing.T) {
	b := newBench(t, 1)
	b.parameters("XFACTORWEIGHT 1000")
	b.add("ann", job("", 1, "h_rt=86400"))
	b.Now = b.Now.Add(10 * time.Minute)
	short := b.add("ann", job("", 1, "h_rt=60"))
	b.Now = b.Now.Add(time.Minute)
	b.wantStarts(short)
}

func TestReservedHostsTakeOnlyListedJobsAndThoseThatEndFirst(t *testing.T) {
	b := newBench(t, 9, 9)
	b.setres("course", time.Hour, time.Hour, []string{"bob"}, "n1")
	b.setres("maint", 3*time.Hour, time.Hour, nil, "n2")
	long, endless := job("", 1, "h_rt=14400"), b.add("ann", job("", 1))
	short, middling, _, listed := b.add("ann", job("", 1, "h_rt=3600")), b.add("ann", job("", 1, "h_rt=7200")), b.add("ann", long), b.add("bob", long)
	inside := b.add("bob", changed(job("", 1, "h_rt=600"), func(s *pb.JobSpec) { s.HostReservation = new("course.0") }))
	b.schedule()
	if len(b.running) != 3 || b.hostsOf(short) == "" || b.hostsOf(middling) != "n2" || b.hostsOf(listed) != "n1" {
		t.Fatalf("these run: %v", b.running)
	}
	b.wantWait("ann", long, "in reservation maint before the job would end")
	for number, want := range map[id.Job]time.Duration{inside: time.Hour, endless: 2 * time.Hour} {
		if got := b.estimate(number).Start.AsTime().Sub(b.Now); got != want {
			t.Errorf("job %d is to start in %v, want %v", number, got, want)
		}
	}
}

func TestAStandingReservationComesRoundOnItsDays(t *testing.T) {
	b := newBench(t, 1)
	b.set(pb.Kind_KIND_STANDING_RESERVATION, "debug", "HOSTLIST n1", "DAYS MON,FRI", "STARTTIME 9:00:00", "ENDTIME 17:00:00", "TIMELIMIT 30:00")
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	for _, try := range []struct {
		at, lasts time.Duration
		fits      bool
	}{{8, 1, true}, {8, 2, false}, {16, 2, false}, {17, 88, true}, {17, 89, false}, {4*24 + 9, 1, false}, {5 * 24, 57, true}} {
		b.Now = monday.Add(try.at * time.Hour)
		if fits := b.query("ann", job("", 1, fmt.Sprint("h_rt=", int(try.lasts)*3600))).NotNow() == nil; fits != try.fits {
			t.Errorf("%d hours from %v: %v", try.lasts, b.Now, fits)
		}
	}
	b.Now = monday.Add(10 * time.Hour)
	b.wantStarts(b.add("ann", job("", 1, "h_rt=1800")))
}

func TestAJobWithAMinimumTakesTheTimeThatIsLeftBeforeAReservation(t *testing.T) {
	b := newBench(t, 2)
	b.setres("maint", time.Hour, time.Hour, nil, "n1")
	least := func(d time.Duration) *pb.JobSpec {
		return changed(job("", 1, "h_rt=86400"), func(s *pb.JobSpec) { s.MinRunTime = durationpb.New(d) })
	}
	b.add("ann", least(2*time.Hour))
	modest := b.add("ann", least(time.Minute))
	b.wantStarts(modest)
	if h := b.running[modest]; h.RunTime != time.Hour-time.Second || !h.Until.Equal(b.Now.Add(h.RunTime)) {
		t.Errorf("it may run for %v, until %v", h.RunTime, h.Until)
	}
}

func TestAJobStaysWithinOneNodeSetAndOnePartition(t *testing.T) {
	b := newBench(t, 1, 1, 1, 1)
	for host, settings := range map[string][]string{"n1": {"FEATURES fast"}, "n2": {"FEATURES slow"}, "n3": {"FEATURES slow"}, "n4": {"FEATURES fast", "PARTITION owned"}} {
		b.set(pb.Kind_KIND_NODE_POLICY, host, settings...)
	}
	b.credential("SYSCFG[DEFAULT]", "PLIST DEFAULT")
	b.credential("USERCFG[bob]", "PDEF owned")
	alike := b.add("ann", changed(nodes(2, 1), func(s *pb.JobSpec) { s.Parallelism.NodeSets = []string{"fast", "slow"} }))
	b.wantStarts(alike)
	b.wantWait("bob", nodes(2, 1), "not in partition")
	owner := b.add("bob", job("", 1))
	b.wantStarts(owner)
	if b.hostsOf(alike) != "n2n3" || b.hostsOf(owner) != "n4" {
		t.Errorf("they run on %s and %s", b.hostsOf(alike), b.hostsOf(owner))
	}
	b.wantWait("ann", changed(nodes(1, 1), func(s *pb.JobSpec) { s.Parallelism.Partitions = []string{"owned"} }), "no PLIST")
}

func TestUnderSingleUserOnlyOneUsersJobsShareAHost(t *testing.T) {
	b := newBench(t, 3)
	b.parameters("NODEACCESSPOLICY SINGLEUSER")
	first, bob, second := b.add("ann", job("", 1, "h_rt=60")), b.add("bob", job("", 1)), b.add("ann", job("", 1, "h_rt=60"))
	b.wantStarts(first, second)
	b.end(first)
	b.wantStarts()
	b.end(second)
	b.wantStarts(bob)
}

func TestTheDefaultQOSBindsJobsThatHaveNone(t *testing.T) {
	b := newBench(t, 2)
	b.credential("QOSCFG[DEFAULT]", "MAXJOB 1")
	first, _ := b.add("ann", job("", 1)), b.add("bob", job("", 1))
	b.wantStarts(first)
}

func TestToBarOneUserOpensAReservationToOthersOnlyIfItListsNobody(t *testing.T) {
	b := newBench(t, 1)
	b.set(pb.Kind_KIND_STANDING_RESERVATION, "owned", "HOSTLIST n1", "PERIOD INFINITY", "USERLIST !bob")
	b.wantWait("bob", job("", 1), "no access")
	if got := b.query("ann", job("", 1)).NotNow(); got != nil {
		t.Errorf("ann's job waits since %v", got)
	}
	b.set(pb.Kind_KIND_STANDING_RESERVATION, "owned", "ACCOUNTLIST physics")
	physics := changed(job("", 1), func(s *pb.JobSpec) { s.Account = "physics" })
	b.wantWait("ann", job("", 1), "no access")
	b.wantWait("bob", physics, "no access")
	b.wantStarts(b.add("ann", physics))
}

func TestAJobWaitsForItsTurnAtAReservationOnlyIfAShorterOneWouldStart(t *testing.T) {
	b := newBench(t, 1)
	b.setres("course", 0, 30*time.Minute, []string{"bob"}, "n1")
	b.setres("exam", 2*time.Hour, time.Hour, []string{"bob"}, "n1")
	within := func(name string) *pb.JobSpec {
		return changed(job("", 1, "h_rt=7200"), func(s *pb.JobSpec) { s.HostReservation = &name })
	}
	for _, c := range []struct {
		user  string
		spec  *pb.JobSpec
		words string
		turn  bool
	}{
		{"ann", job("", 1, "h_rt=1"), "in reservation course, and", false},
		{"bob", within("course"), "ends before the job would", true},
		{"bob", within("exam"), "not in the job's reservation now", false},
		{"bob", within("gone"), "has ended or been released", false},
	} {
		got := b.query(c.user, c.spec).NotNow()
		if len(got) != 1 || !strings.Contains(got[0].Reason, c.words) || (got[0].Kind == pb.Obstacle_KIND_RESERVED) != c.turn {
			t.Errorf("got %v, want %q", got, c.words)
		}
	}
}
