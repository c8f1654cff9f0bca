package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/calendar"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

type compiler struct {
	// before is what config is a revision of, if anything.
	objects, before Objects
	cluster         *Cluster
	warnings        []string
	// owner is the object that is being read.
	owner     Key
	calendars map[string]Calendar
	// suspends gives the subordinates of each queue so far.
	suspends map[string][]string
}

// Compile checks a configuration and gives its meaning. A missing attribute has its default.
func Compile(config Objects) (*Cluster, error) {
	site, _, err := compile(config, nil)
	return site, err
}

// UpdateInPlace makes sound changes in place, in a Site and its Config, if they concern only users and
// submit hosts, and reports whether it has. Those come by the thousand, and nothing is derived from them.
func UpdateInPlace(s *Cluster, config Objects, changes []*pb.Change) bool {
	if s == nil || slices.ContainsFunc(changes, func(change *pb.Change) bool {
		kind := cmp.Or(change.Old, change.New).GetKind()
		return kind != pb.Kind_KIND_USER && kind != pb.Kind_KIND_SUBMIT_HOST
	}) {
		return false
	}
	config.Apply(changes)
	for _, change := range changes {
		switch key := KeyOf(cmp.Or(change.Old, change.New)); {
		case key.Kind == pb.Kind_KIND_USER && config[key] != nil:
			_ = (&compiler{objects: config, cluster: s}).user(config[key]) // it is sound
		case key.Kind == pb.Kind_KIND_USER:
			delete(s.Users, key.Name)
		case config[key] != nil:
			s.SubmitHosts[key.Name] = true
		default:
			delete(s.SubmitHosts, key.Name)
		}
	}
	return true
}

func compile(config, before Objects) (*Cluster, []string, error) {
	whole := builtins().With(nil)
	maps.Copy(whole, config)
	s := &Cluster{
		Resources: map[string]*resource.Definition{}, Hosts: map[string]*Host{}, HostGroups: map[string][]string{},
		UserSets: map[string]*UserSet{}, Projects: map[string]*Project{}, Users: map[string]*User{}, Checkpoints: map[string]*Checkpoint{},
		Queues:   map[string]*ClusterQueue{},
		Managers: map[string]bool{}, Operators: map[string]bool{}, AdminHosts: map[string]bool{}, SubmitHosts: map[string]bool{},
	}
	c := &compiler{objects: whole, before: before, cluster: s, calendars: map[string]Calendar{}, suspends: map[string][]string{}}
	// A kind comes after those whose compiled form it needs.
	for _, step := range []struct {
		kind pb.Kind
		add  func(*pb.Object) error
	}{
		{pb.Kind_KIND_RESOURCE, c.resource},
		{pb.Kind_KIND_USER_SET, c.userSet},
		{pb.Kind_KIND_PROJECT, c.project},
		{pb.Kind_KIND_USER, c.user},
		{pb.Kind_KIND_SCHEDULER, func(object *pb.Object) error { return c.read(object, schedulerAttributes(&s.Scheduler)) }},
		{pb.Kind_KIND_EXEC_HOST, c.host},
		{pb.Kind_KIND_NODE, c.node},
		{pb.Kind_KIND_SETTINGS, c.settings},
		{pb.Kind_KIND_SERVER, func(object *pb.Object) error { return c.read(object, serverAttributes(&s.Server)) }},
		{pb.Kind_KIND_ADMISSION, c.admission},
		{pb.Kind_KIND_HOST_GROUP, c.hostGroup},
		{pb.Kind_KIND_PARALLEL_ENVIRONMENT, c.environment},
		{pb.Kind_KIND_CALENDAR, c.calendar},
		{pb.Kind_KIND_CHECKPOINT, c.checkpoint},
		{pb.Kind_KIND_QUEUE, c.queue},
		{pb.Kind_KIND_QUOTA_SET, c.quotaSet},
		{pb.Kind_KIND_SHARE_TREE, c.shareTree},
		{pb.Kind_KIND_MANAGER, mark(s.Managers)},
		{pb.Kind_KIND_OPERATOR, mark(s.Operators)},
		{pb.Kind_KIND_ADMIN_HOST, mark(s.AdminHosts)},
		{pb.Kind_KIND_SUBMIT_HOST, mark(s.SubmitHosts)},
	} {
		objects := whole.All(step.kind)
		if step.kind == pb.Kind_KIND_SETTINGS {
			// Hosts' own are laid over the global ones, so those come first.
			global := slices.Index(objects, whole[Key{step.kind, Global}])
			objects[0], objects[global] = objects[global], objects[0]
		}
		for _, object := range objects {
			if err := step.add(object); err != nil {
				return nil, nil, err
			}
		}
	}
	slices.SortFunc(s.Instances, func(a, b *Instance) int {
		return cmp.Or(cmp.Compare(a.SeqNo, b.SeqNo), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Host, b.Host))
	})
	for _, name := range slices.Sorted(maps.Keys(s.Resources)) {
		if d := s.Resources[name]; d.Name == name && (d.Consumption != resource.NotConsumed || d.Requestable == resource.Forced) {
			s.ImplicitResources = append(s.ImplicitResources, d)
		}
	}
	for _, instance := range s.Instances {
		host := s.Hosts[instance.Host]
		host.Instances = append(host.Instances, instance)
	}
	return s, c.warnings, nil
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
		// The object's own value comes last, so that it is the one that stays.
		var texts []string
		for _, override := range setting.GetOverrides() {
			if err := c.require(hostKey(override.Target)); err != nil {
				return fmt.Errorf("%s: %s: %w", c.owner, attribute.Name, err)
			}
			texts = append(texts, override.Value)
		}
		slices.Sort(texts)
		for _, text := range append(slices.Compact(texts), strings.Split(cmp.Or(setting.GetValue(), attribute.Default), "\n")...) {
			if err := c.store(attribute, text); err != nil {
				return fmt.Errorf("%s: %s: %w", c.owner, attribute.Name, err)
			}
		}
	}
	return nil
}

