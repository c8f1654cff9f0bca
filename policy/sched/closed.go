package sched

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/resource"
)

// Closed says why an instance takes no job at all, or gives "". Only its calendar is known for another time than now.
func (c *Cluster) Closed(instance *config.Instance, at time.Time) string {
	condition, state := c.Hosts[instance.Host], c.Queues[instance.InstanceName]
	switch {
	case condition == nil || !condition.Connected:
		return "its host is out of reach"
	case condition.Ailment(instance) != "" || state.GetError() != "" && !state.Suspect.GetOwnerOnly():
		return "it is in the error state"
	case c.Site.Hosts[instance.Host].Offline:
		return "its host is offline"
	case state.GetDisabled():
		return "it is disabled"
	case state.GetSuspended():
		return "it is suspended"
	case instance.Calendar != nil && instance.Calendar.At(at) != config.Open:
		return "its calendar has closed it"
	case at.After(c.Now):
		return ""
	case c.Subordinated(instance):
		return "it is suspended while a queue above it is busy"
	case c.Alarms(instance, instance.Thresholds) != nil || c.Alarms(instance, instance.SuspendThresholds) != nil:
		return "its host is overloaded"
	}
	return ""
}

// Stopped says why an instance starts no job by itself, though an operator could start one there, or gives "".
func (c *Cluster) Stopped(instance *config.Instance) string {
	switch {
	case !c.Site.Server.Scheduling:
		return "scheduling is turned off"
	case instance.Admission != nil && !instance.Admission.Started:
		return "its queue is stopped"
	}
	return ""
}

// Calendar is what an instance's calendar says now.
func (c *Cluster) Calendar(instance *config.Instance) config.CalendarState {
	if instance.Calendar == nil {
		return config.Open
	}
	return instance.Calendar.At(c.Now)
}

// Subordinated reports whether a queue on the same host is busy enough to suspend the instance.
func (c *Cluster) Subordinated(instance *config.Instance) bool {
	for _, above := range c.Site.Hosts[instance.Host].Instances {
		for _, subordinate := range above.Subordinates {
			if subordinate.Queue == instance.Queue && c.UsedSlots(above.InstanceName) >= max(1, cmp.Or(subordinate.Threshold, above.Slots)) {
				return true
			}
		}
	}
	return false
}

// Suspended reports whether the jobs in an instance must stand still.
func (c *Cluster) Suspended(instance *config.Instance) bool {
	return c.Queues[instance.InstanceName].GetSuspended() || c.Calendar(instance) == config.Suspended || c.Subordinated(instance)
}

// Alarms lists the thresholds that an instance's host is past.
func (c *Cluster) Alarms(instance *config.Instance, thresholds map[string]resource.Value) []string {
	var alarms []string
	for name, threshold := range thresholds {
		offer, found := c.offer(c.Site.Resources[name], spot{host: c.Site.Hosts[instance.Host]}, c.present())
		if found && offer.Type.Numeric() && offer.Relation.Holds(offer.Number, threshold.Number) {
			alarms = append(alarms, fmt.Sprintf("%s against a threshold of %s", offer, threshold.Text))
		}
	}
	slices.Sort(alarms)
	return alarms
}
