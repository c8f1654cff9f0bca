package sched

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// limitResource is a pair of resources, h_NAME and s_NAME, that limit a running job.
type limitResource struct {
	hard, soft string
	kind       pb.Limit_Kind
	// perSlot limits are multiplied by the job's slots on the host, unless the job is charged for them only once, or once on each host.
	perSlot bool
	// zeroIsNone marks the limits where asking for 0, at which no job could run, is asking for nothing.
	zeroIsNone bool
}

var limitResources = []limitResource{
	{"h_rt", "s_rt", pb.Limit_KIND_RUN_TIME, false, true},
	{"h_cpu", "s_cpu", pb.Limit_KIND_CPU_TIME, true, true},
	{"h_vmem", "s_vmem", pb.Limit_KIND_MEMORY, true, true},
	{"h_rss", "s_rss", pb.Limit_KIND_MEMORY, true, true},
	{"h_data", "s_data", pb.Limit_KIND_DATA, true, true},
	{"h_stack", "s_stack", pb.Limit_KIND_STACK, false, true},
	{"h_core", "s_core", pb.Limit_KIND_CORE, false, false},
	{"h_fsize", "s_fsize", pb.Limit_KIND_FILE_SIZE, false, false},
	{"h_memorylocked", "s_memorylocked", pb.Limit_KIND_LOCKED_MEMORY, false, false},
	{"h_descriptors", "s_descriptors", pb.Limit_KIND_DESCRIPTORS, false, true},
	{"h_maxproc", "s_maxproc", pb.Limit_KIND_PROCESSES, false, true},
}

// totalKinds are the hard limits that a job's hosts can pass together.
var totalKinds = map[string]pb.Limit_Kind{"h_cpu": pb.Limit_KIND_CPU_TIME, "h_vmem": pb.Limit_KIND_MEMORY, "h_rss": pb.Limit_KIND_MEMORY}

// TotalLimits are those that a run was charged once for, and so may use only once over all of its hosts.
func TotalLimits(allocation *pb.Allocation) (limits []*pb.Limit) {
	for _, demand := range allocation.Demands {
		if demand.LimitsTotal {
			limits = append(limits, &pb.Limit{Kind: totalKinds[demand.Resource], Name: demand.Resource, Hard: true, Value: uint64(demand.Amount), WholeJob: true})
		}
	}
	return limits
}

// Limits gives what holds for a run on one of its hosts. Own is the request that the run began with, of which the limits with a scope count.
func (r *Request) Limits(own reslist.List, allocation *pb.Allocation, host string) []*pb.Limit {
	everywhere := r.instancesOf(allocation.Shares)
	here := slices.DeleteFunc(slices.Clone(everywhere), func(queue *config.Instance) bool { return queue.Host != host })
	slots, settings := SlotsOn(allocation, host), r.config.Hosts[host].Settings
	limits := own.Limits(slots)
	for _, l := range limitResources {
		names := []string{l.hard, l.soft}
		if (l.hard == reslist.RunTime || l.hard == reslist.UsedMemory) && own.Limit(l.hard, 1) > 0 {
			names = names[1:] // what the job asks of its queues under the hard name only stands for its own limit
		}
		queues := here
		if l.kind == pb.Limit_KIND_RUN_TIME {
			queues = everywhere
		}
		for _, name := range names {
			value, set := r.limitOn(allocation, host, name, l, queues)
			general, generally := settings.Limits[name]
			if !set && !generally {
				continue
			} else if !set {
				value = general.Number
			}
			shared := r.definition(name).Consumption == resource.PerJob && totalKinds[name] != 0 && HostCount(allocation) > 1
			whole := limitValue(value)
			limit := &pb.Limit{Kind: l.kind, Name: name, Hard: name == l.hard, Value: whole, General: !set, WholeJob: shared}
			r.noteOrigin(limit, l, queues)
			limits = append(limits, limit)
			if l.hard == "h_vmem" && settings.LimitAddressSpace {
				limits = append(limits, &pb.Limit{Kind: pb.Limit_KIND_ADDRESS_SPACE, Name: name, Hard: name == l.hard, Value: whole})
			}
		}
	}
	if d := r.config.Resources[config.MemFree]; settings.Cgroups.LimitsMemFree && d != nil && d.Type == resource.Memory {
		// What a queue offers of it is a capacity, and no limit.
		if value, set := r.limitOn(allocation, host, d.Name, limitResource{perSlot: true, zeroIsNone: true}, nil); set {
			limit := &pb.Limit{Kind: pb.Limit_KIND_MEMORY, Name: d.Name, Hard: true, Value: limitValue(max(value, settings.Cgroups.LeastLimit))}
			r.noteOrigin(limit, limitResource{perSlot: true, zeroIsNone: true}, nil)
			limits = append(limits, limit)
		}
	}
	if host == allocation.Shares[0].Host && r.script().consumes(config.Scratch).Number > 0 {
		return append(limits, r.script().scratchLimit()...)
	}
	return append(limits, r.scratchLimit()...)
}

