package sched_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func (b *bench) estimate(job id.Job) *pb.StartEstimate {
	return b.scheduler.EstimateStart(job, 0, b)
}

func (b *bench) Waiting(job id.Job) sched.WaitingJob {
	if !b.scheduler.Backlog.Has(job) {
		return sched.WaitingJob{}
	}
	return b.added[job]
}

func (*bench) Deferred() iter.Seq[id.Job] { return slices.Values([]id.Job{}) }

func (b *bench) settle() (started []id.Job) {
	for more := b.schedule(); more != nil; more = b.schedule() {
		started = append(started, more...)
	}
	return started
}

func TestAJobStartsWhenEstimatedIfEveryRunTakesAllOfItsTime(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b := newBench(t, 4, 2, 2)
		for range rapid.IntRange(2, 15).Draw(t, "jobs") {
			limit := fmt.Sprint("h_rt=", 60*rapid.IntRange(1, 9).Draw(t, "minutes"))
			b.add(rapid.SampledFrom([]string{"alice", "bob"}).Draw(t, "user"), job("mpi", rapid.Uint32Range(1, 8).Draw(t, "slots"), limit))
		}
		inOrder := b.settle()
		slices.Sort(inOrder)
		expected := map[id.Job]time.Time{}
		for number := id.Job(1); number <= b.last; number++ {
			if b.scheduler.Backlog.Has(number) {
				expected[number] = b.estimate(number).Start.AsTime()
			}
		}
		for len(b.running) > 0 {
			b.Now = b.Now.Add(time.Minute)
			ended := false
			for _, number := range inOrder { // a user's predicted run time depends on which run ended last
				if h, runs := b.running[number]; runs && !h.Until.After(b.Now) {
					b.end(number)
					ended = true
				}
			}
			if !ended {
				continue
			}
			for _, number := range b.settle() {
				inOrder = append(inOrder, number)
				if !expected[number].Equal(b.Now) {
					t.Fatalf("job %d starts at %v, and was expected at %v", number, b.Now, expected[number])
				}
			}
		}
	})
}

func TestNoStartIsExpectedBehindARunWithoutALimit(t *testing.T) {
	b := newBench(t, 2)
	endless := b.add("alice", job("", 1))
	b.wantStarts(endless)
	wide, next := b.add("bob", job("mpi", 2)), b.add("bob", job("mpi", 2))
	b.wantStarts()
	if f := b.estimate(next); f.Start != nil || !slices.Equal(f.Ahead, []uint64{uint64(wide)}) || f.Running[0] != uint64(endless) || f.Unlimited != 1 {
		t.Errorf("the estimate is %v", f)
	}
}

func TestEachRemedyNamesTheMostThatWouldFit(t *testing.T) {
	b := newBench(t, 4, 2)
	b.set(pb.Kind_KIND_QUEUE, "all.q", "h_rt 2:00:00")
	for want, spec := range map[string]*pb.JobSpec{
		`[ask for 4 slots, the most that it could have use the parallel environment "mpi"]`: job("smp", 5),
		"[ask for at most h_rt=02:00:00]": job("", 1, "h_rt=99999"),
		"[leave out arch]":                job("", 1, "arch=vax", "h_rt=60"),
		"[]":                              job("", 1, "arch=vax", "h_rt=99999"),
		"[ask for at most 1 host ask for at most 2 slots on each host]": {Parallelism: &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: 2, SlotsPerHost: 3}}}},
	} {
		request, err := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, spec)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(b.Query(request).Remedies()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
