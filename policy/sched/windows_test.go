package sched_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func (b *bench) request(spec *pb.JobSpec) *sched.Request {
	request, err := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, spec)
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	return request
}

func (b *bench) windows() []*pb.BackfillWindow {
	spec := job("mpi", 1)
	spec.Parallelism.Slots[0].Last = 1000
	return b.scheduler.Outlook().Windows([]*sched.Request{b.request(spec)})
}

// benchWithJobs has alice's jobs running and waiting. A later job of hers therefore goes last.
func benchWithJobs(t *rapid.T) *bench {
	b := newBench(t, 4, 4, 2)
	for range rapid.IntRange(0, 6).Draw(t, "jobs") {
		b.add("alice", job("mpi", rapid.Uint32Range(1, 10).Draw(t, "slots"), fmt.Sprint("h_rt=", 600*rapid.IntRange(1, 9).Draw(t, "limit"))))
	}
	b.settle()
	return b
}

func TestAJobStartsAtOnceJustIfItFitsAWindow(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b := benchWithJobs(t)
		start := b.Now.Add(time.Duration(rapid.IntRange(1, 9).Draw(t, "start")) * 10 * time.Minute)
		if allocation, _ := b.query("bob", job("mpi", 3, "h_rt=3600")).PlaceReservation(start, start.Add(time.Hour)); allocation != nil {
			b.Reserve(&pb.Reservation{Id: 1, Start: timestamppb.New(start), End: timestamppb.New(start.Add(time.Hour)), Allocation: allocation})
			b.settle()
		}
		slots, limit, fits := rapid.IntRange(1, 6).Draw(t, "width"), 600*rapid.IntRange(1, 10).Draw(t, "length"), false
		windows := b.windows()
		for _, w := range windows {
			inTime := w.Until == nil || w.Until.Seconds-b.Now.Unix() >= int64(limit)
			fits = fits || inTime && sched.Slots(&pb.Allocation{Shares: w.Shares}) >= slots
		}
		number := b.add("alice", job("mpi", uint32(slots), fmt.Sprint("h_rt=", limit)))
		b.settle()
		if _, started := b.running[number]; started != fits {
			t.Fatalf("started: %t, with the windows %v", started, windows)
		}
	})
}

func TestATrialJobIsExpectedWhenARealOneWouldBe(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		b := benchWithJobs(t)
		spec, waiting := job("mpi", rapid.Uint32Range(1, 10).Draw(t, "width"), "h_rt=1800"), b.scheduler.Backlog.Len()
		trial := b.scheduler.EstimateTrial(b.request(spec), b)
		if b.scheduler.Backlog.Len() != waiting {
			t.Fatal("the trial job has stayed in the backlog")
		}
		if want := b.estimate(b.add("alice", spec)).Start; trial == nil || !trial.AsTime().Equal(want.AsTime()) {
			t.Fatalf("got %v, want %v", trial, want)
		}
	})
}

func TestAFullClusterShowsTheReservationOfItsNextJob(t *testing.T) {
	b := newBench(t, 2, 2)
	b.add("alice", job("mpi", 4, "h_rt=600"))
	next := b.add("bob", job("mpi", 3, "h_rt=60"))
	b.settle()
	reserved := b.scheduler.Outlook().Reservations()
	if len(reserved) != 1 || id.Job(reserved[0].Job) != next || reserved[0].Start.Seconds != b.Now.Unix()+600 || b.windows() != nil {
		t.Errorf("got %v, and the windows %v", reserved, b.windows())
	}
}
