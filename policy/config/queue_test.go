package config

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

var (
	server   = Key{pb.Kind_KIND_SERVER, Global}
	allRules = Key{pb.Kind_KIND_ADMISSION, allQueue.Name}
	router   = Key{pb.Kind_KIND_ADMISSION, "router"}
)

func TestAQueueIsCompiledFromBothOfItsObjects(t *testing.T) {
	c := newCluster(t, "n1")
	if q := c.compiled.Queues["all.q"]; !q.Unrestricted || !q.Enabled || !q.Started || c.compiled.Restricted {
		t.Errorf("without qmgr's object, the queue is %+v", q)
	}
	c.must(c.set(server, "resources_max walltime=10:00:00,mem=1gb", "kill_delay 9"), c.set(lowQueue),
		c.set(allRules, "enabled true", "resources_max walltime=01:00:00", "keep_completed 5"),
		c.set(router, "queue_type route", "route_destinations all.q,later.q"))
	q, low := c.compiled.Instances[0].ClusterQueue, c.compiled.Queues["low.q"]
	if q.Unrestricted || !q.Enabled || q.Started || len(q.ResourcesMax) != 2 || *q.KillDelay != 9*time.Second || *q.KeepCompleted != 5*time.Second {
		t.Errorf("all.q is %+v", q)
	}
	if low.Unrestricted || !slices.Equal(low.ResourcesMax, c.compiled.Server.ResourcesMax) || slices.Equal(q.ResourcesMax, low.ResourcesMax) {
		t.Errorf("the maxima are %v in all.q and %v in low.q", q.ResourcesMax, low.ResourcesMax)
	}
	if !c.compiled.Queues["router"].Routes || c.compiled.IsExecutionQueue("router") || len(c.warnings) != 1 || !strings.Contains(c.warnings[0], "later.q") {
		t.Errorf("the router is %+v, with warnings %q", c.compiled.Queues["router"], c.warnings)
	}
	c.must(c.remove(allQueue))
	if c.Objects[allRules] != nil || c.compiled.Queues["all.q"] != nil {
		t.Error("qmgr's object has outlived its queue")
	}
}

func TestAHostIsCompiledFromBothOfItsObjects(t *testing.T) {
	c := newCluster(t, "n1")
	c.must(append(InitProcessors(c.Objects, "n1", 6), c.set(allQueue, "slots np"))...)
	c.must(c.set(Key{pb.Kind_KIND_NODE, "n1"}, "properties fast,big"), c.set(hostKey("n1"), "complex_values h_vmem=1K"))
	c.wantSlots("n1=6")
	host := c.compiled.Hosts["n1"]
	if !host.HasProperties([]string{"big", "n1"}) || host.HasProperties([]string{"slow"}) || host.Values["h_vmem"].Number != 1024 {
		t.Errorf("got %+v", host)
	}
	if InitProcessors(c.Objects, "n1", 8) != nil {
		t.Error("the processors are set a second time")
	}
}

func TestResizeQueuesFollowsOnlyEqualSlots(t *testing.T) {
	c := newCluster(t, "n1", "n2")
	c.must(c.set(lowQueue, "hostlist n1", "slots 2"))
	c.must(ResizeQueues(c.Objects, "n1", "4", "8")...)
	c.wantSlots("n1=8 n2=4 n1=2")
}

