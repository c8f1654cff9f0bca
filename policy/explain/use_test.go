package explain

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
)

const gib = 1 << 30

func TestFiguresHaveTheLaunchesTheRequestAndTheLimitsInForce(t *testing.T) {
	record := &pb.AccountingRecord{
		Slots: 4, Started: at(0), Ended: at(5000),
		Usage: &pb.Usage{UserTime: durationpb.New(time.Second), PeakMemoryBytes: gib}, Launched: &pb.Usage{SystemTime: durationpb.New(6 * time.Second)},
		Asked: []*pb.Resource{{Name: "h_rt", Value: "0:10:00"}, {Name: "mem_free", Value: "1G"}},
		Limits: []*pb.Limit{
			{Kind: pb.Limit_KIND_RUN_TIME, Name: "h_rt", Hard: true, Value: 600}, {Kind: pb.Limit_KIND_RUN_TIME, Name: "s_rt", Value: 60, Queue: "q"},
			{Kind: pb.Limit_KIND_MEMORY, Name: "h_vmem", Hard: true, Value: 8 * gib, Queue: "q"},
		},
	}
	want := Figures{Wall: 5 * time.Second, CPU: 7 * time.Second, PeakMemory: gib, TimeAsked: 10 * time.Minute, MemoryAsked: 4 * gib, TimeLimit: time.Minute, MemoryLimit: 8 * gib}
	if got := FiguresOf(record); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	imported := &pb.AccountingRecord{Slots: 2, Line: &pb.AccountingLine{}, Category: "-q a -l h_rt=60,h_vmem=1G -soft -l h_rt=5"}
	if got := FiguresOf(imported); got != (Figures{TimeAsked: time.Minute, TimeLimit: time.Minute, MemoryAsked: 2 * gib, MemoryLimit: 2 * gib}) {
		t.Errorf("an imported record has %+v", got)
	}
}

func TestOneHostsLimitIsSetAgainstThatHostsUse(t *testing.T) {
	limit := func(slots uint64) *pb.Limit {
		return &pb.Limit{Kind: pb.Limit_KIND_MEMORY, Name: "h_vmem", Hard: true, Value: slots * gib, Stated: gib, PerSlot: true}
	}
	record := &pb.AccountingRecord{
		Allocation: &pb.Allocation{Shares: []*pb.Share{{Host: "n1", Slots: 6}, {Host: "n2", Slots: 2}}}, Limits: []*pb.Limit{limit(8)},
		Usage: &pb.Usage{PeakMemoryBytes: 5 * gib}, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_MEMORY_LIMIT, Host: "n2", Limit: limit(2), Used: 4 * gib},
	}
	if used, limit, host := UsesOf(record)[2].Against(); used != 4*gib || limit.Value != 2*gib || host != "n2" {
		t.Errorf("got %d of %v on %q", used, limit, host)
	}
	if got := strings.Join(Raised(record), ","); got != "h_vmem=4G" {
		t.Errorf("it is offered %s", got)
	}
}

func TestASoftLimitIsNamedWithItsQueue(t *testing.T) {
	soft := &pb.Limit{Kind: pb.Limit_KIND_RUN_TIME, Name: "s_rt", Value: 60, Queue: "short.q"}
	const signal = "SIGUSR1, the signal of its soft limit s_rt=00:01:00, which queue short.q sets"
	for status, want := range map[uint32]struct {
		reason        Reason
		cause, raised string
	}{
		138: {TimeLimit, "was killed by " + signal, "s_rt=00:02:00,h_rt=00:03:00"},
		1:   {ExitStatus, "failed with exit status 1, after " + signal, ""},
		0:   {Completed, "completed", ""},
	} {
		record := &pb.AccountingRecord{Verdict: exitedWith(status), Limits: []*pb.Limit{soft, {Kind: soft.Kind, Name: "h_rt", Hard: true, Value: 90}}}
		record.Verdict.Warning = &pb.LimitWarning{Limit: soft, Signal: 10, Used: 61}
		if reason, cause, raised := Verdict(record.Verdict), Cause(record), strings.Join(Raised(record), ","); reason != want.reason || cause != want.cause || raised != want.raised {
			t.Errorf("status %d: got %s, %q and %q", status, reason, cause, raised)
		}
	}
}
