package config

import (
	"fmt"
	"slices"

	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

type Host struct {
	Name string
	// Processors is what the queues that share the host can use in all.
	Processors int
	Properties []string
	Offline    bool
	Note       string
	Access     Access
	// Values is complex_values, by full resource name.
	Values map[string]resource.Value
	// Maps has the ids of those values that are resource maps.
	Maps map[string][]ID
	// Settings are the global ones, with the host's own laid over them.
	Settings *Settings
	// Instances are the host's queues, in the order of Cluster.Instances.
	Instances []*Instance
}

// HasProperties reports whether a host has all of the properties. The host's name counts as one.
func (h *Host) HasProperties(properties []string) bool {
	return !slices.ContainsFunc(properties, func(wanted string) bool {
		return !slices.Contains(h.Properties, wanted) && !pattern.HostMatches(wanted, h.Name)
	})
}

func qconfHostAttributes(h *Host) []Attribute {
	return []Attribute{
		{"load_scaling", None, unsupported().separatedBy(","), "Factors for the load values that the host reports."},
		{complexValues, None, hostValues(h), "The resources that all queues on the host share."},
		{"user_lists", None, userSets(&h.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&h.Access.Denied), helpDenied},
		{"projects", None, projects(&h.Access.Projects), helpProjects},
		{"xprojects", None, projects(&h.Access.DeniedProjects), helpDeniedProjects},
		{"usage_scaling", None, pairs(",").ignored(), "Factors for the usage of the host's jobs."},
		{"report_variables", None, names(nil).ignored(), "The values that go to the reporting file."},
		{"license_constraints", None, word(nil).ignored().ifGiven(), "The licences that Univa's License Orchestrator keeps from the host."},
		{"license_oversubscription", None, word(nil).ignored().ifGiven(), "The licences that Univa's License Orchestrator may overbook."},
	}
}

func qmgrHostAttributes(h *Host) []Attribute {
	checkProperty := func(_ *compiler, word string) error { return reslist.CheckProperty(word) }
	return []Attribute{
		{Processors, "1", integer(&h.Processors, 1, reslist.MaxCount), "How many processors the node has."},
		{Properties, None, names(&h.Properties).eachItem(checkProperty), "Labels of the node that jobs can ask for."},
		{Name: "ntype", Default: "cluster", Syntax: unsupported()},
		{Offline, "False", torqueBool(&h.Offline), "Whether the node is kept from starting jobs."},
		{Note, "", freeText(&h.Note), "A remark, such as why the node is offline."},
	}
}

// host compiles a host from qconf's object and, if it has one, qmgr's.
func (c *compiler) host(object *pb.Object) error {
	host := &Host{Name: object.Name, Settings: &c.cluster.Settings}
	if err := c.read(object, qconfHostAttributes(host)); err != nil {
		return err
	}
	if host.Name == Global {
		c.cluster.GlobalHost = host
		return nil
	}
	c.cluster.Hosts[host.Name] = host
	host.Values[reslist.ExclusiveUse] = resource.Count(1)
	if qmgr := c.objects[Key{pb.Kind_KIND_NODE, host.Name}]; qmgr != nil {
		return c.read(qmgr, qmgrHostAttributes(host))
	}
	return nil
}

// requireHost checks that an object is named after an execution host.
func (c *compiler) requireHost(object *pb.Object) error {
	return c.require(hostKey(object.Name))
}

func groupAttributes() []Attribute {
	return []Attribute{{HostList, None, hosts(), "The hosts and @groups in the group."}}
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
