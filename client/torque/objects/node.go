package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// These attributes of a node are not in the configuration's table.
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

// runPart is a run's part on a host.
type runPart struct {
	id, owner string
	count     int
	// slots is empty for a Grid Engine job, whose slots have no numbers.
	slots     []uint32
	exclusive bool
}

func partsByHost(status *pb.StatusResponse) map[string][]runPart {
	parts := map[string][]runPart{}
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
				parts[host] = append(parts[host], runPart{name, job.Owner, count, slots[host], slices.ContainsFunc(run.Allocation.Demands, isExclusive)})
			}
		}
	}
	return parts
}

// NodeInfo is one node's settings and, after ReadWithStatus, its state.
type NodeInfo struct {
	Name     string
	settings *pb.Object
	// gpus is empty if the node has none.
	gpus  string
	host  *pb.HostStatus
	parts []runPart
}

func (c *Cluster) Node(name string) NodeInfo {
	return NodeInfo{name, c.object(key(Node, name)), gpusOf(c.Config, name), c.hosts[name], c.parts[name]}
}

// Attributes lists what pbsnodes shows of the node.
func (n NodeInfo) Attributes() Attributes {
	all := Attributes{setting(State, n.States()...), readOnlyAttribute("power_state", n.powerState()), setting(config.Processors, n.processors())}
	add := func(a Attribute) {
		if a.Value() != "" {
			all = append(all, a)
		}
	}
	add(setting(config.Properties, n.Properties()...))
	add(setting("ntype", "cluster"))
	add(readOnlyAttribute("jobs", slotsByJob(n.parts)...))
	add(readOnlyAttribute("status", n.status()...))
	add(setting(config.Note, n.Note()))
	// Tools that match a whole block expect these. No daemon listens there.
	add(readOnlyAttribute("mom_service_port", "15002"))
	add(readOnlyAttribute("mom_manager_port", "15003"))
	add(setting(gpus, n.gpus))
	return all
}

func (n NodeInfo) value(name string) string { return config.Find(n.settings, name).GetValue() }

func (n NodeInfo) powerState() string {
	power := n.host.GetPower()
	return render.IfElse(power == pb.Power_POWER_OFF || power == pb.Power_POWER_FAILED, "Shutdown", "Running")
}

func (n NodeInfo) processors() string { return cmp.Or(n.value(config.Processors), "1") }

// Properties lists the words by which jobs can ask for the node.
func (n NodeInfo) Properties() []string { return config.Items(n.value(config.Properties)) }

// Note is the administrator's remark on the node.
func (n NodeInfo) Note() string { return n.value(config.Note) }

func gpusOf(stored config.Objects, node string) string {
	count, _ := stored.GPUs(node)
	return render.If(count != "0", count)
}

// States lists the states that the node is in. Without ReadWithStatus, a node is only free or offline.
func (n NodeInfo) States() (states []string) {
	if n.host.GetUnreachable() || n.host.GetFault() != "" {
		states = append(states, Down)
	}
	if n.value(config.Offline) == yes {
		states = append(states, Offline)
	}
	if n.Used() >= n.Processors() || slices.ContainsFunc(n.parts, func(part runPart) bool { return part.exclusive }) {
		states = append(states, Exclusive)
	}
	return render.IfElse(states == nil, []string{Free}, states)
}

// Processors is np.
func (n NodeInfo) Processors() (count int) {
	_, _ = fmt.Sscan(n.processors(), &count) // the configuration's table has checked the number
	return count
}

// Reported gives one of the node's load values, or nil.
func (n NodeInfo) Reported(name string) *pb.Offer {
	return render.Find(n.host.GetOffers(), func(offer *pb.Offer) bool { return offer.Name == name })
}

// Fault says why the node cannot start jobs, if it cannot.
func (n NodeInfo) Fault() string { return n.host.GetFault() }

// Used counts the slots that jobs hold on a node.
func (n NodeInfo) Used() int { return int(n.host.GetUsed()) }

// slotsByJob returns SLOTS/JOB for each part. A part whose slots have no numbers gets the lowest that are free.
func slotsByJob(parts []runPart) (items []string) {
	taken := render.Set(slices.Concat(render.Map(parts, func(part runPart) []uint32 { return part.slots })...))
	next := uint32(0)
	for _, part := range parts {
		slots := slices.Clone(part.slots)
		for ; len(part.slots) == 0 && len(slots) < part.count; next++ {
			if !taken[next] {
				slots = append(slots, next)
			}
		}
		slices.Sort(slots)
		items = append(items, jobattr.Ranges(slots)+"/"+part.id)
	}
	return items
}

// status is what a node has reported, under the names that Torque's nodes use.
func (n NodeInfo) status() []string {
	host := n.host
	if host == nil || host.Unreachable {
		return nil
	}
	load := map[string]*pb.Offer{}
	for _, offer := range host.Offers {
		load[offer.Name] = offer
	}
	size := func(name string) string { return fmt.Sprintf("%.0fkb", load[name].GetBytes()/1024) }
	jobs := render.Map(n.parts, func(part runPart) string { return part.id })
	users := render.GroupBy(n.parts, func(part runPart) string { return part.owner })
	system, rest, _ := strings.Cut(cmp.Or(host.Kernel, "Linux"), " ")
	plain := strings.NewReplacer(",", " ", "=", " ").Replace
	items := []string{
		"opsys=linux", "uname=" + plain(system+" "+n.Name+" "+rest), fmt.Sprint("nsessions=", len(jobs)), fmt.Sprint("nusers=", len(users)),
		"totmem=" + size("virtual_total"), "availmem=" + size("virtual_free"), "physmem=" + size("mem_total"),
		fmt.Sprint("ncpus=", load["num_proc"].GetInteger()), fmt.Sprintf("loadave=%.2f", load["load_short"].GetNumber()), "gres=",
	}
	for _, gpu := range host.LostGpus {
		items = append(items, fmt.Sprintf("gpu[%d]=lost: %s", gpu.Number, plain(gpu.Fault)))
	}
	if host.Fault != "" {
		prefix := render.If(!strings.HasPrefix(host.Fault, "ERROR"), "ERROR: ") // a health check's message has its own
		items = append(items, "message="+prefix+plain(host.Fault), "state="+Down)
	} else {
		items = append(items, "state="+Free)
	}
	return append(items, "version="+version(), fmt.Sprint("rectime=", host.Heard.GetSeconds()), "jobs="+strings.Join(jobs, " "))
}

func isExclusive(demand *pb.Demand) bool { return demand.Resource == reslist.ExclusiveUse }
