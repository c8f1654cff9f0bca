package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// HostList is the attribute in which queues and host groups name their hosts.
const HostList = "hostlist"

const complexValues = "complex_values"

// queueDraft is an Instance while its attributes are read.
type queueDraft struct {
	Instance
	complexValues map[string]resource.Value
}

func queueAttributes(q *queueDraft) []Attribute {
	table := []Attribute{
		{HostList, None, hosts(), "The hosts and @groups that the queue spans."},
		{"seq_no", "0", count(&q.SeqNo), "Its place in listings and, with queue_sort_method seqno, in scheduling."},
		{"load_thresholds", "np_load_avg=1.75", values(&q.LoadThresholds), "Load values at which it takes no more jobs."},
		{"suspend_thresholds", None, values(&q.SuspendThresholds), "Load values at which its jobs are suspended."},
		{"nsuspend", "1", count(&q.SuspendCount), "How many jobs a threshold suspends at a time."},
		{"suspend_interval", "00:05:00", duration(&q.SuspendInterval, 0), "The time between such suspensions."},
		{"priority", "0", integer(&q.Nice, -20, 20), "The nice value of its jobs."},
		{"min_cpu_interval", "00:05:00", duration(&q.CheckpointInterval, 0), "The time between a checkpoint environment's signals."},
		{"processors", "UNDEFINED", unsupported(), "The processor set of its jobs."},
		{"qtype", "BATCH INTERACTIVE", flags([]string{"BATCH", "INTERACTIVE"}, &q.Batch, &q.Interactive), "The kinds of serial job that it takes."},
		{"ckpt_list", None, list(&q.Checkpoints).referringTo(pb.Kind_KIND_CHECKPOINT), "Its checkpoint environments."},
		{"pe_list", None, list(&q.Environments).referringTo(pb.Kind_KIND_PARALLEL_ENVIRONMENT), "Its parallel environments."},
		{"rerun", "FALSE", boolean(&q.Rerun), "Whether jobs that do not say may be run again."},
		{Slots, "1", Syntax{Keywords: []string{Processors}, set: q.setSlots}, "How many slots it has on each host. With np, whatever is free of the host's processors."},
		{"tmpdir", "/tmp", absolutePath(&q.ScratchParent), "Where each job's $TMPDIR is made."},
		{"shell", "/bin/sh", absolutePath(&q.Shell), "The shell of jobs that name none."},
		{"prolog", None, hook(&q.Prolog), "Runs before each job, in place of the global prolog."},
		{"epilog", None, hook(&q.Epilog), "Runs after each job, in place of the global epilog."},
		{"shell_start_mode", "posix_compliant", isFirst(&q.HonourShebang, "unix_behavior", "posix_compliant").refusing("script_from_stdin", "raw_exec"), "With unix_behavior, a script's #! line picks its interpreter."},
		{"starter_method", None, hook(&q.Starter).then(q.checkStarter), "A command that starts each job."},
		{"suspend_method", None, scalar(&q.Suspend, parseMethod), "A command or signal that suspends a job."},
		{"resume_method", None, scalar(&q.Resume, parseMethod), "A command or signal that resumes a job."},
		{"terminate_method", None, scalar(&q.Terminate, parseMethod), "A command or signal that ends a job."},
		{"notify", "00:00:60", duration(&q.Notice, 0), "How long a -notify job is warned before it is stopped or killed."},
		{"owner_list", None, list(&q.Owners), "Users who may disable and suspend it."},
		{"user_lists", None, userSets(&q.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&q.Access.Denied), helpBarred},
		{"subordinate_list", None, subordinates(&q.Subordinates), "QUEUE[=SLOTS]: queues that are suspended on a host while so many of its slots, or all, are in use."},
		{complexValues, None, values(&q.complexValues).then(q.checkComplexValues), "The resources that it offers on each host."},
		{"projects", None, projects(&q.Access.Projects), helpProjects},
		{"xprojects", None, projects(&q.Access.DeniedProjects), helpBarredProjects},
		{"calendar", None, word(nil).referringTo(pb.Kind_KIND_CALENDAR).then(q.setCalendar), "The calendar that says when it is open."},
		{"initial_state", "default", isFirst(&q.StartsDisabled, "disabled", "enabled", "default"), "Whether it begins disabled on a host that is added to it."},
	}
	for _, limit := range limits {
		if limit.inQueue {
			table = append(table,
				Attribute{"s_" + limit.name, resource.Infinity.Text, typed(limit.of), "The soft limit on " + limit.what + "."},
				Attribute{"h_" + limit.name, resource.Infinity.Text, typed(limit.of), "The hard limit on " + limit.what + "."})
		}
	}
	for i := range table {
		table[i].PerHost = table[i].Name != HostList
	}
	return table
}

// A queue offers these attributes, and its limits, as the resources of the same names.
var offeredAttributes = []string{"seq_no", "min_cpu_interval", "rerun", Slots, "tmpdir", "calendar"}

