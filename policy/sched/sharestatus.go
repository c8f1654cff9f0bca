package sched

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// shareStatus is a description of the share tree in the making.
type shareStatus struct {
	*ranking
	paths  treePaths
	nodes  []*pb.ShareNodeStatus
	byNode map[*config.ShareNode]*pb.ShareNodeStatus
	// byUser has the users who count under each default leaf.
	byUser map[*config.ShareNode]map[string]*pb.ShareNodeStatus
}

// ShareTree describes each node of the share tree, followed by those below it. It gives nil if there is no tree.
func (p *Priorities) ShareTree() []*pb.ShareNodeStatus {
	s := shareStatus{
		ranking: p.cursor.ranking,
		byNode:  map[*config.ShareNode]*pb.ShareNodeStatus{}, byUser: map[*config.ShareNode]map[string]*pb.ShareNodeStatus{},
	}
	root := s.cluster.Config.ShareTree
	if root == nil {
		return nil
	}
	s.paths = newTreePaths(s.cluster.Config)
	// Several users may have one leaf, whose tickets count once.
	counted := map[*branch]bool{nil: true}
	for _, h := range s.holders() {
		leaf := s.leaves[h]
		for _, status := range s.statusesOf(h) {
			s.addUsage(status, h)
			if !counted[leaf] {
				status.LongTarget, status.ShortTarget = status.LongTarget+leaf.due, status.ShortTarget+leaf.fraction
			}
		}
		counted[leaf] = true
	}
	top := s.statusOf(root)
	top.Path, top.Level, top.Total = "/", 1, 1
	s.list(top, root)
	for _, status := range s.nodes {
		status.Actual = status.Usage / cmp.Or(top.Usage, 1)
	}
	return s.nodes
}

// holders gives each user within a project who has jobs or past usage, in a fixed order.
func (s *shareStatus) holders() []shareholder {
	all := slices.AppendSeq(slices.Collect(maps.Keys(s.leaves)), maps.Keys(s.cluster.Runs.held))
	for user, projects := range s.cluster.History {
		for project := range projects {
			all = append(all, shareholder{user: user, project: project, inProject: true})
		}
	}
	all = slices.DeleteFunc(all, func(h shareholder) bool { return !h.inProject })
	slices.SortFunc(all, func(a, b shareholder) int {
		return cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.project, b.project))
	})
	return slices.Compact(all)
}

func (s *shareStatus) statusOf(node *config.ShareNode) *pb.ShareNodeStatus {
	if s.byNode[node] == nil {
		s.byNode[node], s.byUser[node] = &pb.ShareNodeStatus{Shares: node.Shares}, map[string]*pb.ShareNodeStatus{}
	}
	return s.byNode[node]
}

// statusesOf gives the nodes in which a holder counts, from the root down.
func (s *shareStatus) statusesOf(h shareholder) (statuses []*pb.ShareNodeStatus) {
	nodes := s.paths.of(h)
	if nodes == nil {
		return nil
	}
	for _, node := range append([]*config.ShareNode{s.cluster.Config.ShareTree}, nodes...) {
		statuses = append(statuses, s.statusOf(node))
		if node.Name == config.DefaultLeaf {
			users := s.byUser[node]
			users[h.user] = cmp.Or(users[h.user], &pb.ShareNodeStatus{Shares: node.Shares, User: h.user, Leaf: true})
			statuses = append(statuses, users[h.user])
		}
	}
	return statuses
}

func (s *shareStatus) addUsage(status *pb.ShareNodeStatus, h shareholder) {
	c := s.cluster
	used := measuredAt(c.History[h.user][h.project], c.Now, s.policy)
	status.Runs += uint32(c.Runs.held[h].runs)
	status.Usage += c.weightedUsage(h)
	status.CpuSeconds += used.cpuSeconds
	status.MemoryGigabyteSeconds += used.gigabyteSeconds
	status.IoGigabytes += used.ioGigabytes
}

// list adds a node, and then names and adds those below it.
func (s *shareStatus) list(status *pb.ShareNodeStatus, node *config.ShareNode) {
	users := s.byUser[node]
	status.Leaf = len(node.Children)+len(users) == 0
	s.nodes = append(s.nodes, status)
	place := func(below *pb.ShareNodeStatus, name string, level float64) {
		below.Path, below.Project, below.Level, below.Total = path.Join(status.Path, name), status.Project, level, level*status.Total
	}
	for _, user := range slices.Sorted(maps.Keys(users)) {
		place(users[user], user, 1/float64(len(users)))
		s.nodes = append(s.nodes, users[user])
	}
	var shares float64
	for _, child := range node.Children {
		shares += child.Shares
	}
	for _, child := range node.Children {
		below := s.statusOf(child)
		place(below, child.Name, child.Shares/cmp.Or(shares, 1))
		if s.cluster.Config.Projects[child.Name] != nil {
			below.Project = child.Name
		} else if len(child.Children) == 0 && child.Name != config.DefaultLeaf {
			below.User = child.Name
		}
		s.list(below, child)
	}
}
