package core_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

func after(event pb.Dependency_Event, job uint64) *pb.JobSpec {
	return &pb.JobSpec{Dependencies: []*pb.Dependency{{Event: event, Job: job}}}
}

// The answer must not depend on whether the dependant comes before, during or long after what it waits for.
func TestADependencyIsJudgedTheSameWheneverItIsSubmitted(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r := newCluster(t)
		succeeds := rapid.SliceOfN(rapid.Bool(), 1, 4).Draw(t, "succeeds")
		last := uint32(len(succeeds) - 1)
		array := r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{Last: last, Step: 1}}, TaskConcurrency: 1})
		spec := after(pb.Dependency_Event(rapid.Int32Range(1, 4).Draw(t, "event")), array)
		d, concerned := spec.Dependencies[0], succeeds
		if n := rapid.Uint32Range(0, last).Draw(t, "n"); rapid.Bool().Draw(t, "single") {
			d.Task, concerned = &n, succeeds[n:n+1]
		} else {
			d.Count = n
		}
		var dependant uint64
		when := rapid.IntRange(0, len(succeeds)+1).Draw(t, "when")
		for step := range len(succeeds) + 2 {
			if step == when {
				dependant = r.submit(alice, spec, pb.Hold_HOLD_USER)
			}
			if step < len(succeeds) {
				r.exit(array, map[bool]uint32{false: 1}[succeeds[step]])
			} else {
				r.pass(30 * 24 * time.Hour)
			}
		}

		good := 0
		for _, succeeded := range concerned {
			good += map[bool]int{true: 1}[succeeded]
		}
		want := true
		switch d.Event {
		case pb.Dependency_EVENT_FAILED:
			want = len(concerned)-good >= max(int(d.Count), 1)
		case pb.Dependency_EVENT_SUCCEEDED:
			want = good == len(concerned) || d.Count > 0 && good >= int(d.Count)
		}
		if job := r.State.Job(id.Job(dependant)); (job != nil) != want || want && r.State.WaitsForJobs(job) {
			t.Fatalf("the dependant is %v", job)
		}
	})
}

func TestADeletedJobFailsAWholeChainOfDependants(t *testing.T) {
	r := newCluster(t)
	first := r.submit(alice, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	last := r.submit(alice, after(pb.Dependency_EVENT_STARTED, first))
	for range 1000 {
		last = r.submit(alice, after(pb.Dependency_EVENT_SUCCEEDED, last))
	}
	cleanup := r.submit(alice, after(pb.Dependency_EVENT_FAILED, last))
	_, err := r.Control.Jobs(r.as(alice), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: []byte("1")}}})
	r.must(err)
	r.commit()
	r.wantPlace(cleanup, "all.q@node1*1")
	if r.State.Jobs.Len() != 1 || r.records[1001].Verdict.Cause != pb.Cause_CAUSE_DEPENDENCY_FAILED {
		t.Errorf("%d jobs are left, and the last ended with %v", r.State.Jobs.Len(), r.records[1001].Verdict)
	}
}

func TestAJobWaitsUntilAsManyHaveNamedItAsItExpects(t *testing.T) {
	r := newCluster(t)
	counted := r.submit(alice, &pb.JobSpec{Awaited: 2})
	before := func() *pb.JobSpec {
		return &pb.JobSpec{Dependants: []*pb.Dependency{{Event: pb.Dependency_EVENT_SUCCEEDED, Job: counted}}}
	}
	_, err := r.trySubmit(r.as(bob), before())
	wantRefusal(t, err, "somebody else")
	circular := before()
	circular.Dependencies = after(pb.Dependency_EVENT_ENDED, counted).Dependencies
	_, err = r.trySubmit(r.as(alice), circular)
	wantRefusal(t, err, "cycle")
	_, err = r.trySubmit(r.as(alice), after(pb.Dependency_EVENT_ENDED, 99))
	wantRule(t, err, pb.Problem_RULE_DEPENDENCY)

	r.exit(r.submit(alice, before()), 0)
	second := r.submit(alice, before())
	r.wantPlace(counted, "")
	r.exit(second, 0)
	r.wantPlace(counted, "all.q@node1*1")
}
