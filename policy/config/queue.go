package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gridiron/proto/pb"
)

// ClusterQueue is a queue as a whole: which jobs it accepts, and how many of them run. Its Instances have the rest.
type ClusterQueue struct {
	Name string
	// Unrestricted is set if neither the queue nor the cluster has any of the rules below.
	Unrestricted bool
	// A queue that Routes passes each job on to the first of its Destinations that accepts it.
	Routes       bool
	Destinations []string
	// RouteOnly accepts only jobs that a routing queue sends.
	RouteOnly bool
	// Enabled queues accept jobs, and Started ones run or route them.
	Enabled, Started bool
	// The jobs of a queue with a higher Priority go first.
	Priority int
	Bounds
	Groups, Hosts   AccessList
	DisallowedTypes []string
	// Features are the properties that a host must have to run the queue's jobs.
	Features []string
}

// qmgrQueueAttributes are in the order in which Torque prints them.
func qmgrQueueAttributes(q *ClusterQueue) []Attribute {
	shared := q.attributes(None, None)
	jobTypes := names(&q.DisallowedTypes).itemsAmong(func(int) {}, "batch", "interactive", "rerunable", "nonrerunable", "job_array")
	return slices.Concat([]Attribute{
		{QueueType, "Execution", isFirst(&q.Routes, "Route", "Execution"), "Whether the queue runs jobs, or passes them on to other queues."},
		{"Priority", "0", integer(&q.Priority, -1<<20, 1<<20), "The jobs of a queue with a higher priority go first."},
	}, shared("max_queuable", "max_user_queuable", "max_running"), []Attribute{
		{"acl_host_enable", "False", torqueBool(&q.Hosts.Enforced), "Whether acl_hosts is enforced."},
		{"acl_hosts", None, names(&q.Hosts.Entries), "The hosts from which the queue accepts jobs."},
	}, shared("acl_user_enable", "acl_users"), []Attribute{
		{"from_route_only", "False", torqueBool(&q.RouteOnly), "Whether the queue accepts only jobs that a routing queue sends."},
	}, shared("resources_max", "resources_min", "resources_default"), []Attribute{
		{"acl_group_enable", "False", torqueBool(&q.Groups.Enforced), "Whether acl_groups is enforced."},
		{"acl_groups", None, names(&q.Groups.Entries), "The groups whose jobs the queue accepts."},
	}, shared("acl_logic_or", "acl_group_sloppy"), []Attribute{
		{"disallowed_types", None, jobTypes, "The kinds of job that the queue refuses: batch, interactive, rerunable, nonrerunable, job_array."},
		{"features_required", None, names(&q.Features), "The properties that a node must have to run the queue's jobs."},
	},
		declare(unsupported(), "required_login_property", None),
		ignoredTexts("checkpoint_dir", "checkpoint_min", "checkpoint_defaults"),
		shared("resources_available", "kill_delay", "max_user_run", "max_group_run", "keep_completed"),
		[]Attribute{{Destinations, None, names(&q.Destinations), "The queues to which a routing queue offers each job, in order."}},
		ignoredFlags("is_transit", "False", "alt_router", "False", "route_held_jobs", "True", "route_waiting_jobs", "True"),
		ignoredNumbers("route_retry_time", "0", "route_lifetime", "0", "max_report", "0"),
		[]Attribute{
			{Enabled, "False", torqueBool(&q.Enabled), "Whether the queue accepts jobs."},
			{Started, "False", torqueBool(&q.Started), "Whether the queue starts or routes its jobs."},
		},
		declare(Syntax{Support: Refused, Separator: ",", Keyed: true}, "req_information_max", None, "req_information_min", None, "req_information_default", None),
		ignoredFlags("ghost_queue", "False"))
}

