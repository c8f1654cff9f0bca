package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// queueState gives a copy to change.
func (c *Core) queueState(name config.InstanceName) *pb.QueueState {
	queue := &pb.QueueState{Queue: name.Queue, Host: name.Host}
	proto.Merge(queue, c.Cluster.Queues[name])
	return queue
}

func (c *Core) setQueueState(queue *pb.QueueState) {
	c.record(&pb.Record{Decision: &pb.Record_QueueChanged{QueueChanged: queue}})
	c.unsettled = true
}

// ControlQueues acts on the queue instances that the request picks, each by itself.
func (c *Core) ControlQueues(caller Caller, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	if pb.ControlQueuesRequest_Action_name[int32(request.Action)] == "" || request.Action == pb.ControlQueuesRequest_ACTION_UNSPECIFIED {
		return nil, invalid("an unknown action")
	}
	response := &pb.ControlQueuesResponse{Caller: caller.Caller}
	for _, text := range request.Patterns {
		parsed, err := config.ParseQueuePattern(text)
		instances := slices.DeleteFunc(slices.Clone(c.Site().Instances), func(i *config.Instance) bool {
			return err != nil || text == "" || !c.Site().Picks(parsed, i.InstanceName)
		})
		if len(instances) == 0 {
			response.Outcomes = append(response.Outcomes, &pb.QueueOutcome{Result: pb.QueueOutcome_RESULT_NO_SUCH_QUEUE, Instance: text})
		}
		for _, instance := range instances {
			outcome := &pb.QueueOutcome{Result: pb.QueueOutcome_RESULT_DONE, Instance: instance.String()}
			switch {
			case !caller.Operator && (!caller.trusted || !slices.Contains(instance.Owners, caller.User.Name)):
				outcome.Result = pb.QueueOutcome_RESULT_DENIED
			case request.Action == pb.ControlQueuesRequest_ACTION_RESCHEDULE:
				for _, run := range c.runsIn(instance.InstanceName) {
					response.Jobs = append(response.Jobs, runOutcome(run, c.reschedule(caller, run, request.Force)))
				}
			case !c.changeQueue(instance.InstanceName, request.Action):
				outcome.Result = pb.QueueOutcome_RESULT_UNCHANGED
			}
			response.Outcomes = append(response.Outcomes, outcome)
		}
	}
	return response, nil
}

func (c *Core) changeQueue(name config.InstanceName, action pb.ControlQueuesRequest_Action) (changed bool) {
	before, after := c.queueState(name), c.queueState(name)
	switch action {
	case pb.ControlQueuesRequest_ACTION_DISABLE, pb.ControlQueuesRequest_ACTION_ENABLE:
		after.Disabled = action == pb.ControlQueuesRequest_ACTION_DISABLE
	case pb.ControlQueuesRequest_ACTION_SUSPEND, pb.ControlQueuesRequest_ACTION_RESUME:
		after.Suspended = action == pb.ControlQueuesRequest_ACTION_SUSPEND
	default:
		after.Error, after.Suspect = "", nil
	}
	if proto.Equal(before, after) {
		return false
	}
	c.setQueueState(after)
	if before.Error != after.Error {
		c.hookMended(name)
	}
	if before.Suspended != after.Suspended {
		c.reconsider(name.Host)
	}
	return true
}

func (c *Core) runsIn(name config.InstanceName) []*state.Run {
	return slices.DeleteFunc(c.runsOn(name.Host), func(run *state.Run) bool {
		return !slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool { return sched.InstanceOf(share) == name })
	})
}
