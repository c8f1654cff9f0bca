package reslist

import (
	"slices"
	"strconv"

	"gridiron/proto/pb"
)

// The limits that an entry may give a scope. Such an entry is a hard limit in seconds or bytes, where 0 is none.
const (
	RunTime    = "h_rt"
	CPUTime    = "h_cpu"
	UsedMemory = "h_vmem"
	FileSize   = "h_fsize"
)

var limitKinds = map[string]pb.Limit_Kind{
	RunTime: pb.Limit_KIND_RUN_TIME, CPUTime: pb.Limit_KIND_CPU_TIME, UsedMemory: pb.Limit_KIND_MEMORY, FileSize: pb.Limit_KIND_FILE_SIZE,
}

// Scoped gives the limits that have a scope.
func (l List) Scoped() List { return l.Where(isScopedLimit) }

func isScopedLimit(entry *pb.Resource) bool {
	return entry.Scope != pb.Resource_SCOPE_UNSPECIFIED && limitKinds[entry.Name] != pb.Limit_KIND_UNSPECIFIED
}

// limitOf gives the amount of an entry that has a scope, or 0 if that sets no limit.
func limitOf(entry *pb.Resource) uint64 {
	if !isScopedLimit(entry) {
		return 0
	}
	amount, _ := strconv.ParseUint(entry.Value, 10, 64) // Translate has written it
	return amount
}

// Limits gives what the entries with a scope come to on a host where the job has so many slots.
func (l List) Limits(slots int) (limits []*pb.Limit) {
	for _, entry := range l {
		amount := limitOf(entry)
		if amount == 0 {
			continue
		}
		limit := &pb.Limit{Kind: limitKinds[entry.Name], Name: Written(entry).Name, Hard: true, Value: amount, WholeJob: entry.Scope == pb.Resource_SCOPE_JOB}
		limit.ByDefault = entry.Origin == pb.Resource_ORIGIN_DEFAULT || entry.Origin == pb.Resource_ORIGIN_DERIVED
		switch {
		case entry.Scope == pb.Resource_SCOPE_SLOT:
			limit.Value, limit.Stated, limit.PerSlot = uint64(min(float64(amount)*float64(slots), 1<<62)), amount, true
		case entry.Scope == pb.Resource_SCOPE_PROCESS && entry.Name == CPUTime:
			limit.Kind = pb.Limit_KIND_PROCESS_CPU_TIME
		}
		limits = append(limits, limit)
	}
	return limits
}

// Limit gives the tightest that the list sets on a resource, for each of so many slots; 0 for none. A run time is not divided.
func (l List) Limit(resource string, slots int) (tightest uint64) {
	for _, entry := range l {
		amount := limitOf(entry)
		if entry.Name != resource || amount == 0 {
			continue
		}
		if entry.Scope == pb.Resource_SCOPE_JOB && resource != RunTime {
			amount = (amount + uint64(slots) - 1) / uint64(slots)
		}
		if tightest == 0 || amount < tightest {
			tightest = amount
		}
	}
	return tightest
}

// PerSlot gives what a queue instance must offer a job of so many slots, as plain names and values: all that has
// no scope, the run time, and the memory for each slot. What a verifier has added comes last.
func (l List) PerSlot(slots int) List {
	if !slices.ContainsFunc(l, func(entry *pb.Resource) bool { return !IsPlain(entry) }) {
		return l
	}
	var plain, added List
	for _, entry := range l {
		if entry.Origin == pb.Resource_ORIGIN_VERIFIER && IsPlain(entry) {
			added = append(added, entry)
		} else if entry.Name != "" && entry.Scope == pb.Resource_SCOPE_UNSPECIFIED {
			plain = plain.With(entry.Name, entry.Value)
		}
	}
	for _, resource := range []string{RunTime, UsedMemory} {
		if amount := l.Limit(resource, max(slots, 1)); amount > 0 {
			plain = plain.With(resource, strconv.FormatUint(amount, 10))
		}
	}
	return append(plain, added.Where(func(entry *pb.Resource) bool { return plain.index(entry.Name) < 0 })...)
}

// PerSlot gives what a queue instance must offer a job, at its fewest slots.
func PerSlot(spec *pb.JobSpec) List { return Of(spec).PerSlot(FewestSlots(spec.GetParallelism())) }
