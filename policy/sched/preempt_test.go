package sched_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// newOwnedBench has own.q, for olga, over all.q. Each host has as many slots for the two together as for each.
func newOwnedBench(t failer, slots ...int) *bench {
	b := newBench(t, slots...)
	for i, n := range slots {
		b.set(pb.Kind_KIND_EXEC_HOST, fmt.Sprint("n", i+1), fmt.Sprint("complex_values slots=", n))
	}
	b.set(pb.Kind_KIND_USER_SET, "owners", "entries olga")
	b.set(pb.Kind_KIND_QUEUE, "own.q", "hostlist @allhosts", "slots 99", "pe_list smp mpi", "user_lists owners", "preempt_list all.q")
	return b
}

// victims takes them as the server does.
func (b *bench) victims() (jobs []id.Job) {
	for _, victim := range b.scheduler.TakeVictims() {
		b.Stop(victim.Run)
		jobs = append(jobs, id.Job(victim.Run))
	}
	slices.Sort(jobs)
	return jobs
}

func (b *bench) wantVictims(want ...id.Job) {
	b.wantStarts()
	if got := b.victims(); !slices.Equal(got, want) {
		b.t.Fatalf("jobs %v are preempted, want %v", got, want)
	}
}

func (b *bench) requeue(jobs ...id.Job) {
	for _, job := range jobs {
		b.Refund(id.Run(job))
		delete(b.running, job)
		b.scheduler.Backlog.Add(job, b.added[job].User, b.added[job].Spec, b.added[job].Submitted)
	}
}

// cost is what preempting some runs loses: runs first, and then slot-seconds.
type cost struct{ runs, lost int }

func (b *bench) costOf(jobs []id.Job) (c cost) {
	for _, job := range jobs {
		h := b.running[job]
		c = cost{c.runs + 1, c.lost + sched.Slots(h.Allocation)*int(b.Now.Sub(h.Since).Seconds())}
	}
	return c
}

// fitsWithout is the twin of the search: it counts the slots that are free on each host without some runs.
func (b *bench) fitsWithout(victims []id.Job, sizes []int, a ask) bool {
	var offers []offer
	for i, free := range sizes {
		for job, h := range b.running {
			if !slices.Contains(victims, job) {
				free -= sched.SlotsOn(h.Allocation, fmt.Sprint("n", i+1))
			}
		}
		offers = append(offers, offer{free: free})
	}
	return spread(a, a.fewest, offers) != nil
}

// cheapestVictims tries every subset of the guests.
func (b *bench) cheapestVictims(guests []id.Job, sizes []int, a ask) (least cost, found bool) {
	for members := range 1 << len(guests) {
		var subset []id.Job
		for i, job := range guests {
			if members>>i&1 == 1 {
				subset = append(subset, job)
			}
		}
		if c := b.costOf(subset); (!found || c.runs < least.runs || c.runs == least.runs && c.lost < least.lost) && b.fitsWithout(subset, sizes, a) {
			least, found = c, true
		}
	}
	return least, found
}

// Among more than ExactVictims guests the choice may cost more than the twin's, but it has no victim that could be spared.
func TestTheVictimsAreTheFewestAndLoseLeastAndTheJobThenStarts(t *testing.T) {
	reached := map[string]int{}
	for seed := range uint64(250) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := []int{2 + random.IntN(6), 2 + random.IntN(6), 1 + random.IntN(6)}
		b, a := newOwnedBench(t, sizes...), ask{rule: []rule{oneHost, fillUp}[random.IntN(2)], fewest: 1 + random.IntN(7)}
		for range 13 {
			user, queue := "gus", "all.q"
			if random.IntN(6) == 0 {
				user, queue = "olga", "own.q"
			}
			spec := job([]string{"smp", "mpi"}[random.IntN(2)], 1+random.Uint32N(3)*random.Uint32N(2))
			spec.Hard.Queues = []string{queue}
			if b.query(user, spec).NotNow() == nil {
				b.wantStarts(b.add(user, spec))
			}
			b.Now = b.Now.Add(time.Duration(1+random.IntN(999)) * time.Second)
		}
		guests := slices.DeleteFunc(slices.Sorted(maps.Keys(b.running)), func(job id.Job) bool { return b.running[job].User.Name != "gus" })
		least, possible := b.cheapestVictims(guests, sizes, a)
		urgent := b.add("olga", job(string(a.rule), uint32(a.fewest)))
		started, victims := b.schedule(), b.victims()
		if !possible || least.runs == 0 {
			if victims != nil || possible != (started != nil) {
				t.Fatalf("seed %d: %v start and %v are preempted, for a job that fits: %t", seed, started, victims, possible)
			}
			reached[fmt.Sprint("fits: ", possible)]++
			continue
		}
		exact := len(guests) <= sched.ExactVictims
		reached[fmt.Sprint("exact: ", exact)]++
		if got := b.costOf(victims); exact && got != least || !b.fitsWithout(victims, sizes, a) {
			t.Fatalf("seed %d: preempting %v costs %+v, and the least is %+v", seed, victims, got, least)
		}
		for i, victim := range victims {
			if !slices.Contains(guests, victim) || b.fitsWithout(slices.Delete(slices.Clone(victims), i, i+1), sizes, a) {
				t.Fatalf("seed %d: of %v, job %d should be spared", seed, victims, victim)
			}
		}
		// As the victims end, one by one, nobody takes their room and no more are picked.
		for _, victim := range victims {
			if started, more := b.schedule(), b.victims(); more != nil || slices.ContainsFunc(started, func(job id.Job) bool { return !slices.Contains(victims, job) }) {
				t.Fatalf("seed %d: meanwhile %v start, and %v are preempted", seed, started, more)
			}
			b.requeue(victim)
		}
		if started := b.schedule(); !slices.Contains(started, urgent) || b.victims() != nil {
			t.Fatalf("seed %d: after the victims %v, jobs %v start", seed, victims, started)
		}
	}
	if len(reached) < 4 {
		t.Errorf("the seeds reach only %v", reached)
	}
}

