package sched

import (
	"cmp"
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Quotas lists the counts that are in use, and that would concern one of the users in one of the instances. Nil users are all.
func (c *Cluster) Quotas(users []*pb.User, concerns func(config.InstanceName) bool) []*pb.QuotaStatus {
	l := newQuotaListing(c.Config, users, concerns)
	judged, inUse := map[bucket]bool{}, map[level]bucket{}
	for _, h := range c.Runs.holdings {
		if outsideQuotas(h) {
			continue
		}
		who := consumerOf(h)
		for set, rules := range l.rulesFor(who) {
			for _, share := range h.Allocation.Shares {
				b, counted := firstIn(c.Config, rules, InstanceOf(share))
				if counted && !judged[b] && l.applies(b, set, who) {
					inUse[b.level()] = b
				}
				judged[b] = true
			}
		}
	}
	var list []*pb.QuotaStatus
	for _, at := range slices.SortedFunc(maps.Keys(inUse), func(a, b level) int { return cmp.Compare(a.quota, b.quota) }) {
		for _, limit := range inUse[at].Limits {
			if status := inUse[at].status(limit.Definition, c.present()); status.Used == "" || c.Runs.used[account{at, limit.Name}] > 0 {
				list = append(list, status)
			}
		}
	}
	return list
}

// quotaListing judges a rule's filters on jobs once for each consumer, and not again in each instance.
type quotaListing struct {
	config *config.Cluster
	users  []*pb.User
	// instances has those that were asked about: under each one's name, and under that name without its queue, its host or both.
	instances map[config.InstanceName][]config.InstanceName
	rules     map[consumer][][]bucket
}

func newQuotaListing(cfg *config.Cluster, users []*pb.User, concerns func(config.InstanceName) bool) *quotaListing {
	l := &quotaListing{cfg, users, map[config.InstanceName][]config.InstanceName{}, map[consumer][][]bucket{}}
	for _, instance := range cfg.Instances {
		if name := instance.InstanceName; len(cfg.Quotas) > 0 && concerns(name) {
			for _, key := range []config.InstanceName{name, {Queue: name.Queue}, {Host: name.Host}, {}} {
				l.instances[key] = append(l.instances[key], name)
			}
		}
	}
	return l
}

// rulesFor gives, for each quota set, the rules that take a consumer's jobs in some instance or other.
func (l *quotaListing) rulesFor(who consumer) [][]bucket {
	if sets, known := l.rules[who]; known {
		return sets
	}
	var sets [][]bucket
	for _, set := range l.config.Quotas {
		var rules []bucket
		for _, rule := range set.Rules {
			if b, takes := bucketOf(l.config, rule, who); takes {
				rules = append(rules, b)
			}
		}
		sets = append(sets, rules)
	}
	l.rules[who] = sets
	return sets
}

// firstIn gives the count of the first rule that holds in an instance.
func firstIn(cfg *config.Cluster, rules []bucket, instance config.InstanceName) (bucket, bool) {
	for _, rule := range rules {
		if b, holds := rule.in(cfg, instance); holds {
			return b, true
		}
	}
	return bucket{}, false
}

// applies reports whether a job like the consumer's would count into a set's bucket, for one of the users in one of the instances.
func (l *quotaListing) applies(b bucket, set int, like consumer) bool {
	users := l.users
	if users == nil {
		users = []*pb.User{like.user}
	}
	return slices.ContainsFunc(users, func(user *pb.User) bool {
		who := consumer{user, like.project, like.environment}
		if own, takes := bucketOf(l.config, b.QuotaRule, who); !takes || own.user != b.user {
			return false
		}
		return slices.ContainsFunc(l.instances[config.InstanceName{Queue: b.queue, Host: b.host}], func(instance config.InstanceName) bool {
			if _, holds := b.in(l.config, instance); !holds {
				return false
			}
			first, _ := firstIn(l.config, l.rulesFor(who)[set], instance)
			return first == b
		})
	})
}
