package query

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/state"
)

// place is the part of the cluster that a listing is about. Nil is all of it.
type place struct {
	*pb.Place
	request   *sched.Request
	instances map[config.InstanceName]*config.Instance
}

func readPlace(s *state.State, asked *pb.Place) (*place, error) {
	if proto.Size(asked) == 0 {
		return nil, nil
	}
	request, err := sched.NewRequest(s.Config(), nil, &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: asked.Queues, Resources: asked.Resources}})
	if err != nil {
		return nil, err
	}
	p := &place{asked, request, map[config.InstanceName]*config.Instance{}}
	for _, instance := range s.Config().Instances {
		offers := func(name string) bool { return state.MatchesAny(asked.ParallelEnvironments, name) }
		admits := func(name string) bool { return instance.Access.AllowsUser(knownUser(s, name)) }
		if s.Cluster.Query(request).Meets(s.Config().Hosts[instance.Host], instance) && namesHost(s, p, instance.Host) &&
			(len(asked.ParallelEnvironments) == 0 || slices.ContainsFunc(instance.Environments, offers)) &&
			(len(asked.Users) == 0 || slices.ContainsFunc(asked.Users, admits)) {
			p.instances[instance.InstanceName] = instance
		}
	}
	return p, nil
}

// knownUser has the user's groups only if they have a job to tell them.
func knownUser(s *state.State, name string) *pb.User {
	if owned := s.Owned[name]; owned != nil {
		_, job, _ := owned.Max()
		return job.Owner
	}
	return &pb.User{Name: name}
}

func namesHost(s *state.State, p *place, host string) bool {
	return len(p.Hosts) == 0 || slices.ContainsFunc(p.Hosts, func(wildcard string) bool { return s.Config().HostIn(wildcard, host) })
}

func (p *place) has(instance config.InstanceName) bool {
	return p == nil || p.instances[instance] != nil
}

func (p *place) holds(run *state.Run) bool {
	return slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool { return p.has(sched.InstanceOf(share)) })
}

// suits reports whether a job could ever run in the place.
func (p *place) suits(c *core.Core, job *state.Job) bool {
	if p == nil {
		return true
	}
	request := c.Runs.Request(job)
	for _, instance := range p.instances {
		if c.State.Cluster.Query(request).Suits(instance) {
			return true
		}
	}
	return false
}
