package status

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/clienttest"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.Local)

// serve has a job that runs, one that waits for it, an array with members in three states, and a job that has failed.
func serve(t *testing.T) *clienttest.Server {
	s, at := clienttest.Serve(t, clienttest.New()), timestamppb.New(noon)
	place := &pb.Allocation{Shares: []*pb.Share{{Queue: "all.q", Host: "n1", Slots: 2}, {Queue: "all.q", Host: "n2", Slots: 1}}}
	ended := func(job uint64, task, status uint32) *pb.AccountingRecord {
		return &pb.AccountingRecord{
			Job: job, Task: task, Array: task > 0, Name: []byte("j"), Owner: "ann", Queue: "all.q", Host: "n1", Slots: 1, Submitted: at, Started: at,
			Ended: timestamppb.New(noon.Add(time.Minute)), Disposition: pb.Disposition_DISPOSITION_DONE, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status},
		}
	}
	s.Records = []*pb.AccountingRecord{ended(3, 1, 0), ended(4, 0, 3)}
	s.State.Jobs = []*pb.JobStatus{
		{Id: 1, Name: []byte("a_name_that_is_too_long"), Owner: "bob", Priority: 5, Dependants: []*pb.Dependency{{Job: 2, Event: pb.Dependency_EVENT_SUCCEEDED}},
			Runs: []*pb.RunStatus{{Task: 1, Started: at, Pid: 99, Allocation: place, Usage: &pb.Usage{UserTime: durationpb.New(75 * time.Second)}}}},
		{Id: 2, Name: []byte("<&>"), Pending: []*pb.Dependency{{Job: 1, Event: pb.Dependency_EVENT_SUCCEEDED}},
			Waiting: []*pb.WaitingTasks{{Tasks: []*pb.Range{taskset.Single(1)}, WaitsForJobs: true}}},
		{Id: 3, Name: []byte("sweep"), Array: true, Counts: &pb.TaskCounts{Succeeded: 1}, Spec: &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 3, Step: 1}}},
			Waiting: []*pb.WaitingTasks{{Tasks: []*pb.Range{taskset.Single(2)}}, {Tasks: []*pb.Range{taskset.Single(3)}, Holds: []pb.Hold{pb.Hold_HOLD_OPERATOR}}}},
		{Id: 4, Name: []byte("failed"), Left: at, LastRecord: s.Records[1]},
	}
	for _, job := range s.State.Jobs {
		job.Owner, job.SubmitHost, job.Submitted, job.Slots, job.Spec = cmp.Or(job.Owner, "ann"), "head", at, 1, cmp.Or(job.Spec, new(pb.JobSpec))
	}
	return s
}

func TestTheUsualTable(t *testing.T) {
	serve(t)
	clienttest.Expect(t, Qstat, "", briefHeading+
		"1.head                     ...t_is_too_long bob             00:01:15 R all.q          \n"+
		"2.head                     <&>              ann                    0 H *              \n"+
		"3[].head                   sweep            ann                    0 Q *              \n"+
		"4.head                     failed           ann             00:00:00 C all.q          ")
	clienttest.ExpectParts(t, Qstat, "-t 3", "3[1].head                  sweep-1          ann             00:00:00 C", " 0 Q ", "3[3].head")
	clienttest.ExpectParts(t, Qstat, "-n1 -s", "   n1/0-1+n2/0\n   Job started on Mon Mar 02 at 12:00", "\n   Not Running: it waits for afterok:1.head")
	clienttest.Expect(t, Qstat, "-u nobody", "")
}

func TestUnknownNamesHaveTorquesErrors(t *testing.T) {
	s := serve(t)
	s.State.HiddenJobs = []uint64{8}
	for line, want := range map[string]string{
		"9":       "Unknown Job Id Error 9.head\nexit 153",
		"1[]":     "Unknown Job Id Error 1[].head\nexit 153",
		"3[7]":    "Unknown Job Id Error 3[7].head\nexit 153",
		"-x 9":    "Unknown Job Id Error 9.head\nexit 153",
		"8":       "Unauthorized Request  8.head\nexit 159",
		"nosuch":  "Unknown queue destination nosuch\nexit 172",
		"9x":      "illegally formed job identifier: 9x\nexit 1",
		"-Q nope": "Unknown queue MSG=cannot locate queue nope\nexit 172",
	} {
		clienttest.Expect(t, Qstat, line, "! qstat: "+want)
	}
	clienttest.ExpectParts(t, Qstat, "9 1", "\n1.head ", "exit 153")
	clienttest.ExpectParts(t, Qstat, "-Q -t", "conflicting options", "exit 2")
}

