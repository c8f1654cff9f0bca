package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// The attributes of a node that are not in the site's table.
const (
	State = "state"
	gpus  = "gpus"
)

// The states of a node.
const (
	Free      = "free"
	Down      = "down"
	Offline   = "offline"
	Exclusive = "job-exclusive"
)

// tenant is a run's part on a host.
type tenant struct {
	id, owner string
	count     int
	// slots is empty for a Grid Engine job, whose slots have no numbers.
	slots     []uint32
	exclusive bool
}

func tenantsOf(status *pb.StatusResponse) map[string][]tenant {
	tenants := map[string][]tenant{}
	for _, job := range status.Jobs {
		for _, run := range job.Runs {
			name := pbs.ID{Job: id.Job(job.Id), Member: job.Array, Task: id.Task(run.Task), Server: status.Head}.String()
			counts, slots := map[string]int{}, map[string][]uint32{}
			for _, share := range run.Allocation.Shares {
				counts[share.Host] += int(share.Slots)
			}
			for _, devices := range run.Allocation.Devices {
				slots[devices.Host] = devices.Slots
			}
			for host, count := range counts {
				tenants[host] = append(tenants[host], tenant{name, job.Owner, count, slots[host], run.Allocation.Exclusive})
			}
		}
	}
	return tenants
}

// Node gives a node's attributes, or nil if there is no such node.
func (c *Cluster) Node(name string) Attributes {
	k := key(Node, name)
	if c.object(k) == nil {
		return nil
	}
	all := Attributes{setting(State, c.States(name)...), report("power_state", "Running"), setting(config.Processors, c.processors(name))}
	add := func(a Attribute) {
		if a.Value() != "" {
			all = append(all, a)
		}
	}
	add(setting(config.Properties, c.Properties(name)...))
	add(setting("ntype", "cluster"))
	add(report("jobs", occupancy(c.tenants[name])...))
	add(report("status", c.status(name)...))
	add(setting(config.Note, c.value(k, config.Note)))
	// Tools that match a whole block expect these. No daemon listens there.
	add(report("mom_service_port", "15002"))
	add(report("mom_manager_port", "15003"))
	add(setting(gpus, c.gpus(name)))
	return all
}

func (c *Cluster) processors(node string) string {
	return cmp.Or(c.value(key(Node, node), config.Processors), "1")
}

// Properties gives those of a node.
func (c *Cluster) Properties(node string) []string {
	return config.Items(c.value(key(Node, node), config.Properties))
}

func (c *Cluster) gpus(node string) string {
	for _, item := range config.Items(config.Find(c.Config[key(pb.Kind_KIND_EXEC_HOST, node)], "complex_values").GetValue()) {
		name, count, _ := strings.Cut(item, "=")
		shortcut := config.Find(c.Config[key(pb.Kind_KIND_RESOURCE, name)], "shortcut").GetValue()
		if (name == config.GPU || shortcut == config.GPU) && count != "0" {
			return count
		}
	}
	return ""
}

// States gives those that a node is in. Without a survey, it is free or offline.
func (c *Cluster) States(node string) (states []string) {
	host := c.hosts[node]
	if host.GetUnreachable() || host.GetFault() != "" {
		states = append(states, Down)
	}
	if c.value(key(Node, node), config.Offline) == yes {
		states = append(states, Offline)
	}
	var processors uint32
	_, _ = fmt.Sscan(c.processors(node), &processors) // the table has checked it
	if host.GetUsed() >= processors || slices.ContainsFunc(c.tenants[node], func(t tenant) bool { return t.exclusive }) {
		states = append(states, Exclusive)
	}
	if states == nil {
		return []string{Free}
	}
	return states
}

// Used counts the slots that jobs hold on a node.
func (c *Cluster) Used(node string) int { return int(c.hosts[node].GetUsed()) }

// occupancy gives SLOTS/JOB for each tenant. Those without numbers get the lowest that are left.
func occupancy(tenants []tenant) (items []string) {
	taken, next := map[uint32]bool{}, uint32(0)
	for _, t := range tenants {
		for _, slot := range t.slots {
			taken[slot] = true
		}
	}
	for _, t := range tenants {
		slots := slices.Clone(t.slots)
		for ; len(t.slots) == 0 && len(slots) < t.count; next++ {
			if !taken[next] {
				slots = append(slots, next)
			}
		}
		slices.Sort(slots)
		items = append(items, spans(slots)+"/"+t.id)
	}
	return items
}

func spans(numbers []uint32) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		part := fmt.Sprint(numbers[0])
		if n > 1 {
			part += fmt.Sprint("-", numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ",")
}

// status is what a node has reported, under the names that Torque's nodes use.
func (c *Cluster) status(node string) []string {
	host := c.hosts[node]
	if host == nil || host.Unreachable {
		return nil
	}
	load := map[string]*pb.Offer{}
	for _, offer := range host.Offers {
		load[offer.Name] = offer
	}
	size := func(name string) string { return fmt.Sprintf("%.0fkb", load[name].GetBytes()/1024) }
	var jobs []string
	users := map[string]bool{}
	for _, t := range c.tenants[node] {
		jobs, users[t.owner] = append(jobs, t.id), true
	}
	system, rest, _ := strings.Cut(cmp.Or(host.Kernel, "Linux"), " ")
	plain := strings.NewReplacer(",", " ", "=", " ").Replace
	items := []string{
		"opsys=linux", "uname=" + plain(system+" "+node+" "+rest), fmt.Sprint("nsessions=", len(jobs)), fmt.Sprint("nusers=", len(users)),
		"totmem=" + size("virtual_total"), "availmem=" + size("virtual_free"), "physmem=" + size("mem_total"),
		fmt.Sprint("ncpus=", load["num_proc"].GetInteger()), fmt.Sprintf("loadave=%.2f", load["load_short"].GetNumber()), "gres=",
	}
	if host.Fault != "" {
		items = append(items, "message=ERROR: "+plain(host.Fault), "state="+Down)
	} else {
		items = append(items, "state="+Free)
	}
	return append(items, "version="+release(), fmt.Sprint("rectime=", host.Heard.GetSeconds()), "jobs="+strings.Join(jobs, " "))
}