// noteOrigin adds to a limit who has set it, and at what amount, so that its owner can be told.
func (r *Request) noteOrigin(limit *pb.Limit, l limitResource, queues []*config.Instance) {
	stated, set := r.limit(limit.Name, l.zeroIsNone, queues)
	if !set || r.split[limit.Name] {
		return
	}
	if l.perSlot && r.definition(limit.Name).Consumption <= resource.PerSlot {
		limit.Stated, limit.PerSlot = limitValue(stated), true
	}
	if own, asked := r.limit(limit.Name, l.zeroIsNone, nil); asked && own == stated {
		_, requested := r.hard.find(limit.Name)
		limit.ByDefault = !requested
		return
	}
	for i, queue := range queues {
		if its, _ := r.limit(limit.Name, l.zeroIsNone, queues[i:i+1]); its == stated {
			limit.Queue = queue.Queue
			return
		}
	}
}

// InForce gives the limits on a run's time, memory and scratch space. Where each host has its own limit
// on CPU time or memory, the run's is their sum, and it has none unless every host has one.
func (r *Request) InForce(own reslist.List, allocation *pb.Allocation) []*pb.Limit {
	limits := slices.DeleteFunc(r.Limits(own, allocation, allocation.Shares[0].Host), func(limit *pb.Limit) bool {
		return limit.Value == math.MaxUint64 || !slices.Contains(measuredKinds, limit.Kind)
	})
	for i, share := range allocation.Shares[1:] {
		if share.Host == allocation.Shares[i].Host || !slices.ContainsFunc(limits, addsUp) {
			continue
		}
		there := r.Limits(own, allocation, share.Host)
		for _, sum := range limits {
			if addsUp(sum) {
				addLimit(sum, there)
			}
		}
		limits = slices.DeleteFunc(limits, func(limit *pb.Limit) bool { return limit.Value == math.MaxUint64 })
	}
	return limits
}

// measuredKinds are the kinds of limit that a run's usage can be set against.
var measuredKinds = []pb.Limit_Kind{pb.Limit_KIND_RUN_TIME, pb.Limit_KIND_CPU_TIME, pb.Limit_KIND_MEMORY, pb.Limit_KIND_SCRATCH}

func addsUp(limit *pb.Limit) bool {
	return !limit.WholeJob && (limit.Kind == pb.Limit_KIND_CPU_TIME || limit.Kind == pb.Limit_KIND_MEMORY)
}

// addLimit adds another host's limit of the same name. Without one, the sum is infinite.
func addLimit(sum *pb.Limit, there []*pb.Limit) {
	at := slices.IndexFunc(there, func(limit *pb.Limit) bool { return limit.Kind == sum.Kind && limit.Name == sum.Name })
	if at < 0 {
		sum.Value = math.MaxUint64
		return
	}
	sum.Stated = cmp.Or(sum.Stated, sum.Value)
	sum.Value = limitValue(float64(sum.Value) + float64(there[at].Value))
}

// limitOn is the limit for all that a run has on a host. On the script's host that is the master's, with the slaves' added if it counts for each slot.
func (r *Request) limitOn(allocation *pb.Allocation, host, name string, l limitResource, queues []*config.Instance) (float64, bool) {
	value, set := r.limit(name, l.zeroIsNone, queues)
	if !set && !r.split[name] {
		return value, false
	}
	slots, adds := SlotsOn(allocation, host), l.perSlot && r.definition(name).Consumption <= resource.PerSlot
	switch {
	case r.split[name] && host == allocation.Shares[0].Host:
		total, masterSet := r.master.limit(name, l.zeroIsNone, queues)
		if slaves := slavesBeside(r.config.Environment(allocation.ParallelEnvironment), slots); adds && slaves > 0 {
			return total + value*float64(slaves), masterSet && set
		}
		return total, masterSet
	case adds:
		return value * float64(slots), set
	}
	return value, set
}

