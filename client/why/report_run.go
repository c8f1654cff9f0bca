package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

func (r *Run) report(rep *reporter) {
	rep.headline(r.describe())
	rep.fact("Started", rep.when(r.Started.AsTime())+", "+placement(jobinfo.Slots(r.Allocation), r.Hosts()))
	reportUses(rep, r.Uses)
	if r.Deadline != nil {
		rep.fact("Time is up", rep.when(r.Deadline.AsTime()))
	}
	rep.fact("Ranks", render.If(r.Ranks > 0, formatNumber(r.Ranks)+render.If(len(r.IdleRanks) > 0, ", of which "+formatNumber(len(r.IdleRanks))+" idle")))
	rep.fact("Idle", r.idleness())
	rep.fact("Unused", render.If(len(r.UnusedHosts) > 0, "nothing has been started on "+names(r.UnusedHosts)))
	rep.fact("Silent", r.silence())
	reportCrashes(rep, r.Started.AsTime())

	if len(r.SilentHosts) > 0 {
		rep.advise("The job may be running on there, and what it does counts when the host is back. Only reschedule_unknown, where the site has set it, gives it up by itself.")
		if !r.Deleted {
			rep.advise("`qdel %s` gives it up.", rep.dialectID())
		}
		rep.advise("A host counts as unreachable after max_unheard. A deletion waits no longer than that, and the host kills what is left when it returns.")
	}
	if r.Suspended {
		rep.advise("`%s %s` lets it go on.", render.IfElse(rep.Torque, "qsig -s resume", "qmod -usj"), rep.dialectID())
	}
	if r.idleness() != "" {
		rep.advise("`gridiron stacks %s` shows where each process stands.", rep.nativeID())
	} else if rep.Reason == explain.Running && !r.Stopping && r.Ranks > 0 {
		rep.advise("If it seems to hang, `gridiron stacks %s` shows where each rank stands: one that waits for a message often uses CPU all the same.", rep.nativeID())
	}
	if r.problem() != noProblem && len(r.UnusedHosts) > 0 {
		adviseOnLaunchers(rep)
	}
}

func adviseOnLaunchers(rep *reporter) {
	rep.advise("If the job should use all of its hosts, check that its launcher takes them from %s.", render.IfElse(rep.Torque, "$PBS_NODEFILE", "$PE_HOSTFILE"))
}

func (r *Run) describe() string {
	if jobinfo.Suspended(r.RunStatus) && !r.Stopping {
		return "is suspended" + render.If(r.QueueSuspended, ", because its queue is") + render.If(r.ThresholdSuspended && !r.QueueSuspended, ", because its host is overloaded")
	}
	state := render.IfElse(r.Deleted, "is being deleted", render.IfElse(r.Stopping, "is ending", "is running"))
	switch r.problem() {
	case hostSilent:
		return state + ", but " + r.silence()
	case crashed:
		return state + ", but " + accounting.DescribeCrash(r.Crashes[0])
	case idling:
		return state + ", but " + r.idleness()
	case hostUnused:
		return state + ", but has started nothing on " + names(r.UnusedHosts)
	}
	return state
}

func (r *Run) silence() string {
	return render.If(len(r.SilentHosts) > 0, names(r.SilentHosts)+render.IfElse(len(r.SilentHosts) == 1, " is", " are")+" out of reach")
}

func (r *Run) idleness() string {
	since := " used no CPU for " + formatDuration(r.Idle)
	switch idle := len(r.IdleRanks); {
	case r.Stalled:
		return "its processes have" + since
	case idle == 0:
		return ""
	case idle == 1:
		return fmt.Sprintf("rank %d has%s", r.IdleRanks[0], since)
	}
	ranges := strings.Split(jobattr.Ranges(slices.Compact(slices.Clone(r.IdleRanks))), ",")
	return "ranks " + strings.Join(ranges[:min(len(ranges), 2*maxShown)], ",") + render.If(len(ranges) > 2*maxShown, ",...") + " have" + since
}

func placement(slots uint32, hosts []string) string {
	if slots == 1 {
		return "on " + names(hosts)
	}
	return "with " + plural(slots, "slot") + " on " + names(hosts)
}

var useLabels = map[pb.Limit_Kind]string{pb.Limit_KIND_RUN_TIME: "Run time", pb.Limit_KIND_CPU_TIME: "CPU time", pb.Limit_KIND_MEMORY: "Peak memory"}

func reportUses(rep *reporter, uses []Use) {
	for _, use := range uses {
		line := use.amount(use.Used)
		if use.Allowed > 0 {
			line += " of " + use.amount(use.Allowed) + " allowed" + render.If(use.Limit != "", " ("+use.setting()+render.If(use.Each > 0, " for each slot")+")")
		}
		rep.fact(useLabels[use.Kind], line)
	}
}

func (u *Use) amount(n uint64) string {
	if u.Kind == pb.Limit_KIND_MEMORY {
		return formatSize(n)
	}
	return formatDuration(time.Duration(min(n, 1<<32)) * time.Second)
}

// setting writes a limit as its owner would ask for it.
func (u *Use) setting() string {
	value := u.unit().Format(float64(cmp.Or(u.Each, u.Allowed)))
	if u.Kind == pb.Limit_KIND_MEMORY && requisition.Lookup(u.Limit) != nil {
		value = strings.ToLower(value) + "b"
	}
	return u.Limit + "=" + value
}
