package libtorque

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/clienttest"
	"gridiron/client/torque/pbs"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

type server struct {
	*clienttest.Server
	submitted *pb.SubmitRequest
}

func (s *server) Submit(_ context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	s.submitted = request
	return &pb.SubmitResponse{Job: 3, Head: "head"}, nil
}

// connected gives a cluster with bob's job, which waits, and ann's array, which is held. The function makes a call whose words have bars between them.
func connected(t *testing.T) (*server, func(string) string) {
	s := clienttest.Serve(t, &server{Server: clienttest.New()})
	members := []*pb.Range{{First: 1, Last: 2, Step: 1}}
	s.State.Jobs = []*pb.JobStatus{
		{Id: 1, Name: []byte("one"), Owner: "bob", Spec: &pb.JobSpec{Preference: 5, NotBefore: &timestamppb.Timestamp{Seconds: 1000}},
			Waiting: []*pb.WaitingTasks{{Tasks: []*pb.Range{taskset.Single(1)}}}},
		{Id: 2, Name: []byte("sweep"), Owner: "ann", Array: true, Spec: &pb.JobSpec{Tasks: members},
			Waiting: []*pb.WaitingTasks{{Tasks: members, Holds: []pb.Hold{pb.Hold_HOLD_USER}}}},
	}
	t.Chdir(t.TempDir())
	for _, name := range []string{"HOME", "PBS_DEFAULT"} {
		t.Setenv(name, "")
	}
	c := &connection{alive: t.Context()}
	call := func(line string) string {
		words := strings.Split(line, "|")
		values, err := batchCalls()[words[0]].Run(c, words[1:])
		if err != nil {
			return fmt.Sprint(errnoOf(err))
		}
		return strings.Join(values, "|")
	}
	if got := call("connect|"); got != "head" {
		t.Fatalf("connect gives %s", got)
	}
	return s, call
}

