package why

import (
	"slices"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Run is how a task that has its slots is doing.
type Run struct {
	*pb.RunStatus
	Uses    []Use
	Crashes []*pb.Crash
	// UnusedHosts are those, other than the first, on which nothing has been launched.
	UnusedHosts []string
	// Ranks counts the MPI ranks that were found. IdleRanks have used no CPU time for at least Idle.
	Ranks     int
	IdleRanks []uint32
	// Stalled is set when it has no ranks, and none of its processes has used CPU time for Idle.
	Stalled bool
	Idle    time.Duration
}

// OfRun judges a run by its hosts' vitals.
func OfRun(job *pb.JobStatus, status *pb.RunStatus, now time.Time) Finding {
	run, hosts := &Run{RunStatus: status}, hostsOf(status.Allocation)
	run.Uses = uses(job.Spec.GetQueueRequest(), job.Spec.GetHard().GetResources(), jobinfo.Slots(status.Allocation), now.Sub(status.Started.AsTime()), status.Usage)
	if clock := &run.Uses[0]; clock.Allowed == 0 && status.Deadline != nil {
		clock.Allowed = uint64(status.Deadline.AsTime().Sub(status.Started.AsTime()).Round(time.Second).Seconds())
	}
	var idle []time.Duration
	busy := len(status.Health) < len(hosts)
	for _, vitals := range status.Health {
		run.Crashes = accounting.MergeCrashes(run.Crashes, vitals.Crashes)
		run.Ranks, run.IdleRanks = run.Ranks+int(vitals.Ranks), append(run.IdleRanks, vitals.IdleRanks...)
		if vitals.Launches == 0 && vitals.Host != hosts[0] {
			run.UnusedHosts = append(run.UnusedHosts, vitals.Host)
		}
		if vitals.Idle != nil {
			idle = append(idle, vitals.Idle.AsDuration())
		} else if vitals.Processes > 0 {
			busy = true
		}
	}
	if jobinfo.Suspended(status) {
		run.IdleRanks = nil // as they should be
		return Finding{Reason: explain.Suspended, Run: run}
	}
	slices.Sort(run.IdleRanks)
	if len(idle) > 0 {
		run.Idle, run.Stalled = slices.Min(idle), run.Ranks == 0 && !busy
	}
	return Finding{Reason: explain.Running, Run: run}
}

// Hosts lists those that it has, beginning with the script's.
func (r *Run) Hosts() []string { return hostsOf(r.Allocation) }

func hostsOf(allocation *pb.Allocation) (names []string) {
	for _, host := range jobattr.Hosts(allocation) {
		names = append(names, host.Name)
	}
	return names
}

// trouble is the most telling thing that is amiss with a run.
type trouble uint8

const (
	untroubled trouble = iota
	beingEnded
	hostSilent
	crashed
	idling
	hostUnused
)

// launchGrace is how long a script may prepare before hosts that wait for it are the news.
const launchGrace = time.Minute

func (r *Run) trouble() trouble {
	switch {
	case len(r.SilentHosts) > 0:
		return hostSilent
	case r.Stopping:
		return beingEnded
	case accounting.Culprit(r.Crashes, nil) != nil:
		return crashed
	case len(r.IdleRanks) > 0 || r.Stalled:
		return idling
	case len(r.UnusedHosts) > 0 && r.Uses[0].Used >= uint64(launchGrace.Seconds()):
		return hostUnused
	}
	return untroubled
}
