package core

import (
	"fmt"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/policy/jobattr/exitstatus"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// This file judges how a run has ended, and what then becomes of its task.

// The exit statuses with which a script or a hook steers its job.
const (
	statusRequeue = 99
	statusError   = 100
)

func steered(status uint32, otherwise pb.Disposition) pb.Disposition {
	switch status {
	case statusRequeue:
		return pb.Disposition_DISPOSITION_REQUEUED
	case statusError:
		return pb.Disposition_DISPOSITION_PARKED
	}
	return otherwise
}

// forbidden reports whether the site has taken away what an exit status of a script means.
func forbidden(settings *config.Settings, status uint32) bool {
	return status == statusRequeue && settings.ForbidReschedule || status == statusError && settings.ForbidAppError
}

// dispositionOf decides what becomes of a task whose run has a verdict.
func dispositionOf(cluster *config.Cluster, run *state.Run) pb.Disposition {
	disposition := usualDisposition(cluster, run)
	if disposition == pb.Disposition_DISPOSITION_PARKED && run.Job.Spec().FailedStartEnds && run.Verdict.Step != pb.Step_STEP_STAGE_IN {
		return pb.Disposition_DISPOSITION_DONE
	}
	return disposition
}

func usualDisposition(cluster *config.Cluster, run *state.Run) pb.Disposition {
	verdict, spec := run.Verdict, run.Job.Spec()
	switch {
	case spec.Session != nil:
		return pb.Disposition_DISPOSITION_DONE
	case hasRequeueStatus(&cluster.Server.Endings, verdict):
		return pb.Disposition_DISPOSITION_REQUEUED
	case verdict.Cause == pb.Cause_CAUSE_EXITED && spec.ExitStatusSteers && !forbidden(&cluster.Settings, verdict.ExitStatus):
		return steered(verdict.ExitStatus, pb.Disposition_DISPOSITION_DONE)
	case verdict.Cause == pb.Cause_CAUSE_RESCHEDULED, verdict.Cause == pb.Cause_CAUSE_HOST_LOST && (rerunnable(cluster, run) || run.NeverBegan()):
		return pb.Disposition_DISPOSITION_REQUEUED
	case verdict.Cause == pb.Cause_CAUSE_HOST_LOST && cluster.Settings.RescheduleLost && cluster.Settings.LostJobTimeout > 0:
		return pb.Disposition_DISPOSITION_PARKED
	case verdict.Cause != pb.Cause_CAUSE_STEP_FAILED:
		return pb.Disposition_DISPOSITION_DONE
	}
	switch verdict.Step {
	case pb.Step_STEP_HOST:
		return pb.Disposition_DISPOSITION_REQUEUED
	case pb.Step_STEP_PROLOG, pb.Step_STEP_PARALLEL_START:
		return steered(verdict.HookStatus, pb.Disposition_DISPOSITION_REQUEUED)
	case pb.Step_STEP_PARALLEL_STOP, pb.Step_STEP_EPILOG:
		return steered(verdict.HookStatus, pb.Disposition_DISPOSITION_DONE)
	case pb.Step_STEP_OWN_EPILOGUE:
		return pb.Disposition_DISPOSITION_DONE
	case pb.Step_STEP_NODE_PROLOGUE:
		if blamesHost(cluster, verdict) {
			return pb.Disposition_DISPOSITION_REQUEUED
		}
	}
	return pb.Disposition_DISPOSITION_PARKED
}

// hasRequeueStatus reports whether a run has ended with the site's automatic_requeue_exit_code. A deleted job never comes back.
func hasRequeueStatus(rules *config.Endings, verdict *pb.Verdict) bool {
	if rules.RequeueStatus == 0 || explain.Verdict(verdict) == explain.Deleted {
		return false
	}
	status, _ := exitstatus.Of(&pb.AccountingRecord{Verdict: verdict})
	return status == rules.RequeueStatus
}

// blamesHost reports whether a job that failed to start should try other hosts.
func blamesHost(cluster *config.Cluster, verdict *pb.Verdict) bool {
	return verdict.Unfit && (verdict.Step != pb.Step_STEP_NODE_PROLOGUE || !cluster.Server.NoPrologueRetry)
}

func rerunnable(cluster *config.Cluster, run *state.Run) bool {
	if checkpointsOn(cluster, run.Job, "r") {
		return true
	}
	if own := run.Job.SchedSpec.Rerunnable; own != nil {
		return *own
	}
	return cluster.Instance(sched.InstanceOf(run.First())).Rerun
}

// endedBeforeVerdict reports whether a script had ended by itself, unheard, before its time ran out or it was to be moved.
func endedBeforeVerdict(run *state.Run, result *pb.Result) bool {
	if run.Verdict == nil || run.Verdict.Requester != "" || result.Verdict.Cause != pb.Cause_CAUSE_EXITED {
		return false
	}
	if sched.HostCount(run.Allocation) == 1 {
		return true
	}
	// A script also ends by itself when its other hosts are stopped, so the time decides.
	timeIsUp := run.Verdict.Cause == pb.Cause_CAUSE_TIME_LIMIT || run.Verdict.Cause == pb.Cause_CAUSE_DELETED
	return timeIsUp && run.Deadline != nil && result.Ended.AsTime().Before(run.Deadline.AsTime())
}

// pastTotal gives the verdict on a run whose hosts together have gone past a limit of the whole job, or nil.
func pastTotal(run *state.Run, usage *pb.Usage) *pb.Verdict {
	for _, limit := range append(run.Request().Limits(1), sched.TotalLimits(run.Allocation)...) {
		verdict := &pb.Verdict{Cause: pb.Cause_CAUSE_MEMORY_LIMIT, Limit: limit, Used: usage.GetMemoryBytes()}
		what, unit := "memory", resource.Memory
		if limit.Kind == pb.Limit_KIND_CPU_TIME {
			verdict.Cause, verdict.Used = pb.Cause_CAUSE_CPU_LIMIT, jobattr.CPUTime(usage)
			what, unit = "CPU time", resource.Time
		}
		if limit.WholeJob && limit.Kind != pb.Limit_KIND_RUN_TIME && verdict.Used > limit.Value {
			verdict.Detail = fmt.Sprintf("it used %s of %s on all of its hosts together, where its limit (%s) is %s",
				unit.Format(float64(verdict.Used)), what, limit.Name, unit.Format(float64(limit.Value)))
			return verdict
		}
	}
	return nil
}
