package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/calendar"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// compiler builds a Cluster from objects.
type compiler struct {
	// before has the objects as they were before the change that is being validated, if there is one.
	objects, before Objects
	cluster         *Cluster
	warnings        []string
	// owner is the object that is being read.
	owner     Key
	calendars map[string]*calendar.Calendar
	// suspends gives the subordinates of each queue that has been read.
	suspends map[string][]string
	// preempted is the same for preempt_list.
	preempted map[string][]string
}

// Compile checks a configuration and gives its meaning. A missing attribute has its default.
func Compile(objects Objects) (*Cluster, error) {
	cluster, _, mistakes := compile(objects, nil)
	if mistakes != nil {
		return nil, mistakes[0]
	}
	return cluster, nil
}

// UpdateInPlace applies validated changes to a Cluster and its objects if they concern only users, submit hosts and
// the closing of hosts, and reports whether it did. Those come by the thousand, and nothing else is compiled from them.
func UpdateInPlace(cluster *Cluster, objects Objects, changes []*pb.Change) bool {
	if cluster == nil || slices.ContainsFunc(changes, func(change *pb.Change) bool {
		kind := cmp.Or(change.Old, change.New).GetKind()
		return kind != pb.Kind_KIND_USER && kind != pb.Kind_KIND_SUBMIT_HOST && !onlyOpensOrCloses(change)
	}) {
		return false
	}
	objects.Apply(changes)
	for _, change := range changes {
		switch key := KeyOf(cmp.Or(change.Old, change.New)); {
		case key.Kind == pb.Kind_KIND_NODE:
			var read Host
			_ = (&compiler{objects: objects, cluster: cluster}).read(objects[key], qmgrHostAttributes(&read)) // Validate has passed it
			cluster.Hosts[key.Name].Offline, cluster.Hosts[key.Name].Note = read.Offline, read.Note
		case key.Kind == pb.Kind_KIND_USER && objects[key] != nil:
			_ = intoMap(&compiler{objects: objects, cluster: cluster}, cluster.Users, userAttributes)(objects[key]) // Validate has passed it
		case key.Kind == pb.Kind_KIND_USER:
			delete(cluster.Users, key.Name)
		case objects[key] != nil:
			cluster.SubmitHosts[key.Name] = true
		default:
			delete(cluster.SubmitHosts, key.Name)
		}
	}
	return true
}

// compile stops after the first kind in which it finds mistakes, since later kinds build on it.
func compile(objects, before Objects) (*Cluster, []string, []*Mistake) {
	whole := builtins().With(nil)
	maps.Copy(whole, objects)
	whole.Supply(supplied())
	cluster := &Cluster{
		Resources: map[string]*resource.Definition{}, Hosts: map[string]*Host{}, HostGroups: map[string][]string{},
		UserSets: map[string]*UserSet{}, Projects: map[string]*Project{}, Users: map[string]*User{}, Checkpoints: map[string]*Checkpoint{},
		Queues: map[string]*ClusterQueue{}, Classes: map[string]*ClassVariant{}, OfferedByIDs: map[string]bool{GPUModel: true, GPUMemory: true},
		Managers: map[string]bool{}, Operators: map[string]bool{}, AdminHosts: map[string]bool{}, SubmitHosts: map[string]bool{},
		credentials: map[Credential]*CredentialPolicy{},
	}
	c := &compiler{objects: whole, before: before, cluster: cluster, calendars: map[string]*calendar.Calendar{}, suspends: map[string][]string{}, preempted: map[string][]string{}}
	// A kind comes after those whose compiled form it needs.
	for _, step := range []struct {
		kind pb.Kind
		add  func(*pb.Object) error
	}{
		{pb.Kind_KIND_RESOURCE, c.resource},
		{pb.Kind_KIND_USER_SET, intoMap(c, cluster.UserSets, userSetAttributes)},
		{pb.Kind_KIND_PROJECT, intoMap(c, cluster.Projects, projectAttributes)},
		{pb.Kind_KIND_USER, intoMap(c, cluster.Users, userAttributes)},
		{pb.Kind_KIND_JOB_CLASS, c.class},
		{pb.Kind_KIND_SCHEDULER, c.scheduler},
		{pb.Kind_KIND_EXEC_HOST, c.host},
		{pb.Kind_KIND_NODE, c.requireHost},
		{pb.Kind_KIND_SETTINGS, c.settings},
		{pb.Kind_KIND_SERVER, func(object *pb.Object) error { return c.read(object, serverAttributes(&cluster.Server)) }},
		{pb.Kind_KIND_HOST_GROUP, c.hostGroup},
		{pb.Kind_KIND_PARALLEL_ENVIRONMENT, c.environment},
		{pb.Kind_KIND_CALENDAR, c.calendar},
		{pb.Kind_KIND_CHECKPOINT, intoMap(c, cluster.Checkpoints, checkpointAttributes)},
		{pb.Kind_KIND_QUEUE, c.queue},
		{pb.Kind_KIND_ADMISSION, c.queue},
		{pb.Kind_KIND_PARAMETERS, c.parameters},
		{pb.Kind_KIND_CREDENTIAL, c.credential},
		{pb.Kind_KIND_NODE_POLICY, c.nodePolicy},
		{pb.Kind_KIND_STANDING_RESERVATION, c.standingReservation},
		{pb.Kind_KIND_QUOTA_SET, c.quotaSet},
		{pb.Kind_KIND_SHARE_TREE, c.shareTree},
		{pb.Kind_KIND_MANAGER, mark(cluster.Managers)},
		{pb.Kind_KIND_OPERATOR, mark(cluster.Operators)},
		{pb.Kind_KIND_ADMIN_HOST, mark(cluster.AdminHosts)},
		{pb.Kind_KIND_SUBMIT_HOST, mark(cluster.SubmitHosts)},
	} {
		ofKind := whole.All(step.kind)
		if step.kind == pb.Kind_KIND_SETTINGS {
			// Each host's settings are laid over the global ones, so those come first.
			global := slices.Index(ofKind, whole[Key{step.kind, Global}])
			ofKind[0], ofKind[global] = ofKind[global], ofKind[0]
		}
		var mistakes []*Mistake
		for _, object := range ofKind {
			c.owner = KeyOf(object)
			err := step.add(object)
			mistakes = append(mistakes, mistakesOf(c.owner, err)...)
		}
		if mistakes != nil {
			return nil, nil, mistakes
		}
	}
	slices.SortFunc(cluster.Instances, func(a, b *Instance) int {
		return cmp.Or(cmp.Compare(a.SeqNo, b.SeqNo), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Host, b.Host))
	})
	for _, name := range slices.Sorted(maps.Keys(cluster.Resources)) {
		if d := cluster.Resources[name]; d.Name == name && (d.Consumption != resource.NotConsumed || d.Requestable == resource.Forced) {
			cluster.ImplicitResources = append(cluster.ImplicitResources, d)
		}
	}
	for _, instance := range cluster.Instances {
		host := cluster.Hosts[instance.Host]
		host.Instances = append(host.Instances, instance)
	}
	cluster.PropertyMeansGPU = cluster.GPUs != nil && slices.ContainsFunc(slices.Collect(maps.Values(cluster.Hosts)), func(h *Host) bool {
		return slices.Contains(h.Properties, cluster.Scheduler.GPUResource) && h.Maps[cluster.GPUs.Name] != nil
	})
	cluster.Mentions = cluster.mentions()
	cluster.indexHosts()
	cluster.findPreemption()
	c.findSwitches()
	c.findPowerHosts()
	if cluster.Scheduler.ChargeMemory {
		cluster.chargeMemory()
	}
	return cluster, c.warnings, nil
}

