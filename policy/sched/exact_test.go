package sched_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// These tests hold the scheduler to its twin. It starts the same jobs, in the same order, on the same slots, but for these bounds:
//
//   - Where a host's score depends on the job, the hosts may differ, though not the job or its number of slots. That is so
//     with soft requests, with queues whose sequence numbers differ, and beside reservations at a site of more than HostSample hosts.
//     With sequence numbers alone, a serial job gets the best of the first HostSample+1 hosts that it could use.
//   - For five seconds after a pass whose reservations were costly, those stand and no others are made.
//   - A job that was hopeless may not be reserved for during the next minute.
//   - A pass may give up. Its starts until then are the twin's, and sweeps start whatever is left that the twin would.
//
// Whatever the shortcut, every start passes the twin's filters and fits beside all runs and advance reservations.

// comparePass runs one pass of each, and gives the shortcuts that the scheduler took.
func (w *world) comparePass() map[sched.Shortcut]bool {
	taken, naive, before := map[sched.Shortcut]bool{}, w.twin.newPass(), w.Work
	difference, starts := "", 0
	for start := range w.scheduler.ScheduleAndNote(taken) {
		w.mustFit(start)
		if difference == "" {
			difference = w.differ(start, naive.next())
		}
		w.begin(start)
		starts++
	}
	if difference == "" {
		if more := naive.next(); more != nil {
			difference = fmt.Sprintf("the twin also starts %+v", more.job)
		}
	}
	reservedFor, promised, starvingNext := w.scheduler.Promotions()
	if difference == "" {
		naive.finish()
		if !slices.Equal(reservedFor, w.twin.reservedFor) || !slices.Equal(promised, w.twin.promised) {
			difference = fmt.Sprintf("jobs %v go ahead, and for the twin %v", reservedFor, w.twin.reservedFor)
		}
	}
	if difference != "" && !taken["old plan"] && !taken["gave up"] {
		w.t.Fatalf("after %d starts: %s (%v)", starts, difference, taken)
	}
	w.twin.reservedFor, w.twin.promised, w.twin.starvingNext = slices.Clone(reservedFor), slices.Clone(promised), starvingNext
	taken["few hosts"] = starts > 0 && w.Work-before < starts*len(w.twin.hosts)/4
	taken["exact with reservations"] = difference == "" && len(naive.reserved) > 1
	return taken
}

func (w *world) differ(start sched.Holding, want *twinStart) string {
	j, shares := w.waiting(start.Job), w.sharesOf(start.Allocation)
	switch {
	case want == nil || want.job != j:
		return fmt.Sprintf("%+v starts, and for the twin %+v", j, want)
	case slices.Equal(shares, want.shares):
	case !w.mixed && (len(want.loads) == 1 || len(w.twin.hosts) <= sched.HostSample),
		sched.Slots(start.Allocation) != (twinRun{shares: want.shares}).slots(), !w.twin.fits(j.kind, shares, want.loads, want.forQuota):
		return fmt.Sprintf("%+v gets %v, and for the twin %v", j, shares, want.shares)
	}
	return ""
}

func (w *world) mustFit(start sched.Holding) {
	j := w.waiting(start.Job)
	if loads := w.twin.present(j.kind); !w.twin.fits(j.kind, w.sharesOf(start.Allocation), loads, loads) {
		w.t.Fatalf("%+v does not fit into %v", j, start.Allocation)
	}
}

// follow makes a pass's starts so without asking whether they are the twin's, and counts them.
func (w *world) follow(pass iter.Seq[sched.Holding]) (starts int) {
	for start := range pass {
		w.mustFit(start)
		w.begin(start)
		starts++
	}
	reservedFor, promised, starvingNext := w.scheduler.Promotions()
	w.twin.reservedFor, w.twin.promised, w.twin.starvingNext = slices.Clone(reservedFor), slices.Clone(promised), starvingNext
	return starts
}

// tally counts the passes that have taken each shortcut.
type tally map[sched.Shortcut]int

func (n tally) add(taken map[sched.Shortcut]bool) {
	for shortcut := range taken {
		if taken[shortcut] {
			n[shortcut]++
		}
	}
}

