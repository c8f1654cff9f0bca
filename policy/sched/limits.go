package sched

import (
	"math"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/requisition"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// limitResource is a pair of resources, h_NAME and s_NAME, that limit a running job.
type limitResource struct {
	hard, soft string
	kind       pb.Limit_Kind
	// perSlot limits are multiplied by the job's slots on the host.
	perSlot bool
	// zeroIsNone marks those where asking for 0, at which no job could run, is asking for nothing.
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

// Limits gives what holds for a run on one of its hosts.
func (r *Request) Limits(allocation *pb.Allocation, host string) []*pb.Limit {
	shares := slices.DeleteFunc(slices.Clone(allocation.Shares), func(s *pb.Share) bool { return s.Host != host })
	slots, here, settings := float64(Slots(&pb.Allocation{Shares: shares})), r.instancesOf(shares), r.config.Hosts[host].Settings
	limits := ownLimits(r.spec, slots)
	own := slices.Clip(limits)
	for _, l := range limitResources {
		if slices.ContainsFunc(own, func(limit *pb.Limit) bool { return limit.Kind == l.kind }) && (l.hard == "h_rt" || l.hard == "h_vmem") {
			continue // these two wishes come from its own limits
		}
		queues := here
		if l.kind == pb.Limit_KIND_RUN_TIME {
			queues = r.instancesOf(allocation.Shares)
		}
		for _, name := range [...]string{l.hard, l.soft} {
			value, set := r.limit(name, l.zeroIsNone, queues)
			general, generally := settings.Limits[name]
			if !set && !generally {
				continue
			} else if !set {
				value = general.Number
			}
			if l.perSlot {
				value *= slots
			}
			whole := uint64(math.MaxUint64)
			if value < math.MaxInt64 {
				whole = uint64(max(value, 0))
			}
			limits = append(limits, &pb.Limit{Kind: l.kind, Name: name, Hard: name == l.hard, Value: whole, General: !set})
			if l.hard == "h_vmem" && settings.LimitAddressSpace {
				limits = append(limits, &pb.Limit{Kind: pb.Limit_KIND_ADDRESS_SPACE, Name: name, Hard: name == l.hard, Value: whole})
			}
		}
	}
	return limits
}

// ownLimits are those of a requisition, for a host on which the job has so many slots.
func ownLimits(spec *pb.JobSpec, slots float64) (limits []*pb.Limit) {
	for _, limit := range spec.Limits {
		value := limit.Value
		if limit.PerSlot {
			value = uint64(min(float64(value)*slots, 1<<62))
		}
		limits = append(limits, &pb.Limit{Kind: limit.Kind, Name: limit.Name, Hard: true, Value: value})
	}
	return limits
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
		if value, found := queue.Values[name]; found {
			lowest = min(lowest, value.Number)
		}
		if name == "h_rt" && r.spec.QueueRequest == nil {
			lowest = min(lowest, r.longestWalltime(queue))
		}
	}
	for _, asked := range [...]requirements{r.hard, {resources: r.consumed}} {
		if request, found := asked.find(name); found && (request.Number > 0 || !zeroIsNone) {
			return min(request.Number, lowest), true
		}
	}
	return lowest, !math.IsInf(lowest, 1)
}

// longestWalltime is resources_max.walltime in seconds, which is also the limit of a job that asks for none.
func (r *Request) longestWalltime(queue *config.Instance) float64 {
	if most := r.config.Most(queue.Admission); most.Value(requisition.Walltime) != "" && most.Amount(requisition.Walltime) > 0 {
		return float64(most.Amount(requisition.Walltime))
	}
	return resource.Infinity.Number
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
