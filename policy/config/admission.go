package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// ClusterQueue is a queue as a whole: which jobs it lets in, and how many of them run. Its Instances have the rest.
// It is compiled from up to two objects, since qconf and qmgr each show and replace only their own attributes.
type ClusterQueue struct {
	Name string
	// Unrestricted is set if neither the queue nor the cluster has any of the rules below.
	Unrestricted bool
	// A queue that routes passes each job on to the first of its Destinations that takes it.
	Routes       bool
	Destinations []string
	RouteOnly    bool
	// Enabled queues accept jobs, and Started ones run or route them.
	Enabled, Started bool
	// The jobs of a queue with a higher Priority go first.
	Priority int
	Bounds
	Users, Groups, Hosts AccessList
	// AnyGroup lets any of a user's groups pass Groups, not only the job's.
	AnyGroup bool
	// DisallowedTypes are the kinds of job that it keeps out.
	DisallowedTypes []string
}

// Bounds hold for a queue, or for the cluster as a whole. A maximum of 0 is no limit.
// Where a queue sets no Most, KeepEnded or KillDelay, it has the cluster's.
type Bounds struct {
	ResourcesMin, ResourcesMax, ResourcesDefault reslist.List
	// These count tasks that wait or run, and tasks that run.
	MaxTasks, MaxUserTasks, MaxRuns, MaxUserRuns int
	// KeepCompleted is how long a job is listed once it has left, and KillDelay the time from SIGTERM to SIGKILL.
	KeepCompleted, KillDelay *time.Duration
}

// AccessList is names, or NAME@HOST, with * for any host. One that begins with - is kept out.
type AccessList struct {
	Enforced bool
	Entries  []string
}

// Allows reports whether any of the names passes, from that host. No host stands for any.
func (l *AccessList) Allows(host string, names ...string) bool {
	same := func(entry, name string) bool { return entry == name || entry == "*" }
	return l.allows(func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return pattern.UserMatches(entry, name, host, same) })
	})
}

// AllowsHost is Admits for a list of hosts.
func (l *AccessList) AllowsHost(host string) bool {
	return l.allows(func(entry string) bool { return pattern.HostMatches(entry, host) })
}

func (l *AccessList) allows(matches func(entry string) bool) bool {
	admitted := false
	for _, entry := range l.Entries {
		if rest, barred := strings.CutPrefix(entry, "-"); matches(strings.TrimPrefix(rest, "+")) {
			if barred {
				return !l.Enforced
			}
			admitted = true
		}
	}
	return admitted || !l.Enforced
}

// Rejects applies the queue's access lists and its disallowed_types to a job from a host.
// It gives the rule that the job breaks, and words that follow the queue's name.
func (q *ClusterQueue) Rejects(owner *pb.User, host string, spec *pb.JobSpec) (pb.Problem_Rule, string) {
	switch {
	case !q.Users.Allows(host, owner.Name):
		return pb.Problem_RULE_USER_LIST, fmt.Sprintf("takes no jobs of user %s@%s", owner.Name, host)
	case !q.Hosts.AllowsHost(host):
		return pb.Problem_RULE_HOST_LIST, "takes no jobs from host " + host
	}
	if rule, words := q.RejectsGroup(owner, host, spec); words != "" {
		return rule, words
	}
	return q.RejectsType(spec)
}

// RejectsGroup is KeepsOut for the group list alone.
func (q *ClusterQueue) RejectsGroup(owner *pb.User, host string, spec *pb.JobSpec) (pb.Problem_Rule, string) {
	group := cmp.Or(spec.Group, owner.Group)
	if q.AnyGroup && q.Groups.Allows(host, owner.Groups...) || !q.AnyGroup && q.Groups.Allows(host, group) {
		return pb.Problem_RULE_UNSPECIFIED, ""
	}
	return pb.Problem_RULE_GROUP_LIST, "takes no jobs of group " + group
}

// RejectsType is KeepsOut for disallowed_types alone.
func (q *ClusterQueue) RejectsType(spec *pb.JobSpec) (pb.Problem_Rule, string) {
	for _, kind := range q.DisallowedTypes {
		if map[string]bool{
			KindBatch: spec.Session == nil, KindInteractive: spec.Session != nil, KindArray: len(spec.Tasks) > 0,
			KindRerunnable: spec.GetRerunnable(), KindNotRerunnable: !spec.GetRerunnable(),
		}[kind] {
			return pb.Problem_RULE_KIND_OF_JOB, "takes no jobs of the type " + kind
		}
	}
	return pb.Problem_RULE_UNSPECIFIED, ""
}

// Server has the rules of the cluster as a whole.
type Server struct {
	// Dialect is for the commands; no daemon reads it.
	Dialect      string
	Scheduling   bool
	DefaultQueue string
	// PrivateJobs shows a user's jobs and accounting only to them and to operators.
	PrivateJobs bool
	Bounds
	Users                      AccessList
	MaxArraySize, MaxSlotLimit int
	MailFrom, MailDomain       string
}

// The kinds of job that a queue can keep out.
const (
	KindBatch         = "batch"
	KindInteractive   = "interactive"
	KindRerunnable    = "rerunable"
	KindNotRerunnable = "nonrerunable"
	KindArray         = "job_array"
)

