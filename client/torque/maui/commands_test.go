package maui

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/clienttest"
	"gridiron/client/reach"
	"gridiron/client/render"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.Local)

func at(minutes time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(noon.Add(minutes * time.Minute))
}

func shares(host string, slots uint32) []*pb.Share {
	return []*pb.Share{{Queue: "batch", Host: host, Slots: slots}}
}

const hostileName = "a\"<&\x1b"

// serve makes a cluster of two nodes with two processors each. Job 1 runs, 2 and 3 are idle, and the rest are blocked.
func serve(t *testing.T) *clienttest.Server {
	s := clienttest.Serve(t, clienttest.New())
	for _, name := range []string{"n1", "n2"} {
		key := config.Key{Kind: pb.Kind_KIND_NODE, Name: name}
		s.Config[key] = config.Template(key, config.Processors, "2")
	}
	walltime, _ := reslist.Translate(reslist.Walltime, "1:00:00")
	add := func(owner, reason string, w *pb.WaitingTasks) *pb.JobStatus {
		j := &pb.JobStatus{
			Id: uint64(len(s.State.Jobs) + 1), Name: []byte("x"), Owner: owner, User: &pb.User{Group: "staff"}, Submitted: at(-30), Slots: 2, Queue: "batch", Reason: reason,
			Spec: &pb.JobSpec{SingleQueue: true, Hard: &pb.ResourceRequest{Resources: []*pb.Resource{walltime}}},
		}
		if w != nil {
			j.Array, j.Waiting = w.Tasks != nil, []*pb.WaitingTasks{w}
			w.Tasks = render.IfElse(j.Array, w.Tasks, []*pb.Range{{First: 1, Last: 1, Step: 1}})
		}
		s.State.Jobs = append(s.State.Jobs, j)
		return j
	}
	runs := add("ann", "", nil)
	runs.Name, runs.Spec.Account, runs.Runs = []byte(hostileName), "two words", []*pb.RunStatus{{Started: at(-20), Allocation: &pb.Allocation{Shares: shares("n1", 2)}}}
	add("bob", "priority", &pb.WaitingTasks{}).Priorities = &pb.JobPriority{Place: 2}
	add("ann", "resources", &pb.WaitingTasks{}).Priorities = &pb.JobPriority{Place: 1}
	add("bob", "quota", &pb.WaitingTasks{}).Obstacles = []*pb.Obstacle{{Kind: pb.Obstacle_KIND_QUOTA, Reason: "max_user_run is 1"}}
	add("bob", "never", &pb.WaitingTasks{})
	add("ann", "", &pb.WaitingTasks{Holds: []pb.Hold{pb.Hold_HOLD_USER}, Tasks: []*pb.Range{{First: 1, Last: 3, Step: 2}}})
	add("ann", "", &pb.WaitingTasks{WaitsForJobs: true}).After = []uint64{1}
	s.State.Now, s.State.Hosts = at(0), []*pb.HostStatus{{Name: "n1", Used: 2}, {Name: "n2"}}
	s.State.Backfill = []*pb.BackfillReservation{{Job: 3, Start: at(40), Shares: shares("n1", 2)}}
	ended := func(number uint64, verdict *pb.Verdict) *pb.AccountingRecord {
		return &pb.AccountingRecord{
			Job: number, Owner: "ann", EnteredQueue: "batch", Queue: "batch", Host: "n2", Slots: 1, Submitted: at(-9), Started: at(-8), Ended: at(-7),
			Verdict: verdict, Disposition: pb.Disposition_DISPOSITION_DONE,
		}
	}
	// Job 8 has been retried.
	s.Records = []*pb.AccountingRecord{
		ended(8, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 1}), ended(8, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 3}),
		ended(9, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED}),
	}
	return s
}

