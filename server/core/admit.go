package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/requisition"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// maxHops ends a route that goes round in a circle.
const maxHops = 16

// applicant is a job at the door of a queue.
type applicant struct {
	*state.Job
	spec  *pb.JobSpec
	tasks int
	// unbounded lets a manager's change go past a queue's bounds.
	unbounded bool
	// These are as in pb.AlterRequest.
	afterGiven, afterTasksGiven bool
}

func refuse(kind pb.Problem_Kind, rule pb.Problem_Rule, subject, format string, args ...any) error {
	return wire.Refuse(kind, format, args...).Under(rule, subject)
}

// admit takes a spec's requisition into its queue, and fills in all that follows from it. A new job has no Terms yet.
func (c *Core) admit(a applicant) (warnings []string, err error) {
	asked, before := a.spec.QueueRequest, a.Outline.GetQueueRequest()
	if warnings, err = c.tidyRequisition(asked); err != nil {
		return nil, err
	}
	named := asked.Queue != ""
	asked.Queue = cmp.Or(asked.Queue, c.Site().Server.DefaultQueue)
	queue := c.Site().Admission(asked.Queue)
	switch {
	case asked.Queue == "":
		return nil, refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_NO_DEFAULT_QUEUE, "", "the cluster has no default queue, so name one")
	case queue == nil && !named:
		return nil, refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_NO_DEFAULT_QUEUE, "", "the default queue, %s, has been deleted, so name another", asked.Queue)
	case queue == nil:
		return nil, refuse(pb.Problem_KIND_NOT_FOUND, pb.Problem_RULE_UNKNOWN_QUEUE, asked.Queue, "there is no queue %q", asked.Queue)
	case before == nil:
		asked.FirstQueue = asked.Queue
		err = c.enter(a, queue, nil, 0)
	case before.Queue != asked.Queue:
		asked.FirstQueue = before.FirstQueue
		err = c.enter(a, queue, nil, 0)
	default:
		asked.FirstQueue, asked.Defaults = before.FirstQueue, requisition.List(asked.Resources).Lacking(before.Defaults)
		if err = checkAccessKept(a, queue); err == nil && !sameResources(asked.Resources, before.Resources) {
			err = c.checkBounds(a, queue, asked.Resources, asked.Defaults)
		}
	}
	if err != nil {
		return nil, err
	}
	return append(warnings, c.warnOfStrangers(a.spec.Files, a.Spec().GetFiles())...), c.derive(a.spec, a.Spec())
}

func sameResources(a, b []*pb.Resource) bool {
	return slices.EqualFunc(a, b, func(x, y *pb.Resource) bool { return proto.Equal(x, y) })
}

// tidyRequisition leaves the site's own resources to be checked as any job's are.
func (c *Core) tidyRequisition(asked *pb.QueueRequest) (warnings []string, err error) {
	if len(asked.Resources) > maxWishes {
		return nil, pastLimit("a job may name at most %d resources", maxWishes)
	}
	var tidy requisition.List
	for _, entry := range asked.Resources {
		name, value := entry.Name, entry.Value
		switch known := requisition.Lookup(name); {
		case name == requisition.Nodect || name == requisition.Procct:
			return nil, refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_BAD_VALUE, name, "%s is counted from nodes or procs, so ask for those", name)
		case name == requisition.NeedNodes:
			return nil, refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_BAD_VALUE, name, "%s is the queue's to set, so ask for feature", name)
		case known != nil:
			if value, err = known.Tidy(value); err != nil {
				return nil, err
			}
			if known.Help == "" {
				warnings = append(warnings, fmt.Sprintf("the resource %s has no effect in Gridiron", name))
			}
		case c.Site().Resources[name] == nil:
			return nil, refuse(pb.Problem_KIND_INVALID, pb.Problem_RULE_UNKNOWN_RESOURCE, name, "unknown resource %.200q", name)
		}
		tidy = tidy.With(name, value)
	}
	asked.Resources = tidy
	return warnings, nil
}

func (c *Core) checkRoom(a applicant, bounds *config.Bounds, queue string) error {
	where := "queue " + queue
	if queue == "" {
		where = "the cluster"
	}
	if most := bounds.MaxTasks; most > 0 && c.Occupancy[state.Occupant{Queue: queue}]+a.tasks > most {
		return refuse(pb.Problem_KIND_LIMIT, pb.Problem_RULE_QUEUE_FULL, queue, "%s holds at most %d jobs (max_queuable)", where, most)
	}
	if most := bounds.MaxUserTasks; most > 0 && c.Occupancy[state.Occupant{Queue: queue, User: a.Owner.Name}]+a.tasks > most {
		return refuse(pb.Problem_KIND_LIMIT, pb.Problem_RULE_QUEUE_FULL_FOR_USER, queue, "%s holds at most %d jobs of one user (max_user_queuable)", where, most)
	}
	return nil
}

