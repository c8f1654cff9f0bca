package sched

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
)

func TestAJobSetIsAMapInOrder(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var set jobSet
		model := map[id.Job]int64{}
		for step, number := range rapid.SliceOf(rapid.IntRange(1, 5)).Draw(t, "jobs") {
			job, before, jobsBefore := id.Job(number), set.clone(), slices.Sorted(maps.Keys(model))
			if _, found := model[job]; found != set.has(job) {
				t.Fatalf("%v is wrong about job %d", set, job)
			} else if found {
				set.remove(job)
				delete(model, job)
			} else {
				set.add(job, int64(step))
				model[job] = int64(step)
			}
			if !slices.Equal(slices.Collect(set.all), slices.Sorted(maps.Keys(model))) || set.len() != len(model) || set.since != model[set.first] {
				t.Fatalf("got %v, want %v", set, model)
			}
			if !slices.Equal(slices.Collect(before.all), jobsBefore) {
				t.Fatal("a copy has changed")
			}
		}
	})
}
