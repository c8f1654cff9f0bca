package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/failure"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Run is the state of a task that has started.
type Run struct {
	*pb.RunStatus
	Uses    []explain.Use
	Crashes []*pb.Crash
	// UnusedHosts are those, other than the first, on which nothing has been launched.
	UnusedHosts []string
	// Ranks counts the MPI ranks that were found. IdleRanks have used no CPU time for at least Idle.
	Ranks     int
	IdleRanks []uint32
	// Stalled is set if the run has no ranks, and none of its processes has used CPU time for Idle.
	Stalled bool
	Idle    time.Duration
}

// OfRun explains a run from the health that its hosts report.
func OfRun(status *pb.RunStatus, now time.Time) Finding {
	run, hosts := &Run{RunStatus: status, Uses: explain.UsesSoFar(status, now)}, hostsOf(status.Allocation)
	var idle []time.Duration
	busy := len(status.Health) < len(hosts)
	for _, health := range status.Health {
		run.Crashes = failure.Merge(run.Crashes, health.Crashes)
		run.Ranks, run.IdleRanks = run.Ranks+int(health.Ranks), append(run.IdleRanks, health.IdleRanks...)
		if health.Launches == 0 && health.Host != hosts[0] {
			run.UnusedHosts = append(run.UnusedHosts, health.Host)
		}
		if health.Idle != nil {
			idle = append(idle, health.Idle.AsDuration())
		} else if health.Processes > 0 {
			busy = true
		}
	}
	if jobinfo.Suspended(status) {
		run.IdleRanks = nil // suspended ranks are meant to be idle
		return Finding{Reason: explain.Suspended, Run: run}
	}
	slices.Sort(run.IdleRanks)
	if len(idle) > 0 {
		run.Idle, run.Stalled = slices.Min(idle), run.Ranks == 0 && !busy
	}
	return Finding{Reason: explain.Running, Run: run}
}

// Hosts lists the run's hosts, beginning with the script's.
func (r *Run) Hosts() []string { return hostsOf(r.Allocation) }

func hostsOf(allocation *pb.Allocation) []string {
	return render.Map(jobattr.Hosts(allocation), func(host jobattr.Host) string { return host.Name })
}

// problem is the most important thing that is wrong with a run.
type problem uint8

const (
	noProblem problem = iota
	stopping
	hostSilent
	crashed
	idling
	hostUnused
)

// launchGrace is how long a script may prepare before its unused hosts count as a problem.
const launchGrace = time.Minute

func (r *Run) problem() problem {
	switch {
	case len(r.SilentHosts) > 0:
		return hostSilent
	case r.Stopping:
		return stopping
	case explain.Culprit(r.Crashes, nil) != nil:
		return crashed
	case len(r.IdleRanks) > 0 || r.Stalled:
		return idling
	case len(r.UnusedHosts) > 0 && r.Uses[0].Used >= uint64(launchGrace.Seconds()):
		return hostUnused
	}
	return noProblem
}

func (r *Run) report(rep *reporter) {
	rep.headline(r.describe())
	rep.fact("Started", rep.when(r.Started.AsTime())+", "+placement(jobinfo.Slots(r.Allocation), r.Hosts()))
	reportUses(rep, r.Uses)
	reportGPUs(rep, r.Usage)
	if r.Deadline != nil {
		rep.fact("Time is up", rep.when(r.Deadline.AsTime())+render.If(r.Suspensions.GetSince() != nil, ", if it is resumed now"))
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
	if jobinfo.Suspended(r.RunStatus) && r.Stopping && !r.Deleted {
		rep.advise("If its checkpoint environment moves it, it ends once the migr_command has saved it, and then starts again.")
	} else if r.Suspended && !r.Stopping {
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
		return "is suspended" + render.If(r.Preempted, ", to make room for the jobs of a queue above its own") + render.If(r.QueueSuspended && !r.Preempted, ", because its queue is") + render.If(r.ThresholdSuspended && !r.QueueSuspended, ", because its host is overloaded")
	}
	state := "is running"
	switch {
	case r.Deleted:
		state = "is being deleted"
	case r.BeingPreempted:
		state = "is being preempted, and will wait again"
	case r.Stopping:
		state = "is ending"
	}
	switch r.problem() {
	case hostSilent:
		return state + ", but " + r.silence()
	case crashed:
		return state + ", but " + explain.DescribeCrash(explain.Culprit(r.Crashes, nil))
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
	return render.If(slots != 1, "with "+plural(slots, "slot")+" ") + "on " + names(hosts)
}
