package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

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
	Partition  string
	// Switch is a group of switch_list, or empty.
	Switch string
	// PowerManaged is set for the Cluster's PowerHosts.
	PowerManaged bool
	// Memory is the most that its complex_values offer of any kind of memory, or 0.
	Memory  float64
	Offline bool
	Note    string
	Access  Access
	// Values is complex_values, by full resource name.
	Values map[string]resource.Value
	// Maps has the ids of those values that are resource maps.
	Maps map[string][]ID
	// LoadScaling has factors for what the host reports, by full resource name.
	LoadScaling  map[string]float64
	UsageScaling UsageScaling
	// Settings are the global ones, with the host's own laid over them.
	Settings *Settings
	// Instances are the host's queues, in the order of Cluster.Instances.
	Instances []*Instance
	// Hierarchies has one entry for each instance with slot-wise subordinates. Each comes after those that lie within it.
	Hierarchies []Hierarchy
}

// UsageScaling has the factors by which a host's jobs count towards their owners' past usage.
type UsageScaling struct{ CPU, Memory, IO float64 }

// Unscaled is the UsageScaling of most hosts.
var Unscaled = UsageScaling{1, 1, 1}

func (u *UsageScaling) set(c *compiler, item string) error {
	name, value, _ := strings.Cut(item, "=")
	into := map[string]*float64{"cpu": &u.CPU, "mem": &u.Memory, "io": &u.IO}[name]
	if into == nil {
		return fmt.Errorf("%q is not cpu, mem or io", name)
	}
	c.cluster.ScalesUsage = true
	return scalar(into, parseFactor).set(c, value)
}

func (h *Host) scaleLoad(c *compiler, item string) (err error) {
	name, value, _ := strings.Cut(item, "=")
	if !c.cluster.Resources[name].Type.Numeric() {
		return fmt.Errorf("%s is not a number", name)
	}
	if h.LoadScaling == nil {
		h.LoadScaling = map[string]float64{}
	}
	h.LoadScaling[name], err = parseFactor(value)
	return err
}

func parseFactor(text string) (float64, error) {
	const most = 1e6
	value, err := resource.Double.Parse(text)
	if err != nil || value.Number < 0 || value.Number > most {
		return 0, fmt.Errorf("%q is not a factor from 0 to a million", text)
	}
	return value.Number, nil
}

// HasProperties reports whether a host meets all of the terms, each of which is a property, A|B or !A. The host's name counts as a property.
func (h *Host) HasProperties(terms []string) bool {
	return !slices.ContainsFunc(terms, func(term string) bool { return !h.meets(term) })
}

func (h *Host) meets(term string) bool {
	for alternative := range strings.SplitSeq(term, "|") {
		wanted, negated := strings.CutPrefix(alternative, "!")
		if negated != (slices.Contains(h.Properties, wanted) || pattern.HostMatches(wanted, h.Name)) {
			return true
		}
	}
	return false
}

// HasProperty reports whether any host has a property.
func (c *Cluster) HasProperty(name string) bool { return c.properties[name] }

// HasPartition reports whether any host is in a partition.
func (c *Cluster) HasPartition(name string) bool { return slices.Contains(c.Partitions, name) }

func (c *Cluster) indexHosts() {
	partitions := map[string]bool{}
	c.properties = map[string]bool{}
	for _, host := range c.Hosts {
		host.findHierarchies()
		for _, name := range append(MemoryLimits, MemoryNeeds...) {
			if amount := host.Values[name].Number; !math.IsInf(amount, 0) {
				host.Memory = max(host.Memory, amount)
			}
		}
		partitions[host.Partition] = true
		for _, property := range host.Properties {
			c.properties[property] = true
		}
	}
	if len(partitions) > 1 || !partitions[DefaultName] {
		c.Partitions = slices.Sorted(maps.Keys(partitions))
	}
}

func qconfHostAttributes(h *Host) []Attribute {
	return []Attribute{
		{"load_scaling", None, pairs(",").referringTo(pb.Kind_KIND_RESOURCE).eachItem(h.scaleLoad), "RESOURCE=FACTOR: what the load values that the host reports are multiplied by."},
		{complexValues, None, hostValues(h), "The resources that all queues on the host share."},
		{"user_lists", None, userSets(&h.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&h.Access.Denied), helpDenied},
		{"projects", None, projects(&h.Access.Projects), helpProjects},
		{"xprojects", None, projects(&h.Access.DeniedProjects), helpDeniedProjects},
		{"usage_scaling", None, pairs(",").eachItem(Syntax{set: h.UsageScaling.set}.orWarning("an item of usage_scaling").set), "Factors for cpu, mem and io, by which jobs here count as their owners' past usage."},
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

func nodePolicyAttributes(h *Host) []Attribute {
	checkName := func(_ *compiler, word string) error { return reslist.CheckProperty(word) }
	addProperty := func(c *compiler, word string) error {
		h.Properties = append(h.Properties, word)
		return checkName(c, word)
	}
	return []Attribute{
		{"PARTITION", DefaultName, word(&h.Partition).then(checkName), "The node's partition. No job spans two."},
		{"FEATURES", None, names(nil).eachItem(addProperty), "More properties of the node."},
	}
}

func (c *compiler) nodePolicy(object *pb.Object) error {
	host := c.cluster.Hosts[object.Name]
	if host == nil {
		c.warn("%s waits for a node of that name", c.owner)
		host = new(Host)
	}
	return c.read(object, nodePolicyAttributes(host))
}

// host compiles a host from qconf's object and, if it has one, qmgr's.
func (c *compiler) host(object *pb.Object) error {
	host := &Host{Name: object.Name, Partition: DefaultName, Settings: &c.cluster.Settings, UsageScaling: Unscaled}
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
