package core

// A host has one closed state, however it was closed: by pbsnodes -o, by qmod -d on all of its queues, or by gridiron drain.
// Whatever opens it in one dialect opens it in all.

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// changeHost records a change of a host's state, if it is one.
func (j *Journal) changeHost(host string, change func(*pb.HostState)) {
	before := cmp.Or(j.State.Cluster.HostStates[host], &pb.HostState{Host: host})
	after := before.CloneVT()
	change(after)
	if !proto.Equal(before, after) {
		j.record(&pb.Record{Decision: &pb.Record_HostChanged{HostChanged: after}})
	}
}

// hostsWhere lists the hosts whose states pass a test, by name.
func (j *Journal) hostsWhere(test func(*pb.HostState) bool) (hosts []string) {
	for name, state := range j.State.Cluster.HostStates {
		if test(state) {
			hosts = append(hosts, name)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// watchClosures gives a function that notes who has closed any of the hosts since, and when.
func (j *Journal) watchClosures(hosts []string) (note func()) {
	closed := func(name string) bool {
		return j.config().Hosts[name] != nil && j.State.Cluster.ClosedByHand(j.config().Hosts[name])
	}
	before := map[string]bool{}
	for _, host := range hosts {
		before[host] = closed(host)
	}
	return func() {
		for _, host := range hosts {
			if now := closed(host); now != before[host] {
				j.changeHost(host, func(state *pb.HostState) { state.Closed = onlyIf(now, j.closure("")) })
			}
		}
	}
}

func onlyIf[T any](holds bool, value *T) *T {
	if holds {
		return value
	}
	return nil
}

// closure is one that the present request makes now.
func (j *Journal) closure(note string) *pb.Closure {
	return &pb.Closure{Note: note, By: when(j.actor != nil, j.actor.GetUser().GetName()+"@"+j.actor.GetHost()), Since: j.stamp()}
}

// setOffline changes the offline and the note of hosts, in one record. The function gives each host's new note.
func (j *Journal) setOffline(hosts []string, offline bool, note func(*config.Host) string) {
	var changes []*pb.Change
	for _, name := range hosts {
		if host, old := j.config().Hosts[name], j.State.Objects[config.NodeKey(name)]; host.Offline != offline || host.Note != note(host) {
			changes = append(changes, &pb.Change{Old: old, New: config.WithClosure(old, name, offline, note(host))})
		}
	}
	if changes != nil {
		j.configure(changes)
	}
}

func keepNote(host *config.Host) string { return host.Note }

// openHosts ends whatever keeps some hosts closed now. A queue that is disabled beside others that are not stays so.
func (j *Journal) openHosts(hosts []string, note func(*config.Host) string) {
	j.setOffline(hosts, false, note)
	for _, name := range hosts {
		if host := j.config().Hosts[name]; j.State.Cluster.AllDisabled(host) {
			for _, instance := range host.Instances {
				queue := queueState(j.State, instance.InstanceName)
				queue.Disabled = false
				j.setQueueState(queue)
			}
		}
		j.changeHost(name, func(state *pb.HostState) {
			state.Closed = nil
			dropWindows(state, j.hasBegun)
		})
	}
}

func (j *Journal) hasBegun(window *pb.Closure) bool {
	start, _ := sched.SpanOf(window)
	return !start.After(j.now())
}

// asStored turns changes of nodes as State.Shown has them into changes of the stored ones. It also gives the hosts that they open.
func (j *Journal) asStored(asked []*pb.Change) (changes []*pb.Change, opened []string) {
	for _, change := range asked {
		key := config.KeyOf(change.Old)
		stored, shown := j.State.Objects[key], j.State.Shown(key)
		if key.Kind != pb.Kind_KIND_NODE || !proto.Equal(shown, change.Old) {
			changes = append(changes, change)
			continue
		}
		// To set a node offline that is only shown so makes that last.
		if proto.Equal(shown, change.New) {
			if shown != stored {
				changes = append(changes, &pb.Change{Old: stored, New: shown})
			}
			continue
		}
		wasOffline, oldNote := config.ClosureOf(shown)
		offline, note := config.ClosureOf(change.New)
		if wasOffline && !offline && change.New != nil {
			opened = append(opened, key.Name)
		}
		next := change.New
		// A new note on a host that is shown offline makes it so, since a window that ends must not take the note's cause with it.
		if _, storedNote := config.ClosureOf(stored); shown != stored && next != nil && (note == oldNote || note == "") {
			next = config.WithClosure(next, next.Name, false, when(note == oldNote, storedNote))
		}
		changes = append(changes, &pb.Change{Old: stored, New: next})
	}
	return changes, opened
}
