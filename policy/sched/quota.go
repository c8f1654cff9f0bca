package sched

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// bucket is one count that a quota rule keeps. A field is set where the rule counts each by itself.
type bucket struct {
	*config.QuotaRule
	user, project, environment, queue, host string
}

func (b bucket) level() level {
	return level{quota: strings.Join([]string{b.Label, b.user, b.project, b.environment, b.queue, b.host}, "\n")}
}

// buckets gives, for each quota set, the count that a share in the instance goes into.
// Reservations, which have no user, and the jobs in them are outside all quotas.
func (c *Cluster) buckets(h Holding, instance config.InstanceName) []bucket {
	if h.User == nil || h.Reservation != 0 {
		return nil
	}
	var found []bucket
	for _, set := range c.Site.Quotas {
		for _, rule := range set.Rules {
			b := bucket{QuotaRule: rule}
			if passes(rule.Users, h.User.Name, &b.user, func(wildcard, _ string) bool { return c.userIn(wildcard, h.User) }) &&
				passes(rule.Projects, h.Project, &b.project, pattern.Glob) &&
				passes(rule.Environments, h.Allocation.GetParallelEnvironment(), &b.environment, pattern.Glob) &&
				passes(rule.Queues, instance.Queue, &b.queue, pattern.Glob) &&
				passes(rule.Hosts, instance.Host, &b.host, c.Site.HostIn) {
				found = append(found, b)
				break
			}
		}
	}
	return found
}

// passes applies a filter to a name, which is empty for a job without a project or an environment.
func passes(filter config.QuotaFilter, name string, each *string, matches func(wildcard, name string) bool) bool {
	if filter.Each {
		*each = name
	}
	names := func(wildcard string) bool { return name != "" && matches(wildcard, name) }
	return !slices.ContainsFunc(filter.Exclude, names) && (len(filter.Include) == 0 || slices.ContainsFunc(filter.Include, names))
}

func (c *Cluster) userIn(wildcard string, user *pb.User) bool {
	sets, isSet := strings.CutPrefix(wildcard, "@")
	if !isSet {
		return pattern.Glob(wildcard, user.Name)
	}
	for name, set := range c.Site.UserSets {
		if pattern.Glob(sets, name) && set.Has(user) {
			return true
		}
	}
	return false
}

func (c *Cluster) quotaTier(b bucket) tier {
	limits := map[string]resource.Value{}
	for _, limit := range b.Limits {
		value := limit.Value
		if limit.Scale != nil {
			scale, _ := c.offer(limit.Scale, spot{host: c.Site.Hosts[b.host]}, outlook{})
			value.Number = math.Floor(value.Number * scale.Number)
			value.Text = limit.Type.Format(value.Number)
		}
		limits[limit.Name] = value
	}
	return tier{at: b.level(), values: limits, capacities: limits}
}

// quotaRoom is what a bucket leaves for the request. A limit that is not used up leaves all or nothing.
func (s *search) quotaRoom(b bucket) room {
	if free, known := s.quotaRooms[b]; known {
		return free
	}
	t := s.quotaTier(b)
	free := t.room(s.request, s.outlook)
	for _, request := range s.request.hard.resources {
		if limit, limited := t.values[request.Name]; limited && !isConsumed(request) && !request.MetBy(limit) {
			free.bound(0, request.Name)
		}
	}
	if s.quotaRooms == nil {
		s.quotaRooms = map[bucket]room{}
	}
	s.quotaRooms[b] = free
	return free
}

// applyQuotas narrows an opening to what each of its buckets allows.
func (s *search) applyQuotas(o *opening) objection {
	if len(s.Site.Quotas) == 0 {
		return objection{}
	}
	h := s.request.holding(&pb.Allocation{})
	if s.environment != nil {
		h.Allocation.ParallelEnvironment = s.environment.Name
	}
	o.buckets = s.buckets(h, o.InstanceName)
	for _, b := range o.buckets {
		free := s.quotaRoom(b)
		if free.slots == 0 || !free.hostsScript && s.request.spec.Parallelism == nil {
			return s.quotaObjection(b)
		}
		o.bound(free.slots, free.scarce)
		o.hostsScript = o.hostsScript && free.hostsScript
	}
	return objection{}
}

