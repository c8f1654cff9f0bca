package site

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/policy/requisition"
	"gridiron/policy/resource"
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

// Admits reports whether any of the names passes, from that host.
func (l *AccessList) Admits(host string, names ...string) bool {
	admitted := false
	for _, entry := range l.Entries {
		rest, barred := strings.CutPrefix(entry, "-")
		name, from, bound := strings.Cut(strings.TrimPrefix(rest, "+"), "@")
		matches := slices.ContainsFunc(names, func(other string) bool { return name == other || name == "*" })
		if matches && (!bound || host == "" || resource.HostMatches(from, host)) {
			if barred {
				return !l.Enforced
			}
			admitted = true
		}
	}
	return admitted || !l.Enforced
}

// AdmitsHost is Admits for a list of hosts.
func (l *AccessList) AdmitsHost(host string) bool {
	return !l.Enforced || slices.ContainsFunc(l.Entries, func(entry string) bool { return resource.HostMatches(entry, host) })
}

// AdmitsGroup applies the group list to a job that runs with one of its owner's groups.
func (a *Admission) AdmitsGroup(owner *pb.User, group string) bool {
	if a.AnyGroup {
		return a.Groups.Admits("", owner.Groups...)
	}
	return a.Groups.Admits("", group)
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

// Server holds for every job with a requisition and, where it says so, for all.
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

func admissionAttributes(a *Admission) []Attribute {
	return slices.Concat([]Attribute{
		{"queue_type", "Execution", is(&a.Routes, "Route", "Execution"), "Whether it runs jobs, or passes them on."},
		{"Priority", "0", integer(&a.Priority, -1<<20, 1<<20), "The jobs of a queue with a higher one go first."},
		{"from_route_only", "False", truth(&a.RouteOnly), "Whether it takes only jobs that a routing queue sends."},
		{"route_destinations", None, list(&a.Destinations).separatedBy(","), "The queues that it tries, in order."},
		{"resources_min", None, bounds(&a.Least), "The least that a job may ask for."},
		{"disallowed_types", None, jobKinds(&a.Barred), "The kinds of job that it keeps out."},
		{"acl_group_enable", "False", truth(&a.Groups.Enforced), "Whether acl_groups holds."},
		{"acl_groups", None, list(&a.Groups.Entries).separatedBy(","), "The groups whose jobs it takes."},
		{"acl_group_sloppy", "False", truth(&a.AnyGroup), "Whether any of the user's groups will do, and not only the job's."},
		{"acl_host_enable", "False", truth(&a.Hosts.Enforced), "Whether acl_hosts holds."},
		{"acl_hosts", None, list(&a.Hosts.Entries).separatedBy(","), "The hosts from which it takes jobs."},
		{"enabled", "False", truth(&a.Enabled), "Whether it accepts jobs."},
		{"started", "False", truth(&a.Started), "Whether it starts or routes them."},
	}, boundsAttributes(&a.Bounds, &a.Users, None, None))
}

func boundsAttributes(b *Bounds, users *AccessList, keep, delay string) []Attribute {
	return []Attribute{
		{"resources_max", None, bounds(&b.Most), "The most that a job may ask for."},
		{"resources_default", None, defaults(&b.Defaults), "What a job gets that does not ask."},
		{"max_queuable", "0", count(&b.MaxTasks), "How many jobs may wait or run."},
		{"max_user_queuable", "0", count(&b.MaxUserTasks), "How many jobs of one user may wait or run."},
		{"max_running", "0", count(&b.MaxRuns), "How many jobs may run."},
		{"max_user_run", "0", count(&b.MaxUserRuns), "How many jobs of one user may run."},
		{"acl_user_enable", "False", truth(&users.Enforced), "Whether acl_users holds."},
		{"acl_users", None, list(&users.Entries).separatedBy(","), "The users whose jobs are taken."},
		{"keep_completed", keep, optionalSeconds(&b.KeepEnded), "The seconds for which an ended job is listed."},
		{"kill_delay", delay, optionalSeconds(&b.KillDelay), "The seconds from SIGTERM to SIGKILL."},
	}
}

func serverAttributes(s *Server) []Attribute {
	dialects := []string{"sge", "torque"}
	return slices.Concat([]Attribute{
		{"dialect", dialects[0], choice(func(i int) { s.Dialect = dialects[i] }, dialects...), "What qsub, qstat and the other shared names speak."},
		{"scheduling", "True", truth(&s.Scheduling), "Whether any job starts."},
		{"default_queue", allQueue.Name, word(&s.DefaultQueue), "The queue of jobs that name none."},
		{"query_other_jobs", "True", choice(func(i int) { s.PrivateJobs = i == 1 }, "True", "False"), "Whether users see each other's jobs and accounting, in either dialect."},
		{"max_job_array_size", "0", count(&s.MaxArraySize), "How many members an array may have."},
		{"max_slot_limit", "0", count(&s.MaxConcurrency), "How many members of an array may run at once."},
		{"mail_from", None, word(&s.MailFrom), "The sender of mail."},
		{"mail_domain", None, word(&s.MailDomain), "Where owners get mail, in place of the submit host. With never, none is sent."},
	}, boundsAttributes(&s.Bounds, &s.Users, "300", "2"))
}

func nodeAttributes(n *Node) []Attribute {
	return []Attribute{
		{Processors, "1", integer(&n.Processors, 1, requisition.MaxCount), "Its processors."},
		{"properties", None, list(&n.Properties).separatedBy(",").then(checkProperties), "Words that jobs can ask for."},
		{"offline", "False", truth(&n.Offline), "Whether it is kept from starting jobs."},
		{"note", None, word(&n.Note), "A remark, such as why it is offline."},
	}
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
				return fmt.Errorf("%s is not an amount", entry.Name)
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
func (s *Site) Admission(queue string) *Admission {
	if a := s.Admissions[queue]; a != nil || !slices.Contains(s.Queues, queue) {
		return a
	}
	return &Admission{Queue: queue, Enabled: true, Started: true}
}

// Has reports whether a host has all of the properties. Its name is one.
func (h *Host) Has(properties []string) bool {
	return !slices.ContainsFunc(properties, func(wanted string) bool {
		return !slices.Contains(h.Properties, wanted) && !resource.HostMatches(wanted, h.Name)
	})
}
