package sched

import "gridiron/proto/pb"

// Member is a user who has jobs in a project, or in none.
type Member struct {
	User    *pb.User
	Project string
}

// Portion is a user's part of the cluster among those who have jobs. Each is from 0 to 1.
type Portion struct {
	// Due is what the policy aims at in the long run, and Used what the user has had lately.
	Due, Used float64
}

// Portions sets each member's tickets against their use. Without tickets, all users are due the same.
func (c *Cluster) Portions(members []Member) map[string]Portion {
	k, active, sharers, onLeaf := &ranking{Cluster: c}, map[holder]bool{}, map[holder]float64{}, map[*branch]float64{}
	for _, m := range members {
		for _, h := range holders(c.Site, m.User, m.Project) {
			active[h] = true
			sharers[h]++
		}
	}
	k.weighActive(active)
	for h, leaf := range k.leaves {
		onLeaf[leaf] += sharers[h]
	}
	portions, sum := map[string]Portion{}, Portion{}
	for _, m := range members {
		p, seen := portions[m.User.Name]
		if !seen {
			p.Used = c.recentUse(m.User.Name, c.Now)
			sum.Used += p.Used
		}
		for _, h := range holders(c.Site, m.User, m.Project) {
			category, entitlement := k.entitlement(h)
			tickets := (k.functional(category, entitlement.FunctionalShares) + entitlement.OverrideTickets) / sharers[h]
			if leaf := k.leaves[h]; leaf != nil {
				tickets += c.Site.Scheduler.ShareTreeTickets * leaf.due / onLeaf[leaf]
			}
			p.Due, sum.Due = p.Due+tickets, sum.Due+tickets
		}
		portions[m.User.Name] = p
	}
	part := func(value, whole, otherwise float64) float64 {
		if whole == 0 {
			return otherwise
		}
		return value / whole
	}
	for user, p := range portions {
		portions[user] = Portion{part(p.Due, sum.Due, 1/float64(len(portions))), part(p.Used, sum.Used, 0)}
	}
	return portions
}
