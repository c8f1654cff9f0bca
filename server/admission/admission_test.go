package admission_test

import (
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/server/admission"
)

func TestAMalformedOrPresumptuousSpecIsRefused(t *testing.T) {
	c := newCluster(t)
	for words, change := range map[string]func(*pb.JobSpec){
		"has no command":                  func(s *pb.JobSpec) { s.Command = nil },
		"not allowed in a job name":       func(s *pb.JobSpec) { s.Name, s.Group = []byte("a/b"), "wheel" },
		"not a member of group":           func(s *pb.JobSpec) { s.Group = "wheel" },
		"holds a NUL byte":                func(s *pb.JobSpec) { s.Command.Arguments = [][]byte{{0}} },
		"nice is from":                    func(s *pb.JobSpec) { s.Nice = 20 },
		"requires operator":               func(s *pb.JobSpec) { s.Priority = 1 },
		"to give override tickets":        func(s *pb.JobSpec) { s.OverrideTickets = 1 },
		"to give a deadline":              func(s *pb.JobSpec) { s.Deadline = timestamppb.Now() },
		"unknown queue":                   func(s *pb.JobSpec) { s.MasterQueues = []string{"nowhere"} },
		"reservation id 7":                func(s *pb.JobSpec) { s.Reservation = 7 },
		"project \"x\" does not exist":    func(s *pb.JobSpec) { s.Project = "x" },
		"a soft request has no scope":     func(s *pb.JobSpec) { s.Soft = &pb.ResourceRequest{Resources: reslist.List{keyword("mem=1gb")}} },
		"unknown resource":                adding(keyword("colour=red")),
		"is the queue's to set":           adding(keyword("neednodes=big")),
		"asked for with SCOPE_CHUNK":      adding(&pb.Resource{Name: "h_vmem", Value: "1", Scope: pb.Resource_SCOPE_CHUNK}),
		"\"exclusive use\" cannot be ask": adding(&pb.Resource{Name: reslist.ExclusiveUse, Value: "false", Scope: pb.Resource_SCOPE_HOST}),
		"at most 4096 resources":          adding(slices.Repeat(reslist.List{plain("h_rt=1")}, 4097)...),
	} {
		t.Run(words, func(t *testing.T) { cluster{c.Core, t}.want(words, c.submit(alice, with(anywhere(), change))) })
	}
}

func TestAJobGathersDefaultsAlongItsRoute(t *testing.T) {
	c := newCluster(t)
	c.queue("short", "resources_max", "walltime=01:00:00", "resources_default", "pmem=1gb")
	c.queue("long", "from_route_only", "True")
	c.queue("entry", "queue_type", "Route", "route_destinations", "short,long", "resources_default", "cput=00:00:10")
	c.want("", c.submit(alice, into("entry")))
	c.wantRequest(c.last().Spec(), "short cput=00:00:10,pmem=1gb,walltime=01:00:00")
	c.want("", c.submit(alice, into("entry", keyword("walltime=7200"))))
	c.wantRequest(c.last().Spec(), "long walltime=02:00:00,cput=00:00:10")
	c.want("only jobs that a routing queue sends", c.submit(alice, into("long")))
}

func TestAJobThatMustWaitInItsRoutingQueueIsNotTakenForOneThatCouldNeverRun(t *testing.T) {
	c := newCluster(t)
	c.queue("entry", "queue_type", "Route", "route_destinations", "all.q", "started", "False")
	request := requestFor(into("entry"))
	request.Check = pb.Check_CHECK_REFUSE
	_, err := c.Jobs.Submit(c.as(alice), request, admission.Inputs{}, admission.Verification{})
	c.want("", err)
	c.set(pb.Kind_KIND_ADMISSION, "entry", "started", "True")
	c.wantRequest(c.last().Spec(), "all.q ")
}

func TestARetryKeepsItsDefaultsAndMeetsTodaysBounds(t *testing.T) {
	c := newCluster(t)
	c.queue("all.q", "resources_default", "walltime=00:01:00")
	c.want("", c.submit(alice, into("all.q", keyword("mem=2gb"))))
	c.queue("all.q", "resources_default", "walltime=00:02:00,cput=00:00:01")
	admitted, err := admission.Retry(c.State, c.as(alice), c.last(), &pb.RetryRequest{}, 1, nil)
	c.want("", err)
	c.wantRequest(admitted.Definition.Spec, "all.q mem=2gb,walltime=00:01:00")

	c.queue("all.q", "resources_max", "mem=1gb")
	_, err = admission.Retry(c.State, c.as(alice), c.last(), &pb.RetryRequest{}, 1, nil)
	c.want("mem must be at most 1gb", err)
}

