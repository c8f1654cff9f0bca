package core

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// place is the part of the cluster that a listing is about. Nil is all of it.
type place struct {
	*pb.Place
	request   *sched.Request
	instances map[config.InstanceName]*config.Instance
}

func (c *Core) readPlace(asked *pb.Place) (*place, error) {
	if proto.Size(asked) == 0 {
		return nil, nil
	}
	request, err := sched.NewRequest(c.Site(), nil, &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: asked.Queues, Resources: asked.Resources}})
	if err != nil {
		return nil, err
	}
	p := &place{asked, request, map[config.InstanceName]*config.Instance{}}
	for _, instance := range c.Site().Instances {
		offers := func(name string) bool { return matchesAny(asked.ParallelEnvironments, name) }
		admits := func(name string) bool { return instance.Access.AdmitsUser(c.knownUser(name)) }
		if c.Cluster.Query(request).Meets(c.Site().Hosts[instance.Host], instance) && c.namesHost(p, instance.Host) &&
			(len(asked.ParallelEnvironments) == 0 || slices.ContainsFunc(instance.Environments, offers)) &&
			(len(asked.Users) == 0 || slices.ContainsFunc(asked.Users, admits)) {
			p.instances[instance.InstanceName] = instance
		}
	}
	return p, nil
}

// knownUser has the user's groups only if they have a job to tell them.
func (c *Core) knownUser(name string) *pb.User {
	if owned := c.Owned[name]; owned != nil {
		_, job, _ := owned.Max()
		return job.Owner
	}
	return &pb.User{Name: name}
}

func (c *Core) namesHost(p *place, host string) bool {
	return len(p.Hosts) == 0 || slices.ContainsFunc(p.Hosts, func(wildcard string) bool { return c.Site().HostIn(wildcard, host) })
}

func (p *place) has(instance config.InstanceName) bool {
	return p == nil || p.instances[instance] != nil
}

func (p *place) holds(run *state.Run) bool {
	return slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool { return p.has(sched.InstanceOf(share)) })
}

func (c *Core) couldRunIn(p *place, job *state.Job) bool {
	if p == nil {
		return true
	}
	request := c.request(job)
	for _, instance := range p.instances {
		if c.Cluster.Query(request).Suits(instance) {
			return true
		}
	}
	return false
}

func (c *Core) queueStatuses(viewer Viewer, p *place, withOffers bool) []*pb.QueueStatus {
	var list []*pb.QueueStatus
	for _, instance := range c.Site().Instances {
		if !p.has(instance.InstanceName) {
			continue
		}
		queue := c.Cluster.Queues[instance.InstanceName]
		status := &pb.QueueStatus{
			Queue: instance.Queue, Host: instance.Host,
			Batch: instance.Batch, Interactive: instance.Interactive, Parallel: len(instance.Environments) > 0,
			Slots: uint32(instance.Slots), Used: uint32(c.Cluster.Runs.SlotsIn(instance.InstanceName)),
			Disabled:    queue.GetDisabled() || c.Site().Hosts[instance.Host].Offline || instance.Admission != nil && !instance.Admission.Started,
			Suspended:   queue.GetSuspended(),
			Unreachable: !c.connected(instance.Host), Alarms: c.Cluster.State(instance).Alarms(instance.Thresholds),
			SuspendAlarms: c.Cluster.State(instance).Alarms(instance.SuspendThresholds), Subordinated: c.Cluster.State(instance).Subordinated(),
			CalendarDisabled: c.Cluster.State(instance).Calendar() == config.Closed, CalendarSuspended: c.Cluster.State(instance).Calendar() == config.Suspended,
			Reserved: uint32(c.Cluster.State(instance).Reserved()), Checkpointing: len(instance.Checkpoints) > 0,
		}
		if queue.GetSuspect().GetOwnerOnly() {
			status.Errors = append(status.Errors, viewer.queueError(queue)+"; only one user's jobs have failed, so it still takes those of others")
		} else if queue.GetError() != "" {
			status.Errors = append(status.Errors, viewer.queueError(queue))
		}
		if condition := c.Cluster.Hosts[instance.Host]; condition != nil {
			addCondition(viewer, status, condition, instance)
		}
		if withOffers {
			status.Offers = offers(c.Cluster.Offers(c.Site().Hosts[instance.Host], instance))
		}
		list = append(list, status)
	}
	return list
}

func addCondition(viewer Viewer, status *pb.QueueStatus, condition *sched.Condition, instance *config.Instance) {
	status.Arch = condition.Load["arch"].Text
	if load, reported := condition.Load["load_avg"]; reported && condition.Connected {
		status.Load, status.LoadPerProcessor = &load.Number, proto.Float64(condition.Load["np_load_avg"].Number)
	}
	if ailment := condition.Fault(instance); ailment != "" {
		status.Errors = append(status.Errors, "host "+status.Host+" is set aside until it is well: "+ailment)
	}
	status.Errors = append(status.Errors, unfitness(viewer, status.Host, condition)...)
}

func (c *Core) hostStatuses(viewer Viewer, p *place) []*pb.HostStatus {
	list := []*pb.HostStatus{{Name: config.Global, Offers: offers(c.Cluster.Offers(nil, nil))}}
	for _, name := range slices.Sorted(maps.Keys(c.Site().Hosts)) {
		host := c.Site().Hosts[name]
		hasQueue := func(instance *config.Instance) bool { return p.has(instance.InstanceName) }
		if p == nil || slices.ContainsFunc(host.Instances, hasQueue) || c.namesHost(p, name) && c.Cluster.Query(p.request).Meets(host, nil) {
			list = append(list, c.hostStatus(viewer, host))
		}
	}
	return list
}

func (c *Core) hostStatus(viewer Viewer, host *config.Host) *pb.HostStatus {
	status := &pb.HostStatus{
		Name: host.Name, Unreachable: !c.connected(host.Name), Offers: offers(c.Cluster.Offers(host, nil)), Used: uint32(c.Cluster.Runs.SlotsOn(host.Name)),
	}
	if condition := c.Cluster.Hosts[host.Name]; condition != nil {
		status.Heard, status.Kernel = timestamppb.New(c.silence.heard[host.Name]), condition.Kernel
		status.Fault = strings.Join(append(slices.Sorted(maps.Values(condition.Faults)), unfitness(viewer, host.Name, condition)...), "; ")
	}
	return status
}

func offers(all []sched.Offer) []*pb.Offer {
	list := make([]*pb.Offer, len(all))
	for i, offer := range all {
		list[i] = offer.Message()
	}
	return list
}

func (c *Core) quotaStatuses(caller Caller, request *pb.StatusRequest, p *place) []*pb.QuotaStatus {
	if !c.Viewer(caller).SeesAll() {
		return c.ownQuotas(caller, request, p)
	}
	users := []*pb.User{caller.User}
	if len(request.Users) > 0 {
		users = []*pb.User{}
		for _, name := range slices.Concat(request.Users, slices.Collect(maps.Keys(c.Owned))) {
			if matchesAny(request.Users, name) {
				users = append(users, c.knownUser(name))
			}
		}
	}
	if request.AllUsers {
		users = nil
	}
	return c.Cluster.Quotas(users, p.has)
}