func (q *queueDraft) checkComplexValues(*compiler, string) error {
	for _, name := range append([]string{"qname", Hostname}, offeredAttributes...) {
		if _, given := q.complexValues[name]; given {
			return fmt.Errorf("%q is an attribute of the queue itself", name)
		}
	}
	return nil
}

func (q *queueDraft) setSlots(c *compiler, text string) error {
	if q.SharesHost = text == Processors; q.SharesHost {
		return nil
	}
	return count(&q.Slots).set(c, text)
}

func (q *queueDraft) checkStarter(*compiler, string) error {
	if q.Starter.User != "" {
		return errors.New("it becomes the job, so it runs as the job's owner and cannot have USER@")
	}
	return nil
}

func (q *queueDraft) setCalendar(c *compiler, name string) error {
	q.Calendar = c.calendars[name]
	return nil
}

// queue adds a queue's instances. Hosts whose overrides are alike share one reading of its settings.
func (c *compiler) queue(object *pb.Object) error {
	var draft queueDraft
	table := queueAttributes(&draft)
	if err := c.read(object, table); err != nil {
		return err
	}
	overrides, clusterQueue := c.overridesByHost(object), c.clusterQueue(object.Name)
	read := map[string]*Instance{}
	for _, host := range c.objects.Expand(Members(object)...) {
		signature := strings.Join(overrides[host], "\n")
		if read[signature] == nil {
			shared, err := c.instance(object, overrides[host])
			if err != nil {
				return err
			}
			read[signature] = shared
		}
		instance := *read[signature]
		instance.Host = host
		instance.Values = maps.Clone(instance.Values)
		instance.Values[Hostname] = resource.Value{Text: host}
		instance.ClusterQueue = clusterQueue
		if instance.SharesHost {
			instance.Slots, instance.Capacities = c.cluster.Hosts[host].Processors, maps.Clone(instance.Capacities)
			instance.Values[Slots], instance.Capacities[Slots] = resource.Count(instance.Slots), resource.Count(instance.Slots)
		}
		c.cluster.Instances = append(c.cluster.Instances, &instance)
	}
	return nil
}

// instance reads a queue's settings under overrides, which are pairs of name and value.
func (c *compiler) instance(queue *pb.Object, overrides []string) (*Instance, error) {
	var draft queueDraft
	texts := map[string]string{}
	for _, setting := range queue.Settings {
		texts[setting.Name] = setting.Value
	}
	for pair := range slices.Chunk(overrides, 2) {
		texts[pair[0]] = pair[1]
	}
	var err error
	for _, attribute := range queueAttributes(&draft) {
		if texts[attribute.Name] == "" {
			texts[attribute.Name] = attribute.Default
		}
		if attribute.Support == Honoured && attribute.PerHost {
			err = errors.Join(err, attribute.set(c, texts[attribute.Name]))
		}
	}
	draft.Queue, draft.Values, draft.Capacities = queue.Name, maps.Clone(draft.complexValues), draft.complexValues
	draft.Capacities[Slots] = resource.Count(draft.Slots)
	draft.Values["qname"] = resource.Value{Text: queue.Name}
	for _, name := range append(limitNames(), offeredAttributes...) {
		value := resource.Infinity
		if text := texts[name]; text != "" {
			value, _ = c.cluster.Resources[name].Type.Parse(text) // the table has checked it
		}
		if other, given := draft.Values[name]; !given || value.Number < other.Number {
			draft.Values[name] = value
		}
	}
	return &draft.Instance, err
}

// overridesByHost gives the pairs of name and value that replace the queue's own on each host.
func (c *compiler) overridesByHost(queue *pb.Object) map[string][]string {
	byHost := map[string][]string{}
	for _, setting := range queue.Settings {
		winners, ambiguous := c.objects.OverridesByHost(setting)
		for host, winner := range winners {
			byHost[host] = append(byHost[host], setting.Name, winner.Value)
		}
		for _, host := range ambiguous {
			c.warn("%s: groups give %s different values on %s; that of %s holds", KeyOf(queue), setting.Name, host, winners[host].Target)
		}
	}
	return byHost
}

// OverridesByHost gives the override that holds on each host: its own, or else that of
// the first group that has it. On the ambiguous hosts, a later group disagrees.
func (c Objects) OverridesByHost(setting *pb.Setting) (winners map[string]*pb.Override, ambiguous []string) {
	winners = make(map[string]*pb.Override, len(setting.Overrides))
	var groups []*pb.Override
	for _, override := range setting.Overrides {
		if IsGroup(override.Target) {
			groups = append(groups, override)
		} else {
			winners[override.Target] = override
		}
	}
	for _, override := range groups {
		for _, host := range c.Expand(override.Target) {
			if winner := winners[host]; winner == nil {
				winners[host] = override
			} else if IsGroup(winner.Target) && winner.Value != override.Value {
				ambiguous = append(ambiguous, host)
			}
		}
	}
	return winners, ambiguous
}
