package config

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Every new execution host joins allHosts, and with that allQueue.
var (
	allHosts = Key{pb.Kind_KIND_HOST_GROUP, "@allhosts"}
	allQueue = Key{pb.Kind_KIND_QUEUE, "all.q"}
)

// Initial makes a new cluster, whose server runs on head.
func Initial(head, manager string) []*pb.Change {
	environment := func(name, rule string) *pb.Object {
		return Template(Key{pb.Kind_KIND_PARALLEL_ENVIRONMENT, name},
			Slots, "9999", "allocation_rule", rule, "control_slaves", "TRUE", "job_is_first_task", "FALSE")
	}
	objects := []*pb.Object{
		Template(allHosts),
		newQueue(allQueue.Name, "mpi smp"),
		environment("mpi", "$fill_up"),
		environment("smp", "$pe_slots"),
		Template(Key{pb.Kind_KIND_USER_SET, ReservationUsers}),
		Template(Key{pb.Kind_KIND_USER_SET, DeadlineUsers}),
		Template(Key{pb.Kind_KIND_USER_SET, DefaultDepartment}, "type", "DEPT"),
		Template(Key{pb.Kind_KIND_ADMIN_HOST, head}),
		Template(Key{pb.Kind_KIND_SUBMIT_HOST, head}),
		Template(schedulerKey, "params", ChargeMemory+"=true"),
		Template(Key{pb.Kind_KIND_RESOURCE, Scratch}, "shortcut", Scratch, "type", "MEMORY", "relop", "<=", "consumable", "HOST"),
	}
	for _, name := range slices.Compact([]string{"root", manager}) {
		objects = append(objects, Template(Key{pb.Kind_KIND_MANAGER, name}))
	}
	usual := builtins().With(nil)
	usual.Supply(supplied())
	// It works all the same. Canu takes the one memory consumable that qconf -sc lists, and stops if a site's own makes two.
	delete(usual, Key{pb.Kind_KIND_RESOURCE, MemFree})
	for _, kind := range []pb.Kind{pb.Kind_KIND_RESOURCE, pb.Kind_KIND_EXEC_HOST, pb.Kind_KIND_SETTINGS, pb.Kind_KIND_SERVER} {
		objects = append(objects, usual.All(kind)...)
	}
	var changes []*pb.Change
	for _, object := range objects {
		changes = append(changes, &pb.Change{New: object})
	}
	return changes
}

// AddHost makes a host an execution host at its daemon's first contact. The host joins @allhosts and gets its
// slots in all.q, if the cluster still has those. A host that the administrator has added or imported is left as it is.
func AddHost(c Objects, host string, slots int) []*pb.Change {
	return AddHosts(c, map[string]int{host: slots})
}

// AddHosts is AddHost for many hosts at the cost of one.
func AddHosts(c Objects, slots map[string]int) []*pb.Change {
	hosts := slices.DeleteFunc(slices.Sorted(maps.Keys(slots)), func(host string) bool {
		return host == Global || c[hostKey(host)] != nil || hostKey(host).CheckName() != nil
	})
	if len(hosts) == 0 {
		return nil
	}
	draft := c.With(nil)
	edit := func(key Key, attribute string) *pb.Setting {
		if draft[key] == c[key] {
			draft[key] = proto.CloneOf(c[key])
		}
		return Find(draft[key], attribute)
	}
	for _, host := range hosts {
		draft[hostKey(host)] = Template(hostKey(host))
	}
	if members := Members(c[allHosts]); Find(c[allHosts], HostList) != nil {
		edit(allHosts, HostList).Value = JoinItems(append(members, distinct(hosts, c.Expand(members...))...))
	}
	if current := Find(c[allQueue], Slots); current == nil || current.Value == Processors {
		return c.ChangesTo(draft)
	}
	spanned := draft.Expand(Members(c[allQueue])...)
	onHost, _ := draft.OverridesByHost(Find(c[allQueue], Slots))
	hosts = distinct(hosts, distinct(hosts, spanned)) // only those that all.q spans
	for i, host := range hosts {
		switch current, wanted := Find(draft[allQueue], Slots), strconv.Itoa(min(slots[host], math.MaxInt32)); {
		case current.Value == wanted, onHost[host] != nil: // the administrator has chosen already
		case i == 0 && len(spanned) == len(hosts) && current.Value == Find(Template(allQueue), Slots).Value: // the first host sets the default
			edit(allQueue, Slots).Value = wanted
		default:
			setting := edit(allQueue, Slots)
			setting.Overrides = append(setting.Overrides, &pb.Override{Target: host, Value: wanted})
		}
	}
	return c.ChangesTo(draft)
}

