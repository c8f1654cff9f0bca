package sched

import (
	"math"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/resource"
)

// formulaLoad is what the site's load_formula comes to on a host now.
func (c *Cluster) formulaLoad(host *config.Host) (sum float64) {
	for _, term := range c.Config.Scheduler.LoadFormula {
		if value := c.formulaValue(host, term.Resource); !math.IsInf(value, 0) {
			sum += term.Weight * value
		}
	}
	return sum
}

func (c *Cluster) formulaValue(host *config.Host, d *resource.Definition) float64 {
	used := float64(c.Runs.SlotsOn(host.Name))
	offer, _, _ := c.adjustedOffer(d, host)
	// A load average takes minutes to rise. Until then, one host would get every job.
	switch name, perProcessor := strings.CutPrefix(d.Name, "np_"); {
	case d.Name == config.Slots:
		return float64(HostSlots(host, host.Instances)) - used
	case name != "load_avg" && name != "load_short" && name != "load_medium" && name != "load_long":
		return offer.Number
	case perProcessor:
		return max(offer.Number, used/c.processors(host))
	}
	return max(offer.Number, used)
}
