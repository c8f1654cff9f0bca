package core

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/jsv"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// ErrUnverified says that a job has not been past the verifier that the site has now.
var ErrUnverified = errors.New("the job has not been verified")

// Verification is what a job must go through, or has been through. The zero value is nothing.
type Verification struct {
	Program config.Hook
	Job     jsv.Submission
	// derived is what a requisition came to, which is how the verifier is shown it.
	derived *pb.JobSpec
}

// Needed reports whether there is a program to ask.
func (v Verification) Needed() bool { return len(v.Program.Words) > 0 }

// HasVerifier reports whether new jobs go past one.
func (c *Core) HasVerifier() bool { return len(c.Site().Settings.Verifier.Words) > 0 }

// PlanVerification changes nothing. A repeat of an accepted request needs none.
func (c *Core) PlanVerification(caller Caller, request *pb.SubmitRequest) (Verification, error) {
	if _, repeated := c.Receipt(request.RequestId); repeated || !c.HasVerifier() {
		return Verification{}, nil
	}
	if request.Spec == nil || proto.Size(request.Spec) > wire.MaxSpec {
		return Verification{}, checkSpec(request.Spec)
	}
	job := jsv.Submission{SubmitRequest: request, User: caller.User, Host: caller.Host, Job: uint64(c.LastJob + 1)}
	plan := Verification{Program: c.Site().Settings.Verifier, Job: job}
	if spec := request.Spec; spec.QueueRequest != nil {
		plan.derived = proto.CloneOf(spec)
		if _, err := c.admit(newApplicant(caller, plan.derived)); err != nil {
			return Verification{}, err
		}
		spec.Hard, spec.Parallelism = proto.CloneOf(plan.derived.Hard), proto.CloneOf(plan.derived.Parallelism)
	}
	return plan, nil
}

// SubmitVerified is Submit for a request as the verification has left it.
func (c *Core) SubmitVerified(caller Caller, passed Verification, request *pb.SubmitRequest, enclosed Enclosures) (*pb.SubmitResponse, error) {
	switch _, repeated := c.Receipt(request.RequestId); {
	case repeated:
	case (passed.Needed() || c.HasVerifier()) && !reflect.DeepEqual(passed.Program, c.Site().Settings.Verifier):
		return nil, ErrUnverified
	case passed.Job.Prioritised:
		// The priority is the administrator's, and all the rest must be within the caller's own rights.
		rest := proto.CloneOf(request)
		rest.Spec.Priority = 0
		if err := c.checkSubmission(caller, rest, enclosed.Script); err != nil {
			return nil, err
		}
		if err := c.checkPrivileges(caller, &pb.JobSpec{}, rest.Spec); err != nil {
			return nil, err
		}
		caller.Caller = proto.CloneOf(caller.Caller)
		caller.Operator = true
	}
	if passed.derived != nil {
		if err := c.checkDerivedKept(passed.derived, request.Spec); err != nil {
			return nil, invalid("the site's verifier changed what it cannot: %v", err)
		}
	}
	return c.Submit(caller, request, enclosed)
}

// AlterVerified is Alter, but keeps an owner from undoing the verifier's work.
func (c *Core) AlterVerified(caller Caller, request *pb.AlterRequest, enclosed Enclosures) (*pb.AlterResponse, error) {
	job, environment := c.Job(id.Job(request.Job)), enclosed.Environment
	if c.HasVerifier() && !caller.Operator && job != nil && c.checkAlteration(caller, job, request) == nil {
		changed := jsv.Differences(job.Spec(), request.Spec)
		if environment.digest != nil && !bytes.Equal(environment.digest, job.Environment) {
			changed = append(changed, "v")
		}
		if !proto.Equal(job.Outline.QueueRequest, request.Spec.QueueRequest) {
			changed = append(changed, "l")
		}
		changed = slices.DeleteFunc(changed, func(name string) bool { return slices.Contains(c.Site().Settings.Verifiable, name) })
		if len(changed) > 0 {
			return nil, wire.Refuse(pb.Problem_KIND_DENIED,
				"rejected due to jsv_allowed_mod configuration which does not allow: %s", strings.Join(changed, ","))
		}
	}
	return c.Alter(caller, request, enclosed)
}