func (c *compiler) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// read checks an object's settings, and stores them wherever the table is bound.
func (c *compiler) read(object *pb.Object, table []Attribute) error {
	c.owner = KeyOf(object)
	for i := range table {
		attribute := &table[i]
		setting := Find(object, attribute.Name)
		if setting == nil && c.owner.IsHostSettings() {
			continue
		}
		if err := c.readSetting(attribute, setting); err != nil {
			return inContext(c.owner, attributeError(attribute.Name, err))
		}
	}
	return nil
}

func (c *compiler) readSetting(attribute *Attribute, setting *pb.Setting) error {
	var texts []string
	for _, override := range setting.GetOverrides() {
		if err := c.require(hostKey(override.Target)); err != nil {
			return about(Part{item: override.Target}, err)
		}
		texts = append(texts, override.Value)
	}
	slices.Sort(texts)
	// The object's own value comes last, so that it replaces what the overrides have stored.
	for i, text := range append(slices.Compact(texts), strings.Split(cmp.Or(setting.GetValue(), attribute.Default), "\n")...) {
		if err := c.store(attribute, text); err != nil {
			return about(attribute.line(i), err)
		}
	}
	return nil
}

func (c *compiler) store(attribute *Attribute, text string) error {
	switch {
	case attribute.Support != Honoured && attribute.isDefault(text), attribute.Support == Refused && IsNone(text):
		return nil
	case attribute.Support == Refused:
		return unsupportedf("%q here; only %s is accepted", text, attribute.Default)
	case attribute.Support == Ignored && !IsNone(text):
		c.warn("%s: %s %s has no effect in Gridiron", c.owner, attribute.Name, text)
	}
	if attribute.Refers != pb.Kind_KIND_UNSPECIFIED {
		items := Items(text)
		if len(items) > 1 && attribute.Separator == "" {
			return fmt.Errorf("%q is more than one name", text)
		}
		for _, item := range items {
			if err := c.require(attribute.referencedKey(item)); err != nil {
				return about(Part{item: item}, err)
			}
		}
	}
	return attribute.set(c, text)
}

// inContext puts what an error is about before its text. It passes nil on.
func inContext(subject any, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", subject, err)
}

// danglingError says that one object names another that is not there.
type danglingError struct{ from, to Key }

func (e *danglingError) Error() string {
	if e.to.Kind == pb.Kind_KIND_RESOURCE {
		return fmt.Sprintf("%q is not a complex attribute", e.to.Name)
	}
	return e.to.String() + " does not exist"
}

func (c *compiler) require(to Key) error {
	if c.objects[to] == nil || to == hostKey(Global) {
		return &danglingError{c.owner, to}
	}
	return nil
}

// requireOrWarn checks a reference that may be made before its object exists, but that keeps the object from being removed.
func (c *compiler) requireOrWarn(to Key) error {
	err := c.require(to)
	if err != nil && c.before[to] == nil {
		c.warn("%s: %v", c.owner, err)
		return nil
	}
	return err
}

func (c *compiler) definition(name string) (*resource.Definition, error) {
	return c.cluster.Resources[name], c.require(Key{pb.Kind_KIND_RESOURCE, name})
}

// mark compiles the kinds that are only names.
func mark(names map[string]bool) func(*pb.Object) error {
	return func(object *pb.Object) error {
		names[object.Name] = true
		return nil
	}
}

// intoMap compiles the kinds that need only their table, and keeps each object under its name.
func intoMap[T any](c *compiler, byName map[string]*T, table func(*T) []Attribute) func(*pb.Object) error {
	return func(object *pb.Object) error {
		byName[object.Name] = new(T)
		return c.read(object, table(byName[object.Name]))
	}
}
