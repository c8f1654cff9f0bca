package query

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/calendar"
	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/state"
)

func (l *listing) queues() (list []*pb.QueueStatus) {
	for _, instance := range l.State.Config().Instances {
		if !l.place.has(instance.InstanceName) {
			continue
		}
		queue, now := l.State.Cluster.Queues[instance.InstanceName], l.State.Cluster.State(instance)
		status := &pb.QueueStatus{
			Queue: instance.Queue, Host: instance.Host,
			Batch: instance.Batch, Interactive: instance.Interactive, Parallel: len(instance.Environments) > 0,
			Slots: uint32(instance.Slots), Used: uint32(l.State.Cluster.Runs.SlotsIn(instance.InstanceName)),
			Disabled:    queue.GetDisabled() || l.State.Cluster.Closure(l.State.Config().Hosts[instance.Host]) != nil || !instance.ClusterQueue.Started,
			Suspended:   queue.GetSuspended(),
			Unreachable: !l.State.Connected(instance.Host), Alarms: now.LoadAlarms(),
			SuspendAlarms: now.SuspendAlarms(), Subordinated: now.Subordinated(),
			CalendarDisabled: now.Calendar() == calendar.Closed, CalendarSuspended: now.Calendar() == calendar.Suspended,
			Closures: now.Closures(), Reserved: uint32(now.Reserved()), Checkpointing: len(instance.Checkpoints) > 0,
		}
		if queue.GetSuspect().GetOwnerOnly() {
			status.Errors = append(status.Errors, queueError(l.viewer, queue)+"; only one user's jobs have failed, so it still takes those of others")
		} else if queue.GetError() != "" {
			status.Errors = append(status.Errors, queueError(l.viewer, queue))
		}
		if condition := l.State.Cluster.Hosts[instance.Host]; condition != nil {
			addCondition(l.viewer, status, condition, instance)
		}
		if l.request.Offers {
			status.Offers = offers(l.State.Cluster.Offers(l.State.Config().Hosts[instance.Host], instance))
		}
		list = append(list, status)
	}
	return list
}

func addCondition(viewer auth.Viewer, status *pb.QueueStatus, condition *sched.Condition, instance *config.Instance) {
	status.Arch = condition.Load["arch"].Text
	if load, reported := condition.Load["load_avg"]; reported && condition.Connected {
		status.Load, status.LoadPerProcessor = &load.Number, proto.Float64(condition.Load["np_load_avg"].Number)
	}
	if fault := condition.Fault(instance); fault != "" {
		status.Errors = append(status.Errors, "host "+status.Host+" is set aside until it is well: "+fault)
	}
	status.Errors = append(status.Errors, exclusions(viewer, status.Host, condition)...)
}

func (l *listing) hosts() []*pb.HostStatus {
	list := []*pb.HostStatus{{Name: config.Global, Offers: offers(l.State.Cluster.Offers(nil, nil))}}
	for _, name := range slices.Sorted(maps.Keys(l.State.Config().Hosts)) {
		host := l.State.Config().Hosts[name]
		hasQueue := func(instance *config.Instance) bool { return l.place.has(instance.InstanceName) }
		if l.place == nil || slices.ContainsFunc(host.Instances, hasQueue) || namesHost(l.State, l.place, name) && l.State.Cluster.Query(l.place.request).Meets(host, nil) {
			list = append(list, l.host(host))
		}
	}
	return list
}