func TestShowqHasMauisLayout(t *testing.T) {
	serve(t)
	clienttest.Expect(t, showq.Run, "", `ACTIVE JOBS--------------------
JOBNAME            USERNAME      STATE  PROC   REMAINING            STARTTIME

1                       ann    Running     2    00:40:00  Fri Jan  1 11:40:00

     1 Active Job        2 of    4 Processors Active (50.00%)
                         1 of    2 Nodes Active      (50.00%)

IDLE JOBS----------------------
JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME

3                       ann       Idle     2     1:00:00  Fri Jan  1 11:30:00
2                       bob       Idle     2     1:00:00  Fri Jan  1 11:30:00

2 Idle Jobs

BLOCKED JOBS----------------
JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME

4                       bob       Idle     2     1:00:00  Fri Jan  1 11:30:00
5                       bob   Deferred     2     1:00:00  Fri Jan  1 11:30:00
6[1]                    ann       Hold     2     1:00:00  Fri Jan  1 11:30:00
6[3]                    ann       Hold     2     1:00:00  Fri Jan  1 11:30:00
7                       ann       Hold     2     1:00:00  Fri Jan  1 11:30:00

Total Jobs: 8   Active Jobs: 1   Idle Jobs: 2   Blocked Jobs: 5`)
	clienttest.ExpectParts(t, showq.Run, "-u bob", "0 Active Jobs       2 of    4", "Total Jobs: 3 ")
	clienttest.ExpectParts(t, showq.Run, "-i", " 3* ", " 2  ", "Jobs: 2  Total Backlog:  4.00 ProcHours  (1.00 Hours)")
	clienttest.ExpectParts(t, showq.Run, "-b -v", "4.head       bob is held back by a quota: max_user_run is 1", "'Deferred' can never run", "'Hold' waits for job 1 to end")
}

func TestAClosedNodeCountsOnlyWhileJobsHaveIt(t *testing.T) {
	s := serve(t)
	s.State.Hosts = []*pb.HostStatus{{Name: "n1", Used: 1, Unreachable: true}, {Name: "n2", Fault: "its disk is full"}}
	clienttest.ExpectParts(t, showq.Run, "", "1 of    1 Processors", "1 of    1 Nodes")
	clienttest.ExpectParts(t, showstate.Run, "", "[*][#]")
	clienttest.ExpectParts(t, checknode.Run, "n2", "State:      Down", "NOTE:  its disk is full")
	clienttest.ExpectParts(t, Find("mdiag").Run, "-n", "Down   0:2 ", "(Active: 0  Idle: 0  Down: 2)")
}

func TestXMLHasWhatMoabsToolsRead(t *testing.T) {
	serve(t)
	type element struct {
		JobID          string `xml:",attr"`
		JobName        string `xml:",attr"`
		State          string `xml:",attr"`
		BlockReason    string `xml:",attr"`
		CompletionCode string `xml:",attr"`
	}
	// TARDIS joins two documents like this.
	text := clienttest.Run(t, showq.Run, "--noblock --xml") + clienttest.Run(t, showq.Run, "-c --xml -w user=ann")
	var data struct {
		Queues []struct {
			Option string    `xml:"option,attr"`
			Count  int       `xml:"count,attr"`
			Jobs   []element `xml:"job"`
		} `xml:"queue"`
	}
	if err := xml.Unmarshal([]byte(strings.ReplaceAll(strings.ReplaceAll(text, "\n", ""), "</Data><Data>", "")), &data); err != nil {
		t.Fatal(err)
	}
	const want = `[{active 1 [{1 a"<&\x1b Running  }]} {eligible 2 [{3 x Idle  } {2 x Idle  }]} {blocked 5 [{4 x Idle ActivePolicy } {5 x Deferred NoResources } ` +
		`{6[1] x-1 UserHold Hold } {6[3] x-3 UserHold Hold } {7 x Idle Dependency }]} {completed 2 [{8  Completed  3} {9  Removed  CNCLD(271)}]}]`
	if got := fmt.Sprint(data.Queues); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	clienttest.ExpectParts(t, Find("mdiag").Run, "-j 1.head --xml", `State="Running"`, `AllocNodeList="n1:2"`)
	clienttest.ExpectParts(t, checkjob.Run, "--xml 8 6[3] 99", `CompletionCode="3"`, `JobID="6[3]"`, "</Data>", "cannot locate job '99'", "exit 1")
	clienttest.ExpectParts(t, checkjob.Run, "--xml 99", `<Error code="700">server rejected request - invalid job specified: 99</Error>`, "exit 1")
	clienttest.ExpectParts(t, checknode.Run, "--format=xml n1", `JOBLIST="1"`, `NODESTATE="Busy"`, `RAPROC="0"`)
}

