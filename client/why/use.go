package why

import (
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

var useLabels = map[pb.Limit_Kind]string{
	pb.Limit_KIND_RUN_TIME: "Run time", pb.Limit_KIND_CPU_TIME: "CPU time", pb.Limit_KIND_MEMORY: "Peak memory", pb.Limit_KIND_SCRATCH: "Scratch",
}

// reportUses sets each amount against its limit. Where each host has its own, a total could hide that one of them is full.
func reportUses(rep *reporter, uses []explain.Use) {
	for _, use := range uses {
		host := use.Fullest
		if host == nil {
			rep.fact(useLabels[use.Kind], against(use.Kind, use.Used, use.Limit, ""))
			continue
		}
		total := render.If(use.Kind != pb.Limit_KIND_SCRATCH, formatAmount(use.Kind, use.Used)+" on all hosts together")
		rep.fact(useLabels[use.Kind], total, against(use.Kind, host.Used, host.Limit, " on "+host.Host))
	}
}

// against writes, for example: 3 GiB of 8 GiB allowed on node2 (h_vmem=2G for each slot).
func against(kind pb.Limit_Kind, used uint64, limit *pb.Limit, where string) string {
	line := formatAmount(kind, used)
	if limit == nil {
		return line
	}
	line += " of " + formatAmount(kind, limit.Value) + " allowed" + where
	if limit.Name == "" {
		return line
	}
	setting := explain.Setting(limit)
	if limit.Stated != 0 && limit.Stated != limit.Value {
		setting += render.IfElse(limit.PerSlot, " for each slot", " on each host")
	}
	return line + " (" + strings.TrimSuffix(setting+", "+explain.Origin(limit), ", ") + ")"
}

// reportGPUs says nothing of a run that had no GPU. No limit applies to these figures.
func reportGPUs(rep *reporter, usage *pb.Usage) {
	rep.fact("GPU time", render.If(usage.GetGpuTime() != nil, formatDuration(usage.GetGpuTime().AsDuration())))
	rep.fact("Peak GPU memory", render.If(usage.GetPeakGpuMemoryBytes() > 0, formatSize(usage.GetPeakGpuMemoryBytes())))
}

func formatAmount(kind pb.Limit_Kind, n uint64) string {
	if explain.UnitOf(kind) == resource.Memory {
		return formatSize(n)
	}
	return formatDuration(time.Duration(min(n, 1<<32)) * time.Second)
}
