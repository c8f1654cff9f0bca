package config

import (
	"gridiron/policy/resource"
)

// Switches is the resource with which a job says on how many switches it may lie at most.
const Switches = "switches"

// findSwitches gives each host the first group of switch_list that has it. The resource is defined even without
// a switch_list, so that no waiting job becomes unreadable when that is removed. A site's own use of the name wins.
func (c *compiler) findSwitches() {
	cluster := c.cluster
	for _, group := range cluster.Scheduler.Switches {
		for _, name := range cluster.HostGroups[group] {
			if host := cluster.Hosts[name]; host.Switch == "" {
				host.Switch = group
			} else if host.Switch != group {
				c.warn("switch_list: host %s is in both %s and %s, and counts for the first", name, host.Switch, group)
			}
		}
	}
	if cluster.Resources[Switches] != nil {
		return
	}
	cluster.SwitchCount = &resource.Definition{Name: Switches, Shortcut: Switches, Type: resource.Int, Relation: resource.AtLeast}
	cluster.Resources[Switches] = cluster.SwitchCount
	if cluster.Scheduler.Switches != nil {
		cluster.GlobalHost.Values[Switches] = resource.Count(1)
	}
}