func TestCheckjobEndsWithWhyAJobWaits(t *testing.T) {
	s := serve(t)
	for word, want := range map[string]string{
		"3":   "Reservation '3' (00:40:00 -> 1:40:00  Duration: 1:00:00)\nPE:  2.00  StartPriority:  0\njob cannot run in partition DEFAULT (it waits for resources)\n",
		"4":   "cannot select job 4 for partition DEFAULT (rejected by policy): it is held back by a quota: max_user_run is 1\n",
		"6[]": "cannot select job 6[1] for partition DEFAULT (non-idle state 'Hold'): it is held: it has a user hold\n",
	} {
		if got := clienttest.Run(t, checkjob.Run, word); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("checkjob %s gives\n%s", word, got)
		}
	}
	for _, word := range []string{"8", "0", "6[2]", "1[]", "1.elsewhere", "x"} {
		clienttest.Expect(t, checkjob.Run, word, "! ERROR:    'checkjob' failed\n! ERROR:  cannot locate job '"+word+"'\nexit 1")
	}
	s.State.HiddenJobs = []uint64{20}
	clienttest.ExpectParts(t, checkjob.Run, "20", "not authorized", "exit 1")
}

func TestStartsAndWindows(t *testing.T) {
	s := serve(t)
	s.State.Jobs[2].StartEstimate, s.State.TrialStart = &pb.StartEstimate{Start: at(40)}, at(100)
	clienttest.Expect(t, showstart.Run, "3 7 4@60", `job 3 requires 2 procs for 1:00:00
Earliest start in         00:40:00 on Fri Jan  1 12:40:00
Earliest completion in     1:40:00 on Fri Jan  1 13:40:00
Best Partition: DEFAULT

job 7 requires 2 procs for 1:00:00
cannot determine start time: it waits for job 1 to end

job 4@60 requires 4 procs for 00:01:00
Earliest start in          1:40:00 on Fri Jan  1 13:40:00
Earliest completion in     1:41:00 on Fri Jan  1 13:41:00
Best Partition: DEFAULT
`)
	s.State.Windows = []*pb.BackfillWindow{{Until: at(40), Shares: shares("n2", 2)}, {Shares: shares("n2", 1)}}
	const short, long = "  2 procs available for      00:40:00\n", "  1 proc available with no timelimit\n"
	for line, want := range map[string]string{"": short + long, "-r 2": short, "-d 40:01": long, "-n 2": "no procs available\n"} {
		clienttest.ExpectParts(t, showbf.Run, line, "12:00:00\n\n"+want+"\n")
	}
	clienttest.ExpectParts(t, showbf.Run, "-S", "n2     1      0       1       0         INFINITY\n", "n2     2      0       1       0         00:40:00\n")
}

func TestControlsSendWhatTorquesCommandsWould(t *testing.T) {
	s := serve(t)
	for line, want := range map[string]string{
		"canceljob 1.head 6[3]":           "DELETE [] 1 6[3]",
		"mjobctl -c 2,3":                  "DELETE [] 2 3",
		"mjobctl -c -w state=UserHold":    "DELETE [] 6[1-3]",
		"mjobctl -c -w user=bob 1 2":      "DELETE [] 2",
		"sethold 2":                       "HOLD [HOLD_USER HOLD_OPERATOR HOLD_SYSTEM] 2",
		"sethold -b 2":                    "HOLD [HOLD_OPERATOR] 2",
		"mjobctl -h 2":                    "HOLD [HOLD_USER] 2",
		"mjobctl -u System 2":             "RELEASE [HOLD_SYSTEM] 2",
		"releasehold -u 2":                "RELEASE [HOLD_USER] 2 CLEAR_ERROR [] 2",
		"mjobctl -N signal=usr1 1":        "SIGNAL [] 1",
		"runjob -f 4":                     "START [] 4",
		"runjob 4":                        "",
		"runjob -f 7":                     "",
		"canceljob 1.elsewhere":           "",
		"canceljob --host=elsewhere 1":    "",
		`mjobctl -c -w user=bob ""`:       "",
		"mjobctl -c -w user=":             "",
		"mjobctl -c":                      "",
		"mjobctl -c -s 1":                 "",
		"mjobctl -c --xml 1":              "",
		"mjobctl -c -w partition=DEFAULT": "",
	} {
		s.Controls = nil
		name, rest, _ := strings.Cut(line, " ")
		said := clienttest.Run(t, Find(name).Run, rest)
		if got := describeControls(s.Controls); got != want || strings.HasSuffix(said, "exit 1") != (want == "") {
			t.Errorf("%s sends %q, and says %q", line, got, said)
		}
	}
}

