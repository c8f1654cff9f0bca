package admission_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func inClass(class string, spec *pb.JobSpec) *pb.JobSpec {
	spec.Class = class
	return spec
}

func TestAClassBindsSubmitsAndAlterationsOfBothKindsOfJob(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_USER_SET, "few", "entries", "bob")
	c.set(pb.Kind_KIND_JOB_CLASS, "short", "variant_list", "long", "l_hard", "{+}h_rt=600,[long={+}h_rt=6000]", "user_lists", "NONE,[long=few]")
	c.want(`job class "other" does not exist`, c.submit(alice, inClass("other", anywhere())))
	c.want(`no access to job class "short.long"`, c.submit(alice, inClass("short.long", anywhere())))
	c.want("fixes l_hard at h_rt=600", c.submit(alice, inClass("short", into("all.q", keyword("walltime=601")))))
	c.want("", c.submit(alice, inClass("short", into("all.q", keyword("mem=1gb")))))
	c.wantRequest(c.last().Spec(), "all.q h_rt=600,mem=1gb")

	c.want("", c.submit(bob, inClass("short", anywhere(plain("h_vmem=1G")))))
	number := c.last().ID
	c.want("fixes l_hard", c.alter(bob, number, adding(plain("h_rt=5"))))
	c.want("", c.alter(bob, number, func(spec *pb.JobSpec) { spec.Class = "short.long" }))
	c.wantRequest(c.last().Spec(), " h_rt=6000,h_vmem=1G")
	c.want("", c.alter(root, number, adding(plain("h_rt=5"))))

	key := config.Key{Kind: pb.Kind_KIND_JOB_CLASS, Name: "short"}
	_, err := c.Configuration.Change(c.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: c.State.Objects[key]}}})
	c.want("still referenced by job", err)
}

func TestASiteCanGiveOrRequireAClass(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_JOB_CLASS, "usual", "l_hard", "{~}h_rt=600")
	c.set(pb.Kind_KIND_SETTINGS, config.Global, "enforce_jc", "true")
	c.want("every job needs a job class", c.submit(alice, anywhere()))
	c.set(pb.Kind_KIND_SETTINGS, config.Global, "default_jc", "usual")
	c.want("", c.submit(alice, anywhere()))
	c.wantRequest(c.last().Spec(), " h_rt=600")
	c.want("every job needs a job class", c.submit(alice, inClass("NO_JC", anywhere())))
	c.want("every job needs a job class", c.alter(alice, c.last().ID, func(spec *pb.JobSpec) { spec.Class = "" }))
}

func TestAClassIsChangedByItsOwnersAlone(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_JOB_CLASS, "hers", "owner", "alice")
	old := c.State.Objects[config.Key{Kind: pb.Kind_KIND_JOB_CLASS, Name: "hers"}]
	change := &pb.ConfigureRequest{Changes: []*pb.Change{{Old: old, New: proto.CloneOf(old)}}}
	config.Set(change.Changes[0].New, "p", "100")
	_, err := c.Configuration.Change(c.as(bob), change)
	c.want("must be manager", err)
	_, err = c.Configuration.Change(c.as(alice), change)
	c.want("", err)
	c.want("requires operator", c.submit(alice, inClass("hers", anywhere())))
}

func TestAResourceIsOmittedByEitherOfItsNames(t *testing.T) {
	c := newCluster(t)
	spec := anywhere(plain("m_mem_free=1M"), plain("h_rt=5"))
	spec.Omissions = []*pb.Omission{{Parameter: "l_hard", Key: "mfree"}, {Parameter: "l_hard", Key: "h_rt"}}
	c.want("", c.submit(alice, spec))
	c.wantRequest(c.last().Spec(), " h_rt=5") // a verifier has put that back
}

func TestScopesAndTasksThatStartTogetherAreChecked(t *testing.T) {
	c := newCluster(t)
	array := func(last uint32) func(*pb.JobSpec) {
		return func(s *pb.JobSpec) {
			s.Tasks, s.TasksStartTogether = []*pb.Range{{First: 1, Last: last, Step: 1}}, true
		}
	}
	for words, change := range map[string]func(*pb.JobSpec){
		"add -pe":             func(s *pb.JobSpec) { s.AllocationRule = "2" },
		"unknown resource":    func(s *pb.JobSpec) { s.MasterResources = []*pb.Resource{plain("colour=red")} },
		"no further scope":    func(s *pb.JobSpec) { s.MasterResources = []*pb.Resource{keyword("mem=1gb")} },
		"only an array":       func(s *pb.JobSpec) { s.TasksStartTogether = true },
		"at most 1000 tasks":  array(1001),
		"is of no known kind": func(s *pb.JobSpec) { s.CoreBinding = &pb.CoreBinding{Unit: 9} },
	} {
		c.want(words, c.submit(alice, with(anywhere(), change)))
	}
	c.want("", c.submit(alice, with(anywhere(), array(5))))
	c.Dispatcher.Schedule()
	if len(c.last().Runs) > 0 {
		t.Fatal("some of five tasks have started on four slots")
	}
	_, err := c.Control.Jobs(c.as(alice), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: []byte("1"), Tasks: []*pb.Range{{First: 2, Last: 2, Step: 1}}}}})
	c.want("", err)
	c.Dispatcher.Schedule()
	if len(c.last().Runs) != 4 {
		t.Fatalf("%d of the four tasks that are left have started", len(c.last().Runs))
	}
}
