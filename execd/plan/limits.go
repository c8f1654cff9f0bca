package plan

import (
	"fmt"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

const unlimited = math.MaxUint64

// processLimits lists every limit that a process is given, so that none depends on how a daemon was started.
var processLimits = []struct {
	kind     pb.Limit_Kind
	resource int
	// soft holds where the job sets neither limit.
	soft uint64
}{
	{pb.Limit_KIND_PROCESS_CPU_TIME, unix.RLIMIT_CPU, unlimited},
	{pb.Limit_KIND_ADDRESS_SPACE, unix.RLIMIT_AS, unlimited},
	{pb.Limit_KIND_DATA, unix.RLIMIT_DATA, unlimited},
	{pb.Limit_KIND_STACK, unix.RLIMIT_STACK, unlimited},
	{pb.Limit_KIND_CORE, unix.RLIMIT_CORE, 0},
	{pb.Limit_KIND_FILE_SIZE, unix.RLIMIT_FSIZE, unlimited},
	{pb.Limit_KIND_LOCKED_MEMORY, unix.RLIMIT_MEMLOCK, unlimited},
	// Not the ceiling: old programs close every possible descriptor, one by one.
	{pb.Limit_KIND_DESCRIPTORS, unix.RLIMIT_NOFILE, 4096},
	{pb.Limit_KIND_PROCESSES, unix.RLIMIT_NPROC, unlimited},
}

// limitsOfEachProcess lets the kernel stop one process that uses up all of a host's CPU time, sooner than
// a sample would. Not so for a requisition's total: its script would go on, and never hear of the limit.
func (p *Plan) limitsOfEachProcess() []*pb.Limit {
	limits := slices.Clip(p.Limits)
	for _, limit := range p.Limits {
		if limit.Kind == pb.Limit_KIND_CPU_TIME && p.Spec.QueueRequest == nil {
			limits = append(limits, &pb.Limit{Kind: pb.Limit_KIND_PROCESS_CPU_TIME, Hard: limit.Hard, Value: limit.Value})
		}
	}
	return limits
}

// Ceilings are the highest hard limits that a host allows, by resource.
type Ceilings map[int]uint64

// RaiseCeilings lifts the caller's hard limits as far as it may.
func RaiseCeilings() (Ceilings, error) {
	const usualDescriptorMax = 1 << 20 // fs.nr_open; descriptors are never unlimited
	ceilings := Ceilings{}
	for _, l := range processLimits {
		var own unix.Rlimit
		if err := unix.Getrlimit(l.resource, &own); err != nil {
			return nil, err
		}
		for _, wanted := range [...]uint64{unlimited, usualDescriptorMax} {
			if wanted > own.Max && unix.Setrlimit(l.resource, &unix.Rlimit{Cur: own.Cur, Max: wanted}) == nil {
				own.Max = wanted
			}
		}
		ceilings[l.resource] = own.Max
	}
	return ceilings, nil
}

// Lowest finds the tightest hard or soft limit of a kind, or nil.
func Lowest(limits []*pb.Limit, kind pb.Limit_Kind, hard bool) *pb.Limit {
	var lowest *pb.Limit
	for _, limit := range limits {
		if limit.Kind == kind && limit.Hard == hard && (lowest == nil || limit.Value < lowest.Value) {
			lowest = limit
		}
	}
	return lowest
}

// bounds knows that no process can use more CPU time than all of them together.
func bounds(limit *pb.Limit, kind pb.Limit_Kind) bool {
	return limit.Kind == kind || limit.Kind == pb.Limit_KIND_CPU_TIME && kind == pb.Limit_KIND_PROCESS_CPU_TIME
}

// Shortfall words each limit that is out of reach, by name.
func (c Ceilings) Shortfall(limits []*pb.Limit) map[*pb.Limit]string {
	short := map[*pb.Limit]string{}
	for _, l := range processLimits {
		for _, limit := range limits {
			if ceiling := c[l.resource]; bounds(limit, l.kind) && limit.Value > ceiling {
				value := fmt.Sprint(limit.Value)
				if limit.Value == unlimited {
					value = "infinity"
				}
				short[limit] = fmt.Sprintf("the limit %s=%s cannot be granted: this host allows at most %d", limit.Name, value, ceiling)
			}
		}
	}
	return short
}

// Grant turns a job's limits into those of its processes, as far as the ceilings go.
func (c Ceilings) Grant(limits []*pb.Limit) []spawn.Limit {
	granted := make([]spawn.Limit, len(processLimits))
	for i, l := range processLimits {
		value := unix.Rlimit{Cur: l.soft, Max: c[l.resource]}
		if hard := Lowest(limits, l.kind, true); hard != nil {
			value = unix.Rlimit{Cur: hard.Value, Max: min(hard.Value, value.Max)}
		}
		if soft := Lowest(limits, l.kind, false); soft != nil {
			value.Cur = soft.Value
		}
		value.Cur = min(value.Cur, value.Max)
		granted[i] = spawn.Limit{Resource: l.resource, Rlimit: value}
	}
	return granted
}
