package query

import (
	"cmp"
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// Survey looks at a Core from outside its goroutine, in turns that are short however large the cluster is.
// It is the function that runs one turn on that goroutine, and waits for it.
type Survey func(turn func(*core.Core)) error

// turnWork is how many jobs, runs or hosts one turn looks at. A search for a placement is never split.
const turnWork = 1000

// each visits items in as many turns as it takes. Visit gives the work that it has done.
func each[Item any](s Survey, items []Item, visit func(*core.Core, Item) int) error {
	for len(items) > 0 {
		if err := s(func(c *core.Core) {
			for work := 0; work < turnWork && len(items) > 0; items = items[1:] {
				work += 1 + visit(c, items[0])
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

// jobs visits the jobs from a number on, until visit wants no more. Those that arrive meanwhile are left out, or it might never end.
func (s Survey) jobs(from id.Job, visit func(*core.Core, *state.Job) (work int, more bool)) error {
	var last id.Job
	for paused := true; paused; {
		if err := s(func(c *core.Core) {
			last, paused = cmp.Or(last, c.State.LastJob), false
			spent := 0
			c.State.Jobs.Ascend(from, func(number id.Job, job *state.Job) bool {
				from, paused = number, spent >= turnWork
				if paused || number > last {
					return false
				}
				before := c.State.Cluster.Work
				work, more := visit(c, job)
				spent += 1 + work + c.State.Cluster.Work - before
				return more
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

// Snapshot counts the cluster's slots, hosts, consumables and jobs.
func (s Survey) Snapshot() (*summary.Snapshot, error) {
	count := &summary.Snapshot{Queues: map[string]*summary.Slots{}}
	consumables := consumableSums{}
	var cluster *config.Cluster
	if err := s(func(c *core.Core) {
		cluster, count.Taken, count.Private = c.State.Config(), c.State.Now(), c.State.Config().Server.PrivateJobs
		consumables.add(c.State.Cluster.Consumables(nil))
		for _, delivery := range c.Deliveries.Outstanding() {
			if state.Undelivered(delivery.Outputs) != nil {
				count.Undelivered += len(delivery.Outputs)
			}
		}
	}); err != nil {
		return nil, err
	}
	for queue := range cluster.Queues {
		if cluster.IsExecutionQueue(queue) {
			count.Queues[queue] = &summary.Slots{}
		}
	}
	count.Hosts = make([]summary.Host, 0, len(cluster.Hosts))
	if err := each(s, slices.Sorted(maps.Keys(cluster.Hosts)), func(c *core.Core, name string) int {
		host := c.State.Config().Hosts[name]
		if host == nil {
			return 0
		}
		consumables.add(c.State.Cluster.Consumables(host))
		countHost(c, count, host)
		return 2 * len(host.Instances)
	}); err != nil {
		return nil, err
	}
	count.Consumables = slices.Collect(maps.Values(consumables))
	return count, s.countJobs(count)
}

// consumableSums is keyed by a Consumable without its amounts.
type consumableSums map[sched.Consumable]sched.Consumable

func (t consumableSums) add(consumables []sched.Consumable) {
	for _, consumable := range consumables {
		key := sched.Consumable{Resource: consumable.Resource, Level: consumable.Level}
		consumable.Capacity, consumable.Used = consumable.Capacity+t[key].Capacity, consumable.Used+t[key].Used
		t[key] = consumable
	}
}

func countHost(c *core.Core, count *summary.Snapshot, host *config.Host) {
	open := slices.DeleteFunc(slices.Clone(host.Instances), func(instance *config.Instance) bool {
		return c.State.Cluster.State(instance).Closed(c.State.Now()) != "" || c.State.Cluster.State(instance).Stopped() != ""
	})
	used, usedWhereClosed := c.State.Cluster.Runs.SlotsOn(host.Name), 0
	all := sched.HostSlots(host, host.Instances)
	for _, instance := range host.Instances {
		slots := summary.Slots{Used: c.State.Cluster.Runs.SlotsIn(instance.InstanceName)}
		if idle := max(0, min(instance.Slots-slots.Used, all-used)); slices.Contains(open, instance) {
			slots.Free = idle
		} else {
			slots.Unavailable, usedWhereClosed = idle, usedWhereClosed+slots.Used
		}
		if queue := count.Queues[instance.Queue]; queue != nil {
			queue.Add(slots)
		}
	}
	free := max(0, min(all-used, sched.HostSlots(host, open)-used+usedWhereClosed))
	seen := summary.Host{Name: host.Name, Condition: conditionOf(c, host, len(open) > 0), Slots: summary.Slots{Used: used, Free: free, Unavailable: max(0, all-used-free)}}
	condition := c.State.Cluster.Hosts[host.Name]
	if c.Hosts.Unreachable(host.Name) {
		seen.UnreachableRuns = len(c.State.OnHost[host.Name])
	}
	if condition != nil {
		seen.Metrics = condition.Metrics
	}
	if c.State.Connected(host.Name) {
		seen.LostGPUs = len(c.State.Cluster.LostGPUs(host))
		if condition.GPUs.GetProblem() != "" {
			seen.LostGPUs = max(seen.LostGPUs, 1)
		}
	}
	count.Hosts = append(count.Hosts, seen)
	count.Slots.Add(seen.Slots)
}

// JobsOn gives the jobs on each of some hosts, by number. Those that are hidden from the viewer count as one, with no label.
func (s Survey) JobsOn(viewer auth.Viewer, hosts []summary.Host) (map[string][]summary.JobSlots, error) {
	jobs := map[string][]summary.JobSlots{}
	return jobs, each(s, hosts, func(c *core.Core, host summary.Host) (work int) {
		slots, hidden := map[id.Job]int{}, 0
		for _, run := range c.State.OnHost[host.Name] {
			if viewer.Sees(run.Job.Owner.Name) {
				slots[run.Job.ID] += sched.SlotsOn(run.Allocation, host.Name)
			} else {
				hidden += sched.SlotsOn(run.Allocation, host.Name)
			}
			work += 1 + len(run.Allocation.Shares)/32
		}
		for _, number := range slices.Sorted(maps.Keys(slots)) {
			if job := c.State.Job(number); job != nil {
				jobs[host.Name] = append(jobs[host.Name], summary.JobSlots{Label: labelOf(job), Slots: slots[number]})
			}
		}
		if hidden > 0 {
			jobs[host.Name] = append(jobs[host.Name], summary.JobSlots{Slots: hidden})
		}
		return work
	})
}

// Utilization counts the used slots and the ready jobs, in one very short turn.
func (s Survey) Utilization() (use summary.Utilization, err error) {
	var cluster *config.Cluster
	if err := s(func(c *core.Core) {
		cluster, use.Used, use.Ready = c.State.Config(), c.State.Cluster.Runs.Slots(), c.Dispatcher.Scheduler.Backlog.Len()
	}); err != nil {
		return use, err
	}
	for _, host := range cluster.Hosts {
		use.Slots += sched.HostSlots(host, host.Instances)
	}
	return use, nil
}