func TestQmgrRefusals(t *testing.T) {
	c := newCluster(t, "n1")
	for want, change := range map[string]*pb.Change{
		`"all.q": a queue either routes`:  c.set(allRules, "queue_type route"),
		`"router": a queue either routes`: c.set(router),
		`unknown resource "colour"`:       c.set(allRules, "resources_max colour=1"),
		`"slow" is not one of batch`:      c.set(allRules, "disallowed_types slow"),
		`host "n9" does not exist`:        c.set(Key{pb.Kind_KIND_NODE, "n9"}),
		`does not support "True"`:         c.set(server, "cray_enabled True"),
	} {
		if _, _, _, err := Validate(c.Objects, []*pb.Change{change}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestQueueRejects(t *testing.T) {
	c := newCluster(t)
	c.must(c.set(allRules, "acl_user_enable true", "acl_users alice@login1,bob,-bob@login2", "acl_host_enable true", "acl_hosts login1,login2",
		"acl_group_enable true", "acl_groups lab", "disallowed_types Interactive"))
	for _, test := range []struct {
		user, host string
		spec       *pb.JobSpec
		want       pb.Problem_Rule
	}{
		{"alice", "login1", &pb.JobSpec{}, pb.Problem_RULE_UNSPECIFIED},
		{"alice", "login2", &pb.JobSpec{}, pb.Problem_RULE_USER_LIST},
		{"bob", "login2", &pb.JobSpec{}, pb.Problem_RULE_USER_LIST},
		{"bob", "login3", &pb.JobSpec{}, pb.Problem_RULE_HOST_LIST},
		{"bob", "login1", &pb.JobSpec{Group: "staff"}, pb.Problem_RULE_GROUP_LIST},
		{"bob", "login1", &pb.JobSpec{Session: &pb.Session{}}, pb.Problem_RULE_KIND_OF_JOB},
	} {
		if got, reason := c.compiled.Queues["all.q"].Rejects(&pb.User{Name: test.user, Group: "lab"}, test.host, test.spec); got != test.want {
			t.Errorf("%s@%s with %v: got %v (%s), want %v", test.user, test.host, test.spec, got, reason, test.want)
		}
	}
}

func TestQueuePatterns(t *testing.T) {
	c := newCluster(t, "n1", "n2")
	c.must(c.set(lowQueue), c.set(hostKey("@first"), "hostlist n1"))
	for text, want := range map[string][2]bool{ // whether it matches all.q@n2, and anything at all
		"all.q": {true, true}, "*@n?": {true, true}, "a*@@first": {false, true}, "low.q": {false, true}, "low.q@n1": {}, "*@@none": {},
	} {
		parsed, err := ParseQueuePattern(text)
		if got := [2]bool{c.compiled.Matches(parsed, InstanceName{"all.q", "n2"}), c.compiled.MatchesAny(parsed)}; err != nil || got != want {
			t.Errorf("%s: got %v and %v, want %v", text, got, err, want)
		}
	}
}

// Random changes are mostly refused. Those that pass must be stored in a form that validates to itself,
// and UpdateInPlace must agree with a full compilation.
func TestStoredFormIsAFixedPoint(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), newPolicyCluster(t)
	keys := []Key{allQueue, lowQueue, allRules, server, globalSettings, scheduler, mpi, alice, genome, hostKey("n1"), {pb.Kind_KIND_NODE, "n1"}}
	texts := []string{"none", "0", "7", "true", "FALSE", "a  b,c", "N1", "mf=1K", "/bin/x  -y", "1:0:0", "genome", "walltime=60", "batch", "arusers"}
	passed := 0
	for range 400 {
		key := keys[random.IntN(len(keys))]
		table := Attributes(key.Kind)
		line := table[random.IntN(len(table))].Name + " " + texts[random.IntN(len(texts))]
		changes, compiled, _, err := Validate(c.Objects, []*pb.Change{c.set(key, line)})
		if err != nil {
			continue
		}
		passed++
		if UpdateInPlace(c.compiled, c.With(nil), changes) && !reflect.DeepEqual(c.compiled.Users, compiled.Users) {
			t.Errorf("%s: %s: the users are %v in place, and %v compiled", key, line, c.compiled.Users, compiled.Users)
		}
		c.Objects, c.compiled = c.With(changes), compiled
		again, _, warnings, err := Validate(c.Objects, []*pb.Change{c.set(key)})
		if err != nil || len(again) != 1 || !proto.Equal(again[0].New, c.Objects[key]) || len(warnings) > 0 {
			t.Fatalf("%s: %s: a second validation gives %v, %q, %v", key, line, again, warnings, err)
		}
	}
	if passed < 50 {
		t.Errorf("only %d changes passed", passed)
	}
}