// limitValue is a number as a Limit holds it, where the highest stands for infinity.
func limitValue(number float64) uint64 {
	if number < math.MaxInt64 {
		return uint64(max(number, 0))
	}
	return math.MaxUint64
}

// scratchLimit is the scratch that the job was charged on each host, if any.
func (r *Request) scratchLimit() []*pb.Limit {
	asked := r.consumes(config.Scratch)
	// A site's own resource of that name, if it is of another kind, means something else.
	if asked.Number == 0 || asked.Consumption != resource.PerHost || asked.Number >= math.MaxInt64 {
		return nil
	}
	return []*pb.Limit{{Kind: pb.Limit_KIND_SCRATCH, Name: config.Scratch, Hard: true, Value: uint64(asked.Number)}}
}

func (r *Request) instancesOf(shares []*pb.Share) []*config.Instance {
	instances := make([]*config.Instance, len(shares))
	for i, s := range shares {
		instances[i] = r.config.Instance(InstanceOf(s))
	}
	return instances
}

// limit is what the job asks for or is charged, else the lowest that its queues set.
func (r *Request) limit(name string, zeroIsNone bool, queues []*config.Instance) (float64, bool) {
	lowest := resource.Infinity.Number
	for _, queue := range queues {
		if value, found := queue.Limits[name]; found {
			lowest = min(lowest, value.Number)
		}
		// resources_max.walltime is also the limit of a job that asks for none. A job with single_queue was given it at its admission.
		if name == reslist.RunTime && !r.spec.SingleQueue {
			if most := queue.ClusterQueue.ResourcesMax.Limit(name, 1); most > 0 {
				lowest = min(lowest, float64(most))
			}
		}
	}
	if request, found := r.hard.find(name); found && (request.Number > 0 || !zeroIsNone) {
		return min(request.Number, lowest), true
	} else if charged := r.consumes(name).Number; charged > 0 {
		return min(charged, lowest), true
	}
	return lowest, !math.IsInf(lowest, 1)
}

// longestRun keeps a limit within what a time.Duration holds.
const longestRun = 100 * 365 * 24 * time.Hour

// runTime is how long a run can last; 0 without a limit.
func (r *Request) runTime(allocation *pb.Allocation) time.Duration {
	longest, queues := longestRun.Seconds(), r.instancesOf(allocation.Shares)
	queue := queues[0]
	if hard, set := r.limit("h_rt", true, queues); set {
		if queue.Terminate.Signal != 0 || queue.Terminate.Words != nil {
			hard += queue.Notice.Seconds() // a terminate_method has that long to take effect
		}
		longest = min(longest, hard)
	}
	if soft, set := r.limit("s_rt", true, queues); set {
		longest = min(longest, soft+queue.Notice.Seconds())
	}
	if longest == longestRun.Seconds() {
		return 0
	}
	return time.Duration(longest * float64(time.Second))
}

// timeLimitIn is the run time that the job states or, without that, the lowest that a queue gives it; 0 for none.
func (r *Request) timeLimitIn(instance *config.Instance) time.Duration {
	if own := r.TimeLimit(); own > 0 {
		return own
	}
	hard, _ := r.limit("h_rt", true, []*config.Instance{instance})
	soft, _ := r.limit("s_rt", true, []*config.Instance{instance})
	if seconds := min(hard, soft); seconds < longestRun.Seconds() {
		return time.Duration(seconds * float64(time.Second))
	}
	return 0
}

// expectedRunTime is runTime, or the d_rt of the job or its queues if that is shorter. A d_rt ends no run.
func (r *Request) expectedRunTime(allocation *pb.Allocation) time.Duration {
	limit := r.runTime(allocation)
	seconds, set := r.limit(config.ExpectedRunTime, true, r.instancesOf(allocation.Shares))
	if !set || seconds >= cmp.Or(limit, longestRun).Seconds() {
		return limit
	}
	return time.Duration(seconds * float64(time.Second))
}
