package core_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/server/admission"
	"gridiron/server/state"
)

func (r *cluster) giveGPUs(host string, count int) {
	r.apply(config.SetGPUs(r.State.Objects, host, count)...)
}

func TestAChunksGPUsAndTheJobsOwnAreOneCount(t *testing.T) {
	r := newCluster(t)
	r.giveGPUs("node1", 2)
	number := r.submit(alice, asking("", "nodes=1:gpus=2", "gpu=1"))
	r.wantPlace(number, "all.q")

	r.giveGPUs("node2", 3)
	r.wantPlace(number, "all.q@node2*1")
	if gpus := r.State.Job(id.Job(number)).Runs[1].Allocation.Devices[0].Gpus; len(gpus) != 3 {
		t.Errorf("it has the GPUs %v", gpus)
	}
	r.wantPlace(r.submit(alice, plainly("gpu=2")), "all.q@node1*1")
	r.wantPlace(r.submit(alice, asking("", "nodes=1:gpus=1")), "all.q")
}

func TestAnExclusiveJobAndAnyOtherNeverShareAHost(t *testing.T) {
	r := newCluster(t)
	r.wantPlace(r.submit(alice, plainly()), "all.q@node1*1")
	r.wantPlace(r.submit(alice, asking("", "nodes=2", "naccesspolicy=singlejob")), "all.q@node2*1 all.q@node3*1")
	r.checkpoint()
	r.restart()
	for _, host := range hostNames {
		r.connect(host)
	}
	r.wantPlace(r.submit(bob, plainly()), "all.q@node1*1")
	r.wantPlace(r.submit(bob, plainly()), "")
}

func TestARepeatOfADroppedSubmitIsToldSo(t *testing.T) {
	r := newCluster(t)
	submit := func() *pb.SubmitResponse {
		request := requestToVerify()
		request.Immediate, request.Spec.Parallelism = true, slots(7)
		response, err := r.Jobs.Submit(r.as(alice), request, admission.Inputs{}, admission.Verification{})
		r.must(err)
		r.commit()
		return response
	}
	first := submit()
	for when, prepare := range []func(){func() {}, r.restart, func() { r.checkpoint(); r.restart() }} {
		prepare()
		if again := submit(); !first.Dropped || !again.Dropped || again.Job != first.Job {
			t.Errorf("try %d: first %v, and then %v", when, first, again)
		}
	}
}

func TestAlteringAnArrayLeavesTheLimitsOfItsRunningMembers(t *testing.T) {
	for _, limits := range [][2]string{{"mem=1000b", "mem=10b"}, {"cput=1000", "cput=1"}, {"walltime=1000", "mem=10b"}} {
		r := newCluster(t)
		number := r.submit(alice, with(asking("", "nodes=3:ppn=2", limits[0]), fiveTasks))
		r.settle()
		r.must(r.alter(alice, number, func(spec *pb.JobSpec) { spec.Hard.Resources = asking("", "nodes=3:ppn=2", limits[1]).Hard.Resources }))
		r.checkpoint()
		r.restart()
		report := func(task id.Task) *state.Run {
			run := r.State.Job(id.Job(number)).Runs[task]
			usage := map[uint64]*pb.Usage{run.Id: {MemoryBytes: 60, UserTime: durationpb.New(time.Minute)}}
			r.Hosts.Reported(run.First().Host, []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Usage: usage}}}})
			return run
		}
		for _, host := range hostNames {
			r.connect(host)
		}
		if run := report(1); run.Verdict != nil {
			t.Errorf("%v: the member that ran already is stopped: %v", limits, run.Verdict)
		}
		r.exit(number, 0)
		if report(2).Verdict.GetLimit() == nil {
			t.Errorf("%v: the next member is not held to the new limit", limits)
		}
	}
}

func TestAllowedModKnowsAQueueAsQHardAndKeywordsAsLHard(t *testing.T) {
	move := func(spec *pb.JobSpec) { spec.Queue = "other" }
	lengthen := func(spec *pb.JobSpec) { spec.Hard.Resources = asking("", "walltime=120").Hard.Resources }
	for allowed, want := range map[string][2]string{"q_hard": {"", "l_hard"}, "l_hard": {"q_hard", ""}, "l": {"q_hard", "l_hard"}} {
		r := newCluster(t)
		r.openQueue("other")
		number := r.submit(alice, asking("", "walltime=60"), pb.Hold_HOLD_USER)
		r.apply(r.revise(pb.Kind_KIND_SETTINGS, config.Global, "jsv_url", "/verifier", "jsv_allowed_mod", allowed))
		for i, change := range []func(*pb.JobSpec){move, lengthen} {
			if err := r.alter(alice, number, change); want[i] == "" {
				r.must(err)
			} else if err == nil || !strings.HasSuffix(err.Error(), "does not allow: "+want[i]) {
				t.Errorf("with %s, change %d gives %v", allowed, i, err)
			}
		}
	}
}

func TestAVerifierSeesKeywordsAsPlainRequestsAndMayAddToThem(t *testing.T) {
	r, request := newCluster(t), requestToVerify()
	r.setVerifier("/verifier")
	proto.Merge(request.Spec, asking("", "nodes=1:ppn=2", "mem=2kb", "walltime=60"))
	passed := r.planVerification(request)
	shown := passed.Job.Spec.Hard
	if got := reslist.List(shown.Resources).String(); got != "h_rt=60,h_vmem=1024" {
		t.Fatalf("it is shown %s", got)
	}
	shown.Resources = append(shown.Resources, &pb.Resource{Name: "h_stack", Value: "8M"})
	verified, err := passed.Result()
	r.must(err)
	r.must(r.submitVerified(passed, verified))
	list := reslist.Of(r.State.Job(1).Spec())
	if list.String() != "h_stack=8M,nodes=1:ppn=2,mem=2kb,walltime=00:01:00" || list[0].Origin != pb.Resource_ORIGIN_VERIFIER {
		t.Errorf("the job asks for %v", list)
	}

	request.RequestId[0]++
	passed = r.planVerification(request)
	passed.Job.Spec.Hard.Resources[0].Value = "61"
	_, err = passed.Result()
	wantRefusal(t, err, "changed what it cannot")
}

func TestASitesOwnResourceTakesASizeAsKeywordsDo(t *testing.T) {
	r := newCluster(t)
	r.apply(r.revise(pb.Kind_KIND_EXEC_HOST, "node1", "complex_values", "h_scratch=10G"))
	r.wantPlace(r.submit(alice, asking("", "h_scratch=10gb")), "all.q@node1*1")
	r.wantPlace(r.submit(alice, asking("", "h_scratch=1b")), "all.q")
}