// checkOpen applies the rules of a queue that may let the same job in later.
func (c *Core) checkOpen(a applicant, queue *config.Admission) error {
	err := c.checkRoom(a, &queue.Bounds, queue.Queue)
	if err == nil && !queue.Enabled {
		err = refuse(pb.Problem_KIND_DENIED, pb.Problem_RULE_QUEUE_DISABLED, queue.Queue, "queue %s accepts no jobs", queue.Queue)
	}
	return err
}

// enter puts a job into a queue, or through it. What routing queues have filled in so far counts as asked for.
func (c *Core) enter(a applicant, queue *config.Admission, filled requisition.List, hops int) error {
	asked := a.spec.QueueRequest
	stated := slices.Concat(requisition.List(asked.Resources), filled)
	defaults := stated.Lacking(queue.Defaults, c.Site().Server.Defaults)
	if queue.Routes {
		defaults = stated.Lacking(queue.Defaults)
	}
	// What will never change comes first, so that a job does not wait for a queue that would not have it.
	if err := cmp.Or(checkAccess(a, queue, hops), c.checkBounds(a, queue, stated, defaults), c.checkOpen(a, queue)); err != nil {
		return err
	}
	filled = slices.Concat(filled, defaults)
	if queue.Routes && queue.Started {
		if passed, err := c.route(a, queue, filled, hops); passed || err != nil {
			return err
		}
	}
	asked.Queue, asked.Defaults = queue.Queue, filled
	return nil
}

// route reports whether a destination has taken the job. It fails only if none ever would.
func (c *Core) route(a applicant, from *config.Admission, filled requisition.List, hops int) (bool, error) {
	reasons, hopeful := "", false
	for _, name := range from.Destinations {
		queue := c.Site().Admission(name)
		if queue == nil || hops == maxHops || queue == from {
			continue
		}
		refusal := wire.RefusalOf(c.enter(a, queue, filled, hops+1))
		if refusal == nil {
			return true, nil
		}
		switch reasons += fmt.Sprintf("; %s: %.200s", name, refusal.Message); refusal.Rule {
		case pb.Problem_RULE_BAD_VALUE:
			return false, refusal
		case pb.Problem_RULE_QUEUE_DISABLED, pb.Problem_RULE_QUEUE_FULL, pb.Problem_RULE_QUEUE_FULL_FOR_USER:
			hopeful = true
		}
	}
	if hopeful {
		return false, nil
	}
	return false, refuse(pb.Problem_KIND_UNSUITABLE, pb.Problem_RULE_NO_ROUTE, from.Queue, "no destination of queue %s takes the job%s", from.Queue, reasons)
}

func keptOut(queue *config.Admission, rule pb.Problem_Rule, format string, args ...any) error {
	return refuse(pb.Problem_KIND_DENIED, rule, queue.Queue, "queue %s %s", queue.Queue, fmt.Sprintf(format, args...))
}

func checkAccess(a applicant, queue *config.Admission, hops int) error {
	switch {
	case queue.RouteOnly && hops == 0 && !a.unbounded:
		return keptOut(queue, pb.Problem_RULE_ROUTE_ONLY, "takes only jobs that a routing queue sends")
	case !queue.Users.Admits(a.Host, a.Owner.Name):
		return keptOut(queue, pb.Problem_RULE_USER_LIST, "takes no jobs of user %s@%s", a.Owner.Name, a.Host)
	case !queue.Hosts.AdmitsHost(a.Host):
		return keptOut(queue, pb.Problem_RULE_HOST_LIST, "takes no jobs from host %s", a.Host)
	}
	return cmp.Or(checkGroup(a, queue), checkKind(a, queue))
}

// checkAccessKept judges only what an alteration changes, so a rule that came later does not freeze the job.
func checkAccessKept(a applicant, queue *config.Admission) (err error) {
	if a.spec.Group != a.Spec().Group {
		err = checkGroup(a, queue)
	}
	if a.spec.GetRerunnable() != a.Outline.GetRerunnable() {
		err = cmp.Or(err, checkKind(a, queue))
	}
	return err
}

func checkGroup(a applicant, queue *config.Admission) error {
	if group := cmp.Or(a.spec.Group, a.Owner.Group); !queue.AdmitsGroup(a.Host, a.Owner, group) {
		return keptOut(queue, pb.Problem_RULE_GROUP_LIST, "takes no jobs of group %s", group)
	}
	return nil
}

func checkKind(a applicant, queue *config.Admission) error {
	if kind := queue.Bars(a.spec); kind != "" {
		return keptOut(queue, pb.Problem_RULE_KIND_OF_JOB, "takes no jobs of the type %s", kind)
	}
	return nil
}