func TestAttributesInTextAndXML(t *testing.T) {
	serve(t)
	clienttest.ExpectParts(t, Qstat, "-f 1", "Job Id: 1.head\n", "    depend = beforeok:2.head\n", "    exec_host = n1/0-1+n2/0\n", "    session_id = 99\n")
	clienttest.ExpectParts(t, Qstat, "-f 3[3] 4", "    Hold_Types = o\n", "    job_array_id = 3\n", "    exit_status = 3\n", "    total_runtime = 60.000000\n")

	text := clienttest.Run(t, Qstat, "-x")
	var document struct {
		Job []struct {
			Name  string `xml:"Job_Name"`
			Holds string `xml:"Hold_Types"`
			Time  int64  `xml:"ctime"`
			CPU   string `xml:"resources_used>cput"`
		}
	}
	if err := xml.Unmarshal([]byte(text), &document); err != nil || len(document.Job) != 4 || strings.Count(text, "\n") != 2 {
		t.Fatalf("%v in %s", err, text)
	}
	if first, second := document.Job[0], document.Job[1]; first.CPU != "00:01:15" || first.Time != noon.Unix() || second.Name != "<&>" || second.Holds != "s" {
		t.Errorf("got %+v", document)
	}
}

func TestJSONIsPBSPros(t *testing.T) {
	s := serve(t)
	const hostile = "a\"\\,\n\x1b<"
	s.State.Jobs[3].Name = []byte("7")
	s.State.Jobs[3].Environment = &pb.Environment{Exported: []*pb.Variable{{Name: []byte("a.b"), Value: []byte(hostile)}, {Name: []byte("N"), Value: []byte("1")}}}
	type job struct {
		Name      string                `json:"Job_Name"`
		State     string                `json:"job_state"`
		Exit      *int                  `json:"Exit_status"`
		Used      struct{ CPUT string } `json:"resources_used"`
		Variables map[string]string     `json:"Variable_List"`
	}
	read := func(line string) (document struct {
		Head  string `json:"pbs_server"`
		Jobs  map[string]job
		Queue map[string]struct {
			Total int `json:"total_jobs"`
		}
		Server map[string]struct{}
	}) {
		t.Helper()
		text, _, _ := strings.Cut(clienttest.Run(t, Qstat, line), "! ")
		if err := json.Unmarshal([]byte(text), &document); err != nil || document.Head != "head" {
			t.Fatalf("qstat %s: %v in %s", line, err, text)
		}
		return document
	}
	jobs := read("-f -F json -x -t").Jobs
	if failed := jobs["4.head"]; failed.Name != "7" || failed.State != "F" || *failed.Exit != 3 || failed.Variables["a.b"] != hostile || failed.Variables["N"] != "1" {
		t.Errorf("a finished job is %+v", failed)
	}
	if runs := jobs["1.head"]; runs.State != "R" || runs.Exit != nil || runs.Used.CPUT != "00:01:15" || jobs["3[1].head"].State != "X" {
		t.Errorf("got %+v", jobs)
	}
	for line, want := range map[string]int{"-f -F json": 3, "-xfFjson": 4, "-f -F json 4": 1, "-f -F json -u nobody": 0, "-f -F json 9": 0, "-f -F json 1 9 2": 2} {
		if got := len(read(line).Jobs); got != want {
			t.Errorf("qstat %s lists %d jobs, want %d", line, got, want)
		}
	}
	if read("-Q -f -F json").Queue["all.q"].Total != 1 || len(read("-B -f -F json").Server) != 1 {
		t.Error("the queue or the server is missing")
	}
	clienttest.ExpectParts(t, Qstat, "-f -F dsv", "write json", "exit 2")
}

func TestQselect(t *testing.T) {
	serve(t)
	for line, want := range map[string]string{
		"":               "1 2 3[1] 3[2] 3[3] 4",
		"-s H":           "2 3[3]",
		"-s C":           "3[1] 4",
		"-h o":           "3[3]",
		"-N sweep-2":     "3[2]",
		"-N sweep -s QH": "3[2] 3[3]",
		"-u bob@head":    "1",
		"-q all.q -s R":  "1",
		"-p .gt.0":       "1",
		"-p .le.0 -s R":  "",
		"-p .ne.0":       "1",
		"-l procs.ge.2":  "1",
	} {
		if got := strings.Join(strings.Fields(strings.ReplaceAll(clienttest.Run(t, Qselect, line), ".head", "")), " "); got != want {
			t.Errorf("qselect %s gives %q, want %q", line, got, want)
		}
	}
	clienttest.ExpectParts(t, Qselect, "1", "it takes only options", "exit 2")
}

func TestQueuesCountTheirJobs(t *testing.T) {
	serve(t)
	clienttest.ExpectParts(t, Qstat, "-Q", "\nall.q                0      1   yes   yes     0     1     0     0     0     0 E     0\n")
	clienttest.ExpectParts(t, Qstat, "-B -f", "Server: head\n", "    total_jobs = 6\n")
}

func TestTracejobShowsAccountingOnlyToOperators(t *testing.T) {
	s := serve(t)
	const record = "03/02/2026 12:01:00  A    user=ann "
	clienttest.ExpectParts(t, Tracejob, "4", "\nJob: 4.head\n\n03/02/2026 12:00:00.000 S    enqueuing into all.q", " S    Exit_status=3 ", record)
	s.State.Operator = false
	if got := clienttest.Run(t, Tracejob, "4"); strings.Contains(got, record) || !strings.Contains(got, "Exit_status=3") {
		t.Errorf("a user sees\n%s", got)
	}
	s.State.Jobs = nil
	clienttest.Expect(t, Tracejob, "9", "! tracejob: Couldn't find Job Id 9 in the logs")
	clienttest.Expect(t, Tracejob, "-q 9", "")
}
