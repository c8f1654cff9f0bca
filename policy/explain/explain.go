// Package explain says why a task waits or how it ended: in one word (this file), in a sentence (cause.go), and in figures (use.go).
// Commands, reports, metrics and the status page agree because they all ask here.
package explain

import (
	"cmp"
	"fmt"
	"slices"

	"gridiron/policy/failure"
	"gridiron/proto/pb"
)

// A start estimate counts at most so many waiting jobs ahead of a job, and runs in its way. Each such run costs a look at its host.
const (
	MaxAhead    = 100
	MaxInTheWay = 20
)

// Reason is one of the words. Scripts and dashboards depend on them.
type Reason string

// The reasons why a task waits.
const (
	Resources  Reason = "resources"
	Priority   Reason = "priority"
	Hold       Reason = "hold"
	Dependency Reason = "dependency"
	StartTime  Reason = "start_time"
	Quota      Reason = "quota"
	Never      Reason = "never"
	Error      Reason = "error"
	// DependencyFailed is a reason to wait while a predecessor is in the error state. It is also a way to end.
	DependencyFailed Reason = "dependency_failed"
)

// The states of a task that has its slots.
const (
	Running   Reason = "running"
	Suspended Reason = "suspended"
)

// The ways in which a task ends.
const (
	Completed    Reason = "completed"
	ExitStatus   Reason = "exit_status"
	Signal       Reason = "signal"
	TimeLimit    Reason = "time_limit"
	MemoryLimit  Reason = "memory_limit"
	CPULimit     Reason = "cpu_limit"
	ScratchLimit Reason = "scratch_limit"
	Deleted      Reason = "deleted"
	HostLost     Reason = "host_lost"
	StartFailed  Reason = "start_failed"
	SpoolFailed  Reason = "spool_failed"
	EpilogFailed Reason = "epilog_failed"
)

// Preempted is a way in which a run ends, but never a task: that waits again.
const Preempted Reason = "preempted"

// WaitReasons and EndReasons list every reason with which a task may wait or end, and RunEndReasons those with which a run may end.
var (
	WaitReasons = []Reason{Resources, Priority, Quota, Hold, Dependency, StartTime, Never, Error, DependencyFailed}
	EndReasons  = []Reason{Completed, ExitStatus, Signal, TimeLimit, MemoryLimit, CPULimit, ScratchLimit, Deleted, HostLost, StartFailed, SpoolFailed, EpilogFailed, DependencyFailed}

	RunEndReasons = append(slices.Clip(EndReasons), Preempted)
)

// Ineligible says why the scheduler does not consider some tasks, or gives "" if it does. never is set for
// a job that the cluster could not run, and stuck for one that waits for a job in the error state.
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

// Obstacles sums up why the scheduler does not start an eligible task.
func Obstacles(obstacles []*pb.Obstacle) Reason {
	switch binding := Binding(obstacles); {
	case slices.ContainsFunc(binding, IsQuota):
		return Quota
	case slices.ContainsFunc(binding, IsReserved):
		return Priority
	}
	return Resources
}

// Binding picks the obstacles that a task waits for. Where that is not known, it gives them all.
func Binding(obstacles []*pb.Obstacle) []*pb.Obstacle {
	if binding := slices.DeleteFunc(slices.Clone(obstacles), func(o *pb.Obstacle) bool { return o.Effect != pb.Obstacle_EFFECT_BINDS }); len(binding) > 0 {
		return binding
	}
	return obstacles
}

// IsQuota reports whether an obstacle is a cap on the job or its owner.
func IsQuota(o *pb.Obstacle) bool {
	return o.Kind == pb.Obstacle_KIND_QUOTA || o.Kind == pb.Obstacle_KIND_CONCURRENCY
}

// IsReserved reports whether an obstacle is only that another job comes first.
func IsReserved(o *pb.Obstacle) bool { return o.Kind == pb.Obstacle_KIND_RESERVED }

var reasonOfCause = map[pb.Cause]Reason{
	pb.Cause_CAUSE_DELETED: Deleted, pb.Cause_CAUSE_HANGUP: Deleted, pb.Cause_CAUSE_RESCHEDULED: Deleted,
	pb.Cause_CAUSE_TIME_LIMIT: TimeLimit, pb.Cause_CAUSE_CPU_LIMIT: CPULimit, pb.Cause_CAUSE_MEMORY_LIMIT: MemoryLimit, pb.Cause_CAUSE_SCRATCH_LIMIT: ScratchLimit,
	pb.Cause_CAUSE_HOST_LOST: HostLost, pb.Cause_CAUSE_DEPENDENCY_FAILED: DependencyFailed, pb.Cause_CAUSE_SPOOL_FAILED: SpoolFailed,
}

var reasonOfLimit = map[pb.Limit_Kind]Reason{
	pb.Limit_KIND_RUN_TIME: TimeLimit, pb.Limit_KIND_CPU_TIME: CPULimit, pb.Limit_KIND_PROCESS_CPU_TIME: CPULimit, pb.Limit_KIND_MEMORY: MemoryLimit,
}

// Verdict sums up how a run ended. It is the outcome of the record that has the verdict.
func Verdict(verdict *pb.Verdict) Reason {
	switch reason, found := reasonOfCause[verdict.GetCause()]; {
	case verdict.GetPreempted():
		return Preempted
	case found:
		return reason
	case verdict.GetCause() == pb.Cause_CAUSE_STEP_FAILED && !failure.Afterwards(verdict):
		return StartFailed
	case DiedOfWarning(verdict):
		return cmp.Or(reasonOfLimit[verdict.Warning.Limit.GetKind()], Signal)
	case verdict.GetSignal() != 0:
		return Signal
	case verdict.GetExitStatus() != 0:
		return ExitStatus
	case failure.Afterwards(verdict):
		return EpilogFailed
	}
	return Completed
}

// Interrupted reports whether a run was ended at somebody's wish or for another job's sake, and so through no fault of its own.
func (r Reason) Interrupted() bool { return r == Deleted || r == Preempted }

// Succeeded reports whether a run exited with status 0, and nothing around it failed.
func Succeeded(verdict *pb.Verdict) bool {
	return verdict.GetCause() == pb.Cause_CAUSE_EXITED && verdict.ExitStatus == 0
}

// signalStatus is what a shell adds to a signal's number to make an exit status.
const signalStatus = 128

// DiedOfWarning reports whether the signal that announces a limit has ended the command, or the program that its shell was waiting for.
func DiedOfWarning(verdict *pb.Verdict) bool {
	return endedByItself(verdict) && verdict.Warning != nil && verdict.ExitStatus == signalStatus+verdict.Warning.Signal
}

// endedByItself reports whether the command ran, and nobody ended it.
func endedByItself(verdict *pb.Verdict) bool {
	return verdict.GetCause() == pb.Cause_CAUSE_EXITED || failure.Afterwards(verdict)
}

// Final reports whether an accounting record is the last for its tasks.
func Final(record *pb.AccountingRecord) bool {
	return record.Launch == "" && (record.Disposition == pb.Disposition_DISPOSITION_DONE || len(record.Unstarted) > 0)
}

// Describe tells people how a run ended.
func Describe(verdict *pb.Verdict) string {
	if verdict.GetDetail() != "" {
		return verdict.Detail
	}
	return fmt.Sprint("exit status ", verdict.GetExitStatus())
}