func describeControls(requests []*pb.ControlRequest) string {
	var words []string
	for _, r := range requests {
		words = append(words, strings.TrimPrefix(r.Action.String(), "ACTION_"), fmt.Sprint(r.Holds))
		for _, s := range r.Selectors {
			words = append(words, string(s.Job)+render.Commas(s.Tasks, func(r *pb.Range) string {
				return fmt.Sprint("[", r.First, render.If(r.Last > r.First, fmt.Sprint("-", r.Last)), "]")
			}))
		}
	}
	return strings.Join(words, " ")
}

func TestAUserActsOnlyOnTheirOwn(t *testing.T) {
	s := serve(t)
	s.Caller = &pb.Caller{User: &pb.User{Name: "bob"}}
	clienttest.Run(t, sethold.Run, "ALL")
	clienttest.ExpectParts(t, runjob.Run, "2", "user 'bob' is not authorized to execute command 'runjob'", "exit 1")
	if got := describeControls(s.Controls); got != "HOLD [HOLD_USER] 2 4 5" {
		t.Errorf("bob sends %s", got)
	}
	s.Outcomes = []*pb.Outcome{{Result: pb.Outcome_RESULT_NOT_OWNER}, {Selector: 1, Result: pb.Outcome_RESULT_DONE}, {Selector: 2, Result: pb.Outcome_RESULT_ENDED}}
	clienttest.Expect(t, canceljob.Run, "1 2 8", `

job '2' cancelled

! ERROR:    'canceljob' failed
! ERROR:  user bob is not authorized to cancel job '1'
! ERROR:  cannot locate job '8'
! ERROR:  invalid job specified (8)
exit 1`)
}

func TestEveryCommandHelpsAndRefusesAlike(t *testing.T) {
	t.Setenv(hostfs.SocketVariable, t.TempDir()+"/none")
	t.Setenv(reach.TimeoutVariable, "0s")
	for _, c := range all() {
		usage := "usage: " + c.Synopsis().Name
		for _, line := range []string{"-h", "-help", "--help"} {
			if got := clienttest.Run(t, c.Run, line); !strings.HasPrefix(got, usage) {
				t.Errorf("%s gives %s", line, got)
			}
		}
		clienttest.ExpectParts(t, c.Run, "-Z", "! "+usage, "exit 1")
	}
	clienttest.ExpectParts(t, showbf.Run, "--xml", "unrecognized option", "exit 1")
	clienttest.ExpectParts(t, checkjob.Run, "--xml 1", "! ERROR:    cannot send request to server (server may not be running)", "exit 1")
}

func TestManualHasEveryOption(t *testing.T) {
	text, err := os.ReadFile("../../../docs/reference/maui.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, synopsis := range Synopses() {
		var rows string
		for _, o := range synopsis.Options {
			if !strings.HasPrefix(o.Name, "--") {
				rows += fmt.Sprintf("| `%s` | %s |\n", strings.ReplaceAll(strings.TrimSpace(o.Name+" "+o.Argument), "|", `\|`), o.Help)
			}
		}
		if !strings.Contains(string(text), rows) || !strings.Contains(string(text), "`"+synopsis.Name) {
			t.Errorf("the manual lacks <%s>\n%s</>", synopsis.Name, rows)
		}
	}
}

// reserving also takes reservations, and lists them.
type reserving struct{ *clienttest.Server }

func (s reserving) Reserve(_ context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	r := request.Reservation
	r.Id, r.Start = uint64(len(s.State.Reservations)+1), cmp.Or(r.Start, s.State.Now)
	r.End = cmp.Or(r.End, timestamppb.New(r.Start.AsTime().Add(request.Duration.AsDuration())))
	s.State.Reservations = append(s.State.Reservations, &pb.ReservationStatus{Reservation: r})
	return &pb.ReserveResponse{Id: r.Id}, nil
}

