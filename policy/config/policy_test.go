package config

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"gridiron/policy/calendar"
	"gridiron/proto/pb"
)

var (
	lowQueue  = Key{pb.Kind_KIND_QUEUE, "low.q"}
	nights    = Key{pb.Kind_KIND_CALENDAR, "nights"}
	selfsave  = Key{pb.Kind_KIND_CHECKPOINT, "selfsave"}
	quota     = Key{pb.Kind_KIND_QUOTA_SET, "fair"}
	genome    = Key{pb.Kind_KIND_PROJECT, "genome"}
	alice     = Key{pb.Kind_KIND_USER, "alice"}
	scheduler = Key{pb.Kind_KIND_SCHEDULER, Global}
)

// newPolicyCluster has one of everything.
func newPolicyCluster(t *testing.T) *cluster {
	c := newCluster(t, "n1", "n2")
	c.must(c.set(lowQueue), c.set(nights, "week 7-19"), c.set(selfsave, "signal usr2", "when xm"), c.set(genome, "fshare 3", "oticket 4"), c.set(alice),
		c.set(allQueue, "subordinate_list low.q=2", "calendar@n1 nights", "ckpt_list selfsave", "suspend_method SIGTSTP", "resume_method 18", "terminate_method root@/bin/end $job_pid"),
		c.set(quota, "enabled true", "limit name big users {*,!bob} pes smp hosts N1 to s=$p*1.5\nto h_vmem=1K"),
		c.set(Tree, "node Root 1\nRoot/genome 30\nRoot/genome/alice 5\nRoot/default 10"),
		c.set(globalSettings, "jsv_url script:bob@/bin/jsv", "load_sensor /a,root@/b"),
		c.set(scheduler, "halftime 2", "usage_weight_list mem=0.5", "default_duration 1:0:0", "weight_tickets_share 7"))
	return c
}

func TestPolicySettingsAreCompiled(t *testing.T) {
	c := newPolicyCluster(t)
	s, n1 := c.compiled, c.compiled.Instances[0]
	big, rest := s.Quotas[0].Rules[0], s.Quotas[0].Rules[1]
	for name, pair := range map[string][2]any{
		"warnings":     {len(c.warnings), 0},
		"subordinates": {n1.Subordinates, []Subordinate{{Queue: "low.q", Threshold: 2}}},
		"calendar":     {[]any{n1.Calendar.At(time.Unix(8*3600, 0).UTC()), s.Instances[1].Calendar}, []any{calendar.Closed, (*calendar.Calendar)(nil)}},
		"methods":      {[]Hook{n1.Suspend, n1.Resume, n1.Terminate}, []Hook{{Signal: 20}, {Signal: 18}, {User: "root", Words: []string{"/bin/end", "$job_pid"}}}},
		"checkpoint":   {*s.Checkpoints[n1.Checkpoints[0]], Checkpoint{Directory: "/tmp", Signal: 12, When: "xm"}},
		"entitlement":  {s.Projects["genome"].Entitlement, Entitlement{3, 4}},
		"labels":       {big.Label + " " + rest.Label, "fair/big fair/2"},
		"filters":      {[]QuotaFilter{big.Users, big.Hosts, big.Queues}, []QuotaFilter{{"*,!bob", []string{"*"}, []string{"bob"}, true}, {Text: "n1", Include: []string{"n1"}}, {}}},
		"limits":       {[]any{big.Limits[0].Name, big.Limits[0].Formula[0].Of.Name, big.Limits[0].Formula[0].Factor, rest.Limits[0].Value.Number}, []any{Slots, "num_proc", 1.5, 1024.0}},
		"tree":         {s.ShareTree, &ShareNode{"Root", 1, []*ShareNode{{"genome", 30, []*ShareNode{{"alice", 5, nil}}}, {DefaultLeaf, 10, nil}}}},
		"settings":     {[]any{s.Settings.Verifier.User, s.Settings.LoadSensors, s.Settings.LoadReportTime, s.Settings.AutoUser}, []any{"bob", []string{"/a", "root@/b"}, 5 * time.Second, true}},
		"scheduler": {s.Scheduler, Scheduler{
			DefaultDuration: time.Hour, Halftime: 2 * time.Hour, PriorityWeight: 1, UrgencyWeight: 0.1, TicketWeight: 0.01, DeadlineWeight: 3600000,
			UserWeight: 0.25, ProjectWeight: 0.25, DepartmentWeight: 0.25, JobWeight: 0.25, DivideFunctional: true, DivideOverride: true,
			ShareTreeTickets: 7, Compensation: 5, Usage: UsageWeights{Memory: 0.5}, Hierarchy: "OFS", AdjustmentDecay: 450 * time.Second, ChargeMemory: true, GPUResource: GPU,
			queueSeqNoWeight: 1, queueHostWeight: 10,
		}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %+v, want %+v", name, pair[0], pair[1])
		}
	}
}