func (l *listing) host(host *config.Host) *pb.HostStatus {
	status := &pb.HostStatus{
		Name: host.Name, Unreachable: !l.State.Connected(host.Name), Offers: offers(l.State.Cluster.Offers(host, nil)), Used: uint32(l.State.Cluster.Runs.SlotsOn(host.Name)),
	}
	stored := l.State.Cluster.HostStates[host.Name]
	status.Closure, status.WhenEmpty, status.Rebooting = l.State.Cluster.Closure(host), stored.GetWhenEmpty(), stored.GetRebootFrom() != ""
	status.Windows = slices.DeleteFunc(slices.Clone(stored.GetWindows()), func(window *pb.Closure) bool { return !window.Since.AsTime().After(l.State.Now()) })
	status.Rebooted = stored.GetRebooted()
	status.Power, status.PowerSince, status.PowerProblem = stored.GetPower(), stored.GetPowerSince(), stored.GetPowerProblem()
	if heard := l.Hosts.Heard(host.Name); !heard.IsZero() {
		status.Heard = timestamppb.New(heard)
	}
	if condition := l.State.Cluster.Hosts[host.Name]; condition != nil {
		status.Kernel = condition.Kernel
		status.LostGpus = l.State.Cluster.LostGPUs(host)
		status.Fault = strings.Join(append(slices.Sorted(maps.Values(condition.Faults)), exclusions(l.viewer, host.Name, condition)...), "; ")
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

func (l *listing) quotas() []*pb.QuotaStatus {
	if !l.viewer.SeesAll() {
		return l.ownQuotas()
	}
	users := []*pb.User{l.caller.User}
	if len(l.request.Users) > 0 {
		users = []*pb.User{}
		for _, name := range slices.Concat(l.request.Users, slices.Collect(maps.Keys(l.State.Owned))) {
			if state.MatchesAny(l.request.Users, name) {
				users = append(users, knownUser(l.State, name))
			}
		}
	}
	if l.request.AllUsers {
		users = nil
	}
	return l.State.Cluster.Quotas(users, l.place.has)
}

// ownQuotas gives the counts that the caller's jobs go into, but not those of a project in which they have no job.
func (l *listing) ownQuotas() []*pb.QuotaStatus {
	if !l.caller.Trusted || !state.MatchesAny(l.users(), l.caller.User.Name) {
		return nil
	}
	projects := map[string]bool{}
	if owned := l.State.Owned[l.caller.User.Name]; owned != nil {
		for _, job := range owned.Scan {
			projects[job.SchedSpec.Project] = true
		}
	}
	return slices.DeleteFunc(l.State.Cluster.Quotas([]*pb.User{l.caller.User}, l.place.has), func(quota *pb.QuotaStatus) bool {
		return l.State.Config().Projects[quota.Projects] != nil && !projects[quota.Projects]
	})
}

// queueError says why a queue instance is in the error state. What is stored names a job.
func queueError(viewer auth.Viewer, queue *pb.QueueState) string {
	if viewer.SeesAll() || queue.Suspect != nil && viewer.Sees(queue.Suspect.Owner) {
		return queue.Error
	}
	return fmt.Sprintf("queue %s marked QERROR as result of a hook's failure at host %s, of which operators see more", queue.Queue, queue.Host)
}

func exclusions(viewer auth.Viewer, host string, condition *sched.Condition) (lines []string) {
	for _, user := range slices.Sorted(maps.Keys(condition.Excluded)) {
		if viewer.Sees(user) {
			lines = append(lines, fmt.Sprintf("host %s is set aside for the jobs of %s: %s", host, user, condition.Excluded[user].Reason))
		}
	}
	return lines
}

func (l *listing) reservations() (list []*pb.ReservationStatus) {
	reservations := l.caller.Reservations(l.State)
	for _, r := range l.State.Cluster.StandingReservations() {
		if l.caller.Viewer(l.State).SeesAll() || auth.MayUse(l.State.Config(), r, l.caller.User) {
			reservations = append(reservations, r)
		}
	}
	for _, r := range reservations {
		status := &pb.ReservationStatus{Reservation: r, Running: !r.Start.AsTime().After(l.State.Now())}
		for _, share := range r.Allocation.Shares {
			instance := l.State.Config().Instance(sched.InstanceOf(share))
			if reason := l.State.Cluster.State(instance).Closed(state.Later(r.Start.AsTime(), l.State.Now())); reason != "" {
				status.Troubles = append(status.Troubles, fmt.Sprintf("%s: %s", instance, reason))
			} else if instance.Slots < int(share.Slots) {
				status.Troubles = append(status.Troubles, fmt.Sprintf("%s: it now has only %d slots", instance, instance.Slots))
			}
		}
		list = append(list, status)
	}
	return list
}

// fairShares shows a user of a private cluster only their own.
func (l *listing) fairShares() []*pb.FairShare {
	viewer := l.caller.Viewer(l.State)
	return slices.DeleteFunc(l.State.Cluster.FairShares(), func(share *pb.FairShare) bool {
		return !viewer.SeesAll() && (share.Kind != pb.FairShare_KIND_USER || !viewer.Sees(share.Name))
	})
}
