package config

import (
	"fmt"
	"strings"
	"testing"

	"gridiron/proto/pb"
)

func withMap(t *testing.T) *cluster {
	c := newCluster(t, "n1")
	c.must(c.set(resourceKey("card"), "shortcut cd", "type rsmap", "relop <=", "consumable host"))
	return c
}

func TestAMapListsIDs(t *testing.T) {
	for written, want := range map[string]string{
		"card=2(left right)":                  "left*1>0 right*1>1",
		"slots=4 cd=2( left,right ),h_rt=100": "left*1>0 right*1>1",
		"card=3":                              "0*1>0 1*1>1 2*1>2",
		"card=3(4-6)":                         "4*1>4 5*1>5 6*1>6",
		"card=4(0 0 1 1)":                     "0*2>0 1*2>1",
		"card=2(gpu3 gpu1)":                   "gpu3*1>3 gpu1*1>1",
		"card=2(a[device=/dev/a,a=x] b)":      "a*1>0 b*1>1",
		"card=0":                              "",
	} {
		c := withMap(t)
		c.must(c.set(hostKey("n1"), "complex_values "+written))
		var got []string
		for _, id := range c.compiled.Hosts["n1"].Maps["card"] {
			got = append(got, fmt.Sprintf("%s*%d>%d", id.Name, id.Shares, id.GPU))
		}
		if strings.Join(got, " ") != want || c.warnings != nil {
			t.Errorf("%s: got %v, %v", written, got, c.warnings)
		}
	}
}

func TestABadMapIsRefusedWithItsCause(t *testing.T) {
	for written, cause := range map[string]string{
		"card=3(a b)":            "the amount is 3, but the list has 2",
		"card=2(a b":             "N(ID ID ...)",
		"card=2 (a b)":           "is not a complex attribute",
		"card=1(a:Scc)":          "some core in capitals",
		"card=1(a$)":             "does not begin with an id",
		"card=1(a[device=a])":    `must start with a "/"`,
		"card=2(0-999999999)":    "the list has more",
		"card=99999999":          "at most 65536 ids",
		"card=infinity":          "at most 65536 ids",
		"card=1(a[h_rt=never])":  "h_rt",
		"num_proc=2(left right)": "only for a resource of type RSMAP",
	} {
		c := withMap(t)
		if _, _, _, err := Validate(c.Objects, []*pb.Change{c.set(hostKey("n1"), "complex_values "+written)}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", written, err)
		}
	}
}

func TestOnlyACountedConsumableCanStandForGPUs(t *testing.T) {
	c := withMap(t)
	for name, passes := range map[string]bool{"cd": true, "not_yet_defined": true, "none": true, "arch": false, "slots": false, "": false, "a/b": false} {
		if _, _, _, err := Validate(c.Objects, []*pb.Change{c.set(schedulerKey, "params GPU_RESOURCE="+name)}); (err == nil) != passes {
			t.Errorf("%q: got %v", name, err)
		}
	}
	c.must(c.set(Key{pb.Kind_KIND_RESOURCE, GPU}, "shortcut gpu", "type BOOL"))
	if _, _, _, err := Validate(c.Objects, []*pb.Change{c.set(schedulerKey, "params GPU_RESOURCE=gpu")}); err == nil {
		t.Error("a gpu of type BOOL stands for the GPUs")
	}
}

func TestAnImportHidesNoGPUsAndProposesTheSitesResource(t *testing.T) {
	c := withMap(t)
	c.must(c.set(resourceKey("gpu_card"), "relop <=", "consumable JOB"), c.set(resourceKey("gpu_type"), "type STRING", "default NONE"))
	notes := c.MarkImported()
	c.must()
	if all := strings.Join(notes, "\n"); c.compiled.Scheduler.GPUResource != "" || !strings.Contains(all, "add GPU_RESOURCE=gpu_card") || !strings.Contains(all, "is charged to their hosts") {
		t.Errorf("got %+v and %s", c.compiled.Scheduler, all)
	}
	c.must(c.set(schedulerKey, "params GPU_RESOURCE=gpu_card"))
	if notes := c.MarkImported(); len(notes) != 1 || !strings.Contains(notes[0], "add CHARGE_MEMORY=true") || c.compiled.GPUs.Name != "gpu_card" {
		t.Errorf("got %v", notes)
	}
}
