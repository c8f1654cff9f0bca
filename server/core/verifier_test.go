package core_test

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/admission"
	"gridiron/server/query"
)

func (r *cluster) setVerifier(url string) {
	r.t.Helper()
	for _, old := range query.Config(r.State, r.as(root), &pb.GetConfigRequest{}).Objects {
		if old.Kind == pb.Kind_KIND_SETTINGS {
			changed := &pb.Object{Kind: old.Kind, Name: old.Name, Settings: []*pb.Setting{{Name: "jsv_url", Value: url}}}
			_, err := r.Configuration.Change(r.as(root), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: old, New: changed}}})
			r.must(err)
		}
	}
}

func (r *cluster) planVerification(request *pb.SubmitRequest) admission.Verification {
	plan, err := admission.PlanVerification(r.State, r.as(alice), request)
	r.must(err)
	return plan
}

func (r *cluster) submitVerified(passed admission.Verification, request *pb.SubmitRequest) error {
	_, err := r.Jobs.Submit(r.as(alice), request, admission.Inputs{}, passed)
	return err
}

func requestToVerify() *pb.SubmitRequest {
	command := &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")}
	return &pb.SubmitRequest{RequestId: make([]byte, 16), Spec: &pb.JobSpec{Name: []byte("job"), Command: command}}
}

func TestAJobPassesThePresentVerifierOnce(t *testing.T) {
	r, request := newCluster(t), requestToVerify()
	r.setVerifier("/old")
	stale := r.planVerification(request)
	r.setVerifier("/new")
	for _, passed := range []admission.Verification{{}, stale} {
		if err := r.submitVerified(passed, request); !errors.Is(err, admission.ErrUnverified) {
			t.Errorf("past %v: %v", passed.Program, err)
		}
	}
	r.must(r.submitVerified(r.planVerification(request), request))
	repeat := r.planVerification(request)
	if err := r.submitVerified(repeat, request); repeat.Needed() || err != nil || r.State.Jobs.Len() != 1 {
		t.Errorf("a repeat goes past %v: %v", repeat.Program, err)
	}
}

func TestAVerifierLendsItsRightsForThePriorityAlone(t *testing.T) {
	r, request := newCluster(t), requestToVerify()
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
	if got := r.State.Job(1).SchedSpec.Priority; got != 10 {
		t.Errorf("priority %d", got)
	}
}

func TestAVerifierLimitsWhatAnOwnerAlters(t *testing.T) {
	r := newCluster(t)
	number := r.submit(alice, &pb.JobSpec{}, pb.Hold_HOLD_USER)
	r.setVerifier("/verifier")
	alter := func(user *pb.User, change *pb.JobSpec, inputs admission.Inputs) error {
		job := r.State.Job(id.Job(number))
		spec := proto.CloneOf(job.Spec())
		proto.Merge(spec, change)
		_, err := r.Jobs.Alter(r.as(user), &pb.AlterRequest{Job: number, Revision: job.Revision, Spec: spec}, inputs)
		return err
	}
	variables, err := admission.EnvironmentBlob(&pb.Environment{Exported: []*pb.Variable{{Name: []byte("A")}}})
	r.must(err)
	limit := &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: "9"}}}}
	wantRefusal(t, alter(alice, limit, admission.Inputs{Environment: variables}), "does not allow: l_hard,v")
	r.must(alter(alice, &pb.JobSpec{Name: []byte("other")}, admission.Inputs{}))
	r.must(alter(root, limit, admission.Inputs{}))
}
