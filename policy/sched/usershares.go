package sched

import "gridiron/proto/pb"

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
