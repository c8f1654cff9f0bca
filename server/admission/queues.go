package admission

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// A job is held by one queue, whose rules it must pass (checkQueue). A job with single_queue names that queue, which
// must be known before the request is, since the queue's defaults complete it. For any other job, the request decides which queue that is.

// maxHops ends a route that goes round in a circle.
const maxHops = 16

// checkQueue applies a queue's rules. Those that will never pass come first, so that a job does not wait for a queue that would not have it.
func (c *Candidate) checkQueue(queue *config.ClusterQueue, routed bool, withinBounds error) error {
	if queue.RouteOnly && !routed && !c.unbounded && !c.imported {
		return keptOut(queue, pb.Problem_RULE_ROUTE_ONLY, "takes only jobs that a routing queue sends")
	}
	if rule, words := queue.Rejects(c.job.Owner, c.job.Host, c.spec); words != "" {
		return keptOut(queue, rule, words)
	}
	tasks := c.tasks
	if queue.Name != c.before.GetQueue() {
		tasks += c.job.Remaining() // they move with the job
	}
	if withinBounds != nil || tasks == 0 {
		return withinBounds
	}
	if err := c.checkCounts(queueCounts(queue.Name, &queue.Bounds, c.job.Owner.Name), tasks); err != nil || queue.Enabled || c.imported && !routed {
		return err
	}
	return keptOut(queue, pb.Problem_RULE_QUEUE_DISABLED, "accepts no jobs")
}

func keptOut(queue *config.ClusterQueue, rule pb.Problem_Rule, words string) error {
	return wire.Refuse(pb.Problem_KIND_DENIED, "queue %s %s", queue.Name, words).Under(rule, queue.Name)
}

// enterNamedQueue takes a job with single_queue into its queue, or along that queue's routes, and completes its request.
func (c *Candidate) enterNamedQueue() error {
	spec := c.spec
	if !spec.SingleQueue {
		spec.Queue, spec.FirstQueue, spec.SubmitHost = c.before.GetQueue(), "", c.job.Host
		if hasLayout(spec) {
			return c.complete(nil, new(config.Bounds))
		}
		return nil
	}
	queue, err := c.namedQueue()
	if err != nil {
		return err
	}
	spec.FirstQueue, spec.SubmitHost = cmp.Or(c.before.GetFirstQueue(), queue.Name), ""
	at := queueEntry{queue, reslist.Of(spec).Stated().Lacking(reslist.Of(c.before).Defaults())}
	switch {
	case c.reason == Routed:
		at, err = c.route(at, 0)
	case c.reason == Retried && queue.Name == c.before.Queue:
		_, err = c.enter(queue, nil, 1) // only for its rules: the job keeps its queue and its defaults
	case queue.Name != c.before.GetQueue():
		at, err = c.enter(queue, nil, 0)
	default:
		err = c.checkChanges(at)
	}
	if err == nil {
		err = c.complete(at.defaults, &at.queue.Bounds)
	}
	if err != nil {
		return err
	}
	spec.Queue, spec.Hard.Queues = at.queue.Name, nil
	if !at.queue.Routes {
		spec.Hard.Queues = []string{at.queue.Name}
	}
	return nil
}

func (c *Candidate) namedQueue() (*config.ClusterQueue, error) {
	name := cmp.Or(c.spec.Queue, c.state.Config().Server.DefaultQueue)
	switch queue := c.state.Config().Queues[name]; {
	case c.reason == Retried && name == c.before.Queue && (queue == nil || queue.Routes != (len(c.before.Hard.GetQueues()) == 0)):
		return nil, wire.NotFound("its queue %q has gone", name).Under(pb.Problem_RULE_UNKNOWN_QUEUE, name)
	case queue != nil:
		return queue, nil
	case name == "":
		return nil, wire.Invalid("the cluster has no default queue, so name one").Under(pb.Problem_RULE_NO_DEFAULT_QUEUE, "")
	case c.spec.Queue == "":
		return nil, wire.Invalid("the default queue, %s, has been deleted, so name another", name).Under(pb.Problem_RULE_NO_DEFAULT_QUEUE, "")
	}
	return nil, wire.NotFound("there is no queue %q", name).Under(pb.Problem_RULE_UNKNOWN_QUEUE, name)
}

// queueEntry is a queue that has taken the job, with the defaults that it and the queues before it have filled in.
type queueEntry struct {
	queue    *config.ClusterQueue
	defaults reslist.List
}

// enter puts a job into a queue, or through it. What routing queues have filled in so far counts as asked for.
func (c *Candidate) enter(queue *config.ClusterQueue, filled reslist.List, hops int) (queueEntry, error) {
	stated := slices.Concat(reslist.Of(c.spec).Stated(), filled)
	defaults := stated.Lacking(queue.ResourcesDefault)
	if !queue.Routes {
		defaults = stated.Lacking(queue.ResourcesDefault, c.state.Config().Server.ResourcesDefault)
	}
	here := queueEntry{queue, slices.Concat(filled, defaults)}
	if err := c.checkQueue(queue, hops > 0, c.checkKeywordBounds(queue, stated, defaults)); err != nil || !queue.Routes || !queue.Started {
		return here, err
	}
	next, err := c.route(here, hops)
	if errors.Is(err, errStillRouting) {
		return here, nil
	}
	return next, err
}