func TestPolicyRefusals(t *testing.T) {
	c := newPolicyCluster(t)
	for want, change := range map[string]*pb.Change{
		`"low.q" is still referenced in queue`:         c.remove(lowQueue),
		`"nights" is still referenced in queue`:        c.remove(nights),
		`"selfsave" is still referenced in queue`:      c.remove(selfsave),
		`"genome" is still referenced in share tree`:   c.remove(genome),
		`"alice" is still referenced in share tree`:    c.remove(alice),
		`"all.q" would be its own`:                     c.set(allQueue, "subordinate_list all.q"),
		`support a cycle`:                              c.set(lowQueue, "subordinate_list@n2 all.q"),
		`"low.q:1:xr" is not QUEUE`:                    c.set(allQueue, "subordinate_list slots=2(low.q:1:xr)"),
		`cannot stand beside`:                          c.set(allQueue, "subordinate_list slots=2(low.q),b.q"),
		`"low.q=x" is not`:                             c.set(allQueue, "subordinate_list low.q=x"),
		`"SIGNAL" is not a signal`:                     c.set(allQueue, "suspend_method SIGNAL"),
		`cannot have USER@`:                            c.set(allQueue, "starter_method root@/bin/sh"),
		`transparent needs one`:                        c.set(selfsave, "interface transparent", "signal none"),
		`"xq" is not made of`:                          c.set(selfsave, "when xq"),
		`takes no arguments`:                           c.set(globalSettings, "load_sensor /bin/sensor -v"),
		`"-1" is not a finite number`:                  c.set(scheduler, "weight_ticket -1"),
		`"disk" is not cpu`:                            c.set(scheduler, "usage_weight_list disk=1"),
		`"arch" is not cpu`:                            c.set(scheduler, "usage_weight_list arch=1"),
		`at least one rule`:                            c.set(quota, "limit NONE"),
		`"users a users b to slots=1" is not a rule`:   c.set(quota, "limit users a users b to slots=1"),
		`users "{a" is not a list`:                     c.set(quota, "limit users {a to slots=1"),
		`a rule named "a" already exists`:              c.set(quota, "limit name a to slots=1\nname a to slots=2"),
		`needs hosts {LIST}`:                           c.set(quota, "limit hosts @allhosts to slots=$num_proc"),
		`"-" is not a number`:                          c.set(quota, "limit hosts {*} to slots=$num_proc-"),
		`slots is given two values`:                    c.set(quota, "limit to slots=1,s=2"),
		`user "bob" does not exist`:                    c.set(Tree, "node Root 1\nRoot/bob 1"),
		`"alice" is there twice`:                       c.set(Tree, "node Root 1\nRoot/alice 1\nRoot/lab 1\nRoot/lab/alice 1"),
		`cannot be within project`:                     c.set(Tree, "node Root 1\nRoot/genome 1\nRoot/genome/genome 1"),
		`"Root/lab/alice 1" does not follow its paren`: c.set(Tree, "node Root 1\nRoot/lab/alice 1"),
	} {
		_, _, _, err := Validate(c.Objects, []*pb.Change{change})
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) != strings.Contains(err.Error(), "not support") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestQuotaMayNameWhatIsToComeButNotWhatGoes(t *testing.T) {
	c, team := newCluster(t), Key{pb.Kind_KIND_USER_SET, "team"}
	c.must(c.set(quota, "limit users !@team to slots=1"))
	if len(c.warnings) != 1 {
		t.Errorf("warnings are %q", c.warnings)
	}
	c.must(c.set(team))
	if _, _, _, err := Validate(c.Objects, []*pb.Change{c.remove(team)}); err == nil {
		t.Error("the list was removed from under the quota")
	}
}

func TestAutomaticUsersComeAndGo(t *testing.T) {
	c, start := newPolicyCluster(t), time.Unix(1000, 0)
	c.must(c.set(globalSettings, "auto_user_fshare 9", "auto_user_default_project genome", "auto_user_delete_time 100"))
	for _, name := range []string{"alice", "bob", "busy", "listed", "renewed", "two words"} {
		c.must(AutoUser(c.Objects, name, start)...)
	}
	if bob := c.compiled.Users["bob"]; bob.FunctionalShares != 9 || bob.DefaultProject != "genome" || AutoUser(c.Objects, "bob", start.Add(49*time.Second)) != nil {
		t.Errorf("got %+v", bob)
	}
	c.must(append(AutoUser(c.Objects, "renewed", start.Add(50*time.Second)), c.set(Tree, "node Root 1\nRoot/listed 1"))...)
	c.must(ExpiredUsers(c.Objects, start.Add(100*time.Second), func(name string) bool { return name == "busy" })...)
	if c.compiled.Users["bob"] != nil || len(c.compiled.Users) != 4 {
		t.Errorf("left are %v", c.compiled.Users)
	}
	c.must(c.set(globalSettings, "enforce_user false"))
	if AutoUser(c.Objects, "bob", start) != nil {
		t.Error("a user is made without enforce_user auto")
	}
}

func TestSetGPUs(t *testing.T) {
	c := newCluster(t, "n1", "n2")
	c.must(c.set(hostKey("n1"), "complex_values slots=3"))
	for _, gpus := range []int{4, 2} {
		c.must(SetGPUs(c.Objects, "n1", gpus)...)
		if values := c.compiled.Hosts["n1"].Values; values[GPU].Number != float64(gpus) || values[Slots].Number != 3 {
			t.Errorf("values are %v", values)
		}
	}
	if SetGPUs(c.Objects, "n1", 2) != nil || SetGPUs(c.Objects, "n2", 0) != nil || SetGPUs(c.Objects, "n9", 1) != nil {
		t.Error("a needless change is made")
	}
	c = newCluster(t, "n1")
	c.must(c.set(resourceKey(GPU), "type BOOL"))
	if SetGPUs(c.Objects, "n1", 2) != nil {
		t.Error("a count is given to a flag")
	}
}

func TestASchedulerSettingThatCannotBeReadLeavesTheDefaultAndWarns(t *testing.T) {
	for _, setting := range []string{
		"policy_hierarchy OO", "policy_hierarchy X", "halflife_decay_list cpu=1:mem=-2", "halflife_decay_list finished_jobs=5",
		"fair_urgency_list slots,colour", "job_load_adjustments load_avg=1,arch=1", "job_load_adjustments load_avg=-1",
	} {
		c := newCluster(t, "n1")
		usual := c.compiled.Scheduler
		c.must(c.set(scheduler, setting))
		if len(c.warnings) != 1 || !reflect.DeepEqual(c.compiled.Scheduler, usual) {
			t.Errorf("%s gives %+v, with the warnings %q", setting, c.compiled.Scheduler, c.warnings)
		}
	}
}