func expect(t *testing.T, call func(string) string, answers map[string]string) {
	t.Helper()
	for line, want := range answers {
		if got := call(line); got != want {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

func TestStatusCalls(t *testing.T) {
	_, call := connected(t)
	expect(t, call, map[string]string{
		"default":                 "head",
		"statjob|||job_state|||0": "1.head|1|job_state||Q|2[1].head|1|job_state||H|2[2].head|1|job_state||H",
		"statjob|summarize_arrays|2[]|JOB_NAME|||0":    "2[].head|1|Job_Name||sweep",
		"statjob|NULL|1.head|Execution_Time|||0":       "1.head|1|Execution_Time||1000",
		"statjob||1.head|exec_port|||0":                "1.head|0",
		"statjob||1.head|nonsense|||0":                 "15002",
		"statjob||9.head":                              "15001",
		"statjob||1 2":                                 "15001",
		"statjob||nosuch":                              "15020",
		"locjob||2[]":                                  "head",
		"locjob||":                                     "15001",
		"statnode||n2|state|||0":                       "n2|1|state||free",
		"statnode||n3":                                 "15064",
		"statque||nosuch":                              "15020",
		"statserver|||nonsense|||0":                    "15002",
		"selectjob||User_List||bob,carol|4":            "1.head",
		"selectjob||job_state||QR|5":                   "2[1].head|2[2].head",
		"selectjob|summarize_arrays|Job_Name||sweep|4": "2[].head",
		"selectjob||Priority||4|7":                     "1.head",
		"selectjob||Priority||5|7":                     "",
		"selectjob||Execution_Time||1000|8":            "1.head",
		"selectjob||Priority||high|7":                  "15016",
		"selectjob||Job_Name||one|7":                   "15031",
		"selectjob||Job_Name||one|2":                   "15004",
		"selectjob||nonsense||one|4":                   "15002",
	})
}

func TestEveryAttributeThatIsShownMayBeAskedFor(t *testing.T) {
	source, err := os.ReadFile("../torque/status/attributes.go")
	shown := regexp.MustCompile(`s\.add\w*\((?:[^"\n]*, )?"([\w.]+)"`).FindAllStringSubmatch(string(source), -1)
	if len(shown) == 0 {
		t.Fatalf("found no attribute: %v", err)
	}
	for _, match := range shown {
		if _, err := knownNames(match[1:]); err != nil {
			t.Error(err)
		}
	}
}

func TestExtensionsBecomeOptions(t *testing.T) {
	s, call := connected(t)
	for line, holds := range map[string]func(*pb.ControlRequest) bool{
		"deljob|deldelay=9|1":        func(r *pb.ControlRequest) bool { return r.KillDelay.Seconds == 9 && r.Remark == "" },
		"deljob|-p is text|1":        func(r *pb.ControlRequest) bool { return r.Remark == "-p is text" && !r.Force },
		"deljob|delpurge=1|1":        func(r *pb.ControlRequest) bool { return r.Force },
		"holdjob|array_range=2|2[]|": func(r *pb.ControlRequest) bool { return r.Selectors[0].Tasks[0].First == 2 && len(r.Holds) == 1 },
		"rlsjob||1|os": func(r *pb.ControlRequest) bool {
			return r.Action == pb.ControlRequest_ACTION_RELEASE && len(r.Holds) == 2
		},
		"sigjob||1|SIGUSR1": func(r *pb.ControlRequest) bool { return r.Signal == 10 },
		"rerunjob|force|1":  func(r *pb.ControlRequest) bool { return r.Force && r.Action == pb.ControlRequest_ACTION_RESCHEDULE },
		"runjob||1|n2":      func(r *pb.ControlRequest) bool { return r.Hosts[0] == "n2" },
	} {
		s.Controls = nil
		if got := call(line); got != "" || !holds(s.Controls[0]) {
			t.Errorf("%s gives %q after %v", line, got, s.Controls)
		}
	}
	s.State.Operator = false
	expect(t, call, map[string]string{
		"deljob||": "15001", "deljob||-p": "15001", "deljob|deldelay=soon|1": "15016", "holdjob||1|x": "15016", "sigjob||1|NOPE": "15015", "runjob||1|": "15007",
		"movejob||1|": "15020", "alterjob||1|init_work_dir||/|0": "15003", "alterjob||1|Priority||high|0": "15016", "alterjob||x": "15001",
	})
}

func TestSubmit(t *testing.T) {
	s, call := connected(t)
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "job.sh"), []byte("#PBS -nonsense\ntrue\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	submit := "submit||" + folder + "|job.sh|"
	got := call(submit + "all.q@head|Execution_Time||2000|0|Variable_List||PBS_O_INITDIR=/data,PBS_O_LANG=C|0|depend||afterok:1.head|0|Hold_Types||n|0")
	spec := s.submitted.GetSpec()
	if got != "3.head" || string(spec.Name) != "none" || spec.NotBefore.Seconds != 2000 || string(spec.Files.Directory) != "/data" || spec.Dependencies[0].Job != 1 {
		t.Errorf("got %s for %v", got, spec)
	}
	expect(t, call, map[string]string{
		submit + "|job_array_request||1-3|0": "3[].head",
		submit + "|nonsense||1|0":            "15002",
		submit + "|Join_Path||both|0":        "15016",
		submit + "|Execution_Time||noon|0":   "15016",
		submit + "|block||true|0":            "15016",
		submit + "all.q@elsewhere":           "15033",
		"submit||/|dev/null|":                "15044",
	})
}

func TestManager(t *testing.T) {
	_, call := connected(t)
	for _, step := range [][2]string{
		{"manager||short|0|1|resources_max|walltime|1:00:00|0", ""},
		{"statque||short|resources_max|||0", "short|1|resources_max|walltime|01:00:00"},
		{"manager||short|0|1", "15027"},
		{"manager||short|3|1|resources_max|walltime||0", ""},
		{"statque||short|resources_max|||0", "short|0"},
		{"manager||short|2|1|total_jobs||1|0", "15003"},
		{"manager||n1|2|3|properties||fast|2", ""},
		{"statnode||:fast|properties|||0", "n1|1|properties||fast"},
		{"manager||n1|0|3", "15068"},
		{"manager|||1|3", "15004"},
		{"manager||1|2|2", "15031"},
	} {
		expect(t, call, map[string]string{step[0]: step[1]})
	}
}

func TestExitStatusesGiveTheirNumbers(t *testing.T) {
	for code, want := range map[pbs.Code]errno{pbs.UnknownJob: 15001, pbs.BadArray: 15083, pbs.BadSyntax: 15131, pbs.Outage: 15033, pbs.Failure: 15012} {
		if got := errnoOf(code.With("why")); got != want {
			t.Errorf("%s is %d, want %d", code.Text, got, want)
		}
	}
}

func TestEventsComeAsTheyAreReady(t *testing.T) {
	alive, finalize := context.WithCancel(t.Context())
	q, gate := newEventQueue(alive), make(chan struct{})
	poll := func(wait bool, want string) {
		t.Helper()
		if answer, err := q.poll(wait); fmt.Sprint(answer, int(taskErrnoOf(err))) != want {
			t.Errorf("got %v and %v, want %s", answer, err, want)
		}
	}
	poll(true, "[] 17006")
	gated := func() ([]string, error) { <-gate; return []string{"late"}, nil }
	q.post("1", gated)
	poll(false, "[0 0] 0")
	q.post("2", func() ([]string, error) { return nil, os.ErrClosed })
	poll(true, "[2 17000] 0")
	gate <- struct{}{}
	poll(true, "[1 0 late] 0")
	q.post("3", gated)
	defer close(gate)
	go finalize()
	poll(true, "[] 17002")
}
