// Package explain says in one word why a task waits or how it ended. Commands, metrics and the status page share these words.
package explain

import (
	"fmt"
	"slices"

	"gridiron/proto/pb"
)

// A forecast stops counting the waiting jobs and the runs in a job's way here. Each run costs a look at its host.
const (
	MaxAhead    = 100
	MaxInTheWay = 20
)

// Reason is one of the words. Scripts and dashboards depend on them.
type Reason string

// While it waits.
const (
	Resources  Reason = "resources"
	Priority   Reason = "priority"
	Hold       Reason = "hold"
	Dependency Reason = "dependency"
	StartTime  Reason = "start_time"
	Quota      Reason = "quota"
	Never      Reason = "never"
	Error      Reason = "error"
	// DependencyFailed is also an ending. A job waits with it while what it waits for is in the error state.
	DependencyFailed Reason = "dependency_failed"
)

// While it has its slots.
const (
	Running   Reason = "running"
	Suspended Reason = "suspended"
)

// After the end.
const (
	Completed   Reason = "completed"
	ExitStatus  Reason = "exit_status"
	Signal      Reason = "signal"
	TimeLimit   Reason = "time_limit"
	MemoryLimit Reason = "memory_limit"
	CPULimit    Reason = "cpu_limit"
	Deleted     Reason = "deleted"
	HostLost    Reason = "host_lost"
	StartFailed Reason = "start_failed"
	SpoolFailed Reason = "spool_failed"
)

// WaitReasons and Endings list all that a task may wait or end with.
var (
	WaitReasons = []Reason{Resources, Priority, Quota, Hold, Dependency, StartTime, Never, Error, DependencyFailed}
	EndReasons  = []Reason{Completed, ExitStatus, Signal, TimeLimit, MemoryLimit, CPULimit, Deleted, HostLost, StartFailed, SpoolFailed, DependencyFailed}
)

// Ineligible says what keeps tasks out of the line, or gives "" if they are in it.
// Never is for a job that the cluster could not run, and stuck for one that waits for a job in the error state.
func Ineligible(tasks *pb.WaitingTasks, never, stuck bool) Reason {
	switch {
	case tasks.Failed:
		return Error
	case never:
		return Never
	case len(tasks.Holds) > 0:
		return Hold
	case stuck:
		return DependencyFailed
	case tasks.WaitsForJobs || tasks.WaitsForTasks:
		return Dependency
	case tasks.WaitsForTime:
		return StartTime
	}
	return ""
}

// Obstacles sums up what keeps a task in the line.
func Obstacles(obstacles []*pb.Obstacle) Reason {
	switch {
	case slices.ContainsFunc(obstacles, IsQuota):
		return Quota
	case slices.ContainsFunc(obstacles, IsReserved):
		return Priority
	}
	return Resources
}

// IsQuota reports whether an obstacle is a cap on the job or its owner.
func IsQuota(o *pb.Obstacle) bool {
	return o.Kind == pb.Obstacle_KIND_QUOTA || o.Kind == pb.Obstacle_KIND_CONCURRENCY
}

// IsReserved reports whether it is only that another job comes first.
func IsReserved(o *pb.Obstacle) bool { return o.Kind == pb.Obstacle_KIND_RESERVED }

var reasonOfCause = map[pb.Cause]Reason{
	pb.Cause_CAUSE_DELETED: Deleted, pb.Cause_CAUSE_HANGUP: Deleted, pb.Cause_CAUSE_RESCHEDULED: Deleted,
	pb.Cause_CAUSE_TIME_LIMIT: TimeLimit, pb.Cause_CAUSE_CPU_LIMIT: CPULimit, pb.Cause_CAUSE_MEMORY_LIMIT: MemoryLimit,
	pb.Cause_CAUSE_HOST_LOST: HostLost, pb.Cause_CAUSE_DEPENDENCY_FAILED: DependencyFailed, pb.Cause_CAUSE_SPOOL_FAILED: SpoolFailed,
}

// Verdict sums up how a run ended.
func Verdict(verdict *pb.Verdict) Reason {
	switch reason, imposed := reasonOfCause[verdict.GetCause()]; {
	case imposed:
		return reason
	case verdict.GetCause() == pb.Cause_CAUSE_STEP_FAILED && !FailedAfterwards(verdict):
		return StartFailed
	case verdict.GetSignal() != 0:
		return Signal
	case verdict.GetExitStatus() != 0:
		return ExitStatus
	}
	return Completed
}

// FailedAfterwards reports whether a hook failed once the command had had its turn.
func FailedAfterwards(verdict *pb.Verdict) bool {
	step := verdict.GetStep()
	return step == pb.Step_STEP_PARALLEL_STOP || step == pb.Step_STEP_EPILOG || step == pb.Step_STEP_OWN_EPILOGUE
}

// Final reports whether an ending is the last word on its tasks.
func Final(ending *pb.AccountingRecord) bool {
	return ending.Launch == "" && (ending.Disposition == pb.Disposition_DISPOSITION_DONE || len(ending.Unstarted) > 0)
}

// Describe tells people how a run ended.
func Describe(verdict *pb.Verdict) string {
	if verdict.GetDetail() != "" {
		return verdict.Detail
	}
	return fmt.Sprint("exit status ", verdict.GetExitStatus())
}
