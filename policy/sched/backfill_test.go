package sched_test

import (
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func TestBackfillingSaysWhichJobsMayPass(t *testing.T) {
	for setting, want := range map[string]int{"ON": 2, "H_RT": 1, "OFF": 0} {
		b := newBench(t, 3)
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "backfilling "+setting, "default_duration 0:1:0")
		b.wantStarts(b.add("ann", job("", 1, "h_rt=100")))
		b.add("ann", job("mpi", 3))
		b.add("ann", job("", 1))
		b.add("ann", job("", 1, "h_rt=60"))
		if got := b.schedule(); len(got) != want {
			t.Errorf("with %s, jobs %v pass", setting, got)
		}
	}
}

func TestUnderMaxReservationAJobThatAsksIsReservedForBehindAnother(t *testing.T) {
	for setting, passes := range map[string]bool{"0": true, "1": true, "2": false} {
		b := newBench(t, 4)
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "max_reservation "+setting)
		b.wantStarts(b.add("ann", job("mpi", 3, "h_rt=100")))
		b.add("ann", job("mpi", 2, "h_rt=100"))
		b.add("ann", changed(job("mpi", 4, "h_rt=100"), func(s *pb.JobSpec) { s.Reserve = true }))
		b.add("ann", job("", 1, "h_rt=999"))
		if got := b.schedule(); passes != (got != nil) {
			t.Errorf("with %s, jobs %v pass", setting, got)
		}
	}
}

func TestOfTwoUsersWithEqualUseTheOneWhoseJobsWereShortGoesFirst(t *testing.T) {
	b := newBench(t, 1)
	run := func(user string, length time.Duration) {
		number := b.add(user, job("", 1))
		b.wantStarts(number)
		b.Now = b.Now.Add(length)
		b.end(number)
	}
	run("slow", time.Hour)
	for range 6 {
		run("quick", 10*time.Minute)
	}
	b.add("slow", job("", 1))
	b.wantStarts(b.add("quick", job("", 1)))
}
