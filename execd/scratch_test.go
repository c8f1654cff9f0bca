package execd

import (
	"testing"
	"time"

	"gridiron/execd/runtable"
	"gridiron/proto/pb"
)

func TestScratchSpaceIsWhatIsFreeAndWhatLimitedRunsHold(t *testing.T) {
	const held = 1 << 60 // more than any disk has free
	first, second := t.TempDir(), t.TempDir()
	space := scratchSpace{runs: &runRegistry{table: runtable.New[*run](nil, time.Now)}}
	if bytes := space.measure([]string{first + "/missing"}); bytes != nil {
		t.Error("a missing folder has", *bytes)
	}
	space.runs.table.Runs[1] = &run{Run: runtable.Run{Grant: &pb.Grant{ScratchParent: first}}, shepherd: new(shepherdConn), scratch: held}
	space.runs.table.Runs[2] = &run{scratch: held} // it has ended
	if bytes := space.measure([]string{first, second, first + "/missing"}); bytes == nil || *bytes <= held || *bytes >= 2*held {
		t.Error("two folders on one file system have", bytes)
	}
	if bytes := space.measure([]string{first, "/proc"}); bytes == nil || *bytes != 0 {
		t.Error("the file system with the least has", bytes)
	}
}
