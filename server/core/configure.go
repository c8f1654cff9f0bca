package core

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/sched"
	"gridiron/policy/site"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// GetConfig lists objects by kind and name. Anybody may read them.
func (c *Core) GetConfig(caller Caller, request *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	response := &pb.GetConfigResponse{Caller: caller.Caller, Head: c.head.Name}
	for _, object := range c.Config {
		if len(request.Kinds) == 0 || slices.Contains(request.Kinds, object.Kind) {
			response.Objects = append(response.Objects, object)
		}
	}
	slices.SortFunc(response.Objects, func(a, b *pb.Object) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return response, nil
}

// Configure makes all of the changes or none.
func (c *Core) Configure(caller Caller, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	for _, change := range request.Changes {
		if err := c.checkChange(caller, change); err != nil {
			return nil, err
		}
	}
	changes, revised, warnings, err := site.Revise(c.Config, request.Changes)
	if err != nil {
		return nil, invalid("%v", err)
	}
	switch {
	case !revised.Managers["root"]:
		return nil, denied("may not remove user \"root\" from the managers")
	case c.Site().AdminHosts[c.head.Name] && !revised.AdminHosts[c.head.Name]:
		return nil, denied("the master host %q cannot be removed from the admin hosts", c.head.Name)
	}
	if err := c.checkJobsSurvive(revised, changes); err != nil {
		return nil, err
	}
	c.configured(changes)
	for _, number := range c.Jobs.Keys() {
		c.review(number) // the cap on running tasks may have moved
	}
	return &pb.ConfigureResponse{Warnings: warnings}, nil
}

func (c *Core) checkChange(caller Caller, change *pb.Change) error {
	object := cmp.Or(change.Old, change.New)
	if object == nil || change.New != nil && site.KeyOf(change.New) != site.KeyOf(object) {
		return invalid("a change concerns one object")
	}
	err := caller.Manages()
	if object.Kind == pb.Kind_KIND_USER_SET {
		err = caller.needs(caller.Operator, "operator")
	}
	if err == nil && !proto.Equal(c.Config[site.KeyOf(object)], change.Old) {
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "%q has changed meanwhile", object.Name)
	}
	return err
}

// checkJobsSurvive refuses to take away what a run holds or a job names.
func (c *Core) checkJobsSurvive(revised *site.Site, changes []*pb.Change) error {
	for _, run := range c.Runs {
		for _, share := range run.Allocation.Shares {
			if instance := sched.InstanceOf(share); revised.Instance(instance) == nil {
				return denied("there are still running jobs in queue %s, such as job %d", instance, run.Job.ID)
			}
		}
		if name := run.Allocation.ParallelEnvironment; name != "" && revised.Environment(name) == nil {
			return denied("parallel environment %q is still referenced by job %d", name, run.Job.ID)
		}
	}
	if !slices.ContainsFunc(changes, func(change *pb.Change) bool { return change.New == nil || change.New.Kind == pb.Kind_KIND_RESOURCE }) {
		return nil
	}
	for _, job := range c.Jobs.Values() {
		if _, err := sched.NewRequest(revised, job.Owner, job.Spec); err != nil {
			return denied("that is still referenced by job %d, which would fail with: %v", job.ID, err)
		}
		if name := job.Spec.Project; name != "" && revised.Projects[name] == nil {
			return denied("project %q is still referenced by job %d", name, job.ID)
		}
	}
	return nil
}

// configured records changes that are known to be sound.
func (c *Core) configured(changes []*pb.Change) {
	before := c.Site()
	c.record(&pb.Record{Decision: &pb.Record_Configured{Configured: &pb.Configured{Changes: changes}}})
	c.unsettled = true
	for _, instance := range c.Site().Instances {
		if instance.StartsDisabled && before.Instance(instance.InstanceName) == nil {
			c.record(&pb.Record{Decision: &pb.Record_QueueChanged{QueueChanged: &pb.QueueState{Queue: instance.Queue, Host: instance.Host, Disabled: true}}})
		}
	}
}
