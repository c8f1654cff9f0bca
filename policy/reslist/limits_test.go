package reslist_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

func TestLimitsCountOverTheirScopes(t *testing.T) {
	list, _ := read("walltime=60 cput=0 pcput=5 mem=8kb pmem=1kb file=100")
	var got []string
	for _, limit := range list.Limits(4) {
		got = append(got, fmt.Sprint(limit.Name, " ", limit.Kind, " ", limit.Value, " ", limit.WholeJob))
	}
	want := []string{"walltime KIND_RUN_TIME 60 true", "pcput KIND_PROCESS_CPU_TIME 5 false", "mem KIND_MEMORY 8192 true", "pmem KIND_MEMORY 4096 false", "file KIND_FILE_SIZE 100 false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestBoundsRefuseOnlyWhatIsStatedAndOutside(t *testing.T) {
	least, _ := read("walltime=60")
	most, _ := read("nodes=2 mem=1gb gpus=2")
	for asked, want := range map[string]string{
		"":                    "<nil>",
		"walltime=60 nodes=2": "<nil>",
		"walltime=59":         "walltime must be at least 00:01:00",
		"nodes=1+2":           "nodes must be at most 2",
		"select=2:mem=600mb":  "mem must be at most 1gb",
		"nodes=2 gpus=2":      "gpus must be at most 2",
	} {
		list, _ := read(asked)
		layout, _ := list.Layout(site{})
		if got := fmt.Sprint(layout.Amounts.Within(least, most)); got != want {
			t.Errorf("%q: got %s", asked, got)
		}
	}
}

func TestAJobWithinTheMaximumIsAlsoLimitedToIt(t *testing.T) {
	most, _ := read("walltime=100 mem=1000")
	item := rapid.StringMatching(`(walltime|mem|vmem|pmem|pvmem)=(0|[1-9][0-9]{0,3}) `)
	seeded.Check(t, func(t *rapid.T) {
		slots := rapid.IntRange(1, 8).Draw(t, "slots")
		list, _ := read(fmt.Sprint(item.Draw(t, "first"), item.Draw(t, "second"), "procs=", slots))
		layout, _ := list.Layout(site{})
		if layout.Amounts.Within(nil, most) != nil {
			return
		}
		limits := slices.Concat(list, list.Ceilings(most, layout)).Limits(slots)
		within := func(kind pb.Limit_Kind, bound uint64) bool {
			return slices.ContainsFunc(limits, func(limit *pb.Limit) bool { return limit.Kind == kind && limit.Value <= bound })
		}
		asksForMemory := len(list.Without("walltime", "procs")) > 0
		if !within(pb.Limit_KIND_RUN_TIME, 100) || within(pb.Limit_KIND_MEMORY, 1000) != asksForMemory {
			t.Fatalf("%v has the limits %v", list, limits)
		}
	})
}

func TestRespellMakesBothFormsOfAnEntryAgree(t *testing.T) {
	name := rapid.SampledFrom([]string{"h_rt", "h_cpu", "h_vmem", "h_fsize", "walltime", "pmem", "nodes", "licence"})
	value := rapid.StringMatching(`[0-9]{1,4}(kb|:10)?`)
	seeded.Check(t, func(t *rapid.T) {
		entry := &pb.Resource{Name: name.Draw(t, "name"), Value: value.Draw(t, "value"), Scope: pb.Resource_Scope(rapid.IntRange(1, 7).Draw(t, "scope"))}
		if rapid.Bool().Draw(t, "spelt") {
			entry.Spelling = &pb.Resource{Name: name.Draw(t, "keyword"), Value: value.Draw(t, "text"), Spelling: proto.CloneOf(entry)}
		}
		tidy, err := reslist.Respell(entry)
		if err != nil {
			return
		}
		bySpelling, _ := reslist.Translate(tidy.Spelling.Name, tidy.Spelling.Value)
		if !proto.Equal(tidy, bySpelling) || entry.Spelling == nil && (tidy.Name != entry.Name || tidy.Scope != entry.Scope) {
			t.Fatalf("%v becomes %v", entry, tidy)
		}
	})
}
