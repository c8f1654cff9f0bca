package sched

import (
	"slices"

	"gridiron/policy/config"
)

// branch is a node of the share tree, or one user under a default leaf, with what lies below it.
type branch struct {
	shares, usage float64
	// active is set if a job runs or waits below the branch.
	active   bool
	children []*branch
	byName   map[string]*branch
	// slots is what runs below the branch, and fraction its part of the tickets.
	slots    int
	fraction float64
	// due is what that part would be if past usage did not count.
	due float64
}

// growTree gives the leaf of each user within a project that has one.
func growTree(c *Cluster, active map[shareholder]bool) map[shareholder]*branch {
	root, leaves := &branch{fraction: 1, due: 1}, map[shareholder]*branch{}
	visit := func(h shareholder) {
		if _, seen := leaves[h]; seen {
			return
		}
		weights, past := &c.Config.Scheduler, c.History[h.user][h.project]
		usage := weights.CPUWeight*c.Runs.held[h].slotSeconds(c.Now) + decay(past, c.Now, weights.Halftime)*
			(weights.CPUWeight*past.GetCpuSeconds()+weights.MemoryWeight*past.GetMemoryGigabyteSeconds()+weights.IOWeight*past.GetIoGigabytes())
		at := root
		leaves[h] = nil
		for _, node := range pathOf(c.Config, h) {
			name := node.Name
			if name == config.DefaultLeaf {
				name += " " + h.user
			}
			at = at.child(name, node.Shares)
			at.usage, at.active, at.slots = at.usage+usage, at.active || active[h], at.slots+c.Runs.held[h].slots
			leaves[h] = at
		}
	}
	for h := range active {
		if h.inProject {
			visit(h)
		}
	}
	for user, projects := range c.History {
		for project := range projects {
			visit(shareholder{user: user, project: project, inProject: true})
		}
	}
	root.divide(max(c.Config.Scheduler.Compensation, 1))
	return leaves
}

func (b *branch) child(name string, shares float64) *branch {
	if b.byName == nil {
		b.byName = map[string]*branch{}
	}
	if b.byName[name] == nil {
		b.byName[name] = &branch{shares: shares}
		b.children = append(b.children, b.byName[name])
	}
	return b.byName[name]
}

// divide gives each active child its share, times how far below that share it has stayed.
func (b *branch) divide(compensation float64) {
	active := slices.DeleteFunc(b.children, func(child *branch) bool { return !child.active || child.shares == 0 })
	var shares, usage, total float64
	for _, child := range active {
		shares, usage = shares+child.shares, usage+child.usage
	}
	for _, child := range active {
		due := child.shares / shares
		child.due, child.fraction = due*b.due, due*compensation
		if child.usage > 0 {
			child.fraction = due * min(compensation, due/(child.usage/usage))
		}
		total += child.fraction
	}
	for _, child := range active {
		child.fraction *= b.fraction / total
		child.divide(compensation)
	}
}

// pathOf leads from below the root to where a user's jobs in a project count, or is nil.
// That is within the project's node if there is one, and else outside every project's.
func pathOf(cfg *config.Cluster, h shareholder) []*config.ShareNode {
	var find func(from *config.ShareNode, name string, leaf bool) []*config.ShareNode
	find = func(from *config.ShareNode, name string, leaf bool) []*config.ShareNode {
		for _, child := range from.Children {
			if child.Name == name && (!leaf || len(child.Children) == 0) {
				return []*config.ShareNode{child}
			}
			if cfg.Projects[child.Name] == nil {
				if rest := find(child, name, leaf); rest != nil {
					return append([]*config.ShareNode{child}, rest...)
				}
			}
		}
		return nil
	}
	from, path := cfg.ShareTree, find(cfg.ShareTree, h.project, false)
	if path != nil {
		from = path[len(path)-1]
		if len(from.Children) == 0 {
			return path
		}
	}
	for _, name := range [...]string{h.user, config.DefaultLeaf} {
		if rest := find(from, name, true); rest != nil {
			return append(path, rest...)
		}
	}
	return nil
}
