package control

import (
	"context"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/client/clienttest"
	"gridiron/client/render"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

type cluster struct{ *clienttest.Server }

// ControlQueues knows only all.q, whose instance on n2 is disabled.
func (c cluster) ControlQueues(_ context.Context, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	outcomes := []*pb.QueueOutcome{{Result: pb.QueueOutcome_RESULT_NO_SUCH_QUEUE, Instance: request.Patterns[0]}}
	if request.Patterns[0] == "all.q" {
		outcomes = []*pb.QueueOutcome{{Result: pb.QueueOutcome_RESULT_DONE, Instance: "all.q@n1"}, {Result: pb.QueueOutcome_RESULT_UNCHANGED, Instance: "all.q@n2"}}
	}
	return &pb.ControlQueuesResponse{Caller: c.Caller, Outcomes: outcomes}, nil
}

func (c cluster) CancelReservations(context.Context, *pb.CancelReservationsRequest) (*pb.CancelReservationsResponse, error) {
	return &pb.CancelReservationsResponse{Caller: c.Caller, Outcomes: c.Outcomes}, nil
}

func serve(t *testing.T) cluster { return clienttest.Serve(t, cluster{clienttest.New()}) }

func outcome(result pb.Outcome_Result, tasks ...uint32) *pb.Outcome {
	return &pb.Outcome{Result: result, Job: 7, Host: "n1", Tasks: render.Map(tasks, taskset.Single)}
}

func TestCommandLinesBecomeRequests(t *testing.T) {
	c := serve(t)
	job := func(name string, tasks ...*pb.Range) *pb.Selector {
		return &pb.Selector{Job: []byte(name), Tasks: tasks}
	}
	for _, test := range []struct {
		command func([]string) int
		line    string
		want    *pb.ControlRequest
	}{
		{Qdel, "-f 7.2,a.b 8 -t 1-9:2", &pb.ControlRequest{
			Action: pb.ControlRequest_ACTION_DELETE, Force: true,
			Selectors: []*pb.Selector{job("7", taskset.Single(2)), job("a.b"), job("8", &pb.Range{First: 1, Last: 9, Step: 2})},
		}},
		{Qdel, "-u bob,eve", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Users: []string{"bob", "eve"}, Selectors: []*pb.Selector{{}}}},
		{Qhold, "all", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_HOLD, Holds: []pb.Hold{pb.Hold_HOLD_USER}, Selectors: []*pb.Selector{job("*")}}},
		{Qrls, "-h o,s 7", &pb.ControlRequest{
			Action: pb.ControlRequest_ACTION_RELEASE, Holds: []pb.Hold{pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM}, Selectors: []*pb.Selector{job("7")},
		}},
		// A word that names no queue is tried as a job, and -f counts wherever it stands.
		{Qmod, "-r 7 named -f", &pb.ControlRequest{Action: pb.ControlRequest_ACTION_RESCHEDULE, Force: true, Selectors: []*pb.Selector{job("7"), job("named")}}},
	} {
		c.Controls = nil
		clienttest.Expect(t, test.command, test.line, "")
		if len(c.Controls) != 1 || !proto.Equal(c.Controls[0], test.want) {
			t.Errorf("%s sends %v, want %v", test.line, c.Controls, test.want)
		}
	}
}

func TestAMisuseActsOnNothing(t *testing.T) {
	const hint = "! usage: qdel [options] job[.tasks],...; see qdel -help\n"
	c := serve(t)
	clienttest.Expect(t, Qdel, `-u ann ""`, "! qdel: \"\": this names no job\n"+hint+"exit 1")
	clienttest.Expect(t, Qdel, `-u "" 7`, "! qdel: \"-u\": this names no user\n"+hint+"exit 1")
	clienttest.Expect(t, Qdel, "-t 1 7", "! qdel: \"-t\": the option must follow a job\n"+hint+"exit 1")
	clienttest.ExpectParts(t, Qdel, "", "! usage: qdel", "! ERROR! no option argument\nexit 1")
	clienttest.ExpectParts(t, Qhold, "-x 7", "exit 2")
	clienttest.ExpectParts(t, Qhold, "-h ux 7", "exit 7")
	clienttest.ExpectParts(t, Qmod, "7", "first say what to do", "exit 1")
	clienttest.ExpectParts(t, Qmod, "-d 7.2", "a queue has no tasks", "exit 1")
	if len(c.Controls) > 0 {
		t.Errorf("the server got %v", c.Controls)
	}
}

