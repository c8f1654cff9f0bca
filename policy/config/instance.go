package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/policy/calendar"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// InstanceName is a queue on a host.
type InstanceName struct{ Queue, Host string }

func (n InstanceName) String() string { return n.Queue + "@" + n.Host }

// Instance is a queue's settings as they hold on one host.
type Instance struct {
	InstanceName
	SeqNo int
	Slots int
	// SharesHost is set if Slots is the host's processors, less those that any queue is using.
	SharesHost         bool
	ClusterQueue       *ClusterQueue
	Batch, Interactive bool
	// Environments are the names in pe_list.
	Environments []string
	// Classes are the items of jc_list.
	Classes []string
	Access  Access
	Owners  []string
	// Values is all that the queue offers, by full resource name: complex_values,
	// the limits (infinite where unset), slots, qname, hostname, tmpdir and so on.
	Values map[string]resource.Value
	// Limits are those of the Values that limit a run, with d_rt, where they are finite. Each start reads them, and most queues have none.
	Limits map[string]resource.Value
	// Capacities are what the jobs share, where the resource is consumable: slots and complex_values, but no limit.
	Capacities map[string]resource.Value
	// LoadThresholds are load values that close the queue once "load RELATION threshold" holds.
	LoadThresholds map[string]resource.Value
	// SuspendThresholds suspend SuspendCount more jobs each SuspendInterval, while any threshold is exceeded.
	SuspendThresholds map[string]resource.Value
	SuspendCount      int
	SuspendInterval   time.Duration
	Subordinates      []Subordinate
	// SlotThreshold is 0 unless the subordination is slot-wise.
	SlotThreshold int
	// Preempts names the queues whose runs on this host give way to this queue's jobs. Preemptable is set in those queues' instances.
	Preempts    []string
	Preemptable bool
	// PreemptGrace is the time from SIGTERM to SIGKILL for a run of this queue that is preempted.
	PreemptGrace time.Duration
	// Calendar is nil if the queue is always open.
	Calendar *calendar.Calendar
	// Checkpoints are the names in ckpt_list.
	Checkpoints        []string
	CheckpointInterval time.Duration
	// StartsDisabled applies when the instance is first created.
	StartsDisabled bool

	// A task that has started again RerunLimit times, unless that is 0, ends or is put into the error state.
	RerunLimit       int
	ParkAtRerunLimit bool

	Rerun         bool
	ScratchParent string
	Shell         string
	// StartMode is 0 where the global one holds.
	StartMode StartMode
	// Processors is only shown to hooks.
	Processors string
	Nice       int
	Notice     time.Duration
	// Prolog and Epilog override those of the settings.
	Prolog, Epilog                      Hook
	Starter, Suspend, Resume, Terminate Hook
}

// StartMode says how a job's script is started.
type StartMode uint8

// The values of shell_start_mode.
const (
	UnixBehavior StartMode = iota + 1
	PosixCompliant
	ScriptFromStdin
	RawExec
)

var startModes = []string{None, "unix_behavior", "posix_compliant", "script_from_stdin", "raw_exec"}

// HostList is the attribute in which queues and host groups name their hosts.
const HostList = "hostlist"

const complexValues = "complex_values"

// queueDraft is an Instance while its attributes are read.
type queueDraft struct {
	Instance
	complexValues map[string]resource.Value
}

