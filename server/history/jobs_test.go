package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/explain"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

func jobsOf(t rapid.TB, s Source, request *pb.HistoryRequest) (jobs []*pb.EndedJob) {
	for job, err := range s.Jobs(context.Background(), request) {
		if err != nil {
			t.Fatal(err)
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// wantJobs compares with a list such as "7 exit_status=1 completed=2; 6.3 completed=1".
func wantJobs(t *testing.T, s Source, request *pb.HistoryRequest, want string) {
	t.Helper()
	var got []string
	for _, job := range jobsOf(t, s, request) {
		line := fmt.Sprint(job.Record.Job)
		if !job.Array && job.Record.Task > 0 {
			line += fmt.Sprint(".", job.Record.Task)
		}
		for _, count := range job.Outcomes {
			line += fmt.Sprintf(" %s=%d", count.Outcome, count.Tasks)
		}
		if job.Unfinished {
			line += " unfinished"
		}
		got = append(got, line)
	}
	if strings.Join(got, "; ") != want {
		t.Errorf("for %v:\n got %s\nwant %s", request, strings.Join(got, "; "), want)
	}
}

func TestOnlyTheLastAttemptCounts(t *testing.T) {
	s, _ := sourceOf(t,
		run(1, 0, 10, fails, using(9, 900)), run(2, 0, 11, fails, requeued), run(2, 12, 13),
		run(1, 20, 25, using(3, 100), asking("h_rt", "60"), asking("h_vmem", "1K")),
		run(1, 21, 22, func(e *pb.AccountingRecord) { e.Launch = "1.node2" }, fails))
	wantJobs(t, s, &pb.HistoryRequest{}, "1 completed=1; 2 completed=1")
	wantJobs(t, s, &pb.HistoryRequest{Outcomes: []string{Failed}}, "")
	wantJobs(t, s, &pb.HistoryRequest{Until: at(20)}, "2 completed=1")
	job := jobsOf(t, s, &pb.HistoryRequest{Job: 1})[0]
	if job.EarlierRuns != 1 || job.CpuTime.Seconds != 3 || job.RunTime.Seconds != 5 || job.TimeAsked.AsDuration() != time.Minute ||
		job.PeakMemoryBytes != 100 || job.MemoryAskedBytes != 1024 {
		t.Errorf("got %v", job)
	}
}

func TestAnArrayIsFolded(t *testing.T) {
	s, _ := sourceOf(t,
		run(1, 0, 10, task(1), using(2, 50)), run(1, 0, 11, task(2), fails), run(1, 1, 40, task(3), fails, using(5, 10)), run(1, 0, 41, task(4), fails),
		run(1, 0, 42, deleted(5, 5_000_000)),
		// These follow a retry of tasks 2, 4 and 6 to 3,000,000.
		run(1, 50, 51, task(2)), run(1, 50, 52, task(6)), run(1, 0, 53, deleted(4, 4)), run(1, 0, 54, deleted(7, 3_000_000)))
	wantJobs(t, s, &pb.HistoryRequest{}, "1 deleted=4999996 exit_status=1 completed=3")
	wantJobs(t, s, &pb.HistoryRequest{Job: 1, Tasks: true, Outcomes: []string{Failed}}, "1.3 exit_status=1")
	wantJobs(t, s, &pb.HistoryRequest{Job: 1, Tasks: true, Limit: 3}, "1 deleted=2999994; 1 deleted=1; 1.6 completed=1")
	job := jobsOf(t, s, &pb.HistoryRequest{})[0]
	if job.RunTime.Seconds != 39 || job.PeakMemoryBytes != 50 || job.CpuTime.Seconds != 7 || job.EarlierRuns != 2 || job.Ended.Seconds != at(54).Seconds {
		t.Errorf("got %v", job)
	}
}

func TestAJobThatIsUnderWayAgainIsLeftOutUnlessItIsAnArray(t *testing.T) {
	s, core := sourceOf(t, run(1, 0, 1), run(2, 0, 2, task(1)), run(3, 0, 3, fails))
	core.unfinished = map[uint64]taskset.Set{2: tasks(2, 2), 3: tasks(1, 1)}
	wantJobs(t, s, &pb.HistoryRequest{Limit: 2}, "2 completed=1 unfinished; 1 completed=1")
}

func tasks(first, last uint32) taskset.Set {
	return must(taskset.New([]*pb.Range{{First: first, Last: last, Step: 1}}))
}

func TestATaskThatIsBeingRetriedHasNoOutcome(t *testing.T) {
	s, core := sourceOf(t,
		run(1, 0, 1, task(1)), run(1, 0, 2, task(2), fails), run(1, 0, 3, deleted(3, 50_000)),
		run(2, 0, 4, task(1), fails), run(2, 0, 5, deleted(2, 3)))
	core.unfinished = map[uint64]taskset.Set{1: tasks(2, 40_000), 2: tasks(1, 3)}
	wantJobs(t, s, &pb.HistoryRequest{}, "1 deleted=10000 completed=1 unfinished")
	wantJobs(t, s, &pb.HistoryRequest{Outcomes: []string{Failed}}, "")
	wantJobs(t, s, &pb.HistoryRequest{Job: 1, Tasks: true}, "1 deleted=10000 unfinished; 1.1 completed=1 unfinished")
	wantJobs(t, s, &pb.HistoryRequest{Job: 2, Tasks: true}, "")
}

func TestAPreemptionIsCountedApartAndIsNoFailure(t *testing.T) {
	s, _ := sourceOf(t, run(1, 0, 1, preempted), run(1, 2, 3, fails, requeued), run(1, 4, 5))
	if job := jobsOf(t, s, &pb.HistoryRequest{})[0]; job.EarlierRuns != 2 || job.Preemptions != 1 {
		t.Errorf("got %v", job)
	}
	if total := reportOf(s, &pb.ReportRequest{}).Total; total.Runs != 3 || total.Preempted != 1 || total.Failed != 0 {
		t.Errorf("got %v", total)
	}
}

func TestAnImportedNamesakeIsAnotherJob(t *testing.T) {
	s, _ := sourceOf(t, run(1, 100, 101), run(1, 0, 1, fails, func(e *pb.AccountingRecord) { e.Namesake = true }))
	wantJobs(t, s, &pb.HistoryRequest{}, "1 completed=1; 1 exit_status=1")
	wantJobs(t, s, &pb.HistoryRequest{Job: 1}, "1 completed=1")
}

func TestPrivateJobsAreNotListed(t *testing.T) {
	s, _ := sourceOf(t, run(1, 0, 1), run(2, 0, 2, owner("bob"), task(1)))
	s.Viewer = viewer("ann", false)
	wantJobs(t, s, &pb.HistoryRequest{Owners: []string{"*"}}, "1 completed=1")
	for _, request := range []*pb.HistoryRequest{{Owners: []string{"bob"}}, {Job: 2}, {Job: 2, Tasks: true}} {
		wantJobs(t, s, request, "")
	}
}

func TestAMistakenRequestIsRefused(t *testing.T) {
	s, _ := sourceOf(t)
	for _, request := range []*pb.HistoryRequest{{Outcomes: []string{"fialed"}}, {Tasks: true}, {Since: at(2), Until: at(1)}} {
		refused := false
		for _, err := range s.Jobs(t.Context(), request) {
			refused = err != nil
		}
		if !refused {
			t.Errorf("%v was taken", request)
		}
	}
}

// workload has several segments of records, in which arrays and reruns interleave. Its last records are older than its first, as after an import.
func workload() (records []*pb.AccountingRecord) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3100 {
		job, ended := uint64(1+i/6+random.IntN(60)), 1000+i+random.IntN(50)
		if i > 2900 {
			job, ended = job+1000, ended-4000
		}
		record := run(job, ended-random.IntN(900), ended, owner(fmt.Sprint("user", job/40%5)), using(random.IntN(100), 1))
		record.Name, record.Project, record.Host = fmt.Append(nil, "name", job%7), fmt.Sprint("p", job%2), fmt.Sprint("node", random.IntN(3))
		record.Slots = uint32(1 + job%4)
		if job%3 == 0 {
			task(uint32(1 + random.IntN(6)))(record)
		}
		switch kind := random.IntN(12); {
		case kind < 2:
			fails(record)
		case kind == 2:
			requeued(record)
		case kind == 3 && record.Array:
			deleted(record.Task, record.Task+2)(record)
		}
		records = append(records, record)
	}
	return records
}

func TestJobsAgreeWithAWalkThroughTheRecords(t *testing.T) {
	records := workload()
	s, _ := sourceOf(t, records...)
	last := map[uint64]map[uint32]*pb.AccountingRecord{}
	for _, record := range records {
		if last[record.Job] == nil {
			last[record.Job] = map[uint32]*pb.AccountingRecord{}
		}
		last[record.Job][record.Task] = record
		for _, tasks := range record.Unstarted {
			for task := tasks.First; task <= tasks.Last; task++ {
				last[record.Job][task] = record
			}
		}
	}
	latestFirst := func(a, b *pb.AccountingRecord) int {
		return cmp.Or(cmp.Compare(b.Ended.Seconds, a.Ended.Seconds), cmp.Compare(b.Sequence, a.Sequence))
	}
	seeded.Check(t, func(t *rapid.T) {
		since := rapid.IntRange(-1000, 4500).Draw(t, "since")
		request := &pb.HistoryRequest{
			Since: at(since), Until: at(since + rapid.SampledFrom([]int{1, 300, 6000}).Draw(t, "length")), Limit: rapid.Uint32Range(1, 12).Draw(t, "limit"),
			Owners: []string{rapid.SampledFrom([]string{"*", "user1", "user[23]"}).Draw(t, "owner")}, Name: []byte(rapid.SampledFrom([]string{"*", "*3"}).Draw(t, "name")),
			Outcomes: rapid.SliceOfN(rapid.SampledFrom([]string{"completed", "exit_status", "deleted"}), 0, 2).Draw(t, "outcomes"),
		}
		var places []*pb.AccountingRecord
		counts := map[uint64]map[string]uint32{}
		for job, tasks := range last {
			var picked []*pb.AccountingRecord
			counts[job] = map[string]uint32{}
			for _, e := range tasks {
				outcome := string(explain.Verdict(e.Verdict))
				if !explain.Final(e) {
					continue
				}
				counts[job][outcome]++
				if e.Ended.Seconds >= request.Since.Seconds && e.Ended.Seconds < request.Until.Seconds && pattern.Glob(request.Owners[0], e.Owner) &&
					pattern.Glob(string(request.Name), string(e.Name)) && (len(request.Outcomes) == 0 || slices.Contains(request.Outcomes, outcome)) {
					picked = append(picked, e)
				}
			}
			if picked != nil {
				places = append(places, slices.MinFunc(picked, latestFirst))
			}
		}
		slices.SortFunc(places, latestFirst)
		jobs := jobsOf(t, s, request)
		if len(jobs) != min(len(places), int(request.Limit)) {
			t.Fatalf("got %d jobs of %d", len(jobs), len(places))
		}
		for i, job := range jobs {
			got := map[string]uint32{}
			for _, count := range job.Outcomes {
				got[count.Outcome] = count.Tasks
			}
			if want := places[i].Job; job.Record.Job != want || !maps.Equal(got, counts[want]) {
				t.Fatalf("line %d is job %d with %v, want %d with %v", i, job.Record.Job, got, want, counts[want])
			}
		}
	})
}