// queue compiles a queue from its one or two objects, when given either of them.
// There are two because qconf and qmgr each show and replace only their own attributes.
func (c *compiler) queue(object *pb.Object) error {
	if c.cluster.Queues[object.Name] != nil {
		return nil
	}
	qconf, qmgr := c.objects[Key{pb.Kind_KIND_QUEUE, object.Name}], c.objects[Key{pb.Kind_KIND_ADMISSION, object.Name}]
	q, server := &ClusterQueue{Name: object.Name, Enabled: true, Started: true}, &c.cluster.Server
	c.cluster.Queues[q.Name] = q
	if qmgr != nil {
		if err := c.read(qmgr, qmgrQueueAttributes(q)); err != nil {
			return err
		}
		if err := c.checkQueue(q, qconf != nil); err != nil {
			return fmt.Errorf("%s: %w", c.owner, err)
		}
	}
	own := q.ResourcesMax
	q.ResourcesMax = server.ResourcesMax
	for _, entry := range own {
		q.ResourcesMax = q.ResourcesMax.Set(entry)
	}
	q.KeepCompleted, q.KillDelay = cmp.Or(q.KeepCompleted, server.KeepCompleted), cmp.Or(q.KillDelay, server.KillDelay)
	q.EitherList, q.AnyGroup, q.SharesHosts = q.EitherList || server.EitherList, q.AnyGroup || server.AnyGroup, q.SharesHosts || server.SharesHosts
	q.Unrestricted = qmgr == nil && len(server.ResourcesMax) == 0
	c.cluster.Restricted = c.cluster.Restricted || !q.Unrestricted
	if qconf == nil {
		return nil
	}
	return c.instances(q, qconf)
}

func (c *compiler) checkQueue(q *ClusterQueue, runsJobs bool) error {
	if _, err := q.ResourcesDefault.Layout(c.cluster); err != nil {
		return fmt.Errorf("resources_default: %w", err)
	}
	for _, name := range q.Destinations {
		if c.objects[Key{pb.Kind_KIND_QUEUE, name}] == nil && c.objects[Key{pb.Kind_KIND_ADMISSION, name}] == nil {
			c.warn("%s: its destination %s does not exist, and is passed over until it does", c.owner, name)
		}
	}
	if runsJobs == q.Routes {
		return errors.New("a queue either routes jobs or has hosts to run them")
	}
	return nil
}

// Rejects applies the queue's access lists and its disallowed_types to a job from a host.
// It gives the rule that the job breaks and a phrase to follow the queue's name, or no phrase if the job passes.
func (q *ClusterQueue) Rejects(owner *pb.User, host string, spec *pb.JobSpec) (pb.Problem_Rule, string) {
	switch {
	case !q.Users.Allows(host, owner.Name) && !q.passesEither(owner, host, spec):
		return pb.Problem_RULE_USER_LIST, fmt.Sprintf("takes no jobs of user %s@%s", owner.Name, host)
	case !q.Hosts.AllowsHost(host):
		return pb.Problem_RULE_HOST_LIST, "takes no jobs from host " + host
	}
	if rule, reason := q.RejectsGroup(owner, host, spec); reason != "" {
		return rule, reason
	}
	return q.RejectsType(spec)
}

// RejectsGroup is Rejects for the group list alone.
func (q *ClusterQueue) RejectsGroup(owner *pb.User, host string, spec *pb.JobSpec) (pb.Problem_Rule, string) {
	if q.allowsGroup(owner, host, spec) || q.passesEither(owner, host, spec) {
		return pb.Problem_RULE_UNSPECIFIED, ""
	}
	return pb.Problem_RULE_GROUP_LIST, "takes no jobs of group " + cmp.Or(spec.Group, owner.Group)
}

func (q *ClusterQueue) allowsGroup(owner *pb.User, host string, spec *pb.JobSpec) bool {
	if q.AnyGroup {
		return q.Groups.Allows(host, owner.Groups...)
	}
	return q.Groups.Allows(host, cmp.Or(spec.Group, owner.Group))
}

// passesEither applies acl_logic_or, which takes effect only where both lists are enforced.
func (q *ClusterQueue) passesEither(owner *pb.User, host string, spec *pb.JobSpec) bool {
	return q.EitherList && q.Users.Enforced && q.Groups.Enforced && (q.Users.Allows(host, owner.Name) || q.allowsGroup(owner, host, spec))
}

// RejectsType is Rejects for disallowed_types alone.
func (q *ClusterQueue) RejectsType(spec *pb.JobSpec) (pb.Problem_Rule, string) {
	for _, name := range q.DisallowedTypes {
		if map[string]bool{
			"batch": spec.Session == nil, "interactive": spec.Session != nil, "job_array": len(spec.Tasks) > 0,
			"rerunable": spec.GetRerunnable(), "nonrerunable": !spec.GetRerunnable(),
		}[name] {
			return pb.Problem_RULE_KIND_OF_JOB, "takes no jobs of the type " + name
		}
	}
	return pb.Problem_RULE_UNSPECIFIED, ""
}
