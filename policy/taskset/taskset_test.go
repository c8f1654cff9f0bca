package taskset_test

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

var ranges = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Range {
	first := rapid.Uint32Range(1, 60).Draw(t, "first")
	return &pb.Range{
		First: first,
		Last:  first + rapid.Uint32Range(0, 60).Draw(t, "length"),
		Step:  rapid.Uint32Range(1, 7).Draw(t, "step"),
	}
}), 1, 3)

func TestSetsAgreeWithCountingOneByOne(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		all, left, right := ranges.Draw(t, "all"), ranges.Draw(t, "left"), ranges.Draw(t, "right")
		must := func(s taskset.Set, err error) taskset.Set {
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		whole := must(taskset.New(all))
		a, b := must(whole.Select(left)), must(whole.Select(right))
		expect := func(name string, got taskset.Set, holds func(inLeft, inRight bool) bool) {
			var want []id.Task
			for n := range uint32(130) {
				member := taskset.Contains(all, n) && holds(taskset.Contains(left, n), taskset.Contains(right, n))
				if member {
					want = append(want, id.Task(n))
				}
				if got.Has(id.Task(n)) != member || taskset.Contains(got.Ranges(), n) != member {
					t.Fatalf("%s is wrong about task %d", name, n)
				}
			}
			if tasks := slices.Collect(got.All()); !slices.Equal(tasks, want) || got.Len() != len(want) {
				t.Fatalf("%s = %v, counted as %d; want %v", name, tasks, got.Len(), want)
			}
		}
		expect("whole", whole, func(_, _ bool) bool { return true })
		expect("union", a.Union(b), func(l, r bool) bool { return l || r })
		expect("minus", a.Minus(b), func(l, r bool) bool { return l && !r })
		expect("intersection", a.Intersect(b), func(l, r bool) bool { return l && r })
	})
}

func TestCoveringMatchesChunksOfWork(t *testing.T) {
	fine, _ := taskset.New([]*pb.Range{{First: 1, Last: 6, Step: 1}})
	coarse, _ := taskset.New([]*pb.Range{{First: 1, Last: 6, Step: 2}})
	if got := slices.Collect(coarse.Covering(fine.Only(4)).All()); !slices.Equal(got, []id.Task{3}) {
		t.Errorf("task 4 is covered by %v, want 3", got)
	}
	if got := slices.Collect(fine.Covering(coarse.Only(3)).All()); !slices.Equal(got, []id.Task{3, 4}) {
		t.Errorf("chunk 3 is covered by %v, want 3 and 4", got)
	}
}

func TestHugeArrayIsOneRange(t *testing.T) {
	set, err := taskset.New([]*pb.Range{{First: 1, Last: 2_000_000_000, Step: 2}})
	if err != nil || len(set.Ranges()) != 1 || set.Len() != 1_000_000_000 {
		t.Fatalf("got %d tasks in %d ranges, %v", set.Len(), len(set.Ranges()), err)
	}
	if _, err := set.Select([]*pb.Range{{First: 1, Last: 2_000_000_000, Step: 4}}); !errors.Is(err, taskset.ErrTooScattered) {
		t.Errorf("picking every second task gave %v", err)
	}
}