func (s *search) quotaObjection(b bucket) objection {
	if s.notes == nil {
		return objection{kind: pb.Obstacle_KIND_QUOTA}
	}
	status := s.quotaStatus(b, s.Site.Resources[s.quotaRoom(b).scarce], s.outlook)
	o := objection{pb.Obstacle_KIND_QUOTA, fmt.Sprintf("quota %s allows %s=%s", b.Label, status.Resource, status.Limit)}
	if status.Used != "" {
		o.reason += ", and " + status.Used + " is in use"
	}
	s.notes.details[o] = &pb.Obstacle{Quota: status}
	return o
}

// sharedQuota is the most slots that the buckets allow which every opening counts into.
func (s *search) sharedQuota(candidates []candidate) int {
	openings, counts := 0, map[bucket]int{}
	for _, c := range candidates {
		for _, o := range c.queues {
			openings++
			for _, b := range o.buckets {
				counts[b]++
			}
		}
	}
	limit := unlimited
	for b, count := range counts {
		if count == openings {
			limit = min(limit, s.quotaRoom(b).slots)
		}
		if s.notes != nil && s.quotaRoom(b).slots < FewestSlots(s.request.spec) {
			s.notes.add(nil, s.quotaObjection(b))
		}
	}
	return limit
}

// overdraws reports whether the shares together take more than a bucket allows, though each alone does not.
func (s *search) overdraws(allocation *pb.Allocation) bool {
	taken := map[bucket]int{}
	for _, share := range allocation.GetShares() {
		for _, b := range s.buckets(s.request.holding(allocation), InstanceOf(share)) {
			if taken[b] += int(share.Slots); taken[b] > s.quotaRoom(b).slots {
				return true
			}
		}
	}
	return false
}

// ration hands each bucket's room to the best openings, after which no placement can overdraw.
func (s *search) ration(candidates []candidate) {
	taken := map[bucket]int{}
	for _, c := range candidates {
		for i := range c.queues {
			o := &c.queues[i]
			for _, b := range o.buckets {
				o.bound(s.quotaRoom(b).slots-taken[b], config.Slots)
			}
			for _, b := range o.buckets {
				taken[b] += o.slots
			}
			o.hostsScript = o.hostsScript && o.slots > 0
		}
	}
}

func (c *Cluster) quotaStatus(b bucket, d *resource.Definition, o outlook) *pb.QuotaStatus {
	status := &pb.QuotaStatus{
		Rule: b.Label, Resource: d.Name, Limit: c.quotaTier(b).values[d.Name].Text,
		Users: cmp.Or(b.user, b.Users.Text), Projects: cmp.Or(b.project, b.Projects.Text),
		ParallelEnvironments: cmp.Or(b.environment, b.Environments.Text), Queues: cmp.Or(b.queue, b.Queues.Text), Hosts: cmp.Or(b.host, b.Hosts.Text),
	}
	if d.Consumption != resource.NotConsumed {
		status.Used = d.Type.Format(o.used(b.level(), d.Name))
	}
	return status
}

// Quotas lists the counts that are in use, and that would concern one of the users in one of the instances. Nil users are all.
func (c *Cluster) Quotas(users []*pb.User, concerns func(config.InstanceName) bool) []*pb.QuotaStatus {
	seen, inUse := map[bucket]bool{}, map[level]bucket{}
	for _, h := range c.holdings {
		for _, s := range h.Allocation.Shares {
			for _, b := range c.buckets(h, InstanceOf(s)) {
				if !seen[b] && c.applies(b, h, users, concerns) {
					inUse[b.level()] = b
				}
				seen[b] = true
			}
		}
	}
	var list []*pb.QuotaStatus
	for _, at := range slices.SortedFunc(maps.Keys(inUse), func(a, b level) int { return cmp.Compare(a.quota, b.quota) }) {
		for _, limit := range inUse[at].Limits {
			if status := c.quotaStatus(inUse[at], limit.Definition, c.present()); status.Used == "" || c.used[account{at, limit.Name}] > 0 {
				list = append(list, status)
			}
		}
	}
	return list
}

// applies reports whether a job like the holding would count into the bucket, for one of the users in one of the instances.
func (c *Cluster) applies(b bucket, like Holding, users []*pb.User, concerns func(config.InstanceName) bool) bool {
	if users == nil {
		users = []*pb.User{like.User}
	}
	return slices.ContainsFunc(users, func(user *pb.User) bool {
		like.User = user
		return slices.ContainsFunc(c.Site.Instances, func(i *config.Instance) bool {
			return concerns(i.InstanceName) && slices.Contains(c.buckets(like, i.InstanceName), b)
		})
	})
}