func (n tally) mustHave(t *testing.T, shortcuts ...sched.Shortcut) {
	for _, shortcut := range shortcuts {
		if n[shortcut] == 0 {
			t.Errorf("no pass took the shortcut %q: %v", shortcut, n)
		}
	}
}

func TestSmallSitesAreScheduledExactlyAsByTheTwin(t *testing.T) {
	reached := tally{}
	seeded.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 10).Draw(t, "hosts"), 6)
		for range 12 {
			w.stir()
			taken := w.comparePass()
			reached.add(taken)
			if taken["old plan"] || taken["gave up"] {
				t.Fatalf("a small site needs no inexact shortcut, but %v", taken)
			}
		}
	})
	reached.mustHave(t, "kept order", "kept projection", "kept peak", "shared misfit", "skipped misfits", "bookmark", "exact with reservations")
}

func TestLargeSitesAreScheduledAsByTheTwinWithinTheBounds(t *testing.T) {
	reached := tally{}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, plannedAt := newWorld(t, seed, 100+30*int(seed), 30), 0
			for range 15 {
				w.stir()
				taken := w.comparePass()
				reached.add(taken)
				if !taken["old plan"] {
					plannedAt = w.twin.now
				} else if w.twin.now >= plannedAt+5 {
					t.Fatalf("a plan stands after %d seconds", w.twin.now-plannedAt)
				}
			}
		})
	}
	reached.mustHave(t, "kept order", "kept peak", "shared misfit", "skipped misfits", "bookmark", "exact with reservations",
		"few hosts", "known hopeless", "old plan")
}

func TestAPassThatGivesUpHasStartedWhatTheTwinWouldAndSweepsStartTheRest(t *testing.T) {
	for seed := range uint64(4) {
		w := newWorld(t, seed, 300, 12)
		// Each of these asks every idle host in vain.
		for i := range 100 {
			w.submit("alice", ask{rule: serial, fewest: 1, most: 1, limit: 1 + i, hosts: "gone"}, 1)
			if i%20 == 0 {
				w.submit(oneOf(w, users[:2]...), ask{rule: serial, fewest: 1, most: 1, limit: 1 + i}, 1)
			}
		}
		w.submit("bob", oneOf(w, w.asks...), 1)
		w.Config.Server.Scheduling = false
		w.follow(w.scheduler.Schedule()) // after which no job is new
		w.Config.Server.Scheduling = true
		naive := w.twin.newPass()
		for start := range w.scheduler.Schedule() {
			if difference := w.differ(start, naive.next()); difference != "" {
				t.Fatalf("seed %d: %s", seed, difference)
			}
			w.begin(start)
		}
		if !w.scheduler.Unfinished() {
			t.Fatalf("seed %d: the pass has not given up", seed)
		}
		late := 0
		for steps := 0; w.scheduler.Unfinished(); steps++ {
			late += w.follow(w.scheduler.Sweep())
			if steps > 20 {
				t.Fatalf("seed %d: the sweep does not end", seed)
			}
		}
		if left := w.twin.newPass().next(); left != nil || late == 0 {
			t.Errorf("seed %d: the sweeps have started %d, and the twin would still start %+v", seed, late, left)
		}
	}
}

