package reslist_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gridiron/policy/reslist"
	"gridiron/policy/resource"
)

// site has the properties fast, slow and el7, the partition old, the QOS high, and a few resources.
type site struct{}

func (site) Resource(name string) *resource.Definition {
	return map[string]*resource.Definition{
		"matlab": {Name: "matlab", Type: resource.Int, Relation: resource.AtMost, Consumption: resource.PerJob},
		"disk":   {Name: "disk", Type: resource.Memory, Relation: resource.AtMost, Consumption: resource.PerSlot},
		"card":   {Name: "card", Type: resource.String, Relation: resource.Equal},
		"arch":   {Name: "arch", Type: resource.String, Relation: resource.Equal},
	}[name]
}
func (site) GPUName() string { return "gpu" }
func (site) HasProperty(name string) bool {
	return slices.Contains([]string{"fast", "slow", "el7"}, name)
}
func (site) HasPartition(name string) bool { return name == "old" }
func (site) HasQOS(name string) bool       { return name == "high" }

// outline writes all that is set in a layout.
func outline(d *reslist.Layout) string {
	var parts []string
	add := func(set bool, format string, args ...any) {
		if set {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	p := d.Parallelism
	for _, chunk := range p.Chunks {
		add(true, "%dx%d%s", chunk.Hosts, chunk.SlotsPerHost, strings.Join(append([]string{""}, chunk.Properties...), ":"))
		add(chunk.Resources != nil, "(%s)", reslist.List(chunk.Resources))
	}
	add(len(p.Properties) > 0, "on %s", strings.Join(p.Properties, "&"))
	add(p.NodeSets != nil, "sets %q", p.NodeSets)
	add(p.Partitions != nil, "in %s", p.Partitions)
	add(p.SingleUser, "single user")
	add(d.Implied != nil, "with %s", d.Implied)
	add(d.QOS != "", "qos %s", d.QOS)
	add(d.MinRunTime > 0, "least %s", d.MinRunTime)
	if d.Reservation != nil {
		add(true, "reservation %q", *d.Reservation)
	}
	add(d.Warnings != nil, "%d warnings", len(d.Warnings))
	return strings.Join(parts, " ")
}

func TestRequestsForMauiAndMoabTakeEffectOrDrawAWarning(t *testing.T) {
	for text, want := range map[string]string{
		"feature=!slow:fast|el7":                            "1x1 on !slow&fast|el7",
		"gpus=1:shared":                                     "1x1 (gpu=1)",
		"nodes=1:ncpus=16":                                  "1x16",
		"ncpus=12 ngpus=2":                                  "1x12 (gpu=2)",
		"nodes=2 ngpus=3":                                   "2x1 (gpu=2)",
		"nodes=8 tpn=4":                                     "2x4",
		"procs=10 tpn=4":                                    "2x4 1x2",
		"nodes=1:ppn=2:fast tpn=8":                          "1x2:fast",
		"nodes=1+1:fast tpn=2":                              "1x1 1x1:fast 1 warnings",
		"nodes=2 hostlist=a+b+c":                            "2x1 on a|b|c",
		"nodes=3:ppn=2 hostlist=a:ppn=2+b":                  "1x2:a 1x2:b 1x2",
		"excludenodes=a:b":                                  "1x1 on !a&!b",
		"nodeset=ONEOF:FEATURE:fast:odd:slow":               `1x1 sets ["fast" "slow"]`,
		"nodeset=ANYOF:FEATURE:fast:slow":                   `1x1 sets ["fast|slow"]`,
		"nodeset=oneof:feature:fast nodesetisoptional=true": `1x1 sets ["fast" ""]`,
		"nodeset=ONEOF:NETWORK":                             "1x1 1 warnings",
		"os=linux":                                          "1x1",
		"os=el7 arch=x86_64":                                "1x1 on el7 with arch=lx-amd64",
		"opsys=aix arch=sparc":                              "1x1 2 warnings",
		"partition=old:none":                                "1x1 in [old]",
		"partition=fast":                                    "1x1 on fast",
		"partition=none qos=none":                           "1x1 2 warnings",
		"qos=high minwclimit=10:00":                         "1x1 qos high least 10m0s",
		"gres=matlab:2+fast+tape":                           "1x1 on fast with matlab=2 1 warnings",
		"software=matlab+3":                                 "1x1 with matlab=3",
		"nodes=2 gres=gpu:2":                                "2x1 (gpu=2)",
		"advres=maint.0":                                    `1x1 reservation "maint.0"`,
		"flags=ADVRES:course:PREEMPTEE":                     `1x1 reservation "course" 1 warnings`,
		"jobflags=advres:restartable":                       `1x1 reservation ""`,
		"naccesspolicy=SINGLEUSER":                          "1x1 single user",
		"naccesspolicy=uniqueuser trl=2 tpn=many":           "1x1 3 warnings",
		"select=2:ncpus=2:card=new:disk=1GB":                "2x2 (card=new,disk=1073741824)",
		"select=2:disk=1k:matlab=1 place=pack":              "1x2 (disk=2048,matlab=2)",
		"select=1:model=fast:slow=False":                    "1x1:fast:!slow",
	} {
		list, err := read(text)
		if err != nil {
			t.Fatal(err)
		}
		layout, err := list.Layout(site{})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := outline(layout); got != want {
			t.Errorf("%s gives %s, want %s %v", text, got, want, layout.Warnings)
		}
	}
}
