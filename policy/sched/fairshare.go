package sched

import (
	"cmp"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// History has what ended runs have used, by user and then by project.
type History map[string]map[string]*pb.Consumption

// decay is the part of a past use that still counts at a later time.
func decay(past *pb.Consumption, at time.Time, halftime time.Duration) float64 {
	switch halftime {
	case 0:
		return 1
	case config.Forgotten:
		return 0
	}
	return math.Exp2(-max(0, at.Sub(past.GetTime().AsTime()).Seconds()) / halftime.Seconds())
}

// measured is what ended runs have really used, which only the share tree counts.
type measured struct{ cpuSeconds, gigabyteSeconds, ioGigabytes float64 }

// measuredAt is what still counts of that at a later time.
func measuredAt(past *pb.Consumption, at time.Time, policy *config.Scheduler) measured {
	left := func(own *time.Duration) float64 { return decay(past, at, *cmp.Or(own, &policy.Halftime)) }
	lives := policy.HalfLives
	return measured{left(lives.CPU) * past.GetCpuSeconds(), left(lives.Memory) * past.GetMemoryGigabyteSeconds(), left(lives.IO) * past.GetIoGigabytes()}
}

// Consume gives what a run's user has used in its project, now that the run has ended. Pass the result to Remember.
func (c *Cluster) Consume(h Holding, used *pb.Usage, ended time.Time) *pb.Consumption {
	const block = 512
	past, policy := c.History[h.User.Name][h.Project], &c.Config.Scheduler
	left, before, scale := decay(past, ended, policy.Halftime), measuredAt(past, ended, policy), usageScaling(c.Config, h.Allocation)
	had := resourcesOf(c.Config, h.Allocation).times(max(0, ended.Sub(h.Since).Seconds()))
	return &pb.Consumption{
		User: h.User.Name, Project: h.Project, Time: timestamppb.New(ended),
		TypicalRunSeconds:     c.History.typicalRunAfter(h.User.Name, ended.Sub(h.Since)),
		SlotSeconds:           left*past.GetSlotSeconds() + had.slots,
		HeldGigabyteSeconds:   left*past.GetHeldGigabyteSeconds() + had.gigabytes,
		ConsumableSeconds:     left*past.GetConsumableSeconds() + had.consumables,
		ByCredential:          c.consumeByCredential(h, had.weighed(&policy.Usage), past.GetByCredential(), left),
		CpuSeconds:            before.cpuSeconds + scale.CPU*max(0, (used.GetUserTime().AsDuration()+used.GetSystemTime().AsDuration()).Seconds()),
		MemoryGigabyteSeconds: before.gigabyteSeconds + scale.Memory*max(0, used.GetMemoryByteSeconds())/config.Gigabyte,
		IoGigabytes:           before.ioGigabytes + scale.IO*float64(used.GetBlocksIn()+used.GetBlocksOut())*block/config.Gigabyte,
	}
}

// usageScaling averages the factors of a run's hosts by its slots there.
func usageScaling(cfg *config.Cluster, allocation *pb.Allocation) (mean config.UsageScaling) {
	if !cfg.ScalesUsage {
		return config.Unscaled
	}
	slots := float64(Slots(allocation))
	for _, share := range allocation.Shares {
		factors, part := config.Unscaled, float64(share.Slots)/slots
		if host := cfg.Hosts[share.Host]; host != nil {
			factors = host.UsageScaling
		}
		mean = config.UsageScaling{CPU: mean.CPU + part*factors.CPU, Memory: mean.Memory + part*factors.Memory, IO: mean.IO + part*factors.IO}
	}
	return mean
}

// charged is how much of the cluster a user's ended runs have had lately.
func (h History) charged(user string, at time.Time, policy *config.Scheduler) (sum float64) {
	for _, past := range h[user] {
		sum += heldBy(past).weighed(&policy.Usage) * decay(past, at, policy.Halftime)
	}
	return sum
}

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
	paths := newTreePaths(c.Config)
	visit := func(h shareholder) {
		if _, seen := leaves[h]; seen {
			return
		}
		at, usage := root, c.weightedUsage(h)
		leaves[h] = nil
		for _, node := range paths.of(h) {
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

// weightedUsage is what the share tree counts for a user within a project, with the runs that go on.
func (c *Cluster) weightedUsage(h shareholder) float64 {
	policy, past := &c.Config.Scheduler, c.History[h.user][h.project]
	w, now := &policy.Usage, c.Runs.held[h].until(c.Now)
	had, used := heldBy(past).times(decay(past, c.Now, policy.Halftime)), measuredAt(past, c.Now, policy)
	return w.CPU*(now.slots+used.cpuSeconds) + w.Wallclock*(now.slots+had.slots) + w.Memory*(now.gigabytes+used.gigabyteSeconds) +
		w.IO*used.ioGigabytes + now.consumables + had.consumables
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

// treePaths has the path from below the root to each project's node and each leaf.
type treePaths map[treePlace][]*config.ShareNode

// treePlace has no leaf for a project's own node, and no project for a leaf outside every project's.
type treePlace struct{ project, leaf string }

func newTreePaths(cfg *config.Cluster) treePaths {
	paths := treePaths{}
	var walk func(parent *config.ShareNode, above []*config.ShareNode, project string)
	walk = func(parent *config.ShareNode, above []*config.ShareNode, project string) {
		for _, node := range parent.Children {
			path := append(slices.Clip(above), node)
			switch {
			case project == "" && cfg.Projects[node.Name] != nil:
				paths[treePlace{project: node.Name}] = path
				walk(node, path, node.Name)
			case len(node.Children) == 0:
				paths[treePlace{project, node.Name}] = path
			default:
				walk(node, path, project)
			}
		}
	}
	walk(cfg.ShareTree, nil, "")
	return paths
}

// of leads to where a user's jobs in a project count, or is nil. That is within the project's node if there is one, and else outside every project's.
func (p treePaths) of(h shareholder) []*config.ShareNode {
	project := h.project
	if path := p[treePlace{project: project}]; path == nil {
		project = ""
	} else if len(path[len(path)-1].Children) == 0 {
		return path
	}
	if path := p[treePlace{project, h.user}]; path != nil {
		return path
	}
	return p[treePlace{project, config.DefaultLeaf}]
}

// Member is a user who has jobs in a project, or in none.
type Member struct {
	User    *pb.User
	Project string
}

// UserShare is a user's part of the cluster among those who have jobs. Each is from 0 to 1.
type UserShare struct {
	// Due is what the policy aims at in the long run, and Used what the user has had lately.
	Due, Used float64
}

// UserShares sets each member's tickets against their use. Without tickets, all users are due the same.
func (c *Cluster) UserShares(members []Member) map[string]UserShare {
	k := &ranking{cluster: c, policy: &c.Config.Scheduler, at: c.Now}
	active, sharers, onLeaf := map[shareholder]bool{}, map[shareholder]float64{}, map[*branch]float64{}
	for _, m := range members {
		for _, h := range shareholders(c.Config, m.User, m.Project) {
			active[h] = true
			sharers[h]++
		}
	}
	k.weighActive(active)
	for h, leaf := range k.leaves {
		onLeaf[leaf] += sharers[h]
	}
	shares, sum := map[string]UserShare{}, UserShare{}
	for _, m := range members {
		p, seen := shares[m.User.Name]
		if !seen {
			p.Used = k.recentUse(m.User.Name)
			sum.Used += p.Used
		}
		for _, h := range shareholders(c.Config, m.User, m.Project) {
			category, entitlement := k.entitlement(h)
			tickets := (k.functional(category, entitlement.FunctionalShares) + entitlement.OverrideTickets) / sharers[h]
			if leaf := k.leaves[h]; leaf != nil {
				tickets += k.policy.ShareTreeTickets * leaf.due / onLeaf[leaf]
			}
			p.Due, sum.Due = p.Due+tickets, sum.Due+tickets
		}
		shares[m.User.Name] = p
	}
	part := func(value, whole, otherwise float64) float64 {
		if whole == 0 {
			return otherwise
		}
		return value / whole
	}
	for user, p := range shares {
		shares[user] = UserShare{part(p.Due, sum.Due, 1/float64(len(shares))), part(p.Used, sum.Used, 0)}
	}
	return shares
}
