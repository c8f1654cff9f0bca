package accounting

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/proto/pb"
)

// As Grid Engine 8.1.9 wrote it.
const classicLine = "all.q:node2:alice:alice:md:7:sge:0:1798709641:1798709641:1798709642:0:0:1:0.004223:0.012441:5032.000000:" +
	"0:0:0:0:703:0:0:0.000000:32:0:0:0:5:8:catalysis:chemistry:mpi:20:0:0.016664:0.000018:0.000036:" +
	"-U gpu_users -u alice -q all.q -pe mpi 20 -P catalysis:0.000000:1.node2:5857280.000000:0:0\n"

func parse(t rapid.TB, line string) *Record {
	t.Helper()
	record, err := ParseLine(line)
	if record == nil {
		t.Fatalf("%q: %v", line, err)
	}
	return record
}

func TestClassicLineSurvives(t *testing.T) {
	if got := string(parse(t, classicLine).AppendLine(nil)); got != classicLine {
		t.Errorf("got %s", got)
	}
}

func TestARecordBecomesALine(t *testing.T) {
	at := func(seconds int64) *timestamppb.Timestamp {
		return &timestamppb.Timestamp{Seconds: seconds, Nanos: 9e8}
	}
	got := string(RecordOf(&pb.AccountingRecord{
		Job: 4, Task: 2, Name: []byte("a:b"), Owner: "ann", Group: "lab", Account: "sge", Queue: "all.q", Host: "n1", Slots: 3, Priority: -5,
		Submitted: at(100), Started: at(110), Ended: at(128),
		Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, ExitStatus: 137, Signal: 9},
		Usage: &pb.Usage{
			UserTime: durationpb.New(1500 * time.Millisecond), SystemTime: durationpb.New(time.Second), PeakMemoryBytes: 4096, MaxRssBytes: 2048,
			MemoryByteSeconds: 1 << 29, BlocksIn: 1 << 20, BlocksOut: 1 << 20, MinorFaults: 11, MajorFaults: 12, VoluntarySwitches: 13, InvoluntarySwitches: 14,
		},
	}).AppendLine(nil))
	want := `all.q:n1:lab:ann:a\x3ab:4:sge:-5:100:110:128:100:137:18:1.500000:1.000000:2.000000:0:0:0:0:11:12:0:1048576.000000:1048576:0:0:0:13:14:` +
		"NONE:NONE:NONE:3:2:2.500000:0.500000:1.000000:NONE:0.000000:NONE:4096.000000:0:0\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestNoTextBreaksALine(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{":", "\n", "\r", `\`, "x", "3a", " ", "é", "\xff", "\x00", "\x1b", "\u202e", "#"}))
	seeded.Check(t, func(t *rapid.T) {
		text := func(label string) string { return strings.Join(pieces.Draw(t, label), "") }
		record := &Record{Queue: "q", Name: text("name"), Account: text("account"), Category: text("category")}
		line := strings.TrimSuffix(string(record.AppendLine(nil)), "\n")
		if strings.Count(line, ":") != fieldCount-1 || strings.ContainsFunc(line, unicode.IsControl) || !utf8.ValidString(line) {
			t.Fatalf("broken line %q", line)
		}
		if back := parse(t, line); *back != *record {
			t.Fatalf("%q came back as %+v", line, back)
		}
	})
}