func qconfQueueAttributes(q *queueDraft) []Attribute {
	table := []Attribute{
		{HostList, None, hosts(), "The hosts and @groups that the queue spans."},
		{"seq_no", "0", count(&q.SeqNo), "The queue's place in listings and, with queue_sort_method seqno, in scheduling."},
		{"load_thresholds", "np_load_avg=1.75", values(&q.LoadThresholds), "Load values at which the queue starts no more jobs."},
		{"suspend_thresholds", None, values(&q.SuspendThresholds), "Load values at which the queue's jobs are suspended."},
		{"nsuspend", "1", count(&q.SuspendCount), "How many jobs suspend_thresholds suspends at a time."},
		{"suspend_interval", "00:05:00", duration(&q.SuspendInterval, 0), "The time between suspensions by suspend_thresholds."},
		{"priority", "0", integer(&q.Nice, -20, 20), "The nice value of the queue's jobs."},
		{"min_cpu_interval", "00:05:00", duration(&q.CheckpointInterval, 0), "The time between a checkpoint environment's signals."},
		{"processors", "UNDEFINED", word(&q.Processors), "What hooks get for $processors. It binds no job, as in Grid Engine on Linux."},
		{"qtype", "BATCH INTERACTIVE", flags([]string{"BATCH", "INTERACTIVE"}, &q.Batch, &q.Interactive), "The kinds of serial job that the queue runs."},
		{"ckpt_list", None, list(&q.Checkpoints).referringTo(pb.Kind_KIND_CHECKPOINT), "The checkpoint environments that the queue's jobs may use."},
		{"pe_list", None, list(&q.Environments).referringTo(pb.Kind_KIND_PARALLEL_ENVIRONMENT), "The parallel environments that the queue's jobs may use."},
		{"jc_list", noClass + "," + anyClass, names(&q.Classes).eachItem(requireClass).ifGiven(), "The job classes that the queue runs. NO_JC stands for jobs without a class, and ANY_JC for all classes."},
		{"rerun", "FALSE", boolean(&q.Rerun), "Whether jobs that were submitted without -r are rerunnable."},
		{"rerun_limit", "0", count(&q.RerunLimit).ifGiven(), "How often a task may start again by itself, after exit status 99 or the loss of its host; 0 for any number."},
		{"rerun_limit_action", None, isFirst(&q.ParkAtRerunLimit, "ERROR", "DELETE", None).orWarning("rerun_limit_action").ifGiven(), "With ERROR, a task that has met rerun_limit waits in the error state. With NONE or DELETE, it ends."},
		{Slots, "1", Syntax{Keywords: []string{Processors}, respell: wholeNumber, set: q.setSlots}, "How many slots the queue has on each host. With np, whatever is free of the host's processors."},
		{"tmpdir", "/tmp", absolutePath(&q.ScratchParent), "Where each job's $TMPDIR is made."},
		{"shell", "/bin/sh", absolutePath(&q.Shell), "The shell of jobs that name none."},
		{"prolog", None, hook(&q.Prolog), "A command that runs before each job, in place of the global prolog."},
		{"epilog", None, hook(&q.Epilog), "A command that runs after each job, in place of the global epilog."},
		{"shell_start_mode", "posix_compliant", enum(&q.StartMode, startModes...), "With posix_compliant the shell runs a script, and with script_from_stdin it reads it as its input. With unix_behavior or raw_exec, the #! line picks the interpreter. With NONE the global mode holds."},
		{"starter_method", None, hook(&q.Starter).then(q.checkStarter), "A command that starts each job."},
		{"suspend_method", None, scalar(&q.Suspend, parseMethod), "A command or signal that suspends a job."},
		{"resume_method", None, scalar(&q.Resume, parseMethod), "A command or signal that resumes a job."},
		{"terminate_method", None, scalar(&q.Terminate, parseMethod), "A command or signal that ends a job."},
		{"notify", "00:00:60", duration(&q.Notice, 0), "How long a -notify job is warned before it is stopped or killed."},
		{"owner_list", None, list(&q.Owners), "Users who may disable and suspend the queue."},
		{"user_lists", None, userSets(&q.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&q.Access.Denied), helpDenied},
		{"subordinate_list", None, subordinates(&q.Subordinates, &q.SlotThreshold), "QUEUE[=SLOTS]: queues that are suspended on a host while SLOTS of this queue's slots there, or all of them, are in use. With slots=N(QUEUE[:SEQ][:sr or lr],...), single jobs of theirs are suspended to keep N slots running."},
		{"preempt_list", None, preemptList(&q.Preempts).ifGiven(), "The queues whose jobs on a host are put back in the queue when a job of this one needs their room."},
		{"preempt_grace", "00:00:30", duration(&q.PreemptGrace, 0).ifGiven(), "How long a job of this queue that is preempted has from SIGTERM to SIGKILL."},
		{complexValues, None, values(&q.complexValues).then(q.checkComplexValues), "The resources that the queue offers on each host."},
		{"projects", None, projects(&q.Access.Projects), helpProjects},
		{"xprojects", None, projects(&q.Access.DeniedProjects), helpDeniedProjects},
		{"calendar", None, word(nil).referringTo(pb.Kind_KIND_CALENDAR).then(q.setCalendar), "The calendar that says when the queue is open."},
		{"initial_state", "default", isFirst(&q.StartsDisabled, "disabled", "enabled", "default"), "Whether the queue begins disabled on a newly added host."},
	}
	for _, limit := range queueLimits {
		table = append(table,
			Attribute{"s_" + limit.name, resource.Infinity.Text, typed(limit.of), "The soft limit on " + limit.help + "."},
			Attribute{"h_" + limit.name, resource.Infinity.Text, typed(limit.of), "The hard limit on " + limit.help + "."})
	}
	table = append(table, Attribute{ExpectedRunTime, resource.Infinity.Text, typed(resource.Time).ifGiven(), "How long the queue's jobs are expected to run, at most. It ends no job."})
	for i := range table {
		table[i].PerHost = table[i].Name != HostList
	}
	return table
}

// A queue offers these attributes, and its limits, as the resources of the same names.
var offeredAttributes = []string{"seq_no", "min_cpu_interval", "rerun", Slots, "tmpdir", "calendar"}

