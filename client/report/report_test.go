package report

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

func TestASpanCoversWhatItNames(t *testing.T) {
	now := time.Date(2026, 3, 31, 14, 0, 0, 0, time.FixedZone("", 5*3600+1800))
	for text, want := range map[string]string{
		"2026-02":              "02-01 00:00 03-01 00:00",
		"2026-02-28":           "02-28 00:00 03-01 00:00",
		"2026-02-28 09:30":     "02-28 09:30 02-28 09:30",
		"2026-02-28T00:00:00Z": "02-28 05:30 02-28 05:30",
		"yesterday":            "03-30 00:00 03-31 00:00",
		"90m":                  "03-31 12:30 03-31 12:30",
		"2w":                   "03-17 14:00 03-17 14:00",
		"month last":           "02-01 00:00 03-01 00:00",
		"month this":           "03-01 00:00 04-01 00:00",
		"month 7d":             "", "": "", "7": "", "-1d": "", "2026-02-30": "", "4000000000w": "",
	} {
		parse, got := ParseSpan, ""
		if strings.HasPrefix(text, "month ") {
			parse = ParseMonth
		}
		if span, err := parse(strings.TrimPrefix(text, "month "), now); err == nil {
			got = span.Start.In(now.Location()).Format("01-02 15:04 ") + span.End.In(now.Location()).Format("01-02 15:04")
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestANameStaysTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"ann": "ann", "": "", "émile": "émile", "mary": "mary", "node-1": "node-1",
		"=1+1": "'=1+1", "+x": "'+x", "-x": "'-x", "@x": "'@x", "  =x": "'  =x", "＝1": "'＝1", "'x": "''x",
		"007": "'007", "1e5": "'1e5", "TRUE": "'TRUE", "sept2": "'sept2", "a;=x": `a\x3b=x`, "\t=x": `'\x09=x`, "a\n=x": `a\x0a=x`,
	} {
		if got := asText(name); got != want {
			t.Errorf("%q is %q, want %q", name, got, want)
		}
	}
}

func written(t *testing.T, options Options) string {
	t.Helper()
	ann := &pb.ReportRow{
		User: "ann", Project: "=x,y", Runs: 3, Failed: 1, SlotSeconds: 7200, CpuSeconds: 5400, Slots: 4, Starts: 2, WaitSeconds: 100, LongestWaitSeconds: 90,
		Memory: &pb.Efficiency{Used: 9e20, Asked: 1e21},
	}
	bob := &pb.ReportRow{User: "bob\x1b", SlotSeconds: 3600, Slots: 4, Running: 1, Time: &pb.Efficiency{Used: 1, Asked: 100}}
	response := &pb.ReportResponse{Since: &timestamppb.Timestamp{}, Until: &timestamppb.Timestamp{Seconds: 3600}, Rows: []*pb.ReportRow{bob, ann}, Total: ann}
	var out strings.Builder
	if err := write(&out, response, []pb.ReportRequest_Key{pb.ReportRequest_KEY_PROJECT, pb.ReportRequest_KEY_USER}, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheTable(t *testing.T) {
	const want = `
PROJECT  USER     RUNS  FAILED  SLOT-HOURS  FULL  CPU-HOURS  MEAN-WAIT  MAX-WAIT  CPU  MEMORY  TIME
=x,y     ann         3       1        2.00   50%       1.50   00:00:50  00:01:30  75%     90%     -
-        bob\x1b     0       0        1.00   25%       0.00          -         -   0%       -    1%
TOTAL                3       1        2.00   50%       1.50   00:00:50  00:01:30  75%     90%     -
`
	if got := written(t, Options{Sort: "slots"}); !strings.Contains(got, want) {
		t.Errorf("got\n%s", got)
	}
}

// Spreadsheets go by the place of a column. Add at the end, and never move one.
func TestTheCSV(t *testing.T) {
	const want = "project,user,runs,failed,running,slot_seconds,slot_utilization,cpu_seconds,gpu_seconds,gpu_utilization,starts,mean_wait_seconds,longest_wait_seconds," +
		"cpu_efficiency,memory_efficiency,time_efficiency,gpu_efficiency,memory_asked_byte_seconds,time_asked_slot_seconds,preempted\n" +
		`,bob\x1b,0,0,1,3600,0.25,0,0,,0,,,0,,0.01,,0,100,0` + "\n" +
		`"'=x,y",ann,3,1,0,7200,0.5,5400,0,,2,50,90,0.75,0.9,,,1000000000000000000000,0,0` + "\n"
	if got := written(t, Options{Sort: "unused-cpu", Format: CSV}); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestALineForEachJob(t *testing.T) {
	at := timestamppb.New(time.Date(2026, 3, 1, 9, 30, 0, 0, time.Local))
	crashed := &pb.AccountingRecord{
		Job: 7, Task: 2, Array: true, Name: []byte("a\tb"), Started: at, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 139, Signal: 11},
	}
	deleted := &pb.AccountingRecord{
		Job: 7, Array: true, Name: []byte("fit"), Unstarted: []*pb.Range{{First: 3, Last: 9, Step: 1}}, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED},
	}
	signal := &pb.OutcomeCount{Outcome: "signal", Tasks: 1}
	var out strings.Builder
	err := printJobs(&out, []*pb.EndedJob{
		{
			Record: crashed, Outcomes: []*pb.OutcomeCount{signal}, Started: at, Ended: at, EarlierRuns: 3, Preemptions: 2,
			RunTime: durationpb.New(time.Minute), TimeAsked: durationpb.New(25 * time.Hour), PeakMemoryBytes: 3 << 19, MemoryAskedBytes: 1 << 30,
		},
		{Record: crashed, Outcomes: []*pb.OutcomeCount{signal, {Outcome: "completed", Tasks: 5}}, Started: at, Ended: at, Array: true, Unfinished: true},
		{Record: deleted, Outcomes: []*pb.OutcomeCount{{Outcome: "deleted", Tasks: 7}}, Ended: at},
	}, false)
	const want = `JOB  NAME  ENDED             EXIT  TIME      ASKED       MEMORY  ASKED  OUTCOME
7.2  a\tb  2026-03-01 09:30  139   00:01:00  1:01:00:00  1.5M    1.0G   signal (SIGSEGV, after 2 preemptions, after 1 earlier run)
7    a\tb  2026-03-01 09:30  139   00:00:00  -           -       -      1 signal, 5 completed (so far)
7    fit   2026-03-01 09:30  -     -         -           -       -      deleted (tasks 3-9)
`
	if err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}
