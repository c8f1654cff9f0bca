package options_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

func TestTaskListsReadBackAsWritten(t *testing.T) {
	oneRange := rapid.Custom(func(t *rapid.T) *pb.Range {
		first := rapid.Uint32Range(1, 500).Draw(t, "first")
		return &pb.Range{First: first, Last: rapid.Uint32Range(first, 500).Draw(t, "last"), Step: rapid.Uint32Range(1, 20).Draw(t, "step")}
	})
	seeded.Check(t, func(t *rapid.T) {
		ranges := rapid.SliceOfN(oneRange, 1, 4).Draw(t, "ranges")
		for _, text := range []string{options.FormatArray(ranges), options.FormatTasks(ranges)} {
			read, err := options.ParseTasks(text)
			for n := range uint32(501) {
				if err != nil || taskset.Contains(read, n) != taskset.Contains(ranges, n) {
					t.Fatalf("%s is wrong about task %d: %v", text, n, err)
				}
			}
		}
	})
}

func TestNonsenseTaskListsAreRefused(t *testing.T) {
	for _, text := range []string{"", "0-3", "5-3", "1-5:0", "1-", "-5", "1,,2", "1-5:", "+1", "1 2", "1–5", "1-4294967297"} {
		if ranges, err := options.ParseTasks(text); err == nil {
			t.Errorf("%q was read as %v", text, ranges)
		}
	}
}

func TestTimes(t *testing.T) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"203501021304.05": "2035-01-02 13:04:05", "3501021304": "2035-01-02 13:04:00", "12240800": "2026-12-24 08:00:00",
	} {
		if got, err := options.ParseTime(text, now); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("%s = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"99", "02301200", "12240800.7"} {
		if got, err := options.ParseTime(text, now); err == nil {
			t.Errorf("%s was read as %v", text, got)
		}
	}
}

func FuzzTasks(f *testing.F) {
	for _, text := range []string{"1-10:3", "3,7,20-22", "1-2147483647:65536,9", "7"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ranges, err := options.ParseTasks(text)
		if err != nil {
			return
		}
		set, err := taskset.New(ranges)
		if err != nil {
			return
		}
		members := set.Ranges()
		for _, r := range slices.Concat(ranges, members[:min(len(members), 50)]) {
			for _, n := range []uint32{r.First - 1, r.First, r.First + r.Step, r.Last, r.Last + 1} {
				if taskset.Contains(members, n) != taskset.Contains(ranges, n) {
					t.Fatalf("%s is wrong about task %d", text, n)
				}
			}
		}
	})
}

func FuzzResources(f *testing.F) {
	f.Add("h_rt=1:0:0,gpu h=!(a|b)")
	f.Fuzz(func(t *testing.T, text string) {
		resources, err := options.ParseResources(text)
		if err != nil {
			return
		}
		written := options.FormatResources(resources)
		if again, err := options.ParseResources(written); err != nil || options.FormatResources(again) != written {
			t.Fatalf("%q became %q, which reads as %v, %v", text, written, again, err)
		}
	})
}

func TestBindingsReadBackAsWritten(t *testing.T) {
	for _, text := range []string{
		"NONE", "set linear:2", "set linear:slots", "env linear:slots:1,0", "pe linear:2:0,1",
		"set striding:2:1", "set striding:2:4:0,0", "env explicit:0,0:1,3",
	} {
		if binding, err := options.ParseBinding(text); err != nil || options.FormatBinding(binding) != text {
			t.Errorf("%q: got %v, %v", text, binding, err)
		}
	}
}
