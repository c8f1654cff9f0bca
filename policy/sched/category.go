package sched

import (
	"slices"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// QuotasSingleOut reports whether some quota rule applies to a user, and does not treat all users as one.
func QuotasSingleOut(cfg *config.Cluster, user *pb.User) bool {
	matches := func(wildcard, _ string) bool { return userIn(cfg, wildcard, user) }
	for _, set := range cfg.Quotas {
		for _, rule := range set.Rules {
			users := rule.Users
			asOne := !users.Each && users.Exclude == nil && (users.Include == nil || slices.Contains(users.Include, "*"))
			if !asOne && passes(users, user.Name, new(string), matches) {
				return true
			}
		}
	}
	return false
}