func TestARetryWithANewRequestMeetsTheBoundsAndKeepsTheVerifiersWork(t *testing.T) {
	c := newCluster(t)
	c.queue("all.q", "resources_default", "walltime=00:01:00", "resources_max", "mem=4gb")
	c.want("", c.submit(alice, into("all.q", keyword("mem=1gb"))))
	retry := func(asked string) (*admission.Admitted, error) {
		spec := proto.CloneOf(c.last().Spec())
		spec.Hard.Resources = []*pb.Resource{keyword(asked)}
		return admission.Retry(c.State, c.as(alice), c.last(), &pb.RetryRequest{Hard: spec.Hard, Queue: spec.Queue, Revision: c.last().Revision}, 1, nil)
	}
	admitted, err := retry("mem=2gb")
	c.want("", err)
	c.wantRequest(admitted.Definition.Spec, "all.q mem=2gb,walltime=00:01:00")
	_, err = retry("mem=8gb")
	c.want("mem must be at most 4gb", err)

	c.State.Config().Settings.Verifier.Words = []string{"/site/verifier"}
	_, err = retry("mem=2gb")
	c.want("does not allow: l_hard", err)
}

func chunkOf(name, amount string) func(*pb.JobSpec) {
	return func(spec *pb.JobSpec) {
		spec.Parallelism = &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: 1, SlotsPerHost: 1, Resources: reslist.List{{Name: name, Value: amount, Scope: pb.Resource_SCOPE_CHUNK}}}}}
	}
}

func TestNoWayOfAskingGetsRoundAQueuesMaximum(t *testing.T) {
	lying := &pb.Resource{Name: "h_rt", Value: "1", Scope: pb.Resource_SCOPE_JOB, Spelling: plain("walltime=7200")}
	for name, test := range map[string]struct {
		spec  *pb.JobSpec
		bound string
	}{
		"a lying value":              {into("all.q", lying), "walltime"},
		"a scope with no spelling":   {into("all.q", &pb.Resource{Name: "h_rt", Value: "7200", Scope: pb.Resource_SCOPE_JOB}), "walltime"},
		"a plain request":            {into("all.q", plain("mem_free=2G")), "mem"},
		"h_cpu beside pcput":         {into("all.q", keyword("pcput=1"), keyword("h_cpu=9999")), "cput"},
		"GPUs in two ways":           {into("all.q", keyword("nodes=1:gpus=1"), keyword("gpu=1")), "gpus"},
		"vmem in any queue":          {anywhere(keyword("vmem=2gb")), "mem"},
		"a layout in any queue":      {anywhere(keyword("nodes=1:gpus=2")), "gpus"},
		"a chunk's GPUs":             {with(anywhere(), chunkOf("gpu", "2")), "gpus"},
		"no time limit in any queue": {anywhere(keyword("walltime=0")), "walltime"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.queue("all.q", "resources_max", "walltime=01:00:00,mem=1gb,cput=00:01:00,gpus=1")
			c.want(test.bound+" must be at most", c.submit(alice, test.spec))
		})
	}
}

func TestAChunkUsesUpOnlyWhatAJobCouldAskFor(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_RESOURCE, "licence", "shortcut", "lic", "relop", "<=", "consumable", "YES")
	c.set(pb.Kind_KIND_RESOURCE, "private", "shortcut", "prv", "relop", "<=", "consumable", "YES", "requestable", "NO", "default", "1")
	c.want("", c.submit(alice, with(anywhere(), chunkOf("licence", "1"))))
	for _, name := range []string{"lic", "private", "slots", "unheard", "h_rt"} {
		c.want("a chunk cannot use up", c.submit(alice, with(anywhere(), chunkOf(name, "1"))))
	}
}

func TestWhatTheServerSetsCannotBeForged(t *testing.T) {
	c := newCluster(t)
	c.queue("all.q", "resources_max", "walltime=01:00:00")
	forge := func(spec *pb.JobSpec) {
		spec.FirstQueue, spec.SubmitHost = "other", "elsewhere"
		for _, origin := range []pb.Resource_Origin{pb.Resource_ORIGIN_DEFAULT, pb.Resource_ORIGIN_DERIVED} {
			adding(&pb.Resource{Origin: origin, Spelling: plain("walltime=9999")})(spec)
		}
	}
	c.want("", c.submit(alice, with(into("all.q"), forge)))
	c.want("", c.alter(alice, 1, forge))
	c.wantRequest(c.last().Spec(), "all.q walltime=01:00:00")
	c.want("", c.submit(alice, with(anywhere(), forge)))
	c.want("", c.alter(alice, 2, func(spec *pb.JobSpec) { forge(spec); spec.Queue = "other" }))
	c.wantRequest(c.last().Spec(), "all.q ")
	if single, other := c.State.Job(1).Spec(), c.last().Spec(); single.FirstQueue != "all.q" || other.FirstQueue != "" || other.SubmitHost != "head" {
		t.Errorf("the jobs are %v and %v", single, other)
	}
}

