// Package exitstatus is Torque's exit_status. It is apart from package jobattr so that the shepherd need not link all of that.
package exitstatus

import (
	"cmp"
	"fmt"

	"gridiron/policy/failure"
	"gridiron/proto/pb"
)

// The parts of exit statuses that are not a script's own.
const (
	notStarted = -2
	bySignal   = 256
	sigterm    = 15
)

var statusOfCause = map[pb.Cause]int{
	pb.Cause_CAUSE_HOST_LOST:         -4,
	pb.Cause_CAUSE_SPOOL_FAILED:      -9,
	pb.Cause_CAUSE_MEMORY_LIMIT:      -10,
	pb.Cause_CAUSE_SCRATCH_LIMIT:     -10, // Torque has no status for it
	pb.Cause_CAUSE_TIME_LIMIT:        -11,
	pb.Cause_CAUSE_CPU_LIMIT:         -12,
	pb.Cause_CAUSE_DEPENDENCY_FAILED: bySignal + sigterm,
}

// Of gives exit_status. A job that was deleted while it waited has none.
func Of(record *pb.AccountingRecord) (status int, has bool) {
	verdict := record.GetVerdict()
	switch cause := verdict.GetCause(); {
	case cause == pb.Cause_CAUSE_UNSPECIFIED:
		return 0, false
	case verdict.CanceledStatus != 0:
		return int(verdict.CanceledStatus), true
	case statusOfCause[cause] != 0:
		return statusOfCause[cause], true
	case cause == pb.Cause_CAUSE_DELETED, cause == pb.Cause_CAUSE_HANGUP, cause == pb.Cause_CAUSE_RESCHEDULED:
		// A script that catches the signal and exits 0 has still not succeeded.
		return bySignal + int(cmp.Or(verdict.Signal, sigterm)), record.Unstarted == nil
	case cause == pb.Cause_CAUSE_STEP_FAILED && !failure.Afterwards(verdict):
		return notStarted, true
	case verdict.Signal != 0:
		return bySignal + int(verdict.Signal), true
	}
	return int(verdict.ExitStatus), true
}

// Verdict is the reverse of Of, as far as a status has the facts.
func Verdict(status int) *pb.Verdict {
	switch {
	case status >= bySignal:
		// A shell adds 128 to the signal. Some versions of Torque add 128 more if there is a core file.
		signal := uint32(status) % 128
		return &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, Signal: signal, ExitStatus: 128 + signal}
	case status >= 0:
		return &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: uint32(status)}
	}
	verdict := &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Detail: fmt.Sprint("Torque gave it the exit status ", status)}
	for cause, its := range statusOfCause {
		if its == status && cause != pb.Cause_CAUSE_SCRATCH_LIMIT {
			verdict.Cause = cause
		}
	}
	return verdict
}
