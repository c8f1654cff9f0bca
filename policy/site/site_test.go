package site

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// cluster is a configuration under test.
type cluster struct {
	testing.TB
	Config
	site     *Site
	warnings []string
}

// newCluster has admitted the hosts, with four slots each.
func newCluster(t testing.TB, hosts ...string) *cluster {
	c := &cluster{TB: t}
	c.must(Initial("head.example.org", "carol")...)
	for _, host := range hosts {
		c.must(Admit(c.Config, host, 4)...)
	}
	return c
}

func (c *cluster) must(changes ...*pb.Change) {
	c.Helper()
	normalised, site, warnings, err := Revise(c.Config, changes)
	if err != nil {
		c.Fatal(err)
	}
	c.Config, c.site, c.warnings = c.With(normalised), site, warnings
}

// set adds or modifies an object. A line is "NAME VALUE", or "NAME@TARGET VALUE" for an override.
func (c *cluster) set(key Key, lines ...string) *pb.Change {
	object := &pb.Object{Kind: key.Kind, Name: key.Name}
	if c.Config[key] != nil {
		object = proto.CloneOf(c.Config[key])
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
	return &pb.Change{Old: c.Config[key], New: object}
}

func (c *cluster) remove(key Key) *pb.Change { return &pb.Change{Old: c.Config[key]} }

func (c *cluster) wantSlots(want string) {
	c.Helper()
	var got []string
	for _, instance := range c.site.Instances {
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
	c.must(Admit(c.Config, "n3", 8)...)
	c.wantSlots("n1=4 n2=4 n3=8")
	instance := c.site.Instance(InstanceName{"all.q", "n3"})
	for name, want := range map[string]string{"slots": "8", "hostname": "n3", "qname": "all.q", "h_rt": "INFINITY", "s_maxproc": "INFINITY"} {
		if got := instance.Values[name].Text; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if !instance.HonourShebang || !slices.Equal(instance.Environments, []string{"mpi", "smp"}) || !c.site.Managers["carol"] || len(c.warnings) > 0 {
		t.Errorf("got %+v, with warnings %q", instance, c.warnings)
	}
}
