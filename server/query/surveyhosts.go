package query

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/summary"
)

// conditionOf says whether a host takes jobs, and if not, why. It repeats nothing that the host has said, since that has paths in it.
func conditionOf(c *core.Core, host *config.Host, anyOpen bool) summary.Condition {
	cluster, stored := c.State.Cluster, c.State.Cluster.HostStates[host.Name]
	inError := slices.IndexFunc(host.Instances, func(instance *config.Instance) bool { return cluster.Queues[instance.InstanceName].GetError() != "" })
	switch power := stored.GetPower(); {
	case power == pb.Power_POWER_OFF:
		return summary.Condition{Health: summary.Off, Why: "it was idle, and is started when a job needs it", Since: timeOf(stored.PowerSince)}
	case power == pb.Power_POWER_STARTING:
		return summary.Condition{Health: summary.Starting, Why: "a job needs it", Since: timeOf(stored.PowerSince)}
	case power == pb.Power_POWER_FAILED:
		return summary.Condition{Health: summary.Down, Why: "it did not come up when it was started", Since: timeOf(stored.PowerSince)}
	case !c.State.Connected(host.Name) && cluster.Hosts[host.Name] == nil:
		return alsoClosed(c, host, summary.Condition{Health: summary.Down, Why: "this server has not heard from it"})
	case !c.State.Connected(host.Name):
		return alsoClosed(c, host, summary.Condition{Health: summary.Down, Why: "it is out of reach", Since: c.Hosts.Heard(host.Name)})
	case len(cluster.Hosts[host.Name].Faults) > 0:
		return alsoClosed(c, host, summary.Condition{Health: summary.Sick, Why: "it has reported a fault"})
	case inError >= 0:
		return alsoClosed(c, host, summary.Condition{Health: summary.Sick, Why: "queue " + host.Instances[inError].Queue + " is in the error state"})
	}
	if closure := cluster.Closure(host); closure != nil {
		return summary.Condition{Health: summary.Closed, Why: describeClosure(c, host, closure), Since: timeOf(closure.Since), Until: timeOf(closure.Until)}
	} else if anyOpen || len(host.Instances) == 0 {
		return summary.Condition{Health: summary.Up}
	}
	first := cluster.State(host.Instances[0])
	return summary.Condition{Health: summary.Closed, Why: host.Instances[0].Queue + ": " + cmp.Or(first.Closed(c.State.Now()), first.Stopped())}
}

// alsoClosed adds the closure of a host that is down or sick, whose note often says why it is.
func alsoClosed(c *core.Core, host *config.Host, condition summary.Condition) summary.Condition {
	if closure := c.State.Cluster.Closure(host); closure != nil {
		condition.Why = describeClosure(c, host, closure) + "; " + condition.Why
	}
	return condition
}

func describeClosure(c *core.Core, host *config.Host, closure *pb.Closure) string {
	words := "closed for maintenance"
	if host.Offline {
		words = "taken offline"
	} else if c.State.Cluster.AllDisabled(host) {
		words = "its queues were disabled"
	}
	if closure.By != "" {
		words += " by " + closure.By
	}
	if closure.Note != "" {
		words += ": " + closure.Note
	}
	return words
}

func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if stamp == nil {
		return time.Time{}
	}
	return stamp.AsTime()
}