// OperatorMayChange reports whether an operator, and not only a manager, may change an attribute.
func OperatorMayChange(kind pb.Kind, attribute string) bool {
	return slices.Contains(map[pb.Kind][]string{
		pb.Kind_KIND_ADMISSION: {"enabled", "started"}, pb.Kind_KIND_NODE: {"offline", "note"}, pb.Kind_KIND_SERVER: {"scheduling"},
	}[kind], attribute)
}

// Processors is the attribute of a node, and the value of a queue's slots, that stands for its processors.
const Processors = "np"

func checkProperties(_ *compiler, text string) error {
	for _, word := range Items(text) {
		if err := reslist.CheckProperty(word); err != nil {
			return err
		}
	}
	return nil
}

func torqueBool(into *bool) Syntax { return isFirst(into, "True", "False") }

func optionalSeconds(into **time.Duration) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		*into = nil
		if IsNone(text) {
			return nil
		}
		*into = new(time.Duration)
		return duration(*into, 0).set(c, text)
	}}
}

func jobKinds(into *[]string) Syntax {
	one := choice(func(int) {}, KindBatch, KindInteractive, KindRerunnable, KindNotRerunnable, KindArray)
	syntax := list(into).separatedBy(",").then(func(c *compiler, text string) error {
		for _, item := range Items(text) {
			if err := one.set(c, item); err != nil {
				return err
			}
		}
		return nil
	})
	syntax.Keywords = one.Keywords
	return syntax
}

// defaults takes RESOURCE=VALUE items, where each RESOURCE is a keyword.
func defaults(into *reslist.List) Syntax {
	return pairs(",").then(func(c *compiler, text string) error {
		*into = nil
		for _, item := range Items(text) {
			name, value, _ := strings.Cut(item, "=")
			known := reslist.Lookup(name)
			if known == nil {
				return fmt.Errorf("unknown resource %q", name)
			}
			entry, err := reslist.Translate(name, value)
			if err != nil {
				return err
			}
			*into = into.Set(entry)
			if known.Help == "" {
				c.warn("%s: the resource %s has no effect in Gridiron", c.owner, name)
			}
		}
		return nil
	})
}

// bounds takes those that are amounts.
func bounds(into *reslist.List) Syntax {
	return defaults(into).then(func(*compiler, string) error {
		for _, entry := range *into {
			if name := entry.Spelling.Name; reslist.Lookup(name).Form > reslist.NodeList {
				return unsupportedf("a bound on %s, which is not an amount", name)
			}
		}
		return nil
	})
}

// clusterQueue gives the queue of a name, which it adds if need be. A new one lets everything in.
func (c *compiler) clusterQueue(name string) *ClusterQueue {
	if c.cluster.Queues[name] == nil {
		server := c.cluster.Server.Bounds
		c.cluster.Restricted = c.cluster.Restricted || len(server.ResourcesMax) > 0
		c.cluster.Queues[name] = &ClusterQueue{
			Name: name, Unrestricted: len(server.ResourcesMax) == 0, Enabled: true, Started: true,
			Bounds: Bounds{ResourcesMax: server.ResourcesMax, KeepCompleted: server.KeepCompleted, KillDelay: server.KillDelay},
		}
	}
	return c.cluster.Queues[name]
}

func (c *compiler) admission(object *pb.Object) error {
	a := c.clusterQueue(object.Name)
	inherited := a.Bounds
	if err := c.read(object, admissionAttributes(a)); err != nil {
		return err
	}
	for _, entry := range a.ResourcesMax {
		inherited.ResourcesMax = inherited.ResourcesMax.Set(entry)
	}
	a.ResourcesMax, a.KeepCompleted, a.KillDelay = inherited.ResourcesMax, cmp.Or(a.KeepCompleted, inherited.KeepCompleted), cmp.Or(a.KillDelay, inherited.KillDelay)
	a.Unrestricted, c.cluster.Restricted = false, true
	if _, err := a.ResourcesDefault.Layout(); err != nil {
		return fmt.Errorf("%s: resources_default: %w", c.owner, err)
	}
	for _, name := range a.Destinations {
		if c.objects[Key{pb.Kind_KIND_QUEUE, name}] == nil && c.objects[Key{pb.Kind_KIND_ADMISSION, name}] == nil {
			c.warn("%s: its destination %s does not exist, and is passed over until it does", c.owner, name)
		}
	}
	if runs := c.objects[Key{pb.Kind_KIND_QUEUE, a.Name}] != nil; runs == a.Routes {
		return fmt.Errorf("%s: a queue either routes jobs or has hosts to run them", c.owner)
	}
	return nil
}

func (c *compiler) node(object *pb.Object) error {
	c.owner = KeyOf(object)
	if err := c.require(hostKey(object.Name)); err != nil {
		return err
	}
	return c.read(object, nodeAttributes(c.cluster.Hosts[object.Name]))
}

// Bounds gives those of a queue or, if there is none of that name, the cluster's.
func (s *Cluster) Bounds(queue string) *Bounds {
	if q := s.Queues[queue]; q != nil {
		return &q.Bounds
	}
	return &s.Server.Bounds
}

// IsExecutionQueue reports whether there is a queue of that name, and it runs jobs rather than routing them.
func (s *Cluster) IsExecutionQueue(queue string) bool {
	return s.Queues[queue] != nil && !s.Queues[queue].Routes
}

// HasProperties reports whether a host has all of the properties. Its name is one.
func (h *Host) HasProperties(properties []string) bool {
	return !slices.ContainsFunc(properties, func(wanted string) bool {
		return !slices.Contains(h.Properties, wanted) && !pattern.HostMatches(wanted, h.Name)
	})
}
