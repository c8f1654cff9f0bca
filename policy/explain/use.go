package explain

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Figures are what a run has used on all of its hosts together, what it asked for, and what it was held to. Memory is in bytes.
type Figures struct {
	// CPU includes that of the run's launches, so a sum over records must leave out the launches' own.
	Wall, CPU  time.Duration
	PeakMemory uint64
	// These are 0 if the job's request has none. A request for free memory counts, though it is no limit.
	TimeAsked   time.Duration
	MemoryAsked uint64
	// These are the tightest that were in force, hard or soft, whoever set them. They are 0 if there was none.
	TimeLimit   time.Duration
	MemoryLimit uint64
}

// FiguresOf reads a run's record.
func FiguresOf(record *pb.AccountingRecord) Figures {
	limits, asked, usage := limitsOf(record), AskedOf(record), jobattr.Usage(record)
	return Figures{
		Wall: jobattr.Walltime(record), CPU: usage.GetUserTime().AsDuration() + usage.GetSystemTime().AsDuration(), PeakMemory: usage.GetPeakMemoryBytes(),
		TimeAsked: seconds(amountAsked(asked, record, pb.Limit_KIND_RUN_TIME)), MemoryAsked: amountAsked(asked, record, pb.Limit_KIND_MEMORY),
		TimeLimit: seconds(tightest(limits, pb.Limit_KIND_RUN_TIME).GetValue()), MemoryLimit: tightest(limits, pb.Limit_KIND_MEMORY).GetValue(),
	}
}

func seconds(n uint64) time.Duration { return time.Duration(min(n, math.MaxUint32)) * time.Second }

// Use sets what a run has used against its limit, in seconds or bytes.
type Use struct {
	Kind pb.Limit_Kind
	// Used is for all hosts together, but for scratch space, which is that of the host with the most.
	Used uint64
	// Limit is nil if there is none.
	Limit *pb.Limit
	// Fullest is the host that came nearest to its own limit, if the run has several that each have one.
	Fullest *pb.HostUse
	// Passed is set if this limit ended the run. With Fullest, it was that host's.
	Passed bool
}

// UsesOf gives run time, CPU time and peak memory, in that order, and any scratch space that was measured. Without usage there is only run time.
func UsesOf(record *pb.AccountingRecord) []Use {
	uses := []Use{{Kind: pb.Limit_KIND_RUN_TIME, Used: uint64(max(jobattr.Walltime(record), 0).Seconds())}}
	if usage := jobattr.Usage(record); usage != nil {
		uses = append(uses, Use{Kind: pb.Limit_KIND_CPU_TIME, Used: jobattr.CPUTime(usage)}, Use{Kind: pb.Limit_KIND_MEMORY, Used: usage.PeakMemoryBytes})
	}
	if scratch := record.Usage.GetPeakScratchBytes(); scratch > 0 {
		uses = append(uses, Use{Kind: pb.Limit_KIND_SCRATCH, Used: scratch})
	}
	limits, passed := limitsOf(record), Passed(record)
	for i := range uses {
		use := &uses[i]
		use.Limit = tightest(limits, use.Kind)
		if at := slices.IndexFunc(record.Fullest, func(host *pb.HostUse) bool { return host.Limit.GetKind() == use.Kind }); at >= 0 {
			use.Fullest = record.Fullest[at]
		}
		if passed.GetLimit().GetKind() == use.Kind {
			use.pass(passed, len(jobattr.Hosts(record.Allocation)) > 1)
		}
	}
	return uses
}

// UsesSoFar is UsesOf for a run that goes on. Its status must have DETAIL_FULL.
func UsesSoFar(run *pb.RunStatus, now time.Time) []Use {
	elapsed := jobattr.Elapsed(run, now)
	record := &pb.AccountingRecord{Started: timestamppb.New(now.Add(-elapsed)), Ended: timestamppb.New(now), Usage: run.Usage, Limits: run.Limits}
	for _, health := range run.Health {
		record.Fullest = Fullest(record.Fullest, health.Uses)
	}
	uses := UsesOf(record)
	// The end of an advance reservation bounds a run that has no limit of its own.
	if clock := &uses[0]; clock.Limit == nil && run.Deadline != nil {
		clock.Limit = &pb.Limit{Kind: clock.Kind, Hard: true, Value: uint64((elapsed + run.Deadline.AsTime().Sub(now)).Round(time.Second).Seconds())}
	}
	return uses
}

// Against gives the two amounts to compare: those of the one host whose limit ended the run, or else those of the whole run.
// Host is empty for the whole run, and limit is nil if there is none.
func (u Use) Against() (used uint64, limit *pb.Limit, host string) {
	if u.Passed && u.Fullest != nil {
		return u.Fullest.Used, u.Fullest.Limit, u.Fullest.Host
	}
	return u.Used, u.Limit, ""
}

// pass puts the limit that ended the run in the place of the tightest. The run may have trapped the signal of a tighter, soft one.
func (u *Use) pass(passed *pb.HostUse, severalHosts bool) {
	u.Passed = true
	if u.Kind != pb.Limit_KIND_RUN_TIME {
		u.Used = max(u.Used, passed.Used)
	}
	if severalHosts && !passed.Limit.WholeJob && u.Kind != pb.Limit_KIND_RUN_TIME {
		u.Fullest = passed
	} else {
		u.Limit, u.Fullest = passed.Limit, nil
	}
}