// Refusals go to standard output, as in Grid Engine.
func TestOutcomesHaveGridEnginesWords(t *testing.T) {
	c := serve(t)
	const done, unchanged, noJob = pb.Outcome_RESULT_DONE, pb.Outcome_RESULT_UNCHANGED, pb.Outcome_RESULT_NO_SUCH_JOB
	expect := func(command func([]string) int, line, want string, outcomes ...*pb.Outcome) {
		t.Helper()
		c.Outcomes = outcomes
		clienttest.Expect(t, command, line, want)
	}
	expect(Qdel, "7", "ann has deleted job-array tasks 1-5:2 of job 7", outcome(done, 1, 3, 5))
	expect(Qdel, "7", "ann has deleted job-array tasks 1,2,5 of job 7", outcome(done, 1, 2, 5))
	expect(Qdel, "7", "ann has registered the job-array task 7.2 for deletion", outcome(pb.Outcome_RESULT_UNDER_WAY, 2))
	expect(Qdel, "7", "job 7 is already in deletion", outcome(unchanged, 1), outcome(unchanged, 2))
	expect(Qdel, "7", "denied: job \"7\" does not exist\nexit 1", outcome(noJob))
	expect(Qdel, "name", "The job name of user(s) ann does not exist\nexit 1", outcome(noJob))
	expect(Qdel, "-u bob", "There is no job registered for the following users: bob\nexit 1", outcome(noJob))
	expect(Qdel, "7.4", "job \"7\" task \"4\" does not exist\nexit 1", outcome(pb.Outcome_RESULT_NO_SUCH_TASK))
	expect(Qdel, "7", "job 7: host unreachable\nexit 1", outcome(pb.Outcome_RESULT_HOST_UNREACHABLE))

	expect(Qhold, "7", "modified hold of job-array task 7.1\nmodified hold of job-array task 7.2", outcome(done, 1, 2))
	expect(Qhold, "7", "modified hold of job-array tasks 1-5000:1 of job 7", &pb.Outcome{Result: done, Job: 7, Tasks: []*pb.Range{{First: 1, Last: 5000, Step: 1}}})
	expect(Qrls, "7.1-9", "", outcome(pb.Outcome_RESULT_NO_SUCH_TASK))
	// The first refusal decides the exit status.
	expect(Qrls, "-h o 7", "denied: \"ann\" must be operator to remove operator hold\ndenied: job \"7\" does not exist\nexit 10",
		outcome(pb.Outcome_RESULT_NEEDS_OPERATOR), outcome(noJob))

	expect(Qmod, "-sj 7", "ann - suspended job 7", outcome(done))
	expect(Qmod, "-usj 7", "ann - job 7 is already unsuspended", outcome(unchanged))
	expect(Qmod, "-f -rj 7", "Forced rescheduling of job 7 on host n1", outcome(done))
	expect(Qmod, "-cj 7", "Job 7 is not in error state\nexit 1", outcome(unchanged))
	expect(Qmod, "-cj *", "Job 7 is not in error state\nann@head cleared error state of job 7", outcome(unchanged), outcome(done))
	expect(Qmod, "-d all.q other.q", `ann@head changed state of "all.q@n1" (disabled)
Queue instance "all.q@n2" is already in the specified state: disabled
invalid queue "other.q"
exit 1`)

	expect(Qrdel, "7", "ann has deleted advance_reservation 7", outcome(done))
	expect(Qrdel, "night", "denied: advance_reservation \"night\" does not exist\nexit 1", outcome(noJob))
}

func TestOnlyAnOperatorForcesADeletion(t *testing.T) {
	c := serve(t)
	c.Outcomes = []*pb.Outcome{outcome(pb.Outcome_RESULT_DONE)}
	clienttest.Expect(t, Qdel, "-f 7", "ann forced the deletion of job 7")
	c.Caller.Operator = false
	clienttest.ExpectParts(t, Qdel, "-f 7", "! qdel: only an operator can force a deletion")
}