// checkComplexValues refuses what the queue's own attributes say. Sites do write slots there, which Grid Engine passes over.
func (q *queueDraft) checkComplexValues(c *compiler, _ string) error {
	if _, given := q.complexValues[Slots]; given {
		delete(q.complexValues, Slots)
		c.warn("slots in a queue's complex_values has no effect, since the queue's own slots count; to cap a host, set it on the host")
	}
	for _, name := range append([]string{"qname", Hostname}, offeredAttributes...) {
		if _, given := q.complexValues[name]; given {
			return fmt.Errorf("%q is an attribute of the queue itself", name)
		}
	}
	return nil
}

func (q *queueDraft) setSlots(c *compiler, text string) error {
	q.SharesHost = text == Processors
	if q.SharesHost {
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

// instances adds a queue's instances. Hosts with the same overrides share one reading of the queue's settings.
func (c *compiler) instances(queue *ClusterQueue, object *pb.Object) error {
	if err := c.read(object, qconfQueueAttributes(new(queueDraft))); err != nil {
		return err
	}
	overrides, read := c.overridesByHost(object), map[string]*Instance{}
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
		instance.Host, instance.ClusterQueue = host, queue
		instance.Values = maps.Clone(instance.Values)
		instance.Values[Hostname] = resource.Value{Text: host}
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
	for _, attribute := range qconfQueueAttributes(&draft) {
		texts[attribute.Name] = cmp.Or(texts[attribute.Name], attribute.Default)
		if attribute.Support == Honoured && attribute.PerHost {
			err = errors.Join(err, attribute.set(c, texts[attribute.Name]))
		}
	}
	draft.Queue, draft.Values, draft.Capacities = queue.Name, maps.Clone(draft.complexValues), draft.complexValues
	draft.Capacities[Slots] = resource.Count(draft.Slots)
	draft.Values["qname"] = resource.Value{Text: queue.Name}
	for _, name := range slices.Concat(limitNames(queueLimits...), ExtraLimits(), offeredAttributes) {
		value := resource.Infinity
		if text := texts[name]; text != "" {
			value, _ = c.cluster.Resources[name].Type.Parse(text) // the table has checked it
		}
		if other, given := draft.Values[name]; !given || value.Number < other.Number {
			draft.Values[name] = value
		}
	}
	// A site's own resource of that name, if it is no time, means something else.
	if d := c.cluster.Resources[ExpectedRunTime]; d.Name == ExpectedRunTime && d.Type == resource.Time {
		value, _ := d.Type.Parse(texts[d.Name])
		if other, given := draft.Values[d.Name]; !given || value.Number < other.Number {
			draft.Values[d.Name] = value
		}
	}
	draft.Limits = map[string]resource.Value{}
	for _, name := range slices.Concat(limitNames(queueLimits...), ExtraLimits(), []string{ExpectedRunTime}) {
		if value, given := draft.Values[name]; given && !math.IsInf(value.Number, 1) {
			draft.Limits[name] = value
		}
	}
	return &draft.Instance, err
}

// overridesByHost gives the pairs of name and value that replace the queue's own on each host.
func (c *compiler) overridesByHost(queue *pb.Object) map[string][]string {
	byHost := map[string][]string{}
	for _, setting := range queue.Settings {
		onHost, ambiguous := c.objects.OverridesByHost(setting)
		for host, override := range onHost {
			byHost[host] = append(byHost[host], setting.Name, override.Value)
		}
		for _, host := range ambiguous {
			c.warn("%s: groups give %s different values on %s; that of %s holds", KeyOf(queue), setting.Name, host, onHost[host].Target)
		}
	}
	return byHost
}

// OverridesByHost gives the override that applies on each host: the host's own, or else that of
// the first group that has the host. On the ambiguous hosts, a later group disagrees.
func (c Objects) OverridesByHost(setting *pb.Setting) (onHost map[string]*pb.Override, ambiguous []string) {
	onHost = make(map[string]*pb.Override, len(setting.Overrides))
	var groups []*pb.Override
	for _, override := range setting.Overrides {
		if IsGroup(override.Target) {
			groups = append(groups, override)
		} else {
			onHost[override.Target] = override
		}
	}
	for _, override := range groups {
		for _, host := range c.Expand(override.Target) {
			if earlier := onHost[host]; earlier == nil {
				onHost[host] = override
			} else if IsGroup(earlier.Target) && earlier.Value != override.Value {
				ambiguous = append(ambiguous, host)
			}
		}
	}
	return onHost, ambiguous
}

// calendarDraft is a Calendar while its attributes are read.
type calendarDraft struct{ year, week []calendar.Entry }

func calendarAttributes(c *calendarDraft) []Attribute {
	return []Attribute{
		{"year", None, scalar(&c.year, calendar.ParseYear), "When queues are off or suspended, by date. On a date that is named here, week does not apply."},
		{"week", None, scalar(&c.week, calendar.ParseWeek), "When queues are off or suspended, by day of the week."},
	}
}

func (c *compiler) calendar(object *pb.Object) error {
	var draft calendarDraft
	err := c.read(object, calendarAttributes(&draft))
	c.calendars[object.Name] = calendar.New(draft.year, draft.week)
	return err
}
