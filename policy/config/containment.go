package config

// Univa's cgroups_params and Open Cluster Scheduler's binding_params.

import (
	"cmp"
	"errors"
	"strings"

	"gridiron/policy/options"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Cgroups is what cgroups_params changes. Gridiron contains every job whatever that says.
type Cgroups struct {
	// LimitsMemFree makes the m_mem_free that a job asks for a limit, but never one below LeastLimit bytes.
	LimitsMemFree bool
	LeastLimit    float64
	// LocalMemory keeps the memory of a job that is bound to cores on their NUMA nodes.
	LocalMemory bool
}

func cgroupsParams(into *Cgroups) Syntax {
	var read Cgroups
	var on bool
	return pairs(" ").resetting(func() { read, on = Cgroups{}, false }).eachItem(func(c *compiler, item string) (err error) {
		var set bool
		switch name, value, _ := strings.Cut(item, "="); strings.ToLower(name) {
		case "cgroup_path":
			on = !IsNone(value)
		case "m_mem_free_hard":
			err = boolean(&read.LimitsMemFree).set(c, value)
		case "forced_numa":
			err = boolean(&read.LocalMemory).set(c, value)
		case "min_memory_limit":
			var least resource.Value
			least, err = resource.Memory.Parse(value)
			read.LeastLimit = least.Number
		case "mount", "freezer", "freeze_pe_tasks", "killing", "h_vmem_limit": // every job gets what these ask for
			err = boolean(&set).set(c, value)
		default:
			if boolean(&set).set(c, value) != nil && !IsNone(value) || set {
				c.warn("cgroups_params %s has no effect in Gridiron", item)
			}
		}
		return inContext(item, err)
	}).then(func(c *compiler, _ string) error {
		*into = read
		if !on {
			*into = Cgroups{}
			if read.LimitsMemFree || read.LocalMemory {
				c.warn("cgroups_params has no effect while cgroup_path is none")
			}
		}
		return nil
	})
}

// Binding is how the cluster binds jobs to cores.
type Binding struct {
	// Disabled binds no job. Implicit gives a job that asks for no binding one unit for each slot.
	Disabled, Implicit bool
	Unit               pb.CoreBinding_Unit
	// SparesFirstCore keeps each host's first core from all bindings.
	SparesFirstCore bool
}

func bindingParams(b *Binding) Syntax {
	return pairs(",").resetting(func() { *b = Binding{} }).eachItem(func(c *compiler, item string) (err error) {
		switch name, value, _ := strings.Cut(item, "="); strings.ToLower(name) {
		case "enabled":
			err = boolean(&b.Disabled).set(c, value)
			b.Disabled = !b.Disabled
		case "implicit":
			err = boolean(&b.Implicit).set(c, value)
		case "default_unit":
			if b.Unit, err = options.ParseUnit(value); err != nil {
				err = errors.Join(unsupportedf("that unit"), err)
			}
		case "filter":
			err = isFirst(&b.SparesFirstCore, "first_core", None).set(c, cmp.Or(value, None))
		case "on_any_host": // every host reports its topology
			err = boolean(new(bool)).set(c, value)
		case "mode": // all modes take the same options here
		default:
			c.warn("binding_params %s has no effect in Gridiron", item)
		}
		return inContext(item, err)
	})
}
