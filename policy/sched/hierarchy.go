package sched

import (
	"cmp"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/id"
)

// A shareholder's tickets are divided among its slots, and each of its waiting jobs is weighed as if it were the next to start. So a job
// with a few tickets of another policy goes first. That is the default policy_hierarchy. Under one that does not heed those
// other tickets, the job has to queue for the shareholder's own, behind the older jobs.

// pool is the tickets that one policy gives a shareholder or a leaf of the share tree.
type pool struct {
	holder shareholder
	leaf   *branch
}

// claim is a group's part in a pool.
type claim struct {
	pool
	sample *Request
}

// claimant is a group that waits for the tickets of a pool.
type claimant struct {
	*group
	oldest id.Job
	// heeded are the tickets that move it ahead in the line for the pool, and unheeded those that would by default.
	heeded, unheeded float64
}

// divisor is among how many slots a pool is divided for a request's next start.
func (k *ranking) divisor(of pool, r *Request, held int) float64 {
	return float64(max(held, k.slotsBefore[claim{of, r}]) + 1)
}

// applyHierarchy fills in slotsBefore. The share tree comes last, since it may heed the functional tickets.
func (k *ranking) applyHierarchy(groups map[groupKey]*group) {
	if k.policy.Hierarchy == config.DefaultHierarchy {
		return
	}
	k.slotsBefore = map[claim]int{}
	for _, policy := range [...]config.TicketPolicy{config.Functional, config.ShareBased} {
		for of, line := range k.claimants(policy, groups) {
			k.queueUp(of, line)
		}
	}
}

func (k *ranking) claimants(policy config.TicketPolicy, groups map[groupKey]*group) map[pool][]claimant {
	lines := map[pool][]claimant{}
	for _, g := range groups {
		oldest, _, found := g.classes.Min()
		if !found {
			continue
		}
		f, c := k.factors(g.sample, k.at), claimant{group: g, oldest: oldest}
		count := func(other config.TicketPolicy, tickets float64) {
			if k.policy.Hierarchy.Precedes(other, policy) {
				c.heeded += tickets
			} else if config.DefaultHierarchy.Precedes(other, policy) {
				c.unheeded += tickets
			}
		}
		count(config.Override, f.override)
		count(config.Functional, f.functional)
		count(config.ShareBased, f.tree)
		for _, h := range g.sample.holders {
			if leaf := k.leaves[h]; policy == config.ShareBased && leaf != nil {
				lines[pool{leaf: leaf}] = append(lines[pool{leaf: leaf}], c)
			} else if policy == config.Functional && !h.inProject {
				lines[pool{holder: h}] = append(lines[pool{holder: h}], c)
			}
		}
	}
	return lines
}

// queueUp takes each job that goes first to need one slot.
func (k *ranking) queueUp(of pool, line []claimant) {
	if !slices.ContainsFunc(line, func(c claimant) bool { return c.unheeded != line[0].unheeded }) {
		return
	}
	slices.SortFunc(line, func(a, b claimant) int {
		return cmp.Or(cmp.Compare(b.heeded, a.heeded), cmp.Compare(a.oldest, b.oldest))
	})
	slots := k.cluster.Runs.held[of.holder].slots
	if of.leaf != nil {
		slots = of.leaf.slots
	}
	for _, c := range line {
		k.slotsBefore[claim{of, c.sample}] = slots
		slots += c.jobs
	}
}
