package why

import (
	"slices"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Run is the state of a task that has started.
type Run struct {
	*pb.RunStatus
	Uses    []Use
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
func OfRun(job *pb.JobStatus, status *pb.RunStatus, now time.Time) Finding {
	run, hosts := &Run{RunStatus: status}, hostsOf(status.Allocation)
	run.Uses = uses(job.Spec.GetQueueRequest(), job.Spec.GetHard().GetResources(), jobinfo.Slots(status.Allocation), now.Sub(status.Started.AsTime()), status.Usage)
	if clock := &run.Uses[0]; clock.Allowed == 0 && status.Deadline != nil {
		clock.Allowed = uint64(status.Deadline.AsTime().Sub(status.Started.AsTime()).Round(time.Second).Seconds())
	}
	var idle []time.Duration
	busy := len(status.Health) < len(hosts)
	for _, health := range status.Health {
		run.Crashes = accounting.MergeCrashes(run.Crashes, health.Crashes)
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
	case accounting.Culprit(r.Crashes, nil) != nil:
		return crashed
	case len(r.IdleRanks) > 0 || r.Stalled:
		return idling
	case len(r.UnusedHosts) > 0 && r.Uses[0].Used >= uint64(launchGrace.Seconds()):
		return hostUnused
	}
	return noProblem
}