func TestReservations(t *testing.T) {
	s := clienttest.Serve(t, reserving{serve(t)})
	s.State.Reservations = []*pb.ReservationStatus{{Reservation: &pb.Reservation{
		Spec: &pb.JobSpec{Name: []byte("dev")}, Start: at(-60), End: at(60), WholeHosts: &pb.WholeHosts{Hosts: []string{"n2"}, Queues: []string{"a", "b"}, Standing: true},
	}}}
	clienttest.Expect(t, setres.Run, "-n maint -s 14:00 -d 4:00:00 ALL", "reservation created\n\n\nreservation 'maint.0' created on 2 nodes (4 tasks)\nn1:1\nn2:1\n\n")
	clienttest.ExpectParts(t, setres.Run, "-n maint -u bob:ann N2", "'maint.1' created on 1 node (2 tasks)")
	for _, line := range []string{"n", "n1,n9", "n(", "TASKS==0", "-f gpu ALL", `-s "" ALL`, "-e +1 -d 1 ALL", "-e 25:00 ALL", ""} {
		clienttest.ExpectParts(t, setres.Run, line, "! ERROR:", "exit 1")
	}
	clienttest.Expect(t, showres.Run, "", `Reservations

ReservationID       Type S       Start         End    Duration    N/P    StartTime

1                    Job R   -00:20:00    00:40:00     1:00:00    1/2    Fri Jan  1 11:40:00
3                    Job I    00:40:00     1:40:00     1:00:00    1/2    Fri Jan  1 12:40:00
dev.0.0             User -    -1:00:00     1:00:00     2:00:00    1/2    Fri Jan  1 11:00:00
maint.0             User -     2:00:00     6:00:00     4:00:00    2/4    Fri Jan  1 14:00:00
maint.1             User -    00:00:00    INFINITY    INFINITY    1/2    Fri Jan  1 12:00:00

5 reservations located
`)
	clienttest.ExpectParts(t, Find("diagnose").Run, "-r dev --host=head", `
    Flags: STANDINGRES
    ACL: RES==dev.0.0= CLASS==a+:==b+
    CL:  RES==dev.0.0
    Task Resources: PROCS: 2
    Attributes (HostList='n2')
`, "Active Reserved Processors: 2")
	clienttest.ExpectParts(t, releaseres.Run, "dev.0.0 1", "SRCFG", "cannot locate reservation '1'", "exit 1")
}

func TestPartitionsPrioritiesAndFairShare(t *testing.T) {
	s := serve(t)
	set := func(kind pb.Kind, name string, settings ...string) {
		key := config.Key{Kind: kind, Name: name}
		s.Config[key] = config.Template(key, settings...)
	}
	s.State.Jobs[2].Priorities = &pb.JobPriority{Score: 0.75, ResourceUrgency: 1000 - 300, FairShareUrgency: -300, WaitingUrgency: 100}
	clienttest.ExpectParts(t, Find("diagnose").Run, "-p", "\n3                           750 ")
	set(pb.Kind_KIND_PARAMETERS, config.Global, "FSPOLICY", "DEDICATEDPS", "FSDECAY", "0.8")
	clienttest.ExpectParts(t, Find("diagnose").Run, "-p", " -200 ", " 75.0( -300.0)  25.0(  100.0) ")

	s.State.FairShares = []*pb.FairShare{{Kind: pb.FairShare_KIND_USER, Name: "ann", Used: 80, Target: 50}, {Kind: pb.FairShare_KIND_GROUP, Name: "staff", Used: 100}}
	clienttest.ExpectParts(t, Find("diagnose").Run, "-f", "Depth: 8 intervals   Interval Length: 12:00:00   Decay Rate: 0.80",
		"USER\n-------------\nann*             80.00  50.00    80.00\n", "GROUP\n-------------\nstaff           100.00 -------  100.00\n")

	set(pb.Kind_KIND_NODE_POLICY, "n2", "PARTITION", "new", "FEATURES", "ib")
	s.State.Jobs[1].Spec.Parallelism = &pb.Parallelism{Partitions: []string{"DEFAULT"}}
	clienttest.ExpectParts(t, showq.Run, "-p new", "0 Active Jobs       0 of    2", "1 Idle Job ")
	clienttest.ExpectParts(t, Find("diagnose").Run, "-n -t new", " new ", "[ib]", "Total Nodes: 1 ")
	clienttest.ExpectParts(t, showq.Run, "-p old", "cannot locate partition 'old'", "exit 1")
}
