package admission

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/jsv"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// ErrUnverified says that a job has not been past the verifier that the site has now.
var ErrUnverified = errors.New("the job has not been verified")

// Verification is what a job must go through, or has been through. The zero value is nothing.
type Verification struct {
	// Timeout is how long the program may take.
	Timeout time.Duration
	Program config.Hook
	Job     jsv.Submission
	// submitted is the job's hard request as it came, and shown is the spec as the verifier first saw it.
	submitted reslist.List
	shown     *pb.JobSpec
	// fixed names the plain requests that stand for keywords in shown. If laidOut is set, so does its parallelism.
	fixed   []string
	laidOut bool
}

// Needed reports whether there is a program to ask.
func (v Verification) Needed() bool { return len(v.Program.Words) > 0 }

func HasVerifier(s *state.State) bool { return len(s.Config().Settings.Verifier.Words) > 0 }

// PlanVerification puts a copy of a request into the form that a verifier knows: plain requests for each slot, with
// its queue and its defaults filled in. A repeat of an accepted request needs no verification.
func PlanVerification(s *state.State, caller auth.Caller, request *pb.SubmitRequest) (Verification, error) {
	if _, repeated := s.Receipts.Find(request.RequestId); repeated || !HasVerifier(s) {
		return Verification{}, nil
	}
	request, err := WithClass(s, caller, request)
	if err != nil {
		return Verification{}, err
	}
	spec := request.Spec
	if spec == nil || proto.Size(spec) > wire.MaxSpec {
		return Verification{}, checkOptions(spec)
	}
	preview := newCandidate(s, caller, proto.CloneOf(spec))
	if err := preview.respell(); err != nil {
		return Verification{}, err
	}
	if err := preview.enterNamedQueue(); err != nil {
		return Verification{}, err
	}
	request = proto.CloneOf(request)
	plan := Verification{
		Timeout: cmp.Or(s.Config().Settings.VerifierTimeout, jsv.Timeout),
		Program: s.Config().Settings.Verifier, submitted: reslist.Of(spec), shown: preview.spec, fixed: keywordResources(preview.spec), laidOut: hasLayout(preview.spec),
		Job: jsv.Submission{SubmitRequest: request, User: caller.User, Host: caller.Host, Job: uint64(s.LastJob + 1)},
	}
	// A resource's shortcut and its full name are fixed together, or the keyword would silently win over the verifier.
	for alias, definition := range s.Config().Resources {
		if slices.ContainsFunc(plan.fixed, func(name string) bool { return s.Config().Resources[name] == definition }) {
			plan.fixed = append(plan.fixed, alias)
		}
	}
	if preview.spec.Hard != nil {
		preview.spec.Hard.Resources = reslist.PerSlot(preview.spec)
	}
	request.Spec.Hard, request.Spec.Parallelism = proto.CloneOf(preview.spec.Hard), proto.CloneOf(preview.spec.Parallelism)
	return plan, nil
}

// Rights makes sure that a request has passed the present verifier, and gives the rights with which it is to be submitted.
func (v Verification) Rights(s *state.State, caller auth.Caller, request *pb.SubmitRequest, script Blob) (auth.Caller, error) {
	switch {
	case (v.Needed() || HasVerifier(s)) && !reflect.DeepEqual(v.Program, s.Config().Settings.Verifier):
		return caller, ErrUnverified
	case v.Job.Prioritised:
		// The priority is the administrator's, and all the rest must be within the caller's own rights.
		rest := proto.CloneOf(request)
		rest.Spec.Priority = 0
		if err := cmp.Or(checkSubmitter(s, caller, rest, script), checkPrivileges(s, caller, nil, rest.Spec)); err != nil {
			return caller, err
		}
		caller.Caller = proto.CloneOf(caller.Caller)
		caller.Operator = true
	}
	return caller, nil
}

// Result gives the request to submit, once the verifier has had its say on Job.
func (v Verification) Result() (*pb.SubmitRequest, error) {
	if err := v.restoreKeywords(v.Job.Spec); err != nil {
		return nil, wire.Invalid("the site's verifier changed what it cannot: %v", err)
	}
	return v.Job.SubmitRequest, nil
}

// restoreKeywords puts a job's keywords back in the place of the plain requests that stood for them, and marks what the verifier has set.
func (v Verification) restoreKeywords(spec *pb.JobSpec) error {
	before, after := reslist.Of(v.shown), reslist.Of(spec)
	if err := checkDerivedKept(v.shown, spec, v.laidOut, v.fixed); err != nil {
		return err
	}
	list := after.Without(v.fixed...)
	for i, entry := range list {
		if entry.Value != before.Value(entry.Name) {
			list[i] = &pb.Resource{Name: entry.Name, Value: entry.Value, Origin: pb.Resource_ORIGIN_VERIFIER}
		}
	}
	spec.Hard = cmp.Or(spec.Hard, &pb.ResourceRequest{})
	spec.Hard.Resources = slices.Concat(list, v.submitted.NotPlain())
	return nil
}

// checkVerifierKept keeps an owner from undoing the verifier's work, but for what jsv_allowed_mod lists.
func (c *Candidate) checkVerifierKept(caller auth.Caller, asked reslist.List) error {
	if !HasVerifier(c.state) || caller.Operator {
		return nil
	}
	changed := jsv.Differences(asVerified(c.before), asVerified(c.spec))
	had, _ := respelled(c.state.Config(), reslist.Of(c.before)) // it has been admitted
	if !had.NotPlain().Equal(asked.NotPlain()) && !slices.Contains(changed, "l_hard") {
		changed = append(changed, "l_hard")
	}
	if digest := c.inputs.Environment.Digest; digest != nil && !bytes.Equal(digest, c.job.Environment) {
		changed = append(changed, "v")
	}
	changed = slices.DeleteFunc(changed, func(name string) bool { return slices.Contains(c.state.Config().Settings.VerifierAllowedMods, name) })
	if len(changed) > 0 {
		return wire.Refuse(pb.Problem_KIND_DENIED, "rejected due to jsv_allowed_mod configuration which does not allow: %s", strings.Join(changed, ","))
	}
	return nil
}

// asVerified gives a spec whose queue is its q_hard, and whose l_hard has only its plain requests.
func asVerified(spec *pb.JobSpec) *pb.JobSpec {
	spec = proto.CloneOf(spec)
	spec.Hard = &pb.ResourceRequest{Queues: spec.Hard.GetQueues(), Resources: reslist.Of(spec).Plain()}
	if spec.SingleQueue {
		spec.Hard.Queues = []string{spec.Queue}
	}
	return spec
}
