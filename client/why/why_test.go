package why

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/client/jobinfo"
	"gridiron/deploy/seeded"
	"gridiron/policy/explain"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func report(t *testing.T, job *pb.JobStatus, records ...*pb.AccountingRecord) (*Answer, string) {
	t.Helper()
	answer, err := answerOf(job, nil, records, nil)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := answer.Report(noon).Write(&text); err != nil {
		t.Fatal(err)
	}
	return answer, text.String()
}

func TestEachTaskIsInTheGroupOfItsLastRecord(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		step := rapid.Uint32Range(1, 3).Draw(t, "step")
		ranges := rapid.Custom(func(t *rapid.T) *pb.Range {
			first := rapid.Uint32Range(0, 20).Draw(t, "first")
			return &pb.Range{First: first * step, Last: (first + rapid.Uint32Range(0, 8).Draw(t, "more")) * step, Step: step}
		})
		var records []*pb.AccountingRecord
		want := map[uint32]explain.Reason{}
		for _, r := range rapid.SliceOf(ranges).Draw(t, "records") {
			record := &pb.AccountingRecord{Task: r.First, Disposition: pb.Disposition_DISPOSITION_DONE, Verdict: &pb.Verdict{ExitStatus: rapid.Uint32Range(0, 2).Draw(t, "status")}}
			if rapid.Bool().Draw(t, "deleted") {
				record.Task, record.Unstarted, record.Verdict = 0, []*pb.Range{r}, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED}
			}
			for task := r.First; task <= jobinfo.Tasks(record)[0].Last; task += step {
				want[task] = explain.Verdict(record.Verdict)
			}
			records = append(records, record)
		}
		live := rapid.SliceOfN(ranges, 0, 2).Draw(t, "live")
		groups, err := endedGroups(records, live)
		if err != nil {
			t.Fatal(err)
		}
		for task := range uint32(100) {
			var got explain.Reason
			for _, g := range groups {
				if taskset.Contains(g.Tasks, task) {
					got += g.Reason
				}
				if !taskset.Contains(g.Tasks, g.Sample) {
					t.Fatalf("task %d stands for %v", g.Sample, g.Tasks)
				}
			}
			if taskset.Contains(live, task) {
				delete(want, task)
			}
			if got != want[task] {
				t.Fatalf("task %d is in %q, want %q", task, got, want[task])
			}
		}
	})
}

func TestAnArrayWhoseFailuresWereNotReadHasNotCompleted(t *testing.T) {
	answer, text := report(t, nil, &pb.AccountingRecord{
		Job: 7, Array: true, Task: 1_000_000, Disposition: pb.Disposition_DISPOSITION_DONE, Counts: &pb.TaskCounts{Succeeded: 999_998, Failed: 2},
	})
	if answer.Reason == explain.Completed || !strings.Contains(text, "2 failed and 999,998 completed") || !strings.Contains(text, "999,999 tasks  ended earlier") {
		t.Errorf("got %s:\n%s", answer.Reason, text)
	}
}

func TestTheFirstLineNamesTheCrashThatExplainsTheEnd(t *testing.T) {
	fault := &pb.Crash{Host: "n2", Program: []byte("solve\x1b"), Rank: proto.Uint32(0), Signal: 11, Fault: true}
	sent := &pb.Crash{Host: "n2", Program: []byte("sleep"), Signal: 15}
	exited := func(status uint32) *pb.Verdict { return &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status} }
	for _, c := range []struct {
		verdict *pb.Verdict
		crash   *pb.Crash
		want    string
	}{
		{exited(0), fault, `exited with status 0, but rank 0 (solve\x1b) on n2 died of SIGSEGV.`},
		{exited(1), fault, `failed: rank 0 (solve\x1b) on n2 died of SIGSEGV.`},
		{exited(0), sent, "completed."},
		{exited(143), sent, "failed: sleep on n2 died of SIGTERM."},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT, Detail: "too long"}, fault, `was killed: too long; before that, rank 0 (solve\x1b) on n2 died of SIGSEGV.`},
	} {
		_, text := report(t, nil, &pb.AccountingRecord{Job: 7, Name: []byte("j"), Verdict: c.verdict, Crashes: []*pb.Crash{c.crash}})
		if first, _, _ := strings.Cut(text, "\n"); first != "Job 7 (j) "+c.want {
			t.Errorf("got %q, want %q", first, c.want)
		}
	}
}

func TestARunIsJudgedByAllOfItsHosts(t *testing.T) {
	minutes := func(n time.Duration) *durationpb.Duration { return durationpb.New(n * time.Minute) }
	for want, health := range map[string][]*pb.RunHealth{
		"is running, but ranks 0-2,5 have used no CPU for 3 min.": {
			{Host: "b", Launches: 1, Ranks: 3, IdleRanks: []uint32{5}, Idle: minutes(3)}, {Host: "a", Ranks: 3, IdleRanks: []uint32{0, 1, 2}, Idle: minutes(9)},
		},
		"is running, but its processes have used no CPU for 2 min.": {{Host: "a", Processes: 2, Idle: minutes(2)}, {Host: "b"}},
		"is running, but has started nothing on b.":                 {{Host: "a", Processes: 2}, {Host: "b"}},
		// A launcher sleeps while others work.
		"is running.": {{Host: "a", Processes: 2, Idle: minutes(2)}, {Host: "b", Launches: 1, Processes: 1}},
	} {
		_, text := report(t, &pb.JobStatus{Id: 7, Name: []byte("j"), Runs: []*pb.RunStatus{{
			Started: timestamppb.New(time.Now().Add(-time.Hour)), Health: health,
			Allocation: &pb.Allocation{Shares: []*pb.Share{{Host: "a", Slots: 3}, {Host: "b", Slots: 3}}},
		}}})
		if first, _, _ := strings.Cut(text, "\n"); first != "Job 7 (j) "+want {
			t.Errorf("got %q, want %q", first, want)
		}
	}
}

func TestSpansHaveTwoUnits(t *testing.T) {
	for length, want := range map[string]string{"0s": "0 s", "59.6s": "1 min", "61s": "1 min 1 s", "59m20s": "59 min 20 s", "3h0m50s": "3 h 1 min", "23h20m": "23 h 20 min", "49h": "2 d 1 h"} {
		if d, _ := time.ParseDuration(length); formatDuration(d) != want {
			t.Errorf("%s is %q, want %q", length, formatDuration(d), want)
		}
	}
}
