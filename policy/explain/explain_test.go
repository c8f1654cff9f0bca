package explain

import (
	"slices"
	"testing"

	"gridiron/proto/pb"
)

func TestTheMostLastingReasonToWaitComesFirst(t *testing.T) {
	tasks := &pb.WaitingTasks{Failed: true, Holds: []pb.Hold{pb.Hold_HOLD_USER}, WaitsForJobs: true, WaitsForTime: true}
	never, stuck := true, true
	for _, step := range []struct {
		want Reason
		lift func()
	}{
		{Error, func() { tasks.Failed = false }},
		{Never, func() { never = false }},
		{Hold, func() { tasks.Holds = nil }},
		{DependencyFailed, func() { stuck = false }},
		{Dependency, func() { tasks.WaitsForJobs = false }},
		{StartTime, func() { tasks.WaitsForTime = false }},
		{"", func() {}},
	} {
		if got := Ineligible(tasks, never, stuck); got != step.want || got != "" && !slices.Contains(WaitReasons, got) {
			t.Errorf("got %q, want %q", got, step.want)
		}
		step.lift()
	}
}

func TestAQuotaOutranksAReservationAndThatALackOfResources(t *testing.T) {
	obstacles := []*pb.Obstacle{{}, {Kind: pb.Obstacle_KIND_RESERVED}, {Kind: pb.Obstacle_KIND_CONCURRENCY}}
	for i, want := range []Reason{Resources, Priority, Quota} {
		if got := Obstacles(obstacles[:i+1]); got != want {
			t.Errorf("%v: got %s, want %s", obstacles[:i+1], got, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const exited, stepFailed = pb.Cause_CAUSE_EXITED, pb.Cause_CAUSE_STEP_FAILED
	for verdict, want := range map[*pb.Verdict]Reason{
		{Cause: exited}:                                               Completed,
		{Cause: exited, ExitStatus: 1}:                                ExitStatus,
		{Cause: exited, ExitStatus: 139, Signal: 11}:                  Signal,
		{Cause: pb.Cause_CAUSE_TIME_LIMIT, Signal: 9}:                 TimeLimit,
		{Cause: pb.Cause_CAUSE_HANGUP}:                                Deleted,
		{Cause: stepFailed, Step: pb.Step_STEP_PROLOG}:                StartFailed,
		{Cause: stepFailed, Step: pb.Step_STEP_EPILOG, ExitStatus: 2}: ExitStatus,
	} {
		if got := Verdict(verdict); got != want {
			t.Errorf("%v: got %s, want %s", verdict, got, want)
		}
	}
	for cause := range pb.Cause_name {
		if got := Verdict(&pb.Verdict{Cause: pb.Cause(cause)}); !slices.Contains(EndReasons, got) {
			t.Errorf("%s is missing from EndReasons", got)
		}
	}
}

func TestOnlyTheLastRecordOfATaskIsFinal(t *testing.T) {
	for record, want := range map[*pb.AccountingRecord]bool{
		{Disposition: pb.Disposition_DISPOSITION_DONE}:                    true,
		{Unstarted: []*pb.Range{{First: 1, Last: 1, Step: 1}}}:            true,
		{Disposition: pb.Disposition_DISPOSITION_REQUEUED}:                false,
		{Disposition: pb.Disposition_DISPOSITION_DONE, Launch: "1.node2"}: false,
	} {
		if Final(record) != want {
			t.Errorf("%v: want %t", record, want)
		}
	}
}
