package core

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
)

// Queues acts on the queue instances that the request selects, each by itself.
func (c *Control) Queues(caller auth.Caller, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	if pb.ControlQueuesRequest_Action_name[int32(request.Action)] == "" || request.Action == pb.ControlQueuesRequest_ACTION_UNSPECIFIED {
		return nil, wire.Invalid("an unknown action")
	}
	response := &pb.ControlQueuesResponse{Caller: caller.Caller}
	for _, text := range request.Patterns {
		parsed, err := config.ParseQueuePattern(text)
		instances := slices.DeleteFunc(slices.Clone(c.config().Instances), func(i *config.Instance) bool {
			return err != nil || text == "" || !c.config().Matches(parsed, i.InstanceName)
		})
		if len(instances) == 0 {
			response.Outcomes = append(response.Outcomes, &pb.QueueOutcome{Result: pb.QueueOutcome_RESULT_NO_SUCH_QUEUE, Instance: text})
		}
		noteClosures := c.watchClosures(hostsOf(instances))
		enables := request.Action == pb.ControlQueuesRequest_ACTION_ENABLE
		var opened map[string]bool
		if enables && caller.Operator {
			opened = c.openWholeHosts(instances)
		}
		for _, instance := range instances {
			outcome := &pb.QueueOutcome{Result: pb.QueueOutcome_RESULT_DONE, Instance: instance.String()}
			switch {
			case !caller.Operator && (!caller.Trusted || !slices.Contains(instance.Owners, caller.User.Name)):
				outcome.Result = pb.QueueOutcome_RESULT_DENIED
			case request.Action == pb.ControlQueuesRequest_ACTION_RESCHEDULE:
				for _, run := range c.State.RunsIn(instance.InstanceName) {
					response.Jobs = append(response.Jobs, runOutcome(run, c.reschedule(caller, run, request.Force)))
				}
			default:
				outcome.Result = c.changeQueue(instance.InstanceName, request.Action)
				if enables {
					c.confirmOpen(outcome, instance.InstanceName, opened[instance.Host])
				}
			}
			response.Outcomes = append(response.Outcomes, outcome)
		}
		noteClosures()
	}
	return response, nil
}

func (c *Control) changeQueue(name config.InstanceName, action pb.ControlQueuesRequest_Action) pb.QueueOutcome_Result {
	before, after := queueState(c.State, name), queueState(c.State, name)
	switch action {
	case pb.ControlQueuesRequest_ACTION_DISABLE, pb.ControlQueuesRequest_ACTION_ENABLE:
		after.Disabled = action == pb.ControlQueuesRequest_ACTION_DISABLE
	case pb.ControlQueuesRequest_ACTION_SUSPEND, pb.ControlQueuesRequest_ACTION_RESUME:
		after.Suspended = action == pb.ControlQueuesRequest_ACTION_SUSPEND
	default:
		after.Error, after.Suspect = "", nil
	}
	if proto.Equal(before, after) {
		return pb.QueueOutcome_RESULT_UNCHANGED
	}
	c.setQueueState(after)
	if before.Error != after.Error {
		c.runs.hooks.errorCleared(name)
	}
	if before.Suspended != after.Suspended {
		c.runs.reviewSuspensions(name.Host)
	}
	return pb.QueueOutcome_RESULT_DONE
}

func hostsOf(instances []*config.Instance) (hosts []string) {
	for _, instance := range instances {
		hosts = append(hosts, instance.Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// openWholeHosts opens each closed host of which all queues are among the instances, and gives those hosts.
func (c *Control) openWholeHosts(instances []*config.Instance) (opened map[string]bool) {
	named, opened := map[string]int{}, map[string]bool{}
	for _, instance := range instances {
		named[instance.Host]++
		if host := c.config().Hosts[instance.Host]; named[host.Name] == len(host.Instances) && c.State.Cluster.Closure(host) != nil {
			opened[host.Name] = true
		}
	}
	c.openHosts(slices.Sorted(maps.Keys(opened)), keepNote)
	return opened
}

// confirmOpen corrects the outcome of enabling an instance, since its host or its queue may keep it closed all the same.
func (c *Control) confirmOpen(outcome *pb.QueueOutcome, instance config.InstanceName, hostOpened bool) {
	if closures := c.State.Cluster.State(c.config().Instance(instance)).Closures(); closures != nil {
		outcome.Result, outcome.Reason = pb.QueueOutcome_RESULT_STAYS_CLOSED, strings.Join(closures, "; ")+" (see `gridiron resume` and `qstart`)"
	} else if hostOpened {
		outcome.Result = pb.QueueOutcome_RESULT_DONE
	}
}
