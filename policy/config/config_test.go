package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// cluster is a configuration under test.
type cluster struct {
	testing.TB
	Objects
	compiled *Cluster
	warnings []string
}

// newCluster has the hosts, with four slots each.
func newCluster(t testing.TB, hosts ...string) *cluster {
	c := &cluster{TB: t}
	c.must(Initial("head.example.org", "carol")...)
	for _, host := range hosts {
		c.must(AddHost(c.Objects, host, 4)...)
	}
	return c
}

func (c *cluster) must(changes ...*pb.Change) {
	c.Helper()
	normalised, compiled, warnings, err := Validate(c.Objects, changes)
	if err != nil {
		c.Fatal(err)
	}
	c.Objects, c.compiled, c.warnings = c.With(normalised), compiled, warnings
}

// set adds or modifies an object. A line is "NAME VALUE", or "NAME@TARGET VALUE" for an override.
func (c *cluster) set(key Key, lines ...string) *pb.Change {
	object := &pb.Object{Kind: key.Kind, Name: key.Name}
	if c.Objects[key] != nil {
		object = proto.CloneOf(c.Objects[key])
	}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, " ")
		name, target, overrides := strings.Cut(name, "@")
		if Find(object, name) == nil {
			object.Settings = append(object.Settings, &pb.Setting{Name: name})
		}
		if setting := Find(object, name); overrides {
			setting.Overrides = append(setting.Overrides, &pb.Override{Target: target, Value: value})
		} else {
			setting.Value = value
		}
	}
	return &pb.Change{Old: c.Objects[key], New: object}
}

func (c *cluster) remove(key Key) *pb.Change { return &pb.Change{Old: c.Objects[key]} }

func (c *cluster) wantSlots(want string) {
	c.Helper()
	var got []string
	for _, instance := range c.compiled.Instances {
		got = append(got, fmt.Sprintf("%s=%d", instance.Host, instance.Slots))
	}
	if strings.Join(got, " ") != want {
		c.Errorf("slots are %v, want %s", got, want)
	}
}

func TestEmptyConfigHasDefaults(t *testing.T) {
	s, err := Compile(nil)
	if err != nil {
		t.Fatal(err)
	}
	if s.Resources["s"].Name != Slots || s.GlobalHost.Settings.FinishedJobs != 100 || s.Settings.Mailer != "" {
		t.Errorf("got %+v", s)
	}
}

