package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/policy/pattern"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

// Admission says which jobs a queue lets in, and how many of them run. A maximum of 0 is no limit.
type Admission struct {
	Queue string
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
	// Barred are the kinds of job that it keeps out.
	Barred []string
}

// Bounds hold for a queue, or for the cluster as a whole.
type Bounds struct {
	Least, Most, Defaults requisition.List
	// These count tasks that wait or run, and tasks that run.
	MaxTasks, MaxUserTasks, MaxRuns, MaxUserRuns int
	// KeepEnded is how long a job is listed once it has left, and KillDelay the
	// time from SIGTERM to SIGKILL. A queue that has none follows the cluster.
	KeepEnded, KillDelay *time.Duration
}

// AccessList is names, or NAME@HOST, with * for any host. One that begins with - is kept out.
type AccessList struct {
	Enforced bool
	Entries  []string
}

// Admits reports whether any of the names passes, from that host. No host stands for any.
func (l *AccessList) Admits(host string, names ...string) bool {
	same := func(entry, name string) bool { return entry == name || entry == "*" }
	return l.admits(func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return pattern.UserMatches(entry, name, host, same) })
	})
}

// AdmitsHost is Admits for a list of hosts.
func (l *AccessList) AdmitsHost(host string) bool {
	return l.admits(func(entry string) bool { return pattern.HostMatches(entry, host) })
}

func (l *AccessList) admits(matches func(entry string) bool) bool {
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

// AdmitsGroup applies the group list to a job that runs with one of its owner's groups.
func (a *Admission) AdmitsGroup(host string, owner *pb.User, group string) bool {
	if a.AnyGroup {
		return a.Groups.Admits(host, owner.Groups...)
	}
	return a.Groups.Admits(host, group)
}

// Bars names a kind of job that the queue keeps out and that this one is, or gives "".
func (a *Admission) Bars(spec *pb.JobSpec) string {
	for _, kind := range a.Barred {
		if map[string]bool{
			KindBatch: spec.Session == nil, KindInteractive: spec.Session != nil, KindArray: len(spec.Tasks) > 0,
			KindRerunnable: spec.GetRerunnable(), KindNotRerunnable: !spec.GetRerunnable(),
		}[kind] {
			return kind
		}
	}
	return ""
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
	Users                        AccessList
	MaxArraySize, MaxConcurrency int
	MailFrom, MailDomain         string
}

// Node is what an execution host has apart from its queues.
type Node struct {
	// Processors is what the queues that share the host can use in all.
	Processors int
	Properties []string
	Offline    bool
	Note       string
}

// The kinds of job that a queue can keep out.
const (
	KindBatch         = "batch"
	KindInteractive   = "interactive"
	KindRerunnable    = "rerunable"
	KindNotRerunnable = "nonrerunable"
	KindArray         = "job_array"
)

// Operable reports whether an operator, and not only a manager, may change an attribute.
func Operable(kind pb.Kind, attribute string) bool {
	return slices.Contains(map[pb.Kind][]string{
		pb.Kind_KIND_ADMISSION: {"enabled", "started"}, pb.Kind_KIND_NODE: {"offline", "note"}, pb.Kind_KIND_SERVER: {"scheduling"},
	}[kind], attribute)
}

// Processors is the attribute of a node, and the value of a queue's slots, that stands for its processors.
const Processors = "np"

func checkProperties(_ *compiler, text string) error {
	for _, word := range Items(text) {
		if err := requisition.CheckProperty(word); err != nil {
			return err
		}
	}
	return nil
}

func truth(into *bool) Syntax { return is(into, "True", "False") }

func optionalSeconds(into **time.Duration) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		if *into = nil; IsNone(text) {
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

// defaults takes RESOURCE=VALUE items, of the resources of a requisition.
func defaults(into *requisition.List) Syntax {
	return pairs(",").then(func(c *compiler, text string) error {
		*into = nil
		for _, item := range Items(text) {
			name, value, _ := strings.Cut(item, "=")
			known := requisition.Lookup(name)
			if known == nil {
				return fmt.Errorf("unknown resource %q", name)
			}
			value, err := known.Tidy(value)
			if err != nil {
				return err
			}
			if *into = into.With(name, value); known.Help == "" {
				c.warn("%s: the resource %s has no effect in Gridiron", c.owner, name)
			}
		}
		return nil
	})
}

// bounds takes those that are amounts.
func bounds(into *requisition.List) Syntax {
	return defaults(into).then(func(*compiler, string) error {
		for _, entry := range *into {
			if requisition.Lookup(entry.Name).Form > requisition.NodeList {
				return lacking("a bound on %s, which is not an amount", entry.Name)
			}
		}
		return nil
	})
}

func (c *compiler) admission(object *pb.Object) error {
	a := &Admission{Queue: object.Name}
	c.site.Admissions[a.Queue] = a
	if err := c.read(object, admissionAttributes(a)); err != nil {
		return err
	}
	if _, err := a.Defaults.Demand(); err != nil {
		return fmt.Errorf("%s: resources_default: %w", c.owner, err)
	}
	for _, name := range a.Destinations {
		if c.config[Key{pb.Kind_KIND_QUEUE, name}] == nil && c.config[Key{pb.Kind_KIND_ADMISSION, name}] == nil {
			c.warn("%s: its destination %s does not exist, and is passed over until it does", c.owner, name)
		}
	}
	if runs := c.config[Key{pb.Kind_KIND_QUEUE, a.Queue}] != nil; runs == a.Routes {
		return fmt.Errorf("%s: a queue either routes jobs or has hosts to run them", c.owner)
	}
	return nil
}

func (c *compiler) node(object *pb.Object) error {
	c.owner = KeyOf(object)
	if err := c.require(place(object.Name)); err != nil {
		return err
	}
	return c.read(object, nodeAttributes(&c.site.Hosts[object.Name].Node))
}

// Admission gives a queue's, or nil if there is no such queue. One that has none of its own lets everything in.
func (s *Cluster) Admission(queue string) *Admission {
	if a := s.Admissions[queue]; a != nil || !slices.Contains(s.Queues, queue) {
		return a
	}
	return &Admission{Queue: queue, Enabled: true, Started: true}
}

// Least gives a queue's lower bounds. The queue may have no admission.
func (s *Cluster) Least(queue *Admission) requisition.List {
	if queue == nil {
		return nil
	}
	return queue.Least
}

// Most gives a queue's upper bounds and, where it has none, the cluster's. The queue may have no admission.
func (s *Cluster) Most(queue *Admission) requisition.List {
	most := s.Server.Most
	if queue == nil {
		return most
	}
	for _, entry := range queue.Most {
		most = most.With(entry.Name, entry.Value)
	}
	return most
}

// Has reports whether a host has all of the properties. Its name is one.
func (h *Host) Has(properties []string) bool {
	return !slices.ContainsFunc(properties, func(wanted string) bool {
		return !slices.Contains(h.Properties, wanted) && !pattern.HostMatches(wanted, h.Name)
	})
}
