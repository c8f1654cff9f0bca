package simulate_test

import (
	"slices"
	"sort"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

const machine = 8

// plain is a job in whole seconds.
type plain struct{ submitted, slots, asks, runs int }

// easy is EASY backfilling as the textbooks have it, second by second. It gives each job's wait.
func easy(jobs []plain) []int {
	starts := slices.Repeat([]int{-1}, len(jobs))
	for now := 0; slices.Contains(starts, -1); now++ {
		// freeAt counts on every running job taking all the time that it asked for.
		freeAt := func(t int) int {
			free := machine
			for i, job := range jobs {
				if starts[i] >= 0 && starts[i]+job.runs > now && starts[i]+job.asks > t {
					free -= job.slots
				}
			}
			return free
		}
		shadow, extra := -1, 0
		for i, job := range jobs {
			switch {
			case starts[i] >= 0 || job.submitted > now:
			case job.slots <= freeAt(now) && (shadow < 0 || now+job.asks <= shadow):
				starts[i] = now
			case job.slots <= min(freeAt(now), extra):
				starts[i], extra = now, extra-job.slots
			case shadow < 0:
				shadow = now + sort.Search(1000, func(ahead int) bool { return freeAt(now+ahead) >= job.slots })
				extra = freeAt(shadow) - job.slots
			}
		}
	}
	for i, job := range jobs {
		starts[i] -= job.submitted
	}
	return starts
}

func TestFirstComeIsTextbookEASY(t *testing.T) {
	s, err := config.Compile(simulate.Uniform(machine))
	if err != nil {
		t.Fatal(err)
	}
	seeded.Check(t, func(t *rapid.T) {
		var plains []plain
		var jobs []simulate.Job
		for now := 0; len(jobs) < 15; now += rapid.IntRange(0, 4).Draw(t, "gap") {
			p := plain{submitted: now, slots: rapid.IntRange(1, machine).Draw(t, "slots"), asks: rapid.IntRange(1, 20).Draw(t, "asks")}
			p.runs = rapid.IntRange(1, p.asks).Draw(t, "runs")
			plains = append(plains, p)
			jobs = append(jobs, simulate.Job{
				Submitted: time.Unix(int64(1e9+now), 0), Runs: time.Duration(p.runs) * time.Second, User: &pb.User{Name: strconv.Itoa(now % 3)},
				Spec: &pb.JobSpec{
					Hard:        &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: strconv.Itoa(p.asks)}}},
					Parallelism: &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: uint32(p.slots), Last: uint32(p.slots), Step: 1}}},
				},
			})
		}
		var waits []int
		for _, outcome := range simulate.Run(s, jobs, sched.FirstCome) {
			waits = append(waits, int(outcome.Wait.Seconds()))
		}
		if want := easy(plains); !slices.Equal(waits, want) {
			t.Fatalf("%v wait %v, want %v", plains, waits, want)
		}
	})
}