func TestTheKindOfAJobCannotBeAltered(t *testing.T) {
	c := newCluster(t)
	c.want("", c.submit(alice, anywhere()))
	for _, change := range []*pb.JobSpec{
		{SingleQueue: true}, {RunFollowsChanges: true}, {GracefulKill: true}, {ListedAfterEnd: true}, {NumberedSlots: true}, {ClockStartsWithCommand: true},
		{HooksGetArguments: true}, {Session: &pb.Session{}}, {Tasks: []*pb.Range{{First: 1, Last: 2, Step: 1}}},
	} {
		c.want("cannot be changed", c.alter(alice, 1, func(spec *pb.JobSpec) { proto.Merge(spec, change) }))
	}
	c.want("must be at least owner", c.alter(bob, 1, func(*pb.JobSpec) {}))
}

func TestAnOwnerCannotGiveARunMoreTimeThanItHas(t *testing.T) {
	for name, spec := range map[string]*pb.JobSpec{
		"its walltime":     into("all.q", keyword("walltime=100")),
		"its h_rt":         with(anywhere(plain("h_rt=100")), func(spec *pb.JobSpec) { spec.RunFollowsChanges = true }),
		"its queue's h_rt": into("limited"),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.queue("limited")
			c.set(pb.Kind_KIND_QUEUE, "limited", "h_rt", "100")
			c.want("", c.submit(alice, spec))
			c.Dispatcher.Schedule()
			c.want("change", c.alter(alice, 1, func(spec *pb.JobSpec) { spec.Hard.Resources = reslist.Of(spec).With("h_rt", "999") }))
			c.want("must be operator", c.alter(alice, 1, adding(keyword("walltime=101"))))
			c.want("", c.alter(alice, 1, adding(keyword("walltime=99"))))
			c.want("", c.alter(root, 1, adding(keyword("walltime=101"))))
		})
	}
}

func TestAllowedModSeesEveryChangeOfARequest(t *testing.T) {
	for name, change := range map[string]func(*pb.JobSpec){
		"a keyword":                adding(keyword("walltime=9999")),
		"a scope with no spelling": adding(&pb.Resource{Name: "h_rt", Value: "9999", Scope: pb.Resource_SCOPE_JOB}),
		"a forged origin":          adding(&pb.Resource{Origin: pb.Resource_ORIGIN_VERIFIER, Spelling: plain("walltime=9999")}),
		"exclusive hosts":          adding(reslist.Exclusive(pb.Resource_ORIGIN_UNSPECIFIED)),
		"a keyword with no effect": func(spec *pb.JobSpec) { spec.Hard.Resources[0] = keyword("arch=lx-amd64") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.want("", c.submit(alice, anywhere(plain("arch=lx-amd64"))))
			c.want("", c.submit(alice, into("all.q", plain("arch=lx-amd64"), keyword("mf=1G"), keyword("walltime=60"))))
			c.set(pb.Kind_KIND_SETTINGS, config.Global, "jsv_url", "/verifier", "jsv_allowed_mod", "N")
			c.want("does not allow: l_hard", c.alter(alice, 1, change))
			c.want("does not allow: l_hard", c.alter(alice, 2, change))
			c.want("", c.alter(alice, 2, func(spec *pb.JobSpec) { spec.Name = []byte("renamed") }))
		})
	}
}

func TestAVerifiersChangeOfSlotsIsKeptOrRefusedButNeverUndone(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_SETTINGS, config.Global, "jsv_url", "/verifier")
	c.want(admission.ErrUnverified.Error(), c.submit(alice, anywhere()))
	for words, spec := range map[string]*pb.JobSpec{"": anywhere(keyword("mem=1gb")), "changed what it cannot": anywhere(keyword("procs=4"))} {
		verification, err := admission.PlanVerification(c.State, c.as(alice), requestFor(spec))
		c.want("", err)
		verification.Job.Spec.Parallelism = &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 1, Last: 1, Step: 1}}}
		_, err = verification.Result()
		c.want(words, err)
	}
}

