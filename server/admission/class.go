package admission

// A job's class has its say before the site's verifier, and so before the steps of admission.

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/jobclass"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// WithClass gives a copy of a request that its class has filled in, or the request itself if it has no class.
func WithClass(s *state.State, caller auth.Caller, request *pb.SubmitRequest) (*pb.SubmitRequest, error) {
	cluster, spec := s.Config(), request.Spec
	if spec == nil || proto.Size(spec) > wire.MaxSpec {
		return request, nil // admission refuses it
	}
	removeOmitted(cluster, spec)
	variant, err := classFor(cluster, caller.User, cmp.Or(spec.Class, cluster.Settings.DefaultClass))
	if variant == nil || err != nil {
		if err == nil {
			spec.Class = ""
		}
		return request, err
	}
	request = &pb.SubmitRequest{
		RequestId: request.RequestId, Spec: proto.CloneOf(spec), Script: request.Script, Environment: proto.CloneOf(request.Environment),
		Holds: slices.Clone(request.Holds), Check: request.Check, Immediate: request.Immediate,
	}
	return request, inClass(cluster, variant, request, variant.Template.Fill)
}

// KeepClass holds an alteration to the job's class or, if it names another, fills that in. It changes the request.
func KeepClass(s *state.State, caller auth.Caller, job *state.Job, request *pb.AlterRequest) error {
	cluster, spec := s.Config(), request.Spec
	if spec == nil || proto.Size(spec) > wire.MaxSpec || !caller.Controls(job) {
		return nil // Alteration refuses it
	}
	removeOmitted(cluster, spec)
	old, _ := cluster.Class(job.SchedSpec.Class) // the configuration keeps all that a job names
	altered := &pb.SubmitRequest{Spec: spec, Environment: request.Environment}
	if asked, err := cluster.Class(spec.Class); err == nil && asked == old {
		spec.Class = job.SchedSpec.Class
		if old == nil || caller.Operator {
			return nil
		}
		before := &pb.SubmitRequest{Spec: proto.CloneOf(job.Spec())}
		options.FillIn(before)
		before.Spec.Hard.Resources = reslist.PerSlot(before.Spec)
		return inClass(cluster, old, altered, func(after jobclass.Job) error {
			return old.Template.CheckChange(&options.Request{Job: options.Job{SubmitRequest: before}}, after)
		})
	}
	variant, err := classFor(cluster, job.Owner, spec.Class)
	if err == nil && old != nil {
		err = inClass(cluster, old, altered, old.Template.Strip)
	}
	spec.Class = ""
	if variant == nil || err != nil {
		return err
	}
	return inClass(cluster, variant, altered, variant.Template.Fill)
}

// classFor gives nil for a job without a class.
func classFor(cluster *config.Cluster, owner *pb.User, name string) (*config.ClassVariant, error) {
	switch variant, err := cluster.Class(name); {
	case err != nil:
		return nil, wire.Invalid("%v", err)
	case variant == nil && cluster.Settings.RequireClass:
		return nil, wire.Invalid("job rejected: every job needs a job class: name one with -jc")
	case variant != nil && !variant.Access.AllowsUser(owner):
		return nil, wire.Denied("user %q has no access to job class %q", owner.Name, variant.Name)
	default:
		return variant, nil
	}
}

// inClass lets a class work on a job. The class sees the plain requests that the job's keywords stand for.
func inClass(cluster *config.Cluster, variant *config.ClassVariant, request *pb.SubmitRequest, work func(jobclass.Job) error) error {
	options.FillIn(request)
	spec := request.Spec
	asked, err := respelled(cluster, reslist.Of(spec))
	if err != nil {
		return err
	}
	spec.Hard.Resources = asked
	keywords, fixed := asked.NotPlain(), keywordResources(spec)
	spec.Hard.Resources = reslist.PerSlot(spec)
	job := &options.Request{Job: options.Job{SubmitRequest: request}}
	err = work(jobclass.Job{Request: job, Resource: cluster.Resource})
	if err = cmp.Or(err, job.Finish()); err != nil {
		return wire.Denied("job class %q %v", variant.Name, err)
	}
	spec.Class, spec.Hard.Resources = variant.Name, append(reslist.Of(spec).Without(fixed...), keywords...)
	return nil
}

// removeOmitted takes out the resources that were omitted by their other name. The submitting command knows no shortcuts.
func removeOmitted(cluster *config.Cluster, spec *pb.JobSpec) {
	if len(spec.Omissions) == 0 || len(spec.Omissions) > maxListed {
		return
	}
	spec.Hard, spec.Soft = cmp.Or(spec.Hard, &pb.ResourceRequest{}), cmp.Or(spec.Soft, &pb.ResourceRequest{})
	lists := map[string]*[]*pb.Resource{
		"l_hard": &spec.Hard.Resources, "l_soft": &spec.Soft.Resources, "masterl": &spec.MasterResources, "slave_l_hard": &spec.SlaveResources,
	}
	for _, omitted := range spec.Omissions {
		if list, d := lists[omitted.Parameter], cluster.Resource(omitted.Key); list != nil && d != nil {
			*list = slices.DeleteFunc(*list, func(entry *pb.Resource) bool {
				return reslist.IsPlain(entry) && entry.Name != omitted.Key && cluster.Resource(entry.Name) == d
			})
		}
	}
}
