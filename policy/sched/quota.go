package sched

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// bucket is one count that a quota rule keeps. A name is set if the rule keeps a separate count for each user, project and so on.
type bucket struct {
	*config.QuotaRule
	user, project, environment, queue, host string
}

func (b bucket) level() level {
	return level{quota: strings.Join([]string{b.Label, b.user, b.project, b.environment, b.queue, b.host}, "\n")}
}

// consumer is all that quota rules ask about a job, apart from where it runs.
type consumer struct {
	user                 *pb.User
	project, environment string
}

func consumerOf(h Holding) consumer {
	return consumer{h.User, h.Project, h.Allocation.GetParallelEnvironment()}
}

// outsideQuotas is true of reservations, which have no user, and of the jobs in them.
func outsideQuotas(h Holding) bool { return h.User == nil || h.Reservation != 0 }

// buckets gives, for each quota set, the count that a share in the instance goes into.
func buckets(cfg *config.Cluster, h Holding, instance config.InstanceName) []bucket {
	if outsideQuotas(h) {
		return nil
	}
	var found []bucket
	who := consumerOf(h)
	for _, set := range cfg.Quotas {
		for _, rule := range set.Rules {
			b, counts := bucketOf(cfg, rule, who)
			if counts {
				b, counts = b.in(cfg, instance)
			}
			if counts {
				found = append(found, b)
				break
			}
		}
	}
	return found
}

// bucketOf applies a rule's filters on jobs. The bucket has no queue or host yet.
func bucketOf(cfg *config.Cluster, rule *config.QuotaRule, who consumer) (b bucket, takes bool) {
	b.QuotaRule = rule
	takes = passes(rule.Users, who.user.Name, &b.user, func(wildcard, _ string) bool { return userIn(cfg, wildcard, who.user) }) &&
		passes(rule.Projects, who.project, &b.project, pattern.Glob) &&
		passes(rule.Environments, who.environment, &b.environment, pattern.Glob)
	return b, takes
}

// in applies the rule's filters on queues and hosts.
func (b bucket) in(cfg *config.Cluster, instance config.InstanceName) (_ bucket, holds bool) {
	holds = passes(b.Queues, instance.Queue, &b.queue, pattern.Glob) && passes(b.Hosts, instance.Host, &b.host, cfg.HostIn)
	return b, holds
}

// passes applies a filter to a name, which is empty for a job without a project or an environment.
// If the filter counts each name separately, passes stores the name in each.
func passes(filter config.QuotaFilter, name string, each *string, matches func(wildcard, name string) bool) bool {
	if filter.Each {
		*each = name
	}
	names := func(wildcard string) bool { return name != "" && matches(wildcard, name) }
	return !slices.ContainsFunc(filter.Exclude, names) && (len(filter.Include) == 0 || slices.ContainsFunc(filter.Include, names))
}

func userIn(cfg *config.Cluster, wildcard string, user *pb.User) bool {
	sets, isSet := strings.CutPrefix(wildcard, "@")
	if !isSet {
		return pattern.Glob(wildcard, user.Name)
	}
	for name, set := range cfg.UserSets {
		if pattern.Glob(sets, name) && set.Has(user) {
			return true
		}
	}
	return false
}

func (b bucket) tier(c *Cluster) tier {
	limits := map[string]resource.Value{}
	for _, limit := range b.Limits {
		value := limit.Value
		if limit.Formula != nil {
			value.Number = max(0, math.Floor(c.evaluate(limit.Formula, c.Config.Hosts[b.host])))
			value.Text = limit.Type.Format(value.Number)
		}
		limits[limit.Name] = value
	}
	return tier{at: b.level(), values: limits, capacities: limits}
}

// evaluate sums a formula for a host. A resource that the host does not offer counts as 0.
func (c *Cluster) evaluate(formula []config.Term, host *config.Host) (sum float64) {
	for _, term := range formula {
		if term.Of == nil {
			sum += term.Factor
			continue
		}
		offer, _ := (&scenario{cluster: c}).offer(term.Of, location{host: host})
		sum += term.Factor * offer.Number
	}
	return sum
}

// quotaCheck holds one attempt of a search to the quotas.
type quotaCheck struct {
	search *search
	// rooms spares each host from working out the same bucket's room. It lasts for the attempt, in which no usage changes.
	rooms map[bucket]room
}

