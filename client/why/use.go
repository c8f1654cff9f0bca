package why

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Use compares what a run has used with what it may use. Amounts are seconds or bytes, on all of its hosts together,
// but for scratch space, which is that of the host with the most.
type Use struct {
	Kind pb.Limit_Kind
	Used uint64
	// Allowed is 0 where no limit is known.
	Allowed uint64
	// Limit names the resource that sets Allowed, if that is known. Each is its value, if it counts for each slot.
	Limit string
	Each  uint64
}

// limitNames are the resources that set each kind of limit. The first that a job asks for counts.
var limitNames = map[pb.Limit_Kind][]string{
	pb.Limit_KIND_RUN_TIME: {"h_rt", "s_rt"},
	pb.Limit_KIND_CPU_TIME: {"h_cpu", "s_cpu"},
	pb.Limit_KIND_MEMORY:   {"h_vmem", "h_rss", "s_vmem", "s_rss"},
	pb.Limit_KIND_SCRATCH:  {"h_scratch"},
}

// uses returns run time, CPU time and peak memory, in that order, and any scratch space that was measured.
// Until usage is reported there is only run time.
func uses(asked reslist.List, slots uint32, ran time.Duration, usage *pb.Usage) []Use {
	list := []Use{{Kind: pb.Limit_KIND_RUN_TIME, Used: uint64(max(ran, 0).Seconds())}}
	if usage != nil {
		list = append(list, Use{Kind: pb.Limit_KIND_CPU_TIME, Used: jobattr.CPUTime(usage)}, Use{Kind: pb.Limit_KIND_MEMORY, Used: usage.PeakMemoryBytes})
	}
	if scratch := usage.GetPeakScratchBytes(); scratch > 0 {
		list = append(list, Use{Kind: pb.Limit_KIND_SCRATCH, Used: scratch})
	}
	for i := range list {
		list[i].limitByKeywords(asked, slots)
		list[i].limitByResources(asked.Where(reslist.IsPlain), slots)
	}
	return list
}

func (u *Use) limitByKeywords(asked reslist.List, slots uint32) {
	for _, entry := range slices.Concat(asked.Stated(), asked.Defaults()) {
		for _, limit := range (reslist.List{entry}).Limits(1) {
			if limit.Kind == u.Kind {
				u.lower(limit.Name, limit.Value, entry.Scope == pb.Resource_SCOPE_SLOT, slots)
			}
		}
	}
}

func (u *Use) limitByResources(resources []*pb.Resource, slots uint32) {
	for _, name := range limitNames[u.Kind] {
		at := slices.IndexFunc(resources, func(r *pb.Resource) bool { return r.Name == name })
		if at < 0 || u.Allowed > 0 {
			continue
		}
		if value, err := u.unit().Parse(resources[at].Value); err == nil && !math.IsInf(value.Number, 1) {
			u.lower(name, uint64(value.Number), u.Kind != pb.Limit_KIND_RUN_TIME && u.Kind != pb.Limit_KIND_SCRATCH, slots)
		}
	}
}

// lower applies a limit, if that is set and is the tightest so far.
func (u *Use) lower(name string, value uint64, perSlot bool, slots uint32) {
	all, each := value, uint64(0)
	if perSlot && slots > 1 {
		all, each = uint64(min(float64(value)*float64(slots), 1<<62)), value
	}
	if all > 0 && (u.Allowed == 0 || all < u.Allowed) {
		u.Limit, u.Allowed, u.Each = name, all, each
	}
}

// applyVerdict applies the limit that ended the run, which may be the queue's and not the job's own.
func (u *Use) applyVerdict(verdict *pb.Verdict) {
	limit := verdict.GetLimit()
	if limit.GetKind() != u.Kind {
		return
	}
	if u.Kind != pb.Limit_KIND_RUN_TIME {
		u.Used = max(u.Used, verdict.Used)
	}
	if u.Limit != limit.Name {
		u.Limit, u.Allowed, u.Each = limit.Name, limit.Value, 0
	}
}

func (u *Use) unit() resource.Type {
	return render.IfElse(u.Kind == pb.Limit_KIND_MEMORY || u.Kind == pb.Limit_KIND_SCRATCH, resource.Memory, resource.Time)
}

var useLabels = map[pb.Limit_Kind]string{
	pb.Limit_KIND_RUN_TIME: "Run time", pb.Limit_KIND_CPU_TIME: "CPU time", pb.Limit_KIND_MEMORY: "Peak memory", pb.Limit_KIND_SCRATCH: "Scratch",
}

func reportUses(rep *reporter, uses []Use) {
	for _, use := range uses {
		line := use.amount(use.Used)
		if use.Allowed > 0 {
			line += " of " + use.amount(use.Allowed) + " allowed" + render.If(use.Limit != "", " ("+use.setting()+render.If(use.Each > 0, " for each slot")+")")
		}
		rep.fact(useLabels[use.Kind], line)
	}
}

// reportGPUs says nothing of a run that had no GPU. No limit applies to these figures.
func reportGPUs(rep *reporter, usage *pb.Usage) {
	rep.fact("GPU time", render.If(usage.GetGpuTime() != nil, formatDuration(usage.GetGpuTime().AsDuration())))
	rep.fact("Peak GPU memory", render.If(usage.GetPeakGpuMemoryBytes() > 0, formatSize(usage.GetPeakGpuMemoryBytes())))
}

func (u *Use) amount(n uint64) string {
	if u.unit() == resource.Memory {
		return formatSize(n)
	}
	return formatDuration(time.Duration(min(n, 1<<32)) * time.Second)
}

// setting writes a limit as its owner would ask for it.
func (u *Use) setting() string {
	value := u.unit().Format(float64(cmp.Or(u.Each, u.Allowed)))
	if u.Kind == pb.Limit_KIND_MEMORY && reslist.Lookup(u.Limit) != nil {
		value = strings.ToLower(value) + "b"
	}
	return u.Limit + "=" + value
}