// checkBounds passes the defaults, which are the administrator's own.
func (c *Core) checkBounds(a applicant, queue *config.Admission, stated, defaults requisition.List) error {
	demand, err := slices.Concat(stated, defaults).Demand()
	if err != nil || a.unbounded {
		return err
	}
	for _, entry := range defaults {
		delete(demand.Amounts, entry.Name)
	}
	return demand.Amounts.Within(queue.Least, c.Site().Most(queue))
}

// derive writes what a requisition comes to into its spec. Wishes that came from elsewhere, such as a verifier, stay.
func (c *Core) derive(spec, before *pb.JobSpec) error {
	list, queue := requisition.Of(spec.QueueRequest), c.Site().Admission(spec.QueueRequest.Queue)
	demand, err := list.HeldTo(c.Site().Most(queue)).Demand()
	if err != nil {
		return err
	}
	if list.Value(requisition.Nodes) != "" {
		demand.JoinNamedHosts(maps.Keys(c.Site().Hosts))
	}
	wishes := requisition.List(slices.Clone(spec.Hard.GetResources()))
	for _, name := range c.derivedWishes(before) {
		wishes = slices.DeleteFunc(wishes, func(wish *pb.Resource) bool { return wish.Name == name })
	}
	for _, wish := range demand.Wishes {
		wishes = wishes.With(wish.Name, wish.Value)
	}
	spec.Hard, spec.Parallelism, spec.Limits, spec.Nice = &pb.ResourceRequest{Resources: wishes}, demand.Parallelism, demand.Limits, demand.Nice
	if !queue.Routes {
		spec.Hard.Queues = []string{queue.Queue}
	}
	return nil
}

// derivedWishes names those that a spec has from its requisition.
func (c *Core) derivedWishes(spec *pb.JobSpec) (names []string) {
	for _, limit := range spec.GetLimits() {
		names = append(names, map[pb.Limit_Kind]string{pb.Limit_KIND_RUN_TIME: "h_rt", pb.Limit_KIND_MEMORY: "h_vmem"}[limit.Kind])
	}
	for _, entry := range spec.GetQueueRequest().GetResources() {
		if definition := c.Site().Resources[entry.Name]; definition != nil && requisition.Lookup(entry.Name) == nil {
			names = append(names, definition.Name)
		}
	}
	return names
}

// checkDerivedKept refuses a change that derive would undo.
func (c *Core) checkDerivedKept(before, after *pb.JobSpec) error {
	if (before.QueueRequest == nil) != (after.QueueRequest == nil) {
		return invalid("a job that was submitted with a requisition keeps one, and no other gets one")
	}
	changed := func(name string) bool {
		return requisition.List(before.Hard.GetResources()).Value(name) != requisition.List(after.Hard.GetResources()).Value(name)
	}
	if before.QueueRequest != nil && (!slices.Equal(before.Hard.GetQueues(), after.Hard.GetQueues()) ||
		!proto.Equal(before.Parallelism, after.Parallelism) || slices.ContainsFunc(c.derivedWishes(before), changed)) {
		return invalid("the job's queue, slots, run time and memory follow from its nodes, walltime and mem, so change those")
	}
	return nil
}

func (c *Core) unrouted(job *state.Job) bool {
	queue := c.Site().Admissions[job.Outline.QueueRequest.GetQueue()]
	return queue != nil && queue.Routes
}

// reroute passes on the jobs that wait in routing queues, the oldest first.
func (c *Core) reroute() {
	if !c.mayRoute {
		return
	}
	for _, number := range c.routing.Keys() {
		c.rerouteJob(c.Job(number))
	}
	c.mayRoute = false
}

func (c *Core) rerouteJob(job *state.Job) {
	from := c.Site().Admissions[job.Outline.QueueRequest.Queue]
	if !from.Started {
		return
	}
	terms := proto.CloneOf(job.Terms())
	passed, err := c.route(applicant{Job: job, spec: terms.Spec, tasks: job.Remaining()}, from, job.Outline.QueueRequest.Defaults, 0)
	if passed {
		err = cmp.Or(c.derive(terms.Spec, job.Spec()), c.checkPlaces(terms.Spec))
		if request, unreadable := sched.NewRequest(c.Site(), job.Owner, terms.Spec); err == nil && unreadable == nil {
			err = c.checkExtraWishes(terms.Spec, request)
		}
	}
	if err != nil {
		c.withdraw(job, job.Waiting, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Detail: err.Error()})
	} else if passed {
		c.setTerms(job.ID, terms)
	}
}

func (c *Core) setTerms(job id.Job, terms *pb.JobDefinition) {
	c.scheduler.Backlog.Remove(job)
	c.unsettled, c.mayRoute = true, true
	c.record(&pb.Record{Decision: &pb.Record_Altered{Altered: &pb.Altered{Job: uint64(job), Definition: terms}}})
}
