package admission_test

import (
	"testing"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func TestAJobGetsOnlyAQOSThatOneOfItsCredentialsLists(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_CREDENTIAL, "QOSCFG[high]", "PRIORITY", "1")
	c.set(pb.Kind_KIND_CREDENTIAL, "SYSCFG[DEFAULT]", "QDEF", "low")
	c.set(pb.Kind_KIND_CREDENTIAL, "ACCOUNTCFG[paid]", "QLIST", "high")
	c.want("no access to the QOS high", c.submit(alice, into("all.q", keyword("qos=high"))))
	for want, spec := range map[string]*pb.JobSpec{
		"high": with(into("all.q", keyword("qos=high")), func(s *pb.JobSpec) { s.Account = "paid" }),
		"low":  with(anywhere(), func(s *pb.JobSpec) { s.Qos = "high" }),
	} {
		c.want("", c.submit(alice, spec))
		if got := c.last().Spec().Qos; got != want {
			t.Errorf("the job has the QOS %q, want %q", got, want)
		}
	}
}

func TestASitesOwnResourceGoesBeforeAnExtensionOfTheSameName(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_RESOURCE, "os", "shortcut", "os", "type", "RESTRING", "relop", "==")
	c.want("", c.submit(alice, into("all.q", keyword("os=el7"))))
	if entry := c.last().Spec().Hard.Resources[0]; entry.Name != "os" || entry.Value != "el7" {
		t.Errorf("the job asks for %v", entry)
	}
	c.want("unknown resource", c.submit(alice, into("all.q", keyword("colour=red"))))
	c.set(pb.Kind_KIND_SERVER, config.Global, "extra_resc", "colour")
	c.want("", c.submit(alice, into("all.q", keyword("colour=red"))))
}

func TestWithAclLogicOrOneListIsEnough(t *testing.T) {
	c := newCluster(t)
	c.queue("all.q", "acl_user_enable", "True", "acl_users", "alice", "acl_group_enable", "True", "acl_groups", "wheel")
	c.want("takes no jobs of group", c.submit(alice, into("all.q")))
	c.set(pb.Kind_KIND_SERVER, config.Global, "acl_logic_or", "True")
	c.want("", c.submit(alice, into("all.q")))
	c.queue("all.q", "acl_users", "bob")
	c.want("takes no jobs of user", c.submit(alice, into("all.q")))
}

func TestAnOwnerCannotTakeAQOSOutOfTheQueueThatGaveIt(t *testing.T) {
	c := newCluster(t)
	c.queue("short")
	c.set(pb.Kind_KIND_CREDENTIAL, "CLASSCFG[short]", "QLIST", "high")
	c.want("", c.submit(alice, into("short", keyword("qos=high"))))
	move := func(s *pb.JobSpec) { s.Queue = "all.q" }
	c.want("no access to the QOS high", c.alter(alice, c.last().ID, move))
	c.want("", c.alter(root, c.last().ID, move))
	c.want("", c.alter(alice, c.last().ID, func(s *pb.JobSpec) { s.Name = []byte("renamed") }))
}
