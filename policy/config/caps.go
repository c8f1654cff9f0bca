package config

import (
	"strings"

	"gridiron/policy/reslist"
)

// Cap bounds what the running jobs of a credential, a queue or the cluster hold together.
type Cap struct {
	// Setting names the cap in messages.
	Setting string
	Unit    Unit
	// Per is Everybody for one sum, or the kind of credential of which each has a sum of its own.
	Per CredentialKind
	// Past Soft, jobs go after all others. Neither that nor Hard binds if it is 0.
	Soft, Hard float64
}

// Unit is what a Cap counts.
type Unit uint8

// A host counts once for each run that is on it.
const (
	InJobs Unit = iota
	InProcessors
	InNodes
	InMegabytes
)

func (u Unit) String() string { return [...]string{"jobs", "processors", "nodes", "MB"}[u] }

// addCap passes over a cap that bounds nothing.
func (c *compiler) addCap(into *[]Cap, limit Cap) {
	if limit.Soft+limit.Hard == 0 {
		return
	}
	*into = append(*into, limit)
	if c.cluster == nil { // Check has only the value
		return
	}
	c.cluster.Capped = true
	if limit.Unit == InMegabytes && !c.cluster.Scheduler.ChargeMemory {
		c.warn("%s: %s has no effect until the scheduler's params have %s=true", c.owner, limit.Setting, ChargeMemory)
	}
}

func (b *Bounds) runCap(setting string, per CredentialKind) Syntax {
	var most int
	return count(&most).then(func(c *compiler, _ string) error {
		c.addCap(&b.Caps, Cap{Setting: setting, Unit: InJobs, Per: per, Hard: float64(most)})
		return nil
	})
}

// makeAvailable reads an item of resources_available.
func (b *Bounds) makeAvailable(c *compiler, item string) error {
	name, value, _ := strings.Cut(item, "=")
	keyword := reslist.Lookup(name)
	unit, capped := map[string]Unit{"ncpus": InProcessors, "procs": InProcessors, reslist.Procct: InProcessors, reslist.Memory: InMegabytes}[name]
	if !capped && name != reslist.Nodect {
		c.warn("%s: resources_available.%s has no effect in Gridiron", c.owner, name)
		return nil
	}
	amount, err := keyword.Form.Amount(value)
	switch {
	case err != nil:
	case !capped:
		b.SharesHosts = amount > 0
	case unit == InMegabytes:
		c.addCap(&b.Caps, Cap{Setting: "resources_available." + name, Unit: unit, Hard: float64(amount) / (1 << 20)})
	default:
		c.addCap(&b.Caps, Cap{Setting: "resources_available." + name, Unit: unit, Hard: float64(amount)})
	}
	return inContext(name, err)
}