// InitProcessors gives an execution host its number of processors, unless it has one.
func InitProcessors(c Objects, host string, processors int) []*pb.Change {
	key := Key{pb.Kind_KIND_NODE, host}
	if Find(c[key], Processors) != nil || c[hostKey(host)] == nil || host == Global || processors <= 0 {
		return nil
	}
	edited := proto.CloneOf(cmp.Or(c[key], Template(key)))
	edited.Settings = slices.Insert(edited.Settings, 0, &pb.Setting{Name: Processors, Value: strconv.Itoa(min(processors, reslist.MaxCount))})
	return []*pb.Change{{Old: c[key], New: edited}}
}

// ResizeQueues follows a change of a host's processors, in the queues whose slots on that host equalled the old number.
func ResizeQueues(c Objects, host, from, to string) (changes []*pb.Change) {
	for _, queue := range c.All(pb.Kind_KIND_QUEUE) {
		slots := Find(queue, Slots)
		onHost, _ := c.OverridesByHost(slots)
		if from == to || cmp.Or(onHost[host].GetValue(), slots.Value) != from || !slices.Contains(c.Expand(Members(queue)...), host) {
			continue
		}
		edited := proto.CloneOf(queue)
		slots = Find(edited, Slots)
		slots.Overrides = slices.DeleteFunc(slots.Overrides, func(o *pb.Override) bool { return o.Target == host })
		onHost, _ = c.OverridesByHost(slots)
		if cmp.Or(onHost[host].GetValue(), slots.Value) != to {
			slots.Overrides = append(slots.Overrides, &pb.Override{Target: host, Value: to})
		}
		changes = append(changes, &pb.Change{Old: queue, New: edited})
	}
	return changes
}

// SharedQueue makes a queue that uses whatever is free of every host's processors, and @allhosts if the cluster lacks it.
func SharedQueue(c Objects, name string) (changes []*pb.Change) {
	if c[allHosts] == nil {
		changes = append(changes, &pb.Change{New: Template(allHosts, HostList, JoinItems(c.ExecHosts()))})
	}
	usual := slices.DeleteFunc([]string{"mpi", "smp"}, func(name string) bool { return c[Key{pb.Kind_KIND_PARALLEL_ENVIRONMENT, name}] == nil })
	queue := newQueue(name, JoinItems(usual))
	Set(queue, Slots, Processors)
	// Where scratch folders go is a fact about the hosts, so the new queue copies tmpdir from all.q or another shared queue.
	for _, other := range c.All(pb.Kind_KIND_QUEUE) {
		if tmpdir := Find(other, "tmpdir"); tmpdir != nil && (KeyOf(other) == allQueue || Find(other, Slots).GetValue() == Processors) {
			queue.Settings[slices.Index(queue.Settings, Find(queue, "tmpdir"))] = tmpdir
			break
		}
	}
	return append(changes, &pb.Change{New: queue})
}

func newQueue(name, environments string) *pb.Object {
	return Template(Key{pb.Kind_KIND_QUEUE, name}, HostList, allHosts.Name, "load_thresholds", None, "pe_list", environments, "shell_start_mode", "unix_behavior")
}

// IsInitialQueue reports whether a queue is a new cluster's all.q, whatever slots and scratch folders its hosts have brought.
func IsInitialQueue(queue *pb.Object) bool {
	return KeyOf(queue) == allQueue && !slices.ContainsFunc(newQueue(queue.Name, "mpi smp").Settings, func(setting *pb.Setting) bool {
		return setting.Name != Slots && setting.Name != "tmpdir" && !proto.Equal(setting, Find(queue, setting.Name))
	})
}

func (c Objects) ExecHosts() (names []string) {
	for _, host := range c.All(pb.Kind_KIND_EXEC_HOST) {
		if host.Name != Global {
			names = append(names, host.Name)
		}
	}
	return names
}
