package explain

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/failure"
	"gridiron/proto/pb"
)

func at(milliseconds int) *timestamppb.Timestamp {
	return timestamppb.New(time.UnixMilli(int64(milliseconds)))
}

func exitedWith(status uint32) *pb.Verdict {
	return &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status}
}

func TestWhatFailedFirstIsNamedHoweverManyFollowAndWhicheverHostReportsFirst(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		rank := new(uint32(0))
		first := rapid.SampledFrom([]struct {
			crash  *pb.Crash
			status int32
		}{
			{&pb.Crash{Rank: rank, Signal: 11, Fault: true}, 139}, {&pb.Crash{Rank: rank, Signal: 9}, 137}, {&pb.Crash{Rank: rank, Signal: 9}, 9},
			{&pb.Crash{Rank: rank, Kind: pb.Crash_KIND_EXITED, ExitStatus: 3}, 9}, {&pb.Crash{Rank: rank, Kind: pb.Crash_KIND_EXITED}, 1},
			{&pb.Crash{Rank: rank, Kind: pb.Crash_KIND_ABORTED}, 7}, {&pb.Crash{Kind: pb.Crash_KIND_NOT_STARTED}, 255},
		}).Draw(t, "failure")
		first.crash.Time = at(100)
		crashes := []*pb.Crash{
			first.crash, {Kind: pb.Crash_KIND_EXITED, ExitStatus: first.status, Time: at(999)},
			{Rank: new(uint32(1)), Signal: 15, Time: at(101)}, {Program: []byte("a helper that the script has ended"), Signal: 15, Time: at(1)},
		}
		for i := range rapid.IntRange(0, 30).Draw(t, "bystanders") {
			// A rank may trap the launcher's signal, and then exit or crash.
			crash := rapid.SampledFrom([]*pb.Crash{{Signal: 15}, {Signal: 9}, {Kind: pb.Crash_KIND_EXITED, ExitStatus: 1}, {Signal: 6, Fault: true}}).Draw(t, "end")
			crash.Rank, crash.Time = new(uint32(i+2)), at(rapid.IntRange(101, 200).Draw(t, "time"))
			crashes = append(crashes, crash)
		}
		var merged []*pb.Crash
		for host := range slices.Chunk(rapid.Permutation(crashes).Draw(t, "order"), rapid.IntRange(1, 12).Draw(t, "on each host")) {
			merged = failure.Merge(merged, failure.Merge(nil, host))
		}
		verdict := exitedWith(rapid.Uint32Range(0, 1).Draw(t, "status"))
		failures, cleanup := Aftermath(merged, verdict)
		if Culprit(merged, verdict) != first.crash || len(merged) > failure.MaxCrashes || slices.ContainsFunc(failures[1:], failure.Killed) || len(cleanup) == 0 {
			t.Fatalf("got %v and then %v", failures, cleanup)
		}
	})
}

func TestNoRankIsBlamedForWhatTheLauncherOrALimitDid(t *testing.T) {
	crashes := failure.Merge(
		[]*pb.Crash{{Rank: new(uint32(2)), Signal: 9, Time: at(1)}},
		[]*pb.Crash{{Program: []byte("mpiexec"), Host: "n1", Kind: pb.Crash_KIND_EXITED, ExitStatus: 14, Time: at(2)}},
	)
	for want, verdict := range map[string]*pb.Verdict{
		"failed: mpiexec on n1 exited with status 14": exitedWith(14),
		"was killed: too much":                        {Cause: pb.Cause_CAUSE_MEMORY_LIMIT, Detail: "too much", ExitStatus: 14},
	} {
		if got := Cause(&pb.AccountingRecord{Verdict: verdict, Crashes: crashes}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
