package plan

import (
	"cmp"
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
	// soft is the soft limit of a job that sets neither.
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

// lowest finds the tightest hard or soft limit of a kind, or nil.
func lowest(limits []*pb.Limit, kind pb.Limit_Kind, hard bool) (found *pb.Limit) {
	for _, limit := range limits {
		if limit.Kind == kind && limit.Hard == hard && (found == nil || limit.Value < found.Value) {
			found = limit
		}
	}
	return found
}

// bounds reports whether a limit applies to a kind. No process can use more CPU time than all of them together.
func bounds(limit *pb.Limit, kind pb.Limit_Kind) bool {
	return limit.Kind == kind || limit.Kind == pb.Limit_KIND_CPU_TIME && kind == pb.Limit_KIND_PROCESS_CPU_TIME
}

// Shortfall gives a message for each limit that is above what this host allows.
func (c Ceilings) Shortfall(limits []*pb.Limit) map[*pb.Limit]string {
	short := map[*pb.Limit]string{}
	for _, l := range processLimits {
		for _, limit := range limits {
			if ceiling := c[l.resource]; bounds(limit, l.kind) && limit.Value > ceiling {
				value := cmp.Or(when(limit.Value == unlimited, "infinity"), fmt.Sprint(limit.Value))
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
		if hard := lowest(limits, l.kind, true); hard != nil {
			value = unix.Rlimit{Cur: hard.Value, Max: min(hard.Value, value.Max)}
		}
		if soft := lowest(limits, l.kind, false); soft != nil {
			value.Cur = soft.Value
		}
		value.Cur = min(value.Cur, value.Max)
		granted[i] = spawn.Limit{Resource: l.resource, Rlimit: value}
	}
	return granted
}

// CoreLimit gives the soft and the hard limit on core files that the job's processes start with.
func (c Ceilings) CoreLimit(limits []*pb.Limit) *unix.Rlimit {
	granted := c.Grant(limits)
	return &granted[slices.IndexFunc(granted, func(l spawn.Limit) bool { return l.Resource == unix.RLIMIT_CORE })].Rlimit
}
