package core_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/query"
	"gridiron/server/state"
)

func namedAfter(name string, predecessors ...string) *pb.JobSpec {
	spec := &pb.JobSpec{Name: []byte(name)}
	wire.SetNamedJobs(spec, false, predecessors)
	return spec
}

// pipeline has so many held jobs named map, and as many named reduce that wait for them.
func pipeline(t *testing.T, size int) *cluster {
	r := newCluster(t)
	for i := range 2 * size {
		spec := namedAfter("map")
		if i >= size {
			spec = namedAfter("reduce", "map")
		}
		_, err := r.trySubmit(r.as(alice), spec, pb.Hold_HOLD_USER)
		r.must(err)
	}
	return r
}

func (r *cluster) deleteNamed(user *pb.User, word string) {
	_, err := r.Control.Jobs(r.as(user), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: []byte(word)}}})
	r.must(err)
}

func TestOnlyTheLastJobOfAStageConcernsTheNext(t *testing.T) {
	const size = 100
	r := pipeline(t, size)
	r.Take()
	r.deleteNamed(alice, "map")
	if touched := len(r.Take().Touched); touched != 2*size || r.State.WaitsForJobs(r.State.Job(2*size)) {
		t.Errorf("the end of %d jobs touched %d", size, touched)
	}
}

func TestAPipelineIsListedInShortTurns(t *testing.T) {
	const size = 400
	r := pipeline(t, size)
	for _, request := range []*pb.StatusRequest{{}, {Jobs: [][]byte{[]byte("*")}}, {WithoutRelatedJobs: true}} {
		request.Detail = pb.StatusRequest_DETAIL_SPEC
		jobs, related, pages := 0, 0, 0
		for from := id.Job(0); from != 0 || pages == 0; pages++ {
			page, err := query.Status(r.Core, r.as(alice), request, from)
			r.must(err)
			for _, job := range page.Jobs {
				jobs, related = jobs+1, related+len(job.After)+len(job.Before)
			}
			from = page.Next
		}
		want := [3]int{2 * size, 2 * size * size, 4}
		if request.WithoutRelatedJobs {
			want = [3]int{2 * size, 0, 1}
		}
		if got := [3]int{jobs, related, pages}; got != want {
			t.Errorf("%v: got jobs, related jobs and pages %v, want %v", request, got, want)
		}
	}
}

func TestARetriedJobHoldsItsSuccessorsBackAgain(t *testing.T) {
	r := newCluster(t)
	first := r.submit(alice, namedAfter("map"))
	second := r.submit(alice, namedAfter("reduce", "map"), pb.Hold_HOLD_USER)
	r.exit(first, 1)
	failures := new(core.Failures)
	failures.Add(r.State.Known(id.Job(first)).LastRecord)
	_, err := r.Jobs.Retry(r.as(alice), &pb.RetryRequest{Job: first}, failures, nil)
	r.must(err)
	if !r.State.WaitsForJobs(r.State.Job(id.Job(second))) || !slices.Contains(r.Take().Touched, id.Job(second)) {
		t.Error("the successor has not heard of the retry")
	}
}

func TestTheIndexesAgreeWithALookAtEveryJob(t *testing.T) {
	names := []string{"a", "ab", "abc", "a[b]", "b", "ba"}
	word := rapid.SampledFrom(append([]string{"a*", "*a", "a?", "[ab]", "*", "c"}, names...))
	seeded.Check(t, func(t *rapid.T) {
		r, user := newCluster(t), rapid.SampledFrom([]*pb.User{alice, bob})
		for range 20 {
			if rapid.IntRange(0, 9).Draw(t, "step") < 3 {
				r.deleteNamed(user.Draw(t, "user"), fmt.Sprint(rapid.IntRange(1, 15).Draw(t, "job")))
				continue
			}
			spec := namedAfter(rapid.SampledFrom(names).Draw(t, "name"), rapid.SliceOfN(word, 0, 2).Draw(t, "after")...)
			_, err := r.trySubmit(r.as(user.Draw(t, "user")), spec, pb.Hold_HOLD_USER)
			r.must(err)
		}
		if rapid.IntRange(0, 4).Draw(t, "restart") == 4 {
			r.commit()
			r.restart()
		}
		wanted, users := word.Draw(t, "wanted"), rapid.SampledFrom([][]string{{"alice"}, {"*"}, {"bob", "carol"}}).Draw(t, "users")
		want := slices.DeleteFunc(r.State.Jobs.Values(), func(job *state.Job) bool { return !job.Named(wanted) || !state.MatchesAny(users, job.Owner.Name) })
		if got := r.State.Find(wanted, users); !slices.Equal(got, want) {
			t.Fatalf("found %d jobs, want %d", len(got), len(want))
		}
		for _, job := range r.State.Jobs.Values() {
			var successors []uint64
			for _, other := range r.State.Jobs.Values() {
				if slices.Contains(other.After, uint64(job.ID)) {
					successors = append(successors, uint64(other.ID))
				}
			}
			if got := r.State.Successors(job.ID); !slices.Equal(got, successors) || r.State.WaitsForJobs(job) != (len(r.State.Live(job.After)) > 0) {
				t.Fatalf("job %d waits for %v, and has the successors %v, want %v", job.ID, job.After, got, successors)
			}
		}
	})
}
