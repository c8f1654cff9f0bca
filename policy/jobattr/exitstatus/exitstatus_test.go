package exitstatus

import (
	"testing"

	"gridiron/proto/pb"
)

func TestExitStatus(t *testing.T) {
	for _, c := range []struct {
		verdict *pb.Verdict
		want    int
	}{
		{&pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 137}, 137},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 138, Signal: 10}, 266},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_DELETED}, 271},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, ExitStatus: 137, Signal: 9}, 265},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT, Signal: 15}, -11},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_CPU_LIMIT}, -12},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_SPOOL_FAILED}, -9},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_OWN_PROLOGUE}, -2},
		{&pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_OWN_EPILOGUE, ExitStatus: 3}, 3},
	} {
		if got, has := Of(&pb.AccountingRecord{Verdict: c.verdict}); got != c.want || !has {
			t.Errorf("%v: got %d, %t", c.verdict, got, has)
		}
	}
	for cause, want := range map[pb.Cause]bool{pb.Cause_CAUSE_DELETED: false, pb.Cause_CAUSE_DEPENDENCY_FAILED: true} {
		if _, has := Of(&pb.AccountingRecord{Unstarted: []*pb.Range{{}}, Verdict: &pb.Verdict{Cause: cause}}); has != want {
			t.Errorf("%v while it waited: got %t", cause, has)
		}
	}
}