func TestNewCluster(t *testing.T) {
	c := newCluster(t, "n1", "n2")
	c.must(AddHost(c.Objects, "n3", 8)...)
	c.wantSlots("n1=4 n2=4 n3=8")
	instance := c.compiled.Instance(InstanceName{"all.q", "n3"})
	for name, want := range map[string]string{"slots": "8", "hostname": "n3", "qname": "all.q", "h_rt": "INFINITY", "s_maxproc": "INFINITY"} {
		if got := instance.Values[name].Text; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if instance.StartMode != UnixBehavior || !slices.Equal(instance.Environments, []string{"mpi", "smp"}) || !c.compiled.Managers["carol"] || len(c.warnings) > 0 {
		t.Errorf("got %+v, with warnings %q", instance, c.warnings)
	}
}

var (
	mpi            = Key{pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi"}
	globalSettings = Key{pb.Kind_KIND_SETTINGS, Global}
)

func resourceKey(name string) Key { return Key{pb.Kind_KIND_RESOURCE, name} }

func TestQueueAttributesAreCompiled(t *testing.T) {
	c := newCluster(t, "n1")
	c.must(c.set(Key{pb.Kind_KIND_USER_SET, "team"}, "entries alice @lab"), c.set(Key{pb.Kind_KIND_PROJECT, "genome"}),
		c.set(allQueue, "seq_no 7", "load_thresholds nla=2", "priority -5", "qtype interactive", "rerun true", "tmpdir /scratch",
			"shell /bin/bash", "prolog root@/opt/a@/b  $job_id", "shell_start_mode posix_compliant", "notify 0:2:0", "owner_list bob",
			"xuser_lists team", "projects genome", "initial_state disabled", "h_rt 48:00:00", "complex_values h_descriptors=4096,mf=1K"))
	got := *c.compiled.Instances[0]
	if got.Values["h_rt"].Number != 48*3600 || got.Values["h_descriptors"].Number != 4096 || got.Values["mem_free"].Number != 1024 || got.LoadThresholds["np_load_avg"].Number != 2 {
		t.Errorf("values are %v, thresholds %v", got.Values, got.LoadThresholds)
	}
	want := Instance{
		InstanceName: InstanceName{"all.q", "n1"}, ClusterQueue: c.compiled.Queues["all.q"], SeqNo: 7, Slots: 4, Interactive: true, Environments: []string{"mpi", "smp"},
		Access:  Access{Denied: []*UserSet{{Entries: []string{"alice", "@lab"}}}, Projects: []string{"genome"}},
		Classes: []string{"NO_JC", "ANY_JC"}, Owners: []string{"bob"}, Values: got.Values, Capacities: got.Capacities, Limits: got.Limits, LoadThresholds: got.LoadThresholds, StartsDisabled: true, Rerun: true,
		SuspendThresholds: got.SuspendThresholds, SuspendCount: 1, SuspendInterval: 5 * time.Minute, CheckpointInterval: 5 * time.Minute,
		StartMode: PosixCompliant, Processors: "UNDEFINED",
		ScratchParent: "/scratch", Shell: "/bin/bash", Nice: -5, Notice: 2 * time.Minute, PreemptGrace: 30 * time.Second, Prolog: Hook{User: "root", Words: []string{"/opt/a@/b", "$job_id"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	for name, want := range map[string]string{"h_rt": "48:00:00", "rerun": "TRUE", "complex_values": "h_descriptors=4096,mem_free=1K"} {
		if got := Find(c.Objects[allQueue], name).Value; got != want {
			t.Errorf("%s is stored as %q, want %q", name, got, want)
		}
	}
}

func TestHostBeatsGroupAndFirstGroupBeatsSecond(t *testing.T) {
	c := newCluster(t, "n1", "n2", "n3", "n4")
	c.must(c.set(hostKey("@a"), "hostlist n1 n2"), c.set(hostKey("@b"), "hostlist @a n3"),
		c.set(allQueue, "slots@@a 1", "slots@@b 2", "slots@n1 3"))
	c.wantSlots("n1=3 n2=1 n3=2 n4=4")
	if len(c.warnings) != 1 || !strings.Contains(c.warnings[0], "different values on n2") {
		t.Errorf("warnings are %q", c.warnings)
	}
}

func TestHostSettingsOverrideGlobalOnes(t *testing.T) {
	c := newCluster(t, "a1", "n2")
	c.must(c.set(globalSettings, "epilog /bin/after", "execd_params VMEM_RLIMIT=true,H_MEMORYLOCKED=infinity"),
		c.set(Key{pb.Kind_KIND_SETTINGS, "a1"}, "execd_params S_DESCRIPTORS=2K"))
	own, shared := c.compiled.Hosts["a1"].Settings, c.compiled.Hosts["n2"].Settings
	if own.Epilog.Words[0] != "/bin/after" || own.LimitAddressSpace || len(own.Limits) != 1 || own.Limits["s_descriptors"].Number != 2048 {
		t.Errorf("a1 has %+v", own)
	}
	if !shared.LimitAddressSpace || len(shared.Limits) != 1 || shared.Limits["h_memorylocked"].Text != "infinity" {
		t.Errorf("n2 has %+v", shared)
	}
}

func TestHostsAreResolved(t *testing.T) {
	c := newCluster(t, "n1", "twin.a.org", "twin.b.org")
	c.must(c.set(hostKey("@g"), "hostlist N1.example.org,head twin.b.org n1"))
	if got := c.compiled.HostGroups["@g"]; !slices.Equal(got, []string{"head.example.org", "n1", "twin.b.org"}) || c.compiled.Hosts["head.example.org"] == nil {
		t.Errorf("the group has %q", got)
	}
}

func TestRefusals(t *testing.T) {
	c := newCluster(t, "n1", "twin.a.org", "twin.b.org")
	c.must(c.set(resourceKey("fpga"), "relop <=", "consumable YES"), c.set(hostKey("n1"), "complex_values fpga=1"))
	for want, change := range map[string]*pb.Change{
		`access list "nobodies" does not exist`:       c.set(mpi, "user_lists nobodies"),
		`slots: "many" is not a whole number`:         c.set(allQueue, "slots@n1 many"),
		`"$sideways" is not`:                          c.set(mpi, "allocation_rule $sideways"),
		`unknown attribute name "colour"`:             c.set(mpi, "colour red"),
		`"colour" is not a complex attribute`:         c.set(hostKey("n1"), "complex_values colour=1"),
		`fpga=-1 cannot be negative`:                  c.set(hostKey("n1"), "complex_values fpga=-1"),
		`mem_free is given two values`:                c.set(hostKey("n1"), "complex_values mf=1,mem_free=2"),
		`"seq_no" is an attribute of the queue`:       c.set(allQueue, "complex_values seq=1"),
		`shepherd_cmd: Gridiron does not support`:     c.set(globalSettings, "shepherd_cmd /bin/wrapper"),
		`load_scaling: arch is not a number`:          c.set(hostKey("n1"), "load_scaling a=2"),
		`must start with a "/"`:                       c.set(allQueue, "prolog bin/x"),
		`does not print`:                              c.set(allQueue, "prolog /bin/x\n"),
		`the value is missing`:                        c.set(allQueue, "slots "),
		`hostlist: it cannot be set for single hosts`: c.set(allQueue, "hostlist@n1 n1"),
		`max_jobs: it cannot be set for single hosts`: c.set(Key{pb.Kind_KIND_SETTINGS, "n1"}, "max_jobs 1"),
		`can't resolve hostname "n8"`:                 c.set(Key{pb.Kind_KIND_SETTINGS, "n8"}),
		`can't resolve hostname "n9"`:                 c.set(allHosts, "hostlist n9"),
		`could be twin.a.org or twin.b.org`:           c.set(allHosts, "hostlist twin"),
		`host "global" does not exist`:                c.set(allHosts, "hostlist global"),
		`slots: host group "@no" does not exist`:      c.set(allQueue, "slots@@no 1"),
		`cycle`:                                       c.set(allHosts, "hostlist @allhosts"),
		`"plain" is not valid`:                        c.set(Key{pb.Kind_KIND_HOST_GROUP, "plain"}),
		`"a@b" is not valid`:                          c.set(Key{pb.Kind_KIND_QUEUE, "a@b"}),
		`cannot be a consumable`:                      c.set(resourceKey("colour"), "type STRING", "consumable YES"),
		`"mf" already exists`:                         c.set(resourceKey("fabric"), "shortcut mf"),
		`its type must stay TIME`:                     c.set(resourceKey("h_rt"), "type INT", "default 0"),
		`"h_rt" is built in`:                          c.remove(resourceKey("h_rt")),
		`"global" is built in`:                        c.remove(globalSettings),
		`"mpi" is still referenced in queue`:          c.remove(mpi),
		`"fpga" is still referenced in host "n1"`:     c.remove(resourceKey("fpga")),
		`"n1" is still referenced in host group "@`:   c.remove(hostKey("n1")),
	} {
		if _, _, _, err := Validate(c.Objects, []*pb.Change{change}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyNewSettingsDrawWarnings(t *testing.T) {
	c := newCluster(t)
	c.must(c.set(globalSettings, "gid_range 1-2", "execd_params KEEP_ACTIVE=1"))
	if len(c.warnings) != 2 {
		t.Errorf("warnings are %q", c.warnings)
	}
	c.must(c.set(globalSettings, "loglevel log_info"))
	if len(c.warnings) != 1 || !strings.Contains(c.warnings[0], "loglevel") {
		t.Errorf("warnings are %q", c.warnings)
	}
}

func TestRemovedHostLeavesNoName(t *testing.T) {
	c := newCluster(t, "n1")
	c.must(AddHost(c.Objects, "n2", 8)...)
	c.must(c.set(Key{pb.Kind_KIND_SETTINGS, "n2"}, "prolog /bin/true"), c.set(allHosts, "hostlist n1"))
	c.must(c.remove(hostKey("n2")))
	if text := fmt.Sprint(c.Objects); strings.Contains(text, "n2") || len(c.warnings) != 2 {
		t.Errorf("warnings are %q, and left is %s", c.warnings, text)
	}
}

func TestAddHostRespectsWhatTheAdministratorChanged(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(c *cluster)
		slots   string
	}{
		"no queue":        {func(c *cluster) { c.must(c.remove(allQueue)) }, ""},
		"no group":        {func(c *cluster) { c.must(c.set(allQueue, "hostlist NONE"), c.remove(allHosts)) }, ""},
		"slots set first": {func(c *cluster) { c.must(c.set(allQueue, "slots 2")) }, "n1=8"},
		"host imported":   {func(c *cluster) { c.must(c.set(hostKey("n1"))) }, ""},
		"first has one":   {func(c *cluster) { c.must(AddHost(c.Objects, "n0", 1)...) }, "n0=1 n1=8"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			test.prepare(c)
			c.must(AddHost(c.Objects, "n1", 8)...)
			c.wantSlots(test.slots)
			if again := AddHost(c.Objects, "n1", 8); c.compiled.Hosts["n1"] == nil || len(again) > 0 {
				t.Errorf("hosts are %v, and a second contact gives %v", c.compiled.Hosts, again)
			}
		})
	}
}

func BenchmarkAddHostAmongTenThousandHosts(b *testing.B) {
	c := newCluster(b)
	var changes []*pb.Change
	var hosts, overrides []string
	for i := range 10000 {
		host := fmt.Sprint("node", i)
		changes = append(changes, c.set(hostKey(host), "complex_values h_vmem=64G"))
		hosts, overrides = append(hosts, host), append(overrides, fmt.Sprintf("slots@%s %d", host, i%64))
	}
	c.must(append(changes, c.set(allHosts, "hostlist "+JoinItems(hosts)), c.set(allQueue, overrides...))...)
	for b.Loop() {
		if _, _, _, err := Validate(c.Objects, AddHost(c.Objects, "new", 4)); err != nil {
			b.Fatal(err)
		}
	}
}
