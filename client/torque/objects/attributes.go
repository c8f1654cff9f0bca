package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

const (
	yes, no       = "True", "False"
	nextJobNumber = "next_job_number"
)

type Attribute struct {
	// Name includes the resource, if there is one, as in resources_max.mem.
	Name string
	// Items has one entry, unless the attribute is a list.
	Items []string
	// ReadOnly attributes are listed, but left out when the configuration is printed.
	ReadOnly bool
}

func (a Attribute) Value() string { return strings.Join(a.Items, ",") }

// Attributes are those of one object, in Torque's order.
type Attributes []Attribute

// Value returns the value of an attribute, or "" if it is not set.
func (all Attributes) Value(name string) string {
	return render.Find(all, func(a Attribute) bool { return a.Name == name }).Value()
}

func setting(name string, items ...string) Attribute           { return Attribute{Name: name, Items: items} }
func readOnlyAttribute(name string, items ...string) Attribute { return Attribute{name, items, true} }

// alwaysShown are listed even at their defaults, because tools look for them or Torque's default differs.
var alwaysShown = map[pb.Kind][]string{
	Queue:  {config.QueueType, config.Enabled, config.Started},
	Server: {"scheduling", config.DefaultQueue, "query_other_jobs", "keep_completed", config.Dialect},
}

// attributes lists what is set in an object. Each group of extra attributes goes before the attribute that is its key.
func (c *Cluster) attributes(k config.Key, extra map[string]Attributes) (all Attributes) {
	object := c.object(k)
	if object == nil {
		return nil
	}
	for _, declared := range config.Attributes(k.Kind) {
		all = append(all, extra[declared.Name]...)
		text := config.Find(object, declared.Name).GetValue()
		if slices.Contains(alwaysShown[k.Kind], declared.Name) {
			text = cmp.Or(text, declared.Default)
		}
		if list := c.memberList(declared.Name); list != nil {
			text = config.JoinItems(list.entries())
		}
		switch {
		case text == "", config.IsNone(text) && !declared.Verbatim:
		case declared.Name == config.DefaultQueue && !c.Has(Queue, text):
		case declared.Keyed:
			for _, item := range config.Items(text) {
				resource, value, _ := strings.Cut(item, "=")
				all = append(all, setting(declared.Name+"."+resource, value))
			}
		case declared.Separator != "":
			all = append(all, setting(declared.Name, config.Items(text)...))
		default:
			all = append(all, Attribute{declared.Name, []string{text}, declared.Name == config.Dialect})
		}
	}
	return all
}

// Queue gives a queue's attributes, or nil if there is no such queue.
func (c *Cluster) Queue(name string) Attributes {
	counts := c.Counts(name)
	return c.attributes(key(Queue, name), map[string]Attributes{"max_running": counts.jobs(), "kill_delay": counts.assigned()})
}

func (c *Cluster) Server() Attributes {
	counts, state := c.Counts(""), render.IfElse(c.value(serverKey, "scheduling") == no, "Idle", "Active")
	extra := map[string]Attributes{
		"scheduling": {readOnlyAttribute("server_state", state)}, "acl_host_enable": counts.jobs(), "resources_cost": counts.assigned(),
		"kill_delay": {readOnlyAttribute("pbs_version", version())},
	}
	if c.LastJob > 0 {
		extra["extra_resc"] = Attributes{setting(nextJobNumber, strconv.FormatUint(c.LastJob+1, 10))}
	}
	return c.attributes(serverKey, extra)
}

func version() string { return strings.Fields(pbs.Version)[1] }

// Of returns the attributes of a queue, a node or the server.
func (c *Cluster) Of(kind pb.Kind, name string) Attributes {
	switch kind {
	case Queue:
		return c.Queue(name)
	case Node:
		return c.Node(name).Attributes()
	}
	return c.Server()
}

// Table declares the attributes that can be set, for help and the manual.
func Table(kind pb.Kind) []config.Attribute {
	table := slices.DeleteFunc(config.Attributes(kind), func(a config.Attribute) bool { return a.Name == config.Offline })
	switch kind {
	case Node:
		return append(table, config.Attribute{Name: State, Default: Free, Help: "With offline, the node starts no jobs."},
			config.Attribute{Name: gpus, Default: "0", Help: "How many GPUs the node has. The node's daemon sets this when the number that it finds changes."})
	case Server:
		return append(table, config.Attribute{Name: nextJobNumber, Default: "1", Help: "The number of the next job, which can only be raised."})
	}
	return table
}

// Counts counts jobs by state. Each member of an array counts as a job.
type Counts struct {
	Queued, Held, Waiting, Running, Exiting, Complete int

	// nodes and memory are what the running jobs hold.
	nodes  int
	memory uint64
}

func (n Counts) Total() int {
	return n.Queued + n.Held + n.Waiting + n.Running + n.Exiting + n.Complete
}

// Counts counts the jobs of a queue or, for "", of the whole cluster.
func (c *Cluster) Counts(queue string) (n Counts) {
	for _, job := range c.jobs {
		for _, run := range job.Runs {
			if queue == "" || run.Allocation.Shares[0].Queue == queue {
				count := render.IfElse(run.Stopping, &n.Exiting, &n.Running)
				*count++
				n.nodes += len(jobattr.Hosts(run.Allocation))
				n.memory += reslist.Of(job.Spec).Shown().Amount(reslist.Memory)
			}
		}
		// A Grid Engine job is in no queue while it waits, unless it names just one.
		if named := job.Spec.GetHard().GetQueues(); queue == "" || job.Queue == queue || len(named) == 1 && named[0] == queue {
			n.addNotRunning(job)
		}
	}
	return n
}

func (n *Counts) addNotRunning(job *pb.JobStatus) {
	n.Complete += max(int(job.Counts.GetSucceeded()+job.Counts.GetFailed()), render.If(job.Left != nil, 1))
	queuedBefore := n.Queued
	for _, group := range job.Waiting {
		count := &n.Queued
		if jobinfo.Held(group) || group.Failed {
			count = &n.Held
		} else if group.WaitsForTime {
			count = &n.Waiting
		}
		*count += taskset.Count(group.Tasks...)
	}
	// Members beyond an array's slot limit are listed as held.
	if limit := int(job.Spec.GetTaskConcurrency()); limit > 0 {
		beyond := max(n.Queued-queuedBefore-max(limit-len(job.Runs), 0), 0)
		n.Queued, n.Held = n.Queued-beyond, n.Held+beyond
	}
}

func (n Counts) jobs() Attributes {
	return Attributes{
		readOnlyAttribute("total_jobs", strconv.Itoa(n.Total())),
		readOnlyAttribute("state_count", fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Complete:%d ",
			n.Queued, n.Held, n.Waiting, n.Running, n.Exiting, n.Complete)),
	}
}

func (n Counts) assigned() (all Attributes) {
	if n.memory > 0 {
		all = append(all, readOnlyAttribute("resources_assigned.mem", fmt.Sprint(n.memory, "b")))
	}
	if n.nodes > 0 {
		all = append(all, readOnlyAttribute("resources_assigned.nodect", strconv.Itoa(n.nodes)))
	}
	return all
}