func TestAVerifierAddsToKeywordsButIsNotOutdoneByAShortcut(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_SETTINGS, config.Global, "jsv_url", "/verifier")
	for added, words := range map[string]string{"h_stack=8M": "", "mem_free=1G": "changed what it cannot"} {
		verification, err := admission.PlanVerification(c.State, c.as(alice), requestFor(into("all.q", keyword("walltime=60"), keyword("mf=9G"))))
		c.want("", err)
		adding(plain(added))(verification.Job.Spec)
		request, err := verification.Result()
		c.want(words, err)
		if err != nil {
			continue
		}
		_, err = c.Jobs.Submit(c.as(alice), request, admission.Inputs{}, verification)
		c.want("", err)
		if got := reslist.PerSlot(c.last().Spec()).String(); got != "mem_free=9G,h_rt=60,h_stack=8M" {
			t.Errorf("the job asks for %s", got)
		}
	}
}

func TestDependenciesAreResolvedOrRefused(t *testing.T) {
	c := newCluster(t)
	after := func(d *pb.Dependency) func(*pb.JobSpec) {
		return func(spec *pb.JobSpec) { spec.Dependencies = []*pb.Dependency{d} }
	}
	c.want("", c.submit(alice, anywhere()))
	c.want("", c.submit(bob, anywhere()))
	c.want("", c.submit(alice, with(anywhere(), after(&pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Jobs: []byte("j*")}))))
	if got := c.last().After; !slices.Equal(got, []uint64{1}) {
		t.Errorf("a name stands for the jobs %v", got)
	}
	succeeds := func(job uint64) func(*pb.JobSpec) {
		return after(&pb.Dependency{Event: pb.Dependency_EVENT_SUCCEEDED, Job: job})
	}
	c.want("dependency cycle", c.alter(alice, 1, succeeds(3)))
	c.want("has never existed", c.alter(alice, 1, succeeds(9)))
	c.want("unknown kind", c.alter(alice, 1, after(&pb.Dependency{Event: pb.Dependency_EVENT_FAILED, Jobs: []byte("2")})))
	c.set(pb.Kind_KIND_SERVER, config.Global, "query_other_jobs", "False")
	c.want("keeps jobs private", c.alter(alice, 1, succeeds(2)))

	_, err := c.Control.Jobs(c.as(bob), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: []byte("2")}}})
	c.want("", err)
	if needs, _ := errors.AsType[admission.NeedsHistory](c.alter(root, 1, succeeds(2))); len(needs) != 1 || needs[0].Job != 2 {
		t.Errorf("for a job that is forgotten, it needs %v", needs)
	}
}

func anyEntry(t *rapid.T) *pb.Resource {
	names := rapid.SampledFrom([]string{"", "h_rt", "h_vmem", "h_cpu", "gpu", "mf", "walltime", "mem", "vmem", "nodes", "procs", "select", "place", reslist.ExclusiveUse})
	values := rapid.SampledFrom([]string{"", "0", "1", "2", "60", "7200", "true", "excl", "1:gpus=2", "1:mem=2gb", "4294967296", "-1"})
	entry := &pb.Resource{Name: names.Draw(t, "name"), Value: values.Draw(t, "value"), Origin: pb.Resource_Origin(rapid.IntRange(0, 4).Draw(t, "origin"))}
	switch rapid.IntRange(0, 3).Draw(t, "form") {
	case 0:
		entry.Scope = pb.Resource_Scope(rapid.IntRange(0, 8).Draw(t, "scope"))
	case 1, 2:
		entry.Spelling = &pb.Resource{Name: names.Draw(t, "spelt"), Value: values.Draw(t, "as"), Spelling: plain("walltime=1")}
	}
	return entry
}

func TestAnyHandMadeRequestIsRefusedOrRunsWithinTheBounds(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		c, entries := newCluster(t), rapid.SliceOfN(rapid.Custom(anyEntry), 0, 2)
		c.queue("all.q", "resources_max", "walltime=00:10:00,gpus=1,procct=2")
		for range 4 {
			spec := into("all.q", entries.Draw(t, "submitted")...)
			spec.SingleQueue = rapid.Bool().Draw(t, "single queue")
			if c.submit(alice, spec) == nil {
				_ = c.alter(alice, c.State.LastJob, adding(entries.Draw(t, "altered")...)) // a refusal is as good
			}
		}
		c.Dispatcher.Schedule()
		for _, order := range c.Take().Orders["node1"] {
			grant := order.Grant
			limited := slices.ContainsFunc(grant.GetLimits(), func(l *pb.Limit) bool { return l.Kind == pb.Limit_KIND_RUN_TIME && l.Hard && l.Value <= 600 })
			tooMany := slices.ContainsFunc(grant.GetAllocation().GetDevices(), func(d *pb.Devices) bool { return len(d.Gpus) > 1 })
			if grant != nil && (!limited || tooMany || grant.Allocation.Shares[0].Slots > 2) {
				t.Fatalf("it runs with %v", grant)
			}
		}
	})
}
