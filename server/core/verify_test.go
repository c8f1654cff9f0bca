package core_test

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/core"
)

func (r *rig) setVerifier(url string) {
	r.t.Helper()
	config, err := r.GetConfig(r.as(root), &pb.GetConfigRequest{})
	r.must(err)
	for _, old := range config.Objects {
		if old.Kind == pb.Kind_KIND_SETTINGS {
			changed := &pb.Object{Kind: old.Kind, Name: old.Name, Settings: []*pb.Setting{{Name: "jsv_url", Value: url}}}
			_, err = r.Configure(r.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: old, New: changed}}})
			r.must(err)
		}
	}
}

func (r *rig) planVerification(request *pb.SubmitRequest) core.Verification {
	plan, err := r.PlanVerification(r.as(alice), request)
	r.must(err)
	return plan
}

func (r *rig) submitVerified(passed core.Verification, request *pb.SubmitRequest) error {
	_, err := r.SubmitVerified(r.as(alice), passed, request, core.Enclosures{})
	return err
}

func requestToVerify() *pb.SubmitRequest {
	command := &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")}
	return &pb.SubmitRequest{RequestId: make([]byte, 16), Spec: &pb.JobSpec{Name: []byte("job"), Command: command}}
}

func TestAJobPassesThePresentVerifierOnce(t *testing.T) {
	r, request := newRig(t), requestToVerify()
	r.setVerifier("/old")
	stale := r.planVerification(request)
	r.setVerifier("/new")
	for _, passed := range []core.Verification{{}, stale} {
		if err := r.submitVerified(passed, request); !errors.Is(err, core.ErrUnverified) {
			t.Errorf("past %v: %v", passed.Program, err)
		}
	}
	r.must(r.submitVerified(r.planVerification(request), request))
	repeat := r.planVerification(request)
	if err := r.submitVerified(repeat, request); repeat.Needed() || err != nil || r.Jobs.Len() != 1 {
		t.Errorf("a repeat goes past %v: %v", repeat.Program, err)
	}
}

func TestAVerifierLendsItsRightsForThePriorityAlone(t *testing.T) {
	r, request := newRig(t), requestToVerify()
	r.setVerifier("/verifier")
	request.Spec.Priority = 10
	passed := r.planVerification(request)
	wantRefusal(t, r.submitVerified(passed, request), "priority")
	passed.Job.Prioritised, request.Holds = true, []pb.Hold{pb.Hold_HOLD_OPERATOR}
	wantRefusal(t, r.submitVerified(passed, request), "hold")
	request.Holds, request.Spec.OverrideTickets = nil, 1
	wantRefusal(t, r.submitVerified(passed, request), "override tickets")
	request.Spec.OverrideTickets = 0
	r.must(r.submitVerified(passed, request))
	if got := r.Job(1).Outline.Priority; got != 10 {
		t.Errorf("priority %d", got)
	}
}

func TestAVerifierLimitsWhatAnOwnerAlters(t *testing.T) {
	r := newRig(t)
	number := r.submit(alice, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	r.setVerifier("/verifier")
	alter := func(user *pb.User, change *pb.JobSpec, enclosed core.Enclosures) error {
		job := r.Job(id.Job(number))
		spec := proto.CloneOf(job.Spec())
		proto.Merge(spec, change)
		_, err := r.AlterVerified(r.as(user), &pb.AlterRequest{Job: number, Revision: job.Revision, Spec: spec}, enclosed)
		return err
	}
	variables, err := core.EnvironmentBlob(&pb.Environment{Exported: []*pb.Variable{{Name: []byte("A")}}})
	r.must(err)
	limit := &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: "9"}}}}
	wantRefusal(t, alter(alice, limit, core.Enclosures{Environment: variables}), "does not allow: l_hard,v")
	r.must(alter(alice, &pb.JobSpec{Name: []byte("other")}, core.Enclosures{}))
	r.must(alter(root, limit, core.Enclosures{}))
}