func TestASerialJobGetsTheBestOfASampleOfHostsWhereSequenceNumbersDiffer(t *testing.T) {
	settled := 0
	for seed := range uint64(20) {
		w := newWorld(t, seed, 200, 0)
		if !w.mixed {
			continue
		}
		for range 300 {
			k := kind{"alice", ask{rule: serial, fewest: 1, most: 1, queue: oneOf(w, "", queueNames[0], queueNames[0], queueNames[1])}}
			w.submit(k.user, k.ask, 1)
			// The index knows only a host's load and name, since its first queue is the same everywhere.
			offers := w.twin.filter(k, w.twin.present(k))
			listed := slices.Clone(offers)
			for i := range listed {
				listed[i].seqNo = 0
			}
			listed = w.twin.score(listed)[:min(len(listed), sched.HostSample+1)]
			sample := slices.DeleteFunc(slices.Clone(offers), func(o offer) bool {
				return !slices.ContainsFunc(listed, func(other offer) bool { return other.host == o.host })
			})
			for start := range w.scheduler.Schedule() {
				if got, want := w.sharesOf(start.Allocation)[0].host, w.twin.score(sample)[0].host; got != want {
					t.Fatalf("seed %d: it runs on host %d, and the best of the sample is %d", seed, got, want)
				}
				w.begin(start)
			}
			if len(offers) > len(sample) && sample[0].seqNo > 0 {
				settled++
			}
			for _, j := range w.twin.waiting {
				w.scheduler.Backlog.Remove(j.id)
			}
			w.twin.waiting = nil
		}
	}
	if settled == 0 {
		t.Error("no search had to settle for a sample")
	}
}

func TestAPassBeginsAgainWhenItsCallerEndsARun(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(t, seed, 6, 8)
		for range 8 {
			w.stir()
			naive := w.twin.newPass()
			for start := range w.scheduler.Schedule() {
				if difference := w.differ(start, naive.next()); difference != "" {
					t.Fatal(difference)
				}
				w.begin(start)
				if oneOf(w, true, false, false) { // as preemption would
					victim := oneOf(w, w.twin.runs...).number
					w.endRuns(func(r twinRun) bool { return r.number == victim })
					naive.finish()
					naive = w.twin.newPass()
				}
			}
			if more := naive.next(); more != nil {
				t.Fatalf("the twin also starts %+v", more.job)
			}
			naive.finish()
		}
	}
}

// askEverything puts every kind of question that the server has.
func (w *world) askEverything(round int) {
	priorities, explainer := w.scheduler.Priorities(), sched.NewExplainer(100_000)
	for i, j := range w.twin.waiting {
		priorities.Waiting(j.id)
		explainer.Reason(w.Cluster, w.scheduler.Backlog.ClassOf(j.id))
		if i != round%len(w.twin.waiting) {
			continue
		}
		w.estimate(j.id)
		q := w.query(j.user, j.spec())
		if q.Never() != nil {
			q.Remedies()
		}
		q.Why()
		q.Queues()
		q.Force(nil)
		q.FitsWithout(map[string]bool{"n0": true})
		q.PlaceReservation(w.Now.Add(time.Hour), w.Now.Add(2*time.Hour))
	}
	w.scheduler.NewStartEstimator(w).Advance(500, 0)
	w.Offers(w.Config.Hosts["n0"], nil)
	w.Consumables(nil)
	w.UserShares([]sched.Member{{User: &pb.User{Name: "alice"}}})
	w.Quotas(nil, func(config.InstanceName) bool { return true })
}

func TestQueriesChangeNeitherTheStartsOfAPassNorItsWork(t *testing.T) {
	for seed := range uint64(20) {
		diary := func(asks bool) (lines []string) {
			w := newWorld(t, seed, []int{3, 8, 20, 100}[seed%4], 10)
			for round := range 15 {
				w.stir()
				// The order is kept for a second, so a question in between must not rank afresh what the pass would have kept, nor the reverse.
				w.Now = w.Now.Add(600 * time.Millisecond)
				if asks {
					w.askEverything(round)
				}
				w.Now = w.Now.Add(300 * time.Millisecond)
				taken, before := map[sched.Shortcut]bool{}, w.Work
				for start := range w.scheduler.ScheduleAndNote(taken) {
					lines = append(lines, fmt.Sprint(start.Job, w.sharesOf(start.Allocation)))
					w.begin(start)
				}
				delete(taken, "kept peak") // an exact sum, whoever works it out first
				lines = append(lines, fmt.Sprint("work ", w.Work-before, taken))
			}
			return lines
		}
		quiet, asked := diary(false), diary(true)
		for i := range min(len(quiet), len(asked)) {
			if quiet[i] != asked[i] {
				t.Fatalf("seed %d, line %d: %s, and with questions %s", seed, i, quiet[i], asked[i])
			}
		}
	}
}