// Passed gives the limit that ended a run, with the host that met it and what the run had used there. It is nil if no limit did.
func Passed(record *pb.AccountingRecord) *pb.HostUse {
	switch verdict := record.Verdict; {
	case verdict.GetLimit() != nil:
		return &pb.HostUse{Host: cmp.Or(verdict.Host, record.Host), Limit: verdict.Limit, Used: verdict.Used}
	case DiedOfWarning(verdict):
		return &pb.HostUse{Host: record.Host, Limit: verdict.Warning.Limit, Used: verdict.Warning.Used}
	}
	return nil
}

// Fullest keeps, for each kind of limit, the host that has come nearest to its own.
func Fullest(a, b []*pb.HostUse) []*pb.HostUse {
	share := func(use *pb.HostUse) float64 { return float64(use.Used) / float64(max(use.Limit.GetValue(), 1)) }
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(x, y *pb.HostUse) int {
		return cmp.Or(cmp.Compare(x.Limit.GetKind(), y.Limit.GetKind()), cmp.Compare(share(y), share(x)))
	})
	return slices.CompactFunc(all, func(x, y *pb.HostUse) bool { return x.Limit.GetKind() == y.Limit.GetKind() })
}

func tightest(limits []*pb.Limit, kind pb.Limit_Kind) (found *pb.Limit) {
	for _, limit := range limits {
		if limit.Kind == kind && (found == nil || limit.Value < found.Value) {
			found = limit
		}
	}
	return found
}

// limitsOf gives the limits that were in force. A record that does not list them, as an imported one, had at least those that it asked for.
func limitsOf(record *pb.AccountingRecord) []*pb.Limit {
	if record.Limits != nil {
		return record.Limits
	}
	return requested(AskedOf(record), record.Slots, limitNames)
}

// AskedOf gives a run's request. A line of Grid Engine's accounting file has that only in its category.
func AskedOf(record *pb.AccountingRecord) (asked reslist.List) {
	if record.Line == nil || record.Asked != nil {
		return record.Asked
	}
	hard, _, _ := strings.Cut(" "+record.Category, " -soft ")
	_, list, _ := strings.Cut(hard, " -l ")
	list, _, _ = strings.Cut(list, " ")
	for entry := range strings.SplitSeq(list, ",") {
		if name, value, found := strings.Cut(entry, "="); found {
			asked = append(asked, &pb.Resource{Name: name, Value: value})
		}
	}
	return asked
}

// limitNames are the resources that set a limit. freeMemoryNames ask for memory without setting one.
var (
	limitNames = map[string]pb.Limit_Kind{
		"h_rt": pb.Limit_KIND_RUN_TIME, "s_rt": pb.Limit_KIND_RUN_TIME, "h_cpu": pb.Limit_KIND_CPU_TIME, "s_cpu": pb.Limit_KIND_CPU_TIME,
		"h_vmem": pb.Limit_KIND_MEMORY, "s_vmem": pb.Limit_KIND_MEMORY, "h_rss": pb.Limit_KIND_MEMORY, "s_rss": pb.Limit_KIND_MEMORY, "h_scratch": pb.Limit_KIND_SCRATCH,
	}
	freeMemoryNames = map[string]pb.Limit_Kind{"mem_free": pb.Limit_KIND_MEMORY, "virtual_free": pb.Limit_KIND_MEMORY, "m_mem_free": pb.Limit_KIND_MEMORY}
)

// requested reads a request as limits on a whole run: its keywords, and its plain entries that have one of the names.
func requested(asked reslist.List, slots uint32, names map[string]pb.Limit_Kind) []*pb.Limit {
	limits := asked.Limits(int(max(slots, 1)))
	for _, entry := range asked {
		kind := names[entry.Name]
		if kind == pb.Limit_KIND_UNSPECIFIED || !reslist.IsPlain(entry) {
			continue
		}
		value, err := UnitOf(kind).Parse(entry.Value)
		if err != nil || value.Number < 1 || math.IsInf(value.Number, 1) {
			continue
		}
		limit := &pb.Limit{Kind: kind, Name: entry.Name, Hard: !strings.HasPrefix(entry.Name, "s_"), Value: uint64(min(value.Number, 1<<62))}
		if kind == pb.Limit_KIND_CPU_TIME || kind == pb.Limit_KIND_MEMORY {
			limit.Stated, limit.PerSlot, limit.Value = limit.Value, true, uint64(min(value.Number*float64(max(slots, 1)), 1<<62))
		}
		limits = append(limits, limit)
	}
	return limits
}

// amountAsked is the tightest hard limit that a job asks for, or else a soft one, or else the free memory that it wants.
func amountAsked(asked reslist.List, record *pb.AccountingRecord, kind pb.Limit_Kind) uint64 {
	limits := requested(asked, record.Slots, limitNames)
	hard := slices.DeleteFunc(slices.Clone(limits), func(limit *pb.Limit) bool { return !limit.Hard })
	found := cmp.Or(tightest(hard, kind), tightest(limits, kind))
	if found == nil {
		return tightest(requested(asked, record.Slots, freeMemoryNames), kind).GetValue()
	}
	// Only the limit in force shows whether the site counts the resource for each slot, for each host or once.
	for _, limit := range record.Limits {
		if limit.Name == found.Name && limit.Queue == "" && kind == pb.Limit_KIND_MEMORY {
			return limit.Value
		}
	}
	return found.Value
}
