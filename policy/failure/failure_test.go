package failure

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

func TestTheRankThatFailedComesBeforeAnyNumberThatTheLauncherKilled(t *testing.T) {
	at := func(seconds int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(seconds, 0)) }
	var killed []*pb.Crash
	for rank := range uint32(2 * MaxCrashes) {
		killed = append(killed, &pb.Crash{Rank: &rank, Signal: 9, Time: at(2)})
	}
	failed := &pb.Crash{Rank: new(uint32(99)), Kind: pb.Crash_KIND_EXITED, ExitStatus: 3, Time: at(1)}
	if merged := Merge(Merge(nil, killed), []*pb.Crash{failed}); len(merged) != MaxCrashes || merged[0] != failed {
		t.Errorf("got %v", merged)
	}
}