// route finds the first destination that takes the job. It gives errStillRouting if one may do so later.
func (c *Candidate) route(from queueEntry, hops int) (queueEntry, error) {
	reasons, mayPassLater := "", false
	for _, name := range from.queue.Destinations {
		queue := c.state.Config().Queues[name]
		if queue == nil || hops == maxHops || queue == from.queue {
			continue
		}
		next, err := c.enter(queue, from.defaults, hops+1)
		refusal := wire.RefusalOf(err)
		if refusal == nil || refusal.Rule == pb.Problem_RULE_BAD_VALUE {
			return next, err
		}
		reasons += fmt.Sprintf("; %s: %.200s", name, refusal.Message)
		mayPassLater = mayPassLater || slices.Contains(temporaryRules, refusal.Rule)
	}
	if mayPassLater {
		return from, errStillRouting
	}
	return from, wire.Refuse(pb.Problem_KIND_UNSUITABLE, "no destination of queue %s takes the job%s", from.queue.Name, reasons).Under(pb.Problem_RULE_NO_ROUTE, from.queue.Name)
}

// temporaryRules may let the same job in later.
var temporaryRules = []pb.Problem_Rule{pb.Problem_RULE_QUEUE_DISABLED, pb.Problem_RULE_QUEUE_FULL, pb.Problem_RULE_QUEUE_FULL_FOR_USER}

// checkChanges is for a job that stays in its queue. It judges only what is being changed, so that a rule which came later does not freeze the job.
func (c *Candidate) checkChanges(at queueEntry) error {
	if rule, words := at.queue.RejectsGroup(c.job.Owner, c.job.Host, c.spec); words != "" && c.spec.Group != c.before.Group {
		return keptOut(at.queue, rule, words)
	}
	if rule, words := at.queue.RejectsType(c.spec); words != "" && c.spec.GetRerunnable() != c.before.GetRerunnable() {
		return keptOut(at.queue, rule, words)
	}
	if stated := reslist.Of(c.spec).Stated(); !stated.Shown().Equal(reslist.Of(c.before).Stated().Shown()) {
		return c.checkKeywordBounds(at.queue, stated, at.defaults)
	}
	return nil
}

// checkKeywordBounds passes the defaults, which are the administrator's own.
func (c *Candidate) checkKeywordBounds(queue *config.ClusterQueue, stated, defaults reslist.List) error {
	layout, err := c.layout(slices.Concat(stated, defaults))
	if err != nil || c.unbounded {
		return err
	}
	for _, entry := range defaults {
		delete(layout.Amounts, entry.Spelling.Name)
	}
	return layout.Amounts.Within(queue.ResourcesMin, queue.ResourcesMax)
}

// checkResourceBounds holds what a job with single_queue asks for without a keyword to the bounds of its queue.
func (c *Candidate) checkResourceBounds() error {
	unchanged := c.reason == Altered && proto.Equal(c.before.Hard, c.spec.Hard)
	if most := c.state.Config().Bounds(c.spec.Queue).ResourcesMax; c.spec.SingleQueue && len(most) > 0 && !c.unbounded && !unchanged {
		return c.request.PlainAmounts(reslist.FewestSlots(c.spec.Parallelism)).Within(nil, most)
	}
	return nil
}

// enterAnyQueue finds a queue for a job without single_queue: its present one, the default one, or any other that suits it.
func (c *Candidate) enterAnyQueue() error {
	cluster, spec, before := c.state.Config(), c.spec, c.before
	// A rule that came later does not freeze a job whose place is not being changed.
	if spec.SingleQueue || c.reason == Altered && proto.Equal(before.Hard, spec.Hard) && proto.Equal(before.Parallelism, spec.Parallelism) &&
		slices.Equal(before.MasterQueues, spec.MasterQueues) && before.GetRerunnable() == spec.GetRerunnable() && before.Group == spec.Group {
		return nil
	}
	if !cluster.Restricted {
		spec.Queue = ""
		return nil
	}
	names := c.state.Cluster.Query(c.request).Queues()
	for _, preferred := range []string{cluster.Server.DefaultQueue, spec.Queue} {
		if i := slices.Index(names, preferred); i > 0 {
			names = slices.Concat(names[i:i+1], names[:i], names[i+1:])
		}
	}
	var firstRefusal error
	for _, name := range names {
		queue := cluster.Queues[name]
		refusal := c.checkQueue(queue, false, c.request.Within(queue.ResourcesMin, queue.ResourcesMax))
		if refusal == nil {
			spec.Queue = name
			return nil
		}
		firstRefusal = cmp.Or(firstRefusal, refusal)
	}
	return firstRefusal
}
