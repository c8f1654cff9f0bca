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

func (t *teller) tellRun() {
	r := t.Run
	t.headline(t.runPredicate(t.Finding))
	t.fact("Started", t.moment(r.Started.AsTime())+", "+placement(jobinfo.Slots(r.Allocation), r.Hosts()))
	t.tellUses(r.Uses)
	if r.Deadline != nil {
		t.fact("Time is up", t.moment(r.Deadline.AsTime()))
	}
	t.fact("Ranks", render.If(r.Ranks > 0, number(r.Ranks)+render.IfElse(len(r.IdleRanks) == 0, "", ", of which "+number(len(r.IdleRanks))+" idle")))
	t.fact("Idle", r.idleness())
	t.fact("Unused", render.If(len(r.UnusedHosts) > 0, "nothing has been started on "+names(r.UnusedHosts)))
	t.fact("Silent", r.silence())
	t.tellCrashes(r.Started.AsTime())

	if len(r.SilentHosts) > 0 {
		t.advise("The job may be running on there, and what it does counts when the host is back. Only reschedule_unknown, where the site has set it, gives it up by itself.")
		if !r.Deleted {
			t.advise("`qdel %s` gives it up.", t.classic())
		}
		t.advise("A host counts as unreachable after max_unheard. A deletion waits no longer than that, and the host kills what is left when it returns.")
	}
	if r.Suspended {
		t.advise("`%s %s` lets it go on.", render.IfElse(t.Requisitioned, "qsig -s resume", "qmod -usj"), t.classic())
	}
	if r.idleness() != "" {
		t.advise("`gridiron stacks %s` shows where each process stands.", t.native())
	} else if t.Reason == explain.Running && !r.Stopping && r.Ranks > 0 {
		t.advise("If it seems to hang, `gridiron stacks %s` shows where each rank stands: one that waits for a message often uses CPU all the same.", t.native())
	}
	if r.trouble() != untroubled && len(r.UnusedHosts) > 0 {
		t.adviseOnLaunchers()
	}
}

func (t *teller) adviseOnLaunchers() {
	t.advise("If the job should use all of its hosts, check that its launcher takes them from %s.", render.IfElse(t.Requisitioned, "$PBS_NODEFILE", "$PE_HOSTFILE"))
}

func (t *teller) runPredicate(f Finding) string {
	r := f.Run
	if f.Reason == explain.Suspended && !r.Stopping {
		return "is suspended" + render.If(r.QueueSuspended, ", because its queue is") + render.If(r.ThresholdSuspended && !r.QueueSuspended, ", because its host is overloaded")
	}
	state := render.IfElse(r.Deleted, "is being deleted", render.IfElse(r.Stopping, "is ending", "is running"))
	switch r.trouble() {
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
	since := " used no CPU for " + span(r.Idle)
	switch idle := len(r.IdleRanks); {
	case r.Stalled:
		return "its processes have" + since
	case idle == 0:
		return ""
	case idle == 1:
		return fmt.Sprintf("rank %d has%s", r.IdleRanks[0], since)
	}
	ranges := strings.Split(jobattr.Ranges(slices.Compact(slices.Clone(r.IdleRanks))), ",")
	return "ranks " + strings.Join(ranges[:min(len(ranges), 2*shown)], ",") + render.If(len(ranges) > 2*shown, ",...") + " have" + since
}

func placement(slots uint32, hosts []string) string {
	if slots == 1 {
		return "on " + names(hosts)
	}
	return "with " + counted(slots, "slot") + " on " + names(hosts)
}

var useLabels = map[pb.Limit_Kind]string{pb.Limit_KIND_RUN_TIME: "Run time", pb.Limit_KIND_CPU_TIME: "CPU time", pb.Limit_KIND_MEMORY: "Peak memory"}

func (t *teller) tellUses(uses []Use) {
	for _, use := range uses {
		line := use.amount(use.Used)
		if use.Allowed > 0 {
			line += " of " + use.amount(use.Allowed) + " allowed" + render.If(use.Limit != "", " ("+t.setting(use)+render.If(use.Each > 0, " for each slot")+")")
		}
		t.fact(useLabels[use.Kind], line)
	}
}

func (u *Use) amount(n uint64) string {
	if u.Kind == pb.Limit_KIND_MEMORY {
		return size(n)
	}
	return span(time.Duration(min(n, 1<<32)) * time.Second)
}

// setting writes a limit as its owner would ask for it.
func (t *teller) setting(use Use) string {
	value := use.unit().Format(float64(cmp.Or(use.Each, use.Allowed)))
	if use.Kind == pb.Limit_KIND_MEMORY && requisition.Lookup(use.Limit) != nil {
		value = strings.ToLower(value) + "b"
	}
	return use.Limit + "=" + value
}
