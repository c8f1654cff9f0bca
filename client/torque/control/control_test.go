package control

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client/clienttest"
	"gridiron/client/render"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

func actions(s *clienttest.Server) []pb.ControlRequest_Action {
	return render.Map(s.Controls, (*pb.ControlRequest).GetAction)
}

func TestCommandLinesBecomeRequests(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	seven := func(tasks ...*pb.Range) []*pb.Selector { return []*pb.Selector{{Job: []byte("7"), Tasks: tasks}} }
	for _, test := range []struct {
		command func([]string) int
		line    string
		want    *pb.ControlRequest
	}{
		{Qdel, "-W 5 -m why 7[2].head", &pb.ControlRequest{
			Action: pb.ControlRequest_ACTION_DELETE, Remark: "why", KillDelay: &durationpb.Duration{Seconds: 5}, Selectors: seven(taskset.Single(2)),
		}},
		{Qhold, "7[] -t 1-3 -h so", &pb.ControlRequest{
			Action: pb.ControlRequest_ACTION_HOLD, Holds: []pb.Hold{pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}, Selectors: seven(&pb.Range{First: 1, Last: 3, Step: 1}),
		}},
		{Qsig, "7", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_SIGNAL, Signal: 15, Selectors: seven()}},
		{Qsig, "-s sigkill 7", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_SIGNAL, Signal: 9, Selectors: seven()}},
		{Qrerun, "-f 7", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_RESCHEDULE, Force: true, Selectors: seven()}},
		{Qrun, "-H n1:ppn=2+n2/0 7", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_START, Hosts: []string{"n1", "n2"}, Selectors: seven()}},
	} {
		s.Controls = nil
		clienttest.Expect(t, test.command, test.line, "")
		if len(s.Controls) != 1 || !proto.Equal(s.Controls[0], test.want) {
			t.Errorf("%s sends %v, want %v", test.line, s.Controls, test.want)
		}
	}
}

func TestOnlyTheReleaseOfAUsersHoldClearsAnError(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qrls, "7", "")
	clienttest.Expect(t, Qrls, "-h o 7", "")
	want := []pb.ControlRequest_Action{pb.ControlRequest_ACTION_RELEASE, pb.ControlRequest_ACTION_CLEAR_ERROR, pb.ControlRequest_ACTION_RELEASE}
	if !slices.Equal(actions(s), want) {
		t.Errorf("got %v", actions(s))
	}
}

func TestAllMeansEveryListedJobToQdelAlone(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	s.State.Jobs = []*pb.JobStatus{{Id: 3}, {Id: 4, Array: true}}
	for line, want := range map[string]string{"all": "3,4", "-t 2 ALL": "4"} {
		s.Controls = nil
		clienttest.Expect(t, Qdel, line, "")
		if got := render.Commas(s.Controls[0].Selectors, func(s *pb.Selector) string { return string(s.Job) }); got != want {
			t.Errorf("qdel %s deletes %s, want %s", line, got, want)
		}
	}
	clienttest.Expect(t, Qhold, "all", "! qhold: illegally formed job identifier: all\nexit 1")
}

func TestABadIDDoesNotStopTheOthers(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qhold, "x 6.elsewhere 7", `! qhold: illegally formed job identifier: x
! qhold: Unknown Job Id Error MSG=this server is head, and cannot locate job 6.elsewhere
exit 153`)
	if selectors := s.Controls[0].Selectors; len(selectors) != 1 || string(selectors[0].Job) != "7" {
		t.Errorf("got %v", selectors)
	}
	clienttest.ExpectParts(t, Qdel, "-t 1 7", "-t needs a whole array", "exit 235")
	clienttest.ExpectParts(t, Qdel, "", "! qdel: name a job\n! usage: qdel", "exit 2")
	clienttest.Expect(t, Qsig, "-s 65 7", "! qsig: Unknown/illegal signal name 65\nexit 167")
}

func TestWhatTorqueLeavesToOperatorsIsNotSent(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	s.State.Operator = false
	clienttest.ExpectParts(t, Qdel, "-p 7", "Unauthorized Request", "exit 159")
	clienttest.ExpectParts(t, Qsig, "-s suspend 7", "exit 159")
	clienttest.ExpectParts(t, Qrerun, "7", "exit 159")
	clienttest.ExpectParts(t, Qrun, "7", "exit 2")
	if len(s.Controls) > 0 {
		t.Errorf("the server got %v", actions(s))
	}
}

func TestOutcomesHaveTorquesWordsAndStatuses(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	s.State.Jobs = []*pb.JobStatus{{Id: 7, Array: true, Spec: &pb.JobSpec{Tasks: []*pb.Range{{First: 0, Last: 3, Step: 1}}}}}
	expect := func(command func([]string) int, line string, result pb.Outcome_Result, want string) {
		t.Helper()
		s.Outcomes = []*pb.Outcome{{Result: result, Job: 7}}
		clienttest.Expect(t, command, line, want)
	}
	expect(Qdel, "7", pb.Outcome_RESULT_UNDER_WAY, "")
	expect(Qdel, "7", pb.Outcome_RESULT_NO_SUCH_JOB, "! qdel: nonexistent job id: 7\nexit 153")
	expect(Qhold, "7", pb.Outcome_RESULT_NO_SUCH_JOB, "! qhold: Unknown Job Id Error MSG=cannot locate job 7.head\nexit 153")
	expect(Qsig, "7", pb.Outcome_RESULT_NOT_RUNNING, "! qsig: Request invalid for state of job 7.head\nexit 170")
	expect(Qrerun, "7", pb.Outcome_RESULT_NOT_RERUNNABLE, "! qrerun: job is not rerunnable MSG=job 7.head not rerunnable 7.head\nexit 192")
	// The server says the same of a member that has ended, and of one that the array never had.
	expect(Qdel, "7[3]", pb.Outcome_RESULT_NO_SUCH_TASK, "! qdel: Request invalid for state of job MSG=invalid state for job - COMPLETE 7[3].head\nexit 170")
	expect(Qdel, "7[4]", pb.Outcome_RESULT_NO_SUCH_TASK, "! qdel: nonexistent job id: 7[4]\nexit 153")
}
