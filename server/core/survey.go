package core

import (
	"cmp"
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// Survey looks at a Core from outside its goroutine, in turns that are short however large the cluster is.
// It is the function that runs one turn on that goroutine, and waits for it.
type Survey func(turn func(*Core)) error

// turnWork is how many jobs, runs or hosts one turn looks at. A search for a placement is never split.
const turnWork = 1000

// each visits items in as many turns as it takes. Visit gives the work that it has done.
func each[Item any](s Survey, items []Item, visit func(*Core, Item) int) error {
	for len(items) > 0 {
		if err := s(func(c *Core) {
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
func (s Survey) jobs(from id.Job, visit func(*Core, *state.Job) (work int, more bool)) error {
	var last id.Job
	for paused := true; paused; {
		if err := s(func(c *Core) {
			last, paused = cmp.Or(last, c.LastJob), false
			spent := 0
			c.Jobs.Ascend(from, func(number id.Job, job *state.Job) bool {
				if from, paused = number, spent >= turnWork; paused || number > last {
					return false
				}
				before := c.Cluster.Work
				work, more := visit(c, job)
				spent += 1 + work + c.Cluster.Work - before
				return more
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

// Snapshot counts everything.
func (s Survey) Snapshot() (*summary.Snapshot, error) {
	count := &summary.Snapshot{Queues: map[string]*summary.Slots{}}
	stocks := stockTable{}
	var configured *config.Cluster
	if err := s(func(c *Core) {
		configured, count.Taken, count.Private = c.Site(), c.now(), c.Site().Server.PrivateJobs
		stocks.add(c.Cluster.Consumables(nil))
		for _, parcel := range c.sortedParcels() {
			count.Undelivered += len(parcel.Outputs)
		}
	}); err != nil {
		return nil, err
	}
	for _, queue := range configured.Queues {
		count.Queues[queue] = &summary.Slots{}
	}
	count.Hosts = make([]summary.Host, 0, len(configured.Hosts))
	if err := each(s, slices.Sorted(maps.Keys(configured.Hosts)), func(c *Core, name string) int {
		host := c.Site().Hosts[name]
		if host == nil {
			return 0
		}
		stocks.add(c.Cluster.Consumables(host))
		c.countHost(count, host)
		return 2 * len(host.Instances)
	}); err != nil {
		return nil, err
	}
	count.Consumables = slices.Collect(maps.Values(stocks))
	return count, s.countJobs(count)
}

// stockTable is keyed by a Stock without its amounts.
type stockTable map[sched.Consumable]sched.Consumable

func (t stockTable) add(stocks []sched.Consumable) {
	for _, stock := range stocks {
		key := sched.Consumable{Resource: stock.Resource, Level: stock.Level}
		stock.Capacity, stock.Used = stock.Capacity+t[key].Capacity, stock.Used+t[key].Used
		t[key] = stock
	}
}

func (c *Core) countHost(count *summary.Snapshot, host *config.Host) {
	open := slices.DeleteFunc(slices.Clone(host.Instances), func(instance *config.Instance) bool {
		return c.Cluster.State(instance).Closed(c.now()) != "" || c.Cluster.State(instance).Stopped() != ""
	})
	used, usedWhereClosed := c.Cluster.Runs.SlotsOn(host.Name), 0
	all := sched.HostSlots(host, host.Instances)
	for _, instance := range host.Instances {
		slots := summary.Slots{Used: c.Cluster.Runs.SlotsIn(instance.InstanceName)}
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
	seen := summary.Host{Name: host.Name, Health: summary.Up, Slots: summary.Slots{Used: used, Free: free, Unavailable: max(0, all-used-free)}}
	condition := c.Cluster.Hosts[host.Name]
	inError := func(instance *config.Instance) bool { return c.Cluster.Queues[instance.InstanceName].GetError() != "" }
	switch {
	case !c.connected(host.Name):
		seen.Health = summary.Down
	case len(condition.Faults) > 0 || slices.ContainsFunc(host.Instances, inError):
		seen.Health = summary.Sick
	case len(open) == 0 && len(host.Instances) > 0:
		seen.Health = summary.Closed
	}
	if c.unreachable(host.Name) {
		seen.UnreachableRuns = len(c.OnHost[host.Name])
	}
	if condition != nil {
		seen.Metrics = condition.Metrics
	}
	count.Hosts = append(count.Hosts, seen)
	count.Slots.Add(seen.Slots)
}

// JobsOn gives the jobs on each of some hosts, by number. Those that are hidden from the viewer count as one, with no label.
func (s Survey) JobsOn(viewer Viewer, hosts []summary.Host) (map[string][]summary.JobSlots, error) {
	tenants := map[string][]summary.JobSlots{}
	return tenants, each(s, hosts, func(c *Core, host summary.Host) (work int) {
		slots, hidden := map[id.Job]int{}, 0
		for _, run := range c.OnHost[host.Name] {
			if viewer.Sees(run.Job.Owner.Name) {
				slots[run.Job.ID] += slotsOn(run.Allocation, host.Name)
			} else {
				hidden += slotsOn(run.Allocation, host.Name)
			}
			work += 1 + len(run.Allocation.Shares)/32
		}
		for _, number := range slices.Sorted(maps.Keys(slots)) {
			if job := c.Job(number); job != nil {
				tenants[host.Name] = append(tenants[host.Name], summary.JobSlots{Label: labelOf(job), Slots: slots[number]})
			}
		}
		if hidden > 0 {
			tenants[host.Name] = append(tenants[host.Name], summary.JobSlots{Slots: hidden})
		}
		return work
	})
}

func slotsOn(allocation *pb.Allocation, host string) (slots int) {
	for _, share := range allocation.Shares {
		if share.Host == host {
			slots += int(share.Slots)
		}
	}
	return slots
}

// Utilization takes one turn of next to no work.
func (s Survey) Utilization() (pulse summary.Utilization, err error) {
	var configured *config.Cluster
	if err := s(func(c *Core) {
		configured, pulse.Used, pulse.Ready = c.Site(), c.Cluster.Runs.Slots(), c.scheduler.Backlog.Len()
	}); err != nil {
		return pulse, err
	}
	for _, host := range configured.Hosts {
		pulse.Slots += sched.HostSlots(host, host.Instances)
	}
	return pulse, nil
}
