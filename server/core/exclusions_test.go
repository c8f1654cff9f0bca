package core_test

import (
	"testing"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

func TestAHostThatWaitsForItsNameServiceHoldsUpOneUserUntilItSaysOtherwise(t *testing.T) {
	r := newCluster(t)
	report := func(unanswered map[string]string) {
		r.Hosts.Reported("node1", []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Unanswered: unanswered}}}})
	}
	number := r.submit(alice, onNode1())
	for range 5 {
		r.wantPlace(number, "all.q@node1*1")
		report(map[string]string{alice.Name: "the name service does not answer"})
		r.end("node1", r.State.Job(id.Job(number)).Runs[1].Id, &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_HOST, Unfit: true})
		r.pass(time.Minute)
		r.wantPlace(number, "")

		other := r.submit(bob, onNode1())
		r.wantPlace(other, "all.q@node1*1")
		r.exit(other, 0)
		report(nil)
		r.pass(time.Second)
	}
	r.wantPlace(number, "all.q@node1*1")
}
