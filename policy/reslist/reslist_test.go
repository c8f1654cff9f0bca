package reslist_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

func read(text string) (list reslist.List, err error) {
	for _, item := range strings.Fields(text) {
		name, value, _ := strings.Cut(item, "=")
		entry, err := reslist.Translate(name, value)
		if err != nil {
			return nil, err
		}
		list = list.Set(entry)
	}
	return list, nil
}

func write(list reslist.List) string { return strings.ReplaceAll(list.String(), ",", " ") }

func describe(list reslist.List, d *reslist.Layout) string {
	var words []string
	for _, c := range d.Parallelism.Chunks {
		words = append(words, fmt.Sprintf("%dx%d%v g%d r%d t%d", c.Hosts, c.SlotsPerHost, c.Properties, reslist.GPUs(c), c.RanksPerHost, c.Threads))
	}
	for _, counts := range d.Parallelism.Slots {
		words = append(words, fmt.Sprint(counts.First, " anywhere"))
	}
	if len(d.Parallelism.Properties) > 0 {
		words = append(words, strings.Join(d.Parallelism.Properties, "&"))
	}
	return strings.TrimSpace(strings.Join(append(words, write(slices.Concat(list, d.Implied).PerSlot(reslist.FewestSlots(d.Parallelism)))), " "))
}

func TestValuesAreSpeltAsTheyAreShown(t *testing.T) {
	list, err := read("walltime=90:00 cput=1:00:00:05.5 pcput=010 mem=4G pmem=512MB vmem=100 file=2kw procs=007")
	if want := "walltime=01:30:00 cput=24:00:05 pcput=00:00:10 mem=4gb pmem=512mb vmem=100b file=2kw procs=7"; err != nil || write(list) != want {
		t.Errorf("got %q, %v", write(list), err)
	}
}

func TestWhatAListComesTo(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "1x1[] g0 r0 t0",
		"nodes=2:ppn=4:ib+n7:gpus=2:exclusive": "2x4[ib] g0 r0 t0 1x1[n7] g2 r0 t0",
		"nodes=1 ncpus=8 gpus=1":               "1x8[] g1 r0 t0",
		"nodes=3:ppn=2 host=n1 feature=a:b":    "1x2[n1] g0 r0 t0 2x2[] g0 r0 t0 a&b",
		"procs=6 mem=6kb walltime=1:00":        "6 anywhere h_rt=60 h_vmem=1024",
		"nodes=1:ppn=4 mem=8kb pmem=1kb":       "1x4[] g0 r0 t0 h_vmem=1024",
		"select=2:ncpus=8:mpiprocs=2:mem=8kb":  "2x8[] g0 r2 t4 h_vmem=1024",
		"select=2:ncpus=2 place=pack":          "1x4[] g0 r2 t2",
		"walltime=0 mem=0":                     "1x1[] g0 r0 t0",
	} {
		list, err := read(text)
		if err != nil {
			t.Fatal(err)
		}
		if layout, err := list.Layout(site{}); err != nil || describe(list, layout) != want {
			t.Errorf("%q: got %v, %v", text, describe(list, layout), err)
		}
	}
}

func TestNonsenseIsRefused(t *testing.T) {
	for _, text := range []string{
		"nodes=0", "nodes=1:ppn=x", "nodes=1:ppn=0", "nodes=1+", "nodes=2:3", "nodes=1:mem=4gb", "nodes=99999999999", "walltime=-1", "walltime=1::2",
		"mem=12xb", "mem=1.5gb", "mem=9999999pb", "nodes=1 procs=2", "procs=0", "procs=2 gpus=1", "select=1:color=red", "place=pack", "nice=20",
	} {
		list, err := read(text)
		if err == nil {
			_, err = list.Layout(site{})
		}
		if err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestADefaultGivesWayToAnyRequestForTheSameThing(t *testing.T) {
	queue, _ := read("nodes=1 pmem=2gb walltime=10")
	server, _ := read("ncpus=2 walltime=20 cput=30")
	for asked, want := range map[string]string{
		"":                  "nodes=1 pmem=2gb walltime=00:00:10 cput=00:00:30",
		"procs=6 mem=16gb":  "walltime=00:00:10 cput=00:00:30",
		"select=1:mem=16gb": "walltime=00:00:10 cput=00:00:30",
	} {
		if list, _ := read(asked); write(list.Lacking(queue, server)) != want {
			t.Errorf("%q: got %q", asked, write(list.Lacking(queue, server)))
		}
	}
}

func TestAnyTidyListIsStableAndComesToSomethingOrIsRefused(t *testing.T) {
	value := rapid.StringMatching(`[0-9]{1,3}([:+](ppn=|gpus=|ncpus=|mem=|n)?[0-9]{1,2}){0,3}(gb|K)?`)
	seeded.Check(t, func(t *rapid.T) {
		var list reslist.List
		for _, known := range rapid.SliceOfN(rapid.SampledFrom(reslist.Keywords), 0, 6).Draw(t, "resources") {
			if tidy, err := known.Tidy(value.Draw(t, "value")); err == nil {
				if again, err := known.Tidy(tidy); again != tidy {
					t.Fatalf("%s=%s becomes %s, %v", known.Name, tidy, again, err)
				}
				entry, _ := reslist.Translate(known.Name, tidy)
				list = list.Set(entry)
			}
		}
		if layout, err := list.Layout(site{}); err == nil {
			empty := func(chunk *pb.Chunk) bool { return chunk.Hosts == 0 || chunk.SlotsPerHost == 0 }
			if layout.Amounts[reslist.Procct] == 0 || slices.ContainsFunc(layout.Parallelism.Chunks, empty) {
				t.Fatalf("%s asks for nothing", write(list))
			}
		}
	})
}
