// Package config turns the configuration, as the administrator wrote it (Objects), into the typed and
// cross-checked form that everything else works from (Cluster).
//
// Each kind of object has a table of attributes, beside the struct that it is compiled into; kinds.go lists them.
// A Cluster is immutable, but for UpdateInPlace. Validate checks a change by compiling the whole configuration
// again, so no change can leave a name dangling.
package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Global names the exec host, the settings and the scheduler object that hold for the whole cluster.
const Global = "global"

// The resources that the scheduler itself gives a meaning.
const (
	Slots    = "slots"
	Hostname = "hostname"
	GPU      = reslist.GPU
)

type Cluster struct {
	// Resources finds a definition by its name or its shortcut.
	Resources map[string]*resource.Definition
	// ImplicitResources concern a job that does not request them: consumables and FORCED ones, by name, and then HostMemory.
	ImplicitResources []*resource.Definition
	// GPUs is the resource that stands for the hosts' GPUs, or nil.
	GPUs *resource.Definition
	// PropertyMeansGPU is set if some host that has a property of that resource's name also has GPUs to give.
	PropertyMeansGPU bool
	// OfferedByIDs has the resources in which the ids of a map may differ.
	OfferedByIDs map[string]bool
	// Instances are ordered by SeqNo, then queue, then host.
	Instances []*Instance
	// Queues has every cluster queue, including those that have no host or only route.
	Queues map[string]*ClusterQueue
	// Restricted is set unless every queue is Unrestricted.
	Restricted bool
	// Hosts are the execution hosts, by name. GlobalHost is not among them.
	Hosts      map[string]*Host
	GlobalHost *Host
	// ScalesUsage is set if any host has usage_scaling.
	ScalesUsage bool
	// HostGroups gives the hosts of each @group, through any nesting, sorted.
	HostGroups map[string][]string
	// Environments are ordered by name.
	Environments []*ParallelEnvironment
	UserSets     map[string]*UserSet
	Projects     map[string]*Project
	Users        map[string]*User
	Checkpoints  map[string]*Checkpoint
	// Classes has every variant of every job class, by its Name.
	Classes map[string]*ClassVariant
	// Quotas are the enabled sets, in the order in which they are listed.
	Quotas   []*QuotaSet
	Mentions Mentions
	// ShareTree is nil if there is none.
	ShareTree *ShareNode
	Settings  Settings
	Scheduler Scheduler
	Server    Server
	// Parameters is nil unless the site has a maui.cfg.
	Parameters *Parameters
	// StandingReservations are ordered by name.
	StandingReservations []*StandingReservation
	// Partitions names those that have hosts, in order. It is nil unless the site has put some host into one.
	Partitions []string
	Preemption Preemption
	// PowerHosts are those that are stopped while they are idle, by name.
	PowerHosts []*Host
	// SwitchCount defines Switches. It is nil if the site has its own use for the name.
	SwitchCount *resource.Definition
	// Capped is set if any Cap exists.
	Capped bool

	Managers, Operators, AdminHosts, SubmitHosts map[string]bool
	// aliased is nil unless there are host_aliases.
	aliased     HostNames
	credentials map[Credential]*CredentialPolicy
	// closedPartitions is set if a job needs a credential that gives it access to a partition.
	closedPartitions bool
	// properties has those of all hosts.
	properties map[string]bool
}

// Instance finds a queue on a host, or nil.
func (c *Cluster) Instance(name InstanceName) *Instance {
	if host := c.Hosts[name.Host]; host != nil {
		for _, instance := range host.Instances {
			if instance.Queue == name.Queue {
				return instance
			}
		}
	}
	return nil
}

// Environment finds a parallel environment, or nil.
func (c *Cluster) Environment(name string) *ParallelEnvironment {
	for _, environment := range c.Environments {
		if environment.Name == name {
			return environment
		}
	}
	return nil
}

// Bounds gives a queue's bounds or, if there is no such queue, the cluster's.
func (c *Cluster) Bounds(queue string) *Bounds {
	if q := c.Queues[queue]; q != nil {
		return &q.Bounds
	}
	return &c.Server.Bounds
}

// IsExecutionQueue reports whether there is a queue of that name, and it runs jobs rather than routing them.
func (c *Cluster) IsExecutionQueue(queue string) bool {
	return c.Queues[queue] != nil && !c.Queues[queue].Routes
}

// Department names the user's department. Of several, it gives the first by name.
func (c *Cluster) Department(user *pb.User) string {
	found := ""
	for name, set := range c.UserSets {
		if set.Department && set.Has(user) && (found == "" || name < found) {
			found = name
		}
	}
	return cmp.Or(found, DefaultDepartment)
}

// QueuePattern picks queue instances. It is written QUEUE, QUEUE@HOST or
// QUEUE@@GROUP, and each part may be an expression of wildcards.
type QueuePattern struct{ queue, host pattern.Expression }

// ParseQueuePattern reads a pattern. A part that is left out matches everything.
func ParseQueuePattern(text string) (QueuePattern, error) {
	queue, host, _ := strings.Cut(text, "@")
	var parsed QueuePattern
	var err error
	if queue != "" {
		parsed.queue, err = pattern.Parse(queue)
	}
	if host != "" && err == nil {
		parsed.host, err = pattern.Parse(host)
	}
	return parsed, err
}

// Matches reports whether the pattern matches a queue instance.
func (c *Cluster) Matches(p QueuePattern, instance InstanceName) bool {
	return (p.queue == nil || p.queue.Match(instance.Queue)) &&
		(p.host == nil || p.host(func(wildcard string) bool { return c.HostIn(wildcard, instance.Host) }))
}

// MatchesAny reports whether the pattern matches any instance, or a queue that has no hosts yet.
func (c *Cluster) MatchesAny(p QueuePattern) bool {
	if p.host == nil && p.queue != nil {
		return slices.ContainsFunc(slices.Collect(maps.Keys(c.Queues)), func(name string) bool { return c.IsExecutionQueue(name) && p.queue.Match(name) })
	}
	return slices.ContainsFunc(c.Instances, func(i *Instance) bool { return c.Matches(p, i.InstanceName) })
}

// HostsIn lists the execution hosts that HostIn would pass, by name.
func (c *Cluster) HostsIn(wildcard string) (hosts []string) {
	if name := c.Unalias(strings.ToLower(wildcard)); c.Hosts[name] != nil {
		return []string{name}
	}
	for name := range c.Hosts {
		if c.HostIn(wildcard, name) {
			hosts = append(hosts, name)
		}
	}
	slices.Sort(hosts)
	return hosts
}

// HostIn tests a host against a wildcard for hosts or, after an @, for host groups.
func (c *Cluster) HostIn(wildcard, host string) bool {
	if !strings.HasPrefix(wildcard, "@") {
		return pattern.HostMatches(wildcard, host)
	}
	for group, hosts := range c.HostGroups {
		if !pattern.Glob(wildcard, group) {
			continue
		}
		if _, found := slices.BinarySearch(hosts, host); found {
			return true
		}
	}
	return false
}