func TestAJobThatWaitsForItsVictimsKnowsThemAndWhenTheirGraceIsUp(t *testing.T) {
	b := newOwnedBench(t, 2)
	b.set(pb.Kind_KIND_QUEUE, "all.q", "preempt_grace 0:5:0")
	older := b.add("gus", job("", 1))
	b.wantStarts(older)
	b.Now = b.Now.Add(time.Hour)
	younger := b.add("gus", job("", 1))
	b.wantStarts(younger)
	urgent := b.add("olga", job("", 1))
	b.wantVictims(younger)
	if awaited, start := b.scheduler.Awaited(urgent), b.estimate(urgent).Start.AsTime(); !slices.Equal(awaited, []id.Job{younger}) || start.Sub(b.Now) != 5*time.Minute {
		t.Errorf("it waits for %v, until %v", awaited, start)
	}
	b.scheduler.Backlog.Remove(urgent)
	b.requeue(younger)
	b.wantStarts(younger)
}

func TestAGuestQueueTakesNoJobThatMustNotRunTwice(t *testing.T) {
	b := newOwnedBench(t, 2)
	b.wantWait("gus", changed(job("", 1), func(s *pb.JobSpec) { s.Rerunnable = proto.Bool(false) }), "has its jobs preempted")
}

func TestNothingIsPreemptedUntilASiteAsks(t *testing.T) {
	b := newBench(t, 1)
	b.wantStarts(b.add("gus", rerunnable(-100)))
	b.add("olga", rerunnable(100))
	b.wantVictims()
}

func rerunnable(priority int32, resources ...string) *pb.JobSpec {
	return changed(job("", 1, resources...), func(s *pb.JobSpec) { s.Rerunnable, s.Priority = proto.Bool(true), priority })
}

func TestAHigherPriorityPreemptsUnlessItsTurnIsNear(t *testing.T) {
	b := newBench(t, 3)
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "max_preemptees 1", "preemption_distance 0:10:0")
	soon := b.add("gus", rerunnable(-1, "h_rt=600"))
	b.wantStarts(soon)
	b.wantStarts(b.add("gus", changed(job("", 1), func(s *pb.JobSpec) { s.Priority = -9 })))
	low := b.add("gus", rerunnable(-1))
	b.wantStarts(low)
	first, second, _ := b.add("olga", rerunnable(0)), b.add("olga", rerunnable(0)), b.add("olga", rerunnable(0))
	b.wantVictims()
	b.end(soon)
	b.wantStarts(first)
	if got := b.victims(); !slices.Equal(got, []id.Job{low}) {
		t.Fatalf("jobs %v are preempted", got)
	}
	b.requeue(low)
	b.wantStarts(second)
	b.wantVictims()
}

func TestAPreemptorDisplacesOnlyAPreemptee(t *testing.T) {
	b := newBench(t, 2)
	b.credential("USERCFG[olga]", "FLAGS PREEMPTOR")
	b.credential("USERCFG[gus]", "FLAGS PREEMPTEE")
	guest := b.add("gus", rerunnable(0))
	b.wantStarts(guest)
	b.Now = b.Now.Add(time.Hour)
	b.wantStarts(b.add("ann", rerunnable(0)))
	b.add("ann", rerunnable(0))
	b.wantVictims()
	urgent := b.add("olga", rerunnable(0))
	b.wantVictims(guest)
	b.requeue(guest)
	b.wantStarts(urgent)
}