// room is what a bucket leaves for the request. A limit on a resource that is not used up leaves all or nothing.
func (c *quotaCheck) room(b bucket) room {
	if free, known := c.rooms[b]; known {
		return free
	}
	s := c.search
	t := b.tier(s.cluster)
	free := s.room(t)
	for _, request := range s.request.hard.resources {
		if limit, limited := t.values[request.Name]; limited && !isConsumed(request) && !request.MetBy(limit) {
			free.bound(0, request.Name)
		}
	}
	if c.rooms == nil {
		c.rooms = map[bucket]room{}
	}
	c.rooms[b] = free
	return free
}

// narrow cuts a queue's room down to what each of its buckets allows.
func (c *quotaCheck) narrow(q *candidateQueue) objection {
	s := c.search
	if len(s.cluster.Config.Quotas) == 0 {
		return objection{}
	}
	q.buckets = buckets(s.cluster.Config, s.request.holding(&pb.Allocation{ParallelEnvironment: s.environmentName()}), q.InstanceName)
	for _, b := range q.buckets {
		free := c.room(b)
		if free.most() == 0 || free.withScript == 0 && s.request.spec.Parallelism == nil {
			return c.objection(b)
		}
		q.narrow(free)
	}
	return objection{}
}

func (c *quotaCheck) objection(b bucket) objection {
	s := c.search
	if s.notes == nil {
		return objection{kind: pb.Obstacle_KIND_QUOTA}
	}
	status := b.status(s.cluster.Config.Resources[c.room(b).scarce], s.scenario)
	o := objection{pb.Obstacle_KIND_QUOTA, fmt.Sprintf("quota %s allows %s=%s", b.Label, status.Resource, status.Limit)}
	if status.Used != "" {
		o.reason += ", and " + status.Used + " is in use"
	}
	s.notes.obstacle(o).Quota = status
	return o
}

// commonLimit is the most slots allowed by the buckets that every candidate queue counts into.
func (c *quotaCheck) commonLimit(candidates []candidateHost) int {
	queues, counts := 0, map[bucket]int{}
	for _, host := range candidates {
		for _, q := range host.queues {
			queues++
			for _, b := range q.buckets {
				counts[b]++
			}
		}
	}
	limit, s := unlimited, c.search
	for b, count := range counts {
		if count == queues {
			limit = min(limit, c.room(b).withScript)
		}
		if s.notes != nil && c.room(b).most() < FewestSlots(s.request.spec) {
			s.notes.add(nil, c.objection(b))
		}
	}
	return limit
}

// overdrawnBy reports whether the shares together take more than a bucket allows, though each alone does not.
func (c *quotaCheck) overdrawnBy(allocation *pb.Allocation) bool {
	s, taken := c.search, map[bucket]int{}
	for _, share := range allocation.GetShares() {
		for _, b := range buckets(s.cluster.Config, s.request.holding(allocation), InstanceOf(share)) {
			taken[b] += int(share.Slots)
			if taken[b] > c.room(b).most() {
				return true
			}
		}
	}
	return false
}

// ration hands each bucket's room to the best queues, after which no placement can overdraw it.
func (c *quotaCheck) ration(candidates []candidateHost) {
	taken := map[bucket]int{}
	for _, host := range candidates {
		for i := range host.queues {
			q := &host.queues[i]
			for _, b := range q.buckets {
				q.bound(c.room(b).most()-taken[b], config.Slots)
			}
			for _, b := range q.buckets {
				taken[b] += q.most()
			}
		}
	}
}

func (b bucket) status(d *resource.Definition, sc *scenario) *pb.QuotaStatus {
	status := &pb.QuotaStatus{
		Rule: b.Label, Resource: d.Name, Limit: b.tier(sc.cluster).values[d.Name].Text,
		Users: cmp.Or(b.user, b.Users.Text), Projects: cmp.Or(b.project, b.Projects.Text),
		ParallelEnvironments: cmp.Or(b.environment, b.Environments.Text), Queues: cmp.Or(b.queue, b.Queues.Text), Hosts: cmp.Or(b.host, b.Hosts.Text),
	}
	if d.Consumption != resource.NotConsumed {
		status.Used = d.Type.Format(sc.used(b.level(), d.Name))
	}
	return status
}