func TestLinesOfOtherReleases(t *testing.T) {
	if r := parse(t, strings.Replace(classicLine, "-P catalysis", "-l a=b:c:d", 1)); !strings.HasSuffix(r.Category, "-l a=b:c:d") || r.Launch != "1.node2" {
		t.Errorf("colons in the category: %+v", r)
	}
	if r := parse(t, strings.TrimSuffix(classicLine, ":0:0\n")+"\r\n"); r.PeakMemory != 5857280 {
		t.Errorf("43 fields: %+v", r)
	}
	for _, bad := range []string{classicLine[:100], strings.Replace(classicLine, ":703:", ":NaN:", 1), classicLine[:60] + classicLine} {
		if _, err := ParseLine(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func TestFailures(t *testing.T) {
	step := func(s pb.Step) *pb.Verdict { return &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: s} }
	exited := &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 99}
	for want, ending := range map[Failure]*pb.AccountingRecord{
		0:   {Verdict: exited, Disposition: pb.Disposition_DISPOSITION_DONE},
		25:  {Verdict: exited, Disposition: pb.Disposition_DISPOSITION_REQUEUED},
		30:  {Verdict: exited, Disposition: pb.Disposition_DISPOSITION_PARKED},
		100: {Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, Signal: 11}},
		37:  {Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_MEMORY_LIMIT, Signal: 9}},
		21:  {Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_HOST_LOST}, Disposition: pb.Disposition_DISPOSITION_REQUEUED},
		26:  {Verdict: step(pb.Step_STEP_FILES), Disposition: pb.Disposition_DISPOSITION_PARKED},
		10:  {Verdict: step(pb.Step_STEP_PARALLEL_START)},
		1:   {Verdict: step(1000)},
	} {
		if got := FailureOf(ending); got != want {
			t.Errorf("%v: got %d, want %d", ending, got, want)
		}
	}
	for number := range pb.Step_STEP_STARTER { // the steps from there on name hooks, and are in no verdict
		ending := &pb.AccountingRecord{Verdict: step(number)}
		if back := RecordOf(ending).Proto().Verdict; back.Cause != pb.Cause_CAUSE_STEP_FAILED || back.Step != number {
			t.Errorf("%v came back as %v", ending, back)
		}
	}
}

func TestMatcher(t *testing.T) {
	second := func(n int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: n} }
	tasks := func(first, last, step uint32) []*pb.Range { return []*pb.Range{{First: first, Last: last, Step: step}} }
	run := &pb.AccountingRecord{Sequence: 5, Job: 7, Task: 3, Name: []byte("fit(2)"), Owner: "ann", Host: "node1", Slots: 2, Started: second(10), Ended: second(20)}
	deleted := &pb.AccountingRecord{Job: 7, Unstarted: tasks(4, 10, 2)}
	for _, c := range []struct {
		request *pb.AccountingRequest
		ending  *pb.AccountingRecord
		want    bool
	}{
		{&pb.AccountingRequest{Job: 7, After: 4, Slots: 2, Tasks: tasks(1, 9, 2)}, run, true},
		{&pb.AccountingRequest{Job: 8}, run, false},
		{&pb.AccountingRequest{After: 5}, run, false},
		{&pb.AccountingRequest{Tasks: tasks(2, 9, 2)}, run, false},
		{&pb.AccountingRequest{Name: []byte("fit(2)")}, run, true},
		{&pb.AccountingRequest{Name: []byte("x|f*")}, run, true},
		{&pb.AccountingRequest{Name: []byte("fit")}, run, false},
		{&pb.AccountingRequest{Owners: []string{"bob", "a*"}, Host: "NODE1.example.org", Project: None}, run, true},
		{&pb.AccountingRequest{Owners: []string{"bob"}}, run, false},
		{&pb.AccountingRequest{Since: second(10), Until: second(10)}, run, true},
		{&pb.AccountingRequest{Until: second(19), ByEnd: true}, run, false},
		{&pb.AccountingRequest{Job: 7}, deleted, false},
		{&pb.AccountingRequest{Unstarted: true, Tasks: tasks(5, 6, 1)}, deleted, true},
		{&pb.AccountingRequest{Unstarted: true, Tasks: tasks(5, 9, 2)}, deleted, false},
	} {
		if got := Matcher(c.request)(c.ending); got != c.want {
			t.Errorf("%v on %v: got %v", c.request, c.ending, got)
		}
	}
}

func TestAFailedStageInIsAFailureOfFiles(t *testing.T) {
	if got := FailureOf(&pb.AccountingRecord{Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_STAGE_IN}}); got != 26 {
		t.Errorf("got %d", got)
	}
}
