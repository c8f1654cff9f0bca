package sched

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gridiron/policy/calendar"
	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// InstanceState answers questions about the state of one queue instance.
type InstanceState struct {
	cluster  *Cluster
	instance *config.Instance
}

func (c *Cluster) State(instance *config.Instance) InstanceState { return InstanceState{c, instance} }

// Closed says why the instance takes no job at all, or gives "". For a later time, its load and the queues above it do not count.
func (s InstanceState) Closed(at time.Time) string {
	return s.closed(at, s.cluster.supposesPower && s.cluster.canWake(s.instance.Host))
}

func (s InstanceState) closed(at time.Time, supposedUp bool) string {
	c, instance := s.cluster, s.instance
	condition, state := cmp.Or(c.Hosts[instance.Host], unheard), c.Queues[instance.InstanceName]
	switch power := c.Power(instance.Host); {
	case power != pb.Power_POWER_UNSPECIFIED && !supposedUp:
		return powerReasons[power]
	case c.HostStates[instance.Host].GetRebootFrom() != "":
		return "its host is rebooting"
	case !condition.Connected && !supposedUp:
		return "its host is out of reach"
	case condition.Fault(instance) != "" || state.GetError() != "" && !state.Suspect.GetOwnerOnly():
		return "it is in the error state"
	case c.Config.Hosts[instance.Host].Offline:
		return "its host is offline" + bracketed(c.Config.Hosts[instance.Host].Note)
	case c.windowAt(instance.Host, at) != nil:
		return "its host is closed for maintenance" + bracketed(c.windowAt(instance.Host, at).Note)
	case state.GetDisabled():
		return "it is disabled"
	case state.GetSuspended():
		return "it is suspended"
	case instance.Calendar != nil && instance.Calendar.At(at) != calendar.Open:
		return "its calendar has closed it"
	case at.After(c.Now), supposedUp:
		return ""
	case s.Subordinated():
		return "it is suspended while a queue above it is busy"
	case s.LoadAlarms() != nil || s.SuspendAlarms() != nil:
		return "its host is overloaded"
	}
	return ""
}

// Stopped says why the instance starts no job by itself, though an operator could start one there, or gives "".
func (s InstanceState) Stopped() string {
	switch {
	case !s.cluster.Config.Server.Scheduling:
		return "scheduling is turned off"
	case !s.instance.ClusterQueue.Started:
		return "its queue is stopped"
	}
	return ""
}

// Closures says what keeps the instance closed that qmod -d has not done, or else what the note of a closed host says.
func (s InstanceState) Closures() (reasons []string) {
	c, host := s.cluster, s.cluster.Config.Hosts[s.instance.Host]
	if host.Note != "" && c.ClosedByHand(host) {
		reasons = append(reasons, "host "+host.Name+" is offline: "+host.Note)
	} else if host.Offline {
		reasons = append(reasons, "host "+host.Name+" is offline")
	}
	if window := c.windowAt(host.Name, c.Now); window != nil {
		reasons = append(reasons, "host "+host.Name+" is closed "+c.describeWindow(window))
	}
	if !s.instance.ClusterQueue.Started {
		reasons = append(reasons, "queue "+s.instance.Queue+" is stopped")
	}
	return reasons
}

// Calendar is what the instance's calendar says now.
func (s InstanceState) Calendar() calendar.State {
	if s.instance.Calendar == nil {
		return calendar.Open
	}
	return s.instance.Calendar.At(s.cluster.Now)
}

// Subordinated reports whether a queue on the same host is busy enough to suspend the instance.
func (s InstanceState) Subordinated() bool {
	for _, above := range s.cluster.Config.Hosts[s.instance.Host].Instances {
		for _, subordinate := range above.Subordinates {
			if above.SlotThreshold == 0 && subordinate.Queue == s.instance.Queue && s.cluster.Runs.SlotsIn(above.InstanceName) >= max(1, cmp.Or(subordinate.Threshold, above.Slots)) {
				return true
			}
		}
	}
	return false
}

// Suspended reports whether the jobs in the instance must stand still.
func (s InstanceState) Suspended() bool {
	return s.cluster.Queues[s.instance.InstanceName].GetSuspended() || s.Calendar() == calendar.Suspended || s.Subordinated()
}

// LoadAlarms lists the load_thresholds that the instance's host is past, with what its new runs are taken to add.
func (s InstanceState) LoadAlarms() []string { return s.alarms(s.instance.LoadThresholds, true) }

// SuspendAlarms lists the suspend_thresholds that it is past. Only a load that was measured suspends a job.
func (s InstanceState) SuspendAlarms() []string { return s.alarms(s.instance.SuspendThresholds, false) }

func (s InstanceState) alarms(thresholds map[string]resource.Value, adjusted bool) (alarms []string) {
	cfg := s.cluster.Config
	for name, threshold := range thresholds {
		d, host := cfg.Resources[name], cfg.Hosts[s.instance.Host]
		offer, adjustment, found := s.cluster.adjustedOffer(d, host)
		if adjustment != 0 && !adjusted {
			offer, found = s.cluster.present().offer(d, location{host: host})
		}
		if !found || !offer.Type.Numeric() || !offer.Relation.Holds(offer.Number, threshold.Number) {
			continue
		}
		alarm := fmt.Sprintf("%s against a threshold of %s", offer, threshold.Text)
		if adjustment != 0 && adjusted {
			alarm += fmt.Sprintf(", allowing %s for jobs that have just started", d.Type.Format(math.Abs(adjustment)))
		}
		alarms = append(alarms, alarm)
	}
	slices.Sort(alarms)
	return alarms
}

// Reserved counts the instance's slots that are in advance reservations which have begun.
func (s InstanceState) Reserved() (slots int) {
	for _, r := range s.cluster.Reservations.ByID {
		for _, share := range r.Allocation.Shares {
			if InstanceOf(share) == s.instance.InstanceName && !r.Start.AsTime().After(s.cluster.Now) {
				slots += int(share.Slots)
			}
		}
	}
	return slots
}
