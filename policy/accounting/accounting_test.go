package accounting

import (
	"fmt"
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
		{&pb.AccountingRequest{Job: 7}, &pb.AccountingRecord{Job: 7, Namesake: true}, false},
		{&pb.AccountingRequest{Job: 7, Namesakes: true}, &pb.AccountingRecord{Job: 7, Namesake: true}, true},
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

func TestEveryFormTellsOfTheSameRun(t *testing.T) {
	const (
		usage  = ":44:137:120.400:200.000:10.000:4096:0:0:0:0:100:0:0:0:8:0:0:0:6:1:NONE:lab:smp:2:3:210.000:0.500000:0.250000:-l a=b:c -pe smp 2:1.500000:NONE:2048:0:0"
		start  = "all.q:n1:lab:ann:fit:57:sge:0:"
		millis = start + "1623750000125:1623750010250:1623750130650" + usage
		later  = ":big.default:ann@head:4096:4000:head:/home/ann:qsub -l h_rt=0\xff2\xff0 fit.sh:120.900000:350:0,1"
		object = `{"job_number":57,"task_number":3,"start_time":1623750010250000,"end_time":1623750130650000,"owner":"ann","group":"lab","account":"sge",` +
			`"qname":"all.q","hostname":"n1","department":"lab","slots":2,"granted_pe":"smp","job_name":"fit","submission_time":1623750000125000,"arid":null,` +
			`"category":"-l a=b:c -pe smp 2","failed":44,"exit_status":137,"usage":{"site":{"note":"x"},` +
			`"rusage":{"ru_wallclock":120,"ru_utime":200,"ru_stime":10,"ru_maxrss":4096,"ru_minflt":100,"ru_oublock":8,"ru_nvcsw":6,"ru_nivcsw":1},` +
			`"eusage":{"cpu":210.0,"mem":0.5,"io":0.25,"iow":1.5,"maxvmem":2048.0}}}`
	)
	stock := start + "1623750000:1623750010:1623750130" + usage
	want := string(parse(t, stock).AppendLine(nil))
	for _, line := range []string{stock, stock + ":NONE", millis, millis + later, millis + later + ":1,x:NONE:0:0.0", object, strings.Replace(object, "eusage", "usage", 1)} {
		// An import stores the record, and the text file is written from that.
		if got := string(RecordOf(parse(t, line).Proto()).AppendLine(nil)); got != want {
			t.Errorf("%s\ngot  %swant %s", line, got, want)
		}
	}
	r := RecordOf(parse(t, millis+later).Proto())
	if got := fmt.Sprintln(r.Class, r.DeletedBy, r.SubmitHost, r.Directory, r.SubmitCommand, r.BoundCores, r.Elapsed, r.RunTime(), r.PeakPSS, r.IOOperations); got !=
		"big.default ann@head head /home/ann qsub -l h_rt=0:2:0 fit.sh 0,1 120.9 120.4 4000 350\n" {
		t.Error(got)
	}
	if r := parse(t, `{"job_number":1,"pe_task_id":"1.n2"}`); r.Launch != "1.n2" {
		t.Errorf("a launch: %+v", r)
	}
	for _, bad := range []string{object[:200], "{}", `{"job_number":"x"}`, `{"job_number":1,"owner":7}`, `{"job_number":1,"end_time":-1}`, stock[:len(stock)-30] + stock} {
		if _, err := ParseLine(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
