package config

import "gridiron/policy/resource"

// ChargeMemory is the item of the scheduler's params with which the memory that jobs ask for is charged to their hosts.
const ChargeMemory = "CHARGE_MEMORY"

// HostMemory is the consumable that it is charged to. Each node reports its capacity, and no site can define a resource with a blank in its name.
const HostMemory = "host memory"

// MemoryLimits are the resources that bound what a job may use, and MemoryNeeds those with which it says how much it wants.
var (
	MemoryLimits = []string{"h_vmem", "h_rss"}
	MemoryNeeds  = []string{"s_vmem", "s_rss", "mem_free", "virtual_free", MemFree}
)

// Scratch is the resource for the room in a job's $TMPDIR on each host. Each node reports its capacity.
const Scratch = "h_scratch"

// chargeMemory lets a site's own complex_values win. A consumable among them does all the charging on its host, and any other value of the host is its capacity.
func (c *Cluster) chargeMemory() {
	c.ImplicitResources = append(c.ImplicitResources, &resource.Definition{Name: HostMemory, Type: resource.Memory, Relation: resource.AtMost, Consumption: resource.PerSlot})
	for _, name := range append(MemoryLimits, MemoryNeeds...) {
		d := c.Resources[name]
		for _, host := range c.Hosts {
			value, given := host.Values[name]
			if d != nil && d.Consumption != resource.NotConsumed {
				for _, instance := range host.Instances {
					_, inQueue := instance.Capacities[name]
					given = given || inQueue
				}
				value = resource.Infinity
			}
			if given && value.Number >= host.Values[HostMemory].Number {
				host.Values[HostMemory] = value
			}
		}
	}
}
