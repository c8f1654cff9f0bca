package sched

import (
	"slices"

	"gridiron/policy/config"
)

// branch is a node of the share tree, or one user under a default leaf, with what lies below it.
type branch struct {
	shares, usage float64
	// active is set if a job runs or waits below it.
	active   bool
	children []*branch
	byName   map[string]*branch
	// slots is what runs below it, and fraction its part of the tickets.
	slots    int
	fraction float64
	// due is what that part would be if past usage did not count.
	due float64
}

// growTree gives the leaf of each user within a project that has one.
func (c *Cluster) growTree(active map[holder]bool) map[holder]*branch {
	root, leaves := &branch{fraction: 1, due: 1}, map[holder]*branch{}
	visit := func(h holder) {
		if _, seen := leaves[h]; seen {
			return
		}
		weights, past := &c.Site.Scheduler, c.History[h.user][h.project]
		usage := weights.CPUWeight*c.running(h, c.Now) + c.decay(past.GetTime(), c.Now)*
			(weights.CPUWeight*past.GetCpuSeconds()+weights.MemoryWeight*past.GetMemoryGigabyteSeconds()+weights.IOWeight*past.GetIoGigabytes())
		at := root
		leaves[h] = nil
		for _, node := range c.pathOf(h) {
			name := node.Name
			if name == config.DefaultLeaf {
				name += " " + h.user
			}
			at = at.child(name, node.Shares)
			at.usage, at.active, at.slots = at.usage+usage, at.active || active[h], at.slots+c.held[h].slots
			leaves[h] = at
		}
	}
	for h := range active {
		if h.within {
			visit(h)
		}
	}
	for user, projects := range c.History {
		for project := range projects {
			visit(holder{user: user, project: project, within: true})
		}
	}
	root.divide(max(c.Site.Scheduler.Compensation, 1))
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
func (c *Cluster) pathOf(h holder) []*config.ShareNode {
	var find func(from *config.ShareNode, name string, leaf bool) []*config.ShareNode
	find = func(from *config.ShareNode, name string, leaf bool) []*config.ShareNode {
		for _, child := range from.Children {
			if child.Name == name && (!leaf || len(child.Children) == 0) {
				return []*config.ShareNode{child}
			}
			if c.Site.Projects[child.Name] == nil {
				if rest := find(child, name, leaf); rest != nil {
					return append([]*config.ShareNode{child}, rest...)
				}
			}
		}
		return nil
	}
	from, path := c.Site.ShareTree, find(c.Site.ShareTree, h.project, false)
	if path != nil {
		if from = path[len(path)-1]; len(from.Children) == 0 {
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