func (c *compiler) store(attribute *Attribute, text string) error {
	if attribute.Support != Honoured && strings.EqualFold(text, attribute.Default) {
		return nil
	}
	switch {
	case attribute.Support == Refused && IsNone(text):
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
				return err
			}
		}
	}
	return attribute.set(c, text)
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

// requireOrWarn is a reference that may come before its object, but not outlive it.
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

func mark(names map[string]bool) func(*pb.Object) error {
	return func(object *pb.Object) error {
		names[object.Name] = true
		return nil
	}
}

func (c *compiler) userSet(object *pb.Object) error {
	set := &UserSet{Name: object.Name}
	c.cluster.UserSets[set.Name] = set
	return c.read(object, userSetAttributes(set))
}

func (c *compiler) project(object *pb.Object) error {
	project := &Project{Name: object.Name}
	c.cluster.Projects[project.Name] = project
	return c.read(object, projectAttributes(project))
}

func (c *compiler) user(object *pb.Object) error {
	user := &User{Name: object.Name}
	c.cluster.Users[user.Name] = user
	return c.read(object, userAttributes(user))
}

func (c *compiler) environment(object *pb.Object) error {
	environment := &ParallelEnvironment{Name: object.Name}
	c.cluster.Environments = append(c.cluster.Environments, environment)
	return c.read(object, environmentAttributes(environment))
}

func (c *compiler) calendar(object *pb.Object) error {
	var draft calendarDraft
	err := c.read(object, calendarAttributes(&draft))
	c.calendars[object.Name] = calendar.New(draft.year, draft.week)
	return err
}

func (c *compiler) checkpoint(object *pb.Object) error {
	checkpoint := &Checkpoint{Name: object.Name}
	c.cluster.Checkpoints[checkpoint.Name] = checkpoint
	return c.read(object, checkpointAttributes(checkpoint))
}

func (c *compiler) host(object *pb.Object) error {
	host := &Host{Name: object.Name, Settings: &c.cluster.Settings}
	if host.Name == Global {
		c.cluster.GlobalHost = host
	} else {
		c.cluster.Hosts[host.Name] = host
	}
	if err := c.read(object, hostAttributes(host)); err != nil || host.Name == Global {
		return err
	}
	host.Values[reslist.ExclusiveUse] = resource.Count(1)
	return nil
}

func (c *compiler) settings(object *pb.Object) error {
	if object.Name == Global {
		return c.read(object, settingsAttributes(&c.cluster.Settings))
	}
	own := c.cluster.Settings
	if host := c.cluster.Hosts[object.Name]; host != nil {
		host.Settings = &own
	}
	return c.read(object, settingsAttributes(&own))
}

func (c *compiler) hostGroup(object *pb.Object) error {
	reached := c.objects.descendants(Members(object))
	if slices.Contains(reached, object.Name) {
		return fmt.Errorf("%s would hold itself, in a cycle of groups", KeyOf(object))
	}
	slices.Sort(reached)
	c.cluster.HostGroups[object.Name] = slices.DeleteFunc(reached, IsGroup)
	return c.read(object, groupAttributes())
}
